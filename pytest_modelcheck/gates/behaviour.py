"""Gates on how predictions answer to a change in the input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import number
from pytest_modelcheck.engine import columns, tables
from pytest_modelcheck.engine.evaluate import Options, prepare
from pytest_modelcheck.engine.evaluation import Evaluation
from pytest_modelcheck.engine.folds import Fold
from pytest_modelcheck.engine.responses import respond
from pytest_modelcheck.gates.gate import gate, verdict
from pytest_modelcheck.gates.limits import allowance
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.stats.sample import PREDICT, RANKING, Array, Methods

__tracebackhide__ = True

_MOST_SHOWN = 5
_MOST_LISTED = 100
_GRID = 12


@gate
def assert_invariant(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    change: Callable[[Any], Any],
    max_changed: float = 0.0,
    tolerance: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that held-out predictions stay the same when the input is changed.

    Args:
        change: Gets a copy of some rows of X, and returns them changed.
        max_changed: The share of rows whose prediction may change.
        tolerance: For a regressor, how far a prediction may move. By default, rounding error.

    Example:
        assert_invariant(model, X, y, change=lambda X: X.assign(sex=1 - X["sex"]))
    """
    limit = allowance("max_changed", max_changed, 1)
    if not callable(change):
        raise GateUsageError(f"change must be a function of X, not {change!r}.")
    evaluation = prepare(model, X, y, options)
    task = evaluation.task
    if tolerance is not None and (allowance("tolerance", tolerance) and task.kind != "regression"):
        raise GateUsageError("tolerance is for regressors. For a classifier, use max_changed.")

    def probe(fold: Fold, fitted: Any) -> tuple[Array, Array, bool]:
        original = evaluation.features(fold, "test")
        changed = change(tables.duplicate(original))
        if tables.length(changed) != len(fold.test):
            what = "None" if changed is None else f"{tables.length(changed)} rows"
            raise GateUsageError(
                f"change must return its {len(fold.test):,} rows, but returned {what}."
            )
        differs = fingerprint(changed).key != fingerprint(original).key
        before, after = (_ask(evaluation, fitted, rows, PREDICT) for rows in (original, changed))
        return before, after, differs

    found = evaluation.map_models(probe)
    if not any(differs for _, _, differs in found):
        raise GateUsageError("change leaves X as it is, so nothing could break this gate.")
    before, after = (np.concatenate([fold[side] for fold in found]) for side in (0, 1))
    slack = (
        0.0
        if task.kind != "regression"
        else _rounding(evaluation, before)
        if tolerance is None
        else tolerance
    )
    moves = np.abs(after.astype(float) - before).reshape(len(before), -1).max(axis=1)
    moved = np.flatnonzero(moves > slack)
    moved = moved[np.argsort(-moves[moved], kind="stable")] if task.kind == "regression" else moved

    def show(values: Array) -> str:
        if task.single_label:
            return task.label(int(values))
        return ", ".join(f"{value:.6g}" for value in np.ravel(values))

    examples = [f"{show(before[i])} became {show(after[i])}" for i in moved[:_MOST_SHOWN]]
    advice = "Drop or normalise what the change touches, or train on changed rows too."
    return _verdict(evaluation, "share of predictions changed", limit, moved, examples, advice)


@gate
def assert_monotonic(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    feature: Any,
    increasing: bool = True,
    max_violations: float = 0.0,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that, all else equal, the prediction moves only one way as a feature grows.

    Each held-out row is predicted with the feature at twelve values across its range,
    other ones for each row. A classifier is judged on the positive class's score.

    Args:
        feature: A column's name or position.
        max_violations: The share of rows that may move the wrong way.

    Example:
        assert_monotonic(model, X, y, feature="carat")
    """
    limit = allowance("max_violations", max_violations, 1)
    if not isinstance(increasing, bool | np.bool_):
        raise GateUsageError(f"increasing must be True or False, not {increasing!r}.")
    evaluation = prepare(model, X, y, options)
    task, data = evaluation.task, evaluation.data
    if data.target.truth.ndim > 1:
        raise GateUsageError("assert_monotonic needs a model with one output.")
    positive = task.require_positive("The direction") if task.single_label else None
    frame = None if data.X is None else columns.to_pandas(data.X)
    column = columns.pick(frame, feature, "feature")
    assert frame is not None
    position, title = frame.columns.get_loc(column.name), columns.title(column.name)
    ladder = _ladder(column, title)

    def probe(fold: Fold, fitted: Any) -> Array:
        rows = evaluation.features(fold, "test")
        methods = PREDICT if positive is None else RANKING[::-1]
        answers = (
            _ask(
                evaluation,
                fitted,
                columns.graft(rows, position, column.name, data.X, donors),
                methods,
            )
            for donors in _rungs(ladder, fold.test).T
        )
        return np.column_stack([a if positive is None else a[:, positive] for a in answers])

    found = np.concatenate(evaluation.map_models(probe))
    rising = found.astype(float) * (1 if increasing else -1)
    falls = np.maximum.accumulate(rising, axis=1) - rising
    wrong = np.flatnonzero(falls.max(axis=1) > _rounding(evaluation, found))
    wrong = wrong[np.argsort(-falls[wrong].max(axis=1), kind="stable")]
    examples = []
    for index in wrong[:_MOST_SHOWN]:
        end = int(falls[index].argmax())
        start = int(rising[index, :end].argmax())
        grid = column.iloc[_rungs(ladder, evaluation.rows[[index]])[0]].tolist()
        ends = [f"{found[index, i]:.6g} at {title} = {_text(grid[i])}" for i in (start, end)]
        examples.append(", but ".join(ends))
    label = f"share of rows that {'fall' if increasing else 'rise'} with {title}"
    advice = "Constrain the model, such as with monotonic_cst, or use a linear one."
    notes = [] if np.ptp(found, axis=1).any() else [f"The model ignores {title} altogether."]
    return _verdict(evaluation, label, limit, wrong, examples, advice, notes)


def _ask(evaluation: Evaluation, fitted: Any, X: Any, methods: Methods) -> Array:
    shape = (tables.length(X) or 0, *evaluation.data.target.truth.shape[1:])
    for method in methods:
        if (values := respond(fitted, X, method, evaluation.task, shape)) is not None:
            return values
    raise GateUsageError(f"This gate needs {' or '.join(methods)}, which the model does not have.")


def _rounding(evaluation: Evaluation, values: Array) -> float:
    """A move so small that floating-point arithmetic could have made it."""
    X = evaluation.data.X
    kinds = {
        str(dtype).lower()
        for dtype in ([X.dtype] if hasattr(X, "dtype") else getattr(X, "dtypes", ()))
    }
    single = values.dtype == np.float32 or "float32" in kinds
    return float(np.abs(values).max()) * (1e-6 if single else 1e-12)


def _ladder(column: pd.Series, title: str) -> Array:
    """A row for each value that the column holds, from the lowest value to the highest."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        column = column.cat.codes.where(column.notna())
    if (ranks := columns.numbers(column)) is None:
        raise GateUsageError(f"{title} has no order: it must hold numbers or ordered categories.")
    distinct, first = np.unique(ranks, return_index=True)
    ladder: Array = first[~np.isnan(distinct)]
    if len(ladder) < 2:
        raise GateUsageError(f"{title} is constant, so nothing could break this gate.")
    return ladder


def _rungs(ladder: Array, rows: Array) -> Array:
    """For each row, the rows whose values it tries. Between them, they leave no range untried."""
    if len(ladder) <= _GRID:
        return np.tile(ladder, (len(rows), 1))
    offsets = scramble(rows)[:, None] / 2.0**64
    places = ((np.arange(-1, _GRID - 1) + offsets) / (_GRID - 2)).clip(0, 1)
    rungs: Array = ladder[np.rint(places * (len(ladder) - 1)).astype(np.intp)]
    return rungs


def _text(value: Any) -> str:
    return number(value) if isinstance(value, float) else str(value)


def _verdict(
    evaluation: Evaluation,
    label: str,
    limit: float,
    offending: Array,
    examples: list[str],
    advice: str,
    notes: list[str] | None = None,
) -> GateResult:
    rows = evaluation.rows[offending]
    share = len(rows) / len(evaluation.rows)
    return verdict(
        [Check(label, share, "<=", limit)],
        metric=label,
        value=share,
        details={"rows": rows[:_MOST_LISTED].tolist(), "count": len(rows)},
        lines=[evaluation.describe()],
        advice=lambda: [
            f"{len(rows):,} of {len(evaluation.rows):,} held-out rows, by position:",
            *(f"  row {row}: {text}" for row, text in zip(rows, examples, strict=False)),
            advice,
        ],
        notes=[*evaluation.notes, *(notes or ())],
    )
