"""Each story in the examples passes, and goes red in its broken variant."""

import importlib.util
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
NEEDS = {"fraud": "lightgbm", "pytorch": "torch", "serving": "sklearn"}


@pytest.mark.parametrize(
    "story", ["fraud", "insurance", "forecast", "search_ranker", "pytorch", "must_pass", "serving"]
)
def test_a_story(story, pytester, run, monkeypatch):
    if not importlib.util.find_spec(NEEDS.get(story, "sklearn")):
        pytest.skip(f"needs {NEEDS[story]}")
    for name in ("conftest.py", f"test_{story}.py"):
        shutil.copy(EXAMPLES / name, pytester.path)
    assert len((EXAMPLES / f"test_{story}.py").read_text("utf-8").splitlines()) < 60
    # Native libraries cannot be imported again after pytester has forgotten them.
    assert run("-W", "error", subprocess=story in NEEDS).ret == 0
    monkeypatch.setenv("BAD_MODEL", "1")
    gates = run(subprocess=story in NEEDS).report["gates"]
    outcomes = {gate["outcome"] for gate in gates}
    assert story != "must_pass" or "Worst rows: case takeover" in gates[0]["lines"]
    assert "failed" in outcomes
    assert "error" not in outcomes


def test_a_year_of_refreshes(pytester, run, monkeypatch):
    for name in ("conftest.py", "test_year_of_refreshes.py"):
        shutil.copy(EXAMPLES / name, pytester.path)
    shutil.copytree(EXAMPLES / "__modelcheck__", pytester.path / "__modelcheck__")

    def blamed(variable):
        with monkeypatch.context() as patch:
            patch.setenv(variable, "1")
            return run("-k", "the_model").report["gates"][-1]["details"]

    for month in range(13):
        monkeypatch.setenv("MONTH", str(month))
        assert run("-W", "error").ret == 0
        if month % 4 == 3:
            assert blamed("BAD_MODEL")["changed_columns"] == ["price"]
            assert blamed("HALVED")["blamed"] == "data"
            run("--modelcheck-update").stdout.fnmatch_lines(["*on the baseline's own periods*"])
