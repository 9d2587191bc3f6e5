"""When baselines are written, and under which names."""

import json
import threading

import pytest

from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.upkeep import maintain

from support import write_tests

UPDATE, PRUNE = "--modelcheck-update", "--modelcheck-prune"
ONE = "def test_a(): assert_no_regression(good, X, y, cv=3)"


@pytest.fixture
def path(pytester):
    return pytester.path / "__modelcheck__" / "test_model.json"


def keys(path):
    return list(json.loads(path.read_text())["baselines"])


@pytest.mark.parametrize("flag", [UPDATE, PRUNE])
@pytest.mark.parametrize("source", ["ini", "environment", "override"])
def test_baselines_change_only_from_the_command_line(
    pytester, run, path, monkeypatch, flag, source
):
    write_tests(pytester, ONE)
    if source == "ini":
        pytester.makeini(f"[pytest]\naddopts = {flag}")
    elif source == "environment":
        monkeypatch.setenv("PYTEST_ADDOPTS", flag)
    result = run(*["-o", f"addopts={flag}"] * (source == "override"))
    result.stderr.fnmatch_lines([f"ERROR: {flag} is taken only from the command line*"])
    assert (result.ret, path.exists()) == (pytest.ExitCode.USAGE_ERROR, False)


def test_updates_at_the_same_time_all_arrive(pytester, run, path):
    write_tests(pytester, ONE)
    run(UPDATE)
    entry = file.read(path)["test_a"]["accuracy"].to_json()
    together = threading.Barrier(6, timeout=30)

    def update(test):
        waited = []

        def is_unused(*_):  # called once the file has been read
            if not waited:
                waited.append(together.wait())
            return False

        use = {"test": test, "found_under": test, "key": "accuracy", "update": entry, "remark": ""}
        maintain(path, [use], is_unused, prune=False)

    threads = [threading.Thread(target=update, args=[f"test_{n}"]) for n in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(keys(path)), list(path.parent.iterdir())) == (7, [path])


@pytest.mark.skipif(not hasattr(pytest, "Subtests"), reason="pytest 9 brings subtests")
@pytest.mark.parametrize("inside", [True, False])
def test_a_retried_subtest_is_recorded_once_and_never_pruned(pytester, run, path, inside):
    pytest.importorskip("pytest_rerunfailures")
    write_tests(
        pytester,
        f"""
tries = []
def test_a(subtests):
    tries.append(1)
    with subtests.test():
        assert_no_regression(good, X, y, cv=3)
        assert len(tries) > {inside}
    assert len(tries) > {not inside}
""",
    )
    for flag in (UPDATE, PRUNE):
        result = run("--reruns=1", flag)
        assert (result.ret, len(result.report["gates"]), keys(path)) == (0, 1, ["test_a"])


CASES = "[pytest.param(m, id=i) for i, m in MODELS.items()]"


@pytest.mark.parametrize(
    ("fixture", "mark"),
    [
        ("params=list(MODELS.values()), ids=list(MODELS)", ""),
        ("params=list(MODELS.values()), ids=lambda m: 'good' if m is good else 'bad'", ""),
        (f"params={CASES}", ""),
        ("", f"@pytest.mark.parametrize('model', {CASES}, indirect=True)"),
        (
            "",
            "@pytest.mark.parametrize('n, model', list(enumerate(MODELS.values())), "
            "indirect=['model'], ids=list(MODELS), scope='module')",
        ),
    ],
)
def test_a_fixtures_entries_follow_its_ids(pytester, run, path, monkeypatch, fixture, mark):
    write_tests(
        pytester,
        f"""
MODELS = {{name: globals()[name] for name in os.environ["ORDER"].split()}}
@pytest.fixture(scope="module", {fixture})
def model(request): assert_no_regression(request.param, X, y, cv=3)
{mark}
def test_a(model, {"n" * ("n, " in mark)}): pass
""",
    )
    monkeypatch.setenv("ORDER", "bad good")
    run(UPDATE)
    assert keys(path) == ["fixture:model[bad]", "fixture:model[good]"]
    monkeypatch.setenv("ORDER", "good bad")
    drops = [gate["details"]["drop"] for gate in run().report["gates"]]
    assert drops == [0, 0]


def test_cases_that_differ_only_in_a_credential_keep_their_own_entries(pytester, run, path):
    test = ONE.replace("()", "(api_key)", 1)
    write_tests(pytester, f"@pytest.mark.parametrize('api_key', ['one', 'two'])\n{test}")
    missing = run().stdout.str()
    assert "pytest test_model.py::test_a --modelcheck-update" in missing
    assert (run(UPDATE).ret, run(PRUNE, "-k", "two").ret) == (0, 0)
    assert keys(path) == ["test_a[***-2]", "test_a[***]"]


@pytest.mark.parametrize("first", ["pytest.skip()", "pytest.xfail()", "pass"])
def test_a_shared_fixture_is_recorded_whatever_its_first_test_does(pytester, run, first):
    body = f"""
    @pytest.fixture(scope="module")
    def measured():
        assert_no_value_regression("size", 3, better="lower")
        if os.path.exists("off"): pytest.skip()
    def test_a(measured): {first}
    def test_b(measured): pass
    """
    write_tests(pytester, body)
    (pytester.path / "off").touch()
    run("--modelcheck-update")
    assert not (pytester.path / "__modelcheck__").exists()
    (pytester.path / "off").unlink()
    assert (run("--modelcheck-update").ret, run().ret) == (0, 0)
