"""A panel forecast: next week's sales of many shops, scored only on later weeks.

The broken variant is given the promotions of the wrong week.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from pytest_modelcheck import TimeFolds, assert_beats_dummy, assert_cv_score, evaluate
from pytest_modelcheck.metrics import mase


@pytest.fixture(scope="module")
def run(broken):
    rng = np.random.default_rng(0)
    weeks = pd.date_range("2025-01-06", periods=80, freq="7D")
    sales = pd.MultiIndex.from_product([weeks, range(30)], names=["week", "shop"]).to_frame(False)
    sales["promotion"] = rng.random(len(sales)) < 0.25
    level = rng.uniform(50, 200, 30)[sales["shop"]]
    sales["units"] = level + 40 * sales["promotion"] + rng.normal(0, 5, len(sales))
    by_shop = sales.groupby("shop")
    sales["usual"] = by_shop["units"].transform(lambda units: units.shift().rolling(8).median())
    if broken:
        sales["promotion"] = by_shop["promotion"].shift(4, fill_value=False)
    folds = TimeFolds(6, test_size="28D")
    return evaluate(Ridge(), sales.dropna(), "units", time="week", groups="shop", cv=folds)


def test_it_beats_repeating_the_last_known_week(run):
    assert_beats_dummy(run, scoring="mae")
    assert_cv_score(run, scoring=mase(season=1), at_most=0.6)


def test_the_error_as_a_share_of_sales(run):
    assert_cv_score(run, scoring="wape", at_most=0.07, worst_fold=0.08)
