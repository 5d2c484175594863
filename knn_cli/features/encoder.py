"""The `Encoder`, which holds a model's encodings and applies them to a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, offsets_of
from knn_cli.features.conditions import ConditionEncoder
from knn_cli.features.encoding import Encoding, Fitting
from knn_cli.features.notes import EncodingNotes
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import each_strip, run_all, threads
from knn_cli.search.conditions import Conditions
from knn_cli.search.metric import Geometry
from knn_cli.search.points import UNSEEN, Points
from knn_cli.search.words import Words
from knn_cli.table.table import Table

# With fewer rows, fitting the columns takes less time than starting threads would.
_MIN_ROWS_FOR_THREADS = 50_000

# Each feature's class of encoding, by the name of its column.
EncodingsByName = Mapping[str, type[Encoding]]


@plain_data
class Feature:
    name: str
    encoding: Encoding
    weight: float = 1.0


@plain_data
class Encoded:
    """A table's rows in the form that the search takes, with notes on what was changed."""

    rows: Points
    usable: Bools  # Whether each row has any feature by which it can be compared.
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
    linear_map: Floats | None = None  # The matrix that mahalanobis or --learn-map learned.
    conditions: ConditionEncoder | None = None

    @classmethod
    def fit(cls, table: Table, encodings: EncodingsByName, fitting: Fitting) -> Encoder:
        def fitted(name: str) -> Feature:
            return Feature(name, encodings[name].fit(table, name, fitting))

        with threads(1 if len(table) < _MIN_ROWS_FOR_THREADS else None):
            return cls(run_all(fitted, encodings), fitting)

    def weighted(self, weights: Mapping[str, float]) -> Encoder:
        features = [replace(f, weight=float(weights.get(f.name, 1))) for f in self.features]
        return replace(self, features=features)

    @property
    def in_search_order(self) -> list[Feature]:
        """Return the features in the order of `Points`: numbers, then categories, then texts."""
        return sorted(
            self.features, key=lambda f: (f.encoding.makes_words, f.encoding.n_values is not None)
        )

    @property
    def condition_rule(self) -> Conditions | None:
        return None if self.conditions is None else self.conditions.rule

    def geometry(self, p: float | None) -> Geometry:
        """Return the centres, scale factors and weights that a metric applies to encoded rows."""
        features = self.in_search_order
        scales = [(f.weight, *scale) for f in features for scale in f.encoding.scales]
        sizes = (feature.encoding.n_values for feature in features)
        # A category or a text has no scales, and takes up one column.
        widths = np.array([len(feature.encoding.scales) or 1 for feature in features])
        # The columns of a block divide their feature's weight among them.
        column_weights = [
            feature.weight / width if feature.encoding.is_block else feature.weight
            for feature, width in zip(features, widths)
        ]
        return Geometry(
            np.array([center for _, center, _ in scales]),
            np.array([weight / spread if spread else 0.0 for weight, _, spread in scales]),
            np.array([size for size in sizes if size is not None], int),
            np.repeat(column_weights, widths),
            p or 2.0,
            self.linear_map,
            feature_starts=offsets_of(widths)[:-1] if widths.max() > 1 else None,
            conditions=self.condition_rule,
        )

    def encode(self, table: Table) -> Encoded:
        """Encode any table that has the training columns.

        If `fitting.keeps_gaps` is set, a gap is marked by NaN: in the number itself, in a
        category's one-hot value, or in a text's norm.
        """
        notes, keeps_gaps = EncodingNotes(), self.fitting.keeps_gaps
        usable = usable_rows(table, {f.name: type(f.encoding) for f in self.features})
        uninformative: dict[str, Bools] = {}
        numbers: list[Floats] = []
        codes: list[Ints] = []
        categories: list[Feature] = []
        texts: list[Words] = []
        for feature in self.features:
            encoded = feature.encoding.transform(table, feature.name, self.fitting)
            if encoded.n_unseen:
                notes.unseen[feature.name] = encoded.n_unseen
            if encoded.respelled is not None:
                notes.respelled[feature.name] = encoded.respelled
            if encoded.n_wordless:
                notes.wordless[feature.name] = encoded.n_wordless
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
        if uninformative:  # A row is also unusable if each cell is a gap or is uninformative.
            empty = (uninformative.get(f.name, table[f.name].missing) for f in self.features)
            usable &= ~np.logical_and.reduce(list(empty))
        notes.unusable = len(table) - int(np.count_nonzero(usable))
        all_codes = _side_by_side(codes, len(table), np.int32)
        one_hot_values = (all_codes != UNSEEN) * np.array(
            [feature.weight for feature in categories]
        )
        if keeps_gaps:
            for place, feature in enumerate(categories):
                one_hot_values[table[feature.name].missing, place] = np.nan
        all_numbers = _side_by_side(numbers, len(table), np.float64)
        rows = Points(all_numbers, all_codes, one_hot_values, tuple(texts))
        if self.conditions is not None:
            rows = replace(rows, condition_values=self.conditions.values(table))
        return Encoded(rows, usable, notes)


def usable_rows(table: Table, encodings: EncodingsByName) -> Bools:
    """Return a mask of the rows that have enough features to be compared.

    A row needs every required feature or, if no feature is required, at least one feature.
    """
    required = [name for name, encoding in encodings.items() if encoding.is_required]
    if required:
        return np.asarray(~np.logical_or.reduce([table[name].missing for name in required]))
    empty = np.ones(len(table), bool)
    for name in encodings:
        if empty.any():
            empty &= table[name].missing
    return ~empty


def _side_by_side(columns: Sequence[Array], n_rows: int, dtype: type) -> Array:
    """Stack columns, or matrices of columns, into one C-ordered matrix.

    The matrix is filled a strip at a time, so that the transposing stays in the cache.
    """
    width = sum(column.shape[1] if column.ndim == 2 else 1 for column in columns)
    if len(columns) == 1:
        return np.ascontiguousarray(columns[0].reshape(n_rows, width), dtype)
    matrix: Array = np.empty((n_rows, width), dtype)
    has_matrices = any(column.ndim == 2 for column in columns)

    def fill(rows: slice) -> None:
        parts = [column[rows] for column in columns]
        matrix[rows] = np.column_stack(parts) if has_matrices else np.array(parts, dtype).T

    if columns:
        # Each strip costs a Python slice of every column. Capping the width keeps the strips long,
        # and so few, in a table of many columns.
        each_strip(fill, n_rows, width if has_matrices else min(width, 64))
    return matrix
