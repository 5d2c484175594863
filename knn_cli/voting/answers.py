"""The results of a vote, for many queries at once."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, offsets_of, runs, slices
from knn_cli.plain_data import plain_data
from knn_cli.voting.ranking import ShareCounts
from knn_cli.voting.targets import Tally

# How much a vote keeps, since more takes more time and memory:
#   "answer"      the prediction alone
#   "confidence"  the prediction and the winning class's share
#   "ranking"     those, and what ROC AUC and other scores need of the shares
#   "shares"      the prediction, its confidence, and every class's share
#   "spread"      everything that an interval or a label set needs
# All but "confidence" also keep `has_copy`.
Detail = Literal["answer", "confidence", "ranking", "shares", "spread"]
_NOT_BY_QUERY = ("share_counts", "tally", "class_distance")


@plain_data
class Answers:
    """Predictions, and whatever else the `Detail` asked for. The other fields are None.

    An array has one value for each query, unless its comment says otherwise.
    """

    value: Array  # The predicted class code or number.
    confidence: Floats | None = None  # The winning class's share of the vote.
    has_copy: Bools | None = None  # Whether a voter is at distance 0.
    farthest: Floats | None = None  # The distance to the k-th neighbour.
    mean_distance: Floats | None = None  # The voters' mean distance.
    deviation: Floats | None = None  # The standard deviation of the voters' targets.
    true_share: Floats | None = None  # The true class's share of the vote.
    squared_shares: Floats | None = None  # The sum of the squares of all the classes' shares.
    share_counts: ShareCounts | None = None  # These count all the queries together.
    tally: Tally | None = None
    class_distance: Floats | None = None  # The voters' mean distance, for each share in the tally.
    # How many rows each query had, up to k. It is set only under conditions. Where it is 0 the
    # query is *unanswered*, and its other values mean nothing.
    n_neighbors: Ints | None = None

    def __len__(self) -> int:
        return len(self.value)

    @property
    def is_answered(self) -> Bools:
        return np.ones(len(self), bool) if self.n_neighbors is None else self.n_neighbors > 0

    def answered(self) -> Answers:
        """Return the answers of only the queries that had a neighbour."""
        return self if self.n_neighbors is None else self.take(np.flatnonzero(self.n_neighbors))

    def without_copies(self) -> Answers:
        """Return the answers of the queries that have no copy among the training rows."""
        assert self.has_copy is not None
        counts = None if self.share_counts is None else self.share_counts.without_copies()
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

    def split(self, size: int) -> list[Answers]:
        """Split the answers into consecutive parts of `size` queries.

        The parts have no `class_distance` or `share_counts`.
        """
        arrays, parts = self._arrays(), []
        for run in slices(len(self), size):
            sliced: dict[str, Any] = {name: array[run] for name, array in arrays.items()}
            if tally := self.tally:
                start, stop = tally.query.searchsorted([run.start, run.stop])
                places = slice(start, stop)
                sliced["tally"] = Tally(
                    tally.query[places] - run.start, tally.label[places], tally.share[places]
                )
            parts.append(Answers(**sliced))
        return parts

    def _arrays(self) -> dict[str, Any]:
        """Return the fields that are set and have one value for each query, by name."""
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
            name: np.concatenate([part_arrays[name] for part_arrays in arrays])
            for name in arrays[0]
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


def with_ranking(answers: Answers, truth: Ints, n_rows: Ints) -> Answers:
    """Return the answers with their tally reduced to what the scores need.

    Each answer stands for `n_rows` equal queries. An unanswered one is not counted.
    """
    tally = answers.tally
    assert tally is not None and answers.has_copy is not None
    is_true = tally.label == truth.take(tally.query)
    return replace(
        answers,
        true_share=np.bincount(tally.query, tally.share * is_true),
        squared_shares=np.bincount(tally.query, tally.share**2),
        share_counts=ShareCounts.of(tally, n_rows * answers.is_answered, answers.has_copy),
        tally=None,
    )


def with_true_classes_only(answers: Answers, truth: Ints) -> Answers:
    """Return the answers with only each query's true class left in the tally."""
    tally, distance = answers.tally, answers.class_distance
    assert tally is not None and distance is not None
    kept = tally.label == truth.take(tally.query)
    true_tally = Tally(tally.query[kept], tally.label[kept], tally.share[kept])
    return replace(answers, tally=true_tally, class_distance=distance[kept])
