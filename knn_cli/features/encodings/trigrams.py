"""A name or an address, as TF-IDF weights of its runs of three characters. `match` uses it."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli.arrays import Floats, Ints, by_load, offsets_of, runs
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.features.notes import EncodingNotes
from knn_cli.features.tfidf import counted_pairs, idf_of, words_of_rows
from knn_cli.plain_data import plain_data
from knn_cli.table.table import Table

_LETTERS_AT_ONCE = 1 << 19
# Signs such as + and # stay, since C++ is not C.
_PUNCTUATION = re.compile(r"""[-.,;:!?'"/\\_()\[\]‐-‟]""")
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


@plain_data
class Trigrams(Encoding):
    name, label, reads, is_block = "trigrams", "text", "text", True
    makes_words = True

    keys: Sequence[int] = ()  # Three code points in each, sorted.
    idf: Sequence[float] = ()  # For each of those, and last for one that training did not have.

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        return False

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        cell, key, _ = _counted(table[name].values)
        keys, place = np.unique(key, return_inverse=True)
        n_rows_with = np.bincount(place, table[name].counts.take(cell), len(keys) + 1)
        return cls(keys.tolist(), idf_of(table[name], n_rows_with).tolist())

    def transform(
        self, table: Table, name: str, fitting: Fitting, notes: EncodingNotes
    ) -> EncodedColumn:
        """Trigrams that training did not have still count in a text's length, as one more word."""
        (keys, idf), column = self._arrays, table[name]
        cell, key, count = _counted(column.values)
        word, unknown = keys.searchsorted(key), len(self.keys)
        word[keys.take(word) != key] = unknown
        weight, is_known = count * idf.take(word), word < unknown
        rest = np.sqrt(np.bincount(cell, weight**2 * ~is_known))
        with_rest = np.flatnonzero(rest)
        cell, word, weight = cell[is_known], word[is_known].astype(np.int32), weight[is_known]
        ends = cell.searchsorted(with_rest, "right")
        cell, word = np.insert(cell, ends, with_rest), np.insert(word, ends, unknown)
        weight = np.insert(weight, ends, rest.take(with_rest))
        return EncodedColumn(words=words_of_rows(column, cell, word, weight, blank=unknown + 1))

    @cached_property
    def _arrays(self) -> tuple[Ints, Floats]:
        return np.array([*self.keys, np.iinfo(np.int64).max]), np.array(self.idf)


def simplified(text: str) -> str:
    """Without differences of case, accents, spacing or punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold().translate(_UNACCENTED)
        text = re.sub("[\u0300-\u036f]", "", text)
    return " ".join(_PUNCTUATION.sub("", text).lower().split())


def _counted(texts: Sequence[str]) -> tuple[Ints, Ints, Ints]:
    """(text, trigram, how often), in that order. A space marks each end of a text."""
    padded = [f" {simplified(text)} " for text in texts]
    lengths = np.fromiter(map(len, padded), np.intp, len(padded))
    parts = [np.empty((3, 0), np.int64)]
    for part in by_load(lengths, _LETTERS_AT_ONCE):
        joined = "".join(padded[part]).encode("utf-32-le", "replace")
        letters = np.frombuffer(joined, "<u4").astype(np.int64)
        cell, start = runs(offsets_of(lengths[part])[:-1], lengths[part] - 2)
        key = letters.take(start) << 42 | letters.take(start + 1) << 21 | letters.take(start + 2)
        keys, place = np.unique(key, return_inverse=True)
        cell, place, count = counted_pairs(cell, place, len(keys))
        parts.append(np.array([cell + part.start, keys.take(place), count]))
    cell, key, count = np.concatenate(parts, axis=1)
    return cell, key, count
