"""Raw model output in one standard form, checked, with columns aligned by label."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data.labels import compact
from pytest_modelcheck.fitting.isolation import Caught
from pytest_modelcheck.metrics.sample import Methods, Task
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

Part: TypeAlias = Literal["test", "train"]
Want: TypeAlias = tuple[Part, Methods]


@dataclass(frozen=True)
class Response:
    values: Array | None
    """None records that the fitted model has no such method."""
    caught: tuple[Caught, ...] = ()


Responses: TypeAlias = dict[tuple[Part, str], Response]


def settle(
    want: Want, known: Responses, find: Callable[[Part, str], Response | None] | None = None
) -> bool:
    """Work down the wanted methods until one has values. False if one is not known or found."""
    part, methods = want
    for method in methods:
        if (part, method) not in known:
            if not find or (found := find(part, method)) is None:
                return False
            known[part, method] = found
        if known[part, method].values is not None:
            break
    return True


def respond(model: Any, X: Any, method: str, task: Task, shape: tuple[int, ...]) -> Array | None:
    """Call the method, if the model has it. `shape` is that of the truth for these rows."""
    if not hasattr(model, method):
        return None
    raw = getattr(model, method)(X)
    return standardise(raw, method, task, shape, getattr(model, "classes_", None), method)


def standardise(
    raw: Any, method: str, task: Task, shape: tuple[int, ...], classes: Any, name: str
) -> Array:
    """`classes` labels the columns of scores, and `name` is what messages call the output."""
    if task.kind == "multilabel" and isinstance(raw, list) and np.ndim(raw[0]) == 2:
        # One matrix for each label; a label that training never saw has a single column.
        seen = [[0, 1]] * len(raw) if classes is None else classes
        raw = np.column_stack([p[:, -1] * (c[-1] == 1) for p, c in zip(raw, seen, strict=True)])
    values = np.asarray(raw.toarray() if sparse.issparse(raw) else raw)
    if values.ndim == 2 and values.shape[1] == 1 and method != "predict_proba":
        values = values[:, 0]
    scores = task.single_label and method != "predict"
    if (values.shape[:1] if scores else values.shape) != shape or values.ndim > 2:
        raise GateUsageError(f"{name} has shape {values.shape}, but the truth has shape {shape}.")
    if task.single_label and not scores:
        return _label_codes(values, task, name)
    if values.dtype.kind != "f":
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError):
            raise GateUsageError(f"{name} must be numbers, but holds {values.flat[0]!r}.") from None
    _refuse_gaps(~np.isfinite(values), name)
    if scores:
        return _aligned(values, method, task, classes, name)
    if task.kind == "multilabel" and method == "predict":
        if not np.isin(values, (0, 1)).all():
            raise GateUsageError(f"{name} must hold only 0 and 1 for a multilabel task.")
        return values.astype(np.int8)
    return values.copy()


def _refuse_gaps(gaps: Array, name: str) -> None:
    if gaps.any():
        rows = int(gaps.reshape(len(gaps), -1).any(axis=1).sum())
        raise GateUsageError(
            f"{name} holds NaN or infinity in {rows:,} of {len(gaps):,} rows, so there is no score."
        )


def _positions(labels: list[Any], task: Task, name: str) -> Array:
    index = {label: i for i, label in enumerate(task.classes.tolist())}
    for label in labels:
        if label not in index:
            raise GateUsageError(
                f"{name} holds {label!r}, which is not among the labels {task.census()}. "
                "If the model is a regressor, say so by inheriting from RegressorMixin."
            )
    return compact(np.array([index[label] for label in labels]), len(index))


def _label_codes(values: Array, task: Task, name: str) -> Array:
    if values.dtype.kind == task.classes.dtype.kind:
        codes = np.searchsorted(task.classes, values).clip(max=len(task.classes) - 1)
        if (task.classes[codes] == values).all():
            return compact(codes, len(task.classes))
    codes, distinct = pd.factorize(values)
    _refuse_gaps(codes < 0, name)
    positions: Array = _positions(distinct.tolist(), task, name)[codes]
    return positions


def _aligned(values: Array, method: str, task: Task, classes: Any, name: str) -> Array:
    proba = method == "predict_proba"
    if values.ndim == 1:
        values = np.column_stack([1 - values if proba else -values, values])
    labels = np.asarray(task.classes if classes is None else classes).tolist()
    if values.shape[1] != len(labels):
        raise GateUsageError(
            f"{name} must have one column for each of the {len(labels)} classes, "
            f"but it has {values.shape[1]}."
        )
    # A class that training never saw is as unlikely as can be.
    absent = 0 if proba else np.finfo(values.dtype).min
    aligned = np.full((len(values), len(task.classes)), absent, values.dtype)
    aligned[:, _positions(labels, task, "classes_")] = values
    return aligned
