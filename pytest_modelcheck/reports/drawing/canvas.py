"""Collects the strokes, labels and legend of one SVG picture, in as few bytes as will do."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.text import width
from pytest_modelcheck.reports.cells import distinct, finite

type Point = tuple[int, int]

WIDTH = 720
"""Two units to a pixel on a phone: whole numbers are then fine enough for a smooth curve."""
CELL = 13
"""The width of a character, on the generous side."""

_COLOURS = 6


@dataclass
class Canvas:
    """Each `style` is a list of classes in the page's style sheet."""

    height: int
    paths: list[tuple[str, str]] = field(default_factory=list)
    labels: dict[str, list[tuple[int, int, str]]] = field(default_factory=dict)
    """By style: the position and the text."""
    legend: list[tuple[str, str]] = field(default_factory=list)
    numbered: Sequence[str] = ()
    """Names too long for the picture, in which their numbers stand."""

    def strokes(self, style: str, strokes: Iterable[Sequence[Point]]) -> None:
        """One path through each sequence of points. A single point is a dot."""
        path, pen = "", (0, 0)
        for points in filter(None, strokes):
            path += _step("m", pen, points[0])
            corners = _corners(points)
            path += "".join(_step("l", a, b) for a, b in pairwise(corners)) or "h0"
            pen = corners[-1]
        if path:
            self.paths.append((style, path))

    def label(self, style: str, x: int, y: int, text: str) -> None:
        self.labels.setdefault(style, []).append((x, y, text))

    def caption(self, centre: int, text: str) -> None:
        """What the horizontal axis shows: under it, or in the legend, where it can wrap."""
        if width(text) * CELL > 2 * min(centre, WIDTH - centre):
            self.add_legend("plain", f"horizontal: {text}")
        elif text:
            self.label("mid", centre, self.height - 8, text)

    def add_legend(self, style: str, text: str) -> None:
        self.legend.append((style, text))


def colour(index: int) -> str:
    return f"s{index % _COLOURS}"


def rules(chart: Chart) -> list[tuple[str, str, float]]:
    """The style, the legend and the level of each rule that can be drawn."""
    values = [value for series in chart.series for value in series.y if finite(value)]

    def text(level: float) -> str:
        return distinct([level, min(values, key=lambda v: abs(v - level), default=level)])[0]

    return [
        (f"rule r{index % 2}", f"{name} {text(level)}", level)
        for index, (name, level) in enumerate(chart.rules)
        if finite(level)
    ]


def _corners(points: Sequence[Point]) -> list[Point]:
    """Without the points that lie on the way, as most of a good ROC curve's do."""
    kept = [points[0]]
    for x, y in points[1:]:
        if (x, y) == kept[-1]:
            continue
        if len(kept) > 1:
            (x0, y0), (x1, y1) = kept[-2:]
            onward = (x1 - x0) * (x - x1) + (y1 - y0) * (y - y1) > 0
            if onward and (x1 - x0) * (y - y1) == (y1 - y0) * (x - x1):
                kept.pop()
        kept.append((x, y))
    return kept


def _step(command: str, start: Point, end: Point) -> str:
    dx, dy = end[0] - start[0], end[1] - start[1]
    if command == "l" and not (dx and dy):
        return f"v{dy}" if dy else f"h{dx}"
    return f"{command}{dx}{'' if dy < 0 else ' '}{dy}"
