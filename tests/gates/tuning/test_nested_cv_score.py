import numpy as np
import pytest
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from pytest_modelcheck import assert_nested_cv_score

from support import cancer, failure, noise

X, y = cancer()
X = X[:, :6]
TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 3, 5, None]}


@pytest.mark.parametrize("kind", [GridSearchCV, HalvingGridSearchCV])
def test_nested_scores_are_scikit_learns(kind):
    seed = {"random_state": 0} if kind is HalvingGridSearchCV else {}
    search = kind(TREE, DEPTHS, cv=2, **seed)
    theirs = cross_validate(search, X, y, cv=5, return_estimator=True)
    result = assert_nested_cv_score(search, X, y, 0.8)
    inner = np.mean([fitted.best_score_ for fitted in theirs["estimator"]])
    assert result.scores == pytest.approx(theirs["test_score"])
    assert result.details["best_params"] == [fitted.best_params_ for fitted in theirs["estimator"]]
    assert result.details["optimism"] == pytest.approx(inner - result.value)
    failure(assert_nested_cv_score, search, X, y, result.value + 1e-9)


def test_optimism():
    search = GridSearchCV(ExtraTreeClassifier(), {"random_state": range(15)}, cv=2)
    assert (
        "optimism" in failure(assert_nested_cv_score, search, *noise(), max_optimism=0.01).headline
    )


def test_outer_folds_follow_time_when_the_inner_ones_do():
    search = GridSearchCV(TREE, DEPTHS, cv=TimeSeriesSplit(2))
    assert "5 TimeSeriesSplit folds" in assert_nested_cv_score(search, X, y, 0.5).message
