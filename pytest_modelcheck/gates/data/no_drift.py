"""The gate on whether data still looks like the data that a model was built on."""

from collections.abc import Iterable
from typing import Any

from pytest_modelcheck.analysis.drift import shifts
from pytest_modelcheck.core.charts import check_bars
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data.spans import Size
from pytest_modelcheck.gates.data import newest_period
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate, verdict

__tracebackhide__ = True

_MOST_SHOWN = 12


@gate
def assert_no_drift(
    reference: Any,
    current: Any = None,
    *,
    time: Any = None,
    period: Size = None,
    groups: Any = None,
    max_distance: float | None = None,
    max_psi: float | None = None,
    ignore: Iterable[Any] = (),
    name: str | None = None,
) -> GateResult:
    """Assert that no column's distribution has moved. Both are tables, or single arrays.

    With no limit given, it fails on a distance over 0.1, on a value or a tail whose share has
    doubled or halved, and on two columns whose correlation has changed, each beyond chance.
    Limits that are given replace all three. An added, lost or retyped column always fails.

    With one table and `time`, it judges the newest period by how much earlier periods differed
    from their predecessors: each column, the number of rows, and the groups that went missing.

    Args:
        period: A duration, such as "1 month". By default, each distinct time is a period.
        groups: The series of a panel.
        max_distance: From 0 to 1: Kolmogorov-Smirnov for numbers and times, total variation for
            categories, and the change in the share of missing values.
        max_psi: The population stability index, over the reference's deciles or categories.
        ignore: Columns that are meant to move, such as a date.

    Example:
        assert_no_drift(X_train, X_last_week, ignore=["date"])
        assert_no_drift(loans, time="issued", period="1 month")
    """
    if time is not None and current is None and max_distance is None and max_psi is None:
        return newest_period.judge(reference, time, period, groups, ignore)
    if current is None or any(given is not None for given in (time, period, groups)):
        raise GateUsageError(
            "Pass two tables, which may have max_distance or max_psi, or else one table with "
            "time=, which may have period and groups."
        )
    limits = shifts.DriftLimits(
        None if max_distance is None else allowance("max_distance", max_distance, 1),
        None if max_psi is None else allowance("max_psi", max_psi),
    )
    before, after = shifts.table(reference, "reference"), shifts.table(current, "current")
    compared = shifts.compare(
        before, after, ignore, shifts.has_bare_array(reference, current), limits
    )
    _refuse_all_skipped(compared)
    rows = f"{len(before):,} rows against {len(after):,} now"
    return _verdict(
        compared, rows, by_distance=max_distance is not None, by_psi=max_psi is not None
    )


def _verdict(
    compared: list[shifts.ColumnDrift], rows: str, *, by_distance: bool, by_psi: bool
) -> GateResult:
    ranked = sorted(compared, key=lambda column: column.worst.severity, reverse=True)
    failing = [column for column in ranked if not column.worst.holds]
    checks = [
        Check(f"{c.worst.measure} {c.title}", c.worst.size, "<=", c.worst.limit) for c in ranked
    ]
    distances = {column.title: column.distance for column in ranked}
    psi = {column.title: column.psi for column in ranked if column.psi is not None}
    shown = ranked[:_MOST_SHOWN]
    return verdict(
        checks[: max(len(failing), 1)],
        metric="drift",
        value=max((psi if psi and not by_distance else distances).values()),
        details={"distances": distances, "drifted": [column.title for column in failing]}
        | ({"psi": psi} if by_psi else {}),
        lines=[f"{count(len(checks), 'column')}, {rows}"],
        advice=lambda: [
            *(f"{column.title} {column.worst.summary}" for column in failing[:_MOST_SHOWN]),
            "Look for a change upstream. If the world changed, retrain and renew the reference.",
        ],
        notes=[column.note for column in compared if column.note][:_MOST_SHOWN],
        charts=lambda: check_bars(
            "Largest shifts" if len(shown) < len(ranked) else "Shift by column",
            "shift",
            [column.title for column in shown],
            checks[:_MOST_SHOWN],
        ),
    )


def _refuse_all_skipped(compared: list[shifts.ColumnDrift]) -> None:
    if all(column.skipped and column.worst.holds for column in compared):
        raise GateUsageError(
            "There is nothing to compare: every column is ignored, an id or free text. "
            "For text, compare features such as lengths, or the model's predictions."
        )
