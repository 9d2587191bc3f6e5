"""The HTML report: one page that needs nothing but itself."""

import base64
import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import groupby, pairwise
from typing import Any

import jinja2

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.run import Run, status
from pytest_modelcheck.core.text import count, printable, width
from pytest_modelcheck.reports import cells
from pytest_modelcheck.reports.drawing import bars, matrix, plots
from pytest_modelcheck.reports.wrapping import aligned, clip

_BYTES_PER_GATE = 5_900
_LEAST_GATES = 50
"""Up to this many gates share the same allowance: just under 300 KB."""
_LONGEST_TEXT = 500
_MOST_CHECKS = 12
_ENDS_IN_NUMBER = re.compile(r"  [-+]?\d[-+\d.,e]*%?$")
_GROUPS = {
    "failed": "Failed",
    "error": "Errors",
    "warned": "Warnings",
    "expected": "Expected failures",
    "passed": "Passed",
}


@dataclass
class _Card:
    """One gate on the page."""

    result: GateResult
    anchor: str
    charts: list[Chart]
    figures: list[str] = field(default_factory=list)
    """The first of the charts, rendered: as many as there is room for."""

    @property
    def checks(self) -> tuple[list[cells.Cells], int]:
        return cells.checks(self.result, _MOST_CHECKS)

    @property
    def sketch(self) -> list[str]:
        """A matrix is drawn as a table of its numbers, so its text would only repeat them."""
        tabled = any(chart.kind == "matrix" for chart in self.charts)
        return [line for line in self.result.sketch if not (tabled and aligned(line))]

    @property
    def lines(self) -> list[str]:
        """The explanation, without the misses that the table of checks shows."""
        shown = {check.sentence for check in self.checks[0]}
        return [line for line in self.result.lines if line not in shown]


def render(run: Run) -> str:
    templates = _environment()
    cards = [
        _Card(result, anchor, list(filter(_drawable, (*result.charts, *_trend(result)))))
        for result, anchor in zip(run.results, _anchors(run.results), strict=True)
    ]
    groups = {name: [card for card in cards if status(card.result) == name] for name in _GROUPS}
    style, script = (_asset(name) for name in ("page.css", "page.js"))

    def page() -> str:
        return templates.get_template("page.html").render(
            run=run,
            groups=[(name, _GROUPS[name], found) for name, found in groups.items() if found],
            verdict=_verdict(run) + run.skips,
            style=style,
            script=script,
        )

    room = _BYTES_PER_GATE * max(len(cards), _LEAST_GATES) - len(page().encode())
    figure = templates.get_template("figure.html")
    _add_figures(cards, lambda chart: figure.render(chart=chart), room)
    return page() + "\n"


def _anchors(results: Iterable[GateResult]) -> Iterator[str]:
    """Each depends only on its test and gate, so a link outlives other tests and other verdicts."""
    seen: Counter[tuple[str, str]] = Counter()
    for result in results:
        seen[result.test, result.gate] += 1
        key = ascii((result.test, result.gate, seen[result.test, result.gate]))
        yield f"gate-{hashlib.sha256(key.encode()).hexdigest()[:10]}"


def _trend(result: GateResult) -> Iterator[Chart]:
    if result.history:
        # A line for each exam, since their scores cannot be compared.
        starts = [i for i, past in enumerate(result.history) if past.new_exam or not i]
        series = []
        for start, end in pairwise([*starts, len(result.history)]):
            first = result.history[start]
            label = f"new exam since {first.commit} ({first.new_exam})" if start else "baseline"
            scores = [past.score for past in result.history[start:end]]
            series.append(Series(label, [math.nan] * start + scores))
        rules = [("this run", result.value)] if cells.finite(result.value) else []
        ticks = [past.commit for past in result.history]
        since = f"commits since {result.history[0].date}"
        yield Chart("lines", "The baseline's past", series, since, result.metric, ticks, rules)


def _add_figures(cards: Iterable[_Card], draw: Callable[[Chart], str], room: int) -> None:
    """Draw while there is room: all first charts before any second, and failures first."""
    queue = [(card, index) for card in cards for index in range(len(card.charts))]
    for card, index in sorted(queue, key=lambda item: (item[1], item[0].result.passed)):
        figure = draw(card.charts[index])
        if (room := room - len(figure.encode())) < 0:
            return
        card.figures.append(figure)


def _drawable(chart: Chart) -> bool:
    values = (value for series in chart.series for value in series.y)
    return any(map(cells.finite, values)) or bool(chart.kind == "bars" and chart.marked)


def _verdict(run: Run) -> str:
    total, found = len(run.results), Counter(map(status, run.results))
    if run.red:
        verb = "did not pass" if found["error"] else "failed"
        return f"{len(run.red):,} of {count(total, 'gate')} {verb}"
    if run.trouble:
        return f"The run failed: {run.trouble}"
    if not total:
        return "No gates ran"
    if found["warned"]:
        return f"No failures, {count(found['warned'], 'warning')}"
    if found["expected"]:
        return "No unexpected failures"
    return "The gate passed" if total == 1 else f"All {total:,} gates passed"


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Every plain string is made printable and bounded here, so no template can forget to.
        finalize=lambda value: clip(value, _LONGEST_TEXT) if type(value) is str else value,
    )
    environment.globals.update(cells=cells, count=count, bars=bars, matrix=matrix, plots=plots)
    environment.filters.update(printable=printable, digest=_digest, blocks=_blocks)
    return environment


def _blocks(lines: Iterable[str], tables: bool) -> Iterator[tuple[str, list[Any]]]:
    """Runs of `prose`, of `fixed` lines, and of the rows of a `table`.

    Lines of one width and as many cells are a table. On a narrow screen its names wrap, and its
    numbers stay in their columns.
    """

    def shape(line: str) -> tuple[int, int] | None:
        return (width(line), len(_cells(line))) if aligned(line) else None

    found: list[tuple[str, Any]] = []
    for key, run in groupby(lines, key=shape):
        block = list(run)
        if tables and key and block[1:] and all(map(_ENDS_IN_NUMBER.search, block[1:])):
            found += [("table", _cells(line)) for line in block]
        else:
            found += [("fixed" if key else "prose", line) for line in block]
    for kind, items in groupby(found, key=lambda item: item[0]):
        yield kind, [item for _, item in items]


def _cells(line: str) -> list[str]:
    return re.split("  +", line.strip())


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    """How the page's security policy names the one style sheet and the one script it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
