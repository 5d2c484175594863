"""Text as TF-IDF vectors, as scikit-learn's TfidfVectorizer defines them by default."""

import re
from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Floats, Ints, by_load, changes
from knn_cli.plain_data import plain_data
from knn_cli.search.words import Words, unit_rows
from knn_cli.table.cells import numbering
from knn_cli.table.column import Column

_LETTERS_AT_ONCE = 1 << 20


@plain_data
class _Counts:
    """How often each word occurs in each of a column's distinct cells, in (cell, word) order."""

    words: list[str]  # Sorted.
    cell: Ints
    word: Ints
    count: Ints


def has_word(text: str) -> bool:
    return re.search(r"\w\w", text) is not None


def _counts(column: Column) -> _Counts:
    if "words" not in column.derived:
        column.derived["words"] = _counted(column.values)
    counts: _Counts = column.derived["words"]
    return counts


def _counted(texts: Sequence[str]) -> _Counts:
    """A few texts at a time, since a word takes sixty bytes while it is a Python string."""
    numbers = numbering()
    separator = numbers["\0"]
    tokens = []
    for part in by_load(np.fromiter(map(len, texts), np.intp, len(texts)), _LETTERS_AT_ONCE):
        found = re.findall(r"\w\w+|\0", "\0".join(texts[part]).lower())
        tokens.append((part, np.fromiter(map(numbers.__getitem__, found), np.int32, len(found))))
    words = sorted(numbers)
    place = np.empty(len(words), np.intp)
    place[[numbers[word] for word in words]] = np.arange(len(words))
    parts = [np.empty((3, 0), np.int32)]
    for part, number in tokens:
        cell = part.start + (number == separator).cumsum()
        is_word = number != separator
        counts = counted_pairs(cell[is_word], place.take(number[is_word]), len(words))
        parts.append(np.array(counts, np.int32))
    return _Counts(words, *np.concatenate(parts, axis=1))


def counted_pairs(cell: Ints, word: Ints, n_words: int) -> tuple[Ints, Ints, Ints]:
    """(cell, word, how often) of each distinct pair, in order."""
    keys = np.sort(cell * n_words + word)
    starts = np.flatnonzero(changes(keys))
    cell, word = np.divmod(keys.take(starts), max(n_words, 1))
    return cell, word, np.diff(starts, append=len(keys))


def fit_words(column: Column) -> tuple[list[str], Floats]:
    """The sorted vocabulary, and each word's inverse document frequency."""
    counts = _counts(column)
    n_rows_with = np.bincount(counts.word, column.counts.take(counts.cell), len(counts.words))
    used = np.flatnonzero(n_rows_with)
    return [counts.words[place] for place in used.tolist()], idf_of(column, n_rows_with[used])


def idf_of(column: Column, n_rows_with: Floats) -> Floats:
    idf: Floats = np.log((1 + len(column.text_codes)) / (1 + n_rows_with)) + 1
    return idf


def encode_words(column: Column, vocabulary: dict[str, int], idf: Floats) -> Words:
    counts, blank = _counts(column), len(vocabulary)
    word = np.array([vocabulary.get(word, -1) for word in counts.words], np.int32).take(counts.word)
    known = word >= 0
    cell, word = counts.cell[known], word[known]
    return words_of_rows(column, cell, word, counts.count[known] * idf.take(word), blank)


def words_of_rows(column: Column, cell: Ints, word: Ints, weight: Floats, blank: int) -> Words:
    """From the weighted words of each of a column's distinct cells."""
    n_cells = len(column.values) + 1  # The last stands for a missing cell.
    cells, _ = unit_rows(cell, word, weight, n_cells, blank)
    return cells.take(column.text_codes.astype(np.intp) % n_cells)
