"""Each distinct row as one vector, with a weight for every trigram, category and range in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints, offsets_of, slices_by_load, sum_by
from knn_cli.features.categories import Categories
from knn_cli.features.encodings.trigrams import count_trigrams
from knn_cli.matching.ways import Way, as_text, plain_text
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import run_all
from knn_cli.search.conditions import ConditionRows
from knn_cli.search.points import Copies, Points
from knn_cli.search.words import ENTRIES_AT_ONCE, Words, unit_rows
from knn_cli.table.column import MISSING, Column, joined
from knn_cli.table.table import Table

# A cell with more trigrams than this is scaled down, or a description would drown a title.
_FULL_WEIGHT_TRIGRAMS = 50
# An amount makes several tokens, and each of them weighs this much beside a trigram.
_AMOUNT_WEIGHT = 0.5


@plain_data
class Field:
    """One compared column of the records."""

    way: Way
    codes: Ints  # (n_records,) each record's value, or MISSING
    values: Sequence[str]  # The simplified texts. An amount has none.
    vectors: Words  # A unit vector for each value.
    norms: Floats  # (n_records,) the length of each cell's vector before it was made a unit


@plain_data
class Records:
    copies: Copies  # Which record each row is. The rows of the tables are numbered end to end.
    conditions: ConditionRows | None  # Any conditions, with each record's numbers for them.
    fields: Sequence[Field]
    vectors: Words  # The sum of each record's cells, as a unit vector.
    norms: Floats  # The length of that sum, in units of the weight of a trigram that occurs once.
    trigrams: Ints  # The trigrams of all the texts, sorted, as `count_trigrams` packs them.
    word_of_trigram: Ints  # Each one's number in the vectors.

    def __len__(self) -> int:
        return len(self.copies.first)


@plain_data
class _Tokens:
    """The tokens of one column's values: value `value[i]` has the token `keys[place[i]]`."""

    keys: Ints  # A trigram is positive, and any other token is negative.
    value: Ints
    place: Ints


def records_of(
    tables: Sequence[Table], ways: Mapping[str, Way], conditions: ConditionRows | None
) -> Records:
    """Make the records of one or two tables. Rows of different tables are never copies."""
    columns = [_coded([table[name] for table in tables], way) for name, way in ways.items()]
    keys: list[Ints] = [np.arange(len(tables)).repeat([len(table) for table in tables])]
    keys += [column.text_codes for column in columns]
    # A row with nothing to compare, or with a gap in a condition, is a copy of no other.
    is_alone = np.logical_and.reduce([column.text_codes == MISSING for column in columns])
    if conditions is not None:
        keys.append(Points.of_numbers(conditions.values).copies().of_row)
        is_alone |= np.isnan(conditions.values).any(axis=1)
    copies = Copies.of_columns([*keys, np.where(is_alone, np.arange(len(is_alone)), -1)])
    columns = [replace(column, codes=column.text_codes.take(copies.first)) for column in columns]
    tokens = [
        _tokens_of(column, way, number)
        for number, (column, way) in enumerate(zip(columns, ways.values()))
    ]

    all_keys = np.unique(np.concatenate([each.keys for each in tokens]))
    places = [all_keys.searchsorted(each.keys) for each in tokens]
    n_cells_with = np.zeros(len(all_keys))
    for column, each, place in zip(columns, tokens, places):
        n_cells_with[place] += np.bincount(each.place, column.counts.take(each.value), len(place))
    idf = np.log((1 + len(copies.first)) / (1 + n_cells_with.clip(max=len(copies.first)))) + 1
    idf /= np.log((1 + len(copies.first)) / 2) + 1
    rarest_first = np.argsort(n_cells_with, kind="stable")
    word_of_key = np.argsort(rarest_first).astype(np.int32)

    fields = [
        _field(column, way, each.value, word_of_key[place].take(each.place), idf[rarest_first])
        for column, way, each, place in zip(columns, ways.values(), tokens, places)
    ]
    del tokens
    vectors, norms = _summed(fields)
    conditions = conditions and conditions.take(copies.first)
    is_trigram = all_keys >= 0
    return Records(
        copies, conditions, fields, vectors, norms, all_keys[is_trigram], word_of_key[is_trigram]
    )


def _coded(parts: Sequence[Column], way: Way) -> Column:
    """Join the files' columns, with a code for each value. An amount's values are in `numbers`."""
    if way in ("number", "date"):
        numbers = np.concatenate([part.floats for part in parts])
        distinct, codes = np.unique(numbers, return_inverse=True)
        distinct = distinct[~np.isnan(distinct)]
        codes = np.where(np.isnan(numbers), MISSING, codes)
        return Column("", distinct, codes, [""] * len(distinct))
    column = joined([as_text(part) for part in parts])
    if way != "category":
        return plain_text(column, way)
    categories = Categories.of(column, case_sensitive=False)
    return Column("", codes=categories.codes(column).clip(MISSING), values=categories.values)


def _tokens_of(column: Column, way: Way, number: int) -> _Tokens:
    """Return a column's tokens. `number` keeps those that are not trigrams apart from others'."""
    if way in ("spelling", "digits"):
        keys, value, place, _ = count_trigrams(column.values)
        if way == "spelling":
            return _Tokens(keys, value, place)
    kinds: list[Ints] = [np.arange(len(column.values))]  # A token for the exact value.
    if way in ("number", "date") and column.values:
        # Near amounts share the tokens of the ranges that hold them, by rank and by size.
        ranks = offsets_of(column.counts)[:-1] / column.counts.sum()
        sizes = column.floats - column.floats[0]
        sizes /= sizes.std() or 1
        kinds += [each.astype(np.intp) for each in (64 * ranks, 4 * sizes + 0.5, sizes + 0.3)]
    first_key = -1 - (number << 40)
    packed = [(first_key - (kind << 32)) - token for kind, token in enumerate(kinds)]
    own_keys, own_place = np.unique(np.concatenate(packed), return_inverse=True)
    own_value = np.tile(kinds[0], len(kinds))
    if way != "digits":
        return _Tokens(own_keys, own_value, own_place)
    # Digits need the token of their exact value too, since 10002 and 100002 have the same trigrams.
    return _Tokens(
        np.append(keys, own_keys),
        np.append(value, own_value),
        np.append(place, own_place + len(keys)),
    )


def _field(column: Column, way: Way, value: Ints, word: Ints, idf: Floats) -> Field:
    n_values, blank = len(column.values), len(idf)
    ordered = np.sort(value.astype(np.int64) << 32 | word)
    value, word = (ordered >> 32).astype(np.int32), ordered.astype(np.int32)
    del ordered
    # The extra value is for gaps, whose code of −1 wraps to it.
    vectors, norms = unit_rows(value, word, idf.take(word), n_values + 1, blank)
    norms *= np.minimum(1, _FULL_WEIGHT_TRIGRAMS / vectors.lengths)
    if way in ("number", "date"):
        norms *= _AMOUNT_WEIGHT
    return Field(way, column.text_codes, column.values, vectors, norms.take(column.text_codes))


def _summed(fields: Sequence[Field]) -> tuple[Words, Floats]:
    """Return the sum of each record's cells as a unit vector, and the length of that sum."""
    values = [field.codes.astype(np.intp) % len(field.vectors) for field in fields]
    if len(fields) == 1:
        return fields[0].vectors.take(values[0]), fields[0].norms
    n_words = fields[0].vectors.n_words

    def sum_part(part: slice) -> tuple[Words, Floats]:
        keys, weights, n_records = [], [], part.stop - part.start
        for field, value in zip(fields, values):
            record, entry = field.vectors.entries(value[part])
            keys.append(record * n_words + field.vectors.word.take(entry))
            weights.append(field.vectors.weight.take(entry) * field.norms[part].take(record))
        key, weight = sum_by(np.concatenate(keys), n_records * n_words, np.concatenate(weights))
        record, word = np.divmod(key, n_words)
        return unit_rows(record, word.astype(np.int32), weight, n_records, n_words - 1)

    loads = sum(field.vectors.lengths.take(value) for field, value in zip(fields, values))
    parts, norms = zip(*run_all(sum_part, slices_by_load(np.asarray(loads), ENTRIES_AT_ONCE)))
    return Words.joined(parts), np.concatenate(norms)
