"""The task follows from task=, the model, the metric and the values, in that order."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import cross_val_score
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import (
    assert_cv_score,
    assert_metrics,
    assert_not_worse_than,
    evaluate,
    evaluate_predictions,
)

from support import failure, load, refused

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 2))
VISITS = rng.poisson(np.exp(X[:, 0] + 1))


class Silent:
    """Says nothing of what it is."""

    def __init__(self, make, rounds=False):
        self.make, self.rounds = make, rounds

    def fit(self, X, y):
        self.inner_ = self.make().fit(X, y)
        return self

    def predict(self, X):
        said = self.inner_.predict(X)
        return said.round() if self.rounds else said


@pytest.mark.parametrize("classes", [3, 40, 400])
def test_whole_numbers_are_classes_however_many(classes):
    truth = np.arange(800) % classes
    run = evaluate_predictions(truth, y_pred=(truth + 1) % classes)
    result = failure(assert_cv_score, run, at_least=0.5)
    assert (result.metric, result.value) == ("accuracy", 0)
    assert any('task="regression"' in note for note in result.notes) == (classes > 20)


@pytest.mark.parametrize(
    "scoring", ["mae", make_scorer(mean_absolute_error, greater_is_better=False)]
)
def test_a_metric_of_regression_makes_them_quantities(scoring):
    run = evaluate_predictions(VISITS, y_pred=VISITS + 100)
    assert abs(run.scores(scoring)) == [100]
    assert run.scores() == [0]
    assert evaluate_predictions(VISITS, y_pred=VISITS + 1, task="regression").scores() > 0.9


def test_a_silent_model_is_known_by_its_predictions():
    assert assert_cv_score(Silent(Ridge), X, VISITS, 0.3).metric == "r2"
    assert assert_cv_score(Silent(GaussianNB), *load("iris"), 0.9).metric == "accuracy"
    rounded = Silent(Ridge, rounds=True)
    assert assert_cv_score(rounded, X, VISITS, 0.3, task="regression").metric == "r2"
    assert evaluate(rounded, X, VISITS, cv=3).scores("mae").max() < 4


def test_a_side_that_rounds_is_still_compared():
    exact, rounded = (evaluate_predictions(VISITS, y_pred=VISITS + off) for off in (0.1, 3))
    assert failure(assert_not_worse_than, rounded, exact).metric == "r2"


def test_what_a_wrong_guess_could_cause_names_the_keyword():
    with refused('task="regression"'):
        evaluate(Silent(Ridge), X, X[:, 0] > 0)
    with refused('task="regression"'):
        evaluate_predictions([0, 1, 1], y_pred=[0.2, 0.7, 0.9])
    with refused("task='sorting' is not known"):
        evaluate(Ridge(), X, VISITS, task="sorting")


def test_y_as_warehouses_hand_it_over():
    price = pd.Series([Decimal(int(cents)) / 100 for cents in 1000 + 300 * X[:, 0]])
    assert evaluate(Ridge(), X, price, cv=3).scores().min() > 0.99
    flags = pd.Series(X[:, 0] > 0, dtype=object)
    assert evaluate(GaussianNB(), X, flags, cv=3).scores().min() > 0.9
    model, column = MultiOutputRegressor(Ridge()), X[:, :1]
    expected = cross_val_score(model, X, column, cv=3)
    assert evaluate(model, X, column, cv=3).scores() == pytest.approx(expected)


def test_outputs_are_paired_by_name():
    truth = pd.DataFrame(X * [1, 50], columns=["near", "far"])
    assert evaluate_predictions(truth, y_pred=truth[["far", "near"]]).scores() == [1]
    tags = (truth > 0).astype(int)
    assert evaluate_predictions(tags, y_score=truth[["far", "near"]]).scores("roc_auc") == [1]


@pytest.mark.parametrize("truth", [VISITS, VISITS % 2])
def test_the_users_own_metric_gets_the_real_predictions(truth):
    said = truth + np.resize([0, 500, -40], len(truth))
    run = evaluate_predictions(truth, y_pred=said)
    own = make_scorer(lambda truth, said: np.abs(truth - said).mean())
    assert run.scores(own) == run.scores("mae") == [180]
    assert run.predictions()["prediction"].tolist() == said.tolist()
    assert_metrics(run, at_least={"accuracy": 0.3}, at_most={"mae": 180})
