"""The tests from which release 0.2.0 recorded `baseline.json`. Never regenerate that file."""

import os

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.naive_bayes import GaussianNB

import pytest_modelcheck as mc

WORSE, ROW = "WORSE" in os.environ, np.arange(int(os.environ.get("ROWS", "540")))
X, y = load_breast_cancer(return_X_y=True)
X, y = X[ROW, :4], y[ROW]
bayes = GaussianNB(var_smoothing=99 if WORSE else 1e-9)


def test_ids_and_segments():
    mc.assert_no_regression(bayes, X, y, scoring="accuracy", ids=ROW, by=ROW % 2)


def test_time():
    mc.assert_no_regression(bayes, X, y, scoring="balanced_accuracy", time=ROW % 60)


def test_predictions():
    guess = y ^ (ROW % (3 if WORSE else 20) == 0)
    mc.assert_no_regression(mc.evaluate_predictions(y, y_pred=guess, ids=ROW), scoring="f1")


def test_value():
    mc.assert_no_value_regression("size", 9 if WORSE else 5, better="lower")
