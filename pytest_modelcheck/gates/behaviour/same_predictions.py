"""The gate on two ways to the same predictions, such as training and serving."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.data import cells, columns, tables
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import order_among
from pytest_modelcheck.evaluations.responses.source import has_response, pooled
from pytest_modelcheck.gates.behaviour.probes import MOST_LISTED, MOST_SHOWN, output
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, RANKING

__tracebackhide__ = True

_ADVICE = "Compare each side's features for these rows: their types, order, defaults and blanks."


@gate
def assert_same_predictions(
    model: Any,
    other: Any,
    X: Any = None,
    *,
    tolerance: float | None = None,
    max_changed: float = 0,
    name: str | None = None,
) -> GateResult:
    """Assert that two fitted models or functions say the same of X, or that two evaluations do.

    It compares labels, and scores where both sides have them. Evaluations are paired by id.

    Args:
        tolerance: How far a score or a number may differ. By default, single-precision rounding.
        max_changed: The share of rows that may differ.

    Example:
        assert_same_predictions(pipeline, serve, X_test)
    """
    limit = allowance("max_changed", max_changed, 1)
    tolerance = None if tolerance is None else allowance("tolerance", tolerance)
    given = [isinstance(side, Evaluation) for side in (model, other)]
    if given != [X is None] * 2:
        raise GateUsageError(
            "Pass two fitted models or functions and X, or two Evaluations and no X."
        )
    rows, pairs = _of_evaluations(model, other) if X is None else _of_models(model, other, X)
    if not pairs:
        raise GateUsageError(
            "The two sides have no kind of output in common, so there is nothing to compare."
        )
    marks = [pair.changed(tolerance) for pair in pairs]
    changed = np.flatnonzero(np.any(marks, axis=0))
    different, share = np.unique(rows[changed]), len(changed) / len(rows)
    by_output = {pair.what: int(mark.sum()) for pair, mark in zip(pairs, marks, strict=True)}
    moved = _moved_columns(model, other) if X is None and len(changed) else {}

    def advice() -> Iterator[str]:
        yield " ".join(f"The {what} differ in {count(n, 'row')}." for what, n in by_output.items())
        first = next(i for i, mark in enumerate(marks) if mark.any())
        for at in np.flatnonzero(marks[first])[:MOST_SHOWN]:
            row = model.data.row_names(rows[[at]]) if X is None else f"row {rows[at]}"
            yield f"  {row}: {pairs[first].show(int(at))}"
        named = listing(f"{title} in {count(n, 'row')}" for title, n in moved.items())
        yield f"X differs too: {named}." if moved else _ADVICE

    return verdict(
        [Check("share of predictions that differ", share, "<=", limit)],
        metric="share of predictions that differ",
        value=share,
        details={
            "count": len(different),
            "rows": different[:MOST_LISTED].tolist(),
            "outputs": by_output,
            "changed_columns": list(moved),
        },
        lines=[f"It compared the {' and '.join(by_output)} of {count(len(rows), 'row')}."],
        advice=advice,
    )


@dataclass(frozen=True, eq=False)
class _Outputs:
    what: str
    """`labels`, which must be equal, or a name for numbers."""
    ours: Array
    theirs: Array

    def __post_init__(self) -> None:
        if self.ours.shape != self.theirs.shape:
            raise GateUsageError(
                f"One side's {self.what} have shape {self.ours.shape}, and the other's "
                f"{self.theirs.shape}. Compare a function that gives probabilities with "
                "model.predict_proba."
            )

    def changed(self, tolerance: float | None) -> Array:
        """A missing value is no prediction, so it equals none."""
        a, b = (side.reshape(len(side), -1) for side in (self.ours, self.theirs))
        kinds = {a.dtype.kind, b.dtype.kind}
        if self.what == "labels" or not kinds <= set("biuf"):
            a, b = (a, b) if kinds <= set("biuf") else (a.astype(object), b.astype(object))
            missing = pd.isna(a) | pd.isna(b)
            return np.asarray((np.where(missing, 0, a) != np.where(missing, 1, b)).any(axis=1))
        a, b = a.astype(float), b.astype(float)
        with np.errstate(invalid="ignore"):
            slack = (_rounding(a) if kinds == {"f"} else 0) if tolerance is None else tolerance
            return np.asarray(~((np.abs(a - b) <= slack) & np.isfinite(a)).all(axis=1))

    def show(self, at: int) -> str:
        texts = (
            listing(
                (
                    f"{v:.7g}" if isinstance(v, float) else f"{v!r:.60}"
                    for v in side[at : at + 1].ravel().tolist()
                ),
                4,
            )
            for side in (self.ours, self.theirs)
        )
        return " against ".join(texts)


def _rounding(values: Array) -> Array:
    """A sum in single precision is off by a share of its terms, which a small sum does not show."""
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    usual = np.quantile(sizes[:: len(sizes) // 10_000 + 1], 0.9, axis=0)
    return np.asarray(1e-5 * sizes + 2e-6 * usual + 2.5e-7 * min(sizes.max(), 1))


def _of_models(model: Any, other: Any, X: Any) -> tuple[Array, list[_Outputs]]:
    X, sides = tables.sliceable(X), (model, other)
    said = [output(side, X) for side in sides]
    classes = [
        np.asarray(side.classes_) for side in sides if np.ndim(getattr(side, "classes_", 0)) == 1
    ]
    pairs = list(_predictions(*said, are_labels=bool(classes)))
    if method := next((m for m in RANKING[::-1] if all(hasattr(side, m) for side in sides)), None):
        ours, theirs = (np.asarray(output(side, X, method)) for side in sides)
        if len(classes) == 2 and ours.ndim == 2 and ours.shape == theirs.shape:
            ours, theirs = ours[:, np.argsort(classes[0])], theirs[:, np.argsort(classes[1])]
        pairs.append(_Outputs("scores", ours, theirs))
    return np.arange(len(said[0])), pairs


def _predictions(ours: Any, theirs: Any, *, are_labels: bool) -> Iterator[_Outputs]:
    if isinstance(ours, pd.DataFrame) and isinstance(theirs, pd.DataFrame):
        if len(pairs := columns.pair(ours, theirs)) < max(ours.shape[1], theirs.shape[1]):
            sides = (listing(columns.names(side)) for side in (ours, theirs))
            raise GateUsageError("One side gives the columns {}, and the other {}.".format(*sides))
        for i, j in pairs:
            what = f"values of {columns.title(ours.columns[i])}"
            yield _Outputs(what, ours.iloc[:, i].to_numpy(), theirs.iloc[:, j].to_numpy())
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if are_labels and any(
        (side % 1 > 0).any() for side in (ours, theirs) if side.dtype.kind == "f"
    ):
        raise GateUsageError(
            "One side gives labels, and the other fractions. Compare a function that gives "
            "probabilities with model.predict_proba, in the same shape."
        )
    are_labels |= all(side.dtype.kind in "bOUS" for side in (ours, theirs))
    yield _Outputs("labels" if are_labels else "predictions", ours, theirs)


def _of_evaluations(ours: Evaluation, theirs: Evaluation) -> tuple[Array, list[_Outputs]]:
    order = order_among(ours.data, theirs.data)
    mine, others = (
        np.argsort(ours.rows, kind="stable"),
        np.argsort(np.argsort(order)[theirs.rows], kind="stable"),
    )
    if len(ours.data) != len(theirs.data) or not np.array_equal(
        order[ours.rows[mine]], theirs.rows[others]
    ):
        raise GateUsageError(
            "The two evaluations hold out different rows. Evaluate both on the same rows."
        )

    def shared(method: str) -> bool:
        return all(has_response(side, (method,)) for side in (ours, theirs))

    pairs = []
    if shared(PREDICT[0]):
        said = (pooled(side, PREDICT).replies for side in (ours, theirs))
        pairs.append(
            _Outputs(
                "predictions" if ours.task.continuous else "labels",
                next(said)[mine],
                next(said)[others],
            )
        )
    if method := next(filter(shared, RANKING[::-1]), None):
        scores = (pooled(side, (method,)).response for side in (ours, theirs))
        pairs.append(_Outputs("scores", next(scores)[mine], next(scores)[others]))
    return ours.rows[mine], pairs


def _moved_columns(ours: Evaluation, theirs: Evaluation) -> dict[str, int]:
    """The rows in which each column of X differs. One that a side lacks differs in all."""
    a, b = (
        None if side.data.X is None else columns.to_pandas(side.data.X) for side in (ours, theirs)
    )
    if a is None or b is None:
        return {}
    b, pairs = b.iloc[order_among(ours.data, theirs.data)], dict(columns.pair(a, b))
    found = {
        columns.title(label): int(cells.differ(a.iloc[:, i], b.iloc[:, pairs[i]]).sum())
        if i in pairs
        else len(a)
        for i, label in enumerate(a.columns)
    }
    found |= {
        columns.title(label): len(a) for j, label in enumerate(b.columns) if j not in pairs.values()
    }
    return {title: rows for title, rows in found.items() if rows}
