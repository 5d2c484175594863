"""Signs from the words that one record has and the other lacks.

Trigrams alone cannot tell a typing error from another word. "Mr John Brown" and "Mrs Jane Brown"
have a high cosine, but each has a word that the other lacks altogether.
"""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints, offsets_of, runs, slices_by_load, stable_order
from knn_cli.features.encodings.trigrams import count_trigrams
from knn_cli.matching.score.evidence import Pairs, Signs, first_words, texts_of
from knn_cli.runtime.workers import run_all
from knn_cli.search.words import ENTRIES_AT_ONCE, Words, dot_products
from knn_cli.table.cells import Cells

# A word is missing from a record that has less than this share of its trigrams. A word with a digit
# needs the second share, since another number is seldom a typing error.
_PRESENT, _NUMBER_PRESENT = 0.3, 0.7
# A word in more records than this is a real word, and not a misspelling.
_MAX_MISSPELLINGS = 3


def missing_word_signs(pairs: Pairs) -> Signs:
    records = pairs.records
    lists = [sorted(first_words(text)) for text in texts_of(records, np.arange(len(records)))]
    words = Cells.of([word for each in lists for word in each])
    n_words = np.fromiter(map(len, lists), np.intp, len(lists))
    starts, n_records_with = offsets_of(n_words), np.bincount(words.codes)
    idf = np.log((1 + len(records)) / (1 + n_records_with)) + 1
    has_digit = np.array([any(map(str.isdigit, word)) for word in words.values], bool)

    # The dot product of these two is the share of a word's trigrams that a record has.
    has_trigram = replace(records.vectors, weight=np.ones(len(records.vectors.word)))
    keys, word, place, _ = count_trigrams(words.values)
    lengths = np.bincount(word, minlength=len(words.values))
    numbers = records.word_of_trigram.take(records.trigrams.searchsorted(keys)).take(place)
    spelled = Words(offsets_of(lengths), numbers, 1 / lengths[word], has_trigram.n_words, idf)

    def lacking(one: Ints, other: Ints) -> Floats:
        """Return the share of the words of `one` that `other` lacks, and whether any is real."""
        pair, entry = runs(starts.take(one), n_words.take(one))
        word = words.codes.take(entry)
        share = dot_products(has_trigram, other.take(pair), spelled, word) + 1e-9
        is_missing = share < np.where(has_digit[word], _NUMBER_PRESENT, _PRESENT)
        is_real = (share < 1) & (n_records_with[word] > _MAX_MISSPELLINGS)
        total, missing, n_real = (
            np.bincount(pair, weights, len(one))
            for weights in (idf[word], idf[word] * is_missing, is_real)
        )
        return np.array([missing / (total + 1e-12), n_real > 0])

    def measures(one: Ints, other: Ints) -> Floats:
        order, result = stable_order(other), np.empty((2, len(one)))
        parts = [order[part] for part in slices_by_load(n_words[one[order]], ENTRIES_AT_ONCE)]
        for part, found in zip(parts, run_all(lambda p: lacking(one[p], other[p]), parts)):
            result[:, part] = found
        return result

    left, right = measures(pairs.left, pairs.right), measures(pairs.right, pairs.left)
    both, either = np.minimum(left, right), np.maximum(left, right)
    return {
        "share that both lack": both[0],
        "either lacks a word": (either[0] > 0) * 1.0,
        "both lack a word": (both[0] > 0) * 1.0,
        "both lack a real word": both[1],
    }
