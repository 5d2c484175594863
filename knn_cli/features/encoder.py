"""All of a model's encodings together, and their use on any table with the same columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.features.encoding import Encoding, Fitting
from knn_cli.features.notes import EncodingNotes
from knn_cli.plain_data import plain_data
from knn_cli.search.metric import Geometry
from knn_cli.search.points import UNSEEN, Points
from knn_cli.search.words import Words
from knn_cli.table import Table
from knn_cli.workers import each_strip, run_all, threads

# Shorter columns are fitted in less time than it takes to start threads.
_LEAST_SHARED_ROWS = 50_000

# Each feature's class of encoding, by the name of its column.
EncodingsByName = Mapping[str, type[Encoding]]


@plain_data
class Feature:
    name: str
    encoding: Encoding
    weight: float = 1.0


@plain_data
class Encoded:
    rows: Points | Words
    usable: Bools  # Whether a row has anything to be compared by.
    notes: EncodingNotes

    def __len__(self) -> int:
        return len(self.usable)

    def take(self, rows: Ints | slice) -> "Encoded":
        return Encoded(self.rows.take(rows), self.usable[rows], EncodingNotes())


@plain_data
class Encoder:
    features: Sequence[Feature]
    fitting: Fitting
    linear_map: Floats | None = None  # That of mahalanobis or --learn-map.

    @classmethod
    def fit(cls, table: Table, encodings: EncodingsByName, fitting: Fitting) -> "Encoder":
        def fitted(name: str) -> Feature:
            return Feature(name, encodings[name].fit(table, name, fitting))

        with threads(1 if len(table) < _LEAST_SHARED_ROWS else None):
            return cls(run_all(fitted, encodings), fitting)

    def weighted(self, weights: Mapping[str, float]) -> "Encoder":
        features = [replace(f, weight=float(weights.get(f.name, 1))) for f in self.features]
        return replace(self, features=features)

    @property
    def by_column(self) -> list[Feature]:
        """The feature behind each column of `Points.numbers`, and then of `Points.codes`."""
        numeric = [feature for feature in self.features for _ in feature.encoding.scales]
        return numeric + [f for f in self.features if f.encoding.n_values is not None]

    def geometry(self, p: float | None) -> Geometry:
        scales = [(f.weight, *scale) for f in self.features for scale in f.encoding.scales]
        sizes = (feature.encoding.n_values for feature in self.features)
        return Geometry(
            np.array([center for _, center, _ in scales]),
            np.array([weight / spread if spread else 0.0 for weight, _, spread in scales]),
            np.array([size for size in sizes if size is not None], int),
            np.array([feature.weight for feature in self.by_column]),
            p or 2.0,
            self.linear_map,
        )

    def encode(self, table: Table) -> Encoded:
        """Where gaps are kept, a missing number is NaN, and so is a missing category's value."""
        notes, keeps_gaps = EncodingNotes(), self.fitting.keeps_gaps
        usable = usable_rows(table, {f.name: type(f.encoding) for f in self.features})
        notes.unusable = len(table) - int(np.count_nonzero(usable))
        numbers: list[Floats] = []
        codes: list[Ints] = []
        categories: list[Feature] = []
        for feature in self.features:
            block = feature.encoding.transform(table, feature.name, self.fitting, notes)
            missing = table[feature.name].missing
            if block.words is not None:
                return Encoded(block.words, usable, notes)
            if block.codes is not None:
                codes.append(np.where(missing, UNSEEN, block.codes) if keeps_gaps else block.codes)
                categories.append(feature)
            elif not keeps_gaps and missing.any():
                notes.filled[feature.name] = int(np.count_nonzero(missing & usable))
            numbers += block.numbers
        matrix = _side_by_side(codes, len(table), np.int32)
        one_hot_values = (matrix != UNSEEN) * np.array([feature.weight for feature in categories])
        if keeps_gaps:
            for place, feature in enumerate(categories):
                one_hot_values[table[feature.name].missing, place] = np.nan
        points = Points(_side_by_side(numbers, len(table), np.float64), matrix, one_hot_values)
        return Encoded(points, usable, notes)


def usable_rows(table: Table, encodings: EncodingsByName) -> Bools:
    """The rows that have every required feature, or, if none is required, any feature."""
    if required := [table[name].missing for name, each in encodings.items() if each.is_required]:
        return np.asarray(~np.logical_or.reduce(required))
    empty = np.ones(len(table), bool)
    for name in encodings:
        if empty.any():
            empty &= table[name].missing
    return ~empty


def _side_by_side(columns: list[Floats], n_rows: int, dtype: type) -> Floats:
    """Columns to a C-ordered matrix, a strip at a time so that the transposing stays in cache."""
    matrix: Floats = np.empty((n_rows, len(columns)), dtype)

    def fill(rows: slice) -> None:
        matrix[rows] = np.array([column[rows] for column in columns], dtype).T

    if columns:  # Each strip slices every column, so a wide table still gets long strips.
        each_strip(fill, n_rows, min(len(columns), 64))
    return matrix
