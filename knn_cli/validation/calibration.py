"""Answers for training rows that show how wrong a model is on rows that it has not seen."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.learn.folds import first_of_each
from knn_cli.model.model import Model
from knn_cli.runtime import progress
from knn_cli.runtime.workers import run_all
from knn_cli.validation.schemes import Folds, scheme_for
from knn_cli.voting.intervals import CALIBRATION_ROWS, Calibration, spread_in
from knn_cli.voting.votes import VoteRule

# Rows that show how widely a model's neighbours are usually spread.
_SAMPLED_ROWS = 500


def calibration_of(model: Model) -> list[Calibration]:
    """Rows are held out by the rule that `evaluate` uses."""
    # Other folds than those of `tune-k`, on which the winning settings did well partly by luck.
    scheme = scheme_for(model.dataset, replace(model.spec, seed=model.spec.seed ^ 1), model.search)
    if isinstance(scheme, Folds):
        return _by_folds(model, scheme)
    if model.spec.k > scheme.max_k:
        raise KnnError(
            f"--interval leaves each training row out in turn, which leaves {scheme.max_k:,}, so "
            f"k must be at most that; it is {model.spec.k:,}."
        )
    rows, repeats = _one_of_each_record(model, scheme.order), model.dataset.repeats
    (answers,) = model.leave_one_out([model.rule], "spread", rows)
    n_own = np.ones(len(rows), int) if repeats is None else np.bincount(repeats)[repeats[rows]]
    truth = model.dataset.target.values.take(rows)
    return [Calibration(model.voter, model.encoded.rows.take(rows), truth, answers, n_own)]


def _by_folds(model: Model, scheme: Folds) -> list[Calibration]:
    usual = _usual_spread(model) if model.labels is None else None

    def one(fold: int) -> Calibration:
        own, rows = scheme.model_without(fold, model.spec), rows_of[fold]
        held_out = model.dataset.take(rows)
        queries, truth = own.encode(held_out.table), held_out.target.values
        rule = replace(own.rule_of(model.spec), k=min(model.spec.k, len(own)))
        (answers,) = own.answer(queries, [rule], "spread", truth)
        if usual is not None:
            # A fold has fewer rows and its own weights, so its neighbours are spread otherwise.
            factors = usual / _usual_spread(own)
            if scheme.is_forward:  # A target that grows has a growing spread, which must be kept.
                factors[0] = 1
            deviation, distance = (each * f for each, f in zip(spread_in(answers), factors))
            answers = replace(answers, deviation=deviation, mean_distance=distance)
        is_latest = scheme.is_forward and fold == scheme.n_folds - 1
        n_own = np.zeros(len(rows), int)
        return Calibration(own.voter, queries.rows, truth, answers, n_own, is_latest)

    # Each fold learns afresh, so no more are used than are needed. The last have most to train on.
    rows_of: dict[int, Ints] = {}
    for fold in reversed(range(scheme.n_folds)):
        if sum(map(len, rows_of.values())) < CALIBRATION_ROWS:
            rows_of[fold] = _one_of_each_record(model, scheme.rows_of(fold))
    with progress.stage("Calibrating", len(rows_of)) as stage:
        return run_all(stage.counting(one), rows_of)


def _one_of_each_record(model: Model, rows: Ints) -> Ints:
    if (repeats := model.dataset.repeats) is not None:
        rows = first_of_each(rows, repeats)
    return rows[:CALIBRATION_ROWS]


def _usual_spread(model: Model) -> Floats:
    """The means, over some training rows, of what `spread_in` gives."""
    rows = model.dataset.shuffled(model.spec.seed)[:_SAMPLED_ROWS]
    rule = VoteRule(min(model.spec.k, len(model) - 1), model.spec.weights)
    if not rule.k:
        return np.ones(2)
    (answers,) = model.voter.leave_one_out([rule], "spread", rows)
    return np.array([each.mean() or 1.0 for each in spread_in(answers)])
