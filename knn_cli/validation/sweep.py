"""Sweeps: scoring many values of k, and ways of voting, from one search."""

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
from knn_cli.validation.warnings import about_copies, about_unanswered


@plain_data
class SweepResult:
    """The results of trying every k and weighting with one way of measuring distance."""

    scheme: Scheme
    trials: list[Trial]
    copy_warnings: list[str]  # Any warning that copies in training flatter the best trial.
    baseline: float | None  # The score from giving every row the same answer.
    cutoff: tuple[str, CutoffScore] | None  # A rare class, and its best cut-off in the best trial.
    notes: list[str]


def default_score(dataset: Dataset, spec: Spec) -> str:
    """Return the name of the score by which trials are compared, unless the user names one.

    With a rare class this is not accuracy, which would favour a model that never predicts it.
    """
    if spec.class_weight == "balanced":
        return "balanced_accuracy"
    if has_rare_class(dataset.target.values, dataset.target.n_classes):
        return "roc_auc"
    return dataset.schema.main_score


def sweep_specs(scheme: Scheme, specs: Sequence[Spec], score: str) -> SweepResult:
    """Score specs that share a distance, on held-out rows and on the training rows themselves."""
    detail = detail_for(score)
    return summarize_sweep(scheme, scheme.run(specs, detail, detail), specs, score)


def summarize_sweep(
    scheme: Scheme, outcome: Outcome, specs: Sequence[Spec], score: str
) -> SweepResult:
    """Score each spec's answers in the outcome, and choose a cut-off if a class is rare."""
    trials, target = trials_of(outcome, specs, score), scheme.dataset.target
    best_answers = outcome.answers[trials.index(best_of(trials, score))]
    # ROC AUC measures only how the rows are ranked. It does not say at what share of the vote to
    # predict the rare class, so that cut-off is chosen separately.
    cutoff = None
    needs_cutoff = score == "roc_auc" and specs[0].cutoff is None and len(scheme.labels or ()) == 2
    if needs_cutoff and scheme.labels and has_rare_class(target.values, target.n_classes):
        label = smaller_class(target.values)
        curve = Curve.of(outcome.truth, best_answers, label)
        if curve and (best_cutoff := curve.best()):
            cutoff = scheme.labels[label], best_cutoff
    return SweepResult(
        scheme=scheme,
        trials=trials,
        baseline=SCORES[score](outcome.truth, outcome.baseline),
        copy_warnings=about_copies(score, outcome.truth, best_answers),
        cutoff=cutoff,
        notes=about_unanswered(outcome, scheme),
    )


def with_chosen_cutoff(spec: Spec, swept: SweepResult) -> Spec:
    if swept.cutoff is None:
        return spec
    label, best = swept.cutoff
    return replace(spec, cutoff=(label, best.cutoff), chose_cutoff=True)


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
    """Return the spec with the k, and any cut-off, that score best. This is `-k auto`."""
    spec = spec.without_chosen_cutoff()
    score = default_score(scheme.dataset, spec)
    ks, _ = usable_ks(Sweep().ks, scheme)
    specs = [replace(spec, k=k) for k in ks]
    swept = summarize_sweep(scheme, scheme.held_out(specs, detail_for(score)), specs, score)
    return with_chosen_cutoff(best_of(swept.trials, score).spec, swept)
