import json
from functools import partial

import numpy as np
import pytest

from pytest_modelcheck import assert_no_value_regression

from support import cancer, logistic, refused, write_tests

UPDATE = "--modelcheck-update"


@pytest.fixture
def size(gate):
    return partial(gate, "size", of=assert_no_value_regression, better="lower")


@pytest.mark.parametrize(("better", "sign"), [("lower", 1), ("higher", -1)])
def test_the_tolerance_is_exact_in_both_directions(size, better, sign):
    size = partial(size, better=better)
    assert UPDATE in size(sign * 0.89).message
    size(sign * 0.89, update=True)
    assert size(np.array([sign * 0.89])).passed
    assert not size(sign * 0.8900001).passed
    assert size(sign * 0.9, tolerance=0.01).passed
    assert not size(sign * 0.9001, tolerance=0.01).passed
    assert "improved" in size(sign * 0.5).notes[0]


def test_small_losses_add_up_and_changes_are_accepted(gate, size):
    def recorded(value):
        assert size(value, tolerance=1, update=True).passed
        return json.loads(gate.path.read_text())["baselines"]["test_a"]["size"]["score"]

    assert [recorded(value) for value in (10, 11, 11.5, 0, 0.5)] == [10, 10, 11.5, 0, 0]
    assert "size rise is 1.500, above the allowed 1.000" in size(1.5, tolerance=1).headline


def test_another_question_needs_a_new_baseline(gate, size):
    gate(logistic(), *cancer(), cv=2, name="size", update=True)
    assert "no baseline" in size(0).headline
    size(10, update=True)
    assert "no baseline" in gate(logistic(), *cancer(), cv=2, name="size").headline
    assert "from lower to higher" in size(10, better="higher").headline
    gate.path.write_text(gate.path.read_text().replace("10.0", "99.0"))
    assert "edited" in size(50).headline


@pytest.mark.parametrize(
    ("value", "options", "cause"),
    [
        (np.nan, {}, "finite number"),
        ("3", {}, "one number"),
        ([1, 2], {}, "one number"),
        (1, {"better": "less"}, '"higher" or "lower"'),
        (1, {"tolerance": -1}, "cannot be negative"),
    ],
)
def test_bad_input_is_refused_and_never_recorded(gate, size, value, options, cause):
    with refused(cause):
        size(value, update=True, **options)
    assert not gate.path.exists()


def test_in_a_real_run_a_position_inherits_nothing_and_unused_values_go(pytester, run, monkeypatch):
    write_tests(
        pytester,
        """
@pytest.mark.parametrize("case", [[float(v)] for v in os.environ["SIZES"].split()])
def test_a(case): assert_no_value_regression("size", case[0], better="lower")
""",
    )
    monkeypatch.setenv("SIZES", "90 5")
    assert (run(UPDATE).ret, run().ret) == (0, 0)
    monkeypatch.setenv("SIZES", "7")
    assert "a position" in run().report["gates"][0]["headline"]
    run(UPDATE, "--modelcheck-prune").stdout.fnmatch_lines(["*pruned test_a?case1? size"])
