"""The gate on a change to the input that must not matter."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.data import tables
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.held_out import Prefit
from pytest_modelcheck.evaluations.responses.source import fold_responses
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.gates.behaviour.probes import (
    MOST_SHOWN,
    ask,
    differences,
    offending_rows,
    rounding,
)
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate
from pytest_modelcheck.tasks.base import PREDICT

__tracebackhide__ = True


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
    if tolerance is not None and allowance("tolerance", tolerance) and not task.continuous:
        raise GateUsageError("tolerance is for regressors. For a classifier, use max_changed.")

    def probe(fold: Fold, fitted: Any) -> tuple[Any, ...]:
        original = evaluation.features(fold, "test")
        changed = change(tables.duplicate(original))
        if tables.length(changed) != len(fold.test):
            what = "None" if changed is None else f"{tables.length(changed)} rows"
            raise GateUsageError(
                f"change must return its {len(fold.test):,} rows, but returned {what}."
            )
        differs = fingerprint(changed).key != fingerprint(original).key
        before = ask(evaluation, fitted, original, PREDICT) if known is None else known
        return before, ask(evaluation, fitted, changed, PREDICT), differs

    # A fitted model has answered already. A fold's model may have to be fitted again.
    known = (
        fold_responses(evaluation, PREDICT, "test")[0][1]
        if isinstance(evaluation, Prefit)
        else None
    )
    found = evaluation.probe_models(probe)
    if not any(differs for _, _, differs in found):
        raise GateUsageError("change leaves X as it is, so nothing could break this gate.")
    moves = np.concatenate([differences(task, before, after) for before, after, _ in found])
    before, after = (np.concatenate([task.decode(f[side]) for f in found]) for side in (0, 1))
    slack = (
        rounding(evaluation, before) if tolerance is None and task.continuous else tolerance or 0
    )
    moved = np.flatnonzero(moves > slack)
    if task.continuous:
        moved = moved[np.argsort(-moves[moved], kind="stable")]
    examples = [f"{task.show(before[i])} became {task.show(after[i])}" for i in moved[:MOST_SHOWN]]
    advice = "Drop or normalise what the change touches, or train on changed rows too."
    return offending_rows(
        evaluation, "share of predictions changed", limit, moved, examples, advice
    )
