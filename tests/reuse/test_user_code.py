"""User code that is slow enough to be reused. Each `later_run` has only the disk to go by."""

import ctypes
import functools
import os
import random
import subprocess
import sys
import threading
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from pytest_modelcheck import (
    assert_auc_at_least,
    assert_cv_score,
    assert_invariant,
    assert_no_overfit_gap,
    assert_search_score,
    evaluate,
)
from pytest_modelcheck.core.session import Session, Settings, activate
from pytest_modelcheck.reuse import trial
from pytest_modelcheck.reuse.code import _installation

from support import cancer, refused, write_tests

X, y = cancer()
X, y = X[:120, :4], y[:120]
fits = []
SHIFT = 0.0


def unseen():
    """A number that no key covers."""
    return getattr(sys, "_for_the_model", [0.0])[0]


class Own(GaussianNB):
    def fit(self, X, y):
        fits.append(len(X))
        return super().fit(X + SHIFT + unseen(), y)


class Shifted(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        fits.append(len(X))
        return self

    def transform(self, X):
        return X ** (1 + SHIFT + unseen())


def train(X, y):
    return Own().fit(X, y)


MODELS = pytest.mark.parametrize("model", [Own(), train, make_pipeline(Shifted(), GaussianNB())])


@pytest.fixture(autouse=True)
def _slow(session, monkeypatch, tmp_path):
    monkeypatch.setattr(trial, "CHEAP_SECONDS", 0)
    monkeypatch.chdir(tmp_path)
    Path("cache").mkdir()


@contextmanager
def later_run(folder="cache"):
    fits.clear()
    store = folder and Path(folder).absolute()
    with activate(Session(Settings(jobs=1), cache_dir=lambda: store)) as session:
        yield session


def scored(model, folder="cache", cv=4):
    """The scores, the number of fits and the remarks."""
    with later_run(folder) as session:
        scores = evaluate(model, X, y, cv=cv).scores("log_loss")
    return scores.tolist(), len(fits), " ".join(sorted(session.remarks))


@MODELS
def test_an_unchanged_rerun_fits_one_fold(model):
    scores, count, said = scored(model)
    assert (count, "nothing was stored" in said) == (4, True)
    again, count, said = scored(model)
    assert (again, count, "was reused" in said) == (scores, 1, True)


@pytest.mark.parametrize("model", [Own(), train])
def test_gates_share_their_fits_within_a_run_and_without_a_disk(model):
    with later_run(None) as session:
        assert_cv_score(model, X, y, 0.6, cv=4)
        assert_no_overfit_gap(model, X, y, max_gap=0.2, cv=4)
        assert_auc_at_least(model, X, y, threshold=0.6, cv=4)
    assert (len(fits), session.fits["run"], session.fits["reused"]) == (6, 6, 6)


@MODELS
@pytest.mark.parametrize("seen", [True, False])
def test_a_change_is_caught_by_the_key_or_the_witness_which_counts_as_a_fold(
    model, seen, monkeypatch
):
    before = scored(model)[0]
    with monkeypatch.context() as patch:
        if seen:
            patch.setitem(globals(), "SHIFT", 0.5)
        else:
            patch.setattr(sys, "_for_the_model", [0.5], raising=False)
        scores, count, said = scored(model)
        assert (count, "gave other results" in said) == (4, not seen)
        assert scores == scored(model, None)[0] != before
        assert scored(model)[:2] == (scores, 1)
    assert scored(model)[0] == before


def test_the_witness_is_another_fold_each_time_or_else_the_latest():
    for cv, differ in (
        ([(np.arange(60 + n, 120), np.arange(60 + n)) for n in range(2)], True),
        (TimeSeriesSplit(3), False),
    ):
        scored(Own(), cv=cv)
        sizes = [scored(Own(), cv=cv) and fits.copy() for _ in range(2)]
        assert sizes == ([[59], [60]] if differ else [[90], [90]])


def test_the_witness_answers_for_rows_outside_its_window(monkeypatch):
    class Early(Own):
        def predict_proba(self, rows):
            return super().predict_proba(rows + sys._for_row_35[0] * (rows[:, :1] == X[35, 0]))

    cv = TimeSeriesSplit(3, max_train_size=30)
    monkeypatch.setattr(sys, "_for_row_35", [0], raising=False)
    before = scored(Early(), cv=cv)[0]
    assert scored(Early(), cv=cv)[:2] == (before, 1)
    monkeypatch.setattr(sys, "_for_row_35", [9])
    assert scored(Early(), cv=cv)[0] == scored(Early(), None, cv)[0] != before


def test_a_model_that_does_not_repeat_itself_is_never_reused_and_is_told():
    def erratic(X, y):
        return train(X + random.SystemRandom().random(), y)

    found = [scored(erratic) for _ in range(4)]
    assert [count for _, count, _ in found] == [4] * 4
    assert all("erratic does not repeat itself" in said for *_, said in found[2:])


def test_a_generator_that_outlives_a_fit_rules_out_reuse():
    rng = np.random.default_rng(0)
    for _ in range(2):
        _, count, said = scored(lambda X, y: train(X + rng.random(), y))
        assert (count, "draws from the generator rng" in said) == (4, True)


@pytest.mark.parametrize("held", [threading.Lock(), ctypes.pointer(ctypes.c_int())])
def test_what_cannot_be_keyed_is_not_reused(held):
    for _ in range(2):
        _, count, said = scored(lambda X, y: held and train(X, y))
        assert (count, "cannot be compared" in said) == (4, True)


def test_a_file_counts_by_its_content_and_a_checkpoint_not_at_all():
    def reading(X, y):
        model = train(X + float(Path("tfihs"[::-1]).read_text()), y)
        np.save("checkpoint.npy", random.SystemRandom().random())
        return np.load("checkpoint.npy").size and model

    for content, count in (("0", 4), ("0", 1), ("1", 4), ("1", 1)):
        Path("shift").write_text(content)
        _, made, said = scored(reading)
        assert (made, "shift has changed" in said) == (count, (content, count) == ("1", 4))


def test_a_memo_hides_no_variable_from_a_second_model(monkeypatch):
    def models():
        setting = functools.cache(lambda: float(os.environ["MY_SHIFT"]))
        return lambda X, y: train(X + setting(), y), lambda X, y: train(X - setting(), y)

    for value in "01":
        monkeypatch.setenv("MY_SHIFT", value)
        with later_run() as session:
            for model in models():
                evaluate(model, X, y, cv=4)
    assert len(fits) == 8
    assert all("$MY_SHIFT has changed" in remark for remark in session.remarks)
    assert type(os.environ).__module__ == "os"


def test_a_search_has_a_witness_for_each_candidate():
    search = GridSearchCV(Own(), {"var_smoothing": [1e-9, 0.1]}, cv=3, scoring="neg_log_loss")
    found = []
    for _ in range(2):
        with later_run():
            found.append((assert_search_score(search, X, y, -9).details["best_score"], len(fits)))
    assert found == [(pytest.approx(search.fit(X, y).best_score_), 6), (found[0][0], 2)]


def test_the_candidates_of_a_search_share_a_slow_steps_witness(monkeypatch):
    class Slow(Shifted):
        def fit(self, X, y):
            time.sleep(0.06)
            return super().fit(X, y)

    monkeypatch.setattr(trial, "CHEAP_SECONDS", 0.05)
    grid = {"gaussiannb__var_smoothing": [1e-9, 0.1]}
    search = GridSearchCV(make_pipeline(Slow(), GaussianNB()), grid, cv=3)
    for count in (3, 1):
        with later_run():
            assert_search_score(search, X, y, 0.1)
        assert len(fits) == count


def test_the_global_generators_are_no_part_of_the_key():
    draws = random.random, np.random.rand

    def jittered(X, y):
        return train(X + sum(draw() for draw in draws), y)

    before = scored(jittered)[0]
    assert sum(draw() for draw in draws) > 0
    assert scored(jittered)[:2] == (before, 1)


def test_fits_from_before_a_change_are_not_stored_under_the_new_key(monkeypatch):
    with later_run():
        evaluation = evaluate(Own(), X, y, cv=4)
        monkeypatch.setitem(globals(), "SHIFT", 0.5)
        evaluation.variant().scores("log_loss")
    scores, count, said = scored(Own())
    assert (count, "nothing was stored" in said) == (4, True)
    expected = cross_val_score(Own(), X, y, cv=4, scoring="neg_log_loss")
    np.testing.assert_allclose(scores, -expected)


def test_a_reused_fold_is_not_refitted_as_another_model(monkeypatch):
    scored(Own())
    with later_run():
        evaluation = evaluate(Own(), X, y, cv=4)
        monkeypatch.setitem(globals(), "SHIFT", 0.5)
        with refused("no longer gives the predictions"):
            assert_invariant(evaluation, change=lambda X: X + 1e-9)


def test_a_reused_fold_warns_again():
    def warning(X, y):
        if len(X) == 60:
            warnings.warn("few rows", stacklevel=1)
        return train(X, y)

    cv = [(np.arange(60 + n, 120), np.arange(60 + n)) for n in range(2)]
    for count in (2, 1, 1):
        with pytest.warns(UserWarning, match="few rows"):
            assert scored(warning, cv=cv)[1] == count


def test_a_package_of_another_version_is_not_reused(monkeypatch, tmp_path):
    (tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    counts = []
    for version in "112":
        (tmp_path / f"site-packages/other-{version}.dist-info").mkdir(exist_ok=True)
        _installation.cache_clear()
        counts.append(scored(Own())[1])
    _installation.cache_clear()
    assert counts == [4, 1, 4]


def test_workers_of_xdist_share_the_fits(pytester, run):
    pytest.importorskip("xdist")
    write_tests(
        pytester,
        """
import time
class Slow(GaussianNB):
    def fit(self, X, y):
        time.sleep(0.06)
        return super().fit(X, y)
@pytest.mark.parametrize("limit", [0.5, 0.6])
def test_score(limit):
    assert_cv_score(Slow(), X, y, limit, cv=4)
""",
    )
    result = run("-n", "2", subprocess=True)
    assert (result.ret, result.report["fits"]["run"]) == (0, 5)


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_a_sample_of_the_safety_benchmark():
    script = Path(__file__).parents[2] / "benchmarks" / "reuse_safety" / "run.py"
    done = subprocess.run([sys.executable, script, "--every=10"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    changes, reused, moved = map(int, done.stdout.splitlines()[-1].split("|")[2:5])
    assert changes == moved >= reused > 20
