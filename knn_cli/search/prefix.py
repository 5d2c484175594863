"""An exact search for the most similar short texts, by prefix filtering, as in AllPairs and L2AP.

Words must be numbered rarest first. An entry's *rest* is the norm of its row from that entry on. By
the Cauchy-Schwarz inequality, the words that two rows share from some word on add at most the
product of their two rests to the cosine. So the search adds up only the words at which that product
reaches a *level*, and knows that all the others together add less than the level. Those others are
the common words, whose lists of rows are long.
"""

from collections.abc import Callable

import numpy as np

from knn_cli.arrays import (
    Bools,
    Floats,
    Ints,
    changes,
    offsets_of,
    positions_in_runs,
    quick_take,
    slices_by_load,
    stable_order,
)
from knn_cli.search.words import Words, dot_products

# Each word's list of rows is sorted by falling rest, in this many steps.
_STEPS = 32
# Postings are fetched in blocks of this many, which is far quicker than one at a time.
_BLOCK = 16
# A first guess at each query's best row is sought at these levels in turn, until the guess reaches
# the second number. Both are shares of the highest cosine that the query could have.
_GUESSES = ((0.85, 0.75), (0.65, 0.55), (0.45, 1e-9), (0.0, 0.0))
# The main search reads to this share of the lowest cosine that is wanted.
_LEVEL = 0.7
# Every bound is loosened by this much, which is far more than any rounding error.
_SLACK = 1e-4
# Products are added up in a hash table of this many cells. A collision can only raise a sum.
_CELLS = 1 << 19
_POSTINGS_AT_ONCE = 1 << 16
# A query that would read more postings than this for each row is left to the general search.
MAX_POSTINGS_PER_ROW = 2.0
_FEW_POSTINGS = 4000  # So many are quick to read, however few the rows are.

# A function that says which of some pairs (query[i], row[i]) may be neighbours.
type Admits = Callable[[Ints, Ints], Bools | bool]


class PrefixIndex:
    """For each word, the rows that have it. Each item of such a list is a *posting*."""

    def __init__(self, rows: Words) -> None:
        self._rows, self._signatures = rows, _signatures(rows)
        keys = rows.word * np.int64(_STEPS) + _step_of(_rests(rows, rows.weight))
        counts = np.bincount(keys, minlength=rows.n_words * _STEPS).reshape(-1, _STEPS).cumsum(1)
        # How many of a word's blocks hold its postings down to each step, and where they start.
        self._n_blocks = (-(-counts // _BLOCK)).astype(np.int32)
        self._first_block = offsets_of(self._n_blocks[:, -1])[:-1]
        order = stable_order(keys)
        del keys
        # A list's last block is filled up with row 0 at a weight of 0, which changes no sum.
        shape = int(self._n_blocks[:, -1].sum()), _BLOCK
        self._row, self._weight = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        places = positions_in_runs(self._first_block * _BLOCK, counts[:, -1])
        self._row.put(places, np.arange(len(rows), dtype=np.int32).repeat(rows.lengths)[order])
        self._weight.put(places, rows.weight.astype(np.float32)[order])

    def similar(
        self, queries: Words, share: float, admits: Admits = lambda query, row: True
    ) -> tuple[Ints, Ints, Floats, Bools]:
        """Find every admitted row whose cosine is at least `share` of the query's best.

        Return (query, row, cosine) in order of query and row, and a mask of the queries that were
        not searched, since this method would be slow for them. Keep to a few thousand queries.
        """
        is_known = self._n_blocks[queries.word, -1] > 0
        rests = _rests(queries, queries.weight * is_known)
        best = self._guess(queries, rests, admits)
        lowest = share * best
        entry, query, start, count = self._lists(queries, rests, _LEVEL * lowest)
        n_postings = np.bincount(query, count, len(queries)) * _BLOCK
        is_left = n_postings > max(MAX_POSTINGS_PER_ROW * len(self._rows), _FEW_POSTINGS)
        kept = ~is_left.take(query)
        needed = ((1 - _LEVEL) * lowest - _SLACK).astype(np.float32)
        weight = queries.weight.take(entry[kept]).astype(np.float32)
        query, row = self._reaching(query[kept], weight, start[kept], count[kept], needed)
        cosine = dot_products(queries, query, self._rows, row) * admits(query, row)
        np.maximum.at(best, query, cosine)
        kept = (cosine >= share * best.take(query)) & (cosine > 0)
        return query[kept], row[kept], cosine[kept], is_left

    def _lists(
        self, queries: Words, rests: Floats, levels: Floats
    ) -> tuple[Ints, Ints, Ints, Ints]:
        """Return (entry, query, first block, count) for the blocks that reach the levels."""
        query: Ints = np.arange(len(queries)).repeat(queries.lengths)
        lowest_rest = levels.take(query) / rests
        entry: Ints = np.flatnonzero(lowest_rest <= 1 + _SLACK)
        word = queries.word.take(entry)
        start, count = self._first_block[word], self._n_blocks[word, _step_of(lowest_rest[entry])]
        kept = count > 0
        return entry[kept], query.take(entry[kept]), start[kept], count[kept]

    def _guess(self, queries: Words, rests: Floats, admits: Admits) -> Floats:
        """Return each query's cosine to a row that is probably its best, or 0 if none is found."""
        highest, signatures = rests.take(queries.offsets[:-1]), _signatures(queries)
        best, is_open = np.zeros(len(queries)), np.ones(len(queries), bool)
        for level, good_enough in _GUESSES:
            levels = np.where(is_open, level * highest, np.inf)
            _, query, start, count = self._lists(queries, rests, levels)
            asked, guesses = query[changes(query)], [np.empty(0, np.int64)]
            for lists, chosen, totals in _chunks(query, count):
                row = self._row.take(positions_in_runs(start[lists], count[lists]), 0).ravel()
                differing = quick_take(self._signatures, row)
                differing ^= signatures.take(chosen).repeat(totals)
                keys = np.bitwise_count(differing).astype(np.int64) << 32 | row
                guesses.append(np.minimum.reduceat(keys, offsets_of(totals)[:-1]) & 0xFFFFFFFF)
            guess = np.concatenate(guesses)
            cosines = dot_products(queries, asked, self._rows, guess) * admits(asked, guess)
            best[asked] = np.maximum(best[asked], cosines)
            is_open = best < good_enough * highest
        return best

    def _reaching(
        self, query: Ints, weight: Floats, start: Ints, count: Ints, needed: Floats
    ) -> tuple[Ints, Ints]:
        """Return each (query, row) whose products in these lists add up to `needed[query]`."""
        keys: list[Ints] = [np.empty(0, np.int64)]
        for lists, chosen, totals in _chunks(query, count):
            blocks = positions_in_runs(start[lists], count[lists])
            row, product = self._row.take(blocks, 0).ravel(), self._weight.take(blocks, 0).ravel()
            product *= weight[lists].repeat(count[lists] * _BLOCK)
            cell = (chosen * 40503).repeat(totals)  # An odd factor spreads the queries' cells.
            cell += row
            cell &= _CELLS - 1
            sums = np.zeros(_CELLS, np.float32)
            np.add.at(sums, cell, product)
            kept = np.flatnonzero(quick_take(sums, cell) >= needed.take(chosen).repeat(totals))
            owner = chosen.repeat(np.diff(kept.searchsorted(offsets_of(totals))))
            # One integer holds the query, the row, and the product rounded up to 16 bits.
            rounded_up = (product.take(kept) * 65000).astype(np.int64) + 1
            pair: Ints = (owner << 32) + row.take(kept)
            keys.append((pair << 16) + rounded_up)
        # Adding up again, by pair this time, removes the pairs that passed only by a collision.
        ordered = np.sort(np.concatenate(keys))
        firsts = np.flatnonzero(changes(ordered >> 16))
        pair = ordered.take(firsts) >> 16
        pair = pair[np.add.reduceat(ordered & 0xFFFF, firsts) >= (65000 * needed).take(pair >> 32)]
        return pair >> 32, pair & 0xFFFFFFFF


def _chunks(query: Ints, count: Ints) -> list[tuple[slice, Ints, Ints]]:
    """Split the lists between queries. Return (lists, their queries, each query's postings)."""
    firsts = np.flatnonzero(changes(query))
    totals, bounds = np.add.reduceat(count, firsts) * np.intp(_BLOCK), np.append(firsts, len(query))
    return [
        (slice(bounds[part.start], bounds[part.stop]), query.take(firsts[part]), totals[part])
        for part in slices_by_load(totals, _POSTINGS_AT_ONCE)
    ]


def _rests(words: Words, weight: Floats) -> Floats:
    """Return a little more than the norm of each entry's row, from that entry on."""
    squares = np.zeros(len(weight) + 1)
    np.square(weight, out=squares[1:])
    squares.cumsum(out=squares)
    rests: Floats = squares.take(words.offsets[1:]).repeat(words.lengths)
    rests -= squares[:-1]
    rests += _SLACK / 100
    return np.sqrt(rests, out=rests)


def _step_of(rests: Floats) -> Ints:
    """Return 0 for the largest rests, up to `_STEPS - 1` for the smallest."""
    steps: Ints = _STEPS - 1 - np.minimum((rests * _STEPS).astype(np.int8), _STEPS - 1)
    return steps


def _signatures(words: Words) -> Ints:
    """Return 64 bits for each row, with one set for each word. Similar rows differ in few bits."""
    bits = np.uint64(1) << (words.word & 63).astype(np.uint8)
    return np.asarray(np.bitwise_or.reduceat(bits, words.offsets[:-1]))
