"""KNNClassifier and KNNRegressor, knn's search and votes behind scikit-learn's interface.

Like scikit-learn's own, they do not scale the columns. scikit-learn is imported only by the methods
for its tags and metadata routing, so it need not be installed.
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

from knn_cli.api.estimators.matrices import as_matrix, as_targets, column_names
from knn_cli.api.estimators.spaces import space_for
from knn_cli.api.estimators.sparse import is_sparse
from knn_cli.arrays import Array, Floats, Ints
from knn_cli.options import ALGORITHMS, DEFAULT_K, WEIGHTS, Options, Search
from knn_cli.runtime.cores import usable_cores
from knn_cli.search.neighbors import Neighbors
from knn_cli.voting.answers import Answers, Detail
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import VoteRule, weigh_by

# Both estimators' docstrings include this text. It ends inside the list of attributes, so that the
# classifier can add one more.
_PARAMETERS_AND_ATTRIBUTES = """\
Columns are not scaled, so put a scaler before the estimator if their units differ.

Parameters
----------
n_neighbors : int, default=5
    How many neighbours vote. Rows that tie with the last of them share its vote.
weights : {"uniform", "distance", "kernel"} or callable, default="uniform"
    How votes are weighted: equally, by inverse distance, or by a bell curve of distance. A
    callable takes an array of distances and returns weights of the same shape.
algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
    How neighbours are found. It never changes the answer.
leaf_size : int, default=None
    How many rows a tree's leaf holds. None chooses by the number of columns.
p : float, default=2
    The power of the Minkowski metric.
metric : str or callable, default="minkowski"
    A metric's name, a function of two rows, or "precomputed" if X holds distances.
metric_params : dict, default=None
    `p` and `w` for "minkowski", `V` or `VI` for "mahalanobis", `V` for "seuclidean", or keyword
    arguments for a callable metric.
n_jobs : int, default=None
    How many threads to use. None means all usable cores, whereas in scikit-learn it means one.

Attributes
----------
n_features_in_ : int
    The number of columns seen in `fit`.
feature_names_in_ : ndarray of shape (n_features_in_,)
    The names of those columns. It is set only if X had column names that were all strings.
n_samples_fit_ : int
    The number of training rows."""
_ERRORS = """\
Raises
------
ValueError
    From any method, if a parameter is invalid, or if X or y has a gap or the wrong shape.
NotFittedError
    If a method that needs the training rows is called before `fit`."""


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`. It can also be caught as scikit-learn's own.

    Examples
    --------
    >>> try:
    ...     knn_cli.KNNClassifier().predict([[0]])
    ... except knn_cli.NotFittedError as error:
    ...     print(error)
    This KNNClassifier instance is not fitted yet. Call fit(X, y) first.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        # `_like_sklearn` may have made this class at run time, so pickle cannot find it by name.
        return _not_fitted, self.args


def _not_fitted(*args: Any) -> Any:
    return _like_sklearn("NotFittedError", NotFittedError)(*args)


def _like_sklearn(name: str, fallback: type[Any]) -> type[Any]:
    """Return an exception class that can be caught as `fallback` or as scikit-learn's `name`.

    Until scikit-learn is imported, no caller can be catching its class, so `fallback` is enough.
    """
    sklearn_class: type[Any] | None = getattr(sys.modules.get("sklearn.exceptions"), name, None)
    if sklearn_class is None:
        return fallback
    if issubclass(sklearn_class, fallback):
        return sklearn_class
    return type(name, (sklearn_class, fallback), {"__module__": __name__})


def _check_positive_int(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more, not {value!r}.")


class _KNN:
    """What the classifier and the regressor share."""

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
        if hasattr(self, "_metadata_request"):  # scikit-learn's `clone` copies this attribute.
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=None)
        return request

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing passes `sample_weight` to `score`, or under what alias."""
        request = self.get_metadata_routing()
        request.score.add_request(param="sample_weight", alias=sample_weight)
        self._metadata_request: Any = request
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the estimator to the training rows, and return it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or their square matrix of distances if `metric` is "precomputed".
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        """
        # This only validates. `n_neighbors` may be None, since `kneighbors` can be given its own.
        self._vote_rule(1 if self.n_neighbors is None else self.n_neighbors)
        search = self._search_options()
        matrix = self._checked_matrix(X, copy=True)
        targets = as_targets(y, len(matrix), self._classifies, type(self).__name__)
        if self._classifies and targets.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected; use y.ravel()."
            warnings.warn(
                message, _like_sklearn("DataConversionWarning", UserWarning), stacklevel=2
            )
            targets = targets[:, 0]
        self._space = space_for(self.metric, self.p, self.metric_params or {}).adapted_to(matrix)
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
        """Find the nearest training rows to each query.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. If None, each training row is a query, and is not its own neighbour.
        n_neighbors : int, default=None
            How many neighbours to find. None means the estimator's `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances as well as the indices.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            The distances, nearest first. They are returned only if `return_distance` is True.
        indices : ndarray of shape (n_queries, n_neighbors)
            The neighbours' positions in the training rows. Equal distances are in row order.
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        _check_positive_int("n_neighbors", k)
        queries = self._checked_queries(X, k)
        index = self._index
        n_searched = k + 1 if X is None else k  # A training row also finds itself.
        if queries is None:
            queries = index.distinct.take(index.copies.of_row)

        def exactly_k(neighbors: Neighbors, block: Ints) -> tuple[Array, ...]:
            nearest = neighbors.listed(index.copies, k, block if X is None else None)
            return nearest.distance.reshape(-1, k), nearest.row.reshape(-1, k)

        distances, rows = index.gather(queries, n_searched, exactly_k)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return the neighbours as a CSR matrix of shape (n_queries, n_samples_fit_).

        Each neighbour's entry is 1 if `mode` is "connectivity", or its distance if `mode` is
        "distance". `X` and `n_neighbors` are as for `kneighbors`.
        """
        if mode not in ("connectivity", "distance"):
            raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}.")
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return csr_matrix((values, rows.ravel(), starts), (len(rows), self.n_samples_fit_))

    def _fit_outputs(self, outputs: list[Any]) -> list[Voter]:
        raise NotImplementedError

    def _checked_matrix(self, X: Any, copy: bool) -> Any:
        if is_sparse(X) and self.metric == "precomputed" and X.format in ("dok", "bsr", "dia"):
            raise TypeError(
                f"The sparse format {X.format!r} is not supported due to its handling of explicit "
                "zeros, which here are distances. Use CSR."
            )
        return as_matrix(X, copy)

    def _vote_rule(self, k: int) -> VoteRule:
        _check_positive_int("n_neighbors", k)
        weights = "uniform" if self.weights is None else self.weights
        if callable(weights):
            return VoteRule(int(k), weigh_by(weights))
        if weights not in WEIGHTS:
            raise ValueError(f"weights must be one of {WEIGHTS} or a function, not {weights!r}.")
        return VoteRule(int(k), weights)

    def _search_options(self) -> Search:
        if self.algorithm not in ALGORITHMS:
            raise ValueError(f"algorithm must be one of {ALGORITHMS}, not {self.algorithm!r}.")
        if self.leaf_size is not None:
            _check_positive_int("leaf_size", self.leaf_size)
        jobs = self.n_jobs
        if isinstance(jobs, numbers.Integral) and jobs < 0:  # −1 is all cores, −2 all but one.
            jobs = max(usable_cores() + 1 + jobs, 1)
        if jobs is not None:
            _check_positive_int("n_jobs", jobs)
        leaf_size = None if self.leaf_size is None else int(self.leaf_size)
        return Search(self.algorithm, leaf_size, None if jobs is None else int(jobs))

    def _checked_queries(self, X: ArrayLike | None, k: int) -> Any:
        """Validate X and k against the fitted rows. Return X as `Points`, or None if X is None."""
        name = type(self).__name__
        if not self.__sklearn_is_fitted__():
            raise _not_fitted(f"This {name} instance is not fitted yet. Call fit(X, y) first.")
        n_available = self.n_samples_fit_ - 1 if X is None else self.n_samples_fit_
        if k > n_available:
            raise ValueError(
                f"n_neighbors = {k}, but there are only {n_available} "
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
        matrix = self._checked_matrix(X, copy=False)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {name} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._space.points_of(matrix)

    def _answers(self, X: ArrayLike | None, detail: Detail) -> list[Answers]:
        """Return the answers for each output. If X is None, predict by leave-one-out."""
        rule = self._vote_rule(self.n_neighbors)
        queries = self._checked_queries(X, rule.k)
        if queries is None:
            return [voter.leave_one_out([rule], detail)[0] for voter in self._voters]
        return self._voters[0].answer_all(
            [(voter, rule) for voter in self._voters], queries, detail
        )

    def _stack_outputs(self, outputs: list[Any]) -> Any:
        return outputs[0] if self._one_output else np.column_stack(outputs)

    def _truth_and_predictions(self, X: ArrayLike | None, y: ArrayLike) -> tuple[Any, Any]:
        """Return the true and the predicted values, each of shape (n_queries, n_outputs)."""
        predicted = self.predict(X)
        predicted = predicted.reshape(len(predicted), -1)
        truth = as_targets(y, len(predicted), self._classifies, type(self).__name__)
        if truth.size != predicted.size:
            raise ValueError(f"y has shape {truth.shape}, but the predictions {predicted.shape}.")
        return truth.reshape(predicted.shape), predicted

    def predict(self, X: ArrayLike | None) -> Any:
        raise NotImplementedError


class KNNClassifier(_KNN):
    __doc__ = f"""Classifier that predicts the class with most votes among the nearest rows.

{_PARAMETERS_AND_ATTRIBUTES}
classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
    The class labels, sorted.

{_ERRORS}

Examples
--------
>>> model = knn_cli.KNNClassifier(n_neighbors=3).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
>>> model.predict([[1.1]])
array([0])
"""
    _classifies = True

    def _fit_outputs(self, outputs: list[Any]) -> list[Voter]:
        encoded = [np.unique(output, return_inverse=True) for output in outputs]
        self._classes = [classes for classes, _ in encoded]
        self.classes_: Any = self._classes[0] if self._one_output else self._classes
        return [Voter(self._index, codes, len(classes)) for classes, codes in encoded]

    def predict(self, X: ArrayLike | None) -> Any:
        """Return the predicted labels, of shape (n_queries,) or (n_queries, n_outputs).

        A tied vote goes to the nearer class, then to the commoner, then to the first in `classes_`.
        If X is None, each training row is predicted from the others.
        """
        outputs = zip(self._answers(X, "confidence"), self._classes)
        return self._stack_outputs([classes.take(answers.value) for answers, classes in outputs])

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Return each class's share of the vote, of shape (n_queries, n_classes).

        The columns are in the order of `classes_`. With several outputs, the result is a list that
        has one such array for each.
        """
        outputs = zip(self._answers(X, "shares"), self._classes)
        shares = [
            answers.tally.dense(len(answers), len(classes))
            for answers, classes in outputs
            if answers.tally
        ]
        return shares[0] if self._one_output else shares

    def score(self, X: ArrayLike | None, y: ArrayLike, sample_weight: Any = None) -> float:
        """Return the accuracy. With several outputs, a row counts only if all are right."""
        truth, predicted = self._truth_and_predictions(X, y)
        if (truth.dtype.kind in "OUST") != (predicted.dtype.kind in "OUST"):
            raise ValueError(
                f"Mix of label input types (text and numbers): y has {truth.flat[0]!r}, but the "
                f"model was fitted on labels such as {predicted.flat[0]!r}."
            )
        return float(np.average((truth == predicted).all(axis=1), weights=sample_weight))


class KNNRegressor(_KNN):
    __doc__ = f"""Regressor that predicts the weighted mean of the nearest rows' targets.

{_PARAMETERS_AND_ATTRIBUTES}

{_ERRORS}

Examples
--------
>>> model = knn_cli.KNNRegressor(n_neighbors=2).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
>>> model.predict([[1.5]])
array([0.5])
"""
    _classifies = False

    def _fit_outputs(self, outputs: list[Any]) -> list[Voter]:
        return [Voter(self._index, np.array(output), None) for output in outputs]

    def predict(self, X: ArrayLike | None) -> Any:
        """Return the predicted values, of shape (n_queries,) or (n_queries, n_outputs).

        If X is None, each training row is predicted from the others.
        """
        return self._stack_outputs([answers.value for answers in self._answers(X, "confidence")])

    def score(self, X: ArrayLike | None, y: ArrayLike, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R², averaged over the outputs.

        A constant output scores 1 if it is predicted exactly, and 0 otherwise. For a single row,
        the score is NaN and a warning is given.
        """
        truth, predicted = self._truth_and_predictions(X, y)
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
