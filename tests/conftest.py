import json

import pytest
from hypothesis import HealthCheck, settings

import pytest_modelcheck
from pytest_modelcheck.core.session import Session, Settings, activate

import support  # noqa: F401

# Runs of pytester forget the modules that they import, and NumPy cannot be imported twice.
for name in pytest_modelcheck.__all__:
    getattr(pytest_modelcheck, name)

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def session(monkeypatch):
    """Each test gets its own empty stores, and its gates stay out of this run's summary."""
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    with activate(Session(Settings(jobs=1, charts=True))) as fresh:
        yield fresh


@pytest.fixture
def run(pytester):
    """Runs pytest on the test's own files. The result's `report` is the JSON report."""

    def run(*args, subprocess=False):
        path = pytester.path / "report.json"
        path.unlink(missing_ok=True)
        start = pytester.runpytest_subprocess if subprocess else pytester.runpytest_inprocess
        result = start(f"--modelcheck-json={path}", "-p", "no:hypothesispytest", *args)
        result.report = json.loads(path.read_text()) if path.exists() else None
        return result

    return run
