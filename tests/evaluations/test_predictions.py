"""The folds, times and ids of predictions made elsewhere."""

import numpy as np
import pandas as pd
import pytest

from pytest_modelcheck import evaluate_predictions

from support import refused

DAY, SHOP = np.divmod(np.arange(120), 4)
SALES = DAY / 7 + SHOP


@pytest.mark.parametrize("folds", [DAY % 3, SHOP, np.arange(120) // 42])
@pytest.mark.parametrize("groups", [None, SHOP])
def test_folds_that_overlap_in_time(folds, groups):
    with refused("Folds 0 and 1 overlap in time"):
        evaluate_predictions(SALES, y_pred=SALES, time=DAY, groups=groups, folds=folds)


def test_the_periods_of_a_panel_in_any_order():
    folds = np.array(["May", "June", "July"])[DAY // 10]
    run = evaluate_predictions(SALES, y_pred=SALES, time=DAY, groups=SHOP, folds=folds)
    assert list(run.scores()) == [1, 1, 1]


def test_every_run_is_checked():
    twice = {"y_true": SALES, "y_pred": SALES, "time": DAY}
    twice = {name: np.tile(values, 2) for name, values in twice.items()}
    with refused("overlap in time"):
        evaluate_predictions(**twice, folds=np.r_[DAY // 15, DAY % 2], runs=np.arange(240) // 120)


def test_a_query_may_reach_into_the_next_period():
    given = {"y_pred": SHOP, "groups": DAY, "time": DAY + SHOP, "task": "ranking"}
    assert list(evaluate_predictions(SHOP, folds=DAY // 15, **given).scores()) == [1, 1]
    with refused("overlap in time"):
        evaluate_predictions(SHOP, folds=DAY % 2, **given)


@pytest.mark.parametrize(
    ("ids", "message"),
    [([7.0, "7", "x"], "must be unique"), (["a", "", "b"], "missing"), ([1, 2, " "], "missing")],
)
def test_bad_ids(ids, message):
    with refused(message):
        evaluate_predictions([0, 1, 0], y_pred=[0, 1, 0], ids=pd.Series(ids, dtype=object))


@pytest.mark.parametrize("horizon", [5, 12])
@pytest.mark.parametrize("spelled", [lambda day: day, lambda day: day.date(), str])
def test_a_backtest_is_scored_origin_by_origin(horizon, spelled):
    days = pd.date_range("2026-01-01", periods=40)
    rows = [
        (spelled(days[origin]), shop, days[day], 0.5 + shop + day**2, origin)
        for origin in (15, 5, 10)
        for shop in range(2)
        for day in range(origin, origin + horizon)
    ]
    table = pd.DataFrame(rows, columns=["origin", "shop", "day", "sold", "said"])
    run = evaluate_predictions(
        "sold", y_pred="said", X=table, groups="shop", time="day", folds="origin"
    )
    errors = (table["sold"] - table["said"]).abs().groupby(table["origin"]).mean()
    assert run.scores("mae") == pytest.approx(errors.to_numpy())
