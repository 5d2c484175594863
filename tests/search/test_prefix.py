"""The prefix search, against the product of the whole matrices."""

import numpy as np
import pytest

from knn_cli.search.prefix import PrefixIndex
from knn_cli.search.words import unit_rows

N_WORDS = 400


def as_words(matrix):
    row, word = matrix.nonzero()
    return unit_rows(row, word.astype(np.int32), matrix[row, word], len(matrix), N_WORDS)[0]


@pytest.mark.parametrize("share", [1 - 1e-9, 0.85, 0.3])
@pytest.mark.parametrize("seed", range(4))
def test_every_row_near_the_best_is_found(seed, share):
    rng = np.random.default_rng(seed)
    frequency = np.geomspace(0.0005, 0.25, N_WORDS)
    weight = -np.log(frequency) if seed % 2 else rng.lognormal(size=N_WORDS)
    has_word = rng.random((1500, N_WORDS)) < frequency * rng.random((1500, 1))
    has_word[:150] = has_word[-150:] ^ (rng.random((150, N_WORDS)) < frequency / 5)
    matrix = (has_word * weight)[has_word.any(axis=1)]
    queries, rows = np.split(matrix / np.linalg.norm(matrix, axis=1, keepdims=True), [300])

    query, row, cosine, is_left = PrefixIndex(as_words(rows)).similar(as_words(queries), share)

    cosines = queries @ rows.T
    is_wanted = (cosines >= share * cosines.max(axis=1, keepdims=True)) & (cosines > 0)
    assert is_left.mean() < 0.5
    assert np.array_equal([query, row], (is_wanted & ~is_left[:, None]).nonzero())
    assert cosine == pytest.approx(cosines[query, row], abs=1e-12)
