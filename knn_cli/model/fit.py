"""Fitting a model: the encodings first, then any feature weights, linear map and kriging."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema
from knn_cli.errors import KnnError, listed, quoted
from knn_cli.features.encoder import Encoded, Encoder
from knn_cli.features.encoding import Fitting
from knn_cli.learn import feature_weights
from knn_cli.learn.kriging.space import Kriging
from knn_cli.model.kriging import fit_kriging, in_kriging_space, kriging_inputs
from knn_cli.model.model import Model
from knn_cli.options import Search
from knn_cli.search.metrics import metric_named
from knn_cli.spec import OWN_SCALE, Spec
from knn_cli.voting import local
from knn_cli.voting.answers import Answers

_SHARPNESS_POWERS = (1.0, 1.25, 1.5, 2.0, 3.0, 4.0)
# A model needs the first number of rows to be sharpened. At limit the second number are scored.
_MIN_SHARPENED_ROWS, _SHARPENING_ROWS = 30, 500
# Kriging clips a class's votes at 0, which would claim that the class is impossible. So this part
# of the vote is shared evenly among all the classes.
_SMOOTHING = 0.003

# The encoder after each step of fitting. Its key holds the settings of that step and all before it.
EncoderCache = dict[tuple[Any, ...], Encoder]


def fitting_for(spec: Spec, schema: Schema, keeps_gaps: bool = False) -> Fitting:
    """Return the settings with which each column's encoding is fitted."""
    metric = metric_named(spec.metric)
    scale = metric.default_scale if spec.scale == OWN_SCALE else spec.scale
    fitting = Fitting(scale, schema.case_sensitive, keeps_gaps)
    # Only a feature of several numbers or words (`is_block`) depends on the norm. If the schema
    # has none, the norm keeps its default, so that different metrics share a cached encoder.
    has_block = any(encoding.is_block for encoding in schema.features.values())
    return replace(fitting, norm=spec.p or metric.norm) if has_block else fitting


def fit(
    dataset: Dataset,
    spec: Spec,
    search: Search,
    cache: EncoderCache | None = None,
    keeps_gaps: bool = False,
) -> Model:
    """Fit a model to the dataset.

    To fit one dataset under several specs, pass the same `cache` each time, and the steps that they
    have in common are done only once. With `keeps_gaps`, gaps are not filled, as imputing needs.
    """
    steps = _EncoderSteps(dataset, spec, {} if cache is None else cache)
    fitting = fitting_for(spec, dataset.schema, keeps_gaps)
    steps.take(
        (fitting.scale, fitting.norm),
        lambda: replace(
            Encoder.fit(dataset.table, dataset.schema.features, fitting),
            conditions=dataset.condition_encoder(),
        ),
    )
    if spec.weighs_features:
        steps.take((spec.learns_weights, spec.feature_weights, spec.seed), steps.with_weights)
    encoded = steps.encoded  # A linear map does not change the encoded rows.
    if spec.learn_map:
        steps.take(("map", spec.seed), steps.with_learned_map)
    else:
        steps.take(spec.metric, steps.with_metrics_map)
    never_negative = dataset.schema.task == "regress" and bool(dataset.target.values.min() >= 0)
    model = Model(dataset, spec, steps.encoder, encoded, search, never_negative=never_negative)
    check_local_linear(model)
    if not spec.kriging:
        return model
    model = with_kriging(model)
    return model if model.labels is None else replace(_with_sharpness(model), smoothing=_SMOOTHING)


def with_kriging(model: Model, kriging: Kriging | None = None) -> Model:
    """Return the model with its rows placed in the kriging space, which is learned if not given.

    The result shares the given model's cache, so that model must not have built its index yet.
    """
    inputs = kriging_inputs(model.encoder, model.dataset.table, model.encoded.rows)
    kriging = kriging or fit_kriging(model.dataset, model.spec, inputs)
    encoded = in_kriging_space(model.encoded, kriging.points(inputs, are_training_rows=True))
    return replace(model, encoded_rows=encoded, kriging=kriging)


def _with_sharpness(model: Model) -> Model:
    """Return the model with the sharpness that gives the best Brier score on held-out rows.

    Kriging's class shares are too even, so they are raised to a power and scaled to sum to 1 again.
    """
    if model.labels is None or len(model) < _MIN_SHARPENED_ROWS:
        return model
    rows, answers = _held_out_answers(model)
    rows, answers = rows[answers.is_answered], answers.answered()
    assert answers.tally is not None
    shares = answers.tally.dense(len(rows), len(model.labels))
    is_true = model.dataset.target.values.take(rows)[:, None] == np.arange(len(model.labels))

    def brier(power: float) -> float:
        raised = shares**power
        errors = raised / raised.sum(axis=1, keepdims=True) - is_true
        return round(float(np.square(errors).sum()), 6)

    return replace(model, sharpness=min(_SHARPNESS_POWERS, key=brier))


def _held_out_answers(model: Model) -> tuple[Ints, Answers]:
    """Return some training rows, and their answers without their group, repeats or later rows."""
    dataset, seed = model.dataset, model.spec.seed
    rule = replace(model.rule, k=min(model.rule.k, len(model) // 2), balanced=False)
    order = dataset.shuffled(seed)
    dependence = dataset.dependence(seed).take(order)
    if (split := dependence.random_split(len(order), seed)) is None:
        rows = order[:_SHARPENING_ROWS]
        return rows, model.leave_one_out([rule], "shares", rows)[0]
    is_scored, is_known = split
    rows, others = order[is_scored][:_SHARPENING_ROWS], model.of_rows(order[is_known])
    rule = replace(rule, k=min(rule.k, len(others)))
    return rows, others.answer(model.encoded.take(rows), [rule], "shares")[0]


def check_local_linear(model: Model) -> None:
    """Check that a model with --local-linear has neither too many inputs for it nor none."""
    if model.spec.local_linear:
        _check_dimensions("--local-linear", model.n_local_linear_inputs, local.MAX_DIMENSIONS)


class _EncoderSteps:
    """Builds an encoder one step at a time, and skips any step whose result is in the cache."""

    encoder: Encoder

    def __init__(self, dataset: Dataset, spec: Spec, cache: EncoderCache) -> None:
        self._dataset, self._spec, self._cache = dataset, spec, cache
        self._key: tuple[Any, ...] = ()
        self._encoded: Encoded | None = None

    def take(self, key: Any, step: Callable[[], Encoder]) -> None:
        """Set `encoder` to the step's result. `key` holds the settings that the step depends on."""
        self._key += (key,)
        if self._key not in self._cache:
            self._cache[self._key] = step()
        self.encoder = self._cache[self._key]

    @property
    def encoded(self) -> Encoded:
        """The training rows, encoded with the feature weights of the steps taken so far."""
        if self._encoded is None:
            self._encoded = self.encoder.encode(self._dataset.table)
        return self._encoded

    def with_weights(self) -> Encoder:
        by_name, features = dict(self._spec.feature_weights), self._dataset.schema.features
        if self._spec.learns_weights:
            weights = self._learn(feature_weights.learn_weights).tolist()
            names = (feature.name for feature in self.encoder.in_search_order)
            by_name = dict(zip(names, weights))
        elif unknown := [name for name in by_name if name not in features]:
            raise KnnError(
                f"--feature-weights names {quoted(unknown[0])}, which is not a feature. "
                f"The features are {listed(features)}."
            )
        encoder = self.encoder.weighted(by_name)
        self._encoded = None  # The weights change how the rows are encoded.
        if not any(feature.weight for feature in encoder.features):
            raise KnnError("--feature-weights gives every column a weight of 0.")
        return encoder

    def with_learned_map(self) -> Encoder:
        n_dimensions = self.encoder.geometry(self._spec.p).n_dimensions
        _check_dimensions("--learn-map", n_dimensions, feature_weights.MAX_MAPPED)
        return replace(self.encoder, linear_map=self._learn(feature_weights.learn_map))

    def with_metrics_map(self) -> Encoder:
        """Return the encoder with the linear map that its metric needs, as Mahalanobis does."""
        geometry, points = self.encoder.geometry(self._spec.p), self.encoded.rows
        linear_map = metric_named(self._spec.metric).fit_linear_map(geometry, points)
        return replace(self.encoder, linear_map=linear_map)

    def _learn(self, learner: Callable[..., Floats]) -> Floats:
        geometry, target = self.encoder.geometry(self._spec.p), self._dataset.target
        seed, has_classes = self._spec.seed, bool(target.labels)
        dependence = self._dataset.dependence(seed)
        return learner(geometry, self.encoded.rows, target.values, has_classes, dependence, seed)


def _check_dimensions(flag: str, count: int, limit: int) -> None:
    if not 0 < count <= limit:
        raise KnnError(
            f"{flag} takes from 1 to {limit} numbers and category values, and these columns have "
            f"{count:,}. Choose others with --features or --ignore."
        )
