"""What gates ask of fitted models is stored, and changes no result."""

import warnings

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from pytest_modelcheck import assert_invariant, assert_monotonic, evaluate
from pytest_modelcheck.core.session import Session, activate

from support import cancer, failure, logistic

X, y = cancer()
X, y = X[:120, :4], y[:120]


@pytest.fixture
def later(tmp_path):
    """Calls a function in a run of its own, and returns its result and the number of fits."""

    def later(function, *arguments, **keywords):
        with activate(Session(cache_dir=lambda: tmp_path)) as run:
            return function(*arguments, **keywords), run.fits["run"]

    return later


class Own(GaussianNB):
    pass


def test_a_scorer_always_gets_the_real_model(later):
    def scorer(model, X, y):
        return model.score(X, y) + model[-1].coef_.sum()

    expected = cross_val_score(logistic(), X, y, cv=3, scoring=scorer).tolist()
    for _ in range(2):
        scores = later(lambda: evaluate(logistic(), X, y, cv=3).scores(scorer).tolist())
        assert scores == (expected, 3)


@pytest.mark.parametrize(
    ("model", "options", "fits"),
    [
        (GaussianNB(), {}, 0),
        (DummyClassifier(strategy="stratified", random_state=np.random.RandomState(0)), {}, 0),
        (make_pipeline(StandardScaler(copy=False), GaussianNB()), {}, 0),
        (Own(), {}, 3),
        (Own(), {"depends_on": []}, 0),
        (make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()), {}, 3),
        (make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()), {"depends_on": []}, 0),
    ],
)
@pytest.mark.parametrize(
    ("gate", "keywords"),
    [
        (assert_invariant, {"change": lambda X: X * 1.2}),
        (assert_monotonic, {"feature": 0, "increasing": False}),
    ],
)
def test_behaviour_gates_fail_alike_without_their_fits(later, model, options, fits, gate, keywords):
    runs = [later(failure, gate, model, X, y, cv=3, **keywords, **options) for _ in "12"]
    (cold, _), (warm, made) = runs
    assert (warm.value, warm.details, made) == (cold.value, cold.details, fits)


def test_a_model_with_state_answers_a_new_question_as_if_nothing_were_stored(later):
    model = DummyClassifier(strategy="uniform", random_state=np.random.RandomState(0))
    fresh = failure(assert_invariant, model, X, y, change=lambda X: X + 2, cv=3)
    later(failure, assert_invariant, model, X, y, change=lambda X: X + 1, cv=3)
    found, fits = later(failure, assert_invariant, model, X, y, change=lambda X: X + 2, cv=3)
    assert (found.details, fits) == (fresh.details, 3)


def test_a_fits_warning_comes_with_its_answers(later):
    model = LogisticRegression(max_iter=1)
    for fits in (3, 0):
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            assert later(assert_invariant, model, X, y, change=lambda X: X + 1e-9, cv=3)[1] == fits
        assert "ConvergenceWarning" in {warning.category.__name__ for warning in raised}


def test_another_change_is_not_served_from_the_store(later):
    assert later(assert_invariant, GaussianNB(), X, y, change=lambda X: X + 1e-9, cv=3)[1] == 3
    _, fits = later(failure, assert_invariant, GaussianNB(), X, y, change=lambda X: X * 2, cv=3)
    assert fits == 3
