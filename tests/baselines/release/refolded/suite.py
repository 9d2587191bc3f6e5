"""Tests whose folds or task release 0.1.0 chose otherwise. It recorded `baseline.json`.

Never regenerate that file: it stands for the ones that users have.
"""

import os

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import assert_no_regression, evaluate_predictions

WORSE = "WORSE" in os.environ
X, y = load_iris(return_X_y=True)
ROW = np.arange(len(y))
UNSORTED = np.array(list("qwertyuiopasdfg"))[ROW % 15]
bayes = GaussianNB(var_smoothing=99, priors=[0.8, 0.1, 0.1]) if WORSE else GaussianNB()


class Untagged(BaseEstimator):
    def fit(self, X, y):
        self.model_ = GaussianNB(**bayes.get_params()).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_group_splitter():
    assert_no_regression(bayes, X, y, cv=GroupKFold(5), groups=UNSORTED)


def test_a_count_with_groups():
    assert_no_regression(bayes, X, y, cv=5, groups=UNSORTED)


def test_an_estimator_without_a_mixin():
    assert_no_regression(Untagged(), X, y, cv=5)


def test_whole_numbers():
    guess = np.where(ROW % (2 if WORSE else 7) == 0, 2 - y, y)
    assert_no_regression(evaluate_predictions(y, y_pred=guess), scoring="mae")
