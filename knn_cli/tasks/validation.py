"""Answers for rows that the model answering them has not seen."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli import progress
from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError, counted, listed, quoted
from knn_cli.features.categories import Categories
from knn_cli.features.encoder import Encoder
from knn_cli.learn import folds as folding
from knn_cli.learn.voter import Answers, Detail
from knn_cli.learn.votes import VoteRule
from knn_cli.model.model import Model, Target, fit, shuffled_rows
from knn_cli.plain_data import plain_data
from knn_cli.search.points import UNSEEN
from knn_cli.settings import DEFAULT_FOLDS, Reading, Search, Settings, Validation
from knn_cli.table import Table
from knn_cli.tasks.loading import labelled, without
from knn_cli.tasks.queries import opened_queries
from knn_cli.tasks.training import Training, about_repeats, repeats_among
from knn_cli.workers import run_all

# Gives the model of a fold, or of all the rows.
ModelOf = Callable[[int | None], Model]
# How fully the scored rows are answered, and the training rows, if they are at all.
Details = tuple[Detail, Detail | None]


@plain_data
class Outcome:
    """The answers under each of some rules, for the scored rows and for the training rows."""

    truth: Floats
    answers: list[Answers]
    baseline: Answers
    folds: Ints | None  # Each scored row's fold.
    groups: Ints | None  # Equal for scored rows that are not independent.
    train_truth: Floats
    train_answers: list[Answers]


def guess(target: Target, n_queries: int) -> Answers:
    """The commonest class, or the mean."""
    values = target.values
    best = np.sort(values).mean() if target.labels is None else np.bincount(values).argmax()
    return Answers(np.full(n_queries, best))


class Scheme(ABC):
    """A way of holding rows out."""

    method: str
    n_folds: int | None = None
    is_forward = False

    def __init__(self, training: Training) -> None:
        self.training = training
        self.target = Target.of(training.table, training.settings)
        self.labels = None if self.target.labels is None else list(self.target.labels.values)

    @property
    @abstractmethod
    def most_k(self) -> int:
        """How many rows the smallest training set has."""

    @property
    def notes(self) -> Sequence[str]:
        training = self.training
        return about_repeats(training.repeats, training.table.source, "were held out together")

    def training_folds(self) -> Ints:
        """For each training row in `order`, a number that those held out with it share."""
        together = self.training.held_together
        return np.arange(len(self.order)) if together is None else together.take(self.order)

    @cached_property
    def order(self) -> Ints:
        return shuffled_rows(self.training.table, self.target, self.training.settings)

    def fitted(self, settings: Settings, fold: int | None = None) -> Model:
        """A model of all the training rows."""
        model = fit(self.training.table, self.training.roles.features, settings, self.target)
        return model.changed(origin=self.training.origin, groups=self.training.groups)

    @abstractmethod
    def run(
        self, model: Model, rules: Sequence[VoteRule], details: Details, search: Search
    ) -> Outcome:
        """`model` is fitted on all the training rows."""


class LeaveOneOut(Scheme):
    method = "leave-one-out"

    @property
    def most_k(self) -> int:
        repeats = self.training.repeats
        return len(self.training.table) - (
            1 if repeats is None else int(np.bincount(repeats).max())
        )

    def run(
        self, model: Model, rules: Sequence[VoteRule], details: Details, search: Search
    ) -> Outcome:
        voter, repeats = model.voter(search), self.training.repeats
        both = voter.leave_one_out(rules, details[0], self.order, bool(details[1]), repeats)
        truth = self.target.values.take(self.order)
        baseline = guess(self.target, len(truth))
        groups = None if repeats is None else repeats.take(self.order)
        return Outcome(truth, both[: len(rules)], baseline, None, groups, truth, both[len(rules) :])


class HeldOut(Scheme):
    """The scored rows are kept from the model altogether, so it may learn from the target."""

    @abstractmethod
    def held_out(
        self,
        model_of: ModelOf,
        rules: Sequence[VoteRule],
        detail: Detail,
        search: Search,
        enough: int | None = None,
    ) -> Outcome:
        """The outcome, as yet without the training rows' answers. It may stop at `enough` rows."""

    def run(
        self, model: Model, rules: Sequence[VoteRule], details: Details, search: Search
    ) -> Outcome:
        def model_of(fold: int | None) -> Model:
            return model if fold is None else self.fitted(model.settings, fold)

        outcome = self.held_out(model_of, rules, details[0], search)
        return with_training(outcome, model, rules, details[1], search) if details[1] else outcome


class Folds(HeldOut):
    n_folds: int

    def __init__(self, training: Training, validation: Validation) -> None:
        super().__init__(training)
        n_rows, groups = len(training.table), training.held_together
        units = n_rows if groups is None else len(np.unique(groups))
        noun = "row" if training.groups is None else "group"
        spare = int(validation.no_shuffle)  # The first block is only ever trained on.
        self.n_folds = n_folds = validation.folds or max(min(DEFAULT_FOLDS, units - spare), 2)
        if units < n_folds + spare:
            raise KnnError(
                f"{n_folds:,} folds need at least {counted(n_folds + spare, noun)}, and "
                f"{training.table.source} has {units:,}. Lower --folds."
            )
        classes = None if self.labels is None else self.target.values
        if validation.no_shuffle:
            fold = folding.ordered_blocks(n_rows, n_folds + 1, groups) - 1
        elif groups is None:
            fold = folding.dealt_folds(self.order, n_folds, classes)
        elif training.groups is None:
            fold = folding.repeat_folds(self.order, n_folds, groups, classes)
        else:
            fold = folding.group_folds(self.order, n_folds, groups, classes)
        self._fold: Ints = fold.take(self.order)
        self.is_forward = validation.no_shuffle
        self.method = f"{n_folds}-fold" + " in file order" * spare + " by group" * (noun == "group")

    @property
    def most_k(self) -> int:
        if self.is_forward:
            return int(np.count_nonzero(self._fold < 0))
        return len(self._fold) - int(np.bincount(self._fold).max())

    def training_folds(self) -> Ints:
        return self._fold + int(self.is_forward)

    def rows_of(self, fold: int) -> Ints:
        return self.order.compress(self._fold == fold)

    def fitted(self, settings: Settings, fold: int | None = None) -> Model:
        """For a fold, a model that has learned everything afresh from its training rows."""
        if fold is None:
            return super().fitted(settings)
        rows = self.order[self._fold < fold if self.is_forward else self._fold != fold]
        target = replace(self.target, values=self.target.values.take(rows))
        return fit(self.training.table.take(rows), self.training.roles.features, settings, target)

    def held_out(
        self,
        model_of: ModelOf,
        rules: Sequence[VoteRule],
        detail: Detail,
        search: Search,
        enough: int | None = None,
    ) -> Outcome:
        def one(fold: int) -> tuple[Ints, list[Answers], Answers]:
            model, rows = model_of(fold), self.rows_of(fold)
            queries = model.encoder.encode(self.training.table.take(rows)).rows
            return (
                rows,
                model.voter(search).answer(queries, rules, detail, self.target.values.take(rows)),
                guess(model.target, len(rows)),
            )

        n_used = min(
            self.n_folds, -(-(enough or len(self._fold)) * self.n_folds // len(self._fold))
        )
        with progress.stage("Cross-validating", n_used) as stage:
            done = run_all(stage.counting(one), range(self.n_folds - n_used, self.n_folds))
        rows, answers, guesses = zip(*done)
        folds = np.arange(n_used).repeat([len(part) for part in rows])
        scored, together = np.concatenate(rows), self.training.held_together
        truth = self.target.values.take(scored)
        groups = None if together is None else together.take(scored)
        joined = [Answers.joined(parts) for parts in zip(*answers)]
        return Outcome(truth, joined, Answers.joined(guesses), folds, groups, truth[:0], [])


class OtherFile(HeldOut):
    """Rows of another file."""

    method = "held-out file"

    def __init__(self, training: Training, model: Model, table: Table, notes: list[str]) -> None:
        super().__init__(training)
        self._read = table, notes.copy()
        table = labelled(table, str(model.settings.target), notes)
        encoded = model.encode_queries(table)
        table = without(table, ~encoded.usable, "no usable feature", notes)
        notes += replace(encoded.remarks, unusable=0).notes(table.source)
        truth, self.labels = _truth(model, table, notes)
        order = shuffled_rows(table, Target(truth, None), model.settings)
        self._table, self._truth, self._notes = table.take(order), truth.take(order), notes
        self._label = model.settings.target if self.labels else None

    @property
    def notes(self) -> Sequence[str]:
        return self._notes

    @classmethod
    def of_model(cls, model: Model, path: str, reading: Reading) -> Self:
        return cls(Training.of(model), model, *_read(model, path, reading))

    @classmethod
    def beside(
        cls,
        training: Training,
        path: str,
        reading: Reading,
        last: Self | None = None,
    ) -> Self:
        """The file is read again only if the `last` training set had other features."""
        encoder = Encoder.fit(training.table, training.roles.features, training.settings)
        model = Model(training.settings, encoder, training.table, training.origin)
        if last is not None and last.training.roles.features == training.roles.features:
            return cls(training, model, last._read[0], last._read[1].copy())
        return cls(training, model, *_read(model, path, reading))

    @property
    def most_k(self) -> int:
        return len(self.training.table)

    def held_out(
        self,
        model_of: ModelOf,
        rules: Sequence[VoteRule],
        detail: Detail,
        search: Search,
        enough: int | None = None,
    ) -> Outcome:
        model, truth, table = model_of(None), self._truth[:enough], self._table.take(slice(enough))
        answers = model.voter(search).answer(model.encoder.encode(table).rows, rules, detail, truth)
        baseline, repeats = guess(self.target, len(truth)), repeats_among(table, self._label)
        return Outcome(truth, answers, baseline, None, repeats, truth[:0], [])


def _read(model: Model, path: str, reading: Reading) -> tuple[Table, list[str]]:
    with opened_queries(model, path, (), reading, required=[model.settings.target]) as queries:
        return queries.read(), queries.all_notes


def with_training(
    outcome: Outcome, model: Model, rules: Sequence[VoteRule], detail: Detail, search: Search
) -> Outcome:
    answers = model.voter(search).answer(model.encoded.rows, rules, detail, model.target.values)
    return replace(outcome, train_truth=model.target.values, train_answers=answers)


def scheme_for(training: Training, validation: Validation) -> Scheme:
    if len(training.table) < 2:
        raise KnnError(f"{training.table.source} has one row, and scoring needs at least two.")
    if validation == Validation() and not training.settings.learns_from_target:
        return LeaveOneOut(training)
    return Folds(training, validation)


def _truth(model: Model, table: Table, notes: list[str]) -> tuple[Floats, list[str] | None]:
    """Each row's target, and the labels: those of training, then any that only this file has."""
    known, column = model.target.labels, table[str(model.settings.target)]
    if known is None:
        return Target.of(table, model.settings).values, None
    truth = known.codes(column)
    unseen = np.flatnonzero(truth == UNSEEN)
    new = Categories.of(column.take(unseen), known.case_sensitive)
    if len(unseen) == len(truth):
        raise KnnError(
            f"None of the labels in {table.source}, column {quoted(column.name)}, occurs in "
            f"training: it has {listed(new.values, 6)}, and training has {listed(known.values, 6)}."
        )
    if len(unseen):
        truth[unseen] = len(known) + new.codes(column.take(unseen))
        notes.append(
            f"{table.source}: {counted(len(unseen), 'row')} with a label unseen in training "
            f"({listed(new.values, 6)}) can only be wrong."
        )
    return truth, [*known.values, *new.values]
