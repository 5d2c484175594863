"""Nested cross-validation, which scores --thorough on rows that took no part in its choice."""

from collections.abc import Sequence

from knn_cli.dataset.dataset import Dataset
from knn_cli.model.model import Model
from knn_cli.options import Search
from knn_cli.spec import Spec
from knn_cli.validation.choose_k import fit_choosing_k
from knn_cli.validation.schemes import Folds
from knn_cli.voting.votes import VoteRule


class NestedFolds(Folds):
    """Folds in which the best model is chosen afresh from each fold's training rows."""

    def __init__(self, model: Model, spec: Spec, search: Search, n_folds: int | None) -> None:
        """`spec` has the choice still to make, and `model` is what it chose on all the rows."""
        super().__init__(model.dataset, spec.seed, search, n_folds)
        self._model, self._spec_before_choice = model, spec

    def _fit(self, dataset: Dataset, spec: Spec, fold: int | None) -> Model:
        return fit_choosing_k(dataset, self._spec_before_choice, self._search)[0]

    def _rules(self, model: Model, specs: Sequence[Spec]) -> list[VoteRule]:
        return [model.rule]  # Each fold's model votes with the k and weighting that it chose.
