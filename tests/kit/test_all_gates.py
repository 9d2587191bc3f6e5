import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_modelcheck import GateFailure, all_gates, assert_value

from support import failure, write_tests


def miss(name, **options):
    return assert_value(name, 2, at_most=1, **options)


def block(*steps):
    with all_gates():
        for step in steps:
            miss(step) if isinstance(step, str) else step()


def test_one_failure_lists_every_miss():
    passing, warning = lambda: assert_value("ok", 0, at_most=1), lambda: miss("soft", warn=True)
    result = failure(block, "a", passing, warning, "b")
    assert [part.name for part in result.parts] == ["a", "b"]
    assert result.message.splitlines() == [
        "2 gates did not pass",
        "  assert_value: a is 2, above the allowed 1.000",
        "  assert_value: b is 2, above the allowed 1.000",
    ]
    assert pickle.loads(pickle.dumps(GateFailure(result))).result == result
    block(passing, warning)


def test_a_lone_miss_is_its_own_failure_and_later_gates_raise_again():
    assert failure(block, "a").value == 2
    failure(miss, "b")


def test_blocks_nest_and_take_other_threads_misses():
    with ThreadPoolExecutor() as pool:
        result = failure(block, lambda: block("a", "b"), lambda: pool.submit(miss, "c").result())
    assert [part.name for part in result.parts] == ["a", "b", "c"]


def test_another_exception_comes_through_at_once():
    with pytest.raises(ZeroDivisionError) as caught:
        block("first", lambda: 1 / 0, "never")
    (note,) = caught.value.__notes__
    assert "first is 2" in note
    assert "never" not in note


def test_deferred_misses_are_red_in_the_reports_however_the_block_ends(pytester, run):
    write_tests(
        pytester,
        """
        import unittest

        def skip_as_unittest(): raise unittest.SkipTest

        ENDS = [int, lambda: 1 / 0, pytest.skip, pytest.xfail, pytest.fail, skip_as_unittest]

        @pytest.mark.parametrize("end", ENDS)
        def test_it(end):
            with all_gates():
                assert_value("a", 2, at_most=1)
                assert_value("b", 2, at_most=1)
                end()

        @pytest.fixture
        def soft():
            with all_gates():
                yield

        def test_in_a_fixture(soft):
            assert_value("c", 2, at_most=1)
        """,
    )
    result = run("--tb=no")
    result.assert_outcomes(failed=6, passed=1, errors=1)
    assert [(row["outcome"], row["expected"]) for row in result.report["gates"]] == [
        ("failed", False)
    ] * 13
