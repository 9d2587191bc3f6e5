import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from pytest_modelcheck import evaluate

from support import cancer, refused

X, y = cancer(frame=True)


class Stopping(GaussianNB):
    def fit(self, X, y, **watched):
        return super().fit(X, y)


@pytest.mark.parametrize(
    "params",
    [
        {"eval_set": [(X, y)]},
        {"eval_set": (X[400:].to_numpy(), y[400:].to_numpy())},
        {"X_val": X[::7], "y_val": y[::7].to_numpy()},
    ],
)
def test_scored_rows_cannot_be_watched(params):
    with refused("rows that are also scored"):
        evaluate(Stopping(), X, y, params=params)


def test_in_a_pipeline_the_labels_tell():
    params = {"stopping__eval_set": [(scale(X)[::3], y[::3])]}
    with refused("190 rows that are also scored"):
        evaluate(make_pipeline(StandardScaler(), Stopping()), X, y, params=params)
    params = {"stopping__eval_set": [(scale(X)[300:400], y.to_numpy()[300:400])]}
    with refused("100 rows that are also scored"):
        evaluate(make_pipeline(StandardScaler(), Stopping()), X, y.to_numpy(), params=params)


def test_rows_set_aside_or_never_scored_can():
    params = {"eval_set": [(X[:100], y[:100])]}
    assert evaluate(Stopping(), X[100:], y[100:], params=params).scores().mean() > 0.9
    evaluate(Stopping(), X, y, cv=[(range(100, 400), range(400, 569))], params=params)
