import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import assert_healthy, evaluate_predictions

from support import failure, refused, write_tests

CHECKS = ["beats_dummy", "no_leakage", "slices", "calibrated", "no_overfit_gap"]
rng = np.random.default_rng(0)
X = rng.normal(size=(1200, 3))
chance = 1 / (1 + np.exp(-2 * X[:, 0] - X[:, 1]))
y = (rng.random(1200) < chance).astype(int)


def ran(result, which=lambda part: True):
    return [part.gate.removeprefix("assert_") for part in result.parts if which(part)]


def red(result):
    return ran(result, lambda part: part.fails)


def test_a_sound_model_passes_every_check():
    result = assert_healthy(LogisticRegression(), X, y)
    assert result.passed
    assert ran(result) == CHECKS


def test_user_code_is_fitted_once_for_each_fold():
    fits = []

    def train(X, y):
        fits.append(len(y))
        return LogisticRegression().fit(X, y)

    assert ran(assert_healthy(train, X, y, cv=4)) == CHECKS
    assert len(fits) == 4


def test_one_failure_lists_every_miss():
    result = failure(assert_healthy, DummyClassifier(), np.c_[X, 3 * y], y, skip=["slices"])
    assert red(result) == ["beats_dummy", "no_leakage"]
    assert all(part.headline in result.message for part in result.parts[:2])


def test_a_weak_segment_fails():
    shop = np.arange(1200) % 6
    flipped = np.where(shop == 0, 1 - y, y)
    assert red(failure(assert_healthy, LogisticRegression(), np.c_[X, shop], flipped)) == ["slices"]


def test_overfitting_and_poor_probabilities_only_warn():
    result = assert_healthy(DecisionTreeClassifier(), X, y, skip="slices")
    assert (result.passed, result.warned) == (False, True)
    assert ran(result, lambda part: part.warned) == ["calibrated", "no_overfit_gap"]


@pytest.mark.parametrize(
    ("arguments", "left_out"),
    [
        (lambda: (RidgeClassifier(), X, y), ["calibrated"]),
        (lambda: (Ridge(), X, X[:, 0] + X[:, 1] + X[::-1, 2]), ["calibrated"]),
        (lambda: (KMeans(2), X + 9 * y[:, None]), ["slices", "calibrated"]),
        (lambda: (LogisticRegression(), sparse.csr_matrix(X), y), ["slices"]),
        (lambda: (evaluate_predictions(y, y_score=chance, X=X),), ["no_overfit_gap"]),
        (lambda: (evaluate_predictions(y, y_pred=(chance > 0.5) * 1),), CHECKS[1:]),
        (
            lambda: (
                make_pipeline(CountVectorizer(), MultinomialNB()),
                [f"ticket{i} level{round(9 * p)}" for i, p in enumerate(chance)],
                y,
            ),
            ["slices"],
        ),
    ],
    ids=["no-proba", "regression", "clusters", "sparse", "scores", "labels", "text"],
)
def test_a_check_that_does_not_suit_is_left_out_by_name(arguments, left_out):
    result = assert_healthy(*arguments())
    assert [check for check in CHECKS if check not in ran(result)] == left_out
    assert all(f"{check} (" in result.message for check in left_out)


def test_a_check_that_applies_but_cannot_be_judged_is_red_even_if_it_only_warns():
    result = failure(assert_healthy, LogisticRegression(), X[:24], y[:24], cv=3, warn=True)
    assert red(result) == ["no_leakage", "slices", "calibrated"]


def test_a_gain_that_huge_targets_leave_unproven_warns_unless_the_model_is_behind_or_guesses():
    rng = np.random.default_rng(1)
    truth = rng.lognormal(X[:400, 0], 1.8)

    def run(predicted):
        return evaluate_predictions(truth, y_pred=predicted, folds=np.arange(400) % 10)

    sound = np.exp(X[:400, 0] + 1)
    assert assert_healthy(run(sound)).warned
    assert red(failure(assert_healthy, run(100 * sound))) == ["beats_dummy"]
    guesses = np.median(truth) + rng.random(400)
    assert red(failure(assert_healthy, run(guesses))) == ["beats_dummy"]


def test_warn_covers_every_measured_miss():
    result = assert_healthy(DummyClassifier(), X, y, warn=True)
    assert result.warned
    assert result.parts[0].warned


@pytest.mark.parametrize(
    ("skip", "message"), [(["slice"], "not 'slice'"), (None, "not None"), (CHECKS, "nothing left")]
)
def test_a_wrong_skip_is_refused(skip, message):
    with refused(message):
        assert_healthy(LogisticRegression(), X, y, skip=skip)


def test_each_check_is_a_row_in_the_reports(pytester, run):
    write_tests(pytester, "def test_it(): assert_healthy(bad, X, y, skip=['slices'], name='ours')")
    result = run()
    result.assert_outcomes(failed=1)
    rows = result.report["gates"]
    assert [(row["gate"], row["outcome"], row["expected"]) for row in rows] == [
        ("assert_beats_dummy", "failed", False),
        ("assert_no_leakage", "passed", False),
        ("assert_calibrated", "passed", False),
        ("assert_no_overfit_gap", "passed", False),
    ]
    assert {row["name"] for row in rows} == {"ours"}
    assert "assert_healthy left out slices (in skip=)." in rows[0]["notes"]
