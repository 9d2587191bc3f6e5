"""The data of one evaluation: checked, keyed, and sliced on demand."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.cache.fingerprint import Fingerprint, combine, fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import factorize, plain
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.target import Target

_SNAPSHOT_BYTES = 32 * 10**6


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Any
    target: Target
    groups: Array | None = None
    """Group numbers, in order of first appearance."""
    weights: Array | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    y_like: pd.Series | pd.DataFrame | None = None
    """The index and names of a pandas y, which user code may rely on."""
    watched: bool = False
    """X is the user's own object, too large to copy, and may change after it was keyed."""

    def __len__(self) -> int:
        return len(self.target.truth)

    @cached_property
    def X_print(self) -> Fingerprint:
        return fingerprint(self.X)

    @cached_property
    def fit_extras(self) -> Fingerprint:
        """All that a fit is given besides X and y."""
        found = fingerprint([self.groups, self.weights, dict(self.params)])
        for name, value in self.params.items():
            if isinstance(value, str) and os.path.exists(value):
                return replace(found, user_code=f"params[{name!r}] names a file")
        return found

    @property
    def y_key(self) -> str:
        """Of the values of y. A step that is handed y's container has that in its own key."""
        return self.target.key

    @cached_property
    def key(self) -> str:
        """Of everything that a fit can be given."""
        return combine(
            self.X_print.key, self.y_key, self.fit_extras.key, fingerprint(self.y_like).key
        )

    def snapshot(self) -> Dataset:
        """The data as it is now, for an evaluation that outlives the call that made it."""
        params = copy.deepcopy(dict(self.params))
        if tables.size(self.X) <= _SNAPSHOT_BYTES:
            return replace(self, X=tables.duplicate(self.X), params=params)
        watched = replace(self, params=params, watched=True)
        _ = watched.X_print
        return watched

    def check_unchanged(self) -> None:
        before = self.X_print if self.watched else None
        if before and not before.user_code and fingerprint(self.X).key != before.key:
            raise GateUsageError(
                "X was changed in place after evaluate(), so new predictions would not match the "
                "earlier ones. Call evaluate() again, or change a copy of X."
            )

    def y(self, rows: Array, *, as_given: bool = True) -> Any:
        """Plain labels or numbers; with `as_given`, under the index of a pandas y."""
        values = self.target.values(rows)
        if self.y_like is None or not as_given:
            return values
        index = self.y_like.index[rows]
        if values.ndim == 2:
            return pd.DataFrame(values, index, self.y_like.columns)
        name = self.y_like.name if self.y_like.ndim == 1 else self.y_like.columns[0]
        return pd.Series(values, index, name=name)

    def strata(self, rows: Array) -> tuple[Array, Array | None]:
        """The class and the group of these rows, each numbered by first appearance among them."""
        classes = np.zeros(len(rows), np.intp)
        if self.target.task.single_label:
            classes = factorize(self.target.truth[rows], "y")[0]
        return classes, None if self.groups is None else factorize(self.groups[rows], "groups")[0]

    def param(self, name: str, rows: Array) -> Any:
        """A fit parameter: sliced if it has one value a row, and a private copy either way."""
        value = self.params[name]
        if tables.length(value) == len(self):
            return tables.take(tables.sliceable(value, name), rows)
        return copy.deepcopy(value)


def read_dataset(
    X: Any,
    y: Any,
    target: Target,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
) -> Dataset:
    X = None if X is None else tables.sliceable(X)
    tables.check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight)
    if not isinstance(params, Mapping | None):
        raise GateUsageError(f"params must be a dict of arguments for fit, not {params!r}.")
    for name, value in (params or {}).items():
        if name == "groups" and groups is None:
            raise GateUsageError("Pass groups= directly, not inside params, so folds respect them.")
        if tables.length(value) == len(target.truth):
            tables.check_aligned(X=X, **{name: value})
    y_like = y.copy(deep=False) if isinstance(y, pd.Series | pd.DataFrame) else None
    return Dataset(X, target, read_groups(groups), _weights(sample_weight), params or {}, y_like)


def read_groups(groups: Any) -> Array | None:
    if groups is None:
        return None
    codes, _ = factorize(groups, "groups")
    if codes.ndim != 1:
        raise GateUsageError("groups must be one column. Combine several into one key first.")
    return codes


def _weights(sample_weight: Any) -> Array | None:
    if sample_weight is None:
        return None
    weights = plain(sample_weight, "sample_weight")
    if (
        weights.ndim != 1
        or weights.dtype.kind not in "biuf"
        or weights.min() < 0
        or not weights.any()
    ):
        raise GateUsageError(
            "sample_weight must be one number for each row, none negative and not all zero."
        )
    return weights.astype(np.float64)
