"""A search and a target together: answers for any queries, under any number of rules at once."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any, Literal

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of, runs, unique_keys
from knn_cli.frozen import frozen
from knn_cli.learn import local
from knn_cli.learn.votes import Ballot, Classes, Numbers, Own, Rule, Tally
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies, Rows

# How much is kept: the answer alone; its confidence too; every class's share; or all that an
# interval needs.
Detail = Literal["answer", "confidence", "shares", "spread"]

# So few queries are quicker answered than compared.
_FEW_QUERIES = 200

Poll = tuple["Voter", Rule]


@frozen
class Answers:
    """Each array has one value a query, and is None unless it was asked for."""

    value: Floats  # A label's number, or a number.
    confidence: Floats | None = None
    has_copy: Bools | None = None  # Whether a voter is at distance 0.
    farthest: Floats | None = None
    mean_distance: Floats | None = None
    deviation: Floats | None = None
    tally: Tally | None = None
    class_distance: Floats | None = None  # The voters' mean distance, for each place in the tally.

    def __len__(self) -> int:
        return len(self.value)

    def take(self, queries: Ints) -> "Answers":
        taken: dict[str, Any] = {
            name: array.take(queries) for name, array in self._arrays().items()
        }
        if self.tally is None:
            return Answers(**taken)
        counts = np.bincount(self.tally.query, minlength=len(self))
        query, place = runs(offsets_of(counts).take(queries), counts.take(queries))
        tally = Tally(query, self.tally.label.take(place), self.tally.share.take(place))
        distance = None if self.class_distance is None else self.class_distance.take(place)
        return Answers(**taken, tally=tally, class_distance=distance)

    def _arrays(self) -> dict[str, Any]:
        every = ((field.name, getattr(self, field.name)) for field in fields(self)[:-2])
        return {name: array for name, array in every if array is not None}

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        if len(parts) == 1:
            return parts[0]
        arrays = [part._arrays() for part in parts]
        whole: dict[str, Any] = {
            name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]
        }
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
        self.target: Classes | Numbers = (
            Numbers(target, index.copies)
            if n_classes is None
            else Classes(target, n_classes, index.copies)
        )

    def __len__(self) -> int:
        return len(self.index.copies.of_row)

    def answer(self, queries: Rows, rules: Sequence[Rule], detail: Detail) -> list[Answers]:
        """One search serves every rule."""
        return self.answer_all([(self, rule) for rule in rules], queries, detail)

    def answer_all(self, polls: Sequence[Poll], queries: Rows, detail: Detail) -> list[Answers]:
        """One search also serves other targets on the same index. Equal queries are asked once."""
        copies = queries.copies() if len(queries) > _FEW_QUERIES else Copies.none(len(queries))
        if copies.any:
            queries = queries.take(copies.first)
        return self._answer(queries, copies, polls, detail, None, False)

    def leave_one_out(
        self, rules: Sequence[Rule], detail: Detail, rows: Ints | None = None, and_in: bool = False
    ) -> list[Answers]:
        """The answer for each training row, or each of `rows`, from the others.

        With `and_in`, the answers with the row itself voting follow, from the same search.
        """
        own = Own(self.index.copies.of_row, self.target.values)
        own = own if rows is None else own.take(rows)
        copies = Copies.none(len(own.row))
        if self.index.copies.any:
            targets = np.unique(own.target, return_inverse=True)[1]
            place = unique_keys(own.row * (targets.max() + 1) + targets)[1]
            first = np.empty(place.max() + 1, np.intp)
            first[place] = copies.first
            copies, own = Copies(first, place), own.take(first)
        polls = [(self, rule) for rule in rules]
        return self._answer(self.index.distinct.take(own.row), copies, polls, detail, own, and_in)

    def ballot(self, voters: Neighbors, rule: Rule, queries: Any, own: Own | None) -> Ballot:
        """`queries` are those that the voters belong to; only a local plane needs them."""
        ballot = Ballot.of(voters, rule, own)
        if not rule.local_linear:
            return ballot
        places = local.coordinates(self.index.metric.geometry, queries)
        return local.tilted(ballot, places, self._coordinates, isinstance(self.target, Classes))

    @cached_property
    def _coordinates(self) -> Floats:
        return local.coordinates(self.index.metric.geometry, self.index.distinct)

    def _answer(
        self,
        queries: Rows,
        copies: Copies,
        polls: Sequence[Poll],
        detail: Detail,
        own: Own | None,
        and_in: bool,
    ) -> list[Answers]:
        voters, rules = zip(*polls)
        largest_first = sorted(range(len(rules)), key=lambda place: -rules[place].k)
        searched = max(rule.k for rule in rules) + (own is not None)
        needs_queries = any(rule.local_linear for rule in rules)

        def every_rule(found: Neighbors, block: Ints, own: Own | None, k: int) -> list[Answers]:
            answers = {}
            mine = queries.take(block) if needs_queries else None
            for place in largest_first:
                rule = rules[place]
                found, k = found if rule.k == k else found.nearest(rule.k), rule.k
                answers[place] = voters[place].decide(
                    self.ballot(found, rule, mine, own), rule, detail
                )
            return [answers[place] for place in range(len(rules))]

        def reduce(found: Neighbors, block: Ints) -> list[Answers]:
            if own is None:
                return every_rule(found, block, None, searched)
            mine = own.take(block)
            left_out = every_rule(found.without(mine.row), block, mine, searched - 1)
            return left_out + (every_rule(found, block, None, searched) if and_in else [])

        blocks = self.index.map(queries, searched, reduce)
        place = np.empty(len(queries), np.intp)
        place[np.concatenate([block for block, _ in blocks])] = np.arange(len(queries))
        place = place.take(copies.of_row)
        by_rule = zip(*(answers for _, answers in blocks))
        return [Answers.joined(parts).take(place) for parts in by_rule]

    def decide(self, ballot: Ballot, rule: Rule, detail: Detail) -> Answers:
        voters = ballot.voters
        more: dict[str, Any] = {}
        if detail != "confidence":
            more["has_copy"] = voters.distance.take(voters.offsets[:-1]) == 0
        if isinstance(self.target, Numbers):
            if detail == "spread":
                more["mean_distance"] = ballot.mean(voters.distance, ballot.shares)
                more["deviation"] = self.target.deviation(ballot)
            return Answers(self.target.decide(ballot), **more)
        tally, winner = self.target.decide(ballot, rule)
        if detail != "answer":
            more["confidence"] = tally.share.take(winner)
        if detail in ("shares", "spread"):
            more["tally"] = tally
        if detail == "spread":
            more["farthest"] = voters.kth_distance(rule.k)
            more["class_distance"] = self.target.mean_distances(ballot)
        return Answers(tally.label.take(winner).astype(np.int32), **more)
