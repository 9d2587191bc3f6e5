"""Reads what says when a row happened and which row it is, and columns that go by name."""

from collections.abc import Mapping
from datetime import UTC, tzinfo
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.data import columns, labels, tables, values
from pytest_modelcheck.stats.arrays import Array


def take_named(X: Any, given: Mapping[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Where an argument names columns of X, put the columns in its place.

    Returns X without them, a table of them (None if there are none), and the arguments.
    """
    named = {key: value for key, value in given.items() if _is_name(value, X)}
    if not named:
        return X, None, dict(given)
    foreign = tables.foreign_table(X)
    if not isinstance(X, pd.DataFrame) and not isinstance(foreign, nw.DataFrame):
        key, name = next(iter(named.items()))
        raise GateUsageError(
            f"{key}={name!r} names a column, but X is no data frame. Pass the column's values."
        )
    table: Any = X if foreign is None else foreign
    header = pd.DataFrame(columns=table.columns)

    def part(positions: Any) -> Any:
        return X.iloc[:, positions] if foreign is None else table[:, positions].to_native()

    found, taken = dict(given), set[int]()
    for key, name in named.items():
        positions = [columns.find(header, one, key) for one in columns.listed(name)]
        found[key] = part(positions[0] if isinstance(name, str) else positions)
        taken.update(positions)
    kept = [i for i in range(header.shape[1]) if i not in taken]
    return part(kept) if kept else None, part(sorted(taken)), found


def _is_name(value: Any, X: Any) -> bool:
    several = type(value) is list and 0 < len(value) < min(tables.length(X) or 0, 1000)
    known = set(map(str, getattr(X, "column_names", getattr(X, "columns", ())))) if several else ()
    return isinstance(value, str) or (several and all(type(v) is str and v in known for v in value))


def joined(X: Any, taken: Any) -> Any:
    """X with the columns that were taken out of it."""
    if X is None or taken is None:
        return taken if X is None else X
    if isinstance(X, pd.DataFrame):
        return pd.concat([X, taken], axis=1)
    return nw.concat([nw.from_native(X), nw.from_native(taken)], how="horizontal").to_native()


def one_column(given: Any, name: str) -> pd.Series:
    table = columns.to_pandas(pd.Series(given) if isinstance(given, pd.Index | range) else given)
    if table is None or table.shape[1] != 1:
        raise GateUsageError(f"{name} must be one column. Combine several into one first.")
    return table.iloc[:, 0]


def read_times(given: Any) -> tuple[Array, tzinfo | None]:
    """Numbers that sort as the times do, and if they are microseconds, their calendar's zone."""
    source = one_column(given, "time")
    column = values.read_as_time(source)
    if (order := column.order) is None:
        raise GateUsageError(
            f"time holds text such as {column.labels[0]!r}, whose order is ambiguous. Convert it "
            "with pd.to_datetime(..., format=...), or write dates as 2026-03-31."
        )
    labels.refuse_missing(~np.isfinite(order), "time")
    dated = column.kind in ("time", "duration") and order is column.values
    return order, (getattr(source.iloc[0], "tzinfo", None) or UTC) if dated else None


def read_ids(given: Any) -> Array:
    """Each id as text, so that 7, 7.0 and "7" are one id."""
    source = one_column(given, "ids")
    if source.dtype.kind in "iu" or pd.api.types.infer_dtype(source) == "string":
        texts = source.astype("str")
        labels.refuse_missing((texts.isna() | (texts.str.strip() == "")).to_numpy(), "ids")
        return np.array(texts, object)
    ids = [
        str(int(one) if isinstance(one, float | np.floating) and one % 1 == 0 else one)
        for one in source.tolist()
    ]
    blank = np.array([not one.strip() for one in ids], bool)
    labels.refuse_missing(source.isna().to_numpy() | blank, "ids")
    return np.array(ids, object)


def refuse_repeated(ids: Array) -> None:
    if (again := pd.Series(ids, dtype=object).duplicated().to_numpy()).any():
        raise GateUsageError(
            f"ids must be unique, but {count(int(again.sum()), 'row')} repeat an earlier one: "
            f"{listing(pd.unique(ids[again]), 5)}. Drop the copies, or for rows that belong "
            "together, pass groups=."
        )
