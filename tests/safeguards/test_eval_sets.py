from functools import partial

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


def train(X, y, **bound):
    return GaussianNB().fit(X, y)


MIXED = X.sample(100, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        partial(train, validation=(X, y)),
        partial(train, eval_set=[(MIXED.to_numpy(), y[MIXED.index].tolist())]),
        partial(train, X_val=MIXED.to_numpy(), y_val=y[MIXED.index].to_numpy()),
        partial(train, watched={"X": X[400:], "y": y[400:]}),
        partial(train, table=MIXED.join(y)),
        partial(lambda watched, X, y: train(X, y), (X, y)),
        lambda X, y, watched=(X, y): train(X, y),
    ],
)
def test_nor_can_they_be_bound_to_a_function(model):
    with refused(r"The argument .* of .*\(\) holds \d+ rows that are also scored"):
        evaluate(model, X, y)


def test_a_function_may_have_a_lookup_table_and_rows_of_its_own():
    model = partial(train, lookup=X[:400], sizes=X.iloc[:400, 0], validation=(X[400:], y[400:]))
    assert evaluate(model, X[:400], y[:400], cv=2).scores().min() > 0.8
