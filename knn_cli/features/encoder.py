"""Fitted preprocessing, and its use on any table with the same columns."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.errors import KnnError, quoted
from knn_cli.features import scaling, tfidf
from knn_cli.features.categories import ABSENT, Categories
from knn_cli.features.remarks import EncodingNotes
from knn_cli.features.roles import NO, YES, Encoding
from knn_cli.plain_data import plain_data
from knn_cli.search.metric import Geometry, Metric
from knn_cli.search.metrics import metric_named
from knn_cli.search.points import UNSEEN, Points
from knn_cli.search.words import WordCosine, Words
from knn_cli.settings import Settings
from knn_cli.table import Column, Table, folded
from knn_cli.workers import each_strip, run_all, threads

# Squares of larger numbers overflow.
LARGEST = 1e150
# Shorter columns are sorted in less time than threads take to hand over.
_LEAST_SHARED_ROWS = 50_000


@plain_data
class Feature:
    """What was learned about one column. Each encoding uses only some of the fields."""

    name: str
    encoding: Encoding
    weight: float = 1.0
    fill: float = 0.0  # Takes the place of a missing number.
    center: float = 0.0
    spread: float = 1.0  # 0 for a constant column, which then counts for nothing.
    knots: Sequence[float] = ()  # For rank scaling, these values ...
    ranks: Sequence[float] = ()  # ... become these.
    values: Sequence[str] = ()  # A category's values, or the words.
    has_gaps: bool = False  # Whether a category was missing in training.
    idf: Sequence[float] = ()
    length: int = 1  # How many letters are compared.


@plain_data
class Encoded:
    rows: Points | Words
    usable: Bools  # Whether a row has anything to be compared by.
    remarks: EncodingNotes


@plain_data
class Encoder:
    features: Sequence[Feature]
    metric_name: str
    p: float
    case_sensitive: bool
    linear_map: Floats | None = None

    @classmethod
    def fit(
        cls,
        table: Table,
        encodings: Mapping[str, Encoding],
        settings: Settings,
        keep_gaps: bool = False,
    ) -> "Encoder":
        """Scales are those of the columns with their gaps filled, unless `keep_gaps`."""
        assert settings.metric is not None
        scale = settings.scale or metric_named(settings.metric).default_scale

        def fitted(name: str) -> Feature:
            if encodings[name] in ("number", "date"):
                return _fit_number(table, name, encodings[name], scale, keep_gaps)
            return _fit(table, name, encodings[name], settings)

        with threads(1 if len(table) < _LEAST_SHARED_ROWS else None):
            features = run_all(fitted, encodings)
        return cls(features, settings.metric, settings.p or 2.0, settings.case_sensitive)

    def weighted(self, weights: Mapping[str, float]) -> "Encoder":
        features = [replace(f, weight=float(weights.get(f.name, 1))) for f in self.features]
        return replace(self, features=features)

    @property
    def encodings(self) -> dict[str, Encoding]:
        return {feature.name: feature.encoding for feature in self.features}

    @property
    def metric(self) -> type[Metric[Any]]:
        return (
            WordCosine if self.features[0].encoding == "words" else metric_named(self.metric_name)
        )

    @cached_property
    def numeric(self) -> list[Feature]:
        """The feature behind each column of `Points.numbers`."""
        numeric = (f for f in self.features if f.encoding not in ("category", "words"))
        return [feature for feature in numeric for _ in range(feature.length)]

    @cached_property
    def categorical(self) -> list[Feature]:
        """The feature behind each column of `Points.codes`."""
        return [feature for feature in self.features if feature.encoding == "category"]

    @cached_property
    def categories(self) -> dict[str, Categories]:
        return {f.name: Categories(f.values, self.case_sensitive) for f in self.categorical}

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(
            np.array([feature.center for feature in self.numeric]),
            np.array([f.weight / f.spread if f.spread else 0.0 for f in self.numeric]),
            np.array([len(f.values) + f.has_gaps for f in self.categorical], int),
            np.array([feature.weight for feature in self.numeric + self.categorical]),
            self.p,
            self.linear_map,
        )

    def encode(self, table: Table, keep_gaps: bool = False) -> Encoded:
        """With `keep_gaps`, a missing number stays NaN and a missing category has that height."""
        remarks = EncodingNotes()
        absent = (table[feature.name].missing for feature in self.features)
        needs_all = metric_named(self.metric_name).reads == "coordinates"
        unusable = next(absent).copy()
        for missing in absent:
            if needs_all or unusable.any():
                (np.logical_or if needs_all else np.logical_and)(unusable, missing, out=unusable)
        remarks.unusable = int(np.count_nonzero(unusable))
        usable = ~unusable
        if self.metric is WordCosine:
            return Encoded(self._words(table, usable, remarks), usable, remarks)

        columns: list[Floats] = []
        for feature in self.features:
            if feature.encoding != "category":
                columns += _numbers(table, feature, keep_gaps)
                missing = table[feature.name].missing
                if not keep_gaps and missing.any():
                    remarks.filled[feature.name] = int(np.count_nonzero(missing & usable))
        if needs_all:
            _check_coordinates(table, [feature.name for feature in self.features])
        codes = [self._codes(table[feature.name], feature, remarks) for feature in self.categorical]
        matrix = _side_by_side(codes, len(table), np.int32)
        one_hot_values = (matrix != UNSEEN) * self.geometry.weights[len(columns) :]
        if keep_gaps:
            for place, feature in enumerate(self.categorical):
                one_hot_values[table[feature.name].missing, place] = np.nan
                matrix[table[feature.name].missing, place] = UNSEEN
        points = Points(_side_by_side(columns, len(table), np.float64), matrix, one_hot_values)
        return Encoded(points, usable, remarks)

    def _codes(self, column: Column, feature: Feature, remarks: EncodingNotes) -> Ints:
        categories = self.categories[feature.name]
        codes = categories.codes(column)
        codes[codes == ABSENT] = len(categories) if feature.has_gaps else UNSEEN
        remarks.unseen[feature.name] = int(np.count_nonzero(codes == UNSEEN))
        if respelled := categories.respelled(column):
            remarks.respelled[feature.name] = respelled[0]
        return codes

    def _words(self, table: Table, usable: Bools, remarks: EncodingNotes) -> Words:
        words = tfidf.encode_words(table[self.features[0].name], *self._vocabulary)
        wordless = words.word.take(words.offsets[:-1]) == words.n_words - 1
        remarks.wordless = int(np.count_nonzero(wordless & usable))
        return words

    @cached_property
    def _vocabulary(self) -> tuple[dict[str, int], Floats]:
        words, idf = self.features[0].values, self.features[0].idf
        return dict(zip(words, range(len(words)))), np.array(idf)


def _fit(table: Table, name: str, encoding: Encoding, settings: Settings) -> Feature:
    column = table[name]
    if encoding == "category":
        values = Categories.of(column, settings.case_sensitive).values
        return Feature(name, encoding, values=values, has_gaps=bool(column.missing.any()))
    if encoding == "words":
        words, idf = tfidf.fit_words(column)
        if not words:
            raise KnnError(f"{table.source}: {quoted(name)} holds no word of two or more letters.")
        return Feature(name, encoding, values=words, idf=idf.tolist())
    if encoding == "letters":
        return Feature(
            name, encoding, length=max(len(column.text_of(int(column.missing.argmin()))), 1)
        )
    flags = flags_in(table, name)
    return Feature(name, encoding, fill=float((flags == 1).sum() > (flags == 0).sum()))


def _fit_number(
    table: Table, name: str, encoding: Encoding, scale: str, keep_gaps: bool
) -> Feature:
    column = table[name]
    ordered = column.sorted_numbers()
    if not len(ordered):  # A fold may hold none of a sparse column's values.
        return Feature(name, encoding, spread=0.0)
    check_size(table, name)
    fill = scaling.quantile(ordered, 0.5)
    if not keep_gaps and (n_missing := len(table) - len(ordered)):
        middle = ordered.searchsorted(fill)
        ordered = np.concatenate([ordered[:middle], np.full(n_missing, fill), ordered[middle:]])
    center, spread = scaling.center_and_spread(ordered, scale)
    if 0 < spread < 1 / LARGEST**2:
        raise KnnError(f"{table.source}: the numbers in {quoted(name)} are too small to scale.")
    knots, ranks = scaling.rank_curve(ordered) if scale == "rank" else np.empty((2, 0))
    return Feature(name, encoding, 1.0, fill, center, spread, knots.tolist(), ranks.tolist())


def check_size(table: Table, name: str) -> None:
    if max(map(abs, table[name].extremes)) > LARGEST:
        row = int(np.nanargmax(np.abs(table[name].floats)))
        raise table.error_at(
            row, name, f"is beyond the limit of {LARGEST:g}. If it means missing, add it with --na."
        )


def _numbers(table: Table, feature: Feature, keep_gaps: bool) -> list[Floats]:
    """The columns of `Points.numbers` that one feature makes."""
    column = table[feature.name]
    if feature.encoding == "letters":
        return list(_letters(table, feature).T)
    numbers = flags_in(table, feature.name) if feature.encoding == "flag" else column.numbers
    assert numbers is not None
    if not keep_gaps and column.missing.any():
        numbers = np.where(column.missing, feature.fill, numbers)
    if column.numbers is not None:
        check_size(table, feature.name)
    if feature.knots:
        numbers = np.where(
            np.isnan(numbers), np.nan, np.interp(numbers, feature.knots, feature.ranks)
        )
    return [numbers]


def flags_in(table: Table, name: str) -> Floats:
    column = table[name]
    flags = column.numbers
    if flags is None:
        meanings = [_flag_in(folded(value)) for value in column.values]
        flags = np.array([*meanings, math.nan]).take(column.text_codes)
    if (other := (flags != 0) & (flags != 1) & ~column.missing).any():
        raise table.error_at(
            int(other.argmax()),
            name,
            "is neither 0 nor 1, and jaccard takes only 0/1, yes/no or true/false columns and "
            "categories. Use --categorical or --ignore for it, or --metric hamming or gower.",
        )
    return flags


def _flag_in(cell: str) -> float:
    """1 or 0, or 2 for any other cell."""
    cell = re.sub(r"(?<=\d)[.,]0*$", "", cell)
    return 1 if cell in YES else 0 if cell in NO else 2


def _letters(table: Table, feature: Feature) -> Ints:
    """(n_rows, length) code points; a missing cell is all zeros."""
    column = table[feature.name]
    other = np.array([len(value) != feature.length for value in column.values] + [False])
    if (wrong := other.take(column.text_codes)).any():
        complaint = f"is not {feature.length} characters long, as hamming needs every string to be."
        raise table.error_at(int(wrong.argmax()), feature.name, complaint)
    strings = np.array([*column.values, ""], f"U{feature.length}")
    return strings.view(np.uint32).reshape(-1, feature.length).take(column.text_codes, axis=0)


def _check_coordinates(table: Table, names: list[str]) -> None:
    for name, what, most in zip(names, ("latitude", "longitude"), (90, 180)):
        if (outside := np.abs(table[name].floats) > most).any():
            raise table.error_at(
                int(outside.argmax()),
                name,
                f"is not a {what} in degrees (−{most} to {most}). If the columns are swapped, name "
                "them with --lat and --lon; if they are not degrees, use --metric euclidean.",
            )


def _side_by_side(columns: list[Floats], n_rows: int, dtype: type) -> Floats:
    """Columns to a C-ordered matrix, a strip at a time so that the transposing stays in cache."""
    matrix: Floats = np.empty((n_rows, len(columns)), dtype)

    def fill(rows: slice) -> None:
        matrix[rows] = np.array([column[rows] for column in columns], dtype).T

    if columns:  # However many they are, a strip must be long enough to repay slicing each.
        each_strip(fill, n_rows, min(len(columns), 64))
    return matrix
