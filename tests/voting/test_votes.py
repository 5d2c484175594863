"""The vote, against the oracle and against cases that other tools get wrong."""

import numpy as np
import pytest

from knn_cli.options import WEIGHTS
from knn_cli.search.points import Points
from knn_cli.voting import local
from knn_cli.voting.voter import Voter
from knn_cli.voting.votes import VoteRule
from tests import oracle
from tests.conftest import write
from tests.search.test_promise import plain_index


def tied_problem(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, [3, 6, 40][seed % 3], (45, 2)).astype(float)
    n_classes = [3, 30][seed % 2]
    labels = np.unique(rng.integers(0, n_classes, len(rows)), return_inverse=True)[1]
    rules = [
        VoteRule(k, w, balanced)
        for k in (1, 2, 7, 44)
        for w in WEIGHTS
        for balanced in (False, True)
    ]
    return rows, labels, rng.normal(size=len(rows)), rules


def check_classes(answers, query, distance, labels, rule):
    winner, shares = oracle.classify(distance, labels.tolist(), rule.k, rule.weights, rule.balanced)
    own = answers.tally.query == query
    assert answers.value[query] == winner
    assert dict(zip(answers.tally.label[own], answers.tally.share[own])) == pytest.approx(shares)
    assert answers.confidence[query] == pytest.approx(shares[winner])


@pytest.mark.parametrize("seed", range(6))
def test_votes_match_the_oracle(seed):
    rows, labels, numbers, rules = tied_problem(seed)
    queries, index = np.vstack([rows[:6], rows[:6] + 0.5, rows[:2]]), plain_index(rows)
    classes = Voter(index, labels, labels.max() + 1).answer(
        Points.of_numbers(queries), rules, "shares"
    )
    means = Voter(index, numbers, None).answer(Points.of_numbers(queries), rules, "answer")
    for place, query in enumerate(queries):
        distance = oracle.distances("euclidean", rows, query)
        for rule, by_class, by_mean in zip(rules, classes, means):
            check_classes(by_class, place, distance, labels, rule)
            assert by_mean.value[place] == pytest.approx(
                oracle.regress(distance, numbers, rule.k, rule.weights)
            )


@pytest.mark.parametrize("seed", range(6))
def test_leave_one_out_is_a_fit_without_the_row(seed):
    rows, labels, numbers, rules = tied_problem(seed)
    index = plain_index(rows)
    classes = Voter(index, labels, labels.max() + 1).leave_one_out(
        rules, "shares", also_with_itself=True
    )
    means = Voter(index, numbers, None).leave_one_out(rules, "spread")
    for row in range(0, len(rows), 3):
        distance, others = (
            oracle.distances("euclidean", rows, rows[row]),
            np.arange(len(rows)) != row,
        )
        for place, rule in enumerate(rules):
            check_classes(classes[place], row, distance[others], labels[others], rule)
            check_classes(classes[len(rules) + place], row, distance, labels, rule)
            expected = oracle.regress(distance[others], numbers[others], rule.k, rule.weights)
            assert means[place].value[row] == pytest.approx(expected)
            if rule.weights == "uniform":
                variance = np.cov(
                    numbers[others], aweights=oracle.shares(distance[others], rule.k), ddof=0
                )
                assert means[place].deviation[row] ** 2 == pytest.approx(variance, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_local_linear_is_a_ridge_fit_through_the_voters(seed):
    rows, _, numbers, _ = tied_problem(seed)
    queries = rows[:8] + 0.3
    voter = Voter(plain_index(rows), numbers, None)
    (answers,) = voter.answer(
        Points.of_numbers(queries), [VoteRule(12, "kernel", local_linear=True)], "answer"
    )
    for query, value in zip(queries, answers.value):
        weights = oracle.votes(oracle.distances("euclidean", rows, query), 12, "kernel")
        weights /= weights.sum()
        ridge = local.RIDGE * (weights**2).sum() * (weights @ ((rows - query) ** 2).sum(axis=1))
        design = np.column_stack([np.ones(len(rows)), rows - query])
        normal = design.T * weights @ design + np.diag([0, ridge, ridge])
        assert value == pytest.approx(np.linalg.solve(normal, design.T * weights @ numbers)[0])


def predicted(knn, rows, query, flags):
    write("t.csv", [("x", "y"), *rows])
    return knn(f"predict --train t.csv -t y --row x={query} {flags}").rows()[0]


@pytest.mark.parametrize("step", [1, -1])
def test_row_order_does_not_decide(knn, step):
    row = predicted(knn, [(-1, "a"), (1, "b")][::step], 0, "-k 1 --scale none")
    assert (row["prediction"], row["confidence"]) == ("a", "0.5")


def test_the_alphabet_does_not_decide_a_tied_vote(knn):
    assert predicted(knn, [(1, "yes"), (9, "no")], 1.1, "-k 2 --scale none")["prediction"] == "yes"


def test_an_even_tie_goes_to_the_commoner_class(knn):
    assert (
        predicted(knn, [(-1, "a"), (1, "b"), (50, "b")], 0, "-k 2 --scale none")["prediction"]
        == "b"
    )


@pytest.mark.parametrize("step", [1, -1])
def test_scaling_does_not_break_a_tie(knn, step):
    rows = [(1700000000, 10.5), (1700000002, 20.5), (1616000000, 90.5)][::step]
    assert predicted(knn, rows, 1700000001, "-k 1")["prediction"] == "15.5"


def test_balanced_weights_let_a_rare_class_win(knn):
    rows = [(n + 0.5, "AB"[n % 2]) for n in range(7)] + [(100.5 + n, "A") for n in range(53)]
    assert predicted(knn, rows, 3, "-k 7")["prediction"] == "A"
    assert predicted(knn, rows, 3, "-k 7 --class-weight balanced")["prediction"] == "B"


def test_k_near_the_number_of_rows(knn):
    assert predicted(knn, [(n, n + 0.5) for n in range(5)], 0, "-k 5")["prediction"] == "2.5"
    assert "k is 6, but there are only 5" in knn.fails(
        1, "predict --train t.csv -t y --row x=0 -k 6"
    )
