"""The signs that two records are one thing, apart from how they compare with their rivals."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np

from knn_cli.arrays import Floats, Ints, stable_order
from knn_cli.matching.score.records import Field, Records
from knn_cli.search.words import dot_products

# Each sign's value for every pair, by the sign's name.
type Signs = dict[str, Floats]

# Two cells agree above the first cosine, and clash below the second.
_AGREES, _CLASHES = 0.6, 0.25
# Only a cell's first words are taken singly, since the rest of a description says little.
FIRST_WORDS = 20
_HAS_DIGIT = re.compile(r"\d").search
_NUMBER = re.compile(r"\d+(?:[.,/:-]\d+)*")
_SEPARATOR = re.compile(r"[ .,/:-]")
# A word with a digit and of this length is sought anywhere in a text. A shorter one could be
# there by chance.
_LONG_WORD = 5
_REMEMBERED_TEXTS = 20_000


def weighed(signs: Signs, weights: Mapping[str, float]) -> Floats:
    """Return each pair's log odds of being one thing."""
    terms = (weight * signs[name] for name, weight in weights.items() if name != "constant")
    return np.asarray(weights["constant"] + sum(terms))


def logistic(log_odds: Floats) -> Floats:
    """Turn log odds into a number from 0 to 1."""
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


class Pairs:
    """Pairs of records, (left[i], right[i]), and their cosines."""

    def __init__(self, records: Records, left: Ints, right: Ints, cosine: Floats) -> None:
        self.records, self.left, self.right, self.cosine = records, left, right, cosine

    @cached_property
    def cell_cosines(self) -> Floats:
        """Return (n_fields, n_pairs) cosines, which are NaN where either cell is a gap."""
        if len(self.records.fields) == 1:
            return self.cosine[None]
        return np.array([cosines_in(field, self.left, self.right) for field in self.records.fields])

    def signs(self) -> Signs:
        records, cosine = self.records, self.cosine
        both_filled, cells = ~np.isnan(self.cell_cosines), np.nan_to_num(self.cell_cosines)
        left, right = (
            np.array([field.norms.take(side) for field in records.fields]) ** 2
            for side in (self.left, self.right)
        )
        # These are the shares of each record that lie in the columns which both have filled.
        left_share, right_share = ((s * both_filled).sum(0) / s.sum(0) for s in (left, right))
        left_norm, right_norm = records.norms.take(self.left), records.norms.take(self.right)
        product = cosine * left_norm * right_norm
        clashes = both_filled & (cells < _CLASHES)
        return self._signs_from_numbers() | {
            "cosine": cosine,
            "cosine without gaps": both_filled.any(0)
            * np.minimum(cosine / np.sqrt(left_share * right_share + 1e-12), 1),
            "shorter contained": np.minimum(product / np.minimum(left_norm, right_norm) ** 2, 1),
            "columns agreeing": np.minimum((cells > _AGREES).sum(0), 6) / 3,
            "columns clashing": np.minimum(clashes.sum(0), 4) / 2,
        }

    def _signs_from_numbers(self) -> Signs:
        """Compare the words that have a digit, such as model numbers and house numbers."""
        used, sides = np.unique(np.append(self.left, self.right), return_inverse=True)
        texts, (left, right) = texts_of(self.records, used), sides.reshape(2, -1)
        has_digits = np.fromiter(map(bool, map(_HAS_DIGIT, texts)), bool, len(texts))
        chosen = np.flatnonzero(has_digits[left] & has_digits[right])
        numbered_of = lru_cache(_REMEMBERED_TEXTS)(_Numbered)
        pairs = zip(left[chosen].tolist(), right[chosen].tolist())
        compared = [
            numbered_of(texts[one]).compared(numbered_of(texts[other])) for one, other in pairs
        ]
        signs = np.zeros((3, len(left)))
        signs[:, chosen] = np.array(compared).reshape(-1, 3).T
        return dict(zip(("numbers agreeing", "numbers clashing", "long number shared"), signs))


class _Numbered:
    """The words of one record that have a digit."""

    def __init__(self, text: str) -> None:
        self.unspaced, self.numbers = _SEPARATOR.sub("", text), set(_NUMBER.findall(text))
        # A long word is kept as a text, and a short one as its numbers, so that 2gb is in "2 gb".
        self.words: list[str | set[str]] = []
        for word in filter(_HAS_DIGIT, first_words(text)):
            bare = _SEPARATOR.sub("", word)
            self.words.append(bare if len(bare) >= _LONG_WORD else set(_NUMBER.findall(word)))

    def compared(self, other: _Numbered) -> tuple[float, float, bool]:
        """Return how far the words agree, how far they clash, and whether a long one is shared."""
        own, others = self._found_in(other), other._found_in(self)
        agreement = max(len(own) / (len(self.words) or 1), len(others) / (len(other.words) or 1))
        clash = 1 - agreement if self.words and other.words else 0
        return agreement, clash, any(isinstance(word, str) for word in own + others)

    def _found_in(self, other: _Numbered) -> list[str | set[str]]:
        return [
            word
            for word in self.words
            if (word in other.unspaced if isinstance(word, str) else word <= other.numbers)
        ]


def texts_of(records: Records, chosen: Ints) -> list[str]:
    """Return each chosen record's cells that are compared by spelling, with a tab between them."""
    fields = [field for field in records.fields if field.way == "spelling"]
    cells = (np.array([*field.values, ""], object).take(field.codes[chosen]) for field in fields)
    return list(map("\t".join, zip(*cells)))


def first_words(text: str) -> set[str]:
    """Return the first words of each cell in a result of `texts_of`."""
    cells = text.split("\t")
    return {word for cell in cells for word in cell.split(maxsplit=FIRST_WORDS)[:FIRST_WORDS]}


def cosines_in(field: Field, left: Ints, right: Ints) -> Floats:
    """Return the cosine between two records' cells in one field, or NaN if either is a gap."""
    one, other = field.codes.take(left), field.codes.take(right)
    are_filled = (one >= 0) & (other >= 0)
    cosines: Floats = np.where(are_filled, 1.0, np.nan)
    differing = np.flatnonzero(are_filled & (one != other))
    differing = differing.take(stable_order(one.take(differing)))
    cosines[differing] = dot_products(
        field.vectors, one[differing], field.vectors, other[differing]
    )
    return cosines
