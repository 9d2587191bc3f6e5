"""`assert_no_drift` on the newest period of one table."""

import numpy as np
import pandas as pd
import pytest

from pytest_modelcheck import assert_no_drift

from support import failure, refused

MONTHLY = {"time": "day", "period": "1 month", "groups": "shop"}


def sales(until="2025-06-30"):
    days = pd.date_range("2024-01-10", "2025-12-31", tz="Europe/Berlin")
    t = pd.MultiIndex.from_product([days, list("abcdefghij")], names=["day", "shop"]).to_frame(
        False
    )
    rng = np.random.default_rng(0)
    t["heat"] = 15 - 10 * np.cos(t["day"].dt.day_of_year / 58) + rng.normal(0, 2, len(t))
    t["units"], t["kind"] = rng.poisson(20, len(t)) * 1.0, rng.choice(["new", "used"], len(t))
    return t.assign(id=t.index)[t["day"] <= until]


@pytest.mark.parametrize("end", pd.date_range("2025-01-01", periods=12, freq="ME"), ids=str)
def test_seasons_are_no_drift(end):
    assert not assert_no_drift(sales(str(end.date())), **MONTHLY).details["partial"]


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (lambda t: t.assign(heat=t["heat"] * 100), "heat"),
        (lambda t: t.assign(units=t["units"] / 2), "units"),
        (lambda t: t.assign(units=t["units"].where(t["id"] % 5 > 0)), "units"),
        (lambda t: t.assign(kind=t["kind"].str.upper()), "kind"),
        (lambda t: t[t["id"] // 10 % 2 == t["id"] % 2], "the number of rows"),
        (lambda t: t[t["shop"] != "c"], "shop"),
    ],
)
def test_a_broken_month_is_named(fault, named):
    t = sales()
    newest = t["day"] >= "2025-06-01"
    broken = pd.concat([t[~newest], fault(t[newest])]).sample(frac=1, random_state=0)
    assert failure(assert_no_drift, broken, **MONTHLY).details["drifted"] == [named]


def test_a_partial_month_meets_the_same_part_of_earlier_ones():
    t = sales("2025-06-09")
    assert "only partly there" in assert_no_drift(t, **MONTHLY).notes[0]
    t.loc[t["day"] >= "2025-06-01", "units"] *= 2
    assert failure(assert_no_drift, t, **MONTHLY).details["drifted"] == ["units"]
    assert assert_no_drift(t, ignore=["units"], **MONTHLY).passed


def test_other_tables_and_periods():
    pl = pytest.importorskip("polars")
    t = sales()
    assert assert_no_drift(pl.DataFrame(t.to_dict("list")), time="day", period="28D").passed
    assert assert_no_drift(t.drop(columns="day")[:5100], time=t["id"][:5100] // 300).passed


def test_too_little_to_judge():
    with refused("about 10 rows.*period="):
        assert_no_drift(sales(), time="day")
    with refused("before the newest.*period="):
        assert_no_drift(sales(), time="day", period="1 year")
    with refused("one table with time="):
        assert_no_drift(sales(), sales(), time="day")


def test_a_season_does_not_excuse_everything():
    t = sales()
    t["kind"] = t["kind"].where(t["day"].dt.month != 11, "sale")
    t.loc[t["id"] % 4 == 0, "kind"] = "new"
    newest = t["day"] >= "2025-06-01"
    t.loc[newest, ["kind", "heat"]] = "unknown", 22.0
    assert sorted(failure(assert_no_drift, t, **MONTHLY).details["drifted"]) == ["heat", "kind"]


def test_months_stamped_with_their_last_workday_are_whole():
    months = pd.date_range("2023-05-01", "2023-12-31", freq="BME").repeat(30)
    table = pd.DataFrame({"month": months, "x": np.arange(240) % 30})
    assert assert_no_drift(table, time="month", period="1 month").passed
