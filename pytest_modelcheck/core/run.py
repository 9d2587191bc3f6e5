"""Everything that a finished pytest run has to report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.text import count

_NO_FAILURE = 0, 5
"""pytest's exit codes for a pass, and for a run with no tests."""
_INTERRUPTED = 2


def status(result: GateResult) -> str:
    """`passed`, `failed`, `error`, `warned`, or `expected` for a failure that the test meant."""
    if result.expected:
        return "expected"
    return "warned" if result.warned or (result.passed and result.warnings) else result.outcome


@dataclass(frozen=True)
class Run:
    results: Sequence[GateResult]
    """In the order of the tests, with or without xdist."""
    fits: Mapping[str, int] = field(default_factory=dict)
    """As `Session.fits`."""
    remarks: Sequence[str] = ()
    """What was reused on the user's word, and why fits were not reused."""
    baselines: Sequence[str] = ()
    """What was recorded, pruned or left unused."""
    versions: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    alerts: Sequence[str] = ()
    """Faults in the set-up, which every run shows."""
    failed_tests: Sequence[str] = ()
    """Every test that failed or raised an error, and every file that could not be collected."""
    exit_code: int = 0
    """pytest's."""
    errors: Mapping[str, str] = field(default_factory=dict)
    """By failed test, an error that was no gate's."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The reason of each test, or whole file, that was skipped."""

    @property
    def red(self) -> list[GateResult]:
        """The gates that made their tests fail."""
        return [result for result in self.results if status(result) in ("failed", "error")]

    @property
    def other_failures(self) -> list[str]:
        """The tests that failed by something other than a gate, and may have gates left to run."""
        explained = {result.test for result in self.red} - self.errors.keys()
        return [test for test in self.failed_tests if test not in explained]

    @property
    def failed(self) -> bool:
        return bool(self.red or self.failed_tests) or self.exit_code not in _NO_FAILURE

    @property
    def tone(self) -> str:
        """`failed`, `warned`, `passed` or `empty`: what the top of a report looks like."""
        if self.failed:
            return "failed"
        if self.skipped or "warned" in map(status, self.results):
            return "warned"
        return "passed" if self.results else "empty"

    @property
    def skips(self) -> str:
        """`, 5 tests skipped`, if any were: their gates did not run."""
        return f", {count(len(self.skipped), 'test')} skipped" if self.skipped else ""

    @property
    def trouble(self) -> str:
        """Why the run failed, where its gates do not show that."""
        if others := self.other_failures:
            return f"{count(len(others), 'test')} failed outside a gate"
        if self.exit_code == _INTERRUPTED:
            return "pytest was interrupted"
        return f"pytest ended with code {self.exit_code}" if self.failed and not self.red else ""

    @property
    def failures_first(self) -> list[GateResult]:
        """And then warnings."""
        rank = {"failed": 0, "error": 0, "warned": 1}
        return sorted(self.results, key=lambda result: rank.get(status(result), 2))

    @property
    def tally(self) -> str:
        """`1 failed, 7 passed`."""
        found = [status(result) for result in self.results]
        parts = {
            "failed": "{:,} failed".format(found.count("failed")),
            "error": count(found.count("error"), "error"),
            "warned": count(found.count("warned"), "warning"),
            "passed": "{:,} passed".format(found.count("passed")),
            "expected": count(found.count("expected"), "expected failure"),
        }
        gates = ", ".join(text for name, text in parts.items() if name in found)
        return (gates or "no gates ran") + self.skips

    @property
    def summary(self) -> str:
        """The tally, after any failure that it does not show."""
        if not self.trouble:
            return self.tally
        gates = f"gates: {self.tally}" if self.results else self.tally
        return f"the run failed: {self.trouble} ({gates})"

    @property
    def fit_tally(self) -> str:
        """`10 fits run, 20 reused`."""
        disk = f" ({self.fits['disk']:,} from disk)" if self.fits.get("disk") else ""
        run, reused = self.fits.get("run", 0), self.fits.get("reused", 0)
        tally = f"{count(run, 'fit')} run, {reused:,} reused{disk}"
        run, reused = self.fits.get("inferences_run", 0), self.fits.get("inferences_reused", 0)
        if run or reused:
            tally += f"; {count(run, 'inference')} run, {reused:,} reused"
        return tally
