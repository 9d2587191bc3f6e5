"""Files that release 0.2.0 wrote keep working, and one update moves them on."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_modelcheck.baselines import file

RELEASE = Path(__file__).with_name("format_2")
RECORDED = json.loads((RELEASE / "baseline.json").read_text())


@pytest.fixture
def path(pytester):
    shutil.copy(RELEASE / "suite.py", pytester.path / "test_model.py")
    folder = pytester.mkdir(file.FOLDER)
    return Path(shutil.copy(RELEASE / "baseline.json", folder / "test_model.json"))


def test_every_field_is_read():
    read = file.read(RELEASE / "baseline.json")
    found = {test: {key: e.to_json() for key, e in own.items()} for test, own in read.items()}
    assert {"version": 2, "baselines": found} == RECORDED


@pytest.mark.parametrize("rows", ["540", "569"])
def test_they_judge_as_before(run, path, monkeypatch, rows):
    monkeypatch.setenv("ROWS", rows)
    assert run().ret == 0
    monkeypatch.setenv("WORSE", "1")
    assert [gate["outcome"] for gate in run().report["gates"]] == ["failed"] * 4
    assert json.loads(path.read_text()) == RECORDED


def test_one_update_lets_them_find_their_exam(run, path, monkeypatch):
    assert run("--modelcheck-update").ret == 0
    stored = json.loads(path.read_text())
    assert stored["version"] == 3
    for test, entries in RECORDED["baselines"].items():
        for key, entry in entries.items():
            assert stored["baselines"][test][key]["score"] == entry["score"]
    monkeypatch.setenv("ROWS", "569")
    gates = run("-k", "not time and not value").report["gates"]
    assert [gate["details"]["shared_exam"]["by"] for gate in gates] == ["rows", "rows"]
