import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from pytest_modelcheck import assert_no_drift

from support import cancer, failure, refused

X, y = cancer(frame=True)


def messy(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + seed * rows,
            "code": [f"u{seed}-{row}" for row in range(rows)],
            "city": rng.choice(np.array(["Oslo", "Lima", "서울", None], object), rows),
            "age": pd.array(
                np.where(rng.random(rows) < 0.1, None, rng.integers(18, 80, rows)), "Int64"
            ),
            "day": pd.Timestamp("2024-01-01", tz="UTC")
            + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "income": rng.lognormal(10, 1, rows),
            "tags": [[row % 3] for row in range(rows)],
            "constant": 1,
            "empty": np.nan,
        }
    )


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
