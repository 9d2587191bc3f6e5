"""The gate on whether data still looks like the data that a model was built on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, listing, number
from pytest_modelcheck.data import columns, tables
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.stats import drift
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

_DEFAULT_DISTANCE = 0.1
_ALPHA = 0.01
_FEWEST_ROWS = 20
_MOST_CODES = 20
_MOST_SHOWN = 12
_SKIPPED = "so only its missing values are compared."


@dataclass(frozen=True)
class _Shift:
    distance: float
    noise: float
    story: str


@gate
def assert_no_drift(
    reference: Any,
    current: Any,
    *,
    max_distance: float | None = None,
    ignore: Iterable[Any] = (),
    name: str | None = None,
) -> GateResult:
    """Assert that no column's distribution has moved. Both are tables, or single arrays.

    A distance runs from 0 to 1: Kolmogorov-Smirnov for numbers and times, total variation for
    categories, the change in the share of missing values, and 1 for an added or lost column.

    Args:
        max_distance: By default 0.1, or for small samples what chance alone could give.
        ignore: Columns that are meant to move, such as a date.

    Example:
        assert_no_drift(X_train, X_last_week, ignore=["date"])
    """
    limit = None if max_distance is None else allowance("max_distance", max_distance, 1)
    before, after = _table(reference, "reference"), _table(current, "current")
    single = before.shape[1] == after.shape[1] == 1 and any(
        np.ndim(s) == 1 for s in (reference, current)
    )
    if single or (before.shape[1] == after.shape[1] and _unnamed(before) != _unnamed(after)):
        names = after.columns if _unnamed(before) else before.columns
        before, after = before.set_axis(names, axis=1), after.set_axis(names, axis=1)
    ignored = [
        columns.pick(after if label in after.columns else before, label, "ignore").name
        for label in ([ignore] if isinstance(ignore, str) else ignore)
    ]
    labels = [
        label for label in dict.fromkeys([*before.columns, *after.columns]) if label not in ignored
    ]

    checks, stories = [], {}
    notes: list[str] = []
    for label in labels:
        title = "the values" if single and not isinstance(label, str) else columns.title(label)
        if label in before.columns and label in after.columns:
            a, b = before[label], after[label]
            shifts = list(_shifts(a, b, _ALPHA / len(labels), single, title, notes))
        else:
            shifts = [_Shift(1.0, 0.0, "is gone" if label in before.columns else "is new")]
        options = [
            (Check(f"drift in {title}", s.distance, "<=", _limit(limit, s)), s.story)
            for s in shifts
        ]
        check, story = max(options, key=lambda option: (not option[0].holds, option[0].value))
        checks.append((check, title))
        stories[title] = story
    skipped = sum(note.endswith(_SKIPPED) for note in notes)
    if skipped == len(checks) and all(check.holds for check, _ in checks):
        raise GateUsageError(
            "There is nothing to compare: every column is ignored, an id or free text. "
            "For text, compare features such as lengths, or the model's predictions."
        )
    checks.sort(key=lambda pair: (pair[0].holds, -pair[0].value))
    failing = [title for check, title in checks if not check.holds]
    shown = checks[:_MOST_SHOWN]
    return verdict(
        [check for check, _ in checks[: max(len(failing), 1)]],
        metric="drift",
        value=max(check.value for check, _ in checks),
        details={"distances": {title: check.value for check, title in checks}, "drifted": failing},
        lines=[f"{count(len(checks), 'column')}, {len(before):,} rows against {len(after):,} now"],
        advice=lambda: [
            *(f"{title} {stories[title]}" for title in failing[:_MOST_SHOWN]),
            "Look for a change upstream. If the world changed, retrain and renew the reference.",
        ],
        notes=notes[:_MOST_SHOWN],
        charts=lambda: [
            Chart(
                "bars",
                "Largest shifts" if len(shown) < len(checks) else "Shift by column",
                [Series("distance", [check.value for check, _ in shown])],
                y_label="distance",
                ticks=[title for _, title in shown],
                rules=[("at most", shown[0][0].limit)],
                marked=list(range(min(len(failing), len(shown)))),
            )
        ],
    )


def _limit(given: float | None, shift: _Shift) -> float:
    return min(max(_DEFAULT_DISTANCE, shift.noise), 0.9) if given is None else given


def _unnamed(frame: pd.DataFrame) -> bool:
    return isinstance(frame.columns, pd.RangeIndex)


def _table(data: Any, name: str) -> pd.DataFrame:
    frame = (
        pd.DataFrame(data)
        if isinstance(data, dict)
        else columns.to_pandas(tables.sliceable(data, name))
    )
    if frame is None:
        raise GateUsageError(f"{name} must be a dense table or one array. Compare raw columns.")
    if len(frame) < _FEWEST_ROWS:
        raise GateUsageError(
            f"{name} has {count(len(frame), 'row')}; it takes {_FEWEST_ROWS} to judge."
        )
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise GateUsageError(f"{name} has several columns named {twice!r}.")
    return frame


def _shifts(
    a: pd.Series, b: pd.Series, alpha: float, single: bool, title: str, notes: list[str]
) -> Iterator[_Shift]:
    gaps = a.isna().to_numpy(), b.isna().to_numpy()
    was, now = (float(gap.mean()) for gap in gaps)
    noise = drift.chance(len(a), len(b), alpha)
    yield _Shift(abs(now - was), noise, f"is missing in {now:.1%} of rows, from {was:.1%}")
    a, b = (side[~gap] if gap.any() else side for side, gap in zip((a, b), gaps, strict=True))
    if not (len(a) and len(b)):
        return
    # Categories that are numbers count as numbers, since the other side may hold them plainly.
    a, b = (
        pd.Series(np.asarray(s)) if isinstance(s.dtype, pd.CategoricalDtype) else s for s in (a, b)
    )
    x, y = columns.numbers(a), columns.numbers(b)
    if (x is None) != (y is None):
        yield _Shift(1.0, 0.0, f"changed type, from {a.dtype} to {b.dtype}")
        return
    if x is not None and y is not None:
        if not single and a.dtype.kind in "iu" and columns.is_id(a) and columns.is_id(b):
            notes.append(f"{title} looks like an id, {_SKIPPED}")
            return
        story = f"has median {_median(b, y)}, from {_median(a, x)}"
        if a.dtype.kind not in "mMO":
            sds = (number(side[np.isfinite(side)].std()) for side in (y, x))
            story += ", and sd {}, from {}".format(*sds)
        yield _Shift(drift.kolmogorov_smirnov(x, y), drift.chance(len(x), len(y), alpha), story)
        if len(pd.unique(x[:10_000])) > _MOST_CODES or not (x == np.rint(x)).all():
            return
    codes, values = columns.categories(pd.concat([a, b], ignore_index=True))
    old, new = (np.bincount(part, minlength=len(values)) for part in np.split(codes, [len(a)]))
    if x is None and (old == 1).sum() > 0.9 * len(a) and (new == 1).sum() > 0.9 * len(b):
        notes.append(f"{title} is ids or free text, {_SKIPPED}")
        return
    moved = int(np.abs(new / len(b) - old / len(a)).argmax())
    names = values.tolist()
    story = (
        f"is {names[moved]!r} in {new[moved] / len(b):.1%} of rows, from {old[moved] / len(a):.1%}"
    )
    if len(unseen := np.flatnonzero(old == 0)) and x is None:
        ranked = unseen[np.argsort(-new[unseen], kind="stable")]
        share = new[unseen].sum() / len(b)
        examples = listing((repr(names[i]) for i in ranked), 4)
        notes.append(f"{title} has new categories in {share:.1%} of rows: {examples}.")
    yield _Shift(*drift.total_variation(old, new, alpha), story)


def _median(column: pd.Series, values: Array) -> str:
    middle = int(np.argpartition(values, len(values) // 2)[len(values) // 2])
    return str(column.iloc[middle]) if column.dtype.kind in "mMO" else number(float(values[middle]))
