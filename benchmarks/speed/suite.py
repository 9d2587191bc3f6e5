"""The gates that are timed, as a user would write them. The benchmark sets the environment."""

import os

import cases
import contenders
import pytest
from sklearn.base import is_classifier

from pytest_modelcheck import (
    assert_confusion,
    assert_cv_score,
    assert_no_overfit_gap,
    assert_search_score,
)

model, X, y = cases.CASES[os.environ["CASE"]]()


@pytest.mark.parametrize("scoring", contenders.metrics(model))
def test_eight_scores(scoring):
    assert_cv_score(model, X, y, -1e9 if "neg" in scoring else 0.01, scoring=scoring)


def test_eight_gap():
    assert_no_overfit_gap(model, X, y, max_gap=0.9)


@pytest.mark.skipif(not is_classifier(model), reason="a regressor has a seventh metric instead")
def test_eight_confusion():
    assert_confusion(model, X, y, min_class_recall=0.1)


def test_search():
    assert_search_score(contenders.search(model), X, y, 0.5)
