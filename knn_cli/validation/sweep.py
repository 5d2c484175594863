"""Trying many k on one search."""

from collections.abc import Sequence
from dataclasses import replace

from knn_cli.errors import KnnError
from knn_cli.options import Sweep
from knn_cli.plain_data import plain_data
from knn_cli.spec import Spec
from knn_cli.validation.schemes import Scheme
from knn_cli.validation.trials import Trial, best_of, detail_for, trials_of
from knn_cli.validation.warnings import about_copies


@plain_data
class Swept:
    """One way of measuring distance, under every k and weighting."""

    scheme: Scheme
    trials: list[Trial]
    copies: str | None  # A warning, if many scored rows have a copy in training.


def sweep_specs(scheme: Scheme, specs: Sequence[Spec], score: str) -> Swept:
    outcome = scheme.run(specs, detail_for(score), detail_for(score))
    return Swept(scheme, trials_of(outcome, specs, score), about_copies(outcome.answers[0]))


def usable_ks(wanted: Sequence[int], scheme: Scheme, notes: list[str]) -> list[int]:
    ks = [k for k in wanted[: scheme.most_k] if k <= scheme.most_k]
    rows = f"{scheme.method} leaves only {scheme.most_k:,} rows to train on"
    if not ks:
        raise KnnError(f"The smallest k is {wanted[0]:,}, but {rows}. Lower --k-min.")
    if len(ks) < len(wanted):
        notes.append(f"The sweep stops at k = {ks[-1]:,}, since {rows}.")
    return ks


def with_best_k(spec: Spec, scheme: Scheme) -> Spec:
    """What `-k auto` stands for."""
    score = scheme.dataset.schema.main_score
    specs = [replace(spec, k=k) for k in usable_ks(Sweep().ks, scheme, [])]
    return best_of(trials_of(scheme.held_out(specs, "answer"), specs, score), score).spec
