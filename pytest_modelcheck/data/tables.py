"""Rows and columns of any container that an estimator takes."""

import copy
from collections.abc import Mapping, MutableMapping, MutableSequence, MutableSet
from itertools import combinations
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.cache.memory import weigh
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.stats.arrays import Array

_EDITABLE = (MutableSequence, MutableMapping, MutableSet, np.ndarray, tuple)
_copy_cells = np.frompyfunc(copy.deepcopy, 1, 1)


def foreign_table(value: Any) -> nw.DataFrame[Any] | nw.Series[Any] | None:
    """A polars or Arrow frame or series behind one interface; None for anything else."""
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series | list | tuple):
        return None
    table = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    return table if isinstance(table, nw.DataFrame | nw.Series) else None


def length(value: Any) -> int | None:
    """The number of rows, or None if the value has no rows."""
    if (shape := getattr(value, "shape", None)) is not None:
        return int(shape[0]) if len(shape) else None
    if isinstance(value, str | bytes | Mapping) or callable(getattr(value, "fit", None)):
        return None
    return len(value) if hasattr(value, "__len__") and hasattr(value, "__getitem__") else None


def sliceable(X: Any, name: str = "X") -> Any:
    """X in a form whose rows can be taken."""
    rows = length(X)
    if rows is None:
        raise GateUsageError(
            f"{name} must have rows, like an array, a data frame or a list, "
            f"but it is a {type(X).__name__}."
        )
    if rows == 0:
        raise GateUsageError(f"{name} has no rows.")
    return X.tocsr() if sparse.issparse(X) and X.format not in ("csr", "csc") else X


def take(value: Any, rows: Array) -> Any:
    """A copy of some rows, in the same kind of container."""
    if isinstance(value, pd.DataFrame | pd.Series):
        # `take` alone may hand back a view when asked for every row.
        return _own_cells(value.take(rows).copy() if len(rows) == len(value) else value.take(rows))
    if (table := foreign_table(value)) is not None:
        return table[rows.astype(np.intp)].to_native()
    if hasattr(value, "shape"):
        return _own_cells(value[rows])
    picked = [value[row] for row in rows.tolist()]
    return picked if picked and isinstance(picked[0], str) else copy.deepcopy(picked)


def flat(values: Any) -> Any:
    """A table of one column as that column, which is the shape that predictions have."""
    if np.shape(values)[1:] != (1,):
        return values
    if isinstance(table := foreign_table(values), nw.DataFrame):
        return table[:, 0].to_native()
    return values.iloc[:, 0] if isinstance(values, pd.DataFrame) else np.asarray(values)[:, 0]


def duplicate(value: Any) -> Any:
    """A copy that a step may write into."""
    if isinstance(value, np.ndarray):
        return _own_cells(value.copy(order="K"))
    if isinstance(value, pd.DataFrame | pd.Series) or sparse.issparse(value):
        return _own_cells(value.copy())
    return copy.deepcopy(value)


def _own_cells(table: Any) -> Any:
    """A fresh copy of a table, with copies too of the lists and dicts in its cells."""
    if isinstance(table, pd.DataFrame):
        for position in np.flatnonzero(table.dtypes.to_numpy() == np.dtype(object)).tolist():
            if (owned := _own_cells(column := table.iloc[:, position])) is not column:
                table.isetitem(position, owned)
    elif isinstance(table, pd.Series | np.ndarray) and table.dtype == object:
        cells = np.asarray(table)
        if _editable(cells.ravel("K")):
            cells = _copy_cells(cells)
            if isinstance(table, np.ndarray):
                return cells
            return pd.Series(cells, table.index, object, table.name)
    return table


def _editable(cells: Array) -> bool:
    # pandas tells a column of nothing but text and blanks far faster than a loop over types can.
    if pd.api.types.infer_dtype(cells, skipna=True) == "string":
        return False
    return any(issubclass(kind, _EDITABLE) for kind in set(map(type, cells)))


def size(value: Any) -> int:
    """About how many bytes the container holds."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pd.DataFrame | pd.Series):
        return 8 * int(value.size)
    if isinstance(value, list):
        step = len(value) // 100 + 1
        return weigh(value[::step]) * step
    return weigh(value)


def check_aligned(**columns: Any) -> None:
    """Refuse inputs of different lengths, and pandas objects whose rows are in different orders."""
    given = {name: value for name, value in columns.items() if value is not None}
    (lead, first), *others = given.items()
    for name, value in others:
        if length(value) != length(first):
            raise GateUsageError(
                f"{lead} has {length(first) or 0:,} rows, but {name} has {length(value) or 0:,}."
            )
    indexes = [(n, v.index) for n, v in given.items() if isinstance(v, pd.DataFrame | pd.Series)]
    for (lead, first), (name, index) in combinations(indexes, 2):
        if _shuffled(first, index):
            raise GateUsageError(
                f"{lead} and {name} have the same index labels in a different order, so rows would "
                f"be paired wrongly. Use {name}.loc[{lead}.index] to pair them by label, "
                f"or {name}.to_numpy() to pair them by position."
            )


def _shuffled(first: pd.Index, second: pd.Index) -> bool:
    """Whether two indexes hold the same labels in different orders."""
    if first.nlevels != second.nlevels:
        return False
    if len(names := set(first.names)) == first.nlevels > 1 and names == set(second.names):
        second = second.reorder_levels(first.names)
    return not second.equals(first) and bool(second.isin(first).all() and first.isin(second).all())
