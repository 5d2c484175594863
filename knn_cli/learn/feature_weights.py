"""Learning feature weights, or a linear map, under which near rows have similar targets.

Both use neighbourhood components analysis (Goldberger, Roweis, Hinton and Salakhutdinov, 2004).
Each row picks a neighbour with probability proportional to exp(−distance²), and Adam lowers the
log-loss of the class or the squared error of the number that this predicts.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from knn_cli.arrays import Array, Floats, Ints
from knn_cli.learn.adam import Adam
from knn_cli.learn.dependence import Dependence
from knn_cli.learn.sampling import hashes_of, permutation, shuffled
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.runtime.workers import serial_blas
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Copies, Points
from knn_cli.search.screens.words import WordScreen
from knn_cli.search.words import Words

# The most dimensions that a linear map may have. Its size grows as their square.
MAX_MAPPED = 256

_MAX_ROWS = 20_000
# Each step samples `_SAMPLE_ROWS` rows, and predicts `_SCORED_ROWS` of them from the others.
_SCORED_ROWS, _SAMPLE_ROWS = 192, 2048
_WEIGHT_STEPS, _WEIGHT_RATE = 100, 0.12
_MAP_STEPS, _MAP_RATE = 150, 0.06
# The priors pull towards equal weights, and towards a map that mixes no columns. Each is as strong
# as this many rows of evidence for each parameter.
_WEIGHT_PRIOR, _CLASS_WEIGHT_PRIOR, _MAP_PRIOR = 1.0, 3.0, 2.0
# While weights are learned, only this many of a category's commonest values get a dimension.
_MAX_VALUES = 48


@plain_data
class _LearningInputs:
    """A sample of the training rows, prepared for gradient descent.

    The rows and the columns are in an order that depends only on their contents. That makes every
    rounding, and so the result, independent of their order in the file.
    """

    x: Floats  # (n_rows, n_dimensions) float32, scaled and centred
    y: Array
    classes: bool  # Whether y holds class codes.
    texts: list[Words]  # Their norms are scaled as x is.
    feature: Ints  # (n_dimensions + n_texts,) the feature that each comes from
    dimension: Ints  # (n_dimensions,) each column's position in the original one-hot row
    distinct_row: Ints  # (n_rows,) equal for rows that are copies
    dependence: Dependence
    seed: int

    @cached_property
    def n_independent(self) -> int:
        return self.dependence.n_independent(len(self.x))


def learn_weights(
    geometry: Geometry, points: Points, y: Array, classes: bool, dependence: Dependence, seed: int
) -> Floats:
    """Return a weight for each feature, in the order of their columns. The largest is 1."""
    inputs = _learning_inputs(geometry, points, y, classes, dependence, seed, _MAX_VALUES)
    # All the columns of a feature share one parameter. The parameters are numbered in the columns'
    # content order, so the file's order does not affect them.
    parameter = Copies.of_keys(inputs.feature).of_row
    logs = np.zeros(parameter.max() + 1, np.float32)
    prior = (_CLASS_WEIGHT_PRIOR if classes else _WEIGHT_PRIOR) / inputs.n_independent
    adam = Adam(_WEIGHT_STEPS, _WEIGHT_RATE)
    with serial_blas():
        for step in progress.each("Learning", range(_WEIGHT_STEPS)):
            weights = np.exp(logs).take(parameter)
            column_weights, text_weights = np.split(weights, [inputs.x.shape[1]])
            column_gradient, text_gradient = _gradients(inputs, step, column_weights, text_weights)
            gradient = np.append(column_gradient, text_gradient)
            by_feature = np.bincount(parameter, gradient * weights).astype(np.float32)
            logs -= adam.step(by_feature + prior * (logs - logs.mean()))
    learned = np.zeros(len(geometry.first_columns))
    learned[inputs.feature] = np.exp(logs - logs.max()).take(parameter)
    return learned.round(6)


def learn_map(
    geometry: Geometry, points: Points, y: Array, classes: bool, dependence: Dependence, seed: int
) -> Floats:
    """Return a square matrix that maps the scaled, weighted, one-hot row. Texts are not mapped."""
    inputs = _learning_inputs(geometry, points, y, classes, dependence, seed, MAX_MAPPED)
    n_dimensions = inputs.x.shape[1]
    identity = np.eye(n_dimensions, dtype=np.float32)
    linear_map, log_size = identity.copy(), np.zeros(1, np.float32)
    adam = Adam(_MAP_STEPS, _MAP_RATE)
    size_adam = Adam(_MAP_STEPS, _WEIGHT_RATE)
    with serial_blas():
        for step in progress.each("Learning", range(_MAP_STEPS)):
            size = np.exp(log_size)
            text_weights = size.repeat(len(inputs.texts))
            gradient, text_gradient = _gradients(inputs, step, linear_map * size, text_weights)
            gradient *= size
            through_map = (gradient * linear_map).sum(keepdims=True)[0]
            log_size -= size_adam.step(through_map + text_gradient.sum() * size)
            linear_map -= adam.step(
                gradient + _MAP_PRIOR / inputs.n_independent * (linear_map - identity)
            )
    in_original_order = np.zeros((n_dimensions, n_dimensions))
    in_original_order[:, inputs.dimension] = linear_map
    return in_original_order


def _learning_inputs(
    geometry: Geometry,
    points: Points,
    y: Array,
    classes: bool,
    dependence: Dependence,
    seed: int,
    max_values: int,
) -> _LearningInputs:
    text_contents = (text.content() for text in points.texts)
    rows = shuffled([*points.numbers.T, *points.codes.T, *text_contents, y], seed)[:_MAX_ROWS]
    points, y = points.take(rows), y.take(rows)
    n_numbers = points.numbers.shape[1]
    with np.errstate(over="ignore"):
        parts = [((points.numbers - geometry.center) * geometry.factors).clip(-1e100, 1e100)]
    column = list(range(n_numbers))
    for place, size in enumerate(geometry.sizes.tolist()):
        counts = np.bincount(points.codes[:, place], minlength=size)
        values = np.sort(np.argsort(-counts, kind="stable")[:max_values])
        parts.append(
            (points.codes[:, place, None] == values) * points.one_hot_values[:, place, None]
        )
        column += [n_numbers + place] * len(values)
    columns = np.ascontiguousarray(np.hstack(parts).T)
    dimension = _by_content(columns)
    columns = columns.take(dimension, axis=0)
    columns -= columns.mean(axis=1, keepdims=True)
    text_order = _by_content([text.content() for text in points.texts])
    texts = [points.texts[place] for place in text_order.tolist()]
    variance = np.square(columns).mean(axis=1).sum() + sum(text.norm[0] ** 2 for text in texts)
    # With a spread of about 3, each row starts by sharing its probability among several neighbours.
    unit = float(np.sqrt(variance)) / 3 or 1.0
    if not classes:
        y = ((y - y.mean()) / (y.std() or 1)).astype(np.float32)
    x = np.ascontiguousarray((columns / unit).T, np.float32)
    texts = [text.with_norm(text.norm / unit) for text in texts]
    sources = np.append(np.array(column, int)[dimension], points.width + text_order)
    feature = geometry.first_columns.searchsorted(sources, "right") - 1
    distinct_row = points.copies().of_row
    return _LearningInputs(
        x, y, classes, texts, feature, dimension, distinct_row, dependence.take(rows), seed
    )


def _by_content(columns: Iterable[Array]) -> Ints:
    """Return an order of the columns that depends only on their cells."""
    keys = []
    for column in columns:
        cell_hashes: Array = hashes_of(column)
        keys.append((cell_hashes * hashes_of(np.arange(len(column)))).sum())
    return np.argsort(keys, kind="stable")


def _squared_distances(text: Words, n_queries: int) -> Floats:
    """Return the squared distances from the first `n_queries` rows to all: (n_queries, n_rows)."""
    screen = WordScreen(text, lambda norm: 2 * norm**2, np.float32)
    screen.arrange(np.arange(len(text)))
    return screen.tile(screen.prepare_queries(text.take(slice(n_queries))), slice(0, len(text))).T


def _gradients(
    inputs: _LearningInputs, step: int, linear: Floats, text_weights: Floats
) -> tuple[Floats, Floats]:
    """Return the gradients of one step's mean loss with respect to `linear` and `text_weights`.

    `linear` is either a matrix that maps the rows, or a vector with a weight for each column.
    """
    seed = inputs.seed + step + 1
    sample = permutation(len(inputs.x), seed)
    if (split := inputs.dependence.random_split(len(sample), seed)) is None:
        sample, n_scored = sample[:_SAMPLE_ROWS], min(_SCORED_ROWS, len(sample))
    else:
        scored, known = (sample[side.take(sample)] for side in split)
        sample = np.append(scored[:_SCORED_ROWS], known[: _SAMPLE_ROWS - _SCORED_ROWS])
        n_scored = min(_SCORED_ROWS, len(scored))
    x, y = inputs.x.take(sample, axis=0), inputs.y.take(sample)
    z = x @ linear.T if linear.ndim == 2 else x * linear
    # The scored rows come first in the sample. This array, (n_scored, n_sampled), first holds
    # −distance² up to a constant for each row. A softmax then turns it into probabilities.
    probability = z[:n_scored] @ (2 * z.T)
    text_squares = [_squared_distances(text.take(sample), n_scored) for text in inputs.texts]
    for weight, squares in zip(text_weights, text_squares):
        probability -= weight**2 * squares
    probability -= np.einsum("ij,ij->i", z, z)
    # A row must not pick itself or a copy, which would teach only that rows are near themselves.
    distinct_row = inputs.distinct_row.take(sample)
    np.copyto(probability, -1e30, where=distinct_row[:n_scored, None] == distinct_row)
    if split is not None:  # Held-out rows must not pick each other either.
        probability[:, :n_scored] = -1e30
    probability -= probability.max(axis=1, keepdims=True)
    # Smaller probabilities would lead to subnormal floats, which are slow.
    np.maximum(probability, -30, out=probability)
    np.exp(probability, out=probability)
    probability /= probability.sum(axis=1, keepdims=True)

    # `derivative` is the loss's derivative with respect to each pair's squared distance.
    if inputs.classes:
        derivative = probability * (y[:n_scored, None] == y)
        p_right = derivative.sum(axis=1, keepdims=True)
        derivative -= probability * p_right
        derivative /= p_right + 0.05  # The 0.05 keeps a mislabelled row from dominating the step.
    else:
        predicted = (probability @ y)[:, None]
        derivative = probability * (y - predicted)
        derivative *= 2 * (y[:n_scored, None] - predicted)
    # The gradient is Σ derivativeᵢⱼ (zᵢ − zⱼ)(xᵢ − xⱼ)ᵀ. Each row of `derivative` sums to 0, which
    # removes one term of its expansion.
    outer = z * derivative.sum(axis=0)[:, None] - derivative.T @ z[:n_scored]
    outer[:n_scored] -= derivative @ z
    total = outer.T @ x if linear.ndim == 2 else (outer * x).sum(axis=0)
    gradient: Floats = total * (2 / n_scored)
    text_gradient = np.array([(derivative * squares).sum() for squares in text_squares], np.float32)
    return gradient, text_gradient * text_weights * (2 / n_scored)
