import io
import tracemalloc
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.data import columns, labels, values

MOMENTS = pd.Series(pd.to_datetime(["2024-03-31 00:30", None, "1969-07-20 20:17"], utc=True))


def shown(source):
    column = values.read(columns.to_pandas(source).iloc[:, 0])
    return column.kind, [None if gap else column.show(i) for i, gap in enumerate(column.missing)]


def everywhere(series):
    """The series, and what each other container and file format makes of it."""
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    frame = pd.DataFrame({"x": series, "other": 1})
    table = pa.Table.from_pandas(frame)
    yield from (frame, frame.astype(object), table, pl.from_arrow(table))
    yield table.to_pandas(types_mapper=pd.ArrowDtype)
    yield pd.read_parquet(io.BytesIO(frame.to_parquet()))
    yield pd.read_csv(io.StringIO(frame.to_csv(index=False)))


@pytest.mark.parametrize(
    ("spellings", "kind", "expected"),
    [
        (
            [
                pd.Series([4.99, None, 20]),
                pd.Series([Decimal("4.99"), None, Decimal("20.00")]),
                pd.Series([4.99, None, 20], dtype="category"),
                pd.Series([4.99, None, 20], dtype="Float64"),
            ],
            "number",
            ["4.99", None, "20"],
        ),
        (
            [pd.Series([True, None, False]), pd.Series(["TRUE", "", "false"])],
            "number",
            ["True", None, "False"],
        ),
        (
            [
                MOMENTS,
                MOMENTS.dt.tz_convert("Europe/Oslo"),
                MOMENTS.dt.tz_convert(None).dt.as_unit("s"),
                MOMENTS.dt.as_unit("ns"),
                pd.Series(["2024-03-31T01:30:00+01:00", None, "1969-07-20T20:17Z"]),
            ],
            "time",
            ["2024-03-31 00:30:00", None, "1969-07-20 20:17:00"],
        ),
        (
            [pd.Series([date(2024, 1, 2), None, date.max])],
            "time",
            ["2024-01-02", None, "9999-12-31"],
        ),
        ([pd.Series([timedelta(hours=26), None])], "duration", ["1 day, 2:00:00", None]),
        (
            [pd.Series(["b", None, "a"]), pd.Series(["b", "", "a"], dtype="category")],
            "text",
            ["'b'", None, "'a'"],
        ),
        ([pd.Series([[1, 2], None, []])], "text", ["'[1, 2]'", None, "'[]'"]),
    ],
    ids=["numbers", "flags", "times", "dates", "durations", "text", "lists"],
)
def test_every_spelling_reads_alike(spellings, kind, expected):
    for series in spellings:
        for source in everywhere(series):
            assert shown(source) == (kind, expected), source


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32"])
def test_narrow_floats_are_shown_as_they_were_written(dtype):
    assert shown(pd.Series([0.1, None], dtype=dtype)) == ("number", ["0.1", None])


def test_types_that_only_polars_has():
    pl = pytest.importorskip("polars")
    assert shown(pl.Series([7, None], dtype=pl.Int128)) == ("number", ["7", None])
    sizes = pl.Series(["large", "small"], dtype=pl.Enum(["small", "large"]))
    assert values.read(columns.to_pandas(sizes).iloc[:, 0]).order.tolist() == [1, 0]


def test_what_only_resembles_a_date_is_text():
    for cells in (["2024-01-01", "soon"], ["20240101"], ["2024-13-01"], ["01/02/2024"]):
        assert shown(pd.Series(cells))[0] == "text"


def test_large_integers_stay_apart():
    assert values.read(pd.Series([2**60, 2**60 + 1])).codes().tolist() == [0, 1]


def test_times_are_found_in_columns_and_in_the_index():
    days = pd.date_range("2024-01-01", periods=3)[[1, 0, 2]]
    zoned = [datetime(2024, 1, 1, 12, tzinfo=timezone(timedelta(hours=h))) for h in (0, 5, -5)]
    frame = pd.DataFrame(
        {"n": 1, "word": "a", "text": days.astype(str), "zoned": zoned, "day": days.to_period("D")}
    ).set_axis(pd.MultiIndex.from_arrays([list("abc"), days], names=["shop", None]))
    found = {title: np.argsort(times).tolist() for title, times in columns.times(frame)}
    assert found == {title: [1, 0, 2] for title in ("text", "zoned", "day", "the index")}
    assert not list(columns.times(np.zeros((3, 2))))
    pl = pytest.importorskip("polars")
    assert list(dict(columns.times(pl.DataFrame({"n": [1], "on": [date.max]})))) == ["on"]
    assert not list(columns.times(pl.DataFrame({"n": [1]})))


def test_one_long_text_does_not_lengthen_the_others():
    table = pl.DataFrame({"text": ["w" * 50_000, *map(str, range(2000))]})
    tracemalloc.start()
    columns.to_pandas(table), labels.as_array(table["text"], "y"), fingerprint(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
