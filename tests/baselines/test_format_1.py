"""Files that release 0.1.0 wrote keep working, and become today's format without loss."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_modelcheck.baselines import file

RELEASE = Path(__file__).with_name("release")
RECORDED = json.loads((RELEASE / "baseline.json").read_text())["baselines"]
UPDATE, PRUNE = "--modelcheck-update", "--modelcheck-prune"


@pytest.fixture
def path(pytester):
    shutil.copy(RELEASE / "suite.py", pytester.path / "test_model.py")
    return Path(
        shutil.copy(RELEASE / "baseline.json", pytester.mkdir(file.FOLDER) / "test_model.json")
    )


def outcomes(result):
    return [gate["outcome"] for gate in result.report["gates"]]


def scores(baselines):
    entries = (pair for entries in baselines.values() for pair in entries.items())
    return sorted(entry["scores"] for key, entry in entries if " beside " not in key)


def rewrite(path, old, new):
    source = path.parents[1] / "test_model.py"
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))


def test_every_field_is_read():
    for test, entries in file.read(RELEASE / "baseline.json").items():
        for key, entry in entries.items():
            read = entry.to_json()
            assert ("session_fixture" in read) == test.startswith("session ")
            read.pop("session_fixture", None)
            assert read == RECORDED[test][key]


def test_the_same_models_pass_and_nothing_is_pruned(run, path):
    result = run(PRUNE)
    assert (result.ret, outcomes(result)) == (0, ["passed"] * len(RECORDED))
    for details in (gate["details"] for gate in result.report["gates"]):
        assert details["drop"] == pytest.approx(0, abs=1e-6)
        # The last digits of the scaled diabetes table, of 442 rows, depend on library versions.
        assert all("versions" in change or "442 rows" in change for change in details["changes"])
    assert path.read_bytes() == (RELEASE / "baseline.json").read_bytes()


def test_worse_models_fail(run, path, monkeypatch):
    monkeypatch.setenv("WORSE", "1")
    # A fixture whose teardown fails is not set up for its next parameter, so that one runs alone.
    parts = (run("--tb=no", "-k", part) for part in ("not by_position1", "by_position1"))
    gates = [gate for part in parts for gate in part.report["gates"]]
    assert [" from " in g["headline"] and g["outcome"] for g in gates] == ["failed"] * len(RECORDED)


def test_an_update_moves_entries_to_their_new_keys(run, path, monkeypatch):
    assert run(UPDATE, PRUNE).ret == 0
    text = path.read_text()
    stored = json.loads(text)
    assert (stored["version"], scores(stored["baselines"])) == (3, scores(RECORDED))
    assert sorted(stored["baselines"].keys() - RECORDED.keys()) == [
        "fixture:by_id[four]",
        "fixture:by_id[three]",
        "session fixture:by_param[prod]",
        "session fixture:everywhere[db://me:***@db.invalid]",
        "test_parameter[db://me:***@db.invalid]",
    ]
    assert [secret for secret in ("opensesame", "Quahog") if secret in text] == []
    assert (run(UPDATE, PRUNE).ret, path.read_text()) == (0, text)
    monkeypatch.setenv("WORSE", "1")
    assert set(outcomes(run("--tb=no"))) == {"failed"}


def test_a_partial_update_keeps_the_other_entries(run, path):
    assert run(UPDATE, PRUNE, "-k", "plain").ret == 0
    assert json.loads(path.read_text())["baselines"].keys() == RECORDED.keys()
    assert run(PRUNE, "-k", "not session and not parameter").ret == 0
    result = run()
    assert (result.ret, len(outcomes(result))) == (0, len(RECORDED))


@pytest.mark.parametrize(
    ("test", "old", "new", "reason"),
    [
        ("grouped", "groups=ROW // 3", "", "from grouped to stratified"),
        ("grouped", "ROW // 3", "ROW", "split in another way"),
        ("weighted", "sample_weight=1 + ROW % 3", "", "weighting was dropped"),
        ("time_series", "TimeSeriesSplit(5)", "5", "from TimeSeriesSplit to KFold"),
        ("holdout", "cv=0.5", "cv=0.3", "split in another way"),
        ("plain", "(bayes, X, y,", "(bayes, X[:400], y[:400],", "from 569 to 400"),
        ("segments", '["east", "west"]', '["east", "east"]', "left where ward = 'west'"),
    ],
)
def test_another_exam_is_noticed(run, path, test, old, new, reason):
    rewrite(path, old, new)
    (gate,) = run(f"test_model.py::test_{test}").report["gates"]
    assert (gate["outcome"], reason in gate["headline"]) == ("failed", True)


@pytest.mark.parametrize("test", ["test_plain", "test_holdout"])
def test_an_edited_score_is_noticed(run, path, test):
    stored = json.loads(path.read_text())
    for entry in stored["baselines"][test].values():
        entry["score"] -= 0.01
    path.write_text(json.dumps(stored))
    assert "edited" in run("-k", test).report["gates"][0]["headline"]


@pytest.mark.parametrize("worse", [False, True])
def test_entries_judge_on_the_folds_and_task_of_the_release(run, path, monkeypatch, worse):
    shutil.copy(RELEASE / "refolded" / "suite.py", path.parents[1] / "test_model.py")
    shutil.copy(RELEASE / "refolded" / "baseline.json", path)
    if worse:
        monkeypatch.setenv("WORSE", "1")
    gates = run("--tb=no").report["gates"]
    assert [gate["outcome"] for gate in gates] == ["failed" if worse else "passed"] * 4
    assert [abs(gate["details"]["drop"]) > 1e-6 for gate in gates] == [worse] * 4


def test_the_json_report_keeps_every_field(run, path):
    before = json.loads((RELEASE / "report.json").read_text())
    after = run("-k", "plain or holdout or module").report
    assert (after["version"], after.keys() >= before.keys()) == (1, True)
    for old, new in zip(before["gates"], after["gates"], strict=True):
        assert {k: type(new[k]) for k in old} == {k: type(v) for k, v in old.items()}
        assert new["details"].keys() >= old["details"].keys()
        assert new["checks"][0].keys() >= old["checks"][0].keys()
        assert new["scores"] == pytest.approx(old["scores"])
        assert [new[k] for k in ("test", "name")] == [old[k] for k in ("test", "name")]


def test_entries_that_are_read_otherwise_today(run, path, monkeypatch):
    shutil.copy(RELEASE / "reread" / "suite.py", path.parents[1] / "test_model.py")
    shutil.copy(RELEASE / "reread" / "baseline.json", path)
    gates = run("--modelcheck-update").report["gates"]
    assert [gate["details"].get("drop") for gate in gates] == [0, 0, None]
    assert 'Pass task="regression"' in gates[2]["headline"]
    monkeypatch.setenv("TASK", "regression")
    assert run().ret == 0
