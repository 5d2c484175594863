"""Scoring the rows of a second file as partners for the rows of a first."""

from collections import deque
from functools import cache, cached_property

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, changes, ranks_within, runs, stable_order
from knn_cli.matching.distance.one_to_one import one_to_one
from knn_cli.matching.score import candidates
from knn_cli.matching.score.evidence import Pairs, Signs, logistic, weighed
from knn_cli.matching.score.records import Records
from knn_cli.matching.score.relatives import without_relatives
from knn_cli.matching.score.weights import DEFAULT_THRESHOLD, LINK
from knn_cli.options import Search
from knn_cli.plain_data import plain_data
from knn_cli.search.listing import Listing, Wanted

# A query's *rivals* are its best few records, down to this share of the best one's cosine. Looking
# further would cost most of the search's speed, and gain little.
N_RIVALS, RIVAL_SHARE = 5, 0.85


@plain_data
class Scored:
    """Pairs of a query and a row, with a score for each."""

    pairs: Listing
    score: Floats

    def take(self, entries: Ints) -> Scored:
        return Scored(self.pairs.take(entries), self.score[entries])

    def best_first(self) -> Scored:
        """Sort by query and falling score. A tie goes to the nearer row, and then the earlier."""
        pairs = self.pairs
        return self.take(np.lexsort((pairs.row, pairs.distance, -self.score, pairs.query)))

    def top(self, k: int) -> Scored:
        """Keep each query's k best."""
        ordered = self.best_first()
        return ordered.take(np.flatnonzero(ordered.pairs.rank <= k))

    def reaching(self, threshold: float) -> Scored:
        return self.take(np.flatnonzero(self.score >= threshold))

    def plus(self, more: Scored) -> Scored:
        return Scored(Listing.joined([self.pairs, more.pairs]), np.append(self.score, more.score))


class Linker:
    """Scores pairs of records. A pair's score depends on its rivals in both files."""

    def __init__(self, records: Records, n_first_rows: int, search: Search) -> None:
        self._records, self._n_first_rows, self._search = records, n_first_rows, search
        n_queries = int(records.copies.first.searchsorted(n_first_rows))
        self._queries = candidates.searchable(records, np.arange(n_queries))
        self._rows = candidates.searchable(records, np.arange(n_queries, len(records)))
        self.rivals = candidates.close_to_best(
            records, self._queries, self._rows, N_RIVALS, RIVAL_SHARE, search
        )
        # Each record's two highest cosines among these pairs. A record is on only one side.
        sides, cosine = np.append(self.rivals.query, self.rivals.row), 1 - self.rivals.distance
        order = np.lexsort((np.tile(-cosine, 2), sides))
        sides, cosines = sides.take(order), np.tile(cosine, 2).take(order)
        self._best, self._second = np.zeros((2, len(records)))
        ranks = ranks_within(sides)
        self._best[sides[ranks == 0]] = cosines[ranks == 0]
        self._second[sides[ranks == 1]] = cosines[ranks == 1]
        self._sharing = self._how_often_shared()

    def _how_often_shared(self) -> float:
        """Return from 0 to 1 how usual it is that queries share a partner, as orders do a product.

        The evidence is the queries that clearly prefer a row, although it prefers another query.
        """
        firsts = self.rivals.take(changes(self.rivals.query))
        best = self._best.take(firsts.query)
        lead = 1 - np.maximum(self._second.take(firsts.query) / best, RIVAL_SHARE)
        clearness = best * (np.maximum(lead - 0.1, 0) / (0.9 - RIVAL_SHARE)) ** 2
        is_outdone = self._best.take(firsts.row) > best
        return min(1.0, 1.5 * float(clearness[is_outdone].sum() / (clearness.sum() + 1)))

    def signs(self, pairs: Pairs) -> Signs:
        cosine = pairs.cosine

        def lead(side: Ints) -> Floats:
            """Return how far the pair is ahead of that record's best other pair, or behind it."""
            best = self._best.take(side)
            other = np.where(cosine >= best, self._second.take(side), best)
            return np.asarray(
                (cosine - np.maximum(other, RIVAL_SHARE * cosine)) / np.maximum(best, cosine)
            )

        is_mutual = cosine >= self._best.take(pairs.right)
        return pairs.signs() | {
            "lead over other rows": lead(pairs.left),
            "lead over other queries": lead(pairs.right) * (1 - self._sharing),
            "row prefers the query": np.maximum(is_mutual, self._sharing),
        }

    def _scored(self, listing: Listing) -> Scored:
        pairs = Pairs(self._records, listing.query, listing.row, 1 - listing.distance)
        score = without_relatives(pairs, logistic(weighed(self.signs(pairs), LINK)))
        # Rounding lets equal pairs tie, and keeps the written score short.
        return Scored(listing, score.round(6))

    @cached_property
    def _scored_rivals(self) -> Scored:
        return self._scored(self.rivals)

    def best_rows(self, k: int) -> Scored:
        """Return each query's k best rows, with queries and rows numbered as in their files."""
        scored = self._scored_rivals
        if k > 1:
            wanted = Wanted(k, candidates.ANYTHING_SHARED)
            more = candidates.most_similar(
                self._records, self._queries, self._rows, wanted, self._search
            )
            n_rivals = np.bincount(self.rivals.query, minlength=len(self._records))
            scored = scored.plus(self._behind(more.take(more.rank > n_rivals[more.query])))
        return self._in_file_rows(scored.top(k), k).top(k)

    def _behind(self, pairs: Listing) -> Scored:
        """Score pairs that are no rivals, each just below its query's best rival at most."""
        rivals, highest = self._scored_rivals, np.zeros(len(self._records))
        np.maximum.at(highest, rivals.pairs.query, rivals.score - 1e-6)
        return Scored(pairs, np.minimum(self._scored(pairs).score, highest[pairs.query].round(6)))

    def _in_file_rows(self, scored: Scored, k: int) -> Scored:
        """Replace each pair of records by every copy of its query with k copies of its row."""
        copies = self._records.copies
        (starts, members), counts = copies.members, copies.counts
        pair, place = runs(starts[scored.pairs.row], np.minimum(counts[scored.pairs.row], k))
        scored, rows = scored.take(pair), members.take(place) - self._n_first_rows
        pair, place = runs(starts[scored.pairs.query], counts[scored.pairs.query])
        listing = Listing(members.take(place), rows.take(pair), scored.pairs.distance.take(pair))
        return Scored(listing, scored.score.take(pair))

    def one_to_one(self, k: int, threshold: float) -> Scored:
        """Give each query up to k rows that reach the threshold, best pair first, none twice."""
        ordered = self._scored_rivals.reaching(threshold)
        ordered = ordered.take(np.argsort(-ordered.score, kind="stable"))
        # Rows are numbered through both files here, and only those of the second get taken.
        is_free = np.ones(len(self._records.copies.of_row), bool)
        matches = Scored(Listing.empty(), np.empty(0))
        for _ in range(k):
            turn = self._one_each(ordered, is_free)
            is_free[turn.pairs.row] = False
            # A pair that is no rival scores low, so it matters only under a low threshold.
            if threshold < DEFAULT_THRESHOLD:
                more = self._leftovers(turn.pairs.query, is_free)
                turn = turn.plus(more.reaching(threshold))
                is_free[turn.pairs.row] = False
            if not len(turn.score):
                break
            matches = matches.plus(turn)
        matches = matches.take(stable_order(matches.pairs.query))
        pairs = matches.pairs
        return Scored(
            Listing(pairs.query, pairs.row - self._n_first_rows, pairs.distance), matches.score
        )

    def _one_each(self, ordered: Scored, is_free: Bools) -> Scored:
        """Take the pairs of records in order, and give each copy of a query a free row."""
        starts, members = (each.tolist() for each in self._records.copies.members)

        @cache
        def unused(record: int) -> deque[int]:
            return deque(r for r in members[starts[record] : starts[record + 1]] if is_free[r])

        pairs, taken = ordered.pairs, []
        for pair, (query, row) in enumerate(zip(pairs.query.tolist(), pairs.row.tolist())):
            while unused(query) and unused(row):
                taken.append((pair, unused(query).popleft(), unused(row).popleft()))
        chosen, queries, rows = np.array(taken, np.intp).reshape(-1, 3).T
        return Scored(Listing(queries, rows, pairs.distance[chosen]), ordered.score[chosen])

    def _leftovers(self, served: Ints, is_free: Bools) -> Scored:
        """Match the queries that are not yet served to the free rows, nearest pair first."""
        records, record_of = self._records, self._records.copies.of_row
        usable = np.flatnonzero(records.norms.take(record_of) > 0)
        asked = np.setdiff1d(usable[usable < self._n_first_rows], served)
        rows = usable[(usable >= self._n_first_rows) & is_free[usable]]
        found = one_to_one(
            candidates.search_of(records, record_of[rows], self._search),
            candidates.queries_of(records, record_of[asked]),
            np.arange(len(asked)),
            candidates.ANYTHING_SHARED,
        )
        found = Listing(asked[found.query], rows[found.row], found.distance.round(12))
        of_records = Listing(record_of[found.query], record_of[found.row], found.distance)
        return Scored(found, self._behind(of_records).score)
