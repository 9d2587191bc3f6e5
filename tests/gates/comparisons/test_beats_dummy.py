import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import (
    assert_beats_dummy,
    evaluate,
    evaluate_predictions,
)

from support import cancer, failure, load, logistic, noise, refused

X, y = cancer()


def test_beating_a_constant():
    dummy = cross_val_score(DummyClassifier(), X, y, cv=5).mean()
    assert assert_beats_dummy(GaussianNB(), X, y, cv=5, by=0).details["dummy"] == pytest.approx(
        dummy
    )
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


def test_a_model_of_a_rare_event_is_judged_by_its_ranking():
    rng = np.random.default_rng(3)
    features = rng.normal(size=(4000, 2))
    event = rng.random(4000) < 1 / (1 + np.exp(4.5 - features[:, 0]))
    run = evaluate(LogisticRegression(), features, event)
    assert assert_beats_dummy(run).metric == "roc_auc"
    assert failure(assert_beats_dummy, run, by=0).metric == "accuracy"
    assert failure(assert_beats_dummy, LogisticRegression(), features, np.roll(event, 1))


def test_the_usual_metric_serves_where_there_is_no_area():
    assert assert_beats_dummy(GaussianNB(), *load("iris")).metric == "roc_auc_ovr"
    assert assert_beats_dummy(evaluate_predictions(y, y_pred=y)).metric == "accuracy"
    few = np.where(np.arange(len(y)) < 2, 2, y)
    scores = np.eye(3)[few]
    assert assert_beats_dummy(evaluate_predictions(few, y_pred=few, y_score=scores)).value > 0.3


def test_r2_against_a_constant_that_a_season_throws_far_off():
    level = np.repeat([0, 1, 30, 8, 10, 9], 100)
    sales = level + np.random.default_rng(0).normal(size=(2, 600))
    target = sales[0] + (sales[1] - level) / 3
    assert_beats_dummy(LinearRegression(), sales[0][:, None], target, cv=TimeSeriesSplit(5))


@pytest.mark.parametrize("scoring", ["mae", lambda model, X, y: model.score(X, y)])
def test_a_forecast_must_beat_the_last_known_value_of_each_group(scoring):
    rng = np.random.default_rng(0)
    shop, day = np.repeat(np.arange(20), 60), np.tile(np.arange(60), 20)
    sold = 10 * shop + rng.normal(size=(20, 60)).cumsum(axis=1).ravel()
    table = pd.DataFrame({"shop": shop, "day": day, "sold": sold}).sample(frac=1, random_state=0)
    options = {"time": "day", "groups": "shop", "scoring": scoring}
    rough, sharp = (table.assign(hint=table.sold + rng.normal(0, sd, 1200)) for sd in (9, 0.1))
    result = failure(assert_beats_dummy, LinearRegression(), rough, "sold", **options)
    assert "repeating the last known value" in result.message
    assert_beats_dummy(LinearRegression(), sharp, "sold", **options)
    if scoring == "mae":
        by_day = sold.reshape(20, 6, 10)
        expected = np.abs(by_day[:, 1:] - by_day[:, :-1, -1:]).mean()
        assert result.details["dummy"] == pytest.approx(expected)


def test_a_metric_with_no_direction_is_refused():
    with refused("which score is better"):
        assert_beats_dummy(GaussianNB(), X, y, scoring="selection_rate")


@pytest.mark.parametrize("zeros", [slice(0), slice(None, None, 50)])
def test_a_zero_does_not_remove_the_last_value_under_a_deviance(zeros):
    shop, day = np.divmod(np.arange(1800), 60)
    sales = 1.0 + shop + np.random.default_rng(0).random(1800) / 9
    sales[9:][zeros] = 0
    X = (shop // 10)[:, None]
    options = {"time": day, "groups": shop, "scoring": "neg_mean_poisson_deviance"}
    assert (
        "last known" in failure(assert_beats_dummy, PoissonRegressor(), X, sales, **options).message
    )
