from itertools import pairwise

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, learning_curve
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import (
    assert_cv_score,
    assert_learning_curve,
    assert_validation_curve,
    evaluate,
)

from support import cancer, failure, load, logistic, noise, refused

X, y = cancer()
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize("sizes", [[0.2, 0.5, 1.0], [100, 300]])
def test_unshuffled_subsets_are_scikit_learns(sizes):
    counts, trained, held_out = learning_curve(TREE, X, y, train_sizes=sizes, cv=5)
    found = assert_learning_curve(TREE, X, y, train_sizes=sizes, cv=5, shuffle=False, at_least=0.5)
    assert found.details["train_sizes"] == counts.tolist()
    assert found.details["train_scores"] == pytest.approx(trained.mean(axis=1))
    assert found.details["validation_scores"] == pytest.approx(held_out.mean(axis=1))


def test_curves_share_the_fits_of_the_score_gate(session):
    model = DecisionTreeClassifier(max_depth=3)
    score = assert_cv_score(model, X, y, 0.9).value
    assert assert_learning_curve(model, X, y, train_sizes=[0.5, 1.0], at_least=0.9).value == score
    options = {"param_name": "max_depth", "param_range": np.array([2, 3])}
    assert assert_validation_curve(model, X, y, **options).value == score
    assert session.fits["run"] == 30


def test_sorted_labels_give_no_fake_improvement():
    details = assert_learning_curve(GaussianNB(), *load("iris"), at_least=0.9).details
    assert details["validation_scores"][0] > 0.6


def subsets(**options):
    seen = []

    class Spy(DummyClassifier):
        def fit(self, X, y):
            seen.append(set(X[:, 0].astype(int)))
            return super().fit(X, y)

    assert_learning_curve(
        Spy(), np.arange(240)[:, None], np.arange(240) % 2, at_least=0.1, **options
    )
    return sorted(seen[:5], key=len)


def test_subsets_are_nested_and_respect_groups_and_time():
    grouped = subsets(groups=np.arange(240) // 4, cv=3)
    assert all(a < b for a, b in pairwise(grouped))
    assert all(len({row // 4 for row in rows}) * 4 == len(rows) for rows in grouped)
    recent = subsets(cv=TimeSeriesSplit(3))
    assert (recent[0], recent[-1]) == (set(range(54, 60)), set(range(60)))


def test_diagnoses():
    good = assert_learning_curve(logistic(), X, y)
    assert good.details["diagnosis"] == "good fit"
    biased = failure(assert_learning_curve, DummyClassifier(), X, y, at_least=0.9)
    assert biased.details["diagnosis"] == "high bias"
    assert "add features" in biased.message
    for limits in ({}, {"max_gap": 0.2}):
        varied = failure(assert_learning_curve, TREE, *noise(), **limits)
        assert varied.details["diagnosis"] == "high variance"
    options = {"train_sizes": [0.05, 1.0], "max_final_gain": 0.01, "cv": 3}
    hungry = failure(assert_learning_curve, KNeighborsClassifier(), *load("digits"), **options)
    assert hungry.details["diagnosis"] == "needs more data"
    failure(assert_learning_curve, Ridge(), *load("diabetes"), scoring="mae", at_most=40)


def test_misuse():
    with refused("Try 'logisticregression__tol'"):
        assert_validation_curve(logistic(), X, y, param_name="tol", param_range=[1])
    with refused("other than the model's current"):
        assert_validation_curve(TREE, X, y, param_name="max_depth", param_range=[None])
    with refused("train_sizes must be"):
        assert_learning_curve(TREE, X, y, train_sizes=[100, 9000])
    with refused("refits the model"):
        assert_learning_curve(evaluate(GaussianNB().fit(X, y), X, y, cv="prefit"))


def test_a_step_is_never_between_equal_subsets():
    features, labels = load("digits")
    data, groups = (KNeighborsClassifier(), features[:600], labels[:600]), np.arange(600) % 3
    result = failure(assert_learning_curve, *data, groups=groups, max_final_gain=0.001)
    assert result.details["train_sizes"] == [200, 400]
    counted = assert_learning_curve(
        *data, cv=TimeSeriesSplit(5), train_sizes=[50, 100], at_least=0.1
    )
    assert counted.details["train_sizes"] == [50, 100]


def test_defaults_that_do_not_apply():
    with refused("units of its own"):
        assert_learning_curve(logistic(), X, y, scoring="log_loss")
    with refused("other than the model's current"):
        assert_validation_curve(Ridge(), X, y, param_name="alpha", param_range=[1])
    assert assert_learning_curve(DummyClassifier(), X, y).details["diagnosis"] == "high bias"


def test_the_defaults_tell_a_model_that_is_still_learning_from_noise():
    features, labels = load("digits")
    hungry = failure(assert_learning_curve, GaussianNB(), features, labels, train_sizes=[0.05, 1.0])
    assert hungry.details["diagnosis"] == "needs more data"
    features, target = load("diabetes")
    small = assert_learning_curve(Ridge(0.1), features[:150], target[:150])
    assert small.checks[0].value > 0.05
