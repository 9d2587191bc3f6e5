"""Reads one value a row, in any container, as plain labels or numbers."""

from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.data.tables import foreign_table, length
from pytest_modelcheck.stats.arrays import Array


def as_array(values: Any, name: str) -> Array:
    if not length(values):
        what = "empty" if length(values) == 0 else f"a {type(values).__name__}"
        raise GateUsageError(f"{name} must have one value for each row, but it is {what}.")
    array = as_numpy(values, keep_types=True)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def is_tensor(values: Any) -> bool:
    """One of PyTorch's, or a list of them."""
    return hasattr(values[0] if isinstance(values, list | tuple) and values else values, "detach")


def as_numpy(values: Any, *, keep_types: bool = False) -> Array:
    """Any container as an array. Text in a list stays objects, each of its own length."""
    if sparse.issparse(values):
        return np.asarray(values.toarray())
    if hasattr(values, "detach"):  # a tensor, which may have gradients or a type that NumPy lacks
        values = values.detach().cpu()
        return np.asarray(values.float() if "bfloat" in str(values.dtype) else values)
    if (table := foreign_table(values)) is not None:
        if isinstance(table, nw.Series) and table.dtype in (nw.String, nw.Categorical, nw.Enum):
            return np.array(table.to_list(), object)
        return table.to_numpy()
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    if not (isinstance(values, list | tuple) and values):
        return np.asarray(values)
    if is_tensor(values):
        return np.array([as_numpy(row) for row in values])
    # NumPy would turn [1, "a"] and ["a", nan] into text.
    return np.asarray(values, object if keep_types or str in map(type, values) else None)


def refuse_missing(missing: Array, name: str) -> None:
    if missing.any():
        rows = np.flatnonzero(missing.reshape(len(missing), -1).any(axis=1))
        raise GateUsageError(
            f"{name} is missing or not finite in {len(rows):,} of {count(len(missing), 'row')}, "
            f"first at row {rows[0]}. Drop or fill those rows."
        )


def factorize(values: Any, name: str) -> tuple[Array, Array]:
    """Each value's number in order of first appearance, and the distinct values."""
    array = as_array(values, name)
    try:
        codes, distinct = pd.factorize(array.ravel())
    except TypeError:
        raise GateUsageError(
            f"{name} holds lists or other collections. For several labels a row, "
            "pass the 0/1 matrix that MultiLabelBinarizer makes."
        ) from None
    refuse_missing(codes.reshape(array.shape) < 0, name)
    return codes.reshape(array.shape), np.asarray(distinct)


def plain(values: Any, name: str) -> Array:
    """A NumPy array of numbers, booleans or text, with nothing missing."""
    array = as_array(values, name)
    if array.dtype == object:
        codes, distinct = factorize(array, name)
        return _typed(distinct, name)[codes]
    if array.dtype.kind == "f":
        refuse_missing(~np.isfinite(array), name)
    return array


def _plain_item(item: Any) -> Any:
    if isinstance(item, Decimal):  # as databases hand numbers over
        return float(item)
    return str(item) if isinstance(item, pd.Interval) else item


def column_names(values: Any) -> tuple[str, ...]:
    """Those of a table with several, as the text that a trip through a file makes of them."""
    table = foreign_table(values)
    names = tuple(map(str, getattr(values if table is None else table, "columns", ())))
    return names if len(names) > 1 else ()


def _typed(distinct: Array, name: str) -> Array:
    items = [_plain_item(item) for item in distinct.tolist()]
    texts = sum(isinstance(item, str) for item in items)
    typed = np.array(items)
    if 0 < texts < len(items) or typed.dtype.kind not in "biufUS" or typed.ndim != 1:
        raise GateUsageError(
            f"{name} must be all numbers or all text, but it holds {listing(map(repr, items), 5)}."
        )
    if typed.dtype.kind == "f":
        refuse_missing(~np.isfinite(typed), name)
    return typed


def labels(values: Any, name: str) -> tuple[Array, Array]:
    """Each label's index among the sorted classes, and those classes."""
    codes, distinct = factorize(values, name)
    classes, position = np.unique(_typed(distinct, name), return_inverse=True)
    return compact(position, len(classes))[codes], classes


def ranks(values: Any, name: str = "groups") -> tuple[Array, list[Any]]:
    """The same for one column of any values that can be sorted, such as dates."""
    codes, distinct = factorize(values, name)
    if codes.ndim != 1:
        raise GateUsageError(f"{name} must be one column. Combine several into one key first.")
    position, ordered = pd.factorize(distinct, sort=True)
    return position[codes], pd.Index(ordered).tolist()


def compact(codes: Array, classes: int) -> Array:
    return codes.astype(np.int8 if classes < 127 else np.int32)


def whole_numbers(array: Array) -> bool:
    return array.dtype.kind != "f" or bool((array == np.rint(array)).all())
