"""What a gate wants drawn, as plain numbers. Reports decide how it looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pytest_modelcheck.core.checks import Check

_SIDES = {">=": "at least", "<=": "at most", ">": "above", "<": "below"}


@dataclass(frozen=True)
class Series:
    """One line, one set of points or bars, or one row of a matrix."""

    label: str
    y: Sequence[float]
    x: Sequence[float] = ()
    """Positions. Without them, value i stands at the chart's tick i."""
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    """With `low`, a band or an interval around each value."""


@dataclass(frozen=True)
class Chart:
    """A picture whose size does not grow with the data: gates thin their points first."""

    kind: Literal["points", "lines", "bars", "matrix"]
    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    ticks: Sequence[str] = ()
    """Names of the positions: folds, bars, parameter values or matrix columns."""
    rules: Sequence[tuple[str, float]] = ()
    """Named levels on the value axis, such as a limit."""
    marked: Sequence[int] = ()
    """Positions to point out: the failing bars, or the current value on a curve."""
    diagonal: bool = False
    """Draw y = x, as on ROC and reliability curves."""
    limits: Sequence[float] = ()
    """Each bar's own limit, one for each tick, where no one rule holds for them all."""
    band: str = "the likely range"
    """What the band around each series stands for."""
    checks: Sequence[Check] = ()
    """Those whose value and limit are both in the picture. `showing` fills this in."""

    def showing(self, checks: Sequence[Check], at: Sequence[int] | None = None) -> Chart:
        """The chart, with the limits and the marks of these checks.

        On points and lines, each is a level on the value axis. On bars and on a matrix, `at` has
        the position of each, by default its own. A miss marks its position, and a check of a
        bar's own value gives that bar its limit.
        """
        if self.kind in ("points", "lines"):
            checks = sorted(checks, key=lambda check: check.holds)
            rules = [(f"{check.label} {_SIDES[check.op]}", check.limit) for check in checks]
            return replace(self, rules=[*rules, *self.rules], checks=checks)
        placed = list(zip(range(len(checks)) if at is None else at, checks, strict=True))
        chart = replace(self, marked=sorted({i for i, check in placed if not check.holds}))
        return chart._limited(placed) if self.kind == "bars" else chart

    def _limited(self, placed: list[tuple[int, Check]]) -> Chart:
        nearest: dict[int, Check] = {}
        for index, check in sorted(placed, key=lambda pair: (pair[1].holds, pair[1].margin)):
            nearest.setdefault(index, check)
        nearest = {i: check for i, check in nearest.items() if check.value == self.series[0].y[i]}
        rules = {(_SIDES[check.op], check.limit) for check in nearest.values()}
        chart, bars = replace(self, checks=list(nearest.values())), range(len(self.ticks))
        if not rules or (len(rules) == 1 and len(nearest) == len(bars)):
            return replace(chart, rules=[*rules, *self.rules])
        return replace(chart, limits=[nearest[i].limit if i in nearest else math.nan for i in bars])


def check_bars(title: str, unit: str, names: Sequence[str], checks: Sequence[Check]) -> list[Chart]:
    """A bar for each check, with its own limit; no chart if there are none."""
    series = [Series(unit, [check.value for check in checks])]
    return [Chart("bars", title, series, "", unit, names).showing(checks)] if checks else []


def with_misses(charts: Sequence[Chart], checks: Sequence[Check], most: int) -> list[Chart]:
    """The charts, and bars for the first misses that none of them draws. Misses come first."""
    drawn = [check for chart in charts for check in chart.checks]
    left = [check for check in checks if not check.holds and check not in drawn]
    by_size: dict[int, list[Check]] = {}
    for check in left[:most]:  # bytes and seconds cannot share an axis
        size = max(abs(check.value), abs(check.limit))
        digits = math.log10(size) if 0 < size < math.inf else 0
        by_size.setdefault(math.ceil(digits / 2), []).append(check)
    title = f"What missed: {most} of {len(left):,}" if left[most:] else "What missed"
    added = [
        chart
        for alike in by_size.values()
        for chart in check_bars(title, "", [check.label for check in alike], alike)
    ]
    return sorted([*charts, *added], key=lambda chart: not _marks_a_miss(chart))


def _marks_a_miss(chart: Chart) -> bool:
    if chart.kind in ("bars", "matrix"):
        return bool(chart.marked)
    return not all(check.holds for check in chart.checks)
