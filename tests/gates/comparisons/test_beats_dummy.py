import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import (
    assert_beats_dummy,
    evaluate_predictions,
)

from support import cancer, failure, load, logistic, noise, refused

X, y = cancer()


def test_beating_a_constant():
    dummy = cross_val_score(DummyClassifier(), X, y, cv=5).mean()
    assert assert_beats_dummy(GaussianNB(), X, y, cv=5).details["dummy"] == pytest.approx(dummy)
    failure(assert_beats_dummy, GaussianNB(), X, y, by=0.35)
    for scoring in ("accuracy", "roc_auc", "f1", "log_loss", lambda m, X, y: m.score(X, y)):
        assert_beats_dummy(logistic(), X, np.where(y, "M", "B"), scoring=scoring, pos_label="M")
        failure(assert_beats_dummy, GaussianNB(), *noise(), scoring=scoring)
    assert_beats_dummy(evaluate_predictions(y, y_pred=y))


def test_the_constant_suits_the_metric():
    always = DummyClassifier(strategy="constant", constant=1)
    failure(assert_beats_dummy, always, X, y, scoring="f1")
    with refused("perfect recall"):
        assert_beats_dummy(GaussianNB(), X, y, scoring="recall")
    features, target = load("diabetes")
    assert_beats_dummy(LinearRegression(), features, target, scoring="mae")
    failure(
        assert_beats_dummy, DummyRegressor(strategy="median"), features, target**4, scoring="mae"
    )


def test_beating_a_constant_on_a_trend():
    days = np.arange(600.0)
    level = np.exp(days / 100)
    sales = level * np.random.default_rng(0).normal(1, 0.05, 600)
    options = {"cv": TimeSeriesSplit(5), "scoring": "mae"}
    assert assert_beats_dummy(LinearRegression(), level[:, None], sales, **options).value > 0
    failure(assert_beats_dummy, LinearRegression(), (days % 2)[:, None], sales, **options)


@pytest.mark.parametrize(
    ("scoring", "quantile"),
    [
        (make_scorer(mean_pinball_loss, alpha=0.85, greater_is_better=False), 0.85),
        ("mean_absolute_percentage_error", 0.1),
        ("max_error", 0.97),
    ],
)
def test_the_constant_is_the_best_for_the_metric(scoring, quantile):
    X, _ = noise(800)
    y = np.random.default_rng(1).lognormal(size=800)
    constant = DummyRegressor(strategy="quantile", quantile=quantile)
    failure(assert_beats_dummy, constant, X, y, scoring=scoring)
