"""Each test runs pytest at least twice, and looks at what the second run reuses."""

import errno
import os
import shutil

import pytest

from support import write_tests

SCORE = """
def test_score():
    assert_cv_score(model(), data(), y, scoring="log_loss", at_most=99, cv=3)
"""
PLAIN = """
model = lambda: make_pipeline(StandardScaler(), GaussianNB())
data = lambda: X
"""


def seen(result):
    assert result.ret == 0
    return result.report["gates"][0]["value"], result.report["fits"]["run"]


def entries(pytester):
    return list(pytester.path.glob("**/*.modelcheck"))


def test_a_rerun_fits_nothing_and_scores_the_same(pytester, run):
    write_tests(pytester, PLAIN + SCORE)
    value, fits = seen(run())
    assert fits == 3
    warm = run()
    assert seen(warm) == (value, 0)
    warm.stdout.fnmatch_lines(["*0 fits run, 3 reused (3 from disk)"])
    assert all(b"sklearn" not in path.read_bytes() for path in entries(pytester))
    for flags in (["--modelcheck-no-cache"], ["--cache-clear"], ["-p", "no:cacheprovider"]):
        assert seen(run(*flags)) == (value, 3)


def test_the_cache_survives_a_move_to_another_checkout(pytester, run, monkeypatch):
    write_tests(pytester, PLAIN + SCORE)
    value, _ = seen(run())
    moved = pytester.path.with_name(pytester.path.name + "-moved")
    shutil.copytree(pytester.path, moved, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.rmtree(pytester.path / ".pytest_cache")
    monkeypatch.chdir(moved)
    assert seen(run(subprocess=True)) == (value, 0)


def test_a_folder_of_ones_own_is_bounded_and_cleared(pytester, run):
    write_tests(pytester, PLAIN + SCORE)
    pytester.makeini("[pytest]\nmodelcheck_cache_dir = store\nmodelcheck_cache_size = 9KB")
    keep = pytester.mkdir("store") / "mine.txt"
    keep.touch()
    assert [seen(run())[1], len(entries(pytester)), seen(run("--cache-clear"))[1]] == [3, 2, 3]
    assert keep.exists()


HELPER = "COLUMNS = {}\ndef pick(X):\n    return X[:, :COLUMNS]\n"


@pytest.mark.parametrize("jobs", ["auto", "2"])
def test_user_code_is_judged_by_its_output(pytester, run, monkeypatch, jobs):
    pytester.makepyfile(helper=HELPER.format(9))
    pytester.makefile(".txt", setting="0")
    write_tests(
        pytester,
        """
import helper
class Custom(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        return self
    def transform(self, X):
        with open("setting.txt") as file:
            return helper.pick(X)[:, int(file.read()) + int(os.environ.get("SKIP", 0)):]
def score():
    model = make_pipeline(Custom(), GaussianNB())
    return assert_cv_score(model, X, y, scoring="log_loss", at_most=99, cv=3).value
def test_score():
    monkeypatch = pytest.MonkeyPatch()
    before = score()
    monkeypatch.setattr(helper, "COLUMNS", 4)
    patched = score()
    monkeypatch.setenv("SKIP", "2")
    assert len({before, patched, score()}) == 3
    monkeypatch.undo()
""",
    )

    def again():
        shutil.rmtree(pytester.path / "__pycache__", ignore_errors=True)
        return seen(run(f"--modelcheck-jobs={jobs}"))

    first, _ = again()
    pytester.makepyfile(helper=HELPER.format("3 * 3").replace("X[:, :COLUMNS]", "X.T[:COLUMNS].T"))
    assert again() == (first, 0)
    pytester.makepyfile(helper=HELPER.format(8))
    edited, fits = again()
    assert (edited != first, fits) == (True, 3)
    if jobs == "auto":
        pytester.makefile(".txt", setting="1")
        from_file, _ = again()
        assert from_file not in (first, edited)
        pytester.makefile(".txt", setting="0")
        monkeypatch.setenv("SKIP", "1")
        assert again()[0] == from_file


@pytest.mark.parametrize("target", ["GaussianNB.predict_proba", "StandardScaler.transform"])
def test_a_patched_library_is_neither_served_nor_stored(pytester, run, monkeypatch, target):
    owner, method = target.split(".")
    fixture = f"""
@pytest.fixture(autouse=True)
def patch(monkeypatch):
    if os.environ.get("PATCH"):
        real = {target}
        monkeypatch.setattr({owner}, {method!r}, lambda self, X: real(self, X[::-1]))
"""
    write_tests(pytester, PLAIN + fixture + SCORE)
    found = []
    for patched in ("1", "", "1", ""):
        monkeypatch.setenv("PATCH", patched)
        result = run("--modelcheck-report")
        found.append(seen(result))
        assert any(f"{target} is patched" in r for r in result.report["remarks"]) == bool(patched)
    (wrong, _), (right, _) = found[:2]
    assert wrong > 1.5 * right
    assert found == [(wrong, 3), (right, 3), (wrong, 3), (right, 0)]


def test_a_constant_replaced_before_the_first_gate_is_not_served_later(pytester, run, monkeypatch):
    body = """
from sklearn.tree import _classes
if os.environ.get("PATCH"):
    _classes.CRITERIA_CLF["gini"] = _classes.CRITERIA_CLF["entropy"]
model, data = lambda: DecisionTreeClassifier(max_depth=2), lambda: X
"""
    write_tests(pytester, body + SCORE)
    monkeypatch.setenv("PATCH", "1")
    patched, _ = seen(run(subprocess=True))
    monkeypatch.delenv("PATCH")
    value, fits = seen(run(subprocess=True))
    assert (value != patched, fits) == (True, 3)
    assert seen(run()) == (value, 0)  # in a process that has imported far more


def test_error_filters_reach_a_models_own_processes_cold_or_cached(pytester, run):
    body = """
from sklearn.multiclass import OneVsRestClassifier
model, data = lambda: OneVsRestClassifier(LogisticRegression(max_iter=2), n_jobs=2), lambda: X
"""
    write_tests(pytester, body + SCORE)
    assert seen(run(subprocess=True))[1] == 3
    result = run("-W", "error::sklearn.exceptions.ConvergenceWarning", subprocess=True)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*ConvergenceWarning: lbfgs failed to converge*"])


CHANGES = {
    "one cell": "frame.iloc[5, 0] += 1e-9",
    "a column's name": "frame.columns = ['x', 'b', 'c']",
    "1 to '1'": "frame['c'] = frame['c'].astype(str)",
    "int to category": "frame['c'] = frame['c'].astype('category')",
    "category order": "frame['b'] = frame['b'].cat.reorder_categories([1, 0])",
    "set_output": "pipe[1].set_output(transform='pandas')",
    "a routing request": (
        "with sklearn.config_context(enable_metadata_routing=True): "
        "pipe[-1].set_fit_request(sample_weight=True)"
    ),
    "the global config": "stack.enter_context(sklearn.config_context(transform_output='pandas'))",
    "a frozen step's state": "pipe[1].steps[1][1].estimator.mean_[0] += 1",
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_gives_another_key(pytester, run, monkeypatch, change):
    write_tests(
        pytester,
        f"""
import contextlib, sklearn, pandas as pd
from sklearn.frozen import FrozenEstimator
def test_score():
    frame = pd.DataFrame({{"a": X[:, 0], "b": pd.Categorical(np.arange(569) % 2), "c": 1}})
    frozen = FrozenEstimator(StandardScaler().fit(X[:, :3]))
    pipe = make_pipeline("passthrough", make_pipeline(StandardScaler(), frozen), GaussianNB())
    with contextlib.ExitStack() as stack:
        if os.environ.get("CHANGE"):
            {CHANGES[change]}
        assert_cv_score(pipe, frame, y, 0.5, cv=2)
""",
    )
    assert [seen(run())[1], seen(run())[1]] == [4, 0]  # two are trials of the frozen step
    monkeypatch.setenv("CHANGE", "1")
    assert seen(run())[1] >= 2


def test_a_change_after_evaluate_stores_nothing_under_the_old_key(pytester, run, monkeypatch):
    write_tests(
        pytester,
        """
def test_score():
    data, model = X.copy(), make_pipeline(StandardScaler(copy=False), GaussianNB())
    evaluation = evaluate(model, data, y, cv=3)
    assert (data == X).all()
    if os.environ.get("CHANGE"):
        data[:] = 0
        model[-1].var_smoothing = 9
    assert_cv_score(evaluation, scoring="log_loss", at_most=99)
""",
    )
    honest, _ = seen(run("--modelcheck-no-cache"))
    monkeypatch.setenv("CHANGE", "1")
    run()
    monkeypatch.delenv("CHANGE")
    assert seen(run()) == (honest, 0)


def test_a_stale_step_in_the_pipelines_own_memory(pytester, run, monkeypatch):
    write_tests(
        pytester,
        """
def pick(X):
    return X[:, :int(os.environ["COLUMNS_USED"])]
model = lambda: make_pipeline(FunctionTransformer(pick), GaussianNB(), memory="memory")
data = lambda: X
"""
        + SCORE,
    )
    values = []
    for columns in ("2", "9"):
        monkeypatch.setenv("COLUMNS_USED", columns)
        values.append(seen(run())[0])
    assert values[0] != values[1]
    assert not (pytester.path / "memory").exists()


def test_damaged_entries_and_a_full_disk_are_misses(pytester, run, monkeypatch):
    write_tests(pytester, PLAIN + SCORE)
    value, _ = seen(run())
    for path in entries(pytester):
        path.write_bytes(path.read_bytes()[:-9])
        path.with_suffix(".modelcheck-partial").write_bytes(b"left by a killed writer")
    real = os.replace

    def full(source, target):
        if str(target).endswith(".modelcheck"):
            raise OSError(errno.ENOSPC, "No space left on device")
        real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        assert seen(run()) == (value, 3)
    assert [seen(run()), seen(run())] == [(value, 3), (value, 0)]
    assert seen(run("-o", "modelcheck_cache_dir=test_model.py/cache")) == (value, 3)


def test_a_warning_has_the_same_outcome_cold_cached_and_in_a_worker(pytester, run):
    write_tests(pytester, "model, data = lambda: LogisticRegression(max_iter=2), lambda: X" + SCORE)
    strict = "-W", "error::sklearn.exceptions.ConvergenceWarning"
    for flags in ([], [], ["--modelcheck-no-cache", "--modelcheck-jobs=2"]):
        result = run(*strict, *flags)
        assert result.ret == 1
        result.stdout.fnmatch_lines(["*ConvergenceWarning: lbfgs failed to converge*"])
    lenient = run()
    assert seen(lenient)[1] == 0
    lenient.stdout.fnmatch_lines(["*_logistic.py*ConvergenceWarning*"])


def test_vouching_for_user_code(pytester, run, monkeypatch):
    pytester.makeconftest(
        """
        import os
        def pytest_modelcheck_cache_key(estimator):
            return os.environ.get("VERSION") if type(estimator).__name__ == "Mine" else None
        """
    )
    body = """
class Mine(GaussianNB): pass
model = lambda: make_pipeline(StandardScaler(), Mine(var_smoothing=float(os.environ.get("S", 0))))
data = lambda: X
"""
    write_tests(pytester, body + SCORE)
    assert [seen(run())[1], seen(run())[1]] == [3, 3]
    for name, value in (("VERSION", "1"), ("VERSION", "2"), ("S", "0.1")):
        monkeypatch.setenv(name, value)
        assert [seen(run())[1], seen(run())[1]] == [3, 0]


def test_editing_one_model_fits_only_that_one(pytester, run, monkeypatch):
    write_tests(
        pytester,
        """
@pytest.mark.parametrize("depth", [1, 2, 3, 4, int(os.environ.get("DEPTH", 5))])
def test_score(depth):
    assert_cv_score(DecisionTreeClassifier(max_depth=depth), X, y, 0.8, cv=3)
""",
    )
    assert seen(run())[1] == 15
    monkeypatch.setenv("DEPTH", "6")
    assert seen(run())[1] == 3
