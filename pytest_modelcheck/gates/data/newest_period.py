"""The form of `assert_no_drift` that judges the newest period of one table."""

from typing import Any

import numpy as np

from pytest_modelcheck.analysis.drift import shifts, steps
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import columns, keys, periods, tables, values
from pytest_modelcheck.data.spans import Span, show_range
from pytest_modelcheck.kit.explain import check_bars
from pytest_modelcheck.kit.verdicts import verdict

__tracebackhide__ = True

_FEWEST_EARLIER, _FEWEST_ROWS = 4, 20
_MOST_SHOWN = 12


def judge(table: Any, time: Any, period: Any, groups: Any, ignore: Any) -> GateResult:
    whole = shifts.table(table, "The table")
    skipped = {
        str(whole.columns[columns.find(whole, n, "ignore")]) for n in columns.listed(ignore, whole)
    }
    features, _, named = keys.take_named(whole, {"time": time, "groups": groups})
    tables.check_aligned(table=whole, **named)
    times, zone = keys.read_times(named["time"])
    cut = periods.cut(times, zone, _span(period, dated=zone is not None))
    rows = cut.rows[-steps.MOST_PERIODS :]
    _refuse_too_little(cut, rows)
    found = [("the number of rows", steps.of_rows(rows))]
    if groups is not None:
        title = groups if isinstance(groups, str) else "groups"
        found.append(
            (title, steps.of_groups(values.read(keys.one_column(named["groups"], "groups")), rows))
        )
    compared = (
        []
        if features is None
        else [item for item in features.items() if str(item[0]) not in skipped]
    )
    for label, source in compared:
        own = steps.of_column(values.read(source), rows, len(compared))
        found.append((columns.title(label), max(own, key=lambda shift: shift.severity)))
    found.sort(key=lambda item: item[1].severity, reverse=True)
    checks = [Check(f"{s.measure} {title}", s.size, "<=", s.limit) for title, s in found]
    failing, newest = (
        [item for item in found if not item[1].holds],
        show_range(times[rows[-1]], zone),
    )
    part = (
        f"The newest period, {newest}, is only partly there, so it is compared with the same part "
        "of earlier ones."
    )
    return verdict(
        checks[: max(len(failing), 1)],
        metric="drift",
        value=checks[0].value,
        headline=f"in the newest period, {failing[0][0]} {failing[0][1].summary}"
        if failing
        else None,
        sketch=[]
        if failing
        else [f"That is the nearest to its limit of {count(len(checks), 'check')}."],
        details={
            "drifted": [title for title, _ in failing],
            "newest": newest,
            "partial": cut.partial,
        },
        lines=[
            *(check.sentence for check in checks[:1] if failing),
            f"{count(len(rows[-1]), 'row')} of {newest}, with limits from how "
            f"{count(len(rows) - 1, 'earlier period')} differed from each other",
        ],
        advice=lambda: [
            *(f"{title} {shift.summary}" for title, shift in failing[1:_MOST_SHOWN]),
            "Look for a change upstream. Name columns that are meant to jump in ignore=.",
        ],
        notes=[part] * cut.partial,
        charts=lambda: check_bars(
            "The newest period's step",
            "step",
            [c.label for c in checks[:_MOST_SHOWN]],
            checks[:_MOST_SHOWN],
        ),
    )


def _span(period: Any, *, dated: bool) -> Span:
    span = Span.read("period", period, dated=dated)
    if span.months and span.microseconds:
        raise GateUsageError(f"period={period!r} mixes months and days. Pass one or the other.")
    return span


def _refuse_too_little(cut: periods.Periods, rows: list[Any]) -> None:
    if (earlier := len(rows) - 1) < _FEWEST_EARLIER:
        raise GateUsageError(
            f"The table has {count(earlier, 'period')} before the newest, and it takes "
            f"{_FEWEST_EARLIER} to tell what is usual. Pass a shorter period=, or add history."
        )
    if (usual := int(np.median([len(part) for part in rows[:-1]]))) < _FEWEST_ROWS:
        subject = "The part of a period that the newest has so far" if cut.partial else "A period"
        raise GateUsageError(
            f"{subject} has about {count(usual, 'row')}, and it takes {_FEWEST_ROWS} to judge. "
            f'Pass {"another" if cut.partial else "a longer"} period=, such as "1 month".'
        )
