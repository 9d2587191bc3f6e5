"""The summary and the table at the end of a pytest run."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.run import Run, status
from pytest_modelcheck.core.text import apart, number, pad, printable, width

Line: TypeAlias = list[tuple[str, str]]
"""Pieces of text, each with a style that pytest's terminal writer knows, or none."""

_BADGES = {
    "passed": ("PASS", "green"),
    "failed": ("FAIL", "red"),
    "error": ("ERROR", "red"),
    "expected": ("XFAIL", "yellow"),
}
_HEADINGS = ("value", "limit", "margin", "folds")
_MOST_CHECKS = 8
_MOST_MARKS = 10


@dataclass(frozen=True)
class _Row:
    badge: str
    style: str
    gate: str
    label: str
    cells: tuple[str, ...] = ("", "", "", "")


@dataclass(frozen=True)
class Terminal:
    columns: int = 80
    unicode: bool = True

    def summary(self, run: Run) -> Iterator[Line]:
        for result in run.red:
            badge, style = _BADGES[status(result)]
            yield [(f"{badge} ", style), (self._text(f"{result.test}: {_title(result)}"), "")]
        yield from self._closing(run)

    def report(self, run: Run) -> Iterator[Line]:
        red = {result.test for result in run.red}
        ordered = sorted(run.results, key=lambda result: result.test not in red)
        yield from self._table(ordered)
        for result in run.failures_first:
            failed = status(result) in ("failed", "error")
            if failed or (result.sketch and not result.expected):
                yield []
                badge, style = _BADGES[status(result)]
                yield [(f"{badge} ", style), (self._text(result.test), "bold")]
                for line in (_title(result), *(result.lines if failed else ())):
                    yield from self._wrapped(line, "  ", "    ")
                yield from ([(f"  {self._text(line)}", "")] for line in result.sketch)
        notes: dict[str, list[str]] = {}
        for result in run.results:
            for note in result.notes:
                notes.setdefault(note, []).append(result.test.rpartition("::")[2])
        if notes or run.remarks:
            yield []
            yield [("Notes", "yellow")]
        for note, tests in notes.items():
            others = len(set(tests)) - 1
            yield from self._wrapped(f"{tests[0]}{f' and {others} more' if others else ''}: {note}")
        for remark in run.remarks:
            yield from self._wrapped(remark)
        yield []
        yield from self._closing(run)

    def _closing(self, run: Run) -> Iterator[Line]:
        yield from ([(self._text(line), "yellow")] for line in run.baselines)
        if run.results:
            yield [
                (f"modelcheck: {run.tally}", "red" if run.red else "green"),
                (f"; {run.fit_tally}", ""),
            ]

    def _text(self, text: str) -> str:
        text = printable(text)
        if self.unicode:
            return text
        plain = text.replace("±", "+/-").replace("→", "->")
        return plain.encode("ascii", "backslashreplace").decode()

    def _wrapped(self, text: str, first: str = "- ", later: str = "  ") -> Iterator[Line]:
        wrapper = textwrap.TextWrapper(self.columns - 1, first, later, break_on_hyphens=False)
        # The summary in brackets after the folds stays in one piece.
        text = re.sub(r"\(sd .*\)$", lambda found: found[0].replace(" ", "\0"), self._text(text))
        for line in wrapper.wrap(text):
            yield [(line.replace("\0", " "), "")]

    def _table(self, results: Sequence[GateResult]) -> Iterator[Line]:
        tests = [
            (test, [row for result in sorted(group, key=_is_green) for row in self._rows(result)])
            for test, group in groupby(results, key=lambda result: result.test)
        ]
        heading = _Row("", "light", "gate", "metric", _HEADINGS)
        rows = [heading, *(row for _, group in tests for row in group)]
        badge = max(len(row.badge) for row in rows)
        gate = max(len(row.gate) for row in rows)
        label = max(width(row.label) for row in rows)
        cells = [max(width(row.cells[i]) for row in rows) for i in range(len(_HEADINGS))]
        gap = "  " if badge + gate + label + sum(cells) + 13 < self.columns else " "
        fixed = 1 + badge + sum(cells) + 6 * len(gap)
        # What does not fit in the two name columns moves the numbers down to the next line.
        room = max(min(gate + label, self.columns - 1 - fixed), 0)
        gate = min(gate, max(room - 8, 0))
        names = room + len(gap)

        def draw(row: _Row) -> Iterator[Line]:
            light = "light" if row is heading else ""
            start = [(f" {pad(row.badge, badge)}{gap}", row.style)]
            text = f"{pad(row.gate, gate)}{gap}{row.label}"
            if width(text) > names:
                text = (
                    pad(row.gate, max(len(row.gate), names - width(row.label) - 1))
                    + f" {row.label}"
                )
            value, limit, margin, folds = row.cells
            if width(text) > names and any(row.cells):
                yield [*start, (text, light)]
                start, text = [(" " * (1 + badge + len(gap)), "")], ""
            numbers = gap.join((pad(text, names), pad(value, cells[0]), pad(limit, cells[1]), ""))
            ending = [
                (pad(margin, cells[2], right=True), row.style),
                (f"{gap}{folds}".rstrip(), light),
            ]
            yield [*start, (numbers, light), *ending] if any(row.cells) else [*start, (text, "")]

        yield from draw(heading)
        for test, group in tests:
            yield [(self._text(test), "bold")]
            for row in group:
                yield from draw(row)

    def _rows(self, result: GateResult) -> Iterator[_Row]:
        badge, style = _BADGES[status(result)]
        gate = result.gate.removeprefix("assert_")
        named = "" if result.name == result.metric else f"{result.name}: "
        if not result.checks:
            yield _Row(badge, style, gate, self._text(result.name))
        checks = sorted(result.checks, key=lambda check: check.holds)
        for index, check in enumerate(checks[:_MOST_CHECKS]):
            label = self._text(f"{'' if index else named}{check.label}")
            cells = self._cells(result, check, first=not index)
            colour = "green" if check.holds else style
            yield (
                _Row("", colour, "", label, cells)
                if index
                else _Row(badge, style, gate, label, cells)
            )
        if len(checks) > _MOST_CHECKS:
            yield _Row("", "", "", f"and {len(checks) - _MOST_CHECKS:,} more")

    def _cells(self, result: GateResult, check: Check, *, first: bool) -> tuple[str, ...]:
        value, limit = apart(check.value, check.limit)
        if first and result.spread is not None and check.value == result.value:
            value += self._text(f" ±{number(result.spread)}")
        margin = f"{'+' if check.margin >= 0 else ''}{number(check.margin)}"
        return value, f"{check.op} {limit}", margin, self._marks(result.scores) if first else ""

    def _marks(self, scores: Sequence[float]) -> str:
        """The folds at a glance, from the lowest score to the highest."""
        if len(scores) < 2:
            return ""
        step = math.ceil(len(scores) / _MOST_MARKS)
        parts = [scores[start : start + step] for start in range(0, len(scores), step)]
        means = [sum(part) / len(part) for part in parts]
        levels = "▁▂▃▄▅▆▇█" if self.unicode else "_.-=^"
        low, span = min(means), max(means) - min(means)
        heights = [(value - low) / span if span else 0.5 for value in means]
        return "".join(levels[round(height * (len(levels) - 1))] for height in heights)


def _is_green(result: GateResult) -> bool:
    return status(result) in ("passed", "expected")


def _title(result: GateResult) -> str:
    return result.message.partition("\n")[0]
