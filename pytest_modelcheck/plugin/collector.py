"""Runs on the controller: gathers the records from test reports, and hands them to the reports."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_modelcheck.core.session import Session
from pytest_modelcheck.plugin import options
from pytest_modelcheck.plugin.attempts import Attempt
from pytest_modelcheck.plugin.recorder import ATTRIBUTE, PLACE, Recorder
from pytest_modelcheck.reports.formats import FORMATS

if TYPE_CHECKING:
    from pytest_modelcheck.core.result import GateResult
    from pytest_modelcheck.core.run import Run


class Collector:
    def __init__(self, config: pytest.Config, session: Session, recorder: Recorder) -> None:
        self._config, self._session, self._recorder = config, session, recorder
        self._attempts: defaultdict[str, Attempt] = defaultdict(Attempt)
        self._fits: Counter[str] = Counter()
        self._remarks: set[str] = set()
        self._alerts: set[str] = set()
        self._versions: dict[str, str] = {}
        self._files = {f: path for f in FORMATS if (path := options.path(config, f.name))}
        self._junit_on_cases = options.junit_on_cases(config)
        self._run: Run | None = None
        self._written: list[str] = []
        if self._files:
            from pytest_modelcheck.plugin import output

            output.check_writable(self._files)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._read(report)
        if not report.passed:
            self._note_outcome(report, report.nodeid or ".", crashed=False)

    @pytest.hookimpl(tryfirst=True)  # before the JUnit plugin reads the properties
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        attempt, test, crashed = self._attempts[report.nodeid], report.nodeid, False
        if where := getattr(report, PLACE, None):
            file, name, test, run_id, crashed = json.loads(where)
            # Subtests are reported before the setup of their own attempt, so phases cannot tell.
            if attempt.retried and run_id != attempt.run_id:
                attempt = self._attempts[report.nodeid] = attempt.next()
            attempt.where, attempt.run_id = (file, name), run_id
        attempt.retried |= str(report.outcome) == "rerun"
        attempt.spoiled |= not report.passed or hasattr(report, "wasxfail")
        attempt.phases.add(str(report.when))
        self._read(report)
        self._note_outcome(report, test, crashed)
        if self._junit_on_cases and report.when == "teardown" and attempt.gates:
            from pytest_modelcheck.core.result import GateResult
            from pytest_modelcheck.reports import junit

            results = [GateResult.from_json(gate["result"]) for gate in attempt.gates]
            report.user_properties += junit.properties(results)

    def _note_outcome(
        self, report: pytest.TestReport | pytest.CollectReport, test: str, crashed: bool
    ) -> None:
        attempt = self._attempts[report.nodeid]
        if report.failed:
            attempt.failed_as = test
            if crashed or not attempt.gates:
                attempt.error = attempt.error or _error(report)
        elif report.skipped and not hasattr(report, "wasxfail"):
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            attempt.skipped = test, reason.removeprefix("Skipped").removeprefix(": ")

    def _read(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if not (text := getattr(report, ATTRIBUTE, None)):
            return
        payload, attempt = json.loads(text), self._attempts[report.nodeid]
        red = report.failed or str(report.outcome) == "rerun"
        replaced = {gate["shared"] for gate in payload["gates"]} - {None}
        attempt.gates = [gate for gate in attempt.gates if gate["shared"] not in replaced]
        for gate in payload["gates"]:
            result = gate["result"]
            fails = result["outcome"] != "passed" and not result["warned"]
            result["expected"] = fails and not (red and gate["raised"])
            attempt.gates.append(gate)
        attempt.baselines += payload["baselines"]
        attempt.order = payload["order"]
        self._fits.update(payload["fits"])
        self._remarks.update(payload["remarks"])
        self._alerts.update(payload["alerts"])
        self._versions |= payload["versions"]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if text := getattr(node, "workeroutput", {}).get(ATTRIBUTE):
            collected, incomplete = json.loads(text)
            self._recorder.collected |= collected
            self._recorder.incomplete.update(incomplete)

    def _results(self) -> list[GateResult]:
        from pytest_modelcheck.core.result import GateResult
        from pytest_modelcheck.reports.history import History

        with_history = any(format.history for format in self._files)
        with_history |= bool(options.job_summary(self._config))
        history = cache(History)

        def severity(result: GateResult) -> int:
            return result.fails + (not result.passed)

        # Each xdist worker sets up a wide fixture for itself. One record stands, the worst.
        unique: dict[object, GateResult] = {}
        for attempt in sorted(self._attempts.values(), key=lambda attempt: attempt.order):
            for gate in attempt.gates:
                result, key = GateResult.from_json(gate["result"]), gate["shared"] or object()
                if with_history and (entry := gate["entry"]):
                    past = history(Path(entry["path"])).of(
                        entry["tests"], entry["key"], result.metric
                    )
                    result = replace(result, history=past)
                if key not in unique or severity(result) > severity(unique[key]):
                    unique[key] = result
        return list(unique.values())

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from pytest_modelcheck.plugin import bookkeeping

        lines = bookkeeping.update_baselines(session, self._attempts, self._recorder)
        gates = any(attempt.gates for attempt in self._attempts.values())
        asked = self._files or self._config.option.modelcheck_report
        if not (gates or lines or asked or self._fits or self._alerts):
            return
        from pytest_modelcheck.core.run import Run
        from pytest_modelcheck.core.secrets import without_passwords
        from pytest_modelcheck.plugin import output

        def cleaned(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
            return {without_passwords(a): without_passwords(b) for a, b in sorted(pairs)}

        attempts = self._attempts.values()
        failed = cleaned((a.failed_as, a.error) for a in attempts if a.failed_as)
        self._run = Run(
            self._results(),
            self._fits,
            sorted(self._remarks),
            lines,
            self._versions,
            self._session.settings.seed,
            sorted(self._alerts),
            list(failed),
            int(session.exitstatus),
            {test: error for test, error in failed.items() if error},
            cleaned(a.skipped for a in attempts if a.skipped),
        )
        self._written = output.write_files(self._run, self._files, session)
        for result in self._run.results:
            self._config.hook.pytest_modelcheck_result(result=result)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._run:
            from pytest_modelcheck.plugin import output

            output.show(self._run, self._written, terminalreporter, self._config)


def _error(report: pytest.TestReport | pytest.CollectReport) -> str:
    """One line that says what was raised."""
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message).partition("\n")[0]
    lines = report.longreprtext.splitlines()
    raised = [line[1:].strip() for line in lines if line.startswith("E ")]
    return (raised or lines or [""])[-1]
