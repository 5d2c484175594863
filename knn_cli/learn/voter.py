"""A search and a target together: answers for any queries, under any number of rules at once."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, by_load, offsets_of, runs, unique_keys
from knn_cli.learn import local
from knn_cli.learn.ranking import ShareCounts
from knn_cli.learn.votes import (
    ClassTarget,
    LeftOutRows,
    NeighborVotes,
    NumberTarget,
    Tally,
    VoteRule,
)
from knn_cli.plain_data import plain_data
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies, Rows

# How much is kept: the answer alone; its confidence too; what scores need of the shares; every
# class's share; or all that an interval needs.
Detail = Literal["answer", "confidence", "ranking", "shares", "spread"]

# Up to this many queries, looking for equal ones costs more than it saves.
_FEW_QUERIES = 200
# Votes counted at once, where copies of a row have many labels.
_MOST_VOTES = 1 << 18


@plain_data
class Answers:
    """Each array has one value a query, and is None unless it was asked for."""

    value: Floats  # A label's number, or a number.
    confidence: Floats | None = None
    has_copy: Bools | None = None  # Whether a voter is at distance 0.
    farthest: Floats | None = None
    mean_distance: Floats | None = None
    deviation: Floats | None = None
    true_share: Floats | None = None  # The true class's share of the vote.
    squared_shares: Floats | None = None  # The sum over the classes.
    share_counts: ShareCounts | None = None  # Of all the queries together.
    tally: Tally | None = None
    class_distance: Floats | None = None  # The voters' mean distance, for each place in the tally.

    def __len__(self) -> int:
        return len(self.value)

    def without_copies(self) -> "Answers":
        """The answers of the queries that have no copy in training."""
        assert self.has_copy is not None
        counts = self.share_counts and self.share_counts.without_copies()
        return replace(self.take(np.flatnonzero(~self.has_copy)), share_counts=counts)

    def take(self, queries: Ints) -> "Answers":
        taken: dict[str, Any] = {
            name: array.take(queries) for name, array in self._arrays().items()
        }
        if self.tally is None:
            return Answers(**taken, share_counts=self.share_counts)
        counts = np.bincount(self.tally.query, minlength=len(self))
        query, place = runs(offsets_of(counts).take(queries), counts.take(queries))
        tally = Tally(query, self.tally.label.take(place), self.tally.share.take(place))
        distance = None if self.class_distance is None else self.class_distance.take(place)
        return Answers(**taken, tally=tally, class_distance=distance)

    def _arrays(self) -> dict[str, Any]:
        every = ((field.name, getattr(self, field.name)) for field in fields(self)[:-3])
        return {name: array for name, array in every if array is not None}

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        if len(parts) == 1:
            return parts[0]
        arrays = [part._arrays() for part in parts]
        whole: dict[str, Any] = {
            name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]
        }
        if counts := [part.share_counts for part in parts if part.share_counts]:
            whole["share_counts"] = ShareCounts.joined(counts)
        tallies = [part.tally for part in parts if part.tally]
        if not tallies:
            return cls(**whole)
        starts = offsets_of(np.array([len(part) for part in parts]))
        tally = Tally(
            np.concatenate([tally.query + start for tally, start in zip(tallies, starts)]),
            np.concatenate([tally.label for tally in tallies]),
            np.concatenate([tally.share for tally in tallies]),
        )
        distances = [part.class_distance for part in parts if part.class_distance is not None]
        return cls(
            **whole, tally=tally, class_distance=np.concatenate(distances) if distances else None
        )


class Voter:
    def __init__(self, index: Index[Any], target: Floats, n_classes: int | None) -> None:
        self.index = index
        self.target: ClassTarget | NumberTarget = (
            NumberTarget(target, index.copies)
            if n_classes is None
            else ClassTarget(target, n_classes, index.copies)
        )

    def __len__(self) -> int:
        return len(self.index.copies.of_row)

    def answer(
        self, queries: Rows, rules: Sequence[VoteRule], detail: Detail, truth: Ints | None = None
    ) -> list[Answers]:
        """One search serves every rule.

        Given each query's true class, a "ranking" or a "spread" keeps only what bears on that.
        """
        return self.answer_all([(self, rule) for rule in rules], queries, detail, truth)

    def answer_all(
        self,
        voters_and_rules: Sequence[tuple["Voter", VoteRule]],
        queries: Rows,
        detail: Detail,
        truth: Ints | None = None,
    ) -> list[Answers]:
        """One search also serves other targets on the same index. Equal queries are asked once."""
        copies = queries.copies() if len(queries) > _FEW_QUERIES else Copies.none(len(queries))
        truth = truth if self._uses_truth(detail) else None
        if copies.any:
            copies = copies if truth is None else _equal_in(copies.of_row, truth)
            queries = queries.take(copies.first)
        truth = None if truth is None else truth.take(copies.first)
        return self._answer(queries, copies, voters_and_rules, detail, truth, None, False)

    def leave_one_out(
        self,
        rules: Sequence[VoteRule],
        detail: Detail,
        rows: Ints | None = None,
        also_with_itself: bool = False,
        repeats: Ints | None = None,
    ) -> list[Answers]:
        """The answer for each training row, or each of `rows`, from the others.

        Rows with equal `repeats` are left out together. With `also_with_itself`, the answers with
        the row itself voting follow, from the same search.
        """
        counts = np.ones(len(self), int) if repeats is None else np.bincount(repeats).take(repeats)
        left_out = LeftOutRows(self.index.copies.of_row, self.target.values, counts)
        left_out = left_out if rows is None else left_out.take(rows)
        copies = Copies.none(len(left_out.row))
        if self.index.copies.any:
            copies = _equal_in(left_out.row, left_out.target, left_out.count)
            left_out = left_out.take(copies.first)
        voters_and_rules, queries = (
            [(self, rule) for rule in rules],
            self.index.distinct.take(left_out.row),
        )
        truth = left_out.target if self._uses_truth(detail) else None
        return self._answer(
            queries, copies, voters_and_rules, detail, truth, left_out, also_with_itself
        )

    def _uses_truth(self, detail: Detail) -> bool:
        return detail in ("ranking", "spread") and isinstance(self.target, ClassTarget)

    def votes_of(
        self, voters: Neighbors, rule: VoteRule, queries: Any, left_out: LeftOutRows | None
    ) -> NeighborVotes:
        """`queries` are those that the voters belong to; only a plane or kriging needs them."""
        votes = NeighborVotes.of(voters, rule, left_out)
        if rule.kriging is not None:
            from knn_cli.learn.kriging.weights import kriged

            return kriged(votes, queries, self.index.distinct, *rule.kriging, rule.k)
        if not rule.local_linear:
            return votes
        places = local.coordinates(self.index.metric.geometry, queries)
        return local.tilted(votes, places, self._coordinates, isinstance(self.target, ClassTarget))

    @cached_property
    def _coordinates(self) -> Floats:
        return local.coordinates(self.index.metric.geometry, self.index.distinct)

    def _answer(
        self,
        queries: Rows,
        copies: Copies,
        voters_and_rules: Sequence[tuple["Voter", VoteRule]],
        detail: Detail,
        truth: Ints | None,
        left_out: LeftOutRows | None,
        also_with_itself: bool,
    ) -> list[Answers]:
        voters, rules = zip(*voters_and_rules)
        largest_first = sorted(range(len(rules)), key=lambda place: -rules[place].k)
        largest_k = rules[largest_first[0]].k
        needs_queries = any(rule.local_linear or rule.kriging for rule in rules)

        def every_rule(
            found: Neighbors, block: Ints, left_out: LeftOutRows | None, k: int
        ) -> list[Answers]:
            """`found` has been cut to the `k` nearest."""
            answers = {}
            mine = queries.take(block) if needs_queries else None
            for place in largest_first:
                rule = rules[place]
                found, k = found if rule.k == k else found.nearest(rule.k), rule.k
                answer = voters[place].decide(
                    self.votes_of(found, rule, mine, left_out), rule, detail
                )
                if truth is not None and detail == "ranking":
                    answer = _ranked(answer, truth.take(block), copies.counts.take(block))
                elif truth is not None:
                    answer = _of_true_classes(answer, truth.take(block))
                answers[place] = answer
            return [answers[place] for place in range(len(rules))]

        def answered(found: Neighbors, block: Ints, searched: int) -> list[Answers]:
            if left_out is None:
                return every_rule(found, block, None, searched)
            mine = left_out.take(block)
            rest = found.without(mine.row, mine.count)
            answers = every_rule(rest, block, mine, searched - int(mine.count.min()))
            return answers + (every_rule(found, block, None, searched) if also_with_itself else [])

        def search(chosen: Ints, searched: int) -> list[tuple[Ints, list[Answers]]]:
            def reduce(found: Neighbors, block: Ints) -> list[tuple[Ints, list[Answers]]]:
                parts = self._in_parts(found, chosen.take(block))
                return [(part, answered(lists, part, searched)) for lists, part in parts]

            asked = queries if len(chosen) == len(queries) else queries.take(chosen)
            return [each for _, parts in self.index.map(asked, searched, reduce) for each in parts]

        blocks = []
        for chosen, n_left_out in _by_rows_left_out(left_out, len(queries)):
            blocks += search(chosen, largest_k + n_left_out)
        place = np.empty(len(queries), np.intp)
        place[np.concatenate([block for block, _ in blocks])] = np.arange(len(queries))
        place = place.take(copies.of_row)
        by_rule = zip(*(answers for _, answers in blocks))
        return [Answers.joined(parts).take(place) for parts in by_rule]

    def _in_parts(self, found: Neighbors, block: Ints) -> Iterator[tuple[Neighbors, Ints]]:
        """A block's lists and queries, in parts whose votes fit in memory."""
        n_votes = (
            self.target.n_labels_among(found) if isinstance(self.target, ClassTarget) else None
        )
        if n_votes is None or n_votes.sum() <= _MOST_VOTES:
            yield found, block
            return
        for part in by_load(n_votes, _MOST_VOTES):
            chosen = np.zeros(len(block), bool)
            chosen[part] = True
            yield found.of_queries(chosen), block[part]

    def decide(self, votes: NeighborVotes, rule: VoteRule, detail: Detail) -> Answers:
        voters = votes.voters
        more: dict[str, Any] = {}
        if detail != "confidence":
            more["has_copy"] = voters.distance.take(voters.offsets[:-1]) == 0
        if isinstance(self.target, NumberTarget):
            if detail == "spread":
                more["mean_distance"] = votes.mean(voters.distance, votes.unweighted)
                more["deviation"] = self.target.deviation(votes)
            return Answers(self.target.decide(votes, rule), **more)
        tally, winner = self.target.decide(votes, rule)
        if detail != "answer":
            more["confidence"] = tally.share.take(winner)
        if detail in ("ranking", "shares", "spread"):
            more["tally"] = tally
        if detail == "spread":
            more["farthest"] = voters.kth_distance(rule.k)
            more["class_distance"] = self.target.mean_distances(votes)
        return Answers(tally.label.take(winner).astype(np.int32), **more)


def _equal_in(rows: Ints, *others: Floats) -> Copies:
    """Which queries are the same distinct row, and agree in all the `others` too."""
    place = rows
    for values in others:
        codes = np.unique(values, return_inverse=True)[1]
        place = unique_keys(place * (codes.max() + 1) + codes)[1]
    first = np.empty(place.max() + 1, np.intp)
    first[place] = np.arange(len(place))
    return Copies(first, place)


def _by_rows_left_out(left_out: LeftOutRows | None, n_queries: int) -> Iterator[tuple[Ints, int]]:
    """Sets of queries, each with the most rows that one of them leaves out.

    A search must reach past those rows, so a much-repeated record is searched apart from the rest.
    """
    if left_out is None or left_out.count.max() == 1:
        yield np.arange(n_queries), 0 if left_out is None else 1
        return
    size_class = np.log2(left_out.count).astype(int)
    for size in np.flatnonzero(np.bincount(size_class)).tolist():
        chosen = np.flatnonzero(size_class == size)
        yield chosen, int(left_out.count.take(chosen).max())


def _ranked(answers: Answers, truth: Ints, n_rows: Ints) -> Answers:
    """The answers with only what scores need of their tally. Each stands for `n_rows` rows."""
    tally = answers.tally
    assert tally is not None and answers.has_copy is not None
    is_true = tally.label == truth.take(tally.query)
    return replace(
        answers,
        true_share=np.bincount(tally.query, tally.share * is_true),
        squared_shares=np.bincount(tally.query, tally.share**2),
        share_counts=ShareCounts.of(tally, n_rows, answers.has_copy),
        tally=None,
    )


def _of_true_classes(answers: Answers, truth: Ints) -> Answers:
    tally, distance = answers.tally, answers.class_distance
    assert tally is not None and distance is not None
    kept = tally.label == truth.take(tally.query)
    true = Tally(tally.query[kept], tally.label[kept], tally.share[kept])
    return replace(answers, tally=true, class_distance=distance[kept])
