"""Workers, xdist, Dask, progress and Ctrl-C, all in real processes."""

import gc
import importlib.util
import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace

import joblib
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import assert_cv_score, evaluate
from pytest_modelcheck.core.session import Session, Settings, activate
from pytest_modelcheck.parallel import scheduler, transport
from pytest_modelcheck.parallel.processes import LocalPool
from pytest_modelcheck.parallel.transport import WorkerDied

from support import cancer, logistic, refused, write_tests

# Imported before any pytester run: Dask changes `sys.meta_path`, and pytester would half undo that.
distributed = importlib.util.find_spec("distributed") and importlib.import_module("distributed")
dask = pytest.mark.skipif(not distributed, reason="needs the dask extra")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")

SUITE = """
from sklearn.model_selection import GridSearchCV
forest = make_pipeline(StandardScaler(), RandomForestClassifier(8))
class Logs(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        with open(f"{FOLDER}/{os.getpid()}.pid", "a") as file:
            file.write(".")
            return self
    def transform(self, X):
        return np.log1p(X)
class Mine(DecisionTreeClassifier): pass
FOLDER = os.getcwd()
@pytest.fixture(scope="session", autouse=True)
def data():
    assert_balanced_classes(y)
    with open("main.txt", "w") as file:
        file.write(str(os.getpid()))
def test_score():
    assert_cv_score(forest, X, y, 0.9)
def test_gap():
    assert_no_overfit_gap(forest, X, y, 0.001)
def test_auc():
    assert_auc_at_least(forest, X, y, 0.9)
def test_custom_step():
    assert_cv_score(make_pipeline(Logs(), DecisionTreeClassifier()), X, y, 0.8, cv=3)
def test_custom_model():
    evaluation = evaluate(Mine(), X, y, cv=3)
    assert_cv_score(evaluation, at_least=0.8)
    assert_no_overfit_gap(evaluation, max_gap=0.5)
def test_search():
    grid = {"randomforestclassifier__max_depth": [1, 2]}
    assert_search_score(GridSearchCV(forest, grid, cv=3), X, y, 0.8)
def test_value():
    assert_value("numpy", np.float32(1), at_least=np.int64(0))
"""
FITS = 10 + 3 + 3 + 6


def findings(result):
    assert result.ret == 1
    remarks = result.report["remarks"]
    assert {remark.split()[0] for remark in remarks} == {"Logs", "Mine"}
    assert all("in every run" in remark for remark in remarks)
    return [{**gate, "seconds": 0} for gate in result.report["gates"]]


def user_fits_here(pytester):
    here = pytester.path / f"{(pytester.path / 'main.txt').read_text()}.pid"
    count = len(here.read_text())
    here.unlink()
    return count


@pytest.fixture
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50}
    with distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as started:
        yield started


def test_equal_results_cold_warm_and_with_two_jobs(pytester, run):
    write_tests(pytester, SUITE)
    cold = run()
    assert user_fits_here(pytester) == 3
    assert findings(run()) == findings(cold)
    user_fits_here(pytester)
    two = run(
        "--modelcheck-no-cache", "--modelcheck-jobs=2", "--import-mode=importlib", "-W", "error"
    )
    assert user_fits_here(pytester) == 1  # to check the workers
    assert findings(two) == findings(cold)
    assert cold.report["fits"]["run"] == two.report["fits"]["run"] == FITS


def test_xdist_gives_the_same_results_and_makes_no_fit_twice(pytester, run):
    pytest.importorskip("xdist")
    pytester.makeconftest("def pytest_modelcheck_result(result): print('logged', result.gate)")
    threads = """
def test_threads():
    import joblib, threadpoolctl
    def most(model, X, y):
        return max(joblib.cpu_count(), *(p["num_threads"] for p in threadpoolctl.threadpool_info()))
    if os.environ.get("PYTEST_XDIST_WORKER"):
        assert evaluate(good, X, y, cv=2).scores(most).max() <= max(1, joblib.cpu_count() // 2)
"""
    write_tests(pytester, SUITE + threads)
    serial, spread = run("--modelcheck-no-cache"), run("-n", "2", subprocess=True)
    assert findings(spread) == findings(serial)
    spread.assert_outcomes(passed=7, failed=1)
    assert spread.report["fits"]["run"] == FITS + 2
    assert spread.stdout.str().count("logged") == len(serial.report["gates"])


def test_auto_calls_for_help_only_when_it_pays(session, monkeypatch):
    if joblib.cpu_count() < 2:
        pytest.skip("needs two cores")
    X, y = cancer()
    assert_cv_score(GaussianNB(), X, y, 0.9)
    assert "pool" not in vars(session.runtime.workers)
    monkeypatch.setattr(scheduler, "_START_SECONDS", 0)
    monkeypatch.setattr(scheduler.time, "process_time", time.perf_counter)  # one busy thread
    here = []
    real = scheduler.execute
    monkeypatch.setattr(scheduler, "execute", lambda *args: here.append(1) or real(*args))
    for seed in range(60):  # until the worker has started
        here.clear()
        model = RandomForestClassifier(20, random_state=seed)
        scores = evaluate(model, X, y).scores()
        if len(here) < 10:
            break
    assert 0 < len(here) < 10
    session.settings, session.runtime = replace(session.settings, jobs=1), None
    session.cache_dir = lambda: None
    np.testing.assert_array_equal(evaluate(model, X, y).scores(), scores)


DEATHS = """
class Oops(Exception): pass
class Raises(GaussianNB):
    def fit(self, X, y): raise Oops("mine")
class Exits(GaussianNB):
    def fit(self, X, y):
        return os._exit(0) if len(X) == 380 else super().fit(X, y)
def test_error():
    with pytest.raises(Oops, match="fold"):
        assert_cv_score(Raises(), X, y, 0.9)
def test_gate():
    assert_cv_score(Exits(), X, y, 0.9, cv=KFold(3))
def test_search_that_forgives_errors():
    search = GridSearchCV(Exits(), {"var_smoothing": [1e-9, 1e-8]}, cv=KFold(3), error_score=0)
    assert_search_score(search, X, y, 0.1)
def test_later():
    assert_cv_score(GaussianNB(), X, y, 0.9)
"""
IMPORTS = "from sklearn.model_selection import GridSearchCV, KFold\n"


def test_a_fit_that_kills_its_worker_is_red_and_names_the_fold(pytester, run):
    write_tests(pytester, IMPORTS + DEATHS)
    result = run("--modelcheck-jobs=2", subprocess=True)
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(["E*A worker died while fitting Exits on fold 3 of 3 (*"] * 2)


def test_a_fatal_fit_is_not_tried_here_when_it_is_the_only_one_left(session, monkeypatch):
    def die(*arguments):
        raise WorkerDied("exit code -9")

    X, y = cancer()
    folds = list(KFold(2).split(X))
    monkeypatch.setattr(LocalPool, "prepare", lambda *arguments: None)
    monkeypatch.setattr(LocalPool, "run", die)
    session.settings = replace(session.settings, jobs=2)
    for cv in (folds, folds[:1]):
        with refused("worker died"):
            evaluate(GaussianNB(), X, y, cv=cv)
    assert session.fits["run"] == 0


@posix
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_nothing_outlives_a_killed_run(pytester, ending):
    write_tests(
        pytester,
        """
class Stuck(GaussianNB):
    def fit(self, X, y):
        os.write(2, b"stuck\\n")
        sum(range(10**12))  # never gives up the GIL
def test_it(): assert_cv_score(Stuck(), X, y, 0.5)
""",
    )
    scratch = pytester.mkdir("scratch")
    command = [sys.executable, "-m", "pytest", "-s", "--modelcheck-jobs=2"]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as process:
        assert process.stderr.readline() == b"stuck\n"
        assert list(scratch.glob("**/data"))
        process.send_signal(getattr(signal, ending))
        # The pipe closes only when every process that inherited it is gone.
        process.communicate(timeout=60)
    assert not list(scratch.glob("modelcheck-*"))


@posix
def test_a_models_own_processes_end_with_the_run(pytester):
    write_tests(
        pytester,
        """
from sklearn.ensemble import BaggingClassifier
def test_it(): assert_cv_score(BaggingClassifier(n_estimators=2, n_jobs=2), X, y, 0.5, cv=2)
""",
    )
    # The pipe closes only when every process that inherited it is gone.
    command = [sys.executable, "-m", "pytest", "-s", "--modelcheck-jobs=2"]
    assert subprocess.run(command, capture_output=True, timeout=120).returncode == 0


PATCHES = """
from unittest import mock
def scaled(X):
    import my_settings
    return X * my_settings.SCALE
class Scaled(DecisionTreeClassifier):
    def fit(self, X, y): return super().fit(scaled(X), y)
def gate(model): assert_cv_score(model, X, y, 0.8, cv=3)
@pytest.mark.parametrize("scale", [1, 0])
@pytest.mark.parametrize(
    "model", [Scaled(), make_pipeline(FunctionTransformer(scaled), DecisionTreeClassifier())]
)
def test_user_code(model, scale):
    with mock.patch("my_settings.SCALE", scale):
        gate(model)
def test_library_table():
    from sklearn.kernel_approximation import Nystroem
    from sklearn.metrics import pairwise
    with mock.patch.dict(pairwise.PAIRWISE_KERNEL_FUNCTIONS, linear=pairwise.rbf_kernel):
        gate(make_pipeline(Nystroem("linear", n_components=9), DecisionTreeClassifier()))
"""


@pytest.mark.parametrize("where", ["jobs", pytest.param("dask", marks=dask)])
def test_workers_give_the_verdicts_of_a_patched_test(pytester, run, request, where):
    pytester.makepyfile(my_settings="SCALE = 1")
    write_tests(pytester, PATCHES)
    option = "--modelcheck-jobs=2"
    if where == "dask":
        option = f"--modelcheck-dask={request.getfixturevalue('cluster').scheduler_address}"
    serial, spread = (
        run(flag, "--modelcheck-no-cache") for flag in ("--modelcheck-jobs=1", option)
    )
    spread.assert_outcomes(passed=2, failed=3)
    values = [[gate["value"] for gate in found.report["gates"]] for found in (serial, spread)]
    assert values[0] == values[1]
    assert any("Scaled was fitted in the test's process" in r for r in spread.report["remarks"])


@dask
def test_a_fit_that_kills_dask_workers_is_red(pytester, run, cluster):
    write_tests(pytester, IMPORTS + DEATHS)
    result = run(f"--modelcheck-dask={cluster.scheduler_address}", "-k", "gate", subprocess=True)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*A worker died while fitting Exits on fold * of 3 (*"])


@dask
def test_dask_gives_the_same_results_when_a_worker_dies(pytester, run, cluster):
    write_tests(pytester, SUITE)
    serial = run("--modelcheck-no-cache")
    user_fits_here(pytester)
    dying = """
        first = not os.path.exists(f"{FOLDER}/killed")
        open(f"{FOLDER}/killed", "w").close()
        if first:
            os._exit(1)
        with open("""
    write_tests(pytester, SUITE.replace("\n        with open(", dying, 1))
    found = run(f"--modelcheck-dask={cluster.scheduler_address}", "--modelcheck-no-cache")
    assert (pytester.path / "killed").exists()
    assert user_fits_here(pytester) == 1  # to check the workers
    assert findings(found) == findings(serial)

    with distributed.Client(cluster, set_as_default=False) as client:
        client.run(lambda: setattr(__import__("sklearn"), "__version__", "0.1"))
    odd = run(
        f"--modelcheck-dask={cluster.scheduler_address}", "--modelcheck-no-cache", "-k", "score"
    )
    odd.stdout.fnmatch_lines(["*GateUsageError*has *sklearn 0.1 (here *"])


@dask
def test_an_unreachable_scheduler_is_tried_once(pytester, run, monkeypatch):
    from pytest_modelcheck.parallel import cluster

    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    write_tests(pytester, SUITE)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = run(f"--modelcheck-dask=tcp://127.0.0.1:{closed.getsockname()[1]}")
    errors = [gate["headline"] for gate in result.report["gates"] if gate["outcome"] == "error"]
    assert len(errors) == 5
    assert all("cannot reach the scheduler" in error for error in errors)


SLOW = """
import time
class Slow(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        time.sleep(float(os.environ.get("PAUSE", 0)))
        return self
    def transform(self, X):
        return X
def test_slow():
    assert_cv_score(make_pipeline(Slow(), GaussianNB()), X, y, 0.9, cv=40)
"""


@posix
def test_progress_on_a_terminal_and_ctrl_c_keeps_finished_fits(pytester, run, monkeypatch):
    import pty

    write_tests(pytester, SLOW)
    monkeypatch.delenv("CI", raising=False)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "pytest", "--modelcheck-jobs=1", "--modelcheck-json=cut.json"]
    environment = {**os.environ, "PAUSE": "0.4", "TERM": "xterm"}
    with subprocess.Popen(command, stdout=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        while b"/40 fits, " not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        try:
            while os.read(ours, 4096):
                pass
        except OSError:
            os.close(ours)
    assert process.returncode == pytest.ExitCode.INTERRUPTED
    assert b" s left]" in shown
    assert json.loads((pytester.path / "cut.json").read_text())["gates"] == []
    resumed = run()
    assert 0 < resumed.report["fits"]["reused"] < 40
    assert "\x1b" not in resumed.stdout.str()


@dask
def test_dask_workers_keep_nothing_and_a_lost_scheduler_is_named(cluster):
    def stores():
        gc.collect()
        return len(transport._worker_stores)

    X, y = cancer()
    settings = Settings(dask=cluster.scheduler_address)
    with distributed.Client(cluster, set_as_default=False) as client:
        with activate(Session(settings)):
            assert_cv_score(logistic(), X, y, 0.9, cv=4)
            assert sum(client.run(stores).values())
        left = (time.sleep(0.1) or sum(client.run(stores).values()) for _ in range(50))
        assert not all(left)
    with activate(Session(settings)) as session:
        assert_cv_score(logistic(), X, y, 0.9, cv=2)
        session.runtime.workers.pool._client.close()
        with refused("connection to the scheduler was lost"):
            assert_cv_score(logistic(), X, y, 0.9, cv=3)
