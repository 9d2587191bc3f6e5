import pickle

import numpy as np
import pytest
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import (
    assert_better_than,
    assert_not_worse_than,
    evaluate,
    evaluate_predictions,
)

from support import cancer, failure, logistic, refused

X, y = cancer()
STUMP = DecisionTreeClassifier(max_depth=1, random_state=0)


@pytest.mark.parametrize("scoring", ["accuracy", "error_rate", "log_loss", "neg_log_loss"])
def test_both_directions(scoring):
    assert assert_not_worse_than(logistic(), STUMP, X, y, scoring=scoring).value > 0
    assert assert_better_than(logistic(), STUMP, X, y, scoring=scoring).value > 0
    assert failure(assert_not_worse_than, STUMP, logistic(), X, y, scoring=scoring).value < 0
    failure(assert_better_than, STUMP, logistic(), X, y, scoring=scoring)


def test_a_model_is_not_worse_and_not_better_than_itself():
    assert assert_not_worse_than(STUMP, STUMP, X, y, max_drop=0).value == 0
    failure(assert_better_than, STUMP, STUMP, X, y)


def test_a_small_difference_is_noise_unless_max_drop_says_otherwise():
    lesser, champion = GaussianNB(var_smoothing=1e-7), GaussianNB()
    result = assert_not_worse_than(lesser, champion, X, y, cv=KFold(10, shuffle=True).split(X))
    assert -0.03 < result.value < 0
    failure(assert_not_worse_than, lesser, champion, X, y, max_drop=0.001)
    assert "more rows" in failure(assert_better_than, champion, lesser, X, y).message


def test_a_pickled_champion():
    good, poor = (pickle.loads(pickle.dumps(m.fit(X[::2], y[::2]))) for m in (logistic(), STUMP))
    test = X[1::2], y[1::2]
    gain = assert_better_than(good, poor, *test, cv="prefit").value
    assert gain == pytest.approx(good.score(*test) - poor.score(*test))
    failure(assert_not_worse_than, poor, good, *test, cv="prefit")
    with refused("already fitted"):
        assert_not_worse_than(logistic(), good, *test)


def test_two_evaluations():
    good = evaluate(logistic(), X, y)
    assert_better_than(good, evaluate(logistic(), X[:, :2], y))
    with refused("different folds"):
        assert_better_than(good, evaluate(GaussianNB(), X, y, cv=10))
    with refused("different rows"):
        assert_not_worse_than(good, evaluate(GaussianNB(), X[::-1], y[::-1]))
    with refused("different weights"):
        assert_not_worse_than(good, evaluate(GaussianNB(), X, y, sample_weight=y + 1))
    with refused("not one of each"):
        assert_not_worse_than(good, GaussianNB())
    right, sloppy = (evaluate_predictions(y, y_pred=p) for p in (y, y ^ (np.arange(569) % 9 == 0)))
    failure(assert_not_worse_than, sloppy, right)
