"""The summary and the report at the end of a pytest run."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.run import Run, status
from pytest_modelcheck.reports import cells
from pytest_modelcheck.reports.terminal_table import STYLES, Line, Table, displayable
from pytest_modelcheck.reports.wrapping import aligned, wrap

_MOST_TESTS = 10


@dataclass(frozen=True)
class Terminal:
    columns: int = 80
    unicode: bool = True

    def summary(self, run: Run) -> Iterator[Line]:
        for result in filter(cells.needs_reading, run.failures_first):
            line = self._text(f"{result.test}: {result.title}")
            yield [(f"{cells.badge(result)} ", STYLES[status(result)]), (line, "")]
        yield from self._closing(run)

    def report(self, run: Run) -> Iterator[Line]:
        yield from Table(run, self._room, self.unicode).lines()
        for result in run.failures_first:
            if cells.needs_reading(result) or (result.passed and any(map(aligned, result.sketch))):
                yield []
                yield from self._explanation(result)
        if notes := cells.notes(run):
            yield []
            yield [("Notes", "yellow")]
            for note in notes:
                yield from self._wrapped([("- ", "")], note)
        yield []
        yield from self._closing(run)

    @property
    def _room(self) -> int:
        # Some consoles break a line that touches their last column.
        return self.columns - 1

    def _explanation(self, result: GateResult) -> Iterator[Line]:
        badge = (f"{cells.badge(result)} ", STYLES[status(result)])
        yield from self._wrapped([badge], result.test, "bold")
        for line in (result.title, *(() if result.passed else result.lines)):
            yield from self._wrapped([("  ", "")], line, indent="  ")
        if result.command:  # in one piece, so that it can be copied
            yield [(f"    {self._text(result.command)}", "bold")]
        for line in result.sketch:
            if aligned(line):
                yield [(f"  {self._text(line)}", "")]
            else:
                yield from self._wrapped([("  ", "")], line, indent="  ")

    def _closing(self, run: Run) -> Iterator[Line]:
        for line in (*cells.data_changes(run), *run.alerts, *run.baselines):
            yield [(self._text(line), "yellow")]
        if not run.results:
            return
        shown = run.other_failures[:_MOST_TESTS]
        for test in shown:
            yield [("Failed outside a gate: ", "red"), (self._text(test), "")]
        if more := len(run.other_failures) - len(shown):
            yield [(f"and {more:,} more", "")]
        warned = any(result.warned for result in run.results)
        colour = "red" if run.failed else "yellow" if warned else "green"
        yield [(f"modelcheck: {run.summary}", colour), (f"; {run.fit_tally}", "")]

    def _text(self, text: str) -> str:
        return displayable(text, self.unicode)

    def _wrapped(self, lead: Line, text: str, style: str = "", indent: str = "") -> Iterator[Line]:
        taken = sum(len(piece) for piece, _ in lead)
        for line in wrap(self._text(text), self._room - taken, indent):
            yield [*lead, (line, style)]
            lead = [(" " * taken, "")]
