"""What gates and scorers ask of fitted models is stored, and changes no score."""

import sys
import time
import warnings

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from pytest_modelcheck import assert_cv_score, assert_invariant, assert_monotonic, evaluate
from pytest_modelcheck.core.session import Session, Settings, activate
from pytest_modelcheck.reuse import trial

from support import cancer, failure, logistic

X, y = cancer()
X, y = X[:120, :4], y[:120]


@pytest.fixture
def later(session, tmp_path, monkeypatch):
    """Calls a function in a run of its own, and returns its result and the number of fits."""
    monkeypatch.setattr(trial, "CHEAP_SECONDS", 0)

    def later(function, *arguments, **keywords):
        with activate(Session(Settings(jobs=1), cache_dir=lambda: tmp_path)) as run:
            return function(*arguments, **keywords), run.fits["run"]

    return later


def scores(model, scorer, labels=y):
    return evaluate(model, X, labels, cv=3).scores(scorer).tolist()


class Own(GaussianNB):
    def predict(self, X):
        return super().predict(X + getattr(sys, "_far_out", [0])[0] * (X > 9000))


@pytest.mark.parametrize(
    "scorer",
    [
        lambda model, X, y: model.score(X, y),
        lambda model, X, y: np.mean(model.predict(X) == y),
        lambda model, X, y: model.predict_proba(X * 2)[:, list(model.classes_).index("b")].sum(),
    ],
)
def test_a_scorer_that_only_predicts_needs_no_fit(later, scorer):
    labels = np.array(["a", "b"], object)[y]
    expected = cross_val_score(logistic(), X, labels, cv=3, scoring=scorer).tolist()
    assert [later(scores, logistic(), scorer, labels) for _ in "12"] == [
        (expected, 3),
        (expected, 0),
    ]


def test_the_scorer_itself_always_runs_once_a_fold(later):
    calls = []

    def scorer(model, X, y):
        calls.append(len(X))
        return model.predict_proba(X + (len(calls) > 7))[0, 0] + len(calls)

    found = [later(scores, logistic(), scorer) for _ in "123"]
    assert [fits for _, fits in found] == [3, 0, 2]
    calls.clear()
    for values, _ in found:
        assert values == cross_val_score(logistic(), X, y, cv=3, scoring=scorer).tolist()


def timed(model, X, y):
    began = time.perf_counter()
    model.predict(X)
    return time.perf_counter() - began


@pytest.mark.parametrize(
    "scorer", [timed, lambda m, X, y: m[-1].coef_.sum(), lambda m, X, y: len(type(m).__name__)]
)
def test_a_scorer_that_looks_closer_gets_the_real_model(later, scorer):
    assert [later(scores, logistic(), scorer)[1] for _ in "12"] == [3, 3]


@pytest.mark.parametrize(
    "model",
    [
        DummyClassifier(strategy="uniform", random_state=np.random.RandomState(0)),
        make_pipeline(StandardScaler(copy=False), GaussianNB()),
    ],
)
def test_a_model_with_state_or_one_that_writes_into_its_input(later, model):
    def once(model, X, y):
        return model.predict(X).sum() + X.sum()

    def twice(model, X, y):
        return model.predict(X).sum() + 1000 * model.predict(X).sum() + X.sum()

    for scorer in (once, once, twice, twice):
        expected = cross_val_score(model, X, y, cv=3, scoring=scorer).mean()
        result, _ = later(assert_cv_score, model, X, y, 0, scoring=scorer, cv=3)
        assert result.value == pytest.approx(expected, abs=1e-6)


def test_a_fits_warning_comes_with_its_answers(later):
    def scorer(model, X, y):
        return model.score(X, y)

    for fits in (3, 0):
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            model = LogisticRegression(max_iter=1)
            assert later(assert_cv_score, model, X, y, 0, scoring=scorer, cv=3)[1] == fits
        assert "ConvergenceWarning" in {warning.category.__name__ for warning in raised}


@pytest.mark.parametrize(
    ("model", "fits"),
    [
        (GaussianNB(), 0),
        (Own(), 1),
        (make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()), 1),
    ],
)
@pytest.mark.parametrize(
    ("gate", "keywords"),
    [
        (assert_invariant, {"change": lambda X: X * 1.2}),
        (assert_monotonic, {"feature": 0, "increasing": False}),
    ],
)
def test_behaviour_gates_fail_alike_without_their_fits(later, model, fits, gate, keywords):
    (cold, _), (warm, made) = (later(failure, gate, model, X, y, cv=3, **keywords) for _ in "12")
    assert (warm.value, warm.details, made) == (cold.value, cold.details, fits)


def test_another_change_or_another_answer_to_it_is_not_served_from_the_store(later, monkeypatch):
    far = {"change": lambda X: np.where(np.arange(4) == 1, 10**4, X), "cv": 3, "max_changed": 0.99}
    assert later(assert_invariant, GaussianNB(), X, y, change=lambda X: X + 1e-9, cv=3)[1] == 3
    assert (
        later(failure, assert_invariant, GaussianNB(), X, y, change=lambda X: X * 2, cv=3)[1] == 3
    )
    before = later(assert_invariant, Own(), X, y, **far)[0].value
    monkeypatch.setattr(sys, "_far_out", [20 - 10**4], raising=False)
    result, fits = later(assert_invariant, Own(), X, y, **far)
    assert (result.value < before, fits) == (True, 3)
