"""Ways of holding training rows out, and the answers that each gives for them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.dataset.dataset import Dataset, Target
from knn_cli.dataset.derived import TIME, about_time
from knn_cli.dataset.groups import about_repeats
from knn_cli.errors import KnnError, counted
from knn_cli.learn import folds as folding
from knn_cli.model.fit import Learned, check_plane, fit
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
    """The answers under each of some specs."""

    rows: Ints  # Those that were scored.
    truth: Floats
    answers: list[Answers]
    baseline: Answers
    folds: Ints | None = None  # Each scored row's fold.
    groups: Ints | None = None  # Equal for scored rows that are not independent.
    train_truth: Floats | None = None  # With the answers for the training rows, if asked for.
    train_answers: Sequence[Answers] = ()


class Scheme(ABC):
    """A way of holding rows out. However often it is run, it learns nothing twice."""

    method: str
    n_folds: int | None = None
    is_forward = False  # Whether rows are scored from earlier rows only.
    is_cross_validation = True

    def __init__(self, dataset: Dataset, seed: int, search: Search) -> None:
        self.dataset, self._seed, self._search = dataset, seed, search
        labels = dataset.target.labels
        self.labels = None if labels is None else list(labels.values)
        self._learned: dict[int | None, Learned] = {}  # By fold.
        self._model: Model | None = None

    @property
    @abstractmethod
    def max_k(self) -> int:
        """How many rows the smallest training set has."""

    @abstractmethod
    def held_out(self, specs: Sequence[Spec], detail: Detail, enough: int | None = None) -> Outcome:
        """The specs must agree in their distance. It may stop once it has scored `enough` rows."""

    def run(self, specs: Sequence[Spec], detail: Detail, training_detail: Detail) -> Outcome:
        """The same, and how a model of all the training rows answers those rows."""
        outcome, model, truth = self.held_out(specs, detail), self.model(specs[0]), self._truth()
        answers = model.answer(
            model.encoded, list(map(model.rule_of, specs)), training_detail, truth
        )
        return replace(outcome, train_truth=truth, train_answers=answers)

    def model(self, spec: Spec) -> Model:
        """A model of all the training rows."""
        if (model := self._model) is None or model.spec.distance != spec.distance:
            self._model = model = self._fit(self.dataset, spec, None)
        check_plane(model := model.voting_as(spec))
        return model

    @property
    def notes(self) -> list[str]:
        dataset = self.dataset
        return about_repeats(dataset.repeats, dataset.table.source, "were held out together")

    @cached_property
    def order(self) -> Ints:
        return self.dataset.shuffled(self._seed)

    def training_folds(self) -> Ints:
        """For each training row in `order`, a number that those held out with it share."""
        together = self.dataset.held_together
        return np.arange(len(self.order)) if together is None else together.take(self.order)

    def _fit(self, dataset: Dataset, spec: Spec, fold: int | None) -> Model:
        return fit(dataset, spec, self._search, self._learned.setdefault(fold, {}))

    def _truth(self, rows: Ints | None = None) -> Floats:
        values = self.dataset.target.values
        return values if rows is None else values.take(rows)


class LeaveOneOut(Scheme):
    method = "leave-one-out"

    @property
    def max_k(self) -> int:
        repeats = self.dataset.repeats
        return len(self.dataset) - (1 if repeats is None else int(np.bincount(repeats).max()))

    def held_out(self, specs: Sequence[Spec], detail: Detail, enough: int | None = None) -> Outcome:
        return self._outcome(specs, detail, also_with_itself=False)

    def run(self, specs: Sequence[Spec], detail: Detail, training_detail: Detail) -> Outcome:
        return self._outcome(specs, detail, also_with_itself=True)  # One search serves both.

    def _outcome(self, specs: Sequence[Spec], detail: Detail, also_with_itself: bool) -> Outcome:
        model, truth = self.model(specs[0]), self._truth(self.order)
        rules = list(map(model.rule_of, specs))
        both = model.leave_one_out(rules, detail, self.order, also_with_itself)
        groups = None if self.dataset.held_together is None else self.training_folds()
        baseline = baseline_of(self.dataset.target, len(truth))
        held_out, with_itself = both[: len(rules)], both[len(rules) :]
        return Outcome(self.order, truth, held_out, baseline, None, groups, truth, with_itself)


class Folds(Scheme):
    n_folds: int

    def __init__(self, dataset: Dataset, seed: int, search: Search, n_folds: int | None) -> None:
        super().__init__(dataset, seed, search)
        time, together, unit = dataset.schema.time, self.dataset.held_together, "row"
        self.is_forward = dataset.schema.no_shuffle or time is not None
        forward = np.arange(len(dataset))
        if (times := dataset.times) is not None:
            groups = None if dataset.groups is None else together
            forward, together = folding.along_time(self.order, times, groups)
            unit = "distinct time"
        n_units = len(dataset) if together is None else len(np.unique(together))
        n_unscored = 1 if self.is_forward else 0  # The first block is only ever trained on.
        self.n_folds = n_folds = n_folds or max(min(DEFAULT_FOLDS, n_units - n_unscored), 2)
        if n_units < n_folds + n_unscored:
            needed = counted(n_folds + n_unscored, unit if dataset.groups is None else "group")
            raise KnnError(
                f"{n_folds:,} folds need at least {needed}, and {dataset.table.source} has "
                f"{n_units:,}. Lower --folds."
            )
        classes = None if self.labels is None else dataset.target.values
        if self.is_forward:
            fold = folding.ordered_blocks(forward, n_folds + 1, together) - 1
        elif together is None:
            fold = folding.dealt_folds(self.order, n_folds, classes)
        elif dataset.groups is None:
            fold = folding.repeat_folds(self.order, n_folds, together, classes)
        else:
            fold = folding.group_folds(self.order, n_folds, together, classes)
        self._fold: Ints = fold.take(self.order)
        self.method = f"{n_folds}-fold"
        if self.is_forward:
            self.method += " in file order" if time is None else f" forward along {time}"
        if dataset.groups is not None:
            self.method += " by group"

    @property
    def max_k(self) -> int:
        if self.is_forward:
            return int(np.count_nonzero(self._fold < 0))
        return len(self._fold) - int(np.bincount(self._fold).max())

    @property
    def notes(self) -> list[str]:
        schema, table = self.dataset.schema, self.dataset.table
        if schema.time is None:
            return super().notes
        return super().notes + about_time(table[TIME], schema.time, schema.features, table.source)

    def training_folds(self) -> Ints:
        return self._fold + 1 if self.is_forward else self._fold

    def _rules(self, model: Model, specs: Sequence[Spec]) -> list[VoteRule]:
        return list(map(model.rule_of, specs))

    def rows_of(self, fold: int) -> Ints:
        return self.order.compress(self._fold == fold)

    def model_without(self, fold: int, spec: Spec) -> Model:
        """A model that has learned everything afresh from a fold's training rows."""
        rows = self.order[self._fold < fold if self.is_forward else self._fold != fold]
        return self._fit(self.dataset.take(rows), spec, fold)

    def held_out(self, specs: Sequence[Spec], detail: Detail, enough: int | None = None) -> Outcome:
        def one(fold: int) -> tuple[Ints, list[Answers], Answers]:
            model, rows = self.model_without(fold, specs[0]), self.rows_of(fold)[:enough]
            queries = model.encode(self.dataset.table.take(rows))
            answers = model.answer(queries, self._rules(model, specs), detail, self._truth(rows))
            return rows, answers, baseline_of(model.dataset.target, len(rows))

        share = min((enough or len(self._fold)) / len(self._fold), 1)
        used = range(self.n_folds - math.ceil(share * self.n_folds), self.n_folds)
        with progress.stage("Cross-validating", len(used)) as stage:
            rows, answers, baselines = zip(*run_all(stage.counting(one), used))
        scored = np.concatenate(rows)
        return Outcome(
            rows=scored,
            truth=self._truth(scored),
            answers=[Answers.joined(parts) for parts in zip(*answers)],
            baseline=Answers.joined(baselines),
            folds=np.arange(len(used)).repeat([len(part) for part in rows]),
            groups=None
            if self.dataset.held_together is None
            else self.dataset.held_together.take(scored),
        )


def scheme_for(dataset: Dataset, spec: Spec, search: Search, n_folds: int | None = None) -> Scheme:
    """The one rule for which rows are held out."""
    if len(dataset) < 2:
        raise KnnError(f"{dataset.table.source} has one row, and scoring needs at least two.")
    schema = dataset.schema
    needs_folds = schema.group or schema.time or schema.no_shuffle or spec.learns_from_target
    if n_folds or needs_folds or dataset.repeats_differ:
        return Folds(dataset, spec.seed, search, n_folds)
    return LeaveOneOut(dataset, spec.seed, search)


def baseline_of(target: Target, n_queries: int) -> Answers:
    """The commonest class, or the mean."""
    values = target.values
    best = np.sort(values).mean() if target.labels is None else np.bincount(values).argmax()
    return Answers(np.full(n_queries, best))
