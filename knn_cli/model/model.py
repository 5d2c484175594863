"""A fitted model. Everything that is asked of one goes through this package."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema
from knn_cli.errors import KnnError, counted
from knn_cli.features.encoder import Encoded, Encoder
from knn_cli.learn.kriging.space import Kriging
from knn_cli.model.kriging import inputs_of
from knn_cli.options import Search
from knn_cli.plain_data import plain_data
from knn_cli.search.index import Index
from knn_cli.search.metric import Geometry
from knn_cli.search.metrics import metric_named
from knn_cli.spec import Spec
from knn_cli.table.cells import Cells
from knn_cli.table.table import Table
from knn_cli.voting import local
from knn_cli.voting.answers import Answers, Detail
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import VoteRule

# A model of this many rows answers up to this many queries sooner by `scan.py` than by an index.
MIN_SCANNED_ROWS, _MAX_SCANNED_QUERIES = 200_000, 100


class _Built:
    """The encoded rows, the index and the voter, which are made when they are first needed."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.encoded: Encoded | None = None
        self.index: Index[Any] | None = None
        self.voter: Voter | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # A pickled model builds them again.


@plain_data
class Model:
    dataset: Dataset
    spec: Spec
    encoder: Encoder
    encoded_rows: Encoded | None  # The training rows, if they have been encoded already.
    search: Search
    kriging: Kriging | None = None  # With this, `encoded` holds its coordinates.
    sharpness: float = 1.0  # Of kriging's class shares.
    smoothing: float = 0.0  # The part of kriging's vote that all the classes share evenly.
    never_negative: bool = False  # Whether predictions and their bounds are kept at 0 or more.
    # Rows per class in the full training set. Set only on a model that holds a subset.
    class_sizes: Ints | None = None
    _built: _Built = field(default_factory=_Built)

    def __len__(self) -> int:
        return len(self.dataset)

    @property
    def schema(self) -> Schema:
        return self.dataset.schema

    @property
    def labels(self) -> Sequence[str] | None:
        labels = self.dataset.target.labels
        return None if labels is None else labels.values

    def label_cells(self, codes: Ints) -> Cells:
        """Give the labels with these codes, for output."""
        style = self.dataset.table[str(self.schema.target)].style
        return Cells(codes, self.labels or (), style=style)

    @property
    def rule(self) -> VoteRule:
        return self.rule_of(self.spec)

    def rule_of(self, spec: Spec) -> VoteRule:
        cutoff = spec.cutoff and ((self.labels or ()).index(spec.cutoff[0]), spec.cutoff[1])
        is_balanced = spec.class_weight == "balanced"
        rule = VoteRule(spec.k, spec.weights, is_balanced, spec.local_linear, cutoff)
        rule = replace(rule, never_negative=self.never_negative, smoothing=self.smoothing)
        if self.kriging is None:
            return rule
        size, noise = self.kriging.size_and_noise.tolist()
        rule = replace(rule, k=min(spec.k, len(self)), kriging=(size, noise))
        return replace(rule, sharpness=self.sharpness, log_target=spec.log_target)

    @property
    def feature_weights(self) -> dict[str, float]:
        """Under kriging, each feature's importance."""
        if self.kriging is not None:
            by_name = zip(sorted(self.schema.features), self.kriging.importance.tolist())
            return dict(sorted(by_name, key=lambda pair: -pair[1]))
        return {feature.name: feature.weight for feature in self.encoder.features}

    @property
    def has_numbers(self) -> bool:
        return any(feature.encoding.scales for feature in self.encoder.features)

    @property
    def geometry(self) -> Geometry:
        if self.kriging is not None:
            return Geometry.plain(self.kriging.n_dimensions)
        return self.encoder.geometry(self.spec.p)

    @property
    def n_plane_dimensions(self) -> int:
        """How many a local plane would have."""
        return int(local.coordinates(self.geometry, self.encoded.rows.take(slice(0))).shape[1])

    @property
    def encoded(self) -> Encoded:
        """The training rows."""
        if self.encoded_rows is not None:
            return self.encoded_rows
        with self._built.lock:
            if self._built.encoded is None:
                self._built.encoded = self.encoder.encode(self.dataset.table)
            return self._built.encoded

    @property
    def index(self) -> Index[Any]:
        with self._built.lock:
            if self._built.index is None:
                metric, rows = metric_named(self.spec.metric), self.encoded.rows
                self._built.index = Index(metric, self.geometry, rows, self.search)
            return self._built.index

    @property
    def voter(self) -> Voter:
        with self._built.lock:
            if self._built.voter is None:
                target = self.dataset.target
                self._built.voter = Voter(
                    self.index, target.values, target.n_classes, self.class_sizes
                )
            return self._built.voter

    def voting_as(self, spec: Spec) -> Model:
        """A model that shares this one's search, under a spec with the same distance."""
        assert spec.distance == self.spec.distance
        return replace(self, spec=spec)

    def expect(self, n_queries: int, k: int | None = None) -> None:
        """Get ready for this many queries in all."""
        if not self.is_quicker_scanned(n_queries):
            self.index.expect(n_queries, k or self.spec.k)

    def of_rows(self, rows: Ints) -> Model:
        """Some of the rows, under the encodings of all."""
        encoded = None if self.encoded_rows is None else self.encoded_rows.take(rows)
        return replace(self, dataset=self.dataset.take(rows), encoded_rows=encoded, _built=_Built())

    def is_quicker_scanned(self, n_queries: int) -> bool:
        """Whether going through the rows once would beat encoding and indexing them all."""
        is_unencoded = self.encoded_rows is None and self._built.encoded is None
        return is_unencoded and n_queries <= _MAX_SCANNED_QUERIES and len(self) >= MIN_SCANNED_ROWS

    def encode(self, table: Table) -> Encoded:
        """Queries, with notes on what was done to them and on any far from the training rows."""
        encoded = self.encoder.encode(table)
        encoded.notes.n_rows = len(table)
        for feature in self.encoder.features:
            if feature.encoding.reads == "number" and feature.weight:
                name = feature.name
                encoded.notes.compare_ranges(name, table[name], self.dataset.table[name])
        if self.kriging is None:
            return encoded
        if (time := self.schema.time) in self.schema.features and time is not None:
            is_later = table[time].floats > self.dataset.table[time].extremes[1]
            encoded = replace(encoded, is_later=is_later)
        return replace(
            encoded, rows=self.kriging.points(inputs_of(self.encoder, table, encoded.rows))
        )

    def answer(
        self, queries: Encoded, rules: Sequence[VoteRule], detail: Detail, truth: Ints | None = None
    ) -> list[Answers]:
        answers = self.voter.answer(queries.rows, rules, detail, truth)
        if queries.is_later is None or detail == "confidence":
            return answers
        # Kriging puts every later date where the last one is, but such a row is no copy.
        return [
            replace(each, has_copy=np.asarray(each.has_copy) & ~queries.is_later)
            for each in answers
        ]

    def leave_one_out(
        self, rules: Sequence[VoteRule], detail: Detail, rows: Ints, also_with_itself: bool = False
    ) -> list[Answers]:
        """The answers for some training rows, each without itself and its repeats."""
        repeats = None if self.dataset.repeats_differ else self.dataset.repeats
        return self.voter.leave_one_out(rules, detail, rows, also_with_itself, repeats)

    def single_columns(self, rows: Ints) -> Iterator[tuple[str, Floats, bool]]:
        """(name, encoded values, whether a category) of each feature that is one column."""
        points = self.encoded.rows.without_texts.take(rows)
        if self.kriging is not None:
            points = self.encoder.encode(self.dataset.table.take(rows)).rows
        columns = [*points.numbers.T, *points.codes.T]
        firsts = self.encoder.geometry(None).first_columns
        for feature, first in zip(self.encoder.in_search_order, firsts):
            if not feature.encoding.makes_words and len(feature.encoding.scales) <= 1:
                yield feature.name, columns[first], not feature.encoding.scales

    def shares_of_length(self, rows: Ints) -> dict[str, float]:
        """Each feature's mean share of these training rows' squared length, after scaling."""
        points, geometry = self.encoded.rows.take(rows), self.geometry
        scaled = (points.numbers - geometry.center) * geometry.factors
        whole = np.column_stack([scaled, points.one_hot_values, *(t.norm for t in points.texts)])
        largest = np.abs(whole).max(axis=1, keepdims=True)
        squares = geometry.by_feature(np.square(whole / np.where(largest > 0, largest, 1)))
        shares = (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1)).mean(axis=0)
        return {f.name: share for f, share in zip(self.encoder.in_search_order, shares.tolist())}

    def feature_summaries(self) -> Iterator[tuple[str, str, float, str | Sequence[str]]]:
        """(name, kind, weight, what was learned) of each feature."""
        encodings = {feature.name: feature.encoding for feature in self.encoder.features}
        for name, weight in self.feature_weights.items():
            encoding, column = encodings[name], self.dataset.table[name]
            yield name, encoding.label or encoding.name, weight, encoding.summary(column)


def check_k(k: int, n_rows: int, rows: str = "training row") -> None:
    if k > n_rows:
        raise KnnError(f"k is {k:,}, but there are only {counted(n_rows, rows)}. Lower -k.")
