import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from knn_cli.scoring.score_intervals import interval
from knn_cli.scoring.scores import SCORES, standard_error
from knn_cli.voting.answers import Answers
from knn_cli.voting.ranking import ShareCounts
from knn_cli.voting.targets import Tally


@pytest.mark.parametrize("n_classes", [2, 6])
def test_class_scores_equal_scikit_learns(n_classes):
    rng = np.random.default_rng(n_classes)
    truth = rng.integers(0, n_classes, 300)
    shares = np.array(
        [rng.multinomial(5, (np.eye(n_classes)[t] + 1) / (n_classes + 1)) / 5 for t in truth]
    )
    guess = shares.argmax(axis=1)
    counts = ShareCounts.of(
        Tally(*shares.nonzero(), shares[shares > 0]), np.ones(300), np.zeros(300)
    )
    answers = Answers(guess, true_share=shares[np.arange(300), truth], share_counts=counts)
    auc = metrics.roc_auc_score(truth, shares if n_classes > 2 else shares[:, 1], multi_class="ovr")
    expected = {
        "accuracy": metrics.accuracy_score(truth, guess),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, guess),
        "macro_f1": metrics.f1_score(truth, guess, average="macro"),
        "roc_auc": auc,
    }
    assert {name: SCORES[name](truth, answers) for name in expected} == pytest.approx(expected)
    wilson = binomtest(int((truth == guess).sum()), len(truth)).proportion_ci(method="wilson")
    assert interval("accuracy", truth, answers) == pytest.approx(tuple(wilson))


def test_number_scores_equal_scikit_learns():
    truth, guess = np.random.default_rng(0).normal(size=(2, 200))
    expected = {
        "rmse": metrics.root_mean_squared_error(truth, guess),
        "mae": metrics.mean_absolute_error(truth, guess),
        "r2": metrics.r2_score(truth, guess),
    }
    assert {name: SCORES[name](truth, Answers(guess)) for name in expected} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "macro_f1", "rmse", "mae", "r2"])
@pytest.mark.parametrize("folds", [None, np.arange(400) % 10])
def test_a_standard_error_is_the_scores_spread_over_samples(name, folds):
    rng, scores, errors = np.random.default_rng(0), [], []
    for _ in range(200):
        truth = rng.normal(size=400)
        guess = truth + rng.normal(size=400)
        if name not in ("rmse", "mae", "r2"):
            truth, guess = (truth > 0.5).astype(int), (guess > 0.5).astype(int)
        scores.append(SCORES[name](truth, Answers(guess)))
        errors.append(standard_error(name, truth, Answers(guess), folds))
    assert np.mean(errors) == pytest.approx(np.std(scores), rel=0.2)


def test_an_undefined_score_is_none():
    assert SCORES["r2"](np.full(3, 0.1), Answers(np.ones(3))) is None
    assert SCORES["r2"](np.array([0, 1e-140]), Answers(np.full(2, 1e140))) is None
    assert SCORES["roc_auc"](np.zeros(3, int), Answers(np.zeros(3, int))) is None
