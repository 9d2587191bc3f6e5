"""What is shared within one run, and what never is."""

import pickle
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, _classes

from pytest_modelcheck import (
    assert_auc_at_least,
    assert_cv_score,
    assert_no_overfit_gap,
    assert_search_score,
    evaluate,
)
from pytest_modelcheck.tasks import dataset

from support import cancer, logistic, refused

X, y = cancer()
calls = Counter()


class Counting(GaussianNB):
    def fit(self, X, y):
        calls["fit"] += 1
        return super().fit(X, y)

    def predict(self, X):
        calls["rows predicted"] += len(X)
        return super().predict(X)


class Passing(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        calls["fit"] += 1
        return self

    def transform(self, X):
        return X


@pytest.fixture(autouse=True)
def _reset():
    calls.clear()


def three_gates(*subject):
    assert_cv_score(*subject, at_least=0.9)
    assert_no_overfit_gap(*subject, max_gap=0.1)
    assert_auc_at_least(*subject, threshold=0.9)


def test_equal_models_and_data_share_their_fits(session):
    three_gates(logistic(), X, y)
    three_gates(logistic(), np.asfortranarray(X), y.tolist())
    assert (session.fits["run"], session.fits["reused"]) == (10, 50)


def test_a_custom_estimator_runs_again_for_each_evaluation(session):
    three_gates(Counting(), X, y)
    assert calls["fit"] == 30
    rerun, shared = sorted(session.remarks)
    assert rerun.startswith("Counting is fitted in every run: Counting is user code. To reuse")
    assert "call evaluate(...) once in a fixture" in shared


def test_an_evaluation_shares_a_custom_estimator_and_is_lazy():
    evaluation = evaluate(Counting(), X, y)
    assert calls == {"fit": 10, "rows predicted": 569}
    three_gates(evaluation)
    assert calls == {"fit": 10, "rows predicted": 5690}


def test_library_steps_after_user_code_are_shared(session):
    three_gates(make_pipeline(Passing(), GaussianNB()), X, y)
    assert (calls["fit"], session.fits["run"]) == (30, 10)


def test_a_search_fits_its_first_steps_once_a_fold():
    grid = {"gaussiannb__var_smoothing": [1e-9, 1e-6, 1e-3]}
    assert_search_score(GridSearchCV(make_pipeline(Passing(), GaussianNB()), grid, cv=4), X, y, 0.8)
    assert calls["fit"] == 4


@pytest.mark.parametrize("first", ["passthrough", Passing()])
def test_models_over_the_memory_budget_are_not_held_or_refitted(session, first):
    session.settings = replace(session.settings, memory=1_600_000)
    model = make_pipeline(first, RandomForestClassifier(40))
    evaluation = evaluate(model, X, y, cv=10)
    assert session.runtime.stores.chains.used < 100_000
    assert_auc_at_least(evaluation, threshold=0.9)
    assert session.fits["run"] == 10


def test_unseeded_models_get_the_seed_plus_the_fold():
    model = BaggingClassifier(DecisionTreeClassifier(), n_estimators=2)
    before = pickle.dumps(model)
    seeds = evaluate(model, X, y, cv=3).scores(
        lambda m, X, y: m.random_state + m.estimator.random_state
    )
    assert list(seeds) == [0, 2, 4]
    assert pickle.dumps(model) == before
    explicit = DecisionTreeClassifier(random_state=7)
    assert list(evaluate(explicit, X, y, cv=2).scores(lambda m, X, y: m.random_state)) == [7, 7]
    search = GridSearchCV(GaussianNB(), {}, cv=StratifiedKFold(2, shuffle=True))
    assert list(evaluate(search, X, y, cv=2).scores(lambda m, X, y: m.cv.random_state)) == [0, 1]


def test_global_generators_are_seeded_and_restored():
    jitter = FunctionTransformer(lambda X: X + np.random.normal(size=X.shape) * random.random())
    found = []
    for seed in (1, 2):
        np.random.seed(seed)
        random.seed(seed)
        found.append(evaluate(make_pipeline(jitter, GaussianNB()), X, y, cv=3).scores("log_loss"))
        assert np.random.random() == np.random.RandomState(seed).random()
        assert random.random() == random.Random(seed).random()
    np.testing.assert_array_equal(*found)


def test_a_step_that_writes_into_its_input_harms_nothing():
    data = X.copy()
    model = make_pipeline(StandardScaler(with_std=False), StandardScaler(copy=False), GaussianNB())
    grid = {"standardscaler-2__with_std": [True, False], "gaussiannb__var_smoothing": [1e-3, 1e-1]}
    search = GridSearchCV(model, grid, cv=3, scoring="neg_log_loss")
    found = assert_search_score(search, data, y, -5).details
    assert found["best_score"] == pytest.approx(search.fit(X.copy(), y).best_score_)
    fitted = make_pipeline(StandardScaler(copy=False), GaussianNB()).fit(X.copy(), y)
    assert_cv_score(fitted, data, y, 0.9, cv="prefit")
    np.testing.assert_array_equal(data, X)


def test_a_stateful_fit_parameter_is_copied_for_each_fold():
    class Logging(GaussianNB):
        def fit(self, X, y, log):
            assert log == []
            log.append("fitted")
            return super().fit(X, y)

    log = []
    evaluate(Logging(), X, y, params={"log": log})
    assert log == []


def test_changes_after_evaluate_do_not_reach_lazy_responses():
    data, model = X.copy(), logistic()
    evaluation = evaluate(model, data, y, cv=3)
    data[:] = 0
    model.set_params(logisticregression__fit_intercept=False)
    expected = cross_val_score(logistic(), X, y, cv=3, scoring="neg_log_loss")
    np.testing.assert_allclose(evaluation.scores("neg_log_loss"), expected)


def test_large_data_is_watched_instead_of_copied(monkeypatch):
    monkeypatch.setattr(dataset, "_SNAPSHOT_BYTES", 0)
    data = X.copy()
    evaluation = evaluate(logistic(), data, y, cv=3)
    data[0, 0] += 1
    with refused("changed in place"):
        evaluation.scores(train=True)
    with refused("changed in place"):  # the search for copied rows is stored too
        assert_cv_score(evaluation, at_least=0.9)


def test_a_patch_after_evaluate_is_not_stored_under_the_old_key(monkeypatch):
    evaluation = evaluate(logistic(), X, y, cv=3)
    with monkeypatch.context() as patch:
        patch.setattr(LogisticRegression, "decision_function", lambda self, X: np.zeros(len(X)))
        assert list(evaluation.scores("roc_auc")) == [0.5] * 3
    assert evaluate(logistic(), X, y, cv=3).scores("roc_auc").min() > 0.98


def test_a_constant_replaced_after_evaluate_is_not_stored_under_the_old_key(monkeypatch):
    evaluation = evaluate(DecisionTreeClassifier(max_depth=2), X, y, cv=3)
    with monkeypatch.context() as patch:
        patch.setitem(_classes.CRITERIA_CLF, "gini", _classes.CRITERIA_CLF["entropy"])
        patched = evaluation.variant(seed=1).scores()
    assert list(evaluation.variant(seed=1).scores()) != list(patched)
