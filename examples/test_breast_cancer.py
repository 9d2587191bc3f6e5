"""Gates on a classifier for the Wisconsin breast cancer data, which ships with scikit-learn."""

import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_modelcheck import (
    assert_auc_at_least,
    assert_balanced_classes,
    assert_cv_score,
    assert_no_overfit_gap,
)

X, target = load_breast_cancer(return_X_y=True, as_frame=True)
y = target.map({0: "M", 1: "B"})


@pytest.fixture
def model(spoil):
    return spoil(make_pipeline(StandardScaler(), PCA(2), LogisticRegression()))


def test_classes():
    assert_balanced_classes(y, min_ratio=0.5)


def test_scores(model):
    assert_cv_score(model, X, y, at_least=0.93)  # ten fits
    assert_cv_score(model, X, y, at_least=0.89, scoring="recall", pos_label="M")  # no more


def test_overfitting(model):
    assert_no_overfit_gap(model, X, y, max_gap=0.03)


def test_ranking(model):
    assert_auc_at_least(model, X, y, 0.98)


def test_holdout(model, holdout_split, fitted_pipeline):
    split = holdout_split(X, y, test_size=0.2)
    fitted = fitted_pipeline(model, split.X_train, split.y_train)
    assert_auc_at_least(fitted, split.X_test, split.y_test, 0.95, confidence=0.95)
