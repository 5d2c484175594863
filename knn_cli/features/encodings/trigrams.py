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

from knn_cli.arrays import Floats, Ints, offsets_of, positions_in_runs, slices_by_load, unique_keys
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.features.tfidf import counted_pairs, idf_of, words_of_rows
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import run_all
from knn_cli.table.table import Table

_LETTERS_AT_ONCE = 1 << 17
# The punctuation that is removed. Signs such as + and # stay, since C++ is not C. So does a mark
# between two digits, since 1.5 is not 15.
_PUNCTUATION = re.compile(r"""[-.,:/;!?'"\\_()\[\]‐-‟](?!(?<=\d[-.,:/])\d)""")
_EXTRA_SPACES = re.compile("  +")
# Unicode does not decompose these into plain characters and accents.
_UNACCENTED = str.maketrans(
    {"–": "-", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
)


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
        keys, cell, place, _ = count_trigrams(simplified(table[name].values))
        n_rows_with = np.bincount(place, table[name].counts.take(cell), len(keys) + 1)
        return cls(keys.tolist(), idf_of(table[name], n_rows_with).tolist())

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        """Return each text's TF-IDF vector.

        Trigrams that training did not have match nothing, but they still add to the vector's
        length, and so lower its similarity to other texts. They are merged into one extra word.
        """
        (keys, idf), column = self._arrays, table[name]
        own_keys, cell, place, count = count_trigrams(simplified(column.values))
        word, unknown = keys.searchsorted(own_keys), len(self.keys)
        word = np.where(keys.take(word) == own_keys, word, unknown).take(place)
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


def simplified(texts: Sequence[str]) -> list[str]:
    """Return the texts in lower case, without accents, punctuation or extra spaces."""
    plain = [text if text.isascii() else _without_accents(text) for text in texts]
    # One pass over all the texts is much quicker than a pass over each.
    joined = "\n".join([" ".join(text.split()) for text in plain]).lower()
    joined = _EXTRA_SPACES.sub(" ", _PUNCTUATION.sub("", joined))
    return list(map(str.strip, joined.split("\n"))) if texts else []


def _without_accents(text: str) -> str:
    text = unicodedata.normalize("NFKD", text).casefold().translate(_UNACCENTED)
    return re.sub("[\u0300-\u036f]", "", text)


def count_trigrams(texts: Sequence[str]) -> tuple[Ints, Ints, Ints, Ints]:
    """Return (keys, text, place, count): text `text[i]` has `keys[place[i]]`, `count[i]` times.

    The keys are sorted, and the entries are sorted by text and then by key. Each text is padded
    with a space at both ends, so that its start and end make trigrams too.
    """
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))

    def count_part(part: slice) -> tuple[Ints, Ints]:
        joined = f" {' '.join(texts[part])} ".encode("utf-32-le", "replace")
        letters = np.frombuffer(joined, "<u4").astype(np.int64)
        # Packing the letters into as few bits as they need makes the sort much quicker.
        bits = int(letters.max()).bit_length()
        packed = _packed([letters[:-2], letters[1:-1], letters[2:]], bits)
        start = positions_in_runs(offsets_of(lengths[part] + 1)[:-1], lengths[part])
        keys, place = unique_keys(packed.take(start))
        keys = _packed([(keys >> shift) % (1 << bits) for shift in (2 * bits, bits, 0)], 21)
        text = np.arange(part.start, part.stop).repeat(lengths[part])
        return keys, np.array(counted_pairs(text, place, len(keys)), np.int32)

    parts = run_all(count_part, slices_by_load(lengths, _LETTERS_AT_ONCE))
    all_keys = np.unique(np.concatenate([np.empty(0, np.int64), *(keys for keys, _ in parts)]))
    for keys, entries in parts:
        entries[1] = all_keys.searchsorted(keys).take(entries[1])
    text, place, count = np.hstack([np.empty((3, 0), np.int32), *(each for _, each in parts)])
    return all_keys, text, place, count


def _packed(letters: Sequence[Ints], bits: int) -> Ints:
    """Pack three arrays of code points into one, with this many bits for each."""
    packed: Ints = letters[0] << 2 * bits
    packed |= letters[1] << bits
    packed |= letters[2]
    return packed
