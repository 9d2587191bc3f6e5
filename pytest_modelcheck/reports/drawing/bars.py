"""Horizontal bars, since their names can be long."""

import math
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.text import apart, number, width
from pytest_modelcheck.reports.cells import finite
from pytest_modelcheck.reports.drawing.canvas import CELL, WIDTH, Canvas, Point, colour, rules
from pytest_modelcheck.reports.drawing.scale import Scale
from pytest_modelcheck.reports.wrapping import clip, wrap

_LONGEST_BESIDE = 14
"""Longer names go above their bars."""
_LONGEST_NAME = 300
_LINE = 26
_CLOSE = 0.2


class _Bar(NamedTuple):
    name: str
    name_lines: list[str]
    value: float
    text: str
    style: str


def draw(chart: Chart) -> Canvas:
    return _BarChart(chart).canvas


def _bars(chart: Chart) -> Iterator[_Bar]:
    several = len(chart.series) > 1
    written = {check.value: apart(check.value, check.limit)[0] for check in chart.checks}
    for index, tick in enumerate(chart.ticks):
        for place, series in enumerate(chart.series):
            marked = index in chart.marked and not place
            name, value = f"{'✕ ' * marked}{tick}{f', {series.label}' * several}", series.y[index]
            lines = wrap(clip(name, _LONGEST_NAME), WIDTH // CELL - 1, "")
            text = written.get(value) or (number(value) if finite(value) else "n/a")
            yield _Bar(name, lines, value, text, "marked" if marked else colour(place))


def _scale(chart: Chart, bars: list[_Bar]) -> tuple[Scale, bool]:
    """The value axis, and whether the values are drawn as dots."""
    levels = [*(bar.value for bar in bars), *(level for _, level in chart.rules), *chart.limits]
    span = Scale(levels)
    # Bars must start at zero, where close scores all look alike. Those get dots on a closer axis.
    if 0 < span.high - span.low < _CLOSE * min(abs(span.low), abs(span.high)):
        return Scale(levels, rounded=True), True
    return Scale([*levels, 0, 0 if span.low or span.high else 1], rounded=True), False


class _BarChart:
    def __init__(self, chart: Chart) -> None:
        self._chart, self._bars = chart, list(_bars(chart))
        self._scale, self._dots = _scale(chart, self._bars)
        longest = max(width(bar.name) for bar in self._bars)
        self._beside = longest <= _LONGEST_BESIDE
        self._left = longest * CELL + 24 if self._beside else 10
        self._right = WIDTH - 24 - CELL * max(len(bar.text) for bar in self._bars)
        pitches = (36 if self._beside else 36 + _LINE * len(bar.name_lines) for bar in self._bars)
        self._heights = [bottom - 14 for bottom in accumulate(pitches)]
        self.canvas = Canvas(self._heights[-1] + 80)
        self._labels()
        self._values()
        self._limits()
        self._axis()

    def _across(self, value: float) -> int:
        return self._scale.place(value, self._left, self._right)

    def _labels(self) -> None:
        for bar, y in zip(self._bars, self._heights, strict=True):
            for above, line in zip(range(len(bar.name_lines))[::-1], bar.name_lines, strict=True):
                place = (0, y + 7) if self._beside else (self._left, y - 20 - _LINE * above)
                self.canvas.label("ink", *place, line)
            self.canvas.label("end", WIDTH, y + 7, bar.text)

    def _values(self) -> None:
        tracks = ([(self._left, y), (self._right, y)] for y in self._heights)
        self.canvas.strokes("grid" if self._dots else "track", tracks)
        strokes: dict[str, list[list[Point]]] = {}
        for bar, y in zip(self._bars, self._heights, strict=True):
            if finite(bar.value):
                start = [] if self._dots else [(self._across(0), y)]
                strokes.setdefault(bar.style, []).append([*start, (self._across(bar.value), y)])
        for style, found in strokes.items():
            self.canvas.strokes(f"{'dot' if self._dots else 'bar'} {style}", found)

    def _limits(self) -> None:
        chart = self._chart
        for style, text, level in rules(chart):
            self._notches(style, text, [level] * len(self._bars))
        if chart.limits:
            limits = (limit for limit in chart.limits for _ in chart.series)
            levels = set(filter(finite, chart.limits))
            text = f"limit {number(levels.pop())}" if len(levels) == 1 else "each bar's own limit"
            self._notches("rule own" if chart.rules else "rule", text, limits)

    def _notches(self, style: str, text: str, levels: Iterable[float]) -> None:
        """A notch on each bar, since one long line would strike through the names."""
        at = [(self._across(v), y) for v, y in zip(levels, self._heights, strict=True) if finite(v)]
        self.canvas.strokes(f"{style} notch", ([(x, y - 13), (x, y + 13)] for x, y in at))
        self.canvas.add_legend(f"{style} notch", text)

    def _axis(self) -> None:
        canvas, ticks = self.canvas, self._scale.ticks()
        needed = len(ticks) * (max(len(text) for _, text in ticks) + 1) * CELL
        for value, text in ticks[:: math.ceil(needed / max(self._right - self._left, 1))]:
            x = max(self._across(value), len(text) * CELL // 2)
            canvas.label("mid", x, canvas.height - 38, text)
        canvas.caption((self._left + self._right) // 2, self._chart.y_label)
