"""No verdict depends on a column's container, type or time zone, or on a trip through a file."""

import io
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier

from pytest_modelcheck import (
    GateFailure,
    assert_monotonic,
    assert_no_drift,
    assert_no_leakage,
    assert_slices,
    evaluate_predictions,
)

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")

ROWS = 600
START = pd.Timestamp("2024-03-01", tz="UTC")


def cast(dtype):
    return lambda column: column.astype(dtype)


def each(change):
    return lambda column: pd.Series(
        [None if pd.isna(v) is True else change(v) for v in column], dtype=object
    )


def zoned(zone):
    return lambda column: column.dt.tz_convert(zone)


FLOATS = [cast("float32"), cast("Float64"), cast(object), each(lambda v: Decimal(str(v)))]
WHOLE = [*FLOATS, cast("Int64"), each(int)]
TIMES = [
    zoned("Asia/Kolkata"),
    zoned(None),
    lambda c: c.dt.as_unit("s"),
    each(pd.Timestamp.isoformat),
]
# For each kind of column: its values for some whole numbers, and its other spellings.
KINDS = {
    "prices": (lambda n: (n % 4 * 5 + 4.99).round(2), [*FLOATS, cast("category")]),
    "measure": (lambda n: n / 7, FLOATS),
    "codes": (lambda n: n % 14 + 100.0, [*WHOLE, cast("float16")]),
    "counts": (lambda n: n % 200 * 1.0, WHOLE),
    "flags": (lambda n: n % 2 == 0, [cast("boolean"), cast(object), each(str), cast("category")]),
    "moments": (lambda n: START + pd.to_timedelta(n, "h"), TIMES),
    "days": (lambda n: START + pd.to_timedelta(n % 5, "D"), [*TIMES, each(pd.Timestamp.date)]),
    "ends": (lambda n: [date(2024, 1, 1 + i % 28) if i % 9 else date.max for i in n], [each(str)]),
    "waits": (lambda n: pd.to_timedelta(n % 50, "h"), [cast(object), lambda c: c.dt.as_unit("ms")]),
    "words": (lambda n: np.array(list("abcd"))[n % 4], [cast("category"), cast("string")]),
    "lists": (lambda n: [[int(i % 3), 7] for i in n], [each(np.array)]),
}
CONTAINERS = {
    "pandas": lambda frame: frame,
    "reordered": lambda frame: frame.iloc[:, ::-1],
    "arrow": pa.Table.from_pandas,
    "arrow-backed": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda frame: pl.from_arrow(pa.Table.from_pandas(frame)),
    "parquet": lambda frame: pd.read_parquet(io.BytesIO(frame.to_parquet())),
    "csv": lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False))),
}


@st.composite
def tables(draw, kinds=tuple(KINDS)):
    """A table whose column x is of some kind, a way to spell it otherwise, and a generator."""
    kind, rng = draw(st.sampled_from(kinds)), np.random.default_rng(draw(st.integers(0, 99)))
    make, spellings = KINDS[kind]
    x = pd.Series(make(rng.integers(5000, size=ROWS)))
    if draw(st.booleans()):
        x = x.where(x.index != 3)
    spell = draw(st.sampled_from([lambda column: column, *spellings]))
    container = draw(st.sampled_from(list(CONTAINERS)))
    if (kind, container) == ("lists", "csv"):  # NumPy prints its arrays without commas
        spell = each(list)

    def respell(frame):
        frame = frame.reset_index(drop=True)
        return CONTAINERS[container](frame.assign(x=spell(frame["x"])))

    return (
        pd.DataFrame({"x": x, "a": rng.normal(size=ROWS), "b": rng.normal(size=ROWS)}),
        respell,
        rng,
    )


def result(gate, *args, **options):
    try:
        return gate(*args, **options)
    except GateFailure as failure:
        return failure.result


def some_value(frame):
    """The rows that share the first row's value of x, or else its half of the values."""
    codes = pd.factorize(frame["x"].map(str))[0]
    return codes == 0 if codes.max() < 60 else (frame["x"] > frame["x"][0]).to_numpy()


@settings(max_examples=120)
@given(tables(), st.booleans())
def test_drift(table, moved):
    frame, respell, _ = table
    before, after = frame[:300], frame[300:]
    if moved:
        after = pd.concat([after, *[frame[:1]] * 150])
    expected = result(assert_no_drift, before, after)
    assert expected.passed or moved or expected.value < 0.3
    for pair in ((before, respell(after)), (respell(before), after)):
        found = result(assert_no_drift, *pair)
        assert found.passed == expected.passed
        assert found.details["distances"] == pytest.approx(expected.details["distances"])


@settings(max_examples=80)
@given(tables(), st.sampled_from([0, 40]), st.booleans())
def test_leakage(table, copied, leaky):
    frame, respell, rng = table
    y = (some_value(frame) if leaky else rng.random(ROWS) < 0.5) ^ (np.arange(ROWS) % 200 == 9)
    train, test = frame[:300], frame[300 - copied :]

    def judged(train, test):
        options = {"cv": "prefit", "train": (train, y[:300])}
        model = DummyClassifier().fit(np.zeros(300), y[:300])
        return result(assert_no_leakage, model, test, y[300 - copied :], **options)

    expected = judged(train, test)
    assert len(expected.details["duplicates"]) == copied
    for found in (judged(train, respell(test)), judged(respell(train), test)):
        assert found.passed == expected.passed
        assert found.details["duplicates"] == expected.details["duplicates"]
        assert found.details["feature_scores"] == pytest.approx(
            expected.details["feature_scores"], abs=0.05
        )


@settings(max_examples=80)
@given(tables(), st.sampled_from(["x", "auto"]), st.sampled_from(["none", "ones", "zeros"]))
def test_slices(table, by, weighting):
    frame, respell, rng = table
    y = rng.integers(2, size=ROWS)
    guess = y ^ (rng.random(ROWS) < np.where(some_value(frame), 0.5, 0.05))

    def judged(X, y, guess, weights=None):
        run = evaluate_predictions(y, y_pred=guess, X=X, sample_weight=weights)
        return result(assert_slices, run, by=by, at_least=0.8, min_rows=20)

    expected = judged(frame, y, guess)
    rows = np.r_[:ROWS, [0] * 200] if weighting == "zeros" else np.arange(ROWS)
    weights = None if weighting == "none" else 1.0 * (np.arange(len(rows)) < ROWS)
    found = judged(respell(frame.iloc[rows]), y[rows], guess[rows], weights)
    assert found.passed == expected.passed
    assert found.value == pytest.approx(expected.value)
    if by == "x":
        assert found.details["slices"] == pytest.approx(expected.details["slices"])


class Hump(RegressorMixin, BaseEstimator):
    """Rises with x up to `top`, and then falls."""

    def __init__(self, top):
        self.top = top

    def fit(self, X, y):
        return self

    def predict(self, X):
        cells = X["x"].to_pylist() if isinstance(X, pa.Table) else X["x"].to_list()
        return np.array([0 if pd.isna(cell) else -abs(float(cell) - self.top) for cell in cells])


@given(tables(("prices", "measure", "codes", "counts")), st.booleans())
def test_monotonic(table, rising):
    frame, respell, rng = table
    model, y = Hump(1000 if rising else frame["x"].mean()), rng.normal(size=100)
    found = result(assert_monotonic, model, respell(frame[:100]), y, feature="x", cv=2)
    assert found.passed == rising
