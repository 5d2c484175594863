"""Answering held-out training rows, whose errors set the width of a model's intervals."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.learn.folds import first_of_each_observation
from knn_cli.model.model import Model
from knn_cli.runtime import progress
from knn_cli.runtime.workers import run_all
from knn_cli.validation.schemes import Folds, scheme_for
from knn_cli.voting.intervals import CALIBRATION_ROWS, Calibration, spread_in
from knn_cli.voting.votes import VoteRule

# How many training rows `_mean_spread` averages over.
_SAMPLED_ROWS = 500


def calibration_of(model: Model) -> list[Calibration]:
    """Return held-out rows with their answers, as one part for each fold or one in all.

    Rows are held out by the same rule as in `evaluate`.
    """
    # A different seed gives different folds from those of `tune-k`. The winning settings did well
    # on those partly by luck, so they would give intervals that are too narrow.
    scheme = scheme_for(model.dataset, replace(model.spec, seed=model.spec.seed ^ 1), model.search)
    if isinstance(scheme, Folds):
        return [part.answered() for part in _by_folds(model, scheme)]
    if model.spec.k > scheme.max_k:
        raise KnnError(
            f"--interval leaves each training row out in turn, which leaves {scheme.max_k:,}, so "
            f"k must be at most that; it is {model.spec.k:,}."
        )
    rows, repeats = _calibration_rows(model, scheme.order), model.dataset.repeats
    (answers,) = model.leave_one_out([model.rule], "spread", rows)
    n_own_rows = np.ones(len(rows), int) if repeats is None else np.bincount(repeats)[repeats[rows]]
    if model.schema.before is not None:  # No row is before itself.
        n_own_rows *= 0
    truth = model.dataset.target.values.take(rows)
    queries = model.encoded.rows.take(rows)
    return [
        Calibration(
            voter=model.voter, queries=queries, truth=truth, answers=answers, n_own_rows=n_own_rows
        ).answered()
    ]


def _by_folds(model: Model, scheme: Folds) -> list[Calibration]:
    full_spread = _mean_spread(model) if model.labels is None else None

    def calibrate(fold: int) -> Calibration:
        fold_model, rows = scheme.model_without(fold, model.spec), rows_by_fold[fold]
        held_out = model.dataset.take(rows)
        queries, truth = fold_model.encode(held_out.table), held_out.target.values
        rule = replace(fold_model.rule_of(model.spec), k=min(model.spec.k, len(fold_model)))
        (answers,) = fold_model.answer(queries, [rule], "spread", truth)
        if full_spread is not None:
            # A fold's model has fewer rows and its own weights, so its neighbours have a different
            # spread. Rescale that spread to match the full model's.
            deviation_factor, distance_factor = full_spread / _mean_spread(fold_model)
            if scheme.is_forward:  # A target that grows has a growing spread, which must be kept.
                deviation_factor = 1
            deviation, distance = spread_in(answers)
            answers = replace(
                answers,
                deviation=deviation * deviation_factor,
                mean_distance=distance * distance_factor,
            )
        return Calibration(
            voter=fold_model.voter,
            queries=queries.rows,
            truth=truth,
            answers=answers,
            n_own_rows=np.zeros(len(rows), int),
            is_latest=scheme.is_forward and fold == scheme.n_folds - 1,
        )

    # Each fold needs a fit of its own, so only as many are used as give enough rows. They are taken
    # from the end, because in a forecast the last folds have the most rows to train on.
    rows_by_fold: dict[int, Ints] = {}
    for fold in reversed(range(scheme.n_folds)):
        if sum(map(len, rows_by_fold.values())) < CALIBRATION_ROWS:
            rows_by_fold[fold] = _calibration_rows(model, scheme.rows_of(fold))
    with progress.stage("Calibrating", len(rows_by_fold)) as stage:
        return run_all(stage.counting(calibrate), rows_by_fold)


def _calibration_rows(model: Model, rows: Ints) -> Ints:
    """Return up to `CALIBRATION_ROWS` of these rows, with only one for each observation."""
    if (repeats := model.dataset.repeats) is not None:
        rows = first_of_each_observation(rows, repeats)
    return rows[:CALIBRATION_ROWS]


def _mean_spread(model: Model) -> Floats:
    """Return the means of two measures over a sample of training rows, each left out in turn.

    The measures are the standard deviation of the voters' targets, and the voters' mean distance.
    """
    rows = model.dataset.shuffled(model.spec.seed)[:_SAMPLED_ROWS]
    rule = VoteRule(min(model.spec.k, len(model) - 1), model.spec.weights)
    if not rule.k:
        return np.ones(2)
    (answers,) = model.voter.leave_one_out([rule], "spread", rows)
    if not answers.is_answered.any():
        return np.ones(2)
    return np.array([measure.mean() or 1.0 for measure in spread_in(answers.answered())])
