"""Trying many k on one search."""

from collections.abc import Sequence
from dataclasses import replace

from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import KnnError
from knn_cli.options import Sweep
from knn_cli.plain_data import plain_data
from knn_cli.scoring.cutoffs import Curve, CutoffScore, has_rare_class, smaller_class
from knn_cli.scoring.scores import SCORES
from knn_cli.spec import Spec
from knn_cli.validation.schemes import Outcome, Scheme
from knn_cli.validation.trials import Trial, best_of, detail_for, trials_of
from knn_cli.validation.warnings import about_copies


@plain_data
class Swept:
    """One way of measuring distance, under every k and weighting."""

    scheme: Scheme
    trials: list[Trial]
    copy_warnings: list[str]  # For the best of the trials.
    baseline: float | None
    cutoff: tuple[str, CutoffScore] | None  # For a rare class, under the best of the trials.


def default_score(dataset: Dataset, spec: Spec) -> str:
    """Accuracy would favour a model that never predicts a rare class."""
    if spec.class_weight == "balanced":
        return "balanced_accuracy"
    if has_rare_class(dataset.target.values, dataset.target.n_classes):
        return "roc_auc"
    return dataset.schema.main_score


def sweep_specs(scheme: Scheme, specs: Sequence[Spec], score: str) -> Swept:
    return swept_from(scheme, scheme.run(specs, detail_for(score), detail_for(score)), specs, score)


def swept_from(scheme: Scheme, outcome: Outcome, specs: Sequence[Spec], score: str) -> Swept:
    trials, target, cutoff = trials_of(outcome, specs, score), scheme.dataset.target, None
    answers = outcome.answers[trials.index(best_of(trials, score))]
    # A ranking says nothing of which rows to call the rare class, so that is chosen apart.
    needs_cutoff = score == "roc_auc" and specs[0].cutoff is None and len(scheme.labels or ()) == 2
    if needs_cutoff and scheme.labels and has_rare_class(target.values, target.n_classes):
        label = smaller_class(target.values)
        curve = Curve.of(outcome.truth, answers, label)
        if best := curve and curve.best():
            cutoff = scheme.labels[label], best
    baseline = SCORES[score](outcome.truth, outcome.baseline)
    return Swept(scheme, trials, about_copies(score, outcome.truth, answers), baseline, cutoff)


def with_chosen_cutoff(spec: Spec, swept: Swept) -> Spec:
    if swept.cutoff is None:
        return spec
    return replace(spec, cutoff=(swept.cutoff[0], swept.cutoff[1].cutoff), chose_cutoff=True)


def usable_ks(wanted: Sequence[int], scheme: Scheme) -> tuple[list[int], list[str]]:
    """Return the wanted k that every training set has enough rows for, and a note on any others."""
    ks = [k for k in wanted[: scheme.max_k] if k <= scheme.max_k]
    rows = f"{scheme.method} leaves only {scheme.max_k:,} rows to train on"
    if not ks:
        raise KnnError(f"The smallest k is {wanted[0]:,}, but {rows}. Lower --k-min.")
    if len(ks) < len(wanted):
        return ks, [f"The largest k tried is {ks[-1]:,}, since {rows}."]
    return ks, []


def with_best_k(spec: Spec, scheme: Scheme) -> Spec:
    """What `-k auto` stands for."""
    spec = spec.without_chosen_cutoff()
    score = default_score(scheme.dataset, spec)
    ks, _ = usable_ks(Sweep().ks, scheme)
    specs = [replace(spec, k=k) for k in ks]
    swept = swept_from(scheme, scheme.held_out(specs, detail_for(score)), specs, score)
    return with_chosen_cutoff(best_of(swept.trials, score).spec, swept)
