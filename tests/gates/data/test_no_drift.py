from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

from pytest_modelcheck import assert_no_drift
from pytest_modelcheck.reports.drawing import bars

from support import cancer, failure, messy, refused

X, y = cancer(frame=True)


def halves():
    mixed = X.sample(frac=1, random_state=0)
    return mixed[:285], mixed[285:]


def test_a_shifted_column_is_named():
    before, after = halves()
    assert_no_drift(before, after[after.columns[::-1]])
    moved = after.assign(**{"mean texture": after["mean texture"] + 4})
    result = failure(assert_no_drift, before, moved)
    assert result.details["drifted"] == ["mean texture"]
    expected = stats.ks_2samp(before["mean texture"], moved["mean texture"]).statistic
    assert result.value == pytest.approx(expected)
    assert_no_drift(before, moved, max_distance=expected + 1e-9)
    failure(assert_no_drift, before.to_numpy(), moved, max_distance=expected - 1e-9)
    assert_no_drift(before, moved, ignore="mean texture")


@pytest.mark.parametrize(
    ("change", "story"),
    [
        (lambda d: d.assign(city=d["city"].replace("Oslo", "Lima")), "city is '"),
        (lambda d: d.assign(city=d["city"].replace("Oslo", "oslo")), "new categories"),
        (lambda d: d.assign(income=d["income"].where(d.index % 3 > 0)), "income is missing in 33"),
        (lambda d: d.assign(income=d["income"].astype(str)), "income changed type"),
        (lambda d: d.assign(day=d["day"] + pd.Timedelta(days=200)), "day has median 2024-1"),
        (lambda d: d.assign(constant=2), "constant has median 2"),
        (lambda d: d.assign(empty=1.0), "empty is missing in 0.0%"),
        (lambda d: d.drop(columns="age"), "age is gone"),
        (lambda d: d.assign(extra=0), "extra is new"),
    ],
)
def test_drift_in_messy_columns(change, story):
    before, after = messy(1000, 0), messy(1000, 1)
    assert len(assert_no_drift(before, after).notes) == 2  # the two kinds of id
    result = failure(assert_no_drift, before, change(after))
    assert story in result.message
    assert len(result.details["drifted"]) == 1


def test_drift_is_judged_by_size_not_significance():
    rng = np.random.default_rng(0)
    assert assert_no_drift(rng.normal(size=200_000), rng.normal(0.05, size=200_000)).value < 0.03


def test_drift_in_labels():
    assert_no_drift(["a", "b"] * 200, pl.Series(["b", "a"] * 100))
    assert failure(assert_no_drift, [0, 1] * 200, [0, 0, 0, 1] * 100).value == 0.25
    with refused("it takes 20"):
        assert_no_drift([1, 2], [1, 2])
    with refused("Nothing could break"):
        assert_no_drift(X, X, max_distance=1)


def test_a_shift_among_many_rare_categories():
    draw = np.random.default_rng(0).integers
    before = draw(2000, size=20_000).astype(str)
    assert_no_drift(before, draw(2000, size=20_000).astype(str))
    assert failure(assert_no_drift, before, draw(500, size=20_000).astype(str)).value > 0.6


def test_drift_with_nothing_to_compare():
    before, after = (messy(100, seed)[["id", "code", "income"]] for seed in (0, 1))
    with refused("nothing to compare"):
        assert_no_drift(before, after, ignore=[2])
    with refused("nothing to compare"):
        assert_no_drift(before[[]], after[[]])


def test_nested_polars_columns():
    frame = pl.DataFrame({"x": np.arange(99) % 7, "s": [{"a": 1}] * 99, "l": [[1, 2]] * 99})
    assert assert_no_drift(frame, frame).value == 0


def test_rare_new_categories_are_counted_and_never_shown():
    before = ["none"] * 200 + ["old@example.org"]
    after = ["none"] * 100 + ["other"] * 10 + [f"user{row}@example.org" for row in range(90)]
    result = failure(assert_no_drift, before, after)
    assert "91 in all, such as 'other'" in result.message
    assert "example.org" not in result.message


def test_numbered_columns_pair_by_name_after_a_file_made_them_text():
    before, after = (pd.DataFrame(half.to_numpy()[:, :4]) for half in halves())
    after = after.rename(columns=str).iloc[:, ::-1]
    assert_no_drift(before, after)
    after["1"] += 50
    assert failure(assert_no_drift, before, after).details["drifted"] == ["1"]
    assert_no_drift(before, after, ignore=[1])


def test_rounding_is_no_drift_but_a_small_step_of_a_large_number_is():
    prices = np.resize([0.1, 0.7, 19.99], 600)
    for dtype in ("float16", "float32"):
        assert assert_no_drift(prices, prices.astype(dtype)).value == 0
    assert assert_no_drift(prices, prices.astype("float32").astype(float)).value == 0
    assert failure(assert_no_drift, 1e9 + prices, 1e9 + prices + 20).value == 1


def orders(seed, rows=3000):
    rng = np.random.default_rng(seed)
    shop = rng.integers(4, size=rows)
    weight = rng.gamma(4, 1 + shop)
    return pd.DataFrame(
        {
            "shop": np.array(list("nesw"))[shop],
            "weight": weight,
            "postage": 2 + weight * rng.uniform(0.8, 1.2, rows),
            "wait": rng.normal(size=rows),
            "returned": rng.random(rows) < 0.003,
        }
    )


@pytest.mark.parametrize(
    ("column", "value", "story"),
    [
        ("wait", -999, "wait is -999 in 5.0% of rows, from 0.0%"),
        ("wait", 0, "wait is 0 in 5.0% of rows, from 0.0%"),
        ("wait", np.nan, "wait is missing in 5.0% of rows, from 0.0%"),
        ("weight", lambda x: x * 1000, "weight is above all of the reference's values in 5."),
        ("shop", "?", "shop is '?' in 5.0%"),
        ("shop", lambda x: x + x.index.astype(str), "shop is a category not seen before in 5.0%"),
    ],
)
def test_one_value_in_twenty_is_corrupted(column, value, story):
    before, after = orders(0), orders(1)
    after[column] = after[column].mask(after.index % 20 == 0, value)
    result = failure(assert_no_drift, before, after)
    assert result.details["drifted"] == [column]
    assert story in result.message
    assert_no_drift(before, after, max_distance=0.1)


@pytest.mark.parametrize(("was", "now"), [(0.002, 0.012), (0.012, 0.002), (0.02, 0)])
def test_a_rare_label_changes_manyfold(was, now):
    before, after = (np.arange(10_000) < share * 10_000 for share in (was, now))
    for wrap in (np.asarray, lambda labels: pd.DataFrame({"y": labels, "n": 1})):
        assert "is True in" in failure(assert_no_drift, wrap(before), wrap(after)).message
    assert_no_drift(before[::50], after[::50])  # so few rows could differ by chance


@pytest.mark.parametrize(
    ("kept", "blamed"),
    [
        (["shop", "weight", "postage", "wait"], ["postage"]),
        (["weight", "postage"], ["weight", "postage"]),
        (["shop", "postage"], ["shop", "postage"]),
    ],
)
def test_a_column_is_joined_to_the_wrong_rows(kept, blamed):
    before, after = orders(0), orders(1)
    after["postage"] = after["postage"].to_numpy()[::-1]
    result = failure(assert_no_drift, before[kept], after[kept])
    assert sorted(result.details["drifted"]) == sorted(blamed)
    if "weight" in kept:
        was = stats.spearmanr(before["weight"], before["postage"]).statistic
        assert f"with weight, from {was:.2f}" in result.message


@pytest.mark.parametrize("sizes", [(25, 25), (40, 4000), (4000, 40), (600, 600)])
def test_samples_of_one_source_pass(sizes):
    for seed in range(10):
        assert assert_no_drift(orders(seed, sizes[0]), orders(seed + 50, sizes[1])).passed


def test_a_wrong_join_on_a_key_with_many_values():
    rng = np.random.default_rng(0)
    product = rng.integers(400, size=6000)
    sales = pd.DataFrame({"product": product.astype(str), "price": rng.random(400)[product]})
    assert_no_drift(sales[:3000], sales[3000:])
    mixed = sales[3000:].assign(price=rng.permutation(sales["price"][3000:]))
    assert "price has a correlation of" in failure(assert_no_drift, sales[:3000], mixed).message


def test_rare_flags_that_meet_by_chance_are_no_link():
    before, after = np.random.default_rng(0).random((2, 400, 300)) < 0.005
    assert assert_no_drift(before, after).passed


def psi(before, after):
    shares = pd.concat(
        [s.astype(str).value_counts(normalize=True, dropna=False) for s in (before, after)], axis=1
    )
    p, q = shares.fillna(0.0001).to_numpy().T
    return (special.rel_entr(p, q) + special.rel_entr(q, p)).sum()


@pytest.mark.parametrize("blanks", [0, 0.2])
@pytest.mark.parametrize("column", ["weight", "shop"])
def test_psi(column, blanks):
    before, after = orders(0), orders(1, 1000)
    after = after.assign(weight=after["weight"] * 1.3, shop=after["shop"].replace("n", "x"))
    old, new = before[column], after[column].mask(after.index < blanks * 1000)
    binned = old, new
    if column == "weight":
        edges = [-np.inf, *pd.qcut(old, 10, retbins=True)[1][1:-1], np.inf]
        binned = pd.cut(old, edges), pd.cut(new, edges)
    expected = psi(*binned)
    result = assert_no_drift(old, new, max_psi=expected * 1.001)
    assert result.value == result.details["psi"][column] == pytest.approx(expected)
    assert (
        f"PSI of {column}" in failure(assert_no_drift, old, new, max_psi=expected * 0.999).headline
    )
    failure(assert_no_drift, old, new, max_psi=expected * 1.001, max_distance=0.01)


def test_psi_sees_a_move_from_the_commonest_value_and_a_lost_column():
    failure(assert_no_drift, [1] * 95 + [0] * 5, [1] * 40 + [0] * 60, max_psi=0.25)
    assert "is gone" in failure(assert_no_drift, X, X.iloc[:, 1:], max_psi=5).message
    with refused("max_psi cannot be negative"):
        assert_no_drift(X, X, max_psi=-1)


def test_each_bar_has_its_own_limit(session):
    session.settings = replace(session.settings, charts=True)
    after = orders(1).assign(wait=lambda d: d["wait"].mask(d.index % 20 == 0, -999))
    (chart,) = failure(assert_no_drift, orders(0), after).charts
    assert (chart.ticks[0], chart.limits[:2], chart.marked) == ("wait", [0.02, 0.1], [0])
    notches = dict(bars.draw(chart).paths)["rule notch"]
    assert notches.count("m") == 5
    assert notches.count("m0 ") == 3  # only the second notch moves sideways
