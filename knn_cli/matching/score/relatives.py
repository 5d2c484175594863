"""Telling relatives, who share a surname and an address, from one person who was typed badly.

Each of two relatives has a word that the other lacks, such as a first name, and they also differ in
a birthday or a phone. Errors can do the same to one person, but they strike columns independently.
So the likely pairs that differ in only one of the two ways show how many should differ in both. Any
more than that are different people.
"""

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.matching.score.evidence import Pairs
from knn_cli.matching.score.missing_words import missing_word_signs

# Below this cosine, two numbers differ by more than a typing error.
_DIGITS_DIFFER = 0.4
# Pairs with a lower probability say nothing about errors, and cannot match anyway.
_PLAUSIBLE = 0.1
# Errors are not quite independent, so this many times the expected pairs are put down to them.
_ALLOWANCE = 2.0


def without_relatives(pairs: Pairs, probability: Floats) -> Floats:
    """Return the pairs' probabilities, lowered where a pair is more likely two people."""
    records = pairs.records
    digits = pairs.cell_cosines[[field.way == "digits" for field in records.fields]]
    chosen = np.flatnonzero((probability > _PLAUSIBLE) & ~np.isnan(digits).all(axis=0))
    if not len(chosen):
        return probability
    plausible = Pairs(records, pairs.left[chosen], pairs.right[chosen], pairs.cosine[chosen])
    in_words = missing_word_signs(plausible)["both lack a word"] > 0
    in_digits = (digits[:, chosen] < _DIGITS_DIFFER).any(axis=0)
    neither, only_digits, only_words, both = np.bincount(
        2 * in_words + in_digits, probability[chosen], 4
    )
    expected = _ALLOWANCE * only_words * only_digits / (neither + 1)
    lowered = probability.copy()
    lowered[chosen[in_words & in_digits]] *= min(1, (expected + 0.1) / (both + 0.1))
    return lowered
