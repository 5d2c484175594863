"""What a vote gives for each query."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of, runs, slices
from knn_cli.plain_data import plain_data
from knn_cli.voting.ranking import ShareCounts
from knn_cli.voting.votes import Tally

# How much is kept: the answer alone; its confidence too; what scores need of the shares; every
# class's share; or all that an interval needs.
Detail = Literal["answer", "confidence", "ranking", "shares", "spread"]
_NOT_BY_QUERY = ("share_counts", "tally", "class_distance")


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

    def without_copies(self) -> Answers:
        """The answers of the queries that have no copy in training."""
        assert self.has_copy is not None
        counts = self.share_counts and self.share_counts.without_copies()
        return replace(self.take(np.flatnonzero(~self.has_copy)), share_counts=counts)

    def take(self, queries: Ints) -> Answers:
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

    def in_runs(self, size: int) -> list[Answers]:
        """The answers of each `size` queries in turn."""
        arrays, parts = self._arrays(), []
        for run in slices(len(self), size):
            own: dict[str, Any] = {name: array[run] for name, array in arrays.items()}
            if tally := self.tally:
                places = slice(*tally.query.searchsorted([run.start, run.stop]))
                own["tally"] = Tally(
                    tally.query[places] - run.start, tally.label[places], tally.share[places]
                )
            parts.append(Answers(**own))
        return parts

    def _arrays(self) -> dict[str, Any]:
        """Those with one value a query."""
        every = (
            (f.name, getattr(self, f.name)) for f in fields(self) if f.name not in _NOT_BY_QUERY
        )
        return {name: array for name, array in every if array is not None}

    @classmethod
    def joined(cls, parts: Sequence[Answers]) -> Answers:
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


def ranked(answers: Answers, truth: Ints, n_rows: Ints) -> Answers:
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


def of_true_classes(answers: Answers, truth: Ints) -> Answers:
    tally, distance = answers.tally, answers.class_distance
    assert tally is not None and distance is not None
    kept = tally.label == truth.take(tally.query)
    true = Tally(tally.query[kept], tally.label[kept], tally.share[kept])
    return replace(answers, tally=true, class_distance=distance[kept])
