"""The gate on a change to the input that must not matter."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.data import cells, keys, tables
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import Prefit
from pytest_modelcheck.evaluations.responses.source import fold_responses, has_response
from pytest_modelcheck.fitting import boosters, estimators
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.gates.behaviour.probes import (
    MOST_SHOWN,
    ask,
    differences,
    offending_rows,
    output,
    rounding,
)
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate
from pytest_modelcheck.tasks.base import PREDICT, PROBA, Methods, Task
from pytest_modelcheck.tasks.dataset import BY_ROW

__tracebackhide__ = True

_SAMPLED = 100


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

    A fitted model or a function needs no y.

    Args:
        change: Gets a copy of some rows of X, and returns them changed.
        max_changed: The share of rows whose prediction may change.
        tolerance: How far a number may move, or for a classifier a probability, which is then
            judged in place of the label. By default, rounding error.

    Example:
        assert_invariant(model, X, y, change=lambda X: X.assign(sex=1 - X["sex"]))
    """
    limit = allowance("max_changed", max_changed, 1)
    if not callable(change):
        raise GateUsageError(f"change must be a function of X, not {change!r}.")
    evaluation = (
        _without_y(model, X, options, tolerance) if y is None else prepare(model, X, y, options)
    )
    task, methods = evaluation.task, _compared(evaluation, tolerance)

    def probe(fold: Fold, fitted: Any) -> tuple[Any, ...]:
        original = evaluation.features(fold, "test")
        changed = change(tables.duplicate(original))
        if tables.length(changed) != len(fold.test):
            what = "None" if changed is None else f"{tables.length(changed)} rows"
            raise GateUsageError(
                f"change must return its {len(fold.test):,} rows, but returned {what}."
            )
        differs = fingerprint(changed).key != fingerprint(original).key
        touched = cells.rows_that_differ(original, changed)
        before = ask(evaluation, fitted, original, methods) if known is None else known
        return before, ask(evaluation, fitted, changed, methods), differs, touched

    # A fitted model has answered already. A fold's model may have to be fitted again.
    known = (
        fold_responses(evaluation, methods, "test")[0][1]
        if isinstance(evaluation, Prefit)
        else None
    )
    found = evaluation.probe_models(probe)
    if not any(differs for _, _, differs, _ in found):
        raise GateUsageError("change leaves X as it is, so nothing could break this gate.")
    moves = np.concatenate([differences(task, before, after) for before, after, *_ in found])
    numbers = task.continuous or methods == PROBA
    before, after = (
        np.concatenate([task.decode(f[side], methods[0]) for f in found]) for side in (0, 1)
    )
    slack = (rounding(evaluation, before) if tolerance is None else tolerance) if numbers else 0
    moved = np.flatnonzero(moves > slack)
    if numbers:
        moved = moved[np.argsort(-moves[moved], kind="stable")]
    show = partial(Task.show, task) if numbers else task.show
    examples = [f"{show(before[i])} became {show(after[i])}" for i in moved[:MOST_SHOWN]]
    advice = "Drop or normalise what the change touches, or train on changed rows too."
    touched = sum(0 if rows is None else int(rows.sum()) for *_, rows in found)
    label = "share of predictions changed"
    return offending_rows(
        evaluation, label, limit, moved, examples, advice, touched=touched or None
    )


def _compared(evaluation: Evaluation, tolerance: float | None) -> Methods:
    if tolerance is None or evaluation.task.continuous:
        allowance("tolerance", tolerance or 0)
        return PREDICT
    if allowance("tolerance", tolerance, 1) and not has_response(evaluation, PROBA):
        raise GateUsageError(
            "tolerance is for numbers and probabilities, and this model gives only labels. Use "
            "max_changed."
        )
    return PROBA if has_response(evaluation, PROBA) else PREDICT


def _without_y(model: Any, X: Any, options: Options, tolerance: float | None) -> Evaluation:
    """A fitted model's own answers to a few rows stand in for y, which no verdict here reads."""
    cv = options.get("cv")
    fitted = (
        cv == "prefit"
        if cv is not None
        else estimators.is_fitted(model) or not hasattr(model, "fit")
    )
    clusters = options.get("task") == "clustering" or estimators.evident_type(model) == "clusterer"
    if isinstance(model, Evaluation) or X is None or clusters or not fitted:
        return prepare(model, X, None, options)
    features = keys.take_named(X, {name: dict(options).get(name) for name in BY_ROW})[0]
    rows = np.arange(tables.length(tables.sliceable(features)) or 0)
    some = tables.take(tables.sliceable(features), rows[:: len(rows) // _SAMPLED + 1])
    said, options = np.asarray(output(model, some)), {**options, "cv": "prefit"}
    if said.ndim == 1 and np.ndim(classes := getattr(model, "classes_", 0)) == 1:
        said = np.asarray(classes)
    elif boosters.is_booster(model) and boosters.purpose(model) == "classifier":
        said = np.arange(said.shape[1] if said.ndim == 2 else 2)
    elif tolerance and said.dtype.kind in "iuf" and options.get("task") is None:
        options["task"] = "regression"
    return prepare(model, X, said[rows % len(said)], options, allow_seen=True)
