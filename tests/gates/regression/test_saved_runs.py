"""`--modelcheck-save` and `--modelcheck-against`, in real pytest runs."""

import pytest

from support import write_tests

SAVE, AGAINST, UPDATE = "--modelcheck-save=out", "--modelcheck-against=out", "--modelcheck-update"
SUITE = """
WRONG = int(os.environ["WRONG"])
def test_model():
    right = np.arange(400) >= WRONG
    assert_no_regression(evaluate_scores(right, better="higher", ids=np.arange(400)))
def test_size():
    assert_no_value_regression("size", WRONG, better="lower")
"""


@pytest.fixture
def step(pytester, run, monkeypatch):
    write_tests(pytester, SUITE)

    def step(wrong, *flags):
        monkeypatch.setenv("WRONG", str(wrong))
        return run(*flags)

    return step


def outcomes(result):
    return [(gate["outcome"], len(gate["warnings"])) for gate in result.report["gates"]]


def test_saving_judges_nothing_and_leaves_baselines_alone(pytester, step):
    step(40, UPDATE)
    committed = (pytester.path / "__modelcheck__/test_model.json").read_bytes()
    assert step(300, SAVE, "--modelcheck-report").ret == 0
    assert (pytester.path / "__modelcheck__/test_model.json").read_bytes() == committed
    assert (pytester.path / "out/.gitignore").read_text() == "*\n"
    step(40, SAVE, "-k", "size")
    assert "test_model::test_model" not in (pytester.path / "out/saved-run.json").read_text()
    assert "has no entry" in step(40, AGAINST).report["gates"][0]["notes"][-1]


@pytest.mark.parametrize("workers", [(), ("-n2",)])
def test_a_saved_run_stands_in_for_a_baseline(step, workers):
    step(40, SAVE, *workers)
    assert step(40, AGAINST).ret == 0
    assert outcomes(step(50, AGAINST)) == [("failed", 0)] * 2
    assert step(40).ret == 1


def test_only_a_baseline_that_holds_the_new_score_accepts_a_drop(step):
    step(40, UPDATE)
    step(40, SAVE)
    step(200, UPDATE)
    assert outcomes(step(100, AGAINST)) == [("failed", 0)] * 2
    result = step(200, AGAINST)
    assert outcomes(result) == [("passed", 1)] * 2
    assert "score is 0.500, against 0.900" in result.report["gates"][0]["warnings"][0]


def test_a_gain_that_was_never_recorded_is_guarded_and_can_be_given_up(step):
    step(60, UPDATE)
    step(40, SAVE)
    result = step(60, AGAINST)
    assert outcomes(result) == [("failed", 0)] * 2
    assert result.report["gates"][0]["command"].endswith(f"{UPDATE} {AGAINST}")
    assert step(60, UPDATE, AGAINST).ret == step(60, UPDATE).ret == 0
    assert outcomes(step(60, AGAINST)) == [("passed", 1)] * 2


def test_a_folder_with_other_files_is_not_hidden_from_git(pytester, step):
    (pytester.mkdir("out") / ".gitignore").write_text("*.log")
    step(40, SAVE)
    step(40, SAVE)
    assert (pytester.path / "out/.gitignore").read_text() == "*.log\nsaved-run.json\n"


def test_misuse(step, monkeypatch):
    assert "there is no folder" in step(40, AGAINST).stderr.str()
    assert "drop --modelcheck-update" in step(40, SAVE, UPDATE).stderr.str()
    monkeypatch.setenv("PYTEST_ADDOPTS", SAVE)
    assert "only from the command line" in step(40).stderr.str()


@pytest.mark.parametrize("file", ["test_model", "test_moved"])
def test_an_update_after_a_rename_shows_both_scores(pytester, step, file):
    step(40, UPDATE)
    (pytester.path / "test_model.py").unlink()
    write_tests(pytester, SUITE.replace("test_model", "test_renamed"), file)
    result = step(200, UPDATE, f"{file}.py::test_renamed")
    assert "test_model score has 0.900 on the same data, against 0.500" in result.stdout.str()
