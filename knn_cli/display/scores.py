"""Reports on an evaluation and on a sweep."""

from functools import partial

import numpy as np
from rich.console import RenderableType

from knn_cli.display.summaries import Report, method_of, settings_in_words
from knn_cli.display.tables import Cell, bar, heading, number, share, shortened, table, text
from knn_cli.errors import counted
from knn_cli.features.conditions import as_typed
from knn_cli.scoring.scores import LOWER_IS_BETTER
from knn_cli.validation.trials import Trial, best_of, merit
from knn_cli.wording import SCORE_NAMES
lazy from knn_cli.tasks.evaluate import Evaluation
lazy from knn_cli.tasks.tune_k import Tuning

_MAX_MISTAKES = 12
_MAX_CONFUSED = 30
_RULES_OF_THUMB = {
    "1 SE": "1 SE: k = {} is the smoothest choice within one standard error (±) of the best.",
    "√n/2": "√n/2: a textbook rule of thumb, half the square root of the rows, gives k = {}.",
}


def _score(name: str, value: float | None, like: float | None) -> str:
    """Format a score. An error is in the target's unit, so it gets the decimals of `like`."""
    return number(value, like=like) if name in LOWER_IS_BETTER else share(value)


def evaluation_report(evaluation: Evaluation, scored_file: str | None, width: int) -> Report:
    """`scored_file` is None if the training rows were cross-validated."""
    how = f"scored: {evaluation.method}" if scored_file is None else f"of {scored_file} scored"
    yield heading(f"{counted(len(evaluation.truth), 'row')} {how}")
    yield text(method_of(evaluation.model), "dim")
    if conditions := evaluation.model.schema.conditions:
        yield text(f"Neighbours: {as_typed(conditions)}", "dim")
    if n_unanswered := evaluation.n_unanswered:
        yield text(
            f"Unanswered: {n_unanswered:,} of "
            f"{counted(n_unanswered + len(evaluation.truth), 'held-out row')} "
            f"({evaluation.unanswered_share:.1%}) had no such neighbour."
        )
    rows: list[list[Cell]] = []
    for name, score in evaluation.scores.items():
        interval, is_main = evaluation.intervals[name], name == evaluation.main_score
        shown = partial(_score, name, like=score)
        rows.append(
            [
                SCORE_NAMES[name],
                text(shown(score), "bold" if is_main else ""),
                " to ".join(map(shown, interval)) if interval else "–",
                shown(evaluation.baseline[name]),
                shown(evaluation.train_score) if is_main else "",
            ]
        )
    headings = ["score", "value", "95% interval", "baseline", "on training"]
    # With distance weights each training row predicts itself, so that score would say nothing.
    # Under --before no row is its own neighbour, so it would only repeat the score.
    n_shown = (
        4 if evaluation.model.spec.weights == "distance" or evaluation.model.schema.before else 5
    )
    yield table(headings[:n_shown], [row[:n_shown] for row in rows], "lrrrr"[:n_shown])
    guessed = "the mean" if evaluation.labels is None else "the commonest class"
    yield text(f"The baseline always guesses {guessed}.", "dim")
    if evaluation.per_class is not None:
        by_class = [
            [shortened(label, 30), *map(share, (c.precision, c.recall, c.f1)), f"{c.support:,}"]
            for label, c in evaluation.per_class.items()
        ]
        yield table(["class", "precision", "recall", "F1", "rows"], by_class, "lrrrr")
        yield from _confusion(evaluation, width)
    if evaluation.cutoffs:
        label = shortened(str(evaluation.positive), 30)
        by_cutoff = [
            [f"{label}={c.cutoff:g}", *map(share, (c.precision, c.recall, c.f1))]
            for c in evaluation.cutoffs
        ]
        yield text(f"If {label} were predicted from another share of the vote:", "dim")
        yield table(["--cutoff", "precision", "recall", "F1"], by_cutoff, "lrrr")


def _confusion(evaluation: Evaluation, width: int) -> Report:
    """Show the confusion matrix if it fits the screen, and otherwise the commonest mistakes."""
    if (matrix := evaluation.confusion) is None or evaluation.labels is None:
        return
    labels = [shortened(label, 16) for label in evaluation.labels]
    corner = "true \\ predicted"
    widths = [
        max(len(label), len(f"{most:,}")) + 3 for label, most in zip(labels, matrix.max(axis=0))
    ]
    if len(labels) <= _MAX_CONFUSED and len(corner) + 4 + sum(widths) <= width:
        rows: list[list[Cell]] = [
            [
                label,
                *(
                    text(f"{n:,}", "green" if i == j else "" if n else "dim")
                    for j, n in enumerate(row)
                ),
            ]
            for i, (label, row) in enumerate(zip(labels, matrix.tolist()))
        ]
        yield table([corner, *labels], rows, "l" + "r" * len(labels))
        return
    wrong = matrix - np.diag(matrix.diagonal())
    places = np.argsort(-wrong, axis=None, kind="stable")[
        : min(_MAX_MISTAKES, np.count_nonzero(wrong))
    ]
    pairs = zip(*np.unravel_index(places, wrong.shape))
    yield text("The commonest mistakes; --json and --plot give the whole confusion matrix.", "dim")
    yield table(
        ["true", "predicted", "rows"],
        [[labels[i], labels[j], f"{wrong[i, j]:,}"] for i, j in pairs],
        "llr",
    )


def kind_of_trial(trial: Trial) -> str:
    return settings_in_words(trial.spec)


def families(tuning: Tuning) -> list[list[Trial]]:
    """Group the trials that differ only in k. The best trial's group comes first."""
    by_kind: dict[str, list[Trial]] = {kind_of_trial(tuning.best): []}
    for trial in tuning.trials:
        by_kind.setdefault(kind_of_trial(trial), []).append(trial)
    return list(by_kind.values())


def rules_of_thumb(tuning: Tuning) -> dict[str, int]:
    """Return the k of each rule of thumb that says something about this sweep."""
    ks, rules = [trial.k for trial in families(tuning)[0]], {}
    if tuning.best.k < tuning.within_one_stderr.k < ks[-1]:
        rules["1 SE"] = tuning.within_one_stderr.k
    if ks[0] < tuning.rule_of_thumb < ks[-1] and not tuning.best.spec.kriging:
        rules["√n/2"] = tuning.rule_of_thumb
    return rules


def tuning_report(tuning: Tuning) -> Report:
    name, best, (family, *others) = SCORE_NAMES[tuning.score], tuning.best, families(tuning)
    yield heading(f"Best: k = {best.k}, with {name} {number(best.score)} ({tuning.method}).")
    yield text(f"Settings: {settings_in_words(best.spec, tuning.model.has_numbers)}.")
    if tuning.cutoff:
        label, cutoff = shortened(tuning.cutoff[0], 30), tuning.cutoff[1]
        yield text(
            f"{label} is rare, so the model has --cutoff {label}={cutoff.cutoff:g}: "
            f"F1 {number(cutoff.f1)}, precision {number(cutoff.precision)}, "
            f"recall {number(cutoff.recall)}."
        )
    guessed = "the mean" if tuning.model.labels is None else "the commonest class"
    yield text(f"A baseline that always guesses {guessed} gets {number(tuning.baseline)}.", "dim")
    yield _by_k(tuning, family)
    better = "lower" if tuning.score in LOWER_IS_BETTER else "higher"
    yield text(f"The table gives {name} ± its standard error; {better} is better.", "dim")
    for rule, k in rules_of_thumb(tuning).items():
        yield text(_RULES_OF_THUMB[rule].format(k), "dim")
    if others or len(tuning.contenders) > 1:
        yield from _rivals(tuning)
    if tuning.verdict:
        yield text(tuning.verdict)


def _rivals(tuning: Tuning) -> Report:
    rivals = tuning.contenders or [best_of(family, tuning.score) for family in families(tuning)]
    rows = [
        [kind_of_trial(trial), str(trial.k), _with_standard_error(tuning, trial)]
        for trial in rivals
    ]
    headings = ["model", "k", SCORE_NAMES[tuning.score]]
    if tuning.losses:
        headings.append("loss")
        for row, loss in zip(rows, tuning.losses):
            row.append(number(loss, like=tuning.losses[0]))
    yield heading("The best of each kind of model")
    yield table(headings, rows, "lrrr", None)


def _with_standard_error(tuning: Tuning, trial: Trial) -> str:
    shown = partial(_score, tuning.score, like=tuning.best.score)
    return shown(trial.score) + ("" if trial.stderr is None else f" ± {shown(trial.stderr)}")


def _by_k(tuning: Tuning, family: list[Trial]) -> RenderableType:
    merits = [merit(trial.score or 0, tuning.score) for trial in family]
    spread, rules = max(merits) - min(merits), rules_of_thumb(tuning)
    rows: list[list[Cell]] = []
    for trial, its_merit in zip(family, merits):
        is_best = trial is tuning.best
        marks = ["best"] if is_best else []
        marks += [rule for rule, k in rules.items() if k == trial.k]
        style = "bold green" if is_best else ""
        length = 0.1 + 0.9 * (its_merit - min(merits)) / spread if spread else 1
        rows.append(
            [
                text(str(trial.k), style),
                _score(tuning.score, trial.train_score, tuning.best.score),
                text(_with_standard_error(tuning, trial), style),
                bar(length, 14, "green" if is_best else "cyan"),
                text(", ".join(marks), style),
            ]
        )
    if family[0].has_training_score:
        return table(["k", "training", "validation", "worst to best", ""], rows, "rrrll", None)
    return table(
        ["k", "validation", "worst to best", ""], [[k, *rest] for k, _, *rest in rows], "rrll", None
    )
