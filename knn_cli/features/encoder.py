"""All of a model's encodings together, and their use on any table with the same columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of
from knn_cli.features.encoding import Encoding, Fitting
from knn_cli.features.notes import EncodingNotes
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import each_strip, run_all, threads
from knn_cli.search.metric import Geometry
from knn_cli.search.points import UNSEEN, Points
from knn_cli.search.words import Words
from knn_cli.table.table import Table

# Shorter columns are fitted in less time than it takes to start threads.
_MIN_SHARED_ROWS = 50_000

# Each feature's class of encoding, by the name of its column.
EncodingsByName = Mapping[str, type[Encoding]]


@plain_data
class Feature:
    name: str
    encoding: Encoding
    weight: float = 1.0


@plain_data
class Encoded:
    rows: Points
    usable: Bools  # Whether a row has anything to be compared by.
    notes: EncodingNotes
    is_later: Bools | None = None  # In a forecast, whether a row is later than every training row.

    def __len__(self) -> int:
        return len(self.usable)

    def take(self, rows: Ints | slice) -> Encoded:
        is_later = None if self.is_later is None else self.is_later[rows]
        return Encoded(self.rows.take(rows), self.usable[rows], EncodingNotes(), is_later)


@plain_data
class Encoder:
    features: Sequence[Feature]
    fitting: Fitting
    linear_map: Floats | None = None  # That of mahalanobis or --learn-map.

    @classmethod
    def fit(cls, table: Table, encodings: EncodingsByName, fitting: Fitting) -> Encoder:
        def fitted(name: str) -> Feature:
            return Feature(name, encodings[name].fit(table, name, fitting))

        with threads(1 if len(table) < _MIN_SHARED_ROWS else None):
            return cls(run_all(fitted, encodings), fitting)

    def weighted(self, weights: Mapping[str, float]) -> Encoder:
        features = [replace(f, weight=float(weights.get(f.name, 1))) for f in self.features]
        return replace(self, features=features)

    @property
    def in_search_order(self) -> list[Feature]:
        """The features as `Points` has them: numbers, then categories, then texts."""
        return sorted(
            self.features, key=lambda f: (f.encoding.makes_words, f.encoding.n_values is not None)
        )

    def geometry(self, p: float | None) -> Geometry:
        features = self.in_search_order
        scales = [(f.weight, *scale) for f in features for scale in f.encoding.scales]
        sizes = (feature.encoding.n_values for feature in features)
        widths = np.array([len(feature.encoding.scales) or 1 for feature in features])
        shares = [
            f.weight / n if f.encoding.is_block else f.weight for f, n in zip(features, widths)
        ]
        return Geometry(
            np.array([center for _, center, _ in scales]),
            np.array([weight / spread if spread else 0.0 for weight, _, spread in scales]),
            np.array([size for size in sizes if size is not None], int),
            np.repeat(shares, widths),
            p or 2.0,
            self.linear_map,
            feature_starts=offsets_of(widths)[:-1] if widths.max() > 1 else None,
        )

    def encode(self, table: Table) -> Encoded:
        """Where gaps are kept, they are NaN: a number, a one-hot value or a text's norm."""
        notes, keeps_gaps = EncodingNotes(), self.fitting.keeps_gaps
        usable = usable_rows(table, {f.name: type(f.encoding) for f in self.features})
        uninformative: dict[str, Bools] = {}
        numbers: list[Floats] = []
        codes: list[Ints] = []
        categories: list[Feature] = []
        texts: list[Words] = []
        for feature in self.features:
            encoded = feature.encoding.transform(table, feature.name, self.fitting, notes)
            missing = table[feature.name].missing
            if encoded.is_uninformative is not None:
                uninformative[feature.name] = encoded.is_uninformative
            if encoded.words is not None:
                norm = np.where(missing, np.nan, feature.weight) if keeps_gaps else feature.weight
                texts.append(encoded.words.with_norm(norm))
            elif encoded.codes is not None:
                codes.append(
                    np.where(missing, UNSEEN, encoded.codes) if keeps_gaps else encoded.codes
                )
                categories.append(feature)
            elif not keeps_gaps and missing.any():
                counts = notes.filled if feature.encoding.fills_with_median else notes.undated
                counts[feature.name] = int(np.count_nonzero(missing & usable))
            numbers += encoded.numbers
        if uninformative:
            empty = (uninformative.get(f.name, table[f.name].missing) for f in self.features)
            usable &= ~np.logical_and.reduce(list(empty))
        notes.unusable = len(table) - int(np.count_nonzero(usable))
        matrix = _side_by_side(codes, len(table), np.int32)
        one_hot_values = (matrix != UNSEEN) * np.array([feature.weight for feature in categories])
        if keeps_gaps:
            for place, feature in enumerate(categories):
                one_hot_values[table[feature.name].missing, place] = np.nan
        all_numbers = _side_by_side(numbers, len(table), np.float64)
        return Encoded(Points(all_numbers, matrix, one_hot_values, tuple(texts)), usable, notes)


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
    """Columns, or matrices of them, to one C-ordered matrix.

    It is filled a strip at a time, so that the transposing stays in the cache.
    """
    width = sum(column.shape[1] if column.ndim == 2 else 1 for column in columns)
    if len(columns) == 1:
        return np.ascontiguousarray(columns[0].reshape(n_rows, width), dtype)
    matrix: Floats = np.empty((n_rows, width), dtype)

    def fill(rows: slice) -> None:
        parts = [column[rows] for column in columns]
        matrix[rows] = np.column_stack(parts) if has_matrices else np.array(parts, dtype).T

    has_matrices = any(column.ndim == 2 for column in columns)
    if columns:  # Each strip slices every column, so a wide table still gets long strips.
        each_strip(fill, n_rows, width if has_matrices else min(width, 64))
    return matrix
