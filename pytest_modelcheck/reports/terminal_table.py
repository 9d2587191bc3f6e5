"""The table of the terminal report. Numbers keep their columns, and names wrap beside them."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.run import Run, status
from pytest_modelcheck.core.text import pad, printable, width
from pytest_modelcheck.reports import cells
from pytest_modelcheck.reports.wrapping import aligned, wrap

type Line = list[tuple[str, str]]
"""Pieces of text, each with a style that pytest's terminal writer knows, or none."""

STYLES = {"passed": "green", "failed": "red", "error": "red"}
STYLES |= dict.fromkeys(("warned", "expected"), "yellow")

_HEADINGS = {"value": "value", "spread": "", "limit": "limit", "margin": "margin", "folds": "folds"}
_LONGEST_SPARKLINE = 10
_WIDEST_NUMBER = 10
_LEAST_NAME = 20
_LEAST_METRIC = 30
"""With less room than this beside the gates' column, gate and metric share one."""


def displayable(text: str, unicode: bool) -> str:
    """The text in characters that the terminal can show, and will not act on."""
    text = printable(text)
    if unicode:
        return text
    plain = text.replace("±", "+/-").replace("→", "->")
    return plain.encode("ascii", "backslashreplace").decode()


class Table:
    def __init__(self, run: Run, room: int, unicode: bool) -> None:
        self._room, self._unicode = room, unicode
        red = {result.test for result in run.red}
        self._results = sorted(run.results, key=lambda result: result.test not in red)
        self._badge = 2 + max((len(cells.badge(result)) for result in run.results), default=0)
        checks = [(result, check) for result in run.results for check in cells.checks(result)[0]]
        usual = [(result, check) for result, check in checks if not _too_wide(check)]
        rows = [_HEADINGS, *(self._numbers(check, cells.folds(result)) for result, check in usual)]
        self._widths = {name: max(len(row[name]) for row in rows) for name in _HEADINGS}
        self._gap = 1
        for optional in ("folds", "spread"):
            if self._room_for_names < _LEAST_NAME or not any(row[optional] for row in rows[1:]):
                del self._widths[optional]
        gate = 2 + max((len(cells.gate_name(result)) for result in run.results), default=0)
        label = max((width(self._label(result, check)) for result, check in checks), default=0)
        label = max(label, len("metric"))
        if self._room_for_names - len(self._widths) >= gate + min(label, _LEAST_METRIC):
            self._gap = 2
        self._gate = max(gate, 6) if self._room_for_names - gate >= min(label, _LEAST_METRIC) else 0
        """The width of the gates' own column, if they have one."""
        self._names = min(self._room_for_names, max(gate, 6) + label)

    @property
    def _room_for_names(self) -> int:
        """What the badges and the numbers leave for names."""
        return self._room - self._badge - sum(map(self._with_gap, self._widths))

    def _with_gap(self, column: str) -> int:
        return self._widths[column] + (1 if column == "spread" else self._gap)

    def lines(self) -> Iterator[Line]:
        names = f"{pad('gate', self._gate)}metric" if self._gate else "gate: metric"
        numbers = "".join(text for text, _ in self._columns(_HEADINGS, ""))
        yield [(" " * self._badge + pad(names, self._names) + numbers, "light")]
        for test, group in groupby(self._results, key=lambda result: result.test):
            yield from ([(line, "bold")] for line in wrap(self._text(test), self._room))
            for result in sorted(group, key=lambda result: not cells.needs_reading(result)):
                start = f" {cells.badge(result)}"
                for line in self._gate_lines(result):
                    yield [
                        (pad(start, self._badge), STYLES[status(result)] if start else ""),
                        *line,
                    ]
                    start = ""

    def _gate_lines(self, result: GateResult) -> Iterator[Line]:
        gate, (checks, more) = cells.gate_name(result), cells.checks(result)
        indent = " " * (self._gate or 2)
        lead = pad(gate, self._gate) if self._gate else f"{gate}: "
        if not checks:
            yield from self._prose(lead, result.title, "", indent)
            return
        labels = [self._label(result, checks[0]), *(self._text(c.label) for c in checks[1:])]
        if not self._gate and (len(checks) > 1 or width(lead + labels[0]) > self._names):
            name = cells.own_name(result)
            yield from self._prose(lead if name else gate, name, "", indent)
            lead, labels[0] = indent, self._text(checks[0].label)
        scores = cells.folds(result)
        for check, label in zip(checks, labels, strict=True):
            first, *rest = wrap(label, self._names - len(lead))
            style = "green" if check.holds else STYLES[status(result)]
            numbers = [] if _too_wide(check) else self._columns(self._numbers(check, scores), style)
            yield [(pad(lead + first, self._names if numbers else 0), ""), *numbers]
            yield from ([(indent + line, "")] for line in rest)
            if not numbers:
                text = f"{check.value} {check.op} {check.limit}, margin {check.margin}"
                yield from self._prose(indent + "  ", text, style, indent)
            lead, scores = indent, ()
        for remark in ([f"and {more:,} more"] if more else []) + _remarks(result):
            yield from self._prose(indent, remark, "light", indent)

    def _prose(self, lead: str, text: str, style: str, indent: str) -> Iterator[Line]:
        """Text that may run under the columns of numbers."""
        for line in wrap(self._text(text), self._room - self._badge - len(lead), ""):
            yield [(lead, ""), (line, style)]
            lead = indent

    def _columns(self, row: dict[str, str], margin_style: str) -> Line:
        line = []
        for name, size in self._widths.items():
            text = pad(row[name], size, right=name not in ("spread", "folds"))
            style = {"margin": margin_style, "spread": "light"}.get(name, "")
            line.append((pad(text, self._with_gap(name), right=True), style))
        while not line[-1][0].strip():
            line.pop()
        return [*line[:-1], (line[-1][0].rstrip(), line[-1][1])]

    def _numbers(self, check: cells.Cells, scores: Sequence[float]) -> dict[str, str]:
        return {
            "value": check.value,
            "spread": self._text(check.spread),
            "limit": f"{check.op} {check.limit}",
            "margin": check.margin,
            "folds": _sparkline(scores, "▁▂▃▄▅▆▇█" if self._unicode else "_.-=^"),
        }

    def _label(self, result: GateResult, check: cells.Cells) -> str:
        name = cells.own_name(result)
        return self._text(f"{name}: {check.label}" if name else check.label)

    def _text(self, text: str) -> str:
        return displayable(text, self._unicode)


def _too_wide(check: cells.Cells) -> bool:
    """Such a row gets a line for its numbers, so that it does not widen every other row."""
    return max(map(len, (check.value, check.limit, check.margin))) > _WIDEST_NUMBER


def _remarks(result: GateResult) -> list[str]:
    """What a passing gate has to add, unless it is a picture, which goes below the table."""
    if not result.passed or any(map(aligned, result.sketch)):
        return []
    moved = [
        f"{'' if key == 'baseline' else f'Against the {m.whose}: '}{m.before} → {m.now}."
        for key, m in sorted(cells.movements(result).items())
        if key != "shared_exam"  # the sketch tells of that
    ]
    return [" ".join((*moved, *result.sketch))] if moved else list(result.sketch)


def _sparkline(scores: Sequence[float], levels: str) -> str:
    """The folds at a glance, from the lowest score to the highest."""
    if not scores:
        return ""
    step = math.ceil(len(scores) / _LONGEST_SPARKLINE)
    parts = [scores[start : start + step] for start in range(0, len(scores), step)]
    means = [sum(part) / len(part) for part in parts]
    low, span = min(means), max(means) - min(means)
    heights = [(value - low) / span if 0 < span < math.inf else 0.5 for value in means]
    return "".join(levels[round(height * (len(levels) - 1))] for height in heights)
