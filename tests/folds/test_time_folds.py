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
        lambda day: day.dt.day_of_year,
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
    with refused("3 months"):
        TimeFolds(gap=gap)


def test_a_query_that_spans_two_periods_stays_whole():
    X, query = rng.normal(size=(420, 2)), np.arange(420) // 7
    moment = np.arange(420) + 9 * (np.arange(420) % 7 == 6)
    run = evaluate(Ridge(), X, (X[:, 0] > 0) * 1, task="ranking", groups=query, time=moment)
    for fold in run.folds.folds:
        assert moment[fold.train].max() < moment[fold.test].min()
        assert {*np.bincount(query[fold.train]), *np.bincount(query[fold.test])} == {0, 7}


def periods(times, folds):
    pairs = folds.split(np.zeros(len(times)), groups=times)
    return [[str(times[row])[:10] for row in (a[-1], b[0], b[-1])] for a, b in pairs]


@pytest.mark.parametrize("month", ["1 month", "P1M", "1mo", pd.DateOffset(months=1)])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/New_York"])
def test_calendar_months(month, zone):
    days = pd.date_range("2025-06-01", "2026-04-30", tz=zone)
    assert periods(days, TimeFolds(2, test_size=month, gap=month)) == [
        ["2026-01-31", "2026-03-01", "2026-03-31"],
        ["2026-02-28", "2026-04-01", "2026-04-30"],
    ]


@pytest.mark.parametrize("stamps", ["MS", "ME", "BME"])
def test_monthly_rows_may_be_stamped_with_any_day(stamps):
    months = pd.date_range("2024-01-01", "2025-11-30", freq=stamps)
    pairs = TimeFolds(6, test_size="3 months", window="1 year").split(months, groups=months)
    assert [(len(train), len(test)) for train, test in pairs][-3:] == [(12, 3)] * 3


def test_months_as_text_are_checked_for_order():
    months = pd.period_range("2020-01", periods=30, freq="M").astype(str)[::-1]
    with refused("learn from the future"):
        evaluate(
            DummyRegressor(),
            pd.DataFrame({"month": months}),
            np.arange(30.0),
            cv=TimeSeriesSplit(2),
        )


def test_the_repeated_hour_of_a_clock_change_keeps_its_order():
    hours = pd.date_range("2025-10-25 22:00", periods=6, freq="h", tz="UTC").tz_convert(
        "Europe/Berlin"
    )
    pairs = TimeFolds(5, test_size=1).split(
        hours, groups=pd.Series(hours.to_pydatetime(), dtype=object)
    )
    assert [test.tolist() for _, test in pairs] == [[1], [2], [3], [4], [5]]
