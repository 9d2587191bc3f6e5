import time

from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import (
    assert_deployable,
    evaluate_predictions,
)

from support import cancer, failure, load, refused

X, y = load("diabetes", frame=True)


class Forgetful(Ridge):
    def __getstate__(self):
        return {**self.__dict__, "intercept_": 0.0}


class Slow(Ridge):
    def predict(self, X):
        time.sleep(0.02)
        return super().predict(X)


def test_deployable():
    size = assert_deployable(Ridge(), X, y, max_bytes=10**6, max_latency=30).details["bytes"]
    assert "size in bytes" in failure(assert_deployable, Ridge(), X, y, max_bytes=size - 1).headline
    assert failure(assert_deployable, Slow(), X, y, max_latency=0.001).details["latency"] >= 0.02
    local = make_pipeline(FunctionTransformer(lambda X: X), Ridge())
    assert "does not survive pickling" in failure(assert_deployable, local, X, y).headline
    assert "loses state" in failure(assert_deployable, Forgetful(), X, y).message
    failure(assert_deployable, Forgetful().fit(X, y), X, y, cv="prefit")
    with refused("needs the model itself"):
        assert_deployable(evaluate_predictions(y, y_pred=y))


def test_latency_alone_needs_no_pickle_and_advice_fits_the_model():
    X, y = cancer()
    model = make_pipeline(FunctionTransformer(lambda X: X), GaussianNB())
    assert assert_deployable(model, X, y, max_latency=1).passed
    assert "trees" not in failure(assert_deployable, model, X, y, max_latency=1e-9).message
    assert (
        "trees" in failure(assert_deployable, DecisionTreeClassifier(), X, y, max_bytes=9).message
    )
