"""A search and a target together: answers for any queries, under any number of rules at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, by_load, by_value, unique_keys
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies, Rows
from knn_cli.voting import local
from knn_cli.voting.answers import Answers, Detail, of_true_classes, ranked
from knn_cli.voting.kriging import kriged
from knn_cli.voting.running import RunningVotes
from knn_cli.voting.votes import ClassTarget, LeftOutRows, NeighborVotes, NumberTarget, VoteRule

# Up to this many queries, looking for equal ones costs more than it saves.
_FEW_QUERIES = 200
# Votes counted at once, where copies of a row have many labels.
_MAX_VOTES = 1 << 18
# Running sums pay from this mean k of a sweep. They take memory for every class.
_MIN_RUNNING_K, _MAX_RUNNING_CLASSES = 20, 32


class Voter:
    def __init__(
        self,
        index: Index[Any],
        target: Floats,
        n_classes: int | None,
        class_sizes: Ints | None = None,
    ) -> None:
        self.index = index
        self.target: ClassTarget | NumberTarget = (
            NumberTarget(target, index.copies)
            if n_classes is None
            else ClassTarget(target, n_classes, index.copies, class_sizes)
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
        voters_and_rules: Sequence[tuple[Voter, VoteRule]],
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
        voters_and_rules = [(self, rule) for rule in rules]
        queries = self.index.distinct.take(left_out.row)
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
        voters_and_rules: Sequence[tuple[Voter, VoteRule]],
        detail: Detail,
        truth: Ints | None,
        left_out: LeftOutRows | None,
        also_with_itself: bool,
    ) -> list[Answers]:
        voters, rules = zip(*voters_and_rules)
        largest_k = max(rule.k for rule in rules)
        needs_queries = any(rule.local_linear or rule.kriging for rule in rules)
        sweeps = self._sweeps(rules, detail) if set(voters) == {self} else []
        swept = {place for sweep in sweeps for place in sweep}
        largest_first = sorted(set(range(len(rules))) - swept, key=lambda place: -rules[place].k)

        def every_rule(
            found: Neighbors, block: Ints, left_out: LeftOutRows | None, k: int
        ) -> list[Answers]:
            """`found` has been cut to the `k` nearest."""
            answers: dict[int, Answers] = {}
            for sweep in sweeps:
                own_rules = [rules[place] for place in sweep]
                answers |= zip(sweep, self._for_each_k(found, own_rules, left_out, detail))
            mine = queries.take(block) if needs_queries else None
            for place in largest_first:
                rule, voter = rules[place], voters[place]
                found, k = found if rule.k == k else found.nearest(rule.k), rule.k
                answers[place] = voter.decide(
                    self.votes_of(found, rule, mine, left_out), rule, detail
                )
            in_order = [answers[place] for place in range(len(rules))]
            if truth is None:
                return in_order
            own_truth, n_rows = truth.take(block), copies.counts.take(block)
            if detail == "ranking":
                return [ranked(each, own_truth, n_rows) for each in in_order]
            return [of_true_classes(each, own_truth) for each in in_order]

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

    def _sweeps(self, rules: Sequence[VoteRule], detail: Detail) -> list[list[int]]:
        """The places of rules that differ only in k, and are enough to repay running sums."""
        alike: dict[tuple[Any, ...], list[int]] = {}
        for place, rule in enumerate(rules):
            if rule.allows_running_sums and detail != "spread":
                alike.setdefault(tuple(vars(replace(rule, k=0)).values()), []).append(place)
        n_classes = self.target.n_classes if isinstance(self.target, ClassTarget) else 1
        if n_classes > _MAX_RUNNING_CLASSES:
            return []
        least_mean_k = max(_MIN_RUNNING_K, 4 * n_classes)
        return [
            places
            for places in alike.values()
            if len(places) > 4 * n_classes
            and sum(rules[p].k for p in places) > least_mean_k * len(places)
        ]

    def _for_each_k(
        self, found: Neighbors, rules: list[VoteRule], left_out: LeftOutRows | None, detail: Detail
    ) -> list[Answers]:
        running = RunningVotes(found, [rule.k for rule in rules], rules[0], left_out)
        if isinstance(self.target, NumberTarget):
            answers = Answers(running.means(self.target.means(found, left_out)))
        else:
            votes = running.by_class(self.target)
            answers = _decided(self.target.of_classes, votes, rules[0], detail)
        if detail != "confidence":
            answers = replace(answers, has_copy=_has_copy(found).take(running.query))
        return answers.in_runs(found.n_queries)

    def _in_parts(self, found: Neighbors, block: Ints) -> Iterator[tuple[Neighbors, Ints]]:
        """A block's lists and queries, in parts whose votes fit in memory."""
        n_votes = (
            self.target.n_labels_among(found) if isinstance(self.target, ClassTarget) else None
        )
        if n_votes is None or n_votes.sum() <= _MAX_VOTES:
            yield found, block
            return
        for part in by_load(n_votes, _MAX_VOTES):
            chosen = np.zeros(len(block), bool)
            chosen[part] = True
            yield found.of_queries(chosen), block[part]

    def decide(self, votes: NeighborVotes, rule: VoteRule, detail: Detail) -> Answers:
        answers = _decided(self.target, votes, rule, detail)
        return (
            answers
            if detail == "confidence"
            else replace(answers, has_copy=_has_copy(votes.voters))
        )


def _has_copy(voters: Neighbors) -> Bools:
    has_copy: Bools = voters.distance.take(voters.offsets[:-1]) == 0
    return has_copy


def _decided(
    target: ClassTarget | NumberTarget, votes: NeighborVotes, rule: VoteRule, detail: Detail
) -> Answers:
    voters = votes.voters
    more: dict[str, Any] = {}
    if isinstance(target, NumberTarget):
        if detail == "spread":
            more["mean_distance"] = votes.mean(voters.distance, votes.unweighted)
            more["deviation"] = target.deviation(votes)
        return Answers(target.decide(votes, rule), **more)
    tally, winner = target.decide(votes, rule)
    if detail != "answer":
        more["confidence"] = tally.share.take(winner)
    if detail in ("ranking", "shares", "spread"):
        more["tally"] = tally
    if detail == "ranking" and rule.smoothing:
        more["tally"] = tally.with_every_class(voters.n_queries, target.n_classes, rule.smoothing)
    if detail == "spread":
        more["farthest"] = voters.kth_distance(rule.k)
        more["class_distance"] = target.mean_distances(votes)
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
    for _, chosen in by_value(np.log2(left_out.count).astype(int)):
        yield chosen, int(left_out.count.take(chosen).max())
