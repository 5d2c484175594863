"""Scoring --thorough on rows that took no part in its choice."""

from collections.abc import Sequence

from knn_cli.dataset.dataset import Dataset
from knn_cli.model.model import Model
from knn_cli.options import Search
from knn_cli.spec import Spec
from knn_cli.validation.choose_k import fit_choosing_k
from knn_cli.validation.schemes import Folds
from knn_cli.voting.votes import VoteRule


class NestedFolds(Folds):
    """Each fold's training rows hold a contest of their own."""

    def __init__(self, model: Model, spec: Spec, search: Search, n_folds: int | None) -> None:
        """`model` is what `spec` gave on all the rows."""
        super().__init__(model.dataset, spec.seed, search, n_folds)
        self._model, self._unresolved = model, spec

    def _fit(self, dataset: Dataset, spec: Spec, fold: int | None) -> Model:
        return fit_choosing_k(dataset, self._unresolved, self._search)[0]

    def _rules(self, model: Model, specs: Sequence[Spec]) -> list[VoteRule]:
        return [model.rule]
