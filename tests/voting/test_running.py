"""A rule gets the same answer in a sweep over many k as it gets alone."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from knn_cli.options import WEIGHTS
from knn_cli.voting import voter as voting
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import VoteRule, weigh_by
from tests.search.test_promise import plain_index

N_ROWS = 300
KS = [*range(1, 90, 3), 150, 290]


class RowWeightedRule(VoteRule):
    """A kind of weight that only `weigh` knows of, so a path that bypasses it gives other answers."""

    def weigh(self, voters, tie_shares, left_out):
        votes = super().weigh(voters, tie_shares, left_out)
        return replace(votes, weighted=votes.weighted * (1 + voters.row % 5))


RULES = {
    **{weights: VoteRule(0, weights) for weights in WEIGHTS},
    "function": VoteRule(0, weigh_by(lambda distances: 1 / (1 + distances))),
    "balanced": VoteRule(0, balanced=True),
    "balanced distance": VoteRule(0, "distance", balanced=True),
    "cutoff": VoteRule(0, cutoff=(1, 0.3)),
    "row weights": RowWeightedRule(0),
    "row weights and kernel": RowWeightedRule(0, "kernel"),
    "row weights and distance": RowWeightedRule(0, "distance"),
}
# A caller's weights may depend on k in any way, so running sums must not be used for them.
COUNTED_AFRESH = ("function",)


@pytest.mark.parametrize("n_classes", [None, 2, 3])
@pytest.mark.parametrize("decimals", [0, 1, 9])  # Rounding makes copies and ties.
@pytest.mark.parametrize("name", RULES)
def test_every_k(monkeypatch, n_classes, decimals, name):
    monkeypatch.setattr(voting, "RunningVotes", running := Mock(wraps=voting.RunningVotes))
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(N_ROWS, 2)).round(decimals)
    target = rng.normal(size=N_ROWS) if n_classes is None else rng.integers(0, n_classes, N_ROWS)
    voter = Voter(plain_index(rows), target, n_classes)
    rules = [replace(RULES[name], k=k) for k in KS]
    together = voter.leave_one_out(rules, "shares", also_with_itself=True)
    assert running.called == (name not in COUNTED_AFRESH)
    for place, rule in enumerate(rules):
        alone = voter.leave_one_out([rule], "shares", also_with_itself=True)
        for swept, expected in zip(together[place :: len(rules)], alone):
            np.testing.assert_allclose(swept.value, expected.value, rtol=0, atol=1e-13)
            np.testing.assert_array_equal(swept.has_copy, expected.has_copy)
            if n_classes:
                np.testing.assert_allclose(
                    swept.tally.dense(N_ROWS, n_classes),
                    expected.tally.dense(N_ROWS, n_classes),
                    atol=1e-13,
                )
