"""Horizontal bars, since their names can be long."""

from __future__ import annotations

import math
from itertools import accumulate

from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.text import number, width
from pytest_modelcheck.reports.cells import finite
from pytest_modelcheck.reports.drawing.canvas import CELL, WIDTH, Canvas, Point, colour, rules
from pytest_modelcheck.reports.drawing.scale import Scale
from pytest_modelcheck.reports.fitting import clip, wrap

_LONGEST_BESIDE = 14
"""Longer names go above their bars."""
_LONGEST_NAME = 300
_LINE = 26
_CLOSE = 0.2


def draw(chart: Chart) -> Canvas:
    several = len(chart.series) > 1
    rows = [
        (
            f"{'✕ ' if index in chart.marked else ''}{tick}{f', {series.label}' * several}",
            series.y[index],
            "marked" if index in chart.marked else colour(place),
        )
        for index, tick in enumerate(chart.ticks)
        for place, series in enumerate(chart.series)
    ]
    texts = [number(value) if finite(value) else "n/a" for _, value, _ in rows]
    levels = [*(value for _, value, _ in rows), *(level for _, level in chart.rules)]
    levels += chart.limits
    scale = Scale(levels)
    # Bars must start at zero, where close scores all look alike. Those get dots on a closer axis.
    dots = 0 < scale.high - scale.low < _CLOSE * min(abs(scale.low), abs(scale.high))
    scale = Scale(
        levels if dots else [*levels, 0, 0 if scale.low or scale.high else 1], rounded=True
    )

    longest = max(width(name) for name, _, _ in rows)
    beside = longest <= _LONGEST_BESIDE
    names = [wrap(clip(name, _LONGEST_NAME), WIDTH // CELL - 1, "") for name, _, _ in rows]
    left = longest * CELL + 24 if beside else 10
    right = WIDTH - 24 - CELL * max(map(len, texts))
    pitches = (36 if beside else 36 + _LINE * len(lines) for lines in names)
    heights = [bottom - 14 for bottom in accumulate(pitches)]
    canvas = Canvas(heights[-1] + 80)

    def across(value: float) -> int:
        return scale.place(value, left, right)

    canvas.strokes("grid" if dots else "track", ([(left, y), (right, y)] for y in heights))
    strokes: dict[str, list[list[Point]]] = {}
    for (_, value, style), lines, text, y in zip(rows, names, texts, heights, strict=True):
        for above, line in zip(range(len(lines))[::-1], lines, strict=True):
            place = (0, y + 7) if beside else (left, y - 20 - _LINE * above)
            canvas.label("ink", *place, line)
        canvas.label("end", WIDTH, y + 7, text)
        if finite(value):
            start = [] if dots else [(across(0), y)]
            strokes.setdefault(style, []).append([*start, (across(value), y)])
    for style, found in strokes.items():
        canvas.strokes(f"{'dot' if dots else 'bar'} {style}", found)
    for style, text, level in rules(chart):
        # A notch on each bar, since one long line would strike through the names.
        x = across(level)
        canvas.strokes(f"{style} notch", ([(x, y - 13), (x, y + 13)] for y in heights))
        canvas.key(f"{style} notch", text)
    if chart.limits:
        limits = (limit for limit in chart.limits for _ in chart.series)
        places = [(across(v), y) for v, y in zip(limits, heights, strict=True) if finite(v)]
        style = "rule own notch" if chart.rules else "rule notch"
        canvas.strokes(style, ([(x, y - 13), (x, y + 13)] for x, y in places))
        canvas.key(style, "each bar's own limit")
    marks = scale.marks()
    needed = len(marks) * (max(len(text) for _, text in marks) + 1) * CELL
    for value, text in marks[:: math.ceil(needed / max(right - left, 1))]:
        x = max(across(value), len(text) * CELL // 2)
        canvas.label("mid", x, canvas.height - 38, text)
    canvas.caption((left + right) // 2, chart.y_label)
    return canvas
