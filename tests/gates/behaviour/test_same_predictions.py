"""Two ways to the same predictions."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from pytest_modelcheck import assert_same_predictions, evaluate, evaluate_predictions

from support import cancer, failure, logistic, refused

X, y = cancer(frame=True)
MODEL = logistic().fit(X[:300], y[:300])


@pytest.mark.parametrize("f", [MODEL.predict_proba, Ridge().fit(X, y).predict])
def test_single_precision_is_allowed_for_and_no_more(f):
    assert assert_same_predictions(f, lambda X: f(X.astype("float32")), X).passed
    failure(assert_same_predictions, f, lambda X: f(X) * 1.001, X)
    assert assert_same_predictions(f, lambda X: f(X) * 1.001, X, tolerance=0.01).passed


def test_scores_count_though_the_labels_agree():
    other = logistic().fit(X[:300], y[:300])
    other[-1].intercept_ += 0.001
    found = failure(assert_same_predictions, MODEL, other, X).details["outputs"]
    assert found["labels"] == 0 < found["scores"]


def test_flipped_labels_are_counted_whatever_the_tolerance():
    def serve(X):
        return MODEL.predict(X) ^ (np.arange(len(X)) < 3)

    assert failure(assert_same_predictions, MODEL, serve, X, tolerance=2).details["rows"] == [
        0,
        1,
        2,
    ]
    assert assert_same_predictions(MODEL, serve, X, max_changed=0.01).passed


@pytest.mark.parametrize("output", [np.nan, np.inf, None])
def test_a_missing_prediction_equals_none(output):
    def model(X):
        return [output] * len(X)

    assert failure(assert_same_predictions, model, model, X).value == 1


def test_a_model_against_itself():
    def noisy(X):
        return np.random.default_rng().random(len(X))

    failure(assert_same_predictions, noisy, noisy, X)


def test_evaluations_pair_by_id_and_name_the_columns():
    def run(table):
        return evaluate(MODEL, table, "y", ids="id", cv="prefit")

    table = X.assign(id=[f"p{i}" for i in range(len(X))], y=y)[300:]
    served = table.sample(frac=1, random_state=0)
    assert assert_same_predictions(run(table), run(served)).passed
    served.loc[range(300, 310), "mean texture"] = 0
    result = failure(assert_same_predictions, run(table), run(served))
    assert (result.details["changed_columns"], "id p30" in result.message) == (
        ["mean texture"],
        True,
    )
    with refused("different ids"):
        assert_same_predictions(run(table), run(served[1:]))


def test_bad_input():
    labels, scores = evaluate_predictions(y, y_pred=y), evaluate_predictions(y, y_score=y * 0.9)
    for cause, arguments in {
        "no kind of output in common": (labels, scores),
        "different rows": (labels, evaluate_predictions(y[1:], y_pred=y[1:])),
        "two Evaluations and no X": (MODEL, labels, X),
        "not fitted": (MODEL, logistic(), X),
        "shape": (MODEL, MODEL.predict_proba, X),
        "one output for each": (MODEL, lambda X: [1], X),
    }.items():
        with refused(cause):
            assert_same_predictions(*arguments)
