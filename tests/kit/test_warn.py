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
