"""What is judged is what was handed in, and its copies start from nothing."""

import time

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import (
    assert_cv_score,
    assert_learning_curve,
    assert_nested_cv_score,
    assert_no_overfit_gap,
    assert_search_score,
)

from support import cancer, failure, noise, refused

X, y = cancer()
SEARCH = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1e-8]}, cv=3)


@pytest.mark.parametrize(
    ("gate", "model"),
    [
        (assert_cv_score, GaussianNB()),
        (assert_learning_curve, GaussianNB()),
        (assert_search_score, SEARCH),
        (assert_nested_cv_score, SEARCH),
    ],
)
def test_a_fitted_model_must_meet_the_limit_too(gate, model):
    gate(model.fit(X, y), X, y, at_least=0.9)
    assert "as it is" in failure(gate, model.fit(X, 1 - y), X, y, at_least=0.9).headline


def test_explicit_folds_judge_copies():
    assert assert_cv_score(GaussianNB().fit(X, 1 - y), X, y, 0.9, cv=3).passed


class Cutting(GaussianNB):
    cut = 0.5

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > self.cut).astype(int)


def test_what_was_set_on_an_instance_is_not_dropped():
    model, inner = Cutting(), GaussianNB()
    model.cut, inner.predict = 2, np.zeros_like
    with refused("Cutting .* would not have its cut"):
        assert_cv_score(model, X, y, 0.9)
    with refused("GaussianNB .* would not have its predict"):
        assert_cv_score(VotingClassifier([("inner", inner)]), X, y, 0.9, cv=3)


class Memory:
    """It goes on from what it knows, and has no get_params."""

    def __init__(self, start=None):
        self.known = {} if start is None else start

    def fit(self, X, y):
        self.known.update(zip(map(bytes, X), y, strict=True))
        return self

    def predict(self, X):
        return np.array([self.known.get(bytes(row), int(row[0] > 15)) for row in X])


class RandomStart(Memory):
    def __init__(self):
        self.known = {np.random.default_rng().bytes(8): 0}


class Holder(ClassifierMixin, BaseEstimator):
    def __init__(self, memory, names=("a",)):
        self.memory, self.names = memory, names

    def fit(self, X, y):
        self.trained = self.memory.update(zip(map(bytes, X), y, strict=True))
        return self

    def predict(self, X):
        return Memory(self.memory).predict(X)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("make", [Memory, RandomStart, lambda: Holder({})])
def test_state_that_survives_the_copy_is_refused(make, cv):
    X, y = noise()
    failure(assert_cv_score, make(), X, y, 0.9, cv=cv)
    with refused("its copies keep state"):
        assert_cv_score(make().fit(X, y), X, y, 0.9, cv=cv)


def test_what_fit_leaves_alone_or_was_learned_elsewhere_is_legal():
    class Rule(Memory):
        def fit(self, X, y):
            self.ready_ = True
            return self

    assert_cv_score(Holder({b"elsewhere": 1}), X, y, 0.8)
    assert_cv_score(Rule({b"elsewhere": 1}).fit(X, y), X, y, 0.8)
    assert_cv_score(Memory(), X, y, 0.8)


class Forwarding:
    """Builds its parts in __init__, and every fit starts afresh."""

    def __init__(self, smoothing=1e-9):
        self.inner, self.made, self.losses_ = GaussianNB(var_smoothing=smoothing), time.time(), []

    def fit(self, X, y):
        self.inner.fit(X, y)
        return self

    def predict(self, X):
        return self.inner.predict(X)


class Tagged(Forwarding, ClassifierMixin, BaseEstimator):
    def __init__(self, lambda_=1):
        self.lambda_, self.coef_ = lambda_, None
        super().__init__()


def test_wrappers_are_fitted_only_once_they_answer():

    assert_no_overfit_gap(Forwarding(1e-8), X, y)
    assert_no_overfit_gap(Tagged(), X, y)
    assert_cv_score(Tagged().fit(X, y), X, y, 0.9)
    assert_cv_score(Tagged().fit(X, 1 - y), X, y, 0.9, cv=3)
    assert "as it is" in failure(assert_cv_score, Tagged().fit(X, 1 - y), X, y, 0.9).headline


def test_keywords_that_a_copy_does_not_get():
    class Loose(Cutting):
        def __init__(self, **settings):
            super().__init__()
            self.settings = settings

        def get_params(self, deep=True):
            return {}

    with refused("would not have its settings"):
        assert_cv_score(Loose(cut=2), X, y, 0.9)


def test_a_trained_parameter_with_no_sign_of_a_fit():
    X, y = noise()
    with refused("copies keep state"):
        assert_cv_score(Holder(dict(zip(map(bytes, X), y, strict=True))), X, y, 0.9)
