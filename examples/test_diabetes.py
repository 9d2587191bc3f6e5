"""Gates on a regression model for the diabetes data, which ships with scikit-learn."""

import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_modelcheck import assert_cv_score, assert_no_overfit_gap

X, y = load_diabetes(return_X_y=True, as_frame=True)


@pytest.fixture
def model(spoil):
    return spoil(make_pipeline(StandardScaler(), Ridge()))


def test_scores(model):
    assert_cv_score(model, X, y, at_least=0.4)  # R² by default
    assert_cv_score(model, X, y, scoring="mae", at_most=47)


def test_overfitting(model):
    assert_no_overfit_gap(model, X, y, scoring="rmse", relative=True)
