"""KNNClassifier and KNNRegressor: scikit-learn's interface on knn's engine and votes.

Like scikit-learn's, they do not scale. scikit-learn itself is never imported unless it is the
caller.
"""

import copy
import inspect
import numbers
import sys
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_matrix
lazy from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags
lazy from sklearn.utils.metadata_routing import MetadataRequest

from knn_cli.api.matrices import as_matrix, as_targets, column_names
from knn_cli.api.spaces import space_for
from knn_cli.api.sparse import is_sparse
from knn_cli.arrays import Floats, Ints
from knn_cli.options import ALGORITHMS, DEFAULT_K, WEIGHTS, Options, Search
from knn_cli.runtime.cores import usable_cores
from knn_cli.search.neighbors import Neighbors
from knn_cli.voting.answers import Answers, Detail
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import VoteRule, weigh_by


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _not_fitted, self.args  # The class may have been made by `_like_sklearn`.


def _not_fitted(*args: Any) -> Any:
    return _like_sklearn("NotFittedError", NotFittedError)(*args)


def _like_sklearn(name: str, own: type[Any]) -> type[Any]:
    """scikit-learn's exception class if it is in use, since its callers catch that."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), name, None)
    return (
        type(name, (theirs, own), {"__module__": __name__})
        if theirs and not issubclass(theirs, own)
        else theirs or own
    )


def _check_whole(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more, not {value!r}.")


class _KNN:
    """
    n_neighbors: how many neighbours vote. Rows tied with the last share its vote.
    weights: "uniform", "distance", "kernel", or a function from an array of distances to weights.
    algorithm: "auto", "brute", "kd_tree" or "ball_tree". It never changes the answer.
    leaf_size: rows in a tree's leaf; by default, chosen by the number of columns.
    p: the power of the minkowski metric.
    metric: a metric's name, a function of two rows, or "precomputed".
    metric_params: p and w for minkowski, V or VI for mahalanobis, or a function's own.
    n_jobs: threads; by default, all usable cores.
    """

    _classifies: bool

    def __init__(
        self,
        n_neighbors: int = DEFAULT_K,
        *,
        weights: str | Callable[[Floats], ArrayLike] | None = Options.weights,
        algorithm: str = Search.algorithm,
        leaf_size: int | None = None,
        p: float = 2,
        metric: str | Callable[[Floats, Floats], float] = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        valid = self.get_params()
        for name, value in params.items():
            if name not in valid:
                raise ValueError(f"Invalid parameter {name!r}; the valid ones are {list(valid)}.")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        pairs = ((name, repr(value)) for name, value in self.get_params().items())
        changed = (f"{name}={text}" for name, text in pairs if text != repr(defaults[name].default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_voters")

    def __sklearn_tags__(self) -> Any:
        precomputed = self.metric == "precomputed"
        return Tags(
            estimator_type="classifier" if self._classifies else "regressor",
            target_tags=TargetTags(required=True, multi_output=True),
            input_tags=InputTags(sparse=True, pairwise=precomputed, positive_only=precomputed),
            classifier_tags=ClassifierTags(multi_label=True) if self._classifies else None,
            regressor_tags=None if self._classifies else RegressorTags(),
        )

    def get_metadata_routing(self) -> Any:
        if hasattr(self, "_metadata_request"):  # The name under which `clone` copies it.
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=None)
        return request

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Whether scikit-learn's metadata routing passes weights to `score`, or under what name."""
        request = self.get_metadata_routing()
        request.score.add_request(param="sample_weight", alias=sample_weight)
        self._metadata_request: Any = request
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """X is (n_rows, n_columns); y is (n_rows,), or (n_rows, n_outputs)."""
        self._rule(1 if self.n_neighbors is None else self.n_neighbors)
        search = self._search()
        matrix = self._matrix(X, copy=True)
        targets = as_targets(y, len(matrix), self._classifies, type(self).__name__)
        if self._classifies and targets.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected; use y.ravel()."
            warnings.warn(
                message, _like_sklearn("DataConversionWarning", UserWarning), stacklevel=2
            )
            targets = targets[:, 0]
        self._space = space_for(self.metric, self.p, self.metric_params or {}).suiting(matrix)
        self._index = self._space.index_of(matrix, search)
        self._takes_sparse = is_sparse(X) or self.algorithm in ("auto", "brute")
        self._one_output = targets.ndim == 1
        self._voters = self._fit_outputs(list(targets.reshape(len(matrix), -1).T))
        self.n_samples_fit_, self.n_features_in_ = matrix.shape
        vars(self).pop("feature_names_in_", None)
        if (names := column_names(X)) is not None:
            self.feature_names_in_ = names
        return self

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """(distances, rows), each (n_queries, k), with equal distances in row order.

        Without X, the neighbours of each training row among the others.
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        _check_whole("n_neighbors", k)
        queries = self._queries(X, k)
        index, searched = self._index, k + 1 if X is None else k
        if queries is None:
            queries = index.distinct.take(index.copies.of_row)

        def exactly_k(found: Neighbors, block: Ints) -> tuple[Floats, ...]:
            each = found.listed(index.copies, k, block if X is None else None)
            return each.distance.reshape(-1, k), each.row.reshape(-1, k)

        distances, rows = index.gather(queries, searched, exactly_k)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """SciPy's sparse (n_queries, n_rows), with 1 or the "distance" for each neighbour."""
        if mode not in ("connectivity", "distance"):
            raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}.")
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return csr_matrix((values, rows.ravel(), starts), (len(rows), self.n_samples_fit_))

    def _fit_outputs(self, outputs: list[Any]) -> list[Voter]:
        raise NotImplementedError

    def _matrix(self, X: Any, copy: bool) -> Any:
        if is_sparse(X) and self.metric == "precomputed" and X.format in ("dok", "bsr", "dia"):
            raise TypeError(
                f"The sparse format {X.format!r} is not supported due to its handling of explicit "
                "zeros, which here are distances. Use CSR."
            )
        return as_matrix(X, copy)

    def _rule(self, k: int) -> VoteRule:
        _check_whole("n_neighbors", k)
        weights = "uniform" if self.weights is None else self.weights
        if callable(weights):
            return VoteRule(int(k), weigh_by(weights))
        if weights not in WEIGHTS:
            raise ValueError(f"weights must be one of {WEIGHTS} or a function, not {weights!r}.")
        return VoteRule(int(k), weights)

    def _search(self) -> Search:
        if self.algorithm not in ALGORITHMS:
            raise ValueError(f"algorithm must be one of {ALGORITHMS}, not {self.algorithm!r}.")
        if self.leaf_size is not None:
            _check_whole("leaf_size", self.leaf_size)
        jobs = self.n_jobs
        if isinstance(jobs, numbers.Integral) and jobs < 0:
            jobs = max(usable_cores() + 1 + jobs, 1)
        if jobs is not None:
            _check_whole("n_jobs", jobs)
        return Search(self.algorithm, self.leaf_size and int(self.leaf_size), jobs and int(jobs))

    def _queries(self, X: ArrayLike | None, k: int) -> Any:
        name = type(self).__name__
        if not self.__sklearn_is_fitted__():
            raise _not_fitted(f"This {name} instance is not fitted yet. Call fit(X, y) first.")
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(
                f"n_neighbors = {k}, but there are only {self.n_samples_fit_ - (X is None)} "
                f"training rows to choose from (n_samples_fit = {self.n_samples_fit_})."
            )
        if X is None:
            return None
        names, fitted = column_names(X), getattr(self, "feature_names_in_", None)
        if names is not None and fitted is not None and names.tolist() != fitted.tolist():
            raise ValueError(
                "The feature names should match those that were passed during fit, in order: "
                f"{fitted.tolist()[:20]}, not {names.tolist()[:20]}."
            )
        if is_sparse(X) and not self._takes_sparse:
            raise ValueError(f"A {self.algorithm} of dense rows takes no sparse X. Use 'auto'.")
        matrix = self._matrix(X, copy=False)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {name} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._space.points_of(matrix)

    def _answers(self, X: ArrayLike | None, detail: Detail) -> list[Answers]:
        """For each output. Without X, each training row is answered by the others."""
        rule = self._rule(self.n_neighbors)
        queries = self._queries(X, rule.k)
        if queries is None:
            return [voter.leave_one_out([rule], detail)[0] for voter in self._voters]
        return self._voters[0].answer_all(
            [(voter, rule) for voter in self._voters], queries, detail
        )

    def _shaped(self, outputs: list[Any]) -> Any:
        return outputs[0] if self._one_output else np.column_stack(outputs)

    def _compared(self, X: ArrayLike | None, y: ArrayLike) -> tuple[Any, Any]:
        """The true and the predicted values, each (n_rows, n_outputs)."""
        predicted = self.predict(X)
        predicted = predicted.reshape(len(predicted), -1)
        truth = as_targets(y, len(predicted), self._classifies, type(self).__name__)
        if truth.size != predicted.size:
            raise ValueError(f"y has shape {truth.shape}, but the predictions {predicted.shape}.")
        return truth.reshape(predicted.shape), predicted

    def predict(self, X: ArrayLike | None) -> Any:
        raise NotImplementedError


class KNNClassifier(_KNN):
    __doc__ = f"Predicts the class with most votes among the nearest rows.\n{_KNN.__doc__}"
    _classifies = True

    def _fit_outputs(self, outputs: list[Any]) -> list[Voter]:
        found = [np.unique(output, return_inverse=True) for output in outputs]
        self._classes = [classes for classes, _ in found]
        self.classes_: Any = self._classes[0] if self._one_output else self._classes
        return [Voter(self._index, labels, len(classes)) for classes, labels in found]

    def predict(self, X: ArrayLike | None) -> Any:
        """Tied votes go to the nearer class, then the commoner, then the first in `classes_`."""
        answers = self._answers(X, "confidence")
        return self._shaped([each.take(a.value) for each, a in zip(self._classes, answers)])

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Each class's share of the vote, in `classes_` order; a list for several outputs."""
        pairs = zip(self._answers(X, "shares"), self._classes)
        shares = [a.tally.dense(len(a), len(classes)) for a, classes in pairs if a.tally]
        return shares[0] if self._one_output else shares

    def score(self, X: ArrayLike | None, y: ArrayLike, sample_weight: Any = None) -> float:
        """The share of rows on which every output is right."""
        truth, predicted = self._compared(X, y)
        if (truth.dtype.kind in "OUST") != (predicted.dtype.kind in "OUST"):
            raise ValueError(
                f"Mix of label input types (text and numbers): y has {truth.flat[0]!r}, but the "
                f"model was fitted on labels such as {predicted.flat[0]!r}."
            )
        return float(np.average((truth == predicted).all(axis=1), weights=sample_weight))


class KNNRegressor(_KNN):
    __doc__ = f"Predicts the weighted mean of the nearest rows' targets.\n{_KNN.__doc__}"
    _classifies = False

    def _fit_outputs(self, outputs: list[Any]) -> list[Voter]:
        return [Voter(self._index, np.array(output), None) for output in outputs]

    def predict(self, X: ArrayLike | None) -> Any:
        return self._shaped([answers.value for answers in self._answers(X, "confidence")])

    def score(self, X: ArrayLike | None, y: ArrayLike, sample_weight: Any = None) -> float:
        """R², averaged over the outputs. A constant output scores 1 if it is met, and else 0.

        For a single row it is NaN, with a warning.
        """
        truth, predicted = self._compared(X, y)
        if len(truth) < 2:
            kind = _like_sklearn("UndefinedMetricWarning", UserWarning)
            warnings.warn("R² is not defined for fewer than two rows.", kind, stacklevel=2)
            return float("nan")

        def mean(values: Floats) -> Any:
            return np.average(values, axis=0, weights=sample_weight)

        error, variance = mean((truth - predicted) ** 2), mean((truth - mean(truth)) ** 2)
        return float(
            np.where(variance > 0, 1 - error / np.where(variance, variance, 1), error == 0).mean()
        )
