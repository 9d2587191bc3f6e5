"""Every way to split, from one holdout to leave-one-out."""

import numpy as np
from sklearn.datasets import load_wine, make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedStratifiedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_modelcheck import assert_cv_score, evaluate

X, y = load_wine(return_X_y=True)


def knn(neighbours=5):
    return make_pipeline(StandardScaler(), KNeighborsClassifier(neighbours))


def test_holdout():
    assert_cv_score(knn(), X, y, at_least=0.9, cv=0.3)


def test_three_way_holdout(holdout_split, fitted_pipeline):
    """Choose on the validation rows, and look at the test rows only once."""
    split = holdout_split(X, y, test_size=0.2, validation_size=0.2)
    fitted = [fitted_pipeline(knn(k), split.X_train, split.y_train) for k in (1, 5, 15)]
    best = max(
        fitted, key=lambda m: evaluate(m, split.X_validation, split.y_validation).scores()[0]
    )
    assert_cv_score(best, split.X_test, split.y_test, at_least=0.9, cv="prefit")


def test_k_fold():
    assert_cv_score(knn(), X, y, at_least=0.94, cv=KFold(5, shuffle=True))


def test_stratified(stratified_folds):
    assert_cv_score(knn(), X, y, at_least=0.94, cv=stratified_folds(X, y, 5))


def test_repeated():
    cv = RepeatedStratifiedKFold(n_splits=5, n_repeats=3)
    assert_cv_score(knn(), X, y, at_least=0.92, cv=cv, confidence=0.95)


def test_grouped():
    """Each wine was measured three times, so its rows must stay together."""
    wine = np.repeat(np.arange(len(X)), 3)
    measured = X[wine] * np.random.default_rng(0).normal(1, 0.01, (len(wine), X.shape[1]))
    assert_cv_score(knn(15), measured, y[wine], at_least=0.92, groups=wine)


def test_time_series():
    days, sales = make_regression(500, 5, noise=20, random_state=0)
    assert_cv_score(Ridge(), days, sales, scoring="mae", at_most=20, cv=TimeSeriesSplit(5))


def test_leave_one_out():
    assert_cv_score(knn(), X, y, at_least=0.95, cv=LeaveOneOut())
