"""A fitted model: the settings, the fitted preprocessing and the training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError, counted, listed, quoted
from knn_cli.features.categories import Categories
from knn_cli.features.encoder import Encoded, Encoder, check_size
from knn_cli.features.remarks import EncodingNotes
from knn_cli.features.roles import Encoding
from knn_cli.learn import local, weights
from knn_cli.learn.sampling import shuffled
from knn_cli.learn.voter import Voter
from knn_cli.learn.votes import VoteRule
from knn_cli.plain_data import plain_data
from knn_cli.search.index import Index
from knn_cli.search.metrics import metric_named
from knn_cli.search.points import Points
from knn_cli.settings import Search, Settings
from knn_cli.table import Table


@plain_data
class TrainingLayout:
    """What later files are matched against: the shape of the training file."""

    positions: Mapping[str, int] = field(default_factory=dict)  # Of the columns kept, from 0.
    width: int = 0
    has_header: bool = True
    n_rows: int = 0  # Before any were left out.
    na: Sequence[str] = ()
    no_default_na: bool = False
    # Whether it had an identifier that the model does not store; None if format 1 does not say.
    had_id: bool | None = False
    id_column: str | None = None  # That column's name, unless it was given to --ignore.
    group: str | None = None  # The column of --group.
    no_shuffle: bool = False


@plain_data
class Target:
    values: Floats  # Each row's number, or the number of its label.
    labels: Categories | None

    @classmethod
    def of(cls, table: Table, settings: Settings) -> "Target":
        assert settings.target is not None
        column = table[settings.target]
        if settings.task == "classify":
            labels = Categories.of(column, settings.case_sensitive)
            return cls(labels.codes(column), labels)
        check_size(table, column.name)
        return cls(column.floats, None)

    @property
    def n_classes(self) -> int | None:
        return None if self.labels is None else len(self.labels)


@plain_data
class Model:
    settings: Settings  # With real column names, and the task, the metric and k resolved.
    encoder: Encoder
    table: Table
    origin: TrainingLayout = TrainingLayout()
    k_rule: str | None = None  # How k was chosen, if it was: sqrt or auto.
    groups: Ints | None = None  # Each row's group, if rows must be held out in groups.

    @cached_property
    def encoded(self) -> Encoded:
        return self.encoder.encode(self.table)

    @cached_property
    def target(self) -> Target:
        return Target.of(self.table, self.settings)

    @property
    def rule(self) -> VoteRule:
        return rule_of(self.settings)

    @property
    def scale(self) -> str:
        return scale_of(self.settings)

    def encode_queries(self, table: Table) -> Encoded:
        encoded = self.encoder.encode(table)
        encoded.remarks.add(self.range_remarks(table))
        return encoded

    def range_remarks(self, table: Table) -> EncodingNotes:
        """Counts the numbers outside the training range, which may be in another unit."""
        remarks = EncodingNotes(n_rows=len(table))
        for feature in self.encoder.features:
            if feature.encoding != "number" or not feature.weight:
                continue
            column, (low, high) = table[feature.name], self.table[feature.name].extremes
            if low < high and (column.extremes[0] < low or column.extremes[1] > high):
                beyond = np.maximum(low - column.floats, column.floats - high)
                remarks.outside[feature.name] = int(np.count_nonzero(beyond > 0))
                remarks.far_outside[feature.name] = int(np.count_nonzero(beyond > high - low))
                remarks.ranges[feature.name] = low, high
        return remarks

    def index(self, search: Search) -> Index[Any]:
        return Index(self.encoder.metric, self.encoder.geometry, self.encoded.rows, search)

    def voter(self, search: Search) -> Voter:
        if search not in self._voters:
            target = self.target
            self._voters[search] = Voter(self.index(search), target.values, target.n_classes)
        return self._voters[search]

    @cached_property
    def _voters(self) -> dict[Search, Voter]:
        return {}

    def changed(self, **changes: Any) -> "Model":
        """A copy that keeps what was already worked out from the table and the encoder."""
        model = replace(self, **changes)
        kept = ("target",) if "encoder" in changes else ("target", "encoded")
        vars(model).update({name: vars(self)[name] for name in kept if name in vars(self)})
        return model


def scale_of(settings: Settings) -> str:
    """The scaling in force; "own" for a metric that brings its own."""
    metric = metric_named(str(settings.metric))
    return settings.scale or (
        metric.default_scale if metric.scalable and not settings.text else "own"
    )


def rule_of(settings: Settings) -> VoteRule:
    balanced = settings.class_weight == "balanced"
    return VoteRule(settings.n_neighbors, settings.weights, balanced, settings.local_linear)


def shuffled_rows(table: Table, target: Target, settings: Settings) -> Ints:
    """The training rows in a seeded order that their order in the file does not affect."""
    features = (
        c for name, c in table.columns.items() if name not in (settings.target, settings.id)
    )
    return shuffled([*(column.content() for column in features), target.values], settings.seed)


def check_k(k: int, n_rows: int, rows: str = "training row") -> None:
    if k > n_rows:
        raise KnnError(f"k is {k:,}, but there are only {counted(n_rows, rows)}. Lower -k.")


def fit(
    table: Table,
    encodings: Mapping[str, Encoding],
    settings: Settings,
    target: Target | None = None,
) -> Model:
    """Learn everything from these rows. A fold passes its `target`, to keep the whole's labels."""
    model = Model(settings, Encoder.fit(table, encodings, settings), table)
    if target is not None:
        vars(model)["target"] = target
    if settings.feature_weights:
        model = with_weights(model)
    if settings.learn_map:
        model = with_map(model)
    encoder, rows = model.encoder, model.encoded.rows
    if (linear_map := encoder.metric.fit_linear_map(encoder.geometry, rows)) is not None:
        model = model.changed(encoder=replace(encoder, linear_map=linear_map))
    if settings.local_linear:
        _check_dimensions("--local-linear", n_slopes(model), local.MOST_DIMENSIONS)
    return model


def with_weights(model: Model) -> Model:
    encoder = model.encoder
    if model.settings.learns_weights:
        learned = weights.learn_weights(*_lesson(model)).tolist()
        by_name = {f.name: w for f, w in zip(encoder.numeric + encoder.categorical, learned)}
    else:
        pairs = (pair.rpartition("=") for pair in model.settings.feature_weights)
        by_name = {name: float(weight) for name, _, weight in pairs}
        if unused := [name for name in by_name if name not in encoder.encodings]:
            raise KnnError(
                f"--feature-weights names {quoted(unused[0])}, which is not a feature. "
                f"The features are {listed(encoder.encodings)}."
            )
    encoder = encoder.weighted(by_name)
    if not encoder.geometry.weights.any():
        raise KnnError("--feature-weights gives every column a weight of 0.")
    return model.changed(encoder=encoder)


def with_map(model: Model) -> Model:
    _check_dimensions("--learn-map", n_dimensions(model.encoder), weights.MOST_MAPPED)
    return model.changed(
        encoder=replace(model.encoder, linear_map=weights.learn_map(*_lesson(model)))
    )


def n_dimensions(encoder: Encoder) -> int:
    """How many numbers and category values there are."""
    return len(encoder.numeric) + int(encoder.geometry.sizes.sum())


def n_slopes(model: Model) -> int:
    """How many dimensions a local plane would have."""
    if not isinstance(rows := model.encoded.rows, Points):
        return 0
    return int(local.coordinates(model.encoder.geometry, rows.take(slice(0))).shape[1])


def _lesson(model: Model) -> tuple[Any, Any, Floats, bool, int]:
    geometry, target = model.encoder.geometry, model.target
    return geometry, model.encoded.rows, target.values, bool(target.labels), model.settings.seed


def _check_dimensions(flag: str, count: int, most: int) -> None:
    if not 0 < count <= most:
        raise KnnError(
            f"{flag} takes from 1 to {most} numbers and category values, and these columns have "
            f"{count:,}. Choose others with --features or --ignore."
        )
