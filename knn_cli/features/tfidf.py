"""Text as TF-IDF vectors, as scikit-learn's TfidfVectorizer defines them by default."""

import re

import numpy as np

from knn_cli.arrays import Floats, Ints, changes, offsets_of, stable_order
from knn_cli.frozen import frozen
from knn_cli.search.words import Words
from knn_cli.table import Column


@frozen
class _Counts:
    """How often each word occurs in each of a column's distinct cells, in (cell, word) order."""

    words: list[str]  # Sorted.
    cell: Ints
    word: Ints
    count: Ints


def _counts(column: Column) -> _Counts:
    if "words" not in column.derived:
        tokens = re.findall(r"\w\w+|\0", "\0".join(column.values).lower())
        words = sorted({*tokens, "\0"})  # The separator sorts first.
        places = dict(zip(words, range(len(words))))
        word = np.fromiter(map(places.__getitem__, tokens), np.intp, len(tokens))
        keys = np.sort(((word == 0).cumsum() * len(words) + word)[word > 0])
        starts = np.flatnonzero(changes(keys))
        cell, word = np.divmod(keys.take(starts), len(words))
        column.derived["words"] = _Counts(words, cell, word, np.diff(starts, append=len(keys)))
    counts: _Counts = column.derived["words"]
    return counts


def fit_words(column: Column) -> tuple[list[str], Floats]:
    """The sorted vocabulary, and each word's inverse document frequency."""
    counts = _counts(column)
    n_rows_with = np.bincount(counts.word, column.counts.take(counts.cell), len(counts.words))
    used = np.flatnonzero(n_rows_with)
    idf = np.log((1 + len(column.text_codes)) / (1 + n_rows_with[used])) + 1
    return [counts.words[place] for place in used.tolist()], idf


def encode_words(column: Column, vocabulary: dict[str, int], idf: Floats) -> Words:
    counts, blank = _counts(column), len(vocabulary)
    word = np.array([vocabulary.get(word, -1) for word in counts.words]).take(counts.word)
    known = word >= 0
    cell, word = counts.cell[known], word[known]
    weight = counts.count[known] * idf.take(word)
    n_cells = len(column.values) + 1  # The last stands for a missing cell.
    weight = weight / np.sqrt(np.bincount(cell, weight**2, n_cells)).take(cell)

    wordless = np.flatnonzero(np.bincount(cell, minlength=n_cells) == 0)
    cell = np.append(cell, wordless)
    order = stable_order(cell)
    word = np.append(word, np.full(len(wordless), blank)).take(order)
    weight = np.append(weight, np.ones(len(wordless))).take(order)
    cells = Words(offsets_of(np.bincount(cell)), word, weight, blank + 1)
    return cells.take(column.text_codes.astype(np.intp) % n_cells)
