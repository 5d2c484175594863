"""Text as TF-IDF vectors, as scikit-learn's TfidfVectorizer defines them by default.

Words are counted once for each distinct cell, not for each row. Throughout this module, `cell` is
an index into `Column.values`, and `word` is an index into a vocabulary.
"""

import re
from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Array, Floats, Ints, changes, slices_by_load
from knn_cli.plain_data import plain_data
from knn_cli.search.words import Words, unit_rows
from knn_cli.table.cells import numbering
from knn_cli.table.column import Column

_LETTERS_AT_ONCE = 1 << 20


@plain_data
class _WordCounts:
    """A sparse matrix of counts: entry i says that `cell[i]` has `word[i]`, `count[i]` times.

    The entries are sorted by cell, and then by word.
    """

    words: list[str]  # The vocabulary, sorted.
    cell: Ints
    word: Ints
    count: Ints


def has_word(text: str) -> bool:
    return re.search(r"\w\w", text) is not None


def _word_counts(column: Column) -> _WordCounts:
    if "words" not in column.values_cache:
        column.values_cache["words"] = _count_words(column.values)
    counts: _WordCounts = column.values_cache["words"]
    return counts


def _count_words(texts: Sequence[str]) -> _WordCounts:
    # Each word gets an id when it is first seen. The texts are split a few at a time, because a
    # word takes sixty bytes for as long as it is a Python string.
    id_of_word = numbering()
    separator = id_of_word["\0"]
    tokenized = []
    for part in slices_by_load(np.fromiter(map(len, texts), np.intp, len(texts)), _LETTERS_AT_ONCE):
        tokens = re.findall(r"\w\w+|\0", "\0".join(texts[part]).lower())
        ids = np.fromiter(map(id_of_word.__getitem__, tokens), np.int32, len(tokens))
        tokenized.append((part, ids))
    # Once every word is known, the ids can be turned into positions in the sorted vocabulary.
    words = sorted(id_of_word)
    position = np.empty(len(words), np.intp)
    position[[id_of_word[word] for word in words]] = np.arange(len(words))
    parts = [np.empty((3, 0), np.int32)]
    for part, ids in tokenized:
        cell = part.start + (ids == separator).cumsum()
        is_word = ids != separator
        counts = counted_pairs(cell[is_word], position.take(ids[is_word]), len(words))
        parts.append(np.array(counts, np.int32))
    cell, word, count = np.concatenate(parts, axis=1)
    return _WordCounts(words, cell, word, count)


def counted_pairs(cell: Ints, word: Ints, n_words: int) -> tuple[Ints, Ints, Ints]:
    """Return (cell, word, count) for each distinct pair, sorted by cell and then by word."""
    keys = np.sort(cell * n_words + word)
    starts = np.flatnonzero(changes(keys))
    cell, word = np.divmod(keys.take(starts), max(n_words, 1))
    return cell, word, np.diff(starts, append=len(keys))


def fit_words(column: Column) -> tuple[list[str], Floats]:
    """Return the sorted vocabulary, and each word's inverse document frequency."""
    counts = _word_counts(column)
    n_rows_with = np.bincount(counts.word, column.counts.take(counts.cell), len(counts.words))
    used = np.flatnonzero(n_rows_with)
    return [counts.words[place] for place in used.tolist()], idf_of(column, n_rows_with[used])


def idf_of(column: Column, n_rows_with: Array) -> Floats:
    """Return smoothed inverse document frequencies, given how many rows have each word."""
    idf: Floats = np.log((1 + len(column.text_codes)) / (1 + n_rows_with)) + 1
    return idf


def encode_words(column: Column, vocabulary: dict[str, int], idf: Floats) -> Words:
    """Return each row's TF-IDF vector. Words that are not in the vocabulary are ignored."""
    counts, blank = _word_counts(column), len(vocabulary)
    word = np.array([vocabulary.get(word, -1) for word in counts.words], np.int32).take(counts.word)
    known = word >= 0
    cell, word = counts.cell[known], word[known]
    return words_of_rows(column, cell, word, counts.count[known] * idf.take(word), blank)


def words_of_rows(column: Column, cell: Ints, word: Ints, weight: Floats, blank: int) -> Words:
    """Return a unit vector for each row, given the weighted words of each distinct cell.

    A row with no words, such as a gap, gets the placeholder word `blank`.
    """
    n_cells = len(column.values) + 1  # The extra cell is for gaps, whose code of −1 wraps to it.
    cells, _ = unit_rows(cell, word, weight, n_cells, blank)
    return cells.take(column.text_codes.astype(np.intp) % n_cells)
