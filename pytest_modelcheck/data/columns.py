"""The columns of any table, as pandas sees them."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data import values
from pytest_modelcheck.data.labels import as_numpy, is_tensor
from pytest_modelcheck.data.tables import duplicate, foreign_table
from pytest_modelcheck.stats.arrays import Array


def to_pandas(value: Any) -> pd.DataFrame | None:
    """The columns as a pandas frame. None for sparse matrices, and for rows such as images."""
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, pd.Series):
        return value.to_frame()
    if (table := foreign_table(value)) is not None:
        columns = table.iter_columns() if isinstance(table, nw.DataFrame) else [table]
        return pd.DataFrame({column.name: _from_foreign(column) for column in columns})
    if sparse.issparse(value) or getattr(value, "ndim", 1) > 2:
        return None
    first = value[0] if isinstance(value, list | tuple) else value
    if first is not value and getattr(first, "ndim", 0) > 1:
        return None
    if is_tensor(value):
        value = list(map(as_numpy, value)) if first is not value else as_numpy(value)
    elif first is not value and not isinstance(first, list | tuple | dict | np.ndarray):
        return pd.Series(value).to_frame()
    try:
        return pd.DataFrame(list(value) if isinstance(value, tuple) else value, copy=False)
    except TypeError, ValueError:  # objects that only the user's own code can read
        return None


def _from_foreign(column: Any) -> Any:
    dtype = column.dtype
    if dtype == nw.Enum:
        return pd.Categorical(column.to_list(), list(dtype.categories), ordered=True)
    if column.implementation.is_pyarrow() and dtype == nw.Categorical:
        declared = (
            column.cat.get_categories().to_list() if nw.is_ordered_categorical(column) else None
        )
        return pd.Categorical(column.to_list(), declared, ordered=declared is not None)
    # NumPy has no such types, or pads every text to the length of the longest.
    if dtype.is_nested() or dtype in (nw.Int128, nw.UInt128, nw.String, nw.Categorical):
        return pd.Series(column.to_list(), dtype=object)
    return column.to_numpy()


def times(X: Any) -> Iterator[tuple[str, Array]]:
    """The title of each column or index level that holds times, and those as ordered numbers.

    The numbers are floats, with NaN where a time is missing.
    """
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return
    if isinstance(table := foreign_table(X), nw.DataFrame):
        X = table.select(name for name, d in table.schema.items() if not d.is_numeric()).to_native()
    if (frame := to_pandas(X)) is None:
        return
    found = [
        (title(frame.columns[i]), frame.iloc[:, i])
        for i, dtype in enumerate(frame.dtypes)
        if dtype.kind not in "biuf"
    ]
    for level, name in enumerate(frame.index.names):
        if (index := frame.index.get_level_values(level)).dtype.kind not in "biuf":
            found.append(("the index" if name is None else str(name), pd.Series(index)))
    for name, source in found:
        # The first rows spare the reading of long columns of text.
        head = values.read_as_time(source.iloc[: values.HEAD_ROWS])
        if head.kind == "time" or head.missing.all():
            column = values.read_as_time(source)
            if column.kind == "time":
                yield name, column.values


def title(label: Any) -> str:
    """A column as messages name it."""
    return f"column {label}" if isinstance(label, int | np.integer) else str(label)


def find(frame: pd.DataFrame | None, label: Any, argument: str) -> int:
    """The position of the column with this name, or else `label` itself if it is a position."""
    if frame is None:
        raise GateUsageError(f"{argument} names a column, but X is not given as a dense table.")
    found = [i for i, name in enumerate(names(frame)) if name == str(label)]
    if len(found) > 1:
        raise GateUsageError(f"X has several columns named {label!r}.")
    if found:
        return found[0]
    if isinstance(label, int | np.integer) and 0 <= label < frame.shape[1]:
        return int(label)
    raise GateUsageError(
        f"{argument}={label!r} is not a column of X, which has {listing(map(repr, frame.columns))}."
    )


def names(frame: pd.DataFrame) -> list[str]:
    """The columns' names as text, which is what a file makes of them."""
    return [str(label) for label in frame.columns.tolist()]


def listed(given: Any, *frames: pd.DataFrame | None) -> list[Any]:
    """One name or several, as a list. A tuple is one name if a column has it."""
    one = isinstance(given, str | int | np.integer) or (
        isinstance(given, tuple) and any(f is not None and str(given) in names(f) for f in frames)
    )
    return [given] if one else list(given)


def pair(a: pd.DataFrame, b: pd.DataFrame) -> list[tuple[int, int]]:
    """The positions of the columns that two tables share: by name, unless one has no names."""
    ours, theirs = names(a), names(b)
    numbered = [str(i) for i in range(len(ours))]
    unnamed = numbered in (ours, theirs) and set(ours) != set(theirs)
    if ours == theirs or (unnamed and len(ours) == len(theirs)):
        return [(i, i) for i in range(len(ours))]
    places = {name: i for i, name in enumerate(theirs)}
    return [(i, places[name]) for i, name in enumerate(ours) if name in places]


def plain_numbers(frame: pd.DataFrame) -> bool:
    """Whether the table can be handled as one NumPy matrix."""
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes))


def ids(frame: pd.DataFrame) -> Array:
    """Which columns are ids."""
    head = frame.iloc[: values.HEAD_ROWS]
    if plain_numbers(frame):  # a wide matrix is sifted in one pass
        top = np.sort(head.to_numpy(np.float64), axis=0)
        suspects = ~((top > np.floor(top)).any(axis=0) | (top[1:] == top[:-1]).any(axis=0))
    else:
        suspects = np.array([values.read(column).starts_like_id() for _, column in head.items()])
    found = [
        suspect and values.read(frame.iloc[:, i]).is_id() for i, suspect in enumerate(suspects)
    ]
    return np.array(found, bool)


def graft(X: Any, position: int, label: Any, source: Any, donors: Array) -> Any:
    """A copy of X with one column taken from these rows of `source`, so that it keeps its type."""
    if isinstance(table := foreign_table(X), nw.DataFrame):
        return table.with_columns(nw.from_native(source).get_column(label)[donors]).to_native()
    changed = duplicate(X)
    if isinstance(X, pd.DataFrame):
        changed.isetitem(position, source.iloc[:, position].take(donors).array)
    elif hasattr(X, "reshape"):
        changed.reshape(len(X), -1)[:, position] = source.reshape(len(source), -1)[donors, position]
    else:
        key = label if isinstance(X[0], dict) else position
        changed = [row if isinstance(row, dict) else list(row) for row in changed]
        for row, donor in zip(changed, donors, strict=True):
            row[key] = source[donor][key]
    return changed
