import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import (
    assert_better_than,
    assert_nested_cv_score,
)

from support import cancer, failure, logistic

X, y = cancer()
STUMP = DecisionTreeClassifier(max_depth=1, random_state=0)


def test_by():
    result = assert_better_than(logistic(), STUMP, X, y, cv=5)
    scores = [cross_val_score(model, X, y, cv=5).mean() for model in (logistic(), STUMP)]
    assert result.value == pytest.approx(scores[0] - scores[1])
    sure = result.value - result.details["noise"]
    assert_better_than(logistic(), STUMP, X, y, cv=5, by=sure - 1e-6)
    failure(assert_better_than, logistic(), STUMP, X, y, cv=5, by=sure + 1e-6)


def test_a_search_is_a_side_of_a_comparison(session):
    search = GridSearchCV(
        DecisionTreeClassifier(random_state=0), {"max_depth": [3, 5]}, cv=2, refit=False
    )
    nested = assert_nested_cv_score(search, X[:, :6], y, 0.8)
    fits = session.fits["run"]
    result = assert_better_than(
        search, GaussianNB(var_smoothing=99), X[:, :6], y, cv=5, scoring="accuracy"
    )
    assert (result.details["score"], session.fits["run"]) == (nested.value, fits + 5)
