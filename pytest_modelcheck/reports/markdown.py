"""The Markdown report, for a pull-request comment or a job summary.

Users' text goes only into code spans and code blocks. Backslashes would not do: GitHub finds
mentions, issue numbers, links and emoji in the text after it has removed them.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.run import Run
from pytest_modelcheck.core.text import count, number, printable
from pytest_modelcheck.reports import cells
from pytest_modelcheck.reports.wrapping import clip

_LONGEST_NAME = 160
_LONGEST_LINE = 500
_MOST_LINES = 100
_OPENING_ROWS = 15
"""Of a list that stands before the failures, and must not crowd them out."""
_ICONS = {"failed": "❌ ", "warned": "⚠️ ", "passed": "✅ ", "empty": ""}
_BLAMED = {"model": "The model got worse.", "data": "The model holds, so look at the data."}


@dataclass(frozen=True)
class _Section:
    """Rows that can be left out one by one, between texts that are needed if any row stays."""

    opening: str
    rows: Sequence[str]
    closing: str = ""


def render(run: Run, budget: int = 60_000) -> str:
    """At most `budget` bytes of UTF-8. The default fits in a comment on GitHub."""
    heading = f"### {_ICONS[run.tone]}modelcheck: {run.summary}\n"
    sections = [section for section in _sections(run) if section.rows]
    whole = heading + "".join(s.opening + "".join(s.rows) + s.closing for s in sections)
    versions = "".join(f"; {_code(f'{name} {v}')}" for name, v in sorted(run.versions.items()))
    whole += f"\n{run.fit_tally}; seed {run.seed}{versions}\n"
    for text in (whole, _truncated(heading, sections, budget), heading):
        if _size(text) <= budget:
            return text
    return ""


def _truncated(text: str, sections: Sequence[_Section], budget: int) -> str:
    left = sum(len(section.rows) for section in sections)
    room = budget - _size(text + _left_out(left))
    for section in sections:
        room -= _size(section.opening + section.closing)
        kept = []
        for row in section.rows:
            if (room := room - _size(row)) < 0:
                break
            kept.append(row)
        if kept:
            text += section.opening + "".join(kept) + section.closing
            left -= len(kept)
    return text + _left_out(left)


def _left_out(rows: int) -> str:
    return f"\n_{count(rows, 'more row')} left out to fit the size limit._\n" if rows else ""


def _size(text: str) -> int:
    return len(text.encode())


def _sections(run: Run) -> Iterator[_Section]:
    """In the order in which they are kept."""
    heading, baselines = _baselines(run)
    yield _Section(heading, baselines[:_OPENING_ROWS])
    cautions = [
        f"- ⚠️ {line[2:]}" for line in _bullets([*cells.warnings(run), *cells.cautions(run)])
    ]
    yield _Section("\n", cautions[:_OPENING_ROWS])
    yield _Section("", [_failure(result) for result in run.red])
    crashes = _tests({test: run.errors.get(test, "") for test in run.other_failures})
    if len(crashes) > _OPENING_ROWS:
        yield _folded(f"{len(crashes):,} tests failed outside a gate", "\n", crashes)
    else:
        yield _Section("\n#### Failed outside a gate\n\n", crashes)
    warned = [result for result in run.results if result.warned]
    yield _Section("", list(map(_failure, warned)))
    for noun, opening, rows in (("warning", "\n", cautions), ("baseline", heading, baselines)):
        yield _folded(
            count(len(rows) - _OPENING_ROWS, f"more {noun}"), opening, rows[_OPENING_ROWS:]
        )
    yield _folded(count(len(run.skipped), "skipped test"), "\n", _tests(run.skipped))
    yield _Section(
        "\n#### Baselines over past commits\n"
        + _header("Test", "Metric", "Since", "Scores, oldest first"),
        [_history_row(result) for result in run.failures_first if result.history],
    )
    yield _Section("\n#### Baseline files\n\n", _bullets(run.baselines))
    columns = _header("Test", "Gate", "Check", "Value:", "Limit:", "Margin:")
    expected = [_gate_row(result) for result in run.results if result.expected]
    yield _folded(count(len(expected), "expected failure"), columns, expected)
    passed = [_gate_row(result) for result in run.results if result.passed]
    yield _folded(count(len(passed), "passing gate"), columns, passed)
    told = {note for result in (*run.red, *warned) for note in result.notes}
    notes = _bullets(cells.notes(run, told))
    yield _folded(count(len(notes), "note"), "\n", notes)


def _folded(summary: str, opening: str, rows: Sequence[str]) -> _Section:
    return _Section(f"\n<details><summary>{summary}</summary>\n{opening}", rows, "\n</details>\n")


def _failure(result: GateResult) -> str:
    lines = [clip(line, _LONGEST_LINE) for line in replace(result, command="").message.split("\n")]
    if len(lines) > _MOST_LINES:
        # The last lines say what to do next.
        lines[_MOST_LINES - 5 : -4] = [f"  ({len(lines) - _MOST_LINES + 1:,} more lines)"]
    heading = f"**{cells.badge(result)}** {_code(result.test)} · {_code(result.gate)}"
    command = _block("sh", printable(result.command)) if result.command else ""
    return f"\n{heading}\n" + _block("text", "\n".join(lines)) + command


def _block(language: str, body: str) -> str:
    fence = _backticks(body, 3)
    return f"\n{fence}{language}\n{body}\n{fence}\n"


def _baselines(run: Run) -> tuple[str, list[str]]:
    """The table of what the change did to each baseline: its heading, and its rows."""
    results = [r for r in run.failures_first if "baseline" in r.details and cells.finite(r.value)]
    saved = any("saved_run" in result.details for result in results)
    commits = " ".join(map(_code, sorted(set(map(cells.saved_commit, results))))).strip()
    target = [f"Target branch {commits}".strip() + ":"] * saved
    heading = _header("", "Test", "Metric", "Baseline:", *target, "Now:", "Change:", "What changed")
    return heading, [_baseline_row(result, saved) for result in results]


def _baseline_row(result: GateResult, with_saved: bool) -> str:
    moved = cells.movements(result)
    keys = ["baseline", *["saved_run"] * with_saved]
    main = moved.get("saved_run") or moved.get("baseline")
    # The first check is on the change itself. Any other miss, as of a segment, needs words.
    speaks_for_itself = result.checks and (result.passed or not result.checks[0].holds)
    why = [] if speaks_for_itself else [_code(result.headline)]
    why += map(_code, result.details.get("changes", ()))
    if shared := moved.get("shared_exam"):
        why.append(f"On {_code(shared.whose)}: {shared.before} → {shared.now} ({shared.change})")
    why += filter(None, [_BLAMED.get(str(result.details.get("blamed")))])
    return _row(
        f"**{cells.badge(result)}**" if cells.needs_reading(result) else cells.badge(result),
        _code(result.test),
        _code(result.name),
        *(moved[key].before if key in moved else "none" for key in keys),
        *((main.now, main.change) if main else (number(result.value or 0), "")),
        "<br>".join(why),
    )


def _history_row(result: GateResult) -> str:
    scores, line = cells.past_scores(result), ""
    for past, score in zip(result.history, scores, strict=False):
        step = f" ‖ **new exam** ({past.new_exam}): " if past.new_exam else " → "
        line += f"{line and step}{score}\xa0({_code(past.commit)})"
    line += "".join(f" → {now}\xa0(now)" for now in scores[len(result.history) :])
    return _row(_code(result.test), _code(result.name), result.history[0].date, line)


def _gate_row(result: GateResult) -> str:
    name = cells.own_name(result)
    start = _code(result.test), f"{_code(cells.gate_name(result))} {_code(name)}".rstrip()
    if not result.checks:
        return _row(*start, _code(result.headline), "", "", "")
    checks, more = cells.checks(result)
    labels = [_code(check.label) for check in checks] + ([f"and {more:,} more"] if more else [])
    # Spaces that do not break keep each check on one line, level with its label.
    numbers = [
        (f"{c.value}\xa0{c.spread}".rstrip(), f"{c.op}\xa0{c.limit}", c.margin) for c in checks
    ]
    columns = (labels, *zip(*numbers, strict=True))
    return _row(*start, *("<br>".join(column) for column in columns))


def _header(*names: str) -> str:
    """A name that ends in a colon heads a column of numbers."""
    rules = ("--:" if name.endswith(":") else "---" for name in names)
    return "\n" + _row(*(name.rstrip(":") for name in names)) + _row(*rules)


def _row(*texts: str) -> str:
    # A table is split at its bars before code spans are looked for.
    return "| " + " | ".join(text.replace("|", r"\|") for text in texts) + " |\n"


def _tests(reasons: Mapping[str, str]) -> list[str]:
    return [
        f"- {_code(test, _LONGEST_LINE)}{why and ': '}{_code(why, _LONGEST_LINE)}\n"
        for test, why in reasons.items()
    ]


def _bullets(lines: Iterable[str]) -> list[str]:
    return [f"- {_code(line, _LONGEST_LINE)}\n" for line in lines]


def _code(text: str, longest: int = _LONGEST_NAME) -> str:
    if not (text := clip(text, longest).strip()):
        return ""
    ticks, space = _backticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def _backticks(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot end its own quotation."""
    return "`" * max([least, *(len(found) + 1 for found in re.findall("`+", text))])
