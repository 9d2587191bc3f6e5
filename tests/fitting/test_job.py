"""The short cuts that a job takes change no response."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn import preprocessing
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from pytest_modelcheck import evaluate
from pytest_modelcheck.evaluations.evaluate import prepare
from pytest_modelcheck.fitting import execution
from pytest_modelcheck.parallel import scheduler
from pytest_modelcheck.reuse.runtime import runtime

from support import cancer, load


@pytest.mark.parametrize("scaler", ["MaxAbs", "MinMax", "Robust", "Standard"])
@pytest.mark.parametrize("form", ["C", "F", "float32", "int", "frame", "mixed frame"])
def test_scaling_in_place_is_exact_and_leaves_the_data_and_the_model_alone(scaler, form):
    frame, y = load("diabetes", frame=True)
    X = {
        "C": np.ascontiguousarray(frame),
        "F": np.asfortranarray(frame),
        "float32": frame.to_numpy(np.float32),
        "int": (frame * 1000).to_numpy(int),
        "frame": frame.copy(),
        "mixed frame": frame.assign(sex=(frame["sex"] > 0).astype(int)),
    }[form]
    before, folds = X.copy(), KFold(3)
    model = make_pipeline(getattr(preprocessing, f"{scaler}Scaler")(), Ridge())
    evaluation = prepare(model, X, y, {"cv": folds})
    np.testing.assert_array_equal(
        evaluation.predictions()["prediction"], cross_val_predict(model, X, y, cv=folds)
    )
    assert evaluation.map_models(lambda fold, fitted: fitted[0].copy) == [True] * 3
    np.testing.assert_array_equal(X, before)


@pytest.fixture
def threaded(session, monkeypatch):
    """Lists what each use of threads gave."""
    found = []
    monkeypatch.setattr(runtime().workers, "cores", 2)
    monkeypatch.setattr(scheduler, "_START_SECONDS", np.inf)
    monkeypatch.setattr(scheduler, "_SMALLEST_JOB_SECONDS", 0)
    monkeypatch.setattr(scheduler.time, "process_time", time.perf_counter)  # one busy thread
    monkeypatch.setattr(
        scheduler,
        "predict_together",
        lambda *arguments: found.append(execution.predict_together(*arguments)) or found[-1],
    )
    return found


def alone(session, ask):
    session.settings, session.runtime = replace(session.settings, jobs=1), None
    session.cache_dir = lambda: None
    return ask()


def test_later_predictions_are_made_in_threads(session, threaded):
    model = make_pipeline(preprocessing.StandardScaler(), RandomForestClassifier(5))

    def ask():
        return evaluate(model, *cancer(), cv=5).scores("neg_log_loss", train=True)

    scores = ask()
    assert [len(results) for results in threaded] == [4]
    assert session.fits["run"] == 5
    np.testing.assert_array_equal(scores, alone(session, ask))
    assert len(threaded) == 1


def test_a_warning_in_a_thread_is_raised_for_its_own_fold(threaded):
    X, y = np.array([["a"], ["b"]] * 20 + [["rare"]]), np.arange(41) % 2
    encoder = preprocessing.OneHotEncoder(handle_unknown="warn")
    evaluation = prepare(make_pipeline(encoder, LogisticRegression()), X, y, {"cv": KFold(4)})
    with warnings.catch_warnings(action="error"):
        evaluation.scores(train=True)
    with pytest.warns(UserWarning, match="unknown categories"):
        evaluation.scores()
    assert threaded == [None]
    warned = [bool(run.responses["test", "predict"].caught) for run in evaluation.runs]
    assert warned == [False, False, False, True]


def test_draws_from_the_global_generator_are_not_left_to_threads(session, threaded, monkeypatch):
    monkeypatch.setattr("pytest_modelcheck.fitting.seeds._unseeded", lambda member: False)

    def ask():
        return evaluate(DummyClassifier(strategy="uniform"), *cancer()).scores(train=True)

    scores = ask()
    assert threaded == [None]
    np.testing.assert_array_equal(scores, alone(session, ask))


def test_a_slow_fit_stores_the_held_out_responses_for_a_later_run(session, tmp_path, monkeypatch):
    session.cache_dir = lambda: tmp_path
    real = execution._Execution._fit

    def slow(self):
        found = real(self)
        self.seconds["fit"] += 1000
        return found

    monkeypatch.setattr(execution._Execution, "_fit", slow)
    evaluate(GaussianNB(), *cancer(), cv=3)
    session.runtime = None
    assert evaluate(GaussianNB(), *cancer(), cv=3).scores("roc_auc").min() > 0.9
    assert session.fits["run"] == 3
