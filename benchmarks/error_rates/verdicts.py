"""Real verdicts: gates called through the public API, inside real pytest runs."""

import contextlib
import io
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_modelcheck import GateFailure, GateUsageError


@dataclass
class Project:
    """A folder with one test, whose baselines last from one run to the next."""

    folder: Path
    cache: Path

    def run(self, trials, *flags):
        """Exhaust the generator `trials` inside the test, and return what it yields."""
        found = []

        class Plugin:
            @pytest.fixture
            def work(self):
                return lambda: found.extend(trials)

        test = self.folder / f"test_{self.folder.name}.py"
        test.write_text("def test_trials(work):\n    work()\n")
        arguments = [str(test), f"--rootdir={self.folder}", "--modelcheck-jobs=1", "-Wignore"]
        arguments += ["-o", f"modelcheck_cache_dir={self.cache}", "-o", "modelcheck_cache_size=8GB"]
        # Its garbage collections would take most of a short run.
        arguments += ["-p", "modelcheck", "-p", "no:unraisableexception"]
        arguments += ["--capture=no", "--assert=plain", "--tb=short"]
        with contextlib.redirect_stdout(io.StringIO()) as output:
            status = pytest.main([*arguments, *flags], [Plugin()])
        if status:
            raise RuntimeError(output.getvalue())
        return found


def judge(gate, *arguments, **options):
    """The gate's verdict, with the check that came nearest to its limit or went furthest past."""
    try:
        result = gate(*arguments, **options)
    except GateFailure as failure:
        result = failure.result
    except GateUsageError as error:
        return {"gate": gate.__name__, "verdict": "refused", "headline": str(error)}
    found = {"gate": gate.__name__, "verdict": "failed" if result.fails else "passed"}
    found |= {"headline": next((p for p in result.parts if p.fails), result).headline}
    found |= {"metric": result.metric, "score": result.value}
    found |= {
        "blamed": result.details.get("blamed"),
        "columns": result.details.get("changed_columns"),
    }
    misses = (c for part in result.parts or [result] if part.fails for c in part.checks)
    labels = [check.label for check in misses if not check.holds]
    found["only_copies"] = bool(labels) and all("copied" in label for label in labels)
    if result.checks:
        check = min(result.checks, key=lambda c: (c.value - c.limit) * (-1 if c.op == "<=" else 1))
        found |= {"check": check.label, "value": check.value, "limit": check.limit}
    return found
