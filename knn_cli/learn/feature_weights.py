"""Learning feature weights, and a linear map, so that near rows share the target.

Both are neighbourhood components analysis (Goldberger, Roweis, Hinton and Salakhutdinov, 2004):
each row picks a neighbour with probability proportional to exp(−distance²), and Adam lowers the
log-loss of its class or the squared error of its number.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.learn.adam import Adam
from knn_cli.learn.dependence import Dependence
from knn_cli.learn.sampling import hashes_of, permutation, shuffled
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import serial_blas
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Copies, Points
from knn_cli.search.screens.words import WordScreen
from knn_cli.search.words import Words

# A map's size grows as the square of this.
MAX_MAPPED = 256

_MAX_ROWS = 20_000
# A step compares this many rows with this many others.
_BATCH, _OTHERS = 192, 2048
_WEIGHT_STEPS, _WEIGHT_RATE = 100, 0.12
_MAP_STEPS, _MAP_RATE = 150, 0.06
# Pulls towards equal weights and no mixing, with the force of this many rows a parameter.
_WEIGHT_PRIOR, _CLASS_WEIGHT_PRIOR, _MAP_PRIOR = 1.0, 3.0, 2.0
# Only a category's commonest values get a dimension while weights are learned.
_MAX_VALUES = 48


@plain_data
class _LearningInputs:
    """The rows and the columns in an order that their contents decide, which makes every rounding,
    and so the result, independent of their order in the file."""

    x: Floats  # (n_rows, n_dimensions) float32, scaled and centred
    y: Floats
    classes: bool
    texts: list[Words]  # With norms in the unit of x.
    feature: Ints  # (n_dimensions + n_texts,) the feature that each comes from
    dimension: Ints  # (n_dimensions,) its place in the one-hot row
    identity: Ints  # (n_rows,) equal for copies
    dependence: Dependence
    seed: int

    @cached_property
    def n_independent(self) -> int:
        return self.dependence.n_independent(len(self.x))


def learn_weights(
    geometry: Geometry, points: Points, y: Floats, classes: bool, dependence: Dependence, seed: int
) -> Floats:
    """One weight for each feature, in the order of their columns. The largest is 1."""
    inputs = _learning_inputs(geometry, points, y, classes, dependence, seed, _MAX_VALUES)
    group = Copies.of_keys(inputs.feature).of_row  # Numbered in the order of the contents.
    logs = np.zeros(group.max() + 1, np.float32)
    prior = (_CLASS_WEIGHT_PRIOR if classes else _WEIGHT_PRIOR) / inputs.n_independent
    adam = Adam(_WEIGHT_STEPS, _WEIGHT_RATE)
    with serial_blas():
        for step in range(_WEIGHT_STEPS):
            weights = np.exp(logs).take(group)
            gradient = np.append(*_gradients(inputs, step, *np.split(weights, [inputs.x.shape[1]])))
            by_feature = np.bincount(group, gradient * weights).astype(np.float32)
            logs -= adam.step(by_feature + prior * (logs - logs.mean()))
    learned = np.zeros(len(geometry.first_columns))
    learned[inputs.feature] = np.exp(logs - logs.max()).take(group)
    return learned.round(6)


def learn_map(
    geometry: Geometry, points: Points, y: Floats, classes: bool, dependence: Dependence, seed: int
) -> Floats:
    """A square map of the scaled, weighted, one-hot row. Texts stay as they are."""
    inputs = _learning_inputs(geometry, points, y, classes, dependence, seed, MAX_MAPPED)
    n_dimensions = inputs.x.shape[1]
    identity = np.eye(n_dimensions, dtype=np.float32)
    linear_map, log_size = identity.copy(), np.zeros(1, np.float32)
    adam = Adam(_MAP_STEPS, _MAP_RATE)
    size_adam = Adam(_MAP_STEPS, _WEIGHT_RATE)
    with serial_blas():
        for step in range(_MAP_STEPS):
            size = np.exp(log_size)
            text_weights = size.repeat(len(inputs.texts))
            gradient, of_texts = _gradients(inputs, step, linear_map * size, text_weights)
            gradient *= size
            of_size = (gradient * linear_map).sum(keepdims=True)[0] + of_texts.sum() * size
            log_size -= size_adam.step(of_size)
            linear_map -= adam.step(
                gradient + _MAP_PRIOR / inputs.n_independent * (linear_map - identity)
            )
    whole = np.zeros((n_dimensions, n_dimensions))
    whole[:, inputs.dimension] = linear_map
    return whole


def _learning_inputs(
    geometry: Geometry,
    points: Points,
    y: Floats,
    classes: bool,
    dependence: Dependence,
    seed: int,
    most_values: int,
) -> _LearningInputs:
    of_texts = (text.content() for text in points.texts)
    rows = shuffled([*points.numbers.T, *points.codes.T, *of_texts, y], seed)[:_MAX_ROWS]
    points, y = points.take(rows), y.take(rows)
    n_numbers = points.numbers.shape[1]
    with np.errstate(over="ignore"):
        parts = [((points.numbers - geometry.center) * geometry.factors).clip(-1e100, 1e100)]
    column = list(range(n_numbers))
    for place, size in enumerate(geometry.sizes.tolist()):
        counts = np.bincount(points.codes[:, place], minlength=size)
        values = np.sort(np.argsort(-counts, kind="stable")[:most_values])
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
    # A spread of about 3 between rows leaves each with a soft neighbourhood to start from.
    unit = float(np.sqrt(variance)) / 3 or 1.0
    if not classes:
        y = ((y - y.mean()) / (y.std() or 1)).astype(np.float32)
    x = np.ascontiguousarray((columns / unit).T, np.float32)
    texts = [text.with_norm(text.norm / unit) for text in texts]
    sources = np.append(np.array(column, int)[dimension], points.width + text_order)
    feature = geometry.first_columns.searchsorted(sources, "right") - 1
    identity = points.copies().of_row
    return _LearningInputs(
        x, y, classes, texts, feature, dimension, identity, dependence.take(rows), seed
    )


def _by_content(columns: Iterable[Floats]) -> Ints:
    """An order of the columns that only their cells decide."""
    keys = [(hashes_of(each) * hashes_of(np.arange(len(each)))).sum() for each in columns]
    return np.argsort(keys, kind="stable")


def _squared_distances(text: Words, n_queries: int) -> Floats:
    """(n_queries, n_rows), from the first rows to all."""
    screen = WordScreen(text, lambda norm: 2 * norm**2, np.float32)
    screen.arrange(np.arange(len(text)))
    return screen.tile(screen.prepare_queries(text.take(slice(n_queries))), slice(0, len(text))).T


def _gradients(
    inputs: _LearningInputs, step: int, linear: Floats, text_weights: Floats
) -> tuple[Floats, Floats]:
    """Of one batch's mean loss: in a map, or in its diagonal if `linear` is a vector; and in the
    texts' weights."""
    seed = inputs.seed + step + 1
    others = permutation(len(inputs.x), seed)
    if (split := inputs.dependence.random_split(len(others), seed)) is None:
        others, n = others[:_OTHERS], min(_BATCH, len(others))
    else:
        scored, known = (others[side.take(others)] for side in split)
        others, n = np.append(scored[:_BATCH], known[: _OTHERS - _BATCH]), min(_BATCH, len(scored))
    x, y = inputs.x.take(others, axis=0), inputs.y.take(others)
    z = x @ linear.T if linear.ndim == 2 else x * linear
    probability = z[:n] @ (2 * z.T)  # (n, n_others); the batch is the first of the others.
    text_squares = [_squared_distances(text.take(others), n) for text in inputs.texts]
    for weight, squares in zip(text_weights, text_squares):
        probability -= weight**2 * squares
    probability -= np.einsum("ij,ij->i", z, z)
    # A row's copies would teach nothing but that rows are near themselves.
    identity = inputs.identity.take(others)
    np.copyto(probability, -1e30, where=identity[:n, None] == identity)
    if split is not None:  # Held-out rows are no neighbours to each other either.
        probability[:, :n] = -1e30
    probability -= probability.max(axis=1, keepdims=True)
    np.maximum(probability, -30, out=probability)  # Smaller chances would be slow subnormals.
    np.exp(probability, out=probability)
    probability /= probability.sum(axis=1, keepdims=True)

    # `derivative` is the loss's derivative in each pair's squared distance.
    if inputs.classes:
        derivative = probability * (y[:n, None] == y)
        right = derivative.sum(axis=1, keepdims=True)
        derivative -= probability * right
        derivative /= right + 0.05  # Keeps a mislabelled row from steering the step.
    else:
        guess = (probability @ y)[:, None]
        derivative = probability * (y - guess)
        derivative *= 2 * (y[:n, None] - guess)
    # Σ pull (zᵢ − zⱼ)(xᵢ − xⱼ)ᵀ, where each row of `derivative` sums to 0.
    outer = z * derivative.sum(axis=0)[:, None] - derivative.T @ z[:n]
    outer[:n] -= derivative @ z
    gradient: Floats = (outer.T @ x if linear.ndim == 2 else (outer * x).sum(axis=0)) * (2 / n)
    of_texts = np.array([(derivative * squares).sum() for squares in text_squares], np.float32)
    return gradient, of_texts * text_weights * (2 / n)
