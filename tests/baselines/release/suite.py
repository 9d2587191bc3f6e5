"""The tests from which release 0.1.0 recorded `baseline.json` and wrote `report.json`.

Never regenerate those files: they stand for the ones that users have.
"""

import os

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pytest_modelcheck import assert_no_regression, evaluate_predictions

WORSE = "WORSE" in os.environ
X, y = load_breast_cancer(return_X_y=True)
ROW = np.arange(len(y))
bayes = GaussianNB(var_smoothing=99 if WORSE else 1e-9)
ridge = Ridge(alpha=1e6 if WORSE else 0.1)
URL = "db://me:opensesame@db.invalid"


def check(**options):
    assert_no_regression(bayes, X, y, **options)


def test_plain():
    check()


def test_grouped():
    check(groups=ROW // 3)


def test_weighted():
    check(sample_weight=1 + ROW % 3)


def test_time_series():
    assert_no_regression(ridge, *load_diabetes(return_X_y=True), cv=TimeSeriesSplit(5))


def test_holdout():
    check(cv=0.5, scoring="f1")


def test_prefit():
    fitted = GaussianNB(**bayes.get_params()).fit(X[::2], y[::2])
    assert_no_regression(fitted, X[1::2], y[1::2], cv="prefit")


def test_given_predictions():
    guess = y ^ (ROW % (3 if WORSE else 20) == 0)
    assert_no_regression(evaluate_predictions(y, y_pred=guess), scoring="f1")


def test_scorer():
    check(scoring=make_scorer(fbeta_score, beta=0.5))


def test_segments():
    check(by={"ward": np.array(["east", "west"])[ROW % 2], "texture": X[:, 1]})


def test_segment_of_one_class():
    check(by={"size": np.where(X[:, 0] > 18, "large", "small")}, scoring="f1")


def test_encoder():
    towns = np.array(["Quahog", "Twin Peaks"])
    model = make_pipeline(OneHotEncoder(categories=[towns.tolist()]), ridge)
    assert_no_regression(model, towns[y][:, None], y + ROW % 5 / 10)


@pytest.mark.parametrize("url", [URL])
def test_parameter(url):
    check()


@pytest.fixture(params=[{"cv": 3}], ids=["three"])
def narrow(request):
    check(**request.param)


@pytest.fixture(scope="class", params=[3, 4])
def by_value(request):
    check(cv=request.param)


@pytest.fixture(scope="module", params=[{"cv": 3}, {"cv": 4}], ids=["three", "four"])
def by_id(request):
    check(**request.param)


@pytest.fixture(scope="module", params=[{"cv": 3}, {"cv": 4}])
def by_position(request):
    yield
    check(**request.param)


@pytest.fixture(scope="package", params=[pytest.param(URL, id="prod")])
def by_param(request):
    check()


@pytest.fixture(scope="session", params=[URL])
def database(request):
    pass


@pytest.fixture(scope="session")
def everywhere(database):
    check()


class TestFixtures:
    def test_class(self, by_value):
        pass


def test_function(narrow):
    pass


def test_module(by_id):
    pass


def test_teardown(by_position):
    pass


def test_package(by_param):
    pass


def test_session(everywhere):
    pass
