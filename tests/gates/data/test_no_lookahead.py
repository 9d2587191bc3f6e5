"""Feature code that reads the future, and code that does not."""

import numpy as np
import pandas as pd
import pytest

from pytest_modelcheck import assert_no_lookahead

from support import failure, refused

DAYS = pd.date_range("2025-01-01", periods=90)
RAW = pd.MultiIndex.from_product([DAYS, list("abcde")], names=["day", "shop"]).to_frame(False)
RAW = RAW.assign(id=RAW.index, x=np.random.default_rng(0).normal(size=450))
RAW["y"] = np.random.default_rng(1).integers(0, 2, 450)


def check(feature, **options):
    def build(t):
        return t.assign(f=feature(t, t.groupby("shop")), honest=t["x"] * 2)

    return assert_no_lookahead(build, RAW, "y", warn=True, **{"time": "day"} | options)


@pytest.mark.parametrize(
    ("feature", "causes"),
    [
        (lambda t, g: g["y"].shift(), None),
        (lambda t, g: g["y"].transform(lambda y: y.shift().rolling(5).std()), None),
        (lambda t, g: t.groupby("day")["x"].transform("mean").astype("float32"), None),
        (lambda t, g: g["y"].shift().map({0: "no", 1: "yes"}).astype("category"), None),
        (lambda t, g: g["x"].shift(-1), ["later rows"]),
        (lambda t, g: t["x"] - t["x"].mean(), ["later rows"]),
        (lambda t, g: g["day"].transform("max"), ["later rows"]),
        (lambda t, g: g["y"].cumsum(), ["the labels"]),
        (lambda t, g: t["y"].map({0: "no", 1: "yes"}), ["the labels"]),
        (lambda t, g: g["y"].transform("mean"), ["later rows", "the labels"]),
    ],
)
def test_the_column_and_the_cause_are_named(feature, causes):
    result = check(feature)
    found = {name: leak["causes"] for name, leak in result.details["leaks"].items()}
    assert (found, result.passed) == ({"f": causes} if causes else {}, not causes)


@pytest.mark.parametrize("gap", [3, "3D"])
def test_the_gap_has_the_edge_of_time_folds(gap):
    assert not check(lambda t, g: g["y"].shift(3), gap=gap).passed
    assert check(lambda t, g: g["y"].shift(4), gap=gap).passed


def test_without_time_only_labels_are_altered():
    assert check(lambda t, g: g["x"].transform("mean"), time=None).passed
    assert not check(lambda t, g: t.groupby("y")["x"].transform("mean"), time=None).passed


def test_dropped_rows_do_not_hide_a_lead_and_calls_are_few():
    calls = []

    def build(t):
        calls.append(len(t))
        t = t.sort_values(["shop", "day"]).reset_index(drop=True)
        return t.assign(f=t.groupby("shop")["x"].shift(-1)).dropna()

    result = failure(assert_no_lookahead, build, RAW, "y", time="day", ids=["shop", "day"])
    assert (list(result.details["leaks"]), len(calls) <= 12) == (["which rows are kept"], True)


def test_dummies_ignored_columns_and_missing_labels():
    def build(t):
        t = t.assign(month=t["day"].dt.month, target=t["y"] > 0).dropna()
        return pd.get_dummies(t, columns=["month"])

    raw = RAW.assign(y=RAW["y"].where(RAW["id"] % 4 > 0))
    assert assert_no_lookahead(build, raw, "y", time="day", ignore=["target"]).passed
    assert list(failure(assert_no_lookahead, build, raw, "y", time="day").details["leaks"]) == [
        "target"
    ]


@pytest.mark.parametrize("lag", [1, 0, -1])
def test_polars(lag):
    pl = pytest.importorskip("polars")

    def build(t):
        return t.with_columns(f=pl.col("y").shift(lag).over("shop")).sort("x")

    raw = pl.DataFrame(RAW.to_dict("list"))
    assert assert_no_lookahead(build, raw, "y", time="day", ids="id", warn=True).passed == (
        lag == 1
    )


@pytest.mark.parametrize(
    ("build", "options", "cause"),
    [
        (lambda t: None, {}, "must return a table"),
        (lambda t: t.to_numpy(), {}, "must return a table"),
        (lambda t: t.reset_index(drop=True), {}, "other index labels.*ids="),
        (lambda t: pd.concat([t, t]), {"ids": "id"}, "repeats rows or ids"),
        (lambda t: t[["x"]], {"ids": "id"}, "no column 'id'"),
        (lambda t: t.assign(id=t["id"] + 9000), {"ids": "id"}, "not given"),
        (lambda t: t.assign(f=np.random.default_rng().random(len(t))), {}, "not repeat itself"),
        (lambda t: t[["y"]], {}, "nothing to compare"),
        (lambda t: t, {"ignore": ["typo"]}, "typo"),
        (lambda t: t, {"ids": "shop"}, "must be unique"),
    ],
)
def test_bad_input(build, options, cause):
    with refused(cause):
        assert_no_lookahead(build, RAW, "y", time="day", **options)


def test_an_experiment_that_alters_nothing_is_refused():
    with refused("alter nothing"):
        assert_no_lookahead(lambda t: t, RAW.assign(y=1), "y")
    with refused("altered nothing"):
        assert_no_lookahead(
            lambda t: t.dropna(), RAW.assign(y=RAW["y"].where(RAW["id"] < 20)), "y", time="day"
        )


def test_code_that_aligns_by_a_fresh_index_is_asked_for_ids():
    def build(t):
        means = t.groupby("shop", as_index=False).agg(mean=("y", "mean"))
        return t.assign(f=t.merge(means, on="shop")["mean"].fillna(0))

    with refused("Pass ids="):
        assert_no_lookahead(build, RAW, "y", time="day")
    failure(assert_no_lookahead, build, RAW, "y", time="day", ids="id")


@pytest.mark.parametrize("time", ["day", None])
@pytest.mark.parametrize(
    ("feature", "y"),
    [
        (lambda t: t["recovered"].notna(), ["y", "recovered"]),
        (lambda t: t["y"] != t["z"], ["y", "z"]),
    ],
)
def test_labels_leak_by_being_missing_and_in_pairs(feature, y, time):
    raw = RAW.assign(recovered=RAW["x"].where(RAW["y"] == 1), z=RAW["x"] > 0)
    failure(assert_no_lookahead, lambda t: t.assign(f=feature(t)), raw, y, time=time)
