import inspect
import math

import pytest

import pytest_modelcheck as mc
from pytest_modelcheck.kit import Check, gate, verdict

from support import failure, refused, write_tests


@gate
def assert_own(*checks, **more):
    return verdict(checks, metric="own", **more)


MISS, HIT = Check("size", 2, "<=", 1), Check("size", 0, "<=", 1)


def test_a_measured_miss_warns():
    result = assert_own(MISS, HIT, warn=True)
    assert (result.passed, result.warned, result.outcome) == (False, True, "failed")
    assert not assert_own(HIT, warn=True).warned
    assert not failure(assert_own, MISS).warned


@pytest.mark.parametrize(
    "unjudged",
    [
        Check("size", math.nan, "<=", 1),
        Check("size", math.inf, "<=", 1),
        Check("size", 1, "<=", math.nan),
        Check("baselines", 0, ">=", 1, measured=False),
    ],
)
def test_what_was_not_judged_stays_red_beside_a_measured_miss(unjudged):
    assert not failure(assert_own, MISS, unjudged, warn=True).warned


def test_misuse_stays_red():
    with refused("No limit"):
        mc.assert_value("size", 1, warn=True)
    with refused("warn must be True or False"):
        mc.assert_value("size", 2, at_most=1, warn="no")
    with refused("adds warn= itself"):
        gate(lambda warn: None)


@pytest.mark.parametrize("name", [name for name in mc.__all__ if name.startswith("assert_")])
def test_every_signature_shows_it(name):
    warn = inspect.signature(getattr(mc, name)).parameters["warn"]
    assert (warn.kind, warn.default) == (warn.KEYWORD_ONLY, False)


def test_a_gate_that_calls_another_is_one_row(session):
    @gate
    def assert_small(size):
        return mc.assert_value("size", size, at_most=1)

    rows = []
    session.record = lambda result, error: rows.append((result.outcome, result.warned))
    assert_small(2, warn=True)
    failure(assert_small, 2)
    assert_small(0)
    assert rows == [("failed", True), ("failed", False), ("passed", False)]


def test_a_command_follows_the_lines():
    result = failure(assert_own, MISS, lines=["Changed:", "  C", "Accept:"], command="pytest -x")
    assert result.message.endswith("\n  Changed:\n    C\n  Accept:\n    pytest -x")


def test_every_report_shows_a_warning(pytester, run):
    write_tests(pytester, "def test_it(): assert_value('size', 2, at_most=1, warn=True)")
    files = "--modelcheck-html=r.html", "--modelcheck-markdown=r.md", "--junitxml=r.xml"
    result = run(*files)
    assert result.ret == 0
    result.stdout.fnmatch_lines(["WARN *test_it: size is 2, above*", "modelcheck: 1 warning;*"])
    (row,) = result.report["gates"]
    assert (row["outcome"], row["warned"], row["expected"]) == ("failed", True, False)
    for name in ("r.html", "r.md", "r.xml"):
        assert "WARN" in (pytester.path / name).read_text("utf-8")
    assert "✅" not in (pytester.path / "r.md").read_text("utf-8")
    run("--modelcheck-report").stdout.fnmatch_lines([" WARN value*", "  size is 2, above*"])


@pytest.mark.parametrize(
    "call",
    [
        "assert_no_regression(globals()[os.environ['MODEL']], X, y, warn=True)",
        "assert_no_value_regression('n', len(os.environ['MODEL']), better='higher', warn=True)",
    ],
)
def test_a_missing_baseline_stays_red_and_a_warning_records_nothing(
    pytester, run, monkeypatch, call
):
    write_tests(pytester, f"def test_it(): {call}")
    monkeypatch.setenv("MODEL", "good")
    run().assert_outcomes(failed=1)
    run("--modelcheck-update").assert_outcomes(passed=1)
    baseline = pytester.path / "__modelcheck__" / "test_model.json"
    recorded = baseline.read_bytes()
    monkeypatch.setenv("MODEL", "bad")
    result = run()
    assert (result.ret, result.report["gates"][0]["warned"]) == (0, True)
    assert baseline.read_bytes() == recorded


def test_an_incomparable_baseline_stays_red(pytester, run):
    body = "def test_it(): assert_no_regression(good, X[::{0}], y[::{0}], warn=True)"
    write_tests(pytester, body.format(1))
    run("--modelcheck-update")
    write_tests(pytester, body.format(3))
    result = run()
    result.assert_outcomes(failed=1)
    assert "a new baseline is needed" in result.report["gates"][0]["headline"]


def test_a_segment_that_cannot_be_scored_stays_red_beside_a_weak_one():
    truth = [0.0] * 40 + [1.0, 2.0] * 20
    run = mc.evaluate_predictions(truth, y_pred=[value + 5.5 for value in truth])
    options = {"by": [0] * 40 + [1] * 40, "scoring": "wape", "at_most": 0.1, "warn": True}
    assert "no wape" in failure(mc.assert_slices, run, **options).message
