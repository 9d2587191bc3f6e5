"""The checks that every task makes on what a model returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data.labels import as_numpy, column_names
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True


def shaped(raw: Any, shape: tuple[int, ...], name: str, outputs: Sequence[str] = ()) -> Array:
    """The output as an array of the truth's shape. Columns with y's names are paired by name."""
    values = as_numpy(raw)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != shape:
        raise wrong_shape(values, shape, name)
    names = column_names(raw)
    if outputs and names != tuple(outputs) and sorted(names) == sorted(outputs):
        return values[:, [names.index(output) for output in outputs]]
    return values


def wrong_shape(values: Array, shape: tuple[int, ...], name: str) -> GateUsageError:
    fault = f"has shape {values.shape}, but the truth has shape {shape}"
    if not values.ndim:
        fault = f"must give one value for each row, but gave {values}"
    return GateUsageError(f"{name} {fault}. Give one prediction for each row, in the rows' order.")


def finite(values: Array, name: str) -> Array:
    """A copy as floats, all of them finite."""
    try:
        values = values.astype(values.dtype if values.dtype.kind == "f" else np.float64)
    except TypeError, ValueError:
        raise GateUsageError(f"{name} must be numbers, but holds {values.flat[0]!r}.") from None
    refuse_gaps(~np.isfinite(values), name)
    return values


def refuse_gaps(gaps: Array, name: str) -> None:
    if gaps.any():
        rows = int(gaps.reshape(len(gaps), -1).any(axis=1).sum())
        raise GateUsageError(
            f"{name} holds NaN or infinity in {rows:,} of {len(gaps):,} rows, so there is no score."
        )
