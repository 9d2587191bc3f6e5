"""Which rows of two columns or tables differ, whatever their types."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.data import columns, values
from pytest_modelcheck.stats.arrays import Array


def differ(first: pd.Series, second: pd.Series) -> Array:
    """By position, and beyond rounding error. Two missing values are the same."""
    plain = all(isinstance(s.dtype, np.dtype) and s.dtype.kind in "biu" for s in (first, second))
    if plain:
        return np.asarray(first.to_numpy() != second.to_numpy())
    if first.dtype == second.dtype and first.dtype != object and first.array.equals(second.array):
        return np.zeros(len(first), bool)
    a, b = values.read(first), values.read(second)
    if a.kind != b.kind:
        return np.asarray(~(a.missing & b.missing))
    if a.kind == "text":
        a, b = values.on_one_scale(a, b)
    changed: Array = (a.values != b.values) & ~(a.missing & b.missing)
    if a.kind == "number" and changed.any():
        x, y = a.values[changed], b.values[changed]
        # Fractions that single precision holds exactly were computed in it.
        single = not a.whole and all((values.rounded(v, np.float32) == v).all() for v in (x, y))
        step = np.finfo(np.float32 if single else min(a.precision, b.precision)).eps
        known = a.values[np.isfinite(a.values)]
        spread = (
            np.ptp(np.quantile(known[:: len(known) // 10_000 + 1], [0.1, 0.9])) if len(known) else 0
        )
        with np.errstate(invalid="ignore"):
            changed[changed] = ~np.isclose(x, y, max(8 * step, 1e-12), max(8 * step, 1e-8) * spread)
    return changed


def rows_that_differ(first: Any, second: Any) -> Array | None:
    """Of two containers with as many rows. None where that cannot be told."""
    if sparse.issparse(first) and sparse.issparse(second) and first.shape == second.shape:
        return np.asarray((first != second).sum(axis=1)).ravel() > 0
    if isinstance(first, np.ndarray) and first.ndim > 2 and first.shape == np.shape(second):
        return np.asarray(first != np.asarray(second)).reshape(len(first), -1).any(axis=1)
    a, b = columns.to_pandas(first), columns.to_pandas(second)
    if a is None or b is None:
        return None
    pairs = columns.pair(a, b)
    if len(pairs) < max(a.shape[1], b.shape[1]):
        return np.ones(len(a), bool)
    return np.asarray(np.any([differ(a.iloc[:, i], b.iloc[:, j]) for i, j in pairs], axis=0))
