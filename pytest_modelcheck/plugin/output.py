"""Writes the reports to their files and to the terminal."""

import shutil
import sys
from pathlib import Path
from typing import Any

import pytest

from pytest_modelcheck.core.run import Run
from pytest_modelcheck.core.text import inert, printable
from pytest_modelcheck.plugin.options import job_summary, junit_on_cases, junit_path
from pytest_modelcheck.reports.formats import Format
from pytest_modelcheck.reports.terminal import Terminal

_JOB_SUMMARY_BYTES = 2**20
"""GitHub drops a step's summary that is larger."""


def check_writable(files: dict[Format, Path]) -> None:
    """Make the folders, and refuse now what would fail after the tests have run."""
    if len({path.resolve() for path in files.values()}) < len(files):
        raise pytest.UsageError("Two modelcheck reports have the same path.")
    for format, path in files.items():
        try:
            if path.suffix == ".py":
                raise OSError(0, "it is a Python file; write the option as --option=PATH")
            path.parent.mkdir(parents=True, exist_ok=True)
            existed = path.exists()
            path.open("a").close()
            if not existed:
                path.unlink()
        except OSError as error:
            raise pytest.UsageError(
                f"--modelcheck-{format.name}: cannot write {printable(str(path))}: {error.strerror}"
            ) from None


def write_files(run: Run, files: dict[Format, Path], session: pytest.Session) -> list[str]:
    """Returns a line on each file. One that cannot be written fails the run."""
    lines = []
    for format, path in files.items():
        text = format.render(run)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", errors="backslashreplace")
            lines.append(f"modelcheck {format.name} report: {path}")
        except OSError as error:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
            lines.append(f"modelcheck could not write {path}: {error.strerror}")
    xml = junit_path(session.config)
    on_suite = () if junit_on_cases(session.config) else run.results
    if (on_suite or run.alerts) and xml and xml.is_file():
        from pytest_modelcheck.reports import junit

        junit.add_to_suite(xml, on_suite, run.alerts)
    if (summary := job_summary(session.config)) and (run.results or run.failed):
        from pytest_modelcheck.reports import markdown

        try:
            with open(summary, "ab") as file:
                text = markdown.render(run, _JOB_SUMMARY_BYTES - file.tell() - 1)
                file.write(f"\n{text}".encode() if text else b"")
        except OSError as error:
            lines.append(f"modelcheck could not write the job summary: {error.strerror}")
    return lines


def show(run: Run, written: list[str], reporter: Any, config: pytest.Config) -> None:
    unicode = (sys.stdout.encoding or "ascii").lower().startswith("utf")
    explained = config.option.tbstyle not in ("no", "line")
    terminal = Terminal(max(shutil.get_terminal_size().columns, 60), unicode, explained)
    if config.option.modelcheck_report and run.results:
        reporter.section("modelcheck")
        lines = terminal.report(run)
    else:
        reporter.ensure_newline()
        lines = terminal.summary(run)
    for line in (*lines, *([(printable(text), "")] for text in written)):
        for text, style in line:
            reporter.write(inert(text), **({style: True} if style else {}))
        reporter.write("\n")
