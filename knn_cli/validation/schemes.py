"""Validation schemes: ways of holding training rows out and answering them from the others."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from knn_cli.arrays import Array, Ints
from knn_cli.dataset.dataset import Dataset, Target
from knn_cli.dataset.derived import TIME, notes_on_time
from knn_cli.dataset.groups import notes_on_repeats
from knn_cli.errors import KnnError, counted
from knn_cli.features.conditions import as_typed
from knn_cli.learn import folds as folding
from knn_cli.model.fit import EncoderCache, check_local_linear, fit
from knn_cli.model.model import Model
from knn_cli.options import DEFAULT_FOLDS, Search
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.runtime.workers import run_all
from knn_cli.spec import Spec
from knn_cli.voting.answers import Answers, Detail
from knn_cli.voting.votes import VoteRule


@plain_data
class Outcome:
    """The answers that some held-out rows got under each of several specs."""

    rows: Ints  # The rows that were scored.
    truth: Array  # Their true class codes or numbers.
    answers: list[Answers]  # Their answers under each spec.
    baseline: Answers  # The answers from always predicting the commonest class, or the mean.
    folds: Ints | None = None  # Each scored row's fold.
    groups: Ints | None = None  # Scored rows that are not independent have the same number here.
    # The training rows' targets, and their answers from a model that holds them. `Scheme.run` sets
    # these.
    train_truth: Array | None = None
    train_answers: Sequence[Answers] = ()
    n_unanswered: int = 0  # How many more rows were held out, but had no neighbour.

    def answered(self, dataset: Dataset) -> Outcome:
        """Return the outcome without the rows that the dataset's conditions left unanswered."""
        if self.answers[0].n_neighbors is None:
            return self
        if not len(kept := np.flatnonzero(self.answers[0].is_answered)):
            outside = "" if dataset.schema.group is None else " outside its own --group"
            raise KnnError(
                "Nothing can be scored: no held-out row has a neighbour that meets "
                f"{as_typed(dataset.schema.conditions)}{outside}."
            )
        return Outcome(
            rows=self.rows.take(kept),
            truth=self.truth.take(kept),
            answers=[answers.answered() for answers in self.answers],
            baseline=self.baseline.take(kept),
            folds=None if self.folds is None else self.folds.take(kept),
            groups=None if self.groups is None else self.groups.take(kept),
            n_unanswered=len(self.rows) - len(kept),
        )

    def with_training(self, truth: Array, answers: Sequence[Answers]) -> Outcome:
        """Add the answers of the training rows, unless none of them has one."""
        if not (is_answered := answers[0].is_answered).any():
            return self
        answered = [each.answered() for each in answers]
        return replace(self, train_truth=truth[is_answered], train_answers=answered)


class Scheme(ABC):
    """A way of holding rows out. It caches each fold's encoders, so running it again is cheaper."""

    method: str  # What messages call the scheme, such as "5-fold by group".
    n_folds: int | None = None
    is_forward = False  # Whether rows are scored from earlier rows only.
    is_cross_validation = True

    def __init__(self, dataset: Dataset, seed: int, search: Search) -> None:
        self.dataset, self._seed, self._search = dataset, seed, search
        labels = dataset.target.labels
        self.labels = None if labels is None else list(labels.values)
        self._caches_by_fold: dict[int | None, EncoderCache] = {}  # None stands for all the rows.
        self._model: Model | None = None

    @property
    @abstractmethod
    def max_k(self) -> int:
        """The largest usable k, which is the number of rows in the smallest training set."""

    @abstractmethod
    def held_out(self, specs: Sequence[Spec], detail: Detail, enough: int | None = None) -> Outcome:
        """Return the held-out rows' answers under each spec.

        The specs must have the same `distance`. A scheme may stop once it has scored `enough` rows.
        """

    def run(self, specs: Sequence[Spec], detail: Detail, training_detail: Detail) -> Outcome:
        """Return what `held_out` does, plus the training rows' answers from a model of them all."""
        outcome, model, truth = self.held_out(specs, detail), self.model(specs[0]), self._truth()
        answers = model.answer(
            model.encoded, list(map(model.rule_of, specs)), training_detail, truth
        )
        return outcome.with_training(truth, answers)

    def model(self, spec: Spec) -> Model:
        """Return a model of all the training rows, reusing the last one if its distance matches."""
        if (model := self._model) is None or model.spec.distance != spec.distance:
            self._model = model = self._fit(self.dataset, spec, None)
        model = model.voting_as(spec)
        check_local_linear(model)
        return model

    @property
    def notes(self) -> list[str]:
        dataset = self.dataset
        if dataset.schema.is_scored_from_own_past:
            return []
        return notes_on_repeats(dataset.repeats, dataset.table.source, "were held out together")

    @cached_property
    def order(self) -> Ints:
        """The training rows, in a seeded shuffle."""
        return self.dataset.shuffled(self._seed)

    def training_folds(self) -> Ints:
        """Return a number for each row of `order`, equal for rows that are held out together."""
        together = self.dataset.held_together
        return np.arange(len(self.order)) if together is None else together.take(self.order)

    def _fit(self, dataset: Dataset, spec: Spec, fold: int | None) -> Model:
        return fit(dataset, spec, self._search, self._caches_by_fold.setdefault(fold, {}))

    def _truth(self, rows: Ints | None = None) -> Array:
        values = self.dataset.target.values
        return values if rows is None else values.take(rows)


class LeaveOneOut(Scheme):
    """Answers each row from all the others, apart from its repeats."""

    method = "leave-one-out"

    @property
    def max_k(self) -> int:
        repeats = self.dataset.repeats
        return len(self.dataset) - (1 if repeats is None else int(np.bincount(repeats).max()))

    def held_out(self, specs: Sequence[Spec], detail: Detail, enough: int | None = None) -> Outcome:
        return self._outcome(specs, detail, also_with_itself=False)

    def run(self, specs: Sequence[Spec], detail: Detail, training_detail: Detail) -> Outcome:
        return self._outcome(specs, detail, also_with_itself=True)  # One search gives both sets.

    def _outcome(self, specs: Sequence[Spec], detail: Detail, also_with_itself: bool) -> Outcome:
        model, truth = self.model(specs[0]), self._truth(self.order)
        rules = list(map(model.rule_of, specs))
        answers = model.leave_one_out(rules, detail, self.order, also_with_itself)
        outcome = Outcome(
            rows=self.order,
            truth=truth,
            answers=answers[: len(rules)],
            baseline=baseline_of(self.dataset.target, len(truth)),
            groups=None if self.dataset.held_together is None else self.training_folds(),
        ).answered(self.dataset)
        return outcome.with_training(truth, answers[len(rules) :]) if also_with_itself else outcome


class Folds(Scheme):
    """Cross-validation, which fits a new model for each fold from the rows outside it.

    A group's rows stay in one fold, as do an observation's repeats. If the rows are ordered, by
    time or by their place in the file, each fold is answered from earlier rows only. The earliest
    rows are then never scored, and their fold is −1. Under --before, a fold's model still learns
    only from the earlier folds, but a row's neighbours may be any rows before it.
    """

    n_folds: int

    def __init__(self, dataset: Dataset, seed: int, search: Search, n_folds: int | None) -> None:
        super().__init__(dataset, seed, search)
        time, together = dataset.schema.time, self.dataset.held_together
        self.is_forward = dataset.schema.no_shuffle or time is not None
        earliest_first: Ints = np.arange(len(dataset))
        unit = "row"
        if (times := dataset.times) is not None:
            groups = None if dataset.groups is None else together
            earliest_first, together = folding.along_time(self.order, times, groups)
            unit = "distinct time"
        # A unit is what cannot be split between folds: a row, or rows that must stay together.
        n_units = len(dataset) if together is None else len(np.unique(together))
        n_unscored = 1 if self.is_forward else 0  # The earliest rows are only ever trained on.
        self.n_folds = n_folds = n_folds or max(min(DEFAULT_FOLDS, n_units - n_unscored), 2)
        if n_units < n_folds + n_unscored:
            needed = counted(n_folds + n_unscored, unit if dataset.groups is None else "group")
            raise KnnError(
                f"{n_folds:,} folds need at least {needed}, and {dataset.table.source} has "
                f"{n_units:,}. Lower --folds."
            )
        classes = None if self.labels is None else dataset.target.values
        if self.is_forward:
            fold = folding.ordered_blocks(earliest_first, n_folds + 1, together) - 1
        elif together is None:
            fold = folding.dealt_folds(self.order, n_folds, classes)
        elif dataset.groups is None:
            fold = folding.repeat_folds(self.order, n_folds, together, classes)
        else:
            fold = folding.group_folds(self.order, n_folds, together, classes)
        self._fold_along_order: Ints = fold.take(self.order)
        self.method = f"{n_folds}-fold"
        if self.is_forward:
            self.method += " in file order" if time is None else f" forward along {time}"
        if dataset.groups is not None:
            self.method += " by group"

    @property
    def max_k(self) -> int:
        if self.is_forward:
            return int(np.count_nonzero(self._fold_along_order < 0))
        return len(self._fold_along_order) - int(np.bincount(self._fold_along_order).max())

    @property
    def notes(self) -> list[str]:
        schema, table = self.dataset.schema, self.dataset.table
        if schema.time is None or schema.is_scored_from_own_past:
            return super().notes
        return super().notes + notes_on_time(
            table[TIME], schema.time, schema.features, table.source
        )

    def training_folds(self) -> Ints:
        return self._fold_along_order + 1 if self.is_forward else self._fold_along_order

    def _rules(self, model: Model, specs: Sequence[Spec]) -> list[VoteRule]:
        return list(map(model.rule_of, specs))

    def rows_of(self, fold: int) -> Ints:
        return self.order.compress(self._fold_along_order == fold)

    def model_without(self, fold: int, spec: Spec) -> Model:
        """Return a model that has learned everything afresh from this fold's training rows."""
        folds = self._fold_along_order
        rows = self.order[folds < fold if self.is_forward else folds != fold]
        model = self._fit(self.dataset.take(rows), spec, fold)
        if not self.dataset.schema.is_scored_from_own_past:
            return model
        return model.holding(self.dataset.take(np.append(rows, self.rows_of(fold))))

    def held_out(self, specs: Sequence[Spec], detail: Detail, enough: int | None = None) -> Outcome:
        def answer_fold(fold: int) -> tuple[Ints, list[Answers], Answers]:
            model, rows = self.model_without(fold, specs[0]), self.rows_of(fold)[:enough]
            queries = model.encode(self.dataset.table.take(rows))
            answers = model.answer(queries, self._rules(model, specs), detail, self._truth(rows))
            return rows, answers, baseline_of(model.dataset.target, len(rows))

        # Only as many folds are run as give about `enough` rows, and they are the last ones.
        n_rows = len(self.dataset)
        share = min((enough or n_rows) / n_rows, 1)
        used = range(self.n_folds - math.ceil(share * self.n_folds), self.n_folds)
        with progress.stage("Cross-validating", len(used)) as stage:
            rows, answers, baselines = zip(*run_all(stage.counting(answer_fold), used))
        scored, together = np.concatenate(rows), self.dataset.held_together
        return Outcome(
            rows=scored,
            truth=self._truth(scored),
            answers=[Answers.joined(parts) for parts in zip(*answers)],
            baseline=Answers.joined(baselines),
            folds=np.arange(len(used)).repeat([len(part) for part in rows]),
            groups=None if together is None else together.take(scored),
        ).answered(self.dataset)


def scheme_for(dataset: Dataset, spec: Spec, search: Search, n_folds: int | None = None) -> Scheme:
    """Return the scheme by which this dataset's rows are held out.

    It is leave-one-out, unless `n_folds` is given or leave-one-out would let a row's answer leak:
    through its group, later rows, repeats at other times, or a distance learned from the target.
    """
    if len(dataset) < 2:
        raise KnnError(f"{dataset.table.source} has one row, and scoring needs at least two.")
    schema = dataset.schema
    is_ordered = schema.time or schema.no_shuffle
    may_leak = not schema.is_scored_from_own_past and (is_ordered or dataset.repeats_differ)
    if n_folds or may_leak or schema.group or spec.learns_from_target:
        return Folds(dataset, spec.seed, search, n_folds)
    return LeaveOneOut(dataset, spec.seed, search)


def baseline_of(target: Target, n_queries: int) -> Answers:
    """Return the same answer for every query: the target's commonest class, or its mean."""
    values = target.values
    # Sorting keeps the rows' order from affecting how the mean is rounded.
    best = np.sort(values).mean() if target.labels is None else np.bincount(values).argmax()
    return Answers(np.full(n_queries, best))
