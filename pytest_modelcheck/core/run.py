"""Everything that a finished pytest run has to report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.text import count


def status(result: GateResult) -> str:
    """`passed`, `failed`, `error`, or `expected` for a failure that the test meant."""
    return "expected" if result.expected else result.outcome


@dataclass(frozen=True)
class Run:
    results: Sequence[GateResult]
    """In the order of the tests, with or without xdist."""
    fits: Mapping[str, int] = field(default_factory=dict)
    """Fits of final estimators: `run`, `reused`, and the part of those that came from `disk`."""
    remarks: Sequence[str] = ()
    """Why fits were not reused."""
    baselines: Sequence[str] = ()
    """What was recorded, pruned or left unused."""
    versions: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    alerts: Sequence[str] = ()
    """Faults in the set-up, which every run shows."""

    @property
    def red(self) -> list[GateResult]:
        """The gates that made their tests fail."""
        return [result for result in self.results if status(result) in ("failed", "error")]

    @property
    def failures_first(self) -> list[GateResult]:
        return sorted(self.results, key=lambda result: status(result) not in ("failed", "error"))

    @property
    def tally(self) -> str:
        """`1 failed, 7 passed`."""
        found = [status(result) for result in self.results]
        parts = {
            "failed": "{:,} failed".format(found.count("failed")),
            "error": count(found.count("error"), "error"),
            "passed": "{:,} passed".format(found.count("passed")),
            "expected": count(found.count("expected"), "expected failure"),
        }
        return ", ".join(text for name, text in parts.items() if name in found) or "no gates ran"

    @property
    def fit_tally(self) -> str:
        """`10 fits run, 20 reused`."""
        disk = f" ({self.fits['disk']:,} from disk)" if self.fits.get("disk") else ""
        run, reused = self.fits.get("run", 0), self.fits.get("reused", 0)
        return f"{count(run, 'fit')} run, {reused:,} reused{disk}"
