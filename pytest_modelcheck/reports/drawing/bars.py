"""Horizontal bars, since their names can be long."""

from __future__ import annotations

from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.text import number, width
from pytest_modelcheck.reports.cells import finite
from pytest_modelcheck.reports.drawing.canvas import CELL, WIDTH, Canvas, Point, colour, rules
from pytest_modelcheck.reports.drawing.scale import Scale

_LONGEST_BESIDE = 14
"""Longer names go above their bars."""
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
    pitch = 36 if beside else 60
    left = longest * CELL + 24 if beside else 10
    right = WIDTH - 24 - CELL * max(map(len, texts))
    canvas = Canvas(pitch * len(rows) + 66)
    heights = [pitch * (row + 1) - 14 for row in range(len(rows))]

    def across(value: float) -> int:
        return scale.place(value, left, right)

    canvas.strokes("grid" if dots else "track", ([(left, y), (right, y)] for y in heights))
    strokes: dict[str, list[list[Point]]] = {}
    for (name, value, style), text, y in zip(rows, texts, heights, strict=True):
        canvas.label("ink", 0 if beside else left, y + 7 if beside else y - 20, name)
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
        canvas.strokes("rule r0 notch", ([(x, y - 13), (x, y + 13)] for x, y in places))
        canvas.key("rule r0 notch", "each bar's own limit")
    marks = scale.marks()
    for value, text in marks[:: 1 if max(len(text) for _, text in marks) < 6 else 2]:
        x = max(across(value), len(text) * CELL // 2)
        canvas.label("mid", x, canvas.height - 38, text)
    canvas.label("mid", (left + right) // 2, canvas.height - 8, chart.y_label, 36)
    return canvas
