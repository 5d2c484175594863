"""Encodes a name or an address as the TF-IDF weights of its trigrams, for `match`.

A trigram is a run of three characters. Two spellings of a name share most of their trigrams, even
if they have no whole word in common.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli.arrays import Floats, Ints, offsets_of, runs, slices_by_load
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.features.tfidf import counted_pairs, idf_of, words_of_rows
from knn_cli.plain_data import plain_data
from knn_cli.table.table import Table

_LETTERS_AT_ONCE = 1 << 19
# The punctuation that is removed. Signs such as + and # stay, since C++ is not C.
_PUNCTUATION = re.compile(r"""[-.,;:!?'"/\\_()\[\]‐-‟]""")
# Unicode does not decompose these into a plain letter and an accent.
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


@plain_data
class Trigrams(Encoding):
    name, label, reads, is_block = "trigrams", "text", "text", True
    makes_words = True

    # The training trigrams, sorted. Each is three 21-bit code points packed into one integer.
    keys: Sequence[int] = ()
    # Each key's inverse document frequency, and then one more for any trigram unseen in training.
    idf: Sequence[float] = ()

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        return False  # It is never inferred: `match` asks for it explicitly.

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        cell, key, _ = _count_trigrams(table[name].values)
        keys, place = np.unique(key, return_inverse=True)
        n_rows_with = np.bincount(place, table[name].counts.take(cell), len(keys) + 1)
        return cls(keys.tolist(), idf_of(table[name], n_rows_with).tolist())

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        """Return each text's TF-IDF vector.

        Trigrams that training did not have match nothing, but they still add to the vector's
        length, and so lower its similarity to other texts. They are merged into one extra word.
        """
        (keys, idf), column = self._arrays, table[name]
        cell, key, count = _count_trigrams(column.values)
        word, unknown = keys.searchsorted(key), len(self.keys)
        word[keys.take(word) != key] = unknown
        weight, is_known = count * idf.take(word), word < unknown
        unknown_norms = np.sqrt(np.bincount(cell, weight**2 * ~is_known))
        with_unknown = np.flatnonzero(unknown_norms)
        # Drop the unknown trigrams, and put the extra word after the known ones of each such cell.
        cell, word, weight = cell[is_known], word[is_known].astype(np.int32), weight[is_known]
        ends = cell.searchsorted(with_unknown, "right")
        cell, word = np.insert(cell, ends, with_unknown), np.insert(word, ends, unknown)
        weight = np.insert(weight, ends, unknown_norms.take(with_unknown))
        return EncodedColumn(words=words_of_rows(column, cell, word, weight, blank=unknown + 1))

    @cached_property
    def _arrays(self) -> tuple[Ints, Floats]:
        """Return `keys` and `idf` as arrays. A last, huge key keeps any search within bounds."""
        return np.array([*self.keys, np.iinfo(np.int64).max]), np.array(self.idf)


def simplified(text: str) -> str:
    """Return the text in lower case, without accents, punctuation or extra spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold().translate(_UNACCENTED)
        text = re.sub("[\u0300-\u036f]", "", text)
    return " ".join(_PUNCTUATION.sub("", text).lower().split())


def _count_trigrams(texts: Sequence[str]) -> tuple[Ints, Ints, Ints]:
    """Return (index of text, trigram, count), sorted by text and then by trigram.

    Each text is padded with a space at both ends, so that its start and end make trigrams too.
    """
    padded = [f" {simplified(text)} " for text in texts]
    lengths = np.fromiter(map(len, padded), np.intp, len(padded))
    parts = [np.empty((3, 0), np.int64)]
    for part in slices_by_load(lengths, _LETTERS_AT_ONCE):
        joined = "".join(padded[part]).encode("utf-32-le", "replace")
        letters = np.frombuffer(joined, "<u4").astype(np.int64)
        cell, start = runs(offsets_of(lengths[part])[:-1], lengths[part] - 2)
        key = letters.take(start) << 42 | letters.take(start + 1) << 21 | letters.take(start + 2)
        keys, place = np.unique(key, return_inverse=True)
        cell, word, count = counted_pairs(cell, place, len(keys))
        parts.append(np.array([cell + part.start, keys.take(word), count]))
    cell, key, count = np.concatenate(parts, axis=1)
    return cell, key, count
