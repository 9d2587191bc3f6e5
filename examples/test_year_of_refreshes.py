"""A demand model lives through a year in which its table grows by a month at a time.

Each month is a run of pytest, with `MONTH` from 0 to 12: `MONTH=1 pytest examples -k year`. The
committed baseline is that of month 0. Add `--modelcheck-update` now and then, as a team would.
The broken variant loses the price. With `HALVED=1`, half of the newest month's sales go missing.
"""

import os

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import pytest_modelcheck as mc


@pytest.fixture(scope="module")
def sales():
    months = pd.date_range("2022-01-01", periods=60, freq="MS")
    table = pd.MultiIndex.from_product([months, range(40)], names=["month", "shop"]).to_frame(False)
    rng = np.random.RandomState(0)
    table["price"] = rng.uniform(8, 12, len(table)).round(2)
    season = 1 + 0.1 * np.sin(table["month"].dt.month * np.pi / 6)
    usual = rng.uniform(80, 120, 40)[table["shop"]] * season
    table["units"] = (usual - 8 * (table["price"] - 10) + rng.normal(0, 4, len(table))).round()
    newest = months[47 + int(os.environ.get("MONTH", "0"))]
    if "HALVED" in os.environ:
        table.loc[table["month"] == newest, "units"] /= 2
    return table[table["month"] <= newest]


def build(sales):
    by_shop = sales.groupby("shop")
    last_year = {f"{name}_last_year": by_shop[name].shift(12) for name in ("units", "price")}
    return sales.assign(**last_year).dropna()


def test_the_features(sales):
    mc.assert_no_lookahead(build, sales, "units", time="month")


def test_the_newest_month(sales):
    mc.assert_no_drift(sales, time="month", period="1 month", groups="shop")


def test_the_model(sales, broken):
    table = build(sales).assign(**{"price": 10.0} if broken else {})
    folds = mc.TimeFolds(6, test_size="3 months")
    run = mc.evaluate(LinearRegression(), table, "units", time="month", groups="shop", cv=folds)
    mc.assert_no_regression(run, scoring="wape")
