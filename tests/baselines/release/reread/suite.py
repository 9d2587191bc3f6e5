"""Entries that a later release reads otherwise. `baseline.json` is what 0.1.0 recorded of it."""

import os

import numpy as np

from pytest_modelcheck import assert_no_regression, evaluate_predictions

TRUTH = np.arange(400) % 2
SAID = np.where(np.arange(400) % 9, TRUTH, 1 - TRUTH)


def test_weights_of_one():
    assert_no_regression(evaluate_predictions(TRUTH, y_pred=SAID, sample_weight=np.ones(400)))


def test_segment_that_looks_like_a_secret():
    links = np.repeat(["token=a", "home"], 200)
    assert_no_regression(evaluate_predictions(TRUTH, y_pred=SAID), by={"link": links})


def test_whole_numbers():
    task = {"task": os.environ["TASK"]} if "TASK" in os.environ else {}
    assert_no_regression(evaluate_predictions(np.arange(400), y_pred=np.arange(400) + SAID, **task))
