"""Charts with two axes: points over folds, and curves with their bands."""

import math
from collections.abc import Sequence
from itertools import groupby

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.text import apart, width
from pytest_modelcheck.reports.cells import finite
from pytest_modelcheck.reports.drawing.canvas import CELL, WIDTH, Canvas, Point, colour, rules
from pytest_modelcheck.reports.drawing.scale import Scale

_TOP, _RIGHT = 16, WIDTH - 24
_MOST_DOTS = 15
_LONGEST_TICK = 12
_DODGE = 10


def draw(chart: Chart) -> Canvas:
    return _Plot(chart).canvas


class _Plot:
    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self._bottom = 250 if chart.kind == "points" else 330
        self.canvas = Canvas(self._bottom + (70 if chart.x_label else 42))
        unit = (0, 1) if chart.diagonal else ()
        values = [v for series in chart.series for v in (*series.y, *series.low, *series.high)]
        self._misses = [c for c in chart.checks if not c.holds and finite(c.value)]
        values += [check.value for check in self._misses]
        self._y = Scale([*values, *unit, *(level for _, level in chart.rules)], rounded=True)
        self._numeric = any(series.x for series in chart.series)
        self._count = max(len(chart.ticks), *(len(series.y) for series in chart.series))
        positions = [*unit, *(x for series in chart.series for x in series.x)]
        self._x = Scale(positions if self._numeric else (-0.5, self._count - 0.5))
        # A chart of folds is titled with what its axis would say.
        titled = chart.y_label not in ("", chart.title)
        if titled and width(chart.y_label) * CELL > self._bottom:
            self.canvas.add_legend("plain", f"vertical: {chart.y_label}")
            titled = False
        self._left = 14 + 30 * titled + CELL * max(len(text) for _, text in self._y.ticks())
        if titled:
            self.canvas.label("up", -(_TOP + self._bottom) // 2, 20, chart.y_label)
        self._axes()
        self._series()
        self._guides()

    def _across(self, x: float) -> int:
        return self._x.place(x, self._left, _RIGHT)

    def _up(self, y: float) -> int:
        return self._y.place(y, self._bottom, _TOP)

    def _level(self, y: float) -> list[Point]:
        return [(self._left, self._up(y)), (_RIGHT, self._up(y))]

    def _axes(self) -> None:
        canvas, levels = self.canvas, self._y.ticks()
        canvas.strokes("grid", (self._level(value) for value, _ in levels))
        for value, text in levels:
            canvas.label("end", self._left - 12, self._up(value) + 7, text)
        ticks = self._x.ticks() if self._numeric else list(enumerate(self._chart.ticks))
        if any(width(text) > _LONGEST_TICK for _, text in ticks) and not self._numeric:
            canvas.numbered = self._chart.ticks
            ticks = [(index, f"({index + 1})") for index in range(len(ticks))]
        longest = max((width(text) for _, text in ticks), default=0)
        every = math.ceil(len(ticks) * (longest + 1) * CELL / (_RIGHT - self._left)) or 1
        for position, text in ticks[::every]:
            x = min(self._across(position), WIDTH - width(text) * CELL // 2)
            canvas.label("mid", x, self._bottom + 32, text)
        canvas.caption((self._left + _RIGHT) // 2, self._chart.x_label)

    def _points(self, series: Series, values: Sequence[float]) -> list[Point | None]:
        return [
            (self._across(x), self._up(y)) if finite(x) and finite(y) else None
            for x, y in zip(series.x or range(len(values)), values, strict=False)
        ]

    def _series(self) -> None:
        canvas, every = self.canvas, self._chart.series
        for index, series in enumerate(every):
            edge = [*self._points(series, series.low), *self._points(series, series.high)[::-1]]
            canvas.strokes(f"band {colour(index)}", [list(filter(None, edge))])
        # The first series matters most, so it is drawn last, on top.
        for index, series in reversed(list(enumerate(every))):
            points = self._points(series, series.y)
            if self._chart.kind == "lines":
                # A missing value breaks the line, since joining its neighbours would invent one.
                runs = [list(filter(None, run)) for _, run in groupby(points, key=bool)]
                canvas.strokes(f"line {colour(index)}", runs)
                shift, style = 0, "dot small"
            else:
                # Side by side, so that equal scores do not hide each other.
                shift, style = round((index - (len(every) - 1) / 2) * _DODGE), "dot"
            if self._chart.kind == "points" or len(points) <= _MOST_DOTS:
                dots = ([(x + shift, y)] for x, y in filter(None, points))
                canvas.strokes(f"{style} {colour(index)}", dots)
        for index, series in enumerate(every):
            shape = "line" if self._chart.kind == "lines" else "dot"
            canvas.add_legend(f"{shape} {colour(index)}", series.label)
        if any(series.low for series in every):
            canvas.add_legend("band s0", f"shaded: {self._chart.band}")

    def _guides(self) -> None:
        canvas, chart = self.canvas, self._chart
        if chart.diagonal:
            canvas.strokes("guide", [[(self._across(end), self._up(end)) for end in (0, 1)]])
            canvas.add_legend("guide", f"{chart.y_label or 'y'} = {chart.x_label or 'x'}")
        for style, text, level in rules(chart):
            canvas.strokes(style, [self._level(level)])
            canvas.add_legend(style, text)
        for check in self._misses:
            canvas.strokes("line marked", [self._level(check.value)])
            canvas.add_legend(
                "line marked", f"✕ {check.label} {apart(check.value, check.limit)[0]}"
            )
        for index in chart.marked:
            x = self._across(chart.series[0].x[index] if self._numeric else index)
            canvas.strokes("guide", [[(x, _TOP), (x, self._bottom)]])
            canvas.add_legend("guide", ": ".join(("current", *chart.ticks[index : index + 1])))
