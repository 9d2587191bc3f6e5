"""A matrix as a shaded table, which is smaller than a picture and can be read aloud."""

import math

from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.text import number, width
from pytest_modelcheck.reports.cells import finite

_SHADES = 4
_LONGEST_NAME = 14
_PHONE = 46
"""The characters that fit across a phone, with one between columns."""


def is_dense(chart: Chart) -> bool:
    """Whether a phone needs smaller type for it."""
    rows = ([name, *(text for _, text in cells)] for name, cells in shade(chart))
    columns = (
        max(4 if not i else 2, *map(width, c)) for i, c in enumerate(zip(*rows, strict=False))
    )
    return sum(size + 1 for size in columns) > _PHONE


def labels(chart: Chart) -> tuple[list[str], list[str]]:
    """What heads the columns and the rows. Long names give way to their numbers in a key."""
    names = [series.label for series in chart.series]
    if max(map(width, names)) <= (4 if is_dense(chart) else _LONGEST_NAME):
        return list(chart.ticks), names
    numbers = {name: f"({index})" for index, name in enumerate(names, 1)}
    return [numbers.get(tick, tick) for tick in chart.ticks], [numbers[name] for name in names]


def shade(chart: Chart) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each row's name, and the style and text of its cells.

    Shades go by the share of the row, so that the errors of a rare class show.
    """
    rows = []
    for row, series in enumerate(chart.series):
        total = sum(abs(value) for value in series.y if finite(value))
        cells = [_cell(value, total, row == column) for column, value in enumerate(series.y)]
        rows.append((series.label, cells))
    return rows


def _cell(value: float | None, total: float, right: bool) -> tuple[str, str]:
    if not finite(value):
        return "", "n/a"
    text = number(int(value) if value == int(value) and abs(value) < 1e15 else value)
    if not value:
        return "", text
    level = max(math.ceil(_SHADES * math.sqrt(abs(value) / total)), 1)
    return f"{'d' if right else 'e'}{level}", text
