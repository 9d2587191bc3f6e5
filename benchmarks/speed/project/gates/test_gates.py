"""The same checks as gates."""

import pytest

from pytest_modelcheck import assert_cv_score, assert_no_overfit_gap

LIMITS = {"roc_auc": 0.7, "accuracy": 0.6}


@pytest.mark.parametrize("scoring", LIMITS)
def test_score(run, scoring):
    assert_cv_score(run, scoring=scoring, at_least=LIMITS[scoring])


def test_overfitting(run):
    assert_no_overfit_gap(run, scoring="roc_auc", max_gap=0.2)
