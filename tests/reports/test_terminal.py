import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports.samples import AWKWARD, SHOWN, record

from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.run import Run
from pytest_modelcheck.core.text import width
from pytest_modelcheck.reports.terminal import Terminal
from pytest_modelcheck.reports.wrapping import clip, wrap

FOLDS = (0.9, 0.95, 1.0)
LONG = "accuracy where region = north-west and 165 <= income < 186 and member = True"
MIXED = [
    record(scores=FOLDS),
    record(0.5, label=LONG, gate="assert_validation_curve", test="test_it.py::test_" + "x" * 150),
    record(12_345, 100, "정확도 " * 12),
    record(-0.25, -0.5, name="the nightly model", notes=("A long note. " * 20,)),
    record(0.1, expected=True),
]


def report(results, columns=80, unicode=True):
    lines = Terminal(columns, unicode).report(Run(results, {"run": 10, "reused": 20}))
    return ["".join(text for text, _ in line) for line in lines]


@pytest.mark.parametrize("unicode", [True, False])
@pytest.mark.parametrize("columns", [60, 80, 120])
def test_nothing_is_wider_than_the_terminal(columns, unicode):
    extremes = [record(0.9 - 1e-15), record(-1e300, 1e-300), record(math.nan)]
    *lines, _closing = report([*MIXED, *extremes], columns, unicode)
    assert max(map(width, lines)) < columns
    assert unicode or all(line.isascii() for line in lines)


@pytest.mark.parametrize("unicode", [True, False])
@pytest.mark.parametrize("columns", [60, 80, 120])
def test_numbers_stand_under_their_headings(columns, unicode):
    heading, *lines = report(MIXED, columns, unicode)
    rows = [found for line in lines if (found := re.match(r"(.*>= \S+)( +[+-]\S+)", line))]
    assert len(rows) == len(MIXED)
    assert {width(row[1]) for row in rows} == {heading.index("limit") + len("limit")}
    assert {width(row[0]) for row in rows} == {heading.index("margin") + len("margin")}


def test_a_row_has_name_value_spread_limit_margin_and_folds():
    row = report([record(scores=FOLDS, name="mine")], 120)[2]
    assert " ".join(row.split()) == "PASS cv_score mine: accuracy 0.950 ±0.050 >= 0.900 +0.050 ▁▄█"


def test_a_name_is_shown_when_there_is_no_room_beside_the_metric():
    assert any("the nightly model" in line for line in report(MIXED))


def test_failures_come_first_and_the_tally_last():
    lines = report([record(test="a.py::good"), record(0.1, test="a.py::bad")])
    assert lines.index("a.py::bad") < lines.index("a.py::good")
    assert lines[-1] == "modelcheck: 1 failed, 1 passed; 10 fits run, 20 reused"


@pytest.mark.parametrize(
    ("value", "shown"), [(0.89999, "0.89999 >= 0.90000"), (0.9 - 1e-12, "0.899999999999 >= 0.9000")]
)
def test_a_narrow_miss_has_the_digits_to_show_it(value, shown):
    assert shown in " ".join(" ".join(report([record(value)])).split())


def test_a_miss_is_not_hidden_among_many_checks():
    checks = (*(Check(f"c{i}", 1, ">=", 0) for i in range(30)), Check("missed", 0, ">=", 1))
    lines = report([record(0.1, checks=checks)])
    assert lines[2].split()[:3] == ["FAIL", "cv_score", "missed"]
    assert "and 23 more" in [line.strip() for line in lines]


def test_a_passing_regression_gate_takes_one_more_line():
    gate = record(details={"baseline": 0.951}, sketch=("A drop of more than 0.009 surely fails.",))
    lines = report([gate])
    assert len(lines) == len(report([record()])) + 1
    assert lines[3].strip() == "0.951 → 0.950. A drop of more than 0.009 surely fails."


def test_a_gate_without_checks_shows_its_headline():
    gate = record(checks=(), headline="accepted as the new baseline")
    assert "accepted as the new baseline" in report([gate])[2]


def test_the_summary_has_one_line_for_each_failure():
    run = Run([record(), *(record(0.5, name=text) for text in AWKWARD)])
    *lines, _ = ("".join(text for text, _ in line) for line in Terminal().summary(run))
    ending = "accuracy is 0.500, below the required 0.900"
    assert lines == [f"FAIL test_it.py::test_it: {text}: {ending}" for text in SHOWN]


@given(st.text("ab :정(sd)"), st.integers(6, 30))
def test_wrapping_loses_nothing_and_clipping_fits(text, cells):
    lines = wrap(text, cells)
    assert max(map(width, lines)) <= cells
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert width(clip(text, cells)) <= cells
