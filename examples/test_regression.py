"""Gates against a committed baseline, `__modelcheck__/test_regression.json`, and a champion."""

import pytest
from sklearn.datasets import load_digits
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from pytest_modelcheck import assert_no_regression, assert_not_worse_than

X, y = load_digits(return_X_y=True)


@pytest.fixture
def model(spoil):
    return spoil(KNeighborsClassifier(n_neighbors=3))


def test_against_the_baseline(model):
    assert_no_regression(model, X, y)


def test_against_the_champion(model):
    assert_not_worse_than(model, GaussianNB(), X, y)
