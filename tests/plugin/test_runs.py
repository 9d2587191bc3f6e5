"""How gates are counted and shown in real pytest runs."""

import re

import pytest

from support import write_tests

THREE_TESTS = """
def test_score():
    assert_cv_score(good, X, y, 0.9, name="main")
def test_gap():
    assert_no_overfit_gap(good, X, y)
def test_auc():
    assert_auc_at_least(good, X, y, 0.999)
"""


def gates(result, *fields):
    return [tuple(gate[field] for field in fields) for gate in result.report["gates"]]


def test_three_tests_cost_one_set_of_fits(pytester, run):
    write_tests(pytester, THREE_TESTS)
    result = run("--modelcheck-no-cache")
    assert result.ret == 1
    assert gates(result, "test", "gate", "name", "outcome") == [
        ("test_model.py::test_score", "assert_cv_score", "main", "passed"),
        ("test_model.py::test_gap", "assert_no_overfit_gap", "accuracy", "passed"),
        ("test_model.py::test_auc", "assert_auc_at_least", "roc_auc", "failed"),
    ]
    result.stdout.fnmatch_lines(
        [
            "FAIL test_model.py::test_auc: roc_auc is 0.9*, below the required 0.999",
            "modelcheck: 1 failed, 2 passed; 10 fits run, 20 reused",
        ]
    )


def test_a_failure_points_at_the_users_line(pytester, run):
    write_tests(
        pytester,
        """
def test_fails():
    assert_cv_score(bad, X, y, 0.9)
def test_misuse():
    assert_cv_score(good, X, y, 0.9, scoring="f2")
""",
    )
    result = run()
    assert gates(result, "outcome", "expected") == [("failed", False), ("error", False)]
    result.stdout.fnmatch_lines([">*assert_cv_score(bad*", "test_model.py:*: GateFailure"])
    assert not re.search(r"pytest_modelcheck/\w+", result.stdout.str())


def test_a_run_with_no_gate_imports_and_prints_nothing(pytester):
    pytester.makeconftest(
        """
        import atexit, sys
        heavy = {"numpy", "pandas", "scipy", "sklearn", "joblib", "jinja2"}
        atexit.register(lambda: print("loaded:", sorted(heavy & set(sys.modules))))
        """
    )
    pytester.makepyfile("import pytest_modelcheck\ndef test_plain(): pass")
    result = pytester.runpytest_subprocess("-q", "--modelcheck-report", "-p", "no:hypothesispytest")
    result.stdout.fnmatch_lines(["1 passed*", "loaded: [[][]]"])
    assert "modelcheck" not in result.stdout.str()
    assert not list(pytester.path.glob(".pytest_cache/d/*"))


def test_each_gate_is_counted_once_and_the_last_attempt_decides(pytester, run):
    pytest.importorskip("pytest_rerunfailures")
    write_tests(
        pytester,
        """
import threading, unittest
assert_value("import", 1, at_least=0)
@pytest.fixture(scope="module")
def wide():
    assert_value("wide", 1, at_least=0)
@pytest.fixture
def narrow():
    yield assert_value("setup", 1, at_least=0)
    assert_value("teardown", 1, at_least=0)
attempts = []
@pytest.mark.flaky(reruns=2)
def test_rerun(wide, narrow):
    attempts.append(1)
    assert_value("rerun", len(attempts), at_least=2)
@pytest.mark.xfail
def test_xfail():
    assert_value("xfail", 0, at_least=1)
def test_raises():
    with pytest.raises(GateFailure):
        assert_value("raises", 0, at_least=1)
    with pytest.raises(GateUsageError):
        assert_value("misuse", 0)
def test_thread():
    thread = threading.Thread(target=lambda: assert_value("thread", 1, at_least=0))
    thread.start()
    thread.join()
""",
    )
    result = run()
    assert result.ret == 0
    assert sorted(gates(result, "name", "value", "expected"), key=str) == sorted(
        [
            *((name, 1, False) for name in ("import", "wide", "setup", "teardown", "thread")),
            ("rerun", 2, False),
            ("xfail", 0, True),
            ("raises", 0, True),
            ("misuse", None, True),
        ],
        key=str,
    )
    result.stdout.fnmatch_lines(["modelcheck: 6 passed, 3 expected failures;*"])
    result.stdout.no_fnmatch_line("FAIL *")


@pytest.mark.skipif(not hasattr(pytest, "Subtests"), reason="pytest 9 brings subtests")
def test_subtests_and_unittest(pytester, run):
    write_tests(
        pytester,
        """
import unittest
def test_parts(subtests):
    assert_value("before", 1, at_least=0)
    for value in (0, 1):
        with subtests.test(value=value):
            assert_value(f"part {value}", value, at_least=1)
class TestOld(unittest.TestCase):
    def test_case(self):
        assert_value("case", 0, at_least=1)
""",
    )
    result = run()
    assert result.ret == 1
    assert gates(result, "name", "outcome", "expected") == [
        ("before", "passed", False),
        ("part 0", "failed", False),
        ("part 1", "passed", False),
        ("case", "failed", False),
    ]


def test_a_gate_that_fails_on_import(pytester, run):
    write_tests(pytester, "assert_value('import', 0, at_least=1)")
    result = run()
    assert gates(result, "test", "outcome", "expected") == [("test_model.py", "failed", False)]


@pytest.mark.parametrize(
    "flags",
    [
        ["-p", "no:cacheprovider"],
        ["-p", "no:xdist"],
        ["-p", "no:terminal"],
        ["-W", "error"],
        ["--import-mode=importlib"],
        ["--runxfail", "-s", "--strict-config"],
    ],
    ids=" ".join,
)
def test_other_ways_to_run(pytester, run, flags):
    write_tests(pytester, THREE_TESTS)
    result = run(*flags)
    assert (result.ret, gates(result, "outcome")) == (1, [("passed",), ("passed",), ("failed",)])


def test_the_seed_and_the_fold_count(pytester, run):
    write_tests(pytester, "def test_it(): assert_cv_score(DecisionTreeClassifier(), X, y, 0.5)")
    default, zero, other = (run(*f) for f in ([], ["--modelcheck-seed=0"], ["--modelcheck-seed=1"]))
    assert gates(default, "scores") == gates(zero, "scores") != gates(other, "scores")
    pytester.makeini("[pytest]\nmodelcheck_seed = 1")
    assert gates(run(), "scores") == gates(other, "scores")
    assert run("-o", "modelcheck_folds=4").report["fits"]["run"] == 4


@pytest.mark.parametrize("values", [("3", "1", "1000"), ('"3"', '"auto"', '"1 MB"')])
def test_numbers_in_pyproject_may_be_quoted_or_not(pytester, run, values):
    write_tests(pytester, THREE_TESTS)
    lines = list(
        map("modelcheck_{} = {}".format, ("folds", "jobs", "cache_size"), values, strict=False)
    )
    for table in ("tool.pytest", "tool.pytest.ini_options"):
        pytester.makepyprojecttoml("\n".join([f"[{table}]", *lines]))
        assert run("--cache-clear").report["fits"]["run"] == 3


@pytest.mark.parametrize(
    "flag",
    [
        "--modelcheck-jobs=0",
        "--modelcheck-seed=x",
        "-omodelcheck_folds=1",
        "-omodelcheck_memory=big",
    ],
)
def test_bad_options(run, flag):
    result = run(flag)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["ERROR: modelcheck* must be *"])


def test_a_cache_folder_that_cannot_be_used_is_named(pytester, run):
    pytester.maketxtfile(occupied="")
    write_tests(pytester, THREE_TESTS)
    result = run("-k", "score", "-omodelcheck_cache_dir=occupied.txt/fits")
    result.stdout.fnmatch_lines(["modelcheck cannot use its cache folder *occupied.txt*"])
    assert (result.ret, "occupied.txt" in result.report["remarks"][0]) == (0, True)


def test_the_hooks(pytester, run):
    pytester.makeconftest(
        """
        from sklearn.metrics import fbeta_score, make_scorer
        def pytest_modelcheck_metrics():
            return {"f2": make_scorer(fbeta_score, beta=2), "half": lambda model, X, y: 0.5}
        def pytest_modelcheck_result(result):
            print(f"\\nlogged {result.test} {result.name} {result.passed} {result.value:.1f}")
        """
    )
    write_tests(
        pytester,
        """
def test_it():
    assert_cv_score(good, X, y, 0.9, scoring="f2")
    assert_cv_score(good, X, y, 0.9, scoring="half")
""",
    )
    run().stdout.fnmatch_lines(
        ["logged *::test_it f2 True 1.0", "logged *::test_it half False 0.5"]
    )
