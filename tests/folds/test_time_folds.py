import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score

import pytest_modelcheck as mc
from pytest_modelcheck import TimeFolds, evaluate

from support import refused

rng = np.random.default_rng(0)
DAYS = pd.date_range("2025-01-01", periods=90)
PANEL = pd.DataFrame({"day": DAYS.repeat(3), "shop": list("abc") * 90, "x": rng.normal(size=270)})
PANEL = PANEL.assign(sales=PANEL["x"] + rng.normal(size=270) / 9).sample(frac=1, random_state=0)
NAMES = {"time": "day", "groups": "shop"}


@given(st.integers(2, 4), st.integers(1, 12), st.integers(0, 5), st.none() | st.integers(1, 30))
def test_counts_and_durations_give_scikit_learns_folds_in_any_order(splits, size, gap, window):
    oracle = TimeSeriesSplit(splits, test_size=size, gap=gap, max_train_size=window)
    expected = [[set(DAYS[part]) for part in fold] for fold in oracle.split(DAYS)]
    for spell in (lambda n: n, lambda n: n and f"{n}D"):
        cv = TimeFolds(splits, test_size=spell(size), gap=spell(gap), window=spell(window))
        folds = list(cv.split(PANEL, groups=PANEL["day"]))
        assert [[set(PANEL["day"].iloc[part]) for part in fold] for fold in folds] == expected
        assert all(len(test) == 3 * size for _, test in folds)


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: day,
        lambda day: day.dt.strftime("%Y-%m-%d"),
        lambda day: day.dt.date,
        lambda day: day.dt.tz_localize("Asia/Tokyo"),
        lambda day: day.dt.to_period("D"),
        lambda day: day.dt.dayofyear,
    ],
)
def test_time_sets_the_default_folds_however_it_is_spelled(spell):
    X, y = PANEL[["x"]], PANEL["sales"]
    expected = cross_val_score(Ridge(), X, y, cv=TimeFolds(), groups=PANEL["day"])
    run = evaluate(Ridge(), PANEL.assign(day=spell(PANEL["day"])), "sales", **NAMES)
    assert run.scores() == pytest.approx(expected)


def test_polars_columns_by_name():
    table = pl.DataFrame(
        {name: column.to_numpy() for name, column in PANEL.drop(columns="shop").items()}
    )
    result = mc.assert_cv_score(Ridge(), table, "sales", 0.9, time="day")
    assert "5 time folds, 270 rows; taken out of X: day, sales" in result.message


@pytest.mark.parametrize("cv", [5, 0.2, KFold(3), TimeSeriesSplit(3), [(range(9), range(9, 99))]])
def test_any_split_that_trains_on_later_rows_is_refused(cv):
    with refused("learn from the future"):
        evaluate(Ridge(), PANEL.drop(columns="shop"), "sales", time="day", cv=cv)


def test_a_fitted_model_that_knows_later_rows_is_refused():
    table = PANEL.drop(columns="shop")
    early, late = table[table["day"] < "2025-03"], table[table["day"] >= "2025-03"]
    model, options = Ridge().fit(early[["x"]], early["sales"]), {"time": "day", "cv": "prefit"}
    mc.assert_no_overfit_gap(model, late, "sales", train=(early, "sales"), **options)
    with refused("learned from the future"):
        evaluate(model, early, "sales", train=(late, "sales"), **options)


@pytest.mark.parametrize("cv", [None, TimeFolds(2)])
def test_searches_and_curves_keep_to_the_time(cv):
    search = GridSearchCV(Ridge(), {"alpha": [1, 999]}, cv=cv)
    for gate in (mc.assert_search_score, mc.assert_nested_cv_score, mc.assert_cv_score):
        assert gate(search, PANEL, "sales", 0.9, **NAMES).passed
    mc.assert_learning_curve(Ridge(), PANEL, "sales", at_least=0.9, **NAMES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "date"}, "time='date' is not a column of X, which has 'day'"),
        ({"time": PANEL["day"].dt.strftime("%d/%m/%Y")}, "order is ambiguous.*to_datetime"),
        ({"time": PANEL["day"].where(PANEL["x"] < 2)}, "time is missing"),
        ({"time": "day", "cv": TimeFolds(test_size="28D")}, "no history to train on"),
        ({"time": PANEL["day"].dt.quarter}, "1 distinct time"),
        ({"time": PANEL["day"].dt.day, "cv": TimeFolds(gap="2D")}, "plain numbers"),
        ({"cv": TimeFolds()}, "Pass time="),
    ],
)
def test_bad_times(options, message):
    with refused(message):
        evaluate(DummyRegressor(), PANEL, "sales", **options)


@pytest.mark.parametrize("size", ["1M", "soon", 0, -1, 0.2, "28"])
def test_bad_sizes(size):
    with refused("must be a duration"):
        TimeFolds(test_size=size)


@pytest.mark.parametrize("last", ["2026-04-12", "2026-11-10"])
def test_a_change_of_the_clocks_moves_no_day(last):
    cv = TimeFolds(4, test_size="7D", gap="7D", window="21D")
    days = pd.date_range(end=last, periods=90, tz="Europe/Berlin")
    found = [(len(a), b[0] - a[-1], len(b)) for a, b in cv.split(days, groups=days)]
    assert found == [(21, 8, 7)] * 4


@pytest.mark.parametrize("gap", ["1m", "3MS", "1M"])
def test_what_may_mean_months_is_refused(gap):
    with refused("write them as days"):
        TimeFolds(gap=gap)


def test_a_query_that_spans_two_periods_stays_whole():
    X, query = rng.normal(size=(420, 2)), np.arange(420) // 7
    moment = np.arange(420) + 9 * (np.arange(420) % 7 == 6)
    run = evaluate(Ridge(), X, (X[:, 0] > 0) * 1, task="ranking", groups=query, time=moment)
    for fold in run.folds.folds:
        assert moment[fold.train].max() < moment[fold.test].min()
        assert {*np.bincount(query[fold.train]), *np.bincount(query[fold.test])} == {0, 7}
