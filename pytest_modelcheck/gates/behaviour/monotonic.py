"""The gate on the direction in which a feature moves the prediction."""

from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.data import columns, values
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.gates.behaviour.probes import (
    MOST_SHOWN,
    ask,
    offending_rows,
    rounding,
)
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import scramble

__tracebackhide__ = True

_GRID_SIZE = 12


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
    methods, positive = task.rising()
    if data.target.truth.ndim > 1:
        raise GateUsageError("assert_monotonic needs a model with one output.")
    frame = None if data.X is None else columns.to_pandas(data.X)
    position = columns.find(frame, feature, "feature")
    assert frame is not None
    column, label = values.read(frame.iloc[:, position]), frame.columns[position]
    title = columns.title(label)
    ordered = _value_rows(column, title)

    def probe(fold: Fold, fitted: Any) -> Array:
        rows = evaluation.features(fold, "test")
        answers = (
            ask(
                evaluation,
                fitted,
                columns.graft(rows, position, label, data.X, donors),
                methods,
            )
            for donors in _grid_rows(ordered, fold.test).T
        )
        return np.column_stack([a if positive is None else a[:, positive] for a in answers])

    found = np.concatenate(evaluation.probe_models(probe))
    rising = found.astype(float) * (1 if increasing else -1)
    falls = np.maximum.accumulate(rising, axis=1) - rising
    wrong = np.flatnonzero(falls.max(axis=1) > rounding(evaluation, found))
    wrong = wrong[np.argsort(-falls[wrong].max(axis=1), kind="stable")]
    examples = []
    for index in wrong[:MOST_SHOWN]:
        end = int(falls[index].argmax())
        start = int(rising[index, :end].argmax())
        grid = _grid_rows(ordered, evaluation.rows[[index]])[0]
        ends = [f"{found[index, i]:.6g} at {title} = {column.show(grid[i])}" for i in (start, end)]
        examples.append(", but ".join(ends))
    subject = f"share of rows that {'fall' if increasing else 'rise'} with {title}"
    advice = "Constrain the model, such as with monotonic_cst, or use a linear one."
    notes = [] if np.ptp(found, axis=1).any() else [f"The model ignores {title} altogether."]
    return offending_rows(evaluation, subject, limit, wrong, examples, advice, notes)


def _value_rows(column: values.Column, title: str) -> Array:
    """A row for each value that the column holds, from the lowest value to the highest."""
    if (ranks := column.order) is None:
        raise GateUsageError(f"{title} has no order: it must hold numbers or ordered categories.")
    distinct, first = np.unique(ranks, return_index=True)
    ordered: Array = first[~np.isnan(distinct)]
    if len(ordered) < 2:
        raise GateUsageError(f"{title} is constant, so nothing could break this gate.")
    return ordered


def _grid_rows(ordered: Array, rows: Array) -> Array:
    """For each row, the rows whose values it tries. Between them, they leave no range untried."""
    if len(ordered) <= _GRID_SIZE:
        return np.tile(ordered, (len(rows), 1))
    offsets = scramble(rows)[:, None] / 2.0**64
    places = ((np.arange(-1, _GRID_SIZE - 1) + offsets) / (_GRID_SIZE - 2)).clip(0, 1)
    grid: Array = ordered[np.rint(places * (len(ordered) - 1)).astype(np.intp)]
    return grid
