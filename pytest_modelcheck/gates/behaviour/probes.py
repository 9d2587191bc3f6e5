"""What the gates that change the input share: asking again, and naming the rows."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import columns, tables
from pytest_modelcheck.data.labels import as_numpy
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.source import ask_model
from pytest_modelcheck.fitting import boosters, estimators
from pytest_modelcheck.kit.verdicts import verdict
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import Methods, Task

__tracebackhide__ = True

MOST_SHOWN = 5
MOST_LISTED = 100


def ask(evaluation: Evaluation, fitted: Any, X: Any, methods: Methods) -> Array:
    if (values := ask_model(evaluation, fitted, X, methods)) is not None:
        return values
    raise GateUsageError(f"This gate needs {' or '.join(methods)}, which the model does not have.")


def output(model: Any, X: Any, method: str = "predict") -> Array | pd.DataFrame:
    """What a fitted model or a function says of a copy of X, with no y to read it by.

    Tables and records come back as a frame, so that their columns go by name.
    """
    call = (
        partial(boosters.predict, model)
        if boosters.is_booster(model)
        else getattr(model, method, model)
    )
    if not callable(call):
        raise GateUsageError(
            f"A {type(model).__name__} is no function, and has no {method}. Pass a fitted model."
        )
    try:
        said = _read(call(boosters.arranged(model, tables.duplicate(X))))
    except NotFittedError:
        raise GateUsageError(
            f"The {type(model).__name__} is not fitted. Pass a fitted model."
        ) from None
    if said.shape[:1] != (rows := tables.length(X),):
        raise GateUsageError(
            f"The model must give one output for each of {rows:,} rows, but gave shape "
            f"{said.shape}."
        )
    return np.asarray(said)[:, 0] if said.shape[1:] == (1,) else said


def _read(said: Any) -> Array | pd.DataFrame:
    if isinstance(said, list) and said and all(isinstance(row, dict) for row in said):
        said = pd.DataFrame(said)
    if hasattr(said, "columns") and (table := columns.to_pandas(said)) is not None:
        return table.infer_objects()
    try:
        found = as_numpy(said)
    except ValueError:  # rows of several lengths, such as tokens or spans
        return np.fromiter((np.asarray(row, object).tolist() for row in said), object)
    plain = found.dtype != object or found.ndim != 1
    return found if plain else np.asarray(pd.Series(found).infer_objects())


def has_trees(model: Any) -> bool:
    parts = model, getattr(model, "source_", None), *estimators.members(model)
    return any(hasattr(part, "max_depth") or boosters.is_booster(part) for part in parts)


def differences(task: Task, before: Array, after: Array) -> Array:
    """How far each row's standard response moved. Two labels or texts are 0 or 1 apart."""
    if object in (before.dtype, after.dtype):
        return np.asarray(task.decode(before).astype(object) != task.decode(after), float)
    moves: Array = np.abs(after.astype(float) - before).reshape(len(before), -1).max(axis=1)
    return moves


def rounding(evaluation: Evaluation, values: Array) -> float:
    """A move so small that floating-point arithmetic could have made it."""
    X = evaluation.data.X
    kinds = {
        str(dtype).lower()
        for dtype in ([X.dtype] if hasattr(X, "dtype") else getattr(X, "dtypes", ()))
    }
    single = values.dtype == np.float32 or "float32" in kinds
    return float(np.abs(values).max()) * (1e-6 if single else 1e-12)


def offending_rows(
    evaluation: Evaluation,
    label: str,
    limit: float,
    offending: Array,
    examples: list[str],
    advice: str,
    notes: list[str] | None = None,
    touched: int | None = None,
) -> GateResult:
    counted = evaluation.data.counted[evaluation.rows]
    examples = [text for text, at in zip(examples, offending, strict=False) if counted[at]]
    rows, total = evaluation.rows[offending[counted[offending]]], int(counted.sum())
    share = len(rows) / total
    return verdict(
        [Check(label, share, "<=", limit)],
        metric=label,
        value=share,
        details={"rows": rows[:MOST_LISTED].tolist(), "count": len(rows), "touched": touched},
        sketch=[f"The change touched {touched:,} of {count(len(counted), 'row')}."]
        if touched
        else (),
        lines=[evaluation.describe()],
        advice=lambda: [
            f"{len(rows):,} of {total:,} held-out rows:",
            *(
                f"  {evaluation.data.row_names(rows[[i]])}: {text}"
                for i, text in enumerate(examples)
            ),
            advice,
        ],
        notes=[*evaluation.notes, *(notes or ())],
    )
