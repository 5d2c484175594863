"""A fitted model, which encodes queries and answers them from its training rows."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from knn_cli.arrays import Array, Ints
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema
from knn_cli.errors import KnnError, counted
from knn_cli.features.conditions import as_typed
from knn_cli.features.encoder import Encoded, Encoder
from knn_cli.learn.kriging.space import Kriging
from knn_cli.model.kriging import in_kriging_space, kriging_inputs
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
from knn_cli.voting.intervals import Calibration
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import VoteRule

# Scanning the rows once (`scan.py`) is quicker than building an index if a model has at least the
# first number of rows, and there are at most the second number of queries.
MIN_SCANNED_ROWS, _MAX_SCANNED_QUERIES = 200_000, 100
# A model that is kept in memory is indexed as if for this many queries.
_SERVED_QUERIES = 100_000


class _Cache:
    """A model's encoded rows, index, voter and calibration, each built when it is first needed.

    All are derived from the model's fields, so emptying the cache changes no answer. The lock
    makes threads that share a model build each of them only once.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.encoded: Encoded | None = None
        self.index: Index[Any] | None = None
        self.voter: Voter | None = None
        self.calibrations: dict[object, list[Calibration]] = {}  # There is one for each cut-off.

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # The cache is pickled empty.


@plain_data
class Model:
    """The training rows, the spec, and everything that was learned from them."""

    dataset: Dataset
    spec: Spec
    encoder: Encoder
    encoded_rows: Encoded | None  # The training rows, if they have been encoded already.
    search: Search
    kriging: Kriging | None = None  # If this is set, `encoded` is in the kriging space.
    sharpness: float = 1.0  # The power to which kriging's class shares are raised.
    smoothing: float = 0.0  # The part of kriging's vote that all the classes share evenly.
    never_negative: bool = False  # Whether predictions and their bounds are kept at 0 or more.
    # Rows per class in the full training set. Set only on a model that holds a subset.
    class_sizes: Ints | None = None
    # `replace` hands the same cache to the copy. A copy with other rows or distances needs a new
    # one, unless the index has not been built yet.
    _cache: _Cache = field(default_factory=_Cache)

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
        """Return the labels with these codes, for output."""
        style = self.dataset.table[str(self.schema.target)].style
        return Cells(codes, self.labels or (), style=style)

    @property
    def rule(self) -> VoteRule:
        return self.rule_of(self.spec)

    def rule_of(self, spec: Spec) -> VoteRule:
        """Return the rule by which this model's neighbours would vote under the given spec."""
        cutoff = None
        if spec.cutoff is not None:
            label, share = spec.cutoff
            cutoff = (self.labels or ()).index(label), share
        rule = VoteRule(
            k=spec.k,
            weights=spec.weights,
            balanced=spec.class_weight == "balanced",
            local_linear=spec.local_linear,
            cutoff=cutoff,
            never_negative=self.never_negative,
            smoothing=self.smoothing,
        )
        if self.kriging is None:
            return rule
        size, noise = self.kriging.size_and_noise.tolist()
        return replace(
            rule,
            k=min(spec.k, len(self)),
            kriging=(size, noise),
            sharpness=self.sharpness,
            log_target=spec.log_target,
        )

    @property
    def feature_weights(self) -> dict[str, float]:
        """Each feature's weight, or under kriging its importance, with the most important first."""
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
            conditions = self.encoder.condition_rule
            return replace(Geometry.plain(self.kriging.n_dimensions), conditions=conditions)
        return self.encoder.geometry(self.spec.p)

    @property
    def n_local_linear_inputs(self) -> int:
        """The number of inputs that a local linear regression on these features would have."""
        return int(
            local.regression_inputs(self.geometry, self.encoded.rows.take(slice(0))).shape[1]
        )

    @property
    def encoded(self) -> Encoded:
        """The training rows, encoded for the search."""
        if self.encoded_rows is not None:
            return self.encoded_rows
        with self._cache.lock:
            if self._cache.encoded is None:
                self._cache.encoded = self.encoder.encode(self.dataset.table)
            return self._cache.encoded

    @property
    def index(self) -> Index[Any]:
        with self._cache.lock:
            if self._cache.index is None:
                metric, rows = metric_named(self.spec.metric), self.encoded.rows
                self._cache.index = Index(metric, self.geometry, rows, self.search)
            return self._cache.index

    @property
    def voter(self) -> Voter:
        with self._cache.lock:
            if self._cache.voter is None:
                target = self.dataset.target
                self._cache.voter = Voter(
                    self.index, target.values, target.n_classes, self.class_sizes
                )
            return self._cache.voter

    def calibration(self, calibrate: Callable[[Model], list[Calibration]]) -> list[Calibration]:
        """Return `calibrate(self)`, which runs only once, however often intervals are asked for."""
        # The lock is not held, since the threads of `calibrate` may need it to build the index.
        known, cutoff = self._cache.calibrations, self.spec.cutoff
        if cutoff not in known:
            known[cutoff] = calibrate(self)
        return known[cutoff]

    def voting_as(self, spec: Spec) -> Model:
        """Return a model that votes by another spec with the same distance, sharing this index."""
        assert spec.distance == self.spec.distance
        return replace(self, spec=spec)

    def searching(self, search: Search) -> Model:
        """Return a model with the same answers, which builds its own index in this way."""
        return replace(self, search=search, _cache=_Cache())

    def expect(self, n_queries: int, k: int | None = None) -> None:
        """Prepare the index for this many queries in all, unless they are few enough to scan."""
        if not self.should_scan(n_queries):
            self.index.expect(n_queries, k or self.spec.k)

    def prepare_to_serve(self) -> None:
        """Build the index that suits a long series of small jobs."""
        self.index.expect(_SERVED_QUERIES, self.spec.k)

    def of_rows(self, rows: Ints) -> Model:
        """Return a model of some training rows, which keeps the encodings learned from all."""
        encoded = None if self.encoded_rows is None else self.encoded_rows.take(rows)
        return replace(self, dataset=self.dataset.take(rows), encoded_rows=encoded, _cache=_Cache())

    def holding(self, dataset: Dataset) -> Model:
        """Return a model that has learned only what this one has, but searches the dataset's rows.

        The dataset must start with this model's rows. It may have more rows, or other conditions.
        """
        encoder = replace(self.encoder, conditions=dataset.condition_encoder())
        model = replace(self, dataset=dataset, encoder=encoder, encoded_rows=None, _cache=_Cache())
        if self.kriging is None:
            return model
        # Kriging places a training row by word scores that were learned without that row.
        encoded, own = model.encode(dataset.table), self.encoded.rows
        assert encoded.rows.carried is not None
        encoded.rows.numbers[: len(own)], encoded.rows.carried[: len(own)] = (
            own.numbers,
            own.carried,
        )
        return replace(model, encoded_rows=encoded)

    def should_scan(self, n_queries: int) -> bool:
        """Return whether scanning the rows once is quicker than encoding and indexing them all."""
        is_unencoded = self.encoded_rows is None and self._cache.encoded is None
        return is_unencoded and n_queries <= _MAX_SCANNED_QUERIES and len(self) >= MIN_SCANNED_ROWS

    def encode(self, table: Table) -> Encoded:
        """Return the encoded queries, with notes on their encoding and on out-of-range values."""
        encoded = self.encoder.encode(table)
        encoded.notes.n_rows = len(table)
        encoded.notes.conditions = as_typed(self.schema.conditions)
        for feature in self.encoder.features:
            if feature.encoding.reads == "number" and feature.weight:
                name = feature.name
                encoded.notes.compare_ranges(name, table[name], self.dataset.table[name])
        if self.kriging is None:
            return encoded
        if (time := self.schema.time) in self.schema.features and time is not None:
            is_later = table[time].floats > self.dataset.table[time].extremes[1]
            encoded = replace(encoded, is_later=is_later)
        inputs = kriging_inputs(self.encoder, table, encoded.rows)
        return in_kriging_space(encoded, self.kriging.points(inputs))

    def answer(
        self,
        queries: Encoded,
        rules: Sequence[VoteRule],
        detail: Detail,
        truth: Array | None = None,
    ) -> list[Answers]:
        """Return the queries' answers under each rule. `truth` is their target, if it is known."""
        answers = self.voter.answer(queries.rows, rules, detail, truth)
        if queries.is_later is None or detail == "confidence":
            return answers
        # Kriging places every date after the last training date at that date. Such a query may be
        # at distance 0 from a training row without being a copy of it.
        return [
            replace(result, has_copy=np.asarray(result.has_copy) & ~queries.is_later)
            for result in answers
        ]

    def leave_one_out(
        self, rules: Sequence[VoteRule], detail: Detail, rows: Ints, also_with_itself: bool = False
    ) -> list[Answers]:
        """Answer some training rows under each rule, each row without itself and its repeats.

        With `also_with_itself`, the list goes on with the answers in which each row votes too.
        """
        repeats = None if self.dataset.repeats_differ else self.dataset.repeats
        return self.voter.leave_one_out(rules, detail, rows, also_with_itself, repeats)

    def single_column_features(self, rows: Ints) -> Iterator[tuple[str, Array, bool]]:
        """Yield (name, encoded values, is_category) for each feature that encodes to one column."""
        points = self.encoded.rows.without_texts.take(rows)
        if self.kriging is not None:
            points = self.encoder.encode(self.dataset.table.take(rows)).rows
        columns = [*points.numbers.T, *points.codes.T]
        first_columns = self.encoder.geometry(None).first_columns
        for feature, position in zip(self.encoder.in_search_order, first_columns):
            if not feature.encoding.makes_words and len(feature.encoding.scales) <= 1:
                yield feature.name, columns[position], not feature.encoding.scales

    def shares_of_length(self, rows: Ints) -> dict[str, float]:
        """Return each feature's mean share of these rows' squared length, after scaling."""
        points, geometry = self.encoded.rows.take(rows), self.geometry
        scaled = (points.numbers - geometry.center) * geometry.factors
        vectors = np.column_stack([scaled, points.one_hot_values, *(t.norm for t in points.texts)])
        # Each row is divided by its largest value, so that squaring cannot overflow.
        largest = np.abs(vectors).max(axis=1, keepdims=True)
        squares = geometry.by_feature(np.square(vectors / np.where(largest > 0, largest, 1)))
        shares = (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1)).mean(axis=0)
        return {f.name: share for f, share in zip(self.encoder.in_search_order, shares.tolist())}

    def feature_summaries(self) -> Iterator[tuple[str, str, float, str | Sequence[str]]]:
        """Yield (name, kind, weight, a summary of what was learned) for each feature."""
        encodings = {feature.name: feature.encoding for feature in self.encoder.features}
        for name, weight in self.feature_weights.items():
            encoding, column = encodings[name], self.dataset.table[name]
            yield name, encoding.label or encoding.name, weight, encoding.summary(column)


def check_k(k: int, n_rows: int, rows: str = "training row") -> None:
    """Check that there are at least k rows. `rows` is what the error message calls one of them."""
    if k > n_rows:
        raise KnnError(f"k is {k:,}, but there are only {counted(n_rows, rows)}. Lower -k.")
