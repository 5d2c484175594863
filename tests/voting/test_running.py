"""Running sums give each k the answer that it gets alone."""

import numpy as np
import pytest

from knn_cli.voting import voter as voting
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import VoteRule
from tests.search.test_promise import plain_index


@pytest.mark.parametrize("n_classes", [None, 2, 3])
@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize(
    "how", [{}, {"weights": "distance"}, {"balanced": True}, {"cutoff": (1, 0.3)}], ids=str
)
def test_every_k(monkeypatch, n_classes, decimals, how):
    rng, swept, running = np.random.default_rng(0), [], voting.RunningVotes
    monkeypatch.setattr(voting, "RunningVotes", lambda *given: swept.append(1) or running(*given))
    rows = rng.normal(size=(300, 2)).round(decimals)
    target = rng.normal(size=300) if n_classes is None else rng.integers(0, n_classes, 300)
    voter, rules = (
        Voter(plain_index(rows), target, n_classes),
        [VoteRule(k, **how) for k in range(1, 90, 3)],
    )
    together = voter.leave_one_out(rules, "shares", also_with_itself=True)
    assert swept
    for place, rule in enumerate(rules):
        alone = voter.leave_one_out([rule], "shares", also_with_itself=True)
        for found, expected in zip(together[place :: len(rules)], alone):
            np.testing.assert_allclose(found.value, expected.value, rtol=0, atol=1e-13)
            np.testing.assert_array_equal(found.has_copy, expected.has_copy)
            if n_classes:
                shares = (each.tally.dense(300, n_classes) for each in (found, expected))
                np.testing.assert_allclose(*shares, atol=1e-13)
