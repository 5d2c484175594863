"""Answering queries: one search for their neighbours, and then a vote under each of some rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, positions_by_key, slices_by_load, unique_keys
from knn_cli.runtime.workers import serial_blas
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Copies, Rows
from knn_cli.voting import local
from knn_cli.voting.answers import Answers, Detail, with_ranking, with_true_classes_only
from knn_cli.voting.kriging import kriging_votes
from knn_cli.voting.running import RunningVotes
from knn_cli.voting.targets import ClassTarget, NumberTarget
from knn_cli.voting.votes import LeftOutRows, NeighborVotes, VoteRule

# With no more queries than this, looking for equal ones costs more than it saves.
_FEW_QUERIES = 200
# Where the copies of a row have many labels, only about this many votes are counted at once.
_MAX_VOTES = 1 << 18
# Running sums are faster only for a sweep whose mean k is above the first number. They take memory
# for every class, which the second number limits.
_MIN_RUNNING_K, _MAX_RUNNING_CLASSES = 20, 32


class Voter:
    """An index of the training rows, together with their target.

    `target` holds class codes, or numbers if `n_classes` is None. If the index holds only some of
    the training rows, `class_sizes` gives the rows per class in the full set.
    """

    def __init__(
        self,
        index: Index[Any],
        target: Array,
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
        """Return the queries' answers under each rule. One search serves all the rules.

        If `truth` gives each query's true class, the "ranking" and "spread" details keep only what
        is needed to score that class, in place of the whole tally.
        """
        return self.answer_all([(self, rule) for rule in rules], queries, detail, truth)

    def answer_all(
        self,
        voters_and_rules: Sequence[tuple[Voter, VoteRule]],
        queries: Rows,
        detail: Detail,
        truth: Ints | None = None,
    ) -> list[Answers]:
        """Return the answers for each (voter, rule), where all the voters share this one's index.

        One search serves them all, and equal queries are searched for only once.
        """
        copies = queries.copies() if len(queries) > _FEW_QUERIES else Copies.none(len(queries))
        truth = truth if self._uses_truth(detail) else None
        if copies.any:
            copies = copies if truth is None else _equal_queries(copies.of_row, truth)
            queries = queries.take(copies.first)
        truth = None if truth is None else truth.take(copies.first)
        return self._answer(
            queries, copies, voters_and_rules, detail, truth, left_out=None, also_with_itself=False
        )

    def leave_one_out(
        self,
        rules: Sequence[VoteRule],
        detail: Detail,
        rows: Ints | None = None,
        also_with_itself: bool = False,
        repeats: Ints | None = None,
    ) -> list[Answers]:
        """Return, under each rule, the answer that each training row gets from the other rows.

        `rows` limits which rows are answered. Rows with equal `repeats` are left out together. With
        `also_with_itself`, the list is twice as long: its second half has the answers with the row
        itself voting, from the same search.
        """
        counts = np.ones(len(self), int) if repeats is None else np.bincount(repeats).take(repeats)
        left_out = LeftOutRows(self.index.copies.of_row, self.target.values, counts)
        left_out = left_out if rows is None else left_out.take(rows)
        copies = Copies.none(len(left_out.row))
        if self.index.copies.any:
            copies = _equal_queries(left_out.row, left_out.target, left_out.count)
            left_out = left_out.take(copies.first)
        voters_and_rules = [(self, rule) for rule in rules]
        queries = self.index.distinct.take(left_out.row)
        truth = left_out.target if self._uses_truth(detail) else None
        return self._answer(
            queries, copies, voters_and_rules, detail, truth, left_out, also_with_itself
        )

    def with_stand_ins(self, neighbors: Neighbors, left_out: LeftOutRows | None) -> Neighbors:
        """Give an arbitrary neighbour to each query that has none, so that every vote has a voter.

        The caller must throw those queries' answers away.
        """
        alone = np.flatnonzero(np.diff(neighbors.offsets) == 0)
        if not len(alone):
            return neighbors
        own_rows = np.zeros(len(alone), np.intp) if left_out is None else left_out.row.take(alone)
        rows, places = (own_rows + 1) % len(self.index.distinct), neighbors.offsets.take(alone)
        copies = neighbors.copies
        if copies is not None:
            copies = np.insert(copies, places, self.index.copies.counts.take(rows))
        query, row = (
            np.insert(neighbors.query, places, alone),
            np.insert(neighbors.row, places, rows),
        )
        distance = np.insert(neighbors.distance, places, 1)
        return Neighbors(neighbors.n_queries, query, row, distance, copies)

    def _uses_truth(self, detail: Detail) -> bool:
        return detail in ("ranking", "spread") and isinstance(self.target, ClassTarget)

    def votes_of(
        self, voters: Neighbors, rule: VoteRule, queries: Any, left_out: LeftOutRows | None
    ) -> NeighborVotes:
        """Return the votes under the rule, adjusted by kriging or local linear regression if asked.

        `queries` are the rows whose neighbours `voters` lists. Only those two adjustments use them.
        """
        votes = NeighborVotes.of(voters, rule, left_out)
        if rule.kriging is None and not rule.local_linear:
            return votes
        # A solver rounds differently on several threads, so a lone query must get just one too.
        with serial_blas():
            if rule.kriging is not None:
                size, noise = rule.kriging
                return kriging_votes(votes, queries, self.index.distinct, size, noise, rule.k)
            query_inputs = local.regression_inputs(self.index.metric.geometry, queries)
            are_classes = isinstance(self.target, ClassTarget)
            return local.local_linear_votes(
                votes, query_inputs, self._regression_inputs, are_classes
            )

    @cached_property
    def _regression_inputs(self) -> Floats:
        return local.regression_inputs(self.index.metric.geometry, self.index.distinct)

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
        """Return the answers for each (voter, rule), with one answer for each original query.

        `queries`, `truth` and `left_out` hold one of each set of equal queries, and `copies` says
        which of them each original query is.
        """
        voters, rules = zip(*voters_and_rules)
        largest_k = max(rule.k for rule in rules)
        needs_queries = any(rule.local_linear or rule.kriging for rule in rules)
        sweeps = self._sweeps(rules, detail) if set(voters) == {self} else []
        swept = {place for sweep in sweeps for place in sweep}
        # Going from the largest k down, each rule cuts the lists that the one before it used.
        largest_first = sorted(set(range(len(rules))) - swept, key=lambda place: -rules[place].k)

        def apply_rules(
            neighbors: Neighbors, block: Ints, left_out: LeftOutRows | None, k: int
        ) -> list[Answers]:
            """Return a block's answers under each rule. `neighbors` is cut to the `k` nearest."""
            answers: dict[int, Answers] = {}
            n_neighbors = None
            if self.index.has_conditions:
                # A query need not have been among its own neighbours, so its list may be longer.
                neighbors, k = neighbors.nearest(largest_k), largest_k
                n_neighbors, neighbors = (
                    neighbors.counts(k),
                    self.with_stand_ins(neighbors, left_out),
                )
            for sweep in sweeps:
                sweep_rules = [rules[place] for place in sweep]
                answers |= zip(sweep, self._answer_sweep(neighbors, sweep_rules, left_out, detail))
            block_queries = queries.take(block) if needs_queries else None
            for place in largest_first:
                rule, voter = rules[place], voters[place]
                if rule.k != k:
                    neighbors, k = neighbors.nearest(rule.k), rule.k
                answers[place] = voter.decide(
                    self.votes_of(neighbors, rule, block_queries, left_out), rule, detail
                )
            in_order = [answers[place] for place in range(len(rules))]
            if n_neighbors is not None:
                in_order = [
                    replace(result, n_neighbors=np.minimum(n_neighbors, rule.k))
                    for result, rule in zip(in_order, rules)
                ]
            if truth is None:
                return in_order
            block_truth, n_rows = truth.take(block), copies.counts.take(block)
            if detail == "ranking":
                return [with_ranking(result, block_truth, n_rows) for result in in_order]
            return [with_true_classes_only(result, block_truth) for result in in_order]

        def answer_block(neighbors: Neighbors, block: Ints, n_searched: int) -> list[Answers]:
            if left_out is None:
                return apply_rules(neighbors, block, None, n_searched)
            block_left_out = left_out.take(block)
            others = neighbors.without(block_left_out.row, block_left_out.count)
            answers = apply_rules(
                others, block, block_left_out, n_searched - int(block_left_out.count.min())
            )
            if also_with_itself:
                answers += apply_rules(neighbors, block, None, n_searched)
            return answers

        def search(chosen: Ints, n_searched: int) -> list[tuple[Ints, list[Answers]]]:
            def reduce(neighbors: Neighbors, block: Ints) -> list[tuple[Ints, list[Answers]]]:
                parts = self._in_parts(neighbors, chosen.take(block))
                return [
                    (part, answer_block(part_neighbors, part, n_searched))
                    for part_neighbors, part in parts
                ]

            asked = queries if len(chosen) == len(queries) else queries.take(chosen)
            return [
                part for _, parts in self.index.map(asked, n_searched, reduce) for part in parts
            ]

        blocks = []
        for chosen, n_left_out in _by_rows_left_out(left_out, len(queries)):
            blocks += search(chosen, largest_k + n_left_out)
        # The blocks come in any order, so find where each original query's answer lies.
        place = np.empty(len(queries), np.intp)
        place[np.concatenate([block for block, _ in blocks])] = np.arange(len(queries))
        place = place.take(copies.of_row)
        by_rule = zip(*(answers for _, answers in blocks))
        return [Answers.joined(parts).take(place) for parts in by_rule]

    def _sweeps(self, rules: Sequence[VoteRule], detail: Detail) -> list[list[int]]:
        """Return the positions of the rules in each sweep that running sums would speed up.

        A sweep is a set of rules that differ only in k.
        """
        by_settings: dict[tuple[Any, ...], list[int]] = {}
        for place, rule in enumerate(rules):
            if rule.allows_running_sums and detail != "spread":
                by_settings.setdefault(tuple(vars(replace(rule, k=0)).values()), []).append(place)
        n_classes = self.target.n_classes if isinstance(self.target, ClassTarget) else 1
        if n_classes > _MAX_RUNNING_CLASSES:
            return []
        min_mean_k = max(_MIN_RUNNING_K, 4 * n_classes)
        return [
            places
            for places in by_settings.values()
            if len(places) > 4 * n_classes
            and sum(rules[p].k for p in places) > min_mean_k * len(places)
        ]

    def _answer_sweep(
        self,
        neighbors: Neighbors,
        rules: list[VoteRule],
        left_out: LeftOutRows | None,
        detail: Detail,
    ) -> list[Answers]:
        running = RunningVotes(neighbors, [rule.k for rule in rules], rules[0], left_out)
        if isinstance(self.target, NumberTarget):
            answers = Answers(running.means(self.target.means(neighbors, left_out)))
        else:
            votes = running.by_class(self.target)
            answers = _answers_from_votes(self.target.one_row_per_class, votes, rules[0], detail)
        if detail != "confidence":
            answers = replace(answers, has_copy=_has_copy(neighbors).take(running.query))
        return answers.split(neighbors.n_queries)

    def _in_parts(self, neighbors: Neighbors, block: Ints) -> Iterator[tuple[Neighbors, Ints]]:
        """Yield a block's neighbours and queries in parts whose votes fit in memory."""
        n_votes = self.target.max_terms(neighbors) if isinstance(self.target, ClassTarget) else None
        if n_votes is None or n_votes.sum() <= _MAX_VOTES:
            yield neighbors, block
            return
        for part in slices_by_load(n_votes, _MAX_VOTES):
            chosen = np.zeros(len(block), bool)
            chosen[part] = True
            yield neighbors.of_queries(chosen), block[part]

    def decide(self, votes: NeighborVotes, rule: VoteRule, detail: Detail) -> Answers:
        answers = _answers_from_votes(self.target, votes, rule, detail)
        if detail == "confidence":
            return answers
        return replace(answers, has_copy=_has_copy(votes.voters))


def _has_copy(voters: Neighbors) -> Bools:
    has_copy: Bools = voters.distance.take(voters.offsets[:-1]) == 0
    return has_copy


def _answers_from_votes(
    target: ClassTarget | NumberTarget, votes: NeighborVotes, rule: VoteRule, detail: Detail
) -> Answers:
    voters = votes.voters
    details: dict[str, Any] = {}
    if isinstance(target, NumberTarget):
        if detail == "spread":
            details["mean_distance"] = votes.mean(voters.distance, votes.unweighted)
            details["deviation"] = target.deviation(votes)
        return Answers(target.decide(votes, rule), **details)
    tally, winner = target.decide(votes, rule)
    if detail != "answer":
        details["confidence"] = tally.share.take(winner)
    if detail in ("ranking", "shares", "spread"):
        details["tally"] = tally
    if detail == "ranking" and rule.smoothing:
        details["tally"] = tally.with_every_class(
            voters.n_queries, target.n_classes, rule.smoothing
        )
    if detail == "spread":
        details["farthest"] = voters.reach(rule.k)
        details["class_distance"] = target.mean_distances(votes)
    return Answers(tally.label.take(winner).astype(np.int32), **details)


def _equal_queries(rows: Ints, *others: Array) -> Copies:
    """Return which queries are equal: the same distinct row, and alike in all the `others`."""
    place = rows
    for values in others:
        codes = np.unique(values, return_inverse=True)[1]
        place = unique_keys(place * (codes.max() + 1) + codes)[1]
    first = np.empty(place.max() + 1, np.intp)
    first[place] = np.arange(len(place))
    return Copies(first, place)


def _by_rows_left_out(left_out: LeftOutRows | None, n_queries: int) -> Iterator[tuple[Ints, int]]:
    """Yield sets of queries, each with the largest number of rows that one of them leaves out.

    A search must find that many rows beyond k. So an observation with many repeats is searched
    apart from the rest, where it would lengthen every list.
    """
    if left_out is None or left_out.count.max() == 1:
        yield np.arange(n_queries), 0 if left_out is None else 1
        return
    for _, chosen in positions_by_key(np.log2(left_out.count).astype(int)):
        yield chosen, int(left_out.count.take(chosen).max())
