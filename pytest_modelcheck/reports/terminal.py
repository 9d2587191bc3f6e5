"""The summary and the report at the end of a pytest run."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.run import Run, status
from pytest_modelcheck.reports import cells
from pytest_modelcheck.reports.terminal_table import STYLES, Line, Table, displayable
from pytest_modelcheck.reports.wrapping import aligned, clip, wrap

_MOST_TESTS = 10
_LONGEST_ERROR = 200


@dataclass(frozen=True)
class Terminal:
    columns: int = 80
    unicode: bool = True
    explained: bool = False
    """pytest has printed the message of each failure already."""

    def summary(self, run: Run) -> Iterator[Line]:
        for result in filter(cells.needs_reading, run.failures_first):
            for text in (*(() if result.passed else [result.title]), *result.warnings):
                line = self._text(f"{result.test}: {text}")
                yield [(f"{cells.badge(result)} ", STYLES[status(result)]), (line, "")]
        yield from self._closing(run)

    def report(self, run: Run) -> Iterator[Line]:
        yield from Table(run, self._room, self.unicode).lines()
        told = run.red if self.explained else []
        for result in run.failures_first[len(told) :]:
            if cells.needs_reading(result) or (result.passed and any(map(aligned, result.sketch))):
                yield []
                yield from self._explanation(result)
        if notes := cells.notes(run, {note for result in told for note in result.notes}):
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
        # The table has the title of a gate with no checks, and the prose of a sketch that passed.
        title = [result.title] if result.checks else []
        warnings = [f"Warning: {text}" for text in result.warnings]
        for line in (*title, *(() if result.passed else result.lines), *warnings):
            yield from self._wrapped([("  ", "")], line, indent="  ")
        if result.command:  # in one piece, so that it can be copied
            yield [(f"    {self._text(result.command)}", "bold")]
        for line in result.sketch if not result.passed or any(map(aligned, result.sketch)) else ():
            if aligned(line):
                yield [(f"  {self._text(line)}", "")]
            else:
                yield from self._wrapped([("  ", "")], line, indent="  ")

    def _closing(self, run: Run) -> Iterator[Line]:
        for line in (*cells.cautions(run), *run.baselines):
            yield [(self._text(line), "yellow")]
        if not run.results:
            return
        shown = run.other_failures[:_MOST_TESTS]
        for test in shown:
            error = "" if self.explained else clip(run.errors.get(test, ""), _LONGEST_ERROR)
            line = self._text(f"{test}{error and ': '}{error}")
            yield [("Failed outside a gate: ", "red"), (line, "")]
        if more := len(run.other_failures) - len(shown):
            yield [(f"and {more:,} more", "")]
        yield [(f"modelcheck: {run.summary}", STYLES[run.tone]), (f"; {run.fit_tally}", "")]

    def _text(self, text: str) -> str:
        return displayable(text, self.unicode)

    def _wrapped(self, lead: Line, text: str, style: str = "", indent: str = "") -> Iterator[Line]:
        taken = sum(len(piece) for piece, _ in lead)
        for line in wrap(self._text(text), self._room - taken, indent):
            yield [*lead, (line, style)]
            lead = [(" " * taken, "")]
