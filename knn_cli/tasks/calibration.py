"""Answers for training rows that show how wrong a model is on rows that it has not seen."""

from dataclasses import replace

import numpy as np

from knn_cli import progress
from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError
from knn_cli.learn.intervals import CALIBRATION_ROWS, Calibration, spread_in
from knn_cli.learn.votes import VoteRule
from knn_cli.model.model import Model, shuffled_rows
from knn_cli.settings import Search
from knn_cli.tasks.training import Training
from knn_cli.tasks.validation import Folds, Scheme, scheme_for
from knn_cli.workers import run_all

# Rows that show how widely a model's neighbours are usually spread.
_SAMPLED_ROWS = 500


def calibration_of(model: Model, search: Search) -> list[Calibration]:
    """Rows are held out by the rule that `evaluate` uses."""
    # Other folds than those of `tune-k`, on which the winning settings did well partly by luck.
    training = Training.of(model)
    training = replace(training, settings=replace(model.settings, seed=model.settings.seed ^ 1))
    scheme = scheme_for(training, training.validation)
    if isinstance(scheme, Folds):
        return _by_folds(model, scheme, search)
    if model.rule.k > scheme.most_k:
        raise KnnError(
            f"--interval leaves each training row out in turn, which leaves {scheme.most_k:,}, so "
            f"k must be at most that; it is {model.rule.k:,}."
        )
    rows, repeats = _one_of_each_record(scheme, scheme.order), training.repeats
    voter = model.voter(search)
    (answers,) = voter.leave_one_out([model.rule], "spread", rows, repeats=repeats)
    n_own = np.ones(len(rows), int) if repeats is None else np.bincount(repeats)[repeats[rows]]
    queries = model.encoded.rows.take(rows)
    return [Calibration(voter, queries, model.target.values.take(rows), answers, n_own)]


def _by_folds(model: Model, scheme: Folds, search: Search) -> list[Calibration]:
    usual = _usual_spread(model, search) if model.target.labels is None else None

    def one(fold: int) -> Calibration:
        own, rows = scheme.fitted(model.settings, fold), rows_of[fold]
        queries, voter = own.encoder.encode(model.table.take(rows)).rows, own.voter(search)
        truth = model.target.values.take(rows)
        rule = replace(model.rule, k=min(model.rule.k, len(own.table)))
        (answers,) = voter.answer(queries, [rule], "spread", truth)
        if usual is not None:
            # A fold has fewer rows and its own weights, so its neighbours are spread otherwise.
            factors = usual / _usual_spread(own, search)
            deviation, distance = (each * f for each, f in zip(spread_in(answers), factors))
            answers = replace(answers, deviation=deviation, mean_distance=distance)
        return Calibration(voter, queries, truth, answers, np.zeros(len(rows), int))

    # Each fold learns afresh, so no more are used than are needed. The last have most to train on.
    rows_of: dict[int, Ints] = {}
    for fold in reversed(range(scheme.n_folds)):
        if sum(map(len, rows_of.values())) < CALIBRATION_ROWS:
            rows_of[fold] = _one_of_each_record(scheme, scheme.rows_of(fold))
    with progress.stage("Calibrating", len(rows_of)) as stage:
        return run_all(stage.counting(one), rows_of)


def _one_of_each_record(scheme: Scheme, rows: Ints) -> Ints:
    if (repeats := scheme.training.repeats) is not None:
        rows = rows.take(np.sort(np.unique(repeats.take(rows), return_index=True)[1]))
    return rows[:CALIBRATION_ROWS]


def _usual_spread(model: Model, search: Search) -> Floats:
    """The means, over some training rows, of what `spread_in` gives."""
    rows = shuffled_rows(model.table, model.target, model.settings)[:_SAMPLED_ROWS]
    rule = VoteRule(min(model.rule.k, len(model.table) - 1), model.rule.weights)
    if not rule.k:
        return np.ones(2)
    (answers,) = model.voter(search).leave_one_out([rule], "spread", rows)
    return np.array([each.mean() or 1.0 for each in spread_in(answers)])
