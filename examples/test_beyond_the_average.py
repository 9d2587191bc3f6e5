"""What an average score hides: leaks, weak segments, calibration, drift and behaviour."""

from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_modelcheck import (
    assert_calibrated,
    assert_deployable,
    assert_invariant,
    assert_monotonic,
    assert_no_drift,
    assert_no_leakage,
    assert_seed_stable,
    assert_slices,
)

X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
y = progression > 140
model = make_pipeline(StandardScaler(), LogisticRegression())


def test_the_data():
    assert_no_leakage(model, X, y)
    assert_no_drift(X[:221], X[221:])


def test_segments():
    assert_slices(model, X, y, by="auto")
    assert_slices(model, X, y, by="sex", scoring="recall", max_gap=0.1)


def test_probabilities():
    assert_calibrated(model, X, y)


def test_behaviour():
    assert_monotonic(model, X, y, feature="bmi")
    assert_invariant(model, X, y, change=lambda X: X.assign(age=X["age"] + 1), max_changed=0.02)


def test_shipping():
    assert_seed_stable(model, X, y)
    assert_deployable(model, X, y, max_bytes=100_000, max_latency=0.1)
