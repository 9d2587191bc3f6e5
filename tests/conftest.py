import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import pytest_modelcheck
from pytest_modelcheck import GateFailure, assert_no_regression
from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.upkeep import maintain
from pytest_modelcheck.core.session import Place, Session, Settings, activate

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
def session(monkeypatch, tmp_path_factory):
    """The shipped defaults, with empty stores. Its gates stay out of this run's summary."""
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    np.random.seed(0)  # for the estimators that tests fit themselves
    cache_dir = cache(lambda: tmp_path_factory.mktemp("cache"))
    with activate(Session(Settings(charts=True), cache_dir=cache_dir)) as fresh:
        yield fresh


@pytest.fixture
def run(pytester):
    """Runs pytest on the test's own files. The result's `report` is the JSON report."""

    def run(*args, subprocess=False):
        # Bytecode goes by size and whole seconds, and so would hide a quick edit.
        for compiled in list(pytester.path.rglob("*.pyc")):
            compiled.unlink()
        path = pytester.path / "report.json"
        path.unlink(missing_ok=True)
        start = pytester.runpytest_subprocess if subprocess else pytester.runpytest_inprocess
        result = start(f"--modelcheck-json={path}", "-p", "no:hypothesispytest", *args)
        result.report = json.loads(path.read_text()) if path.exists() else None
        return result

    return run


@pytest.fixture
def gate(session, tmp_path):
    """Runs a gate that has a baseline as a test would, and returns its result, pass or fail."""

    def call(*args, update=False, of=assert_no_regression, **options):
        session.place = Place(tmp_path / "test_model.py", "test_a", "test_model.py")
        session.settings = replace(session.settings, update=update)
        session.baselines.clear()
        try:
            result = of(*args, **options)
        except GateFailure as failure:
            return failure.result
        if used := [use for use in session.baselines if use["update"] is not None]:
            maintain(call.path, used, lambda *_: False, prune=False)
        return result

    call.path = file.path_for(tmp_path / "test_model.py")
    return call
