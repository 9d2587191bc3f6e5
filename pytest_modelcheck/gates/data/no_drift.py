"""The gate on whether data still looks like the data that a model was built on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pytest_modelcheck.analysis import shifts
from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate, verdict

__tracebackhide__ = True

_DEFAULT_DISTANCE = 0.1
_MOST_SHOWN = 12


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
    before, after = shifts.table(reference, "reference"), shifts.table(current, "current")
    compared = shifts.compare(before, after, ignore, shifts.lone_arrays(reference, current))

    checks, stories = [], {}
    for column in compared:
        options = [
            (Check(f"drift in {column.title}", s.distance, "<=", _limit(limit, s)), s.story)
            for s in column.shifts
        ]
        check, story = max(options, key=lambda option: (not option[0].holds, option[0].value))
        checks.append((check, column.title))
        stories[column.title] = story
    if all(column.skipped for column in compared) and all(check.holds for check, _ in checks):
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
        notes=[column.note for column in compared if column.note][:_MOST_SHOWN],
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


def _limit(given: float | None, shift: shifts.Shift) -> float:
    return min(max(_DEFAULT_DISTANCE, shift.noise), 0.9) if given is None else given
