"""Two ways to the same predictions."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from pytest_modelcheck import (
    assert_invariant,
    assert_same_predictions,
    evaluate,
    evaluate_predictions,
)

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
        "shape": (MODEL.predict, MODEL.predict_proba, X),
        "one output for each": (MODEL, lambda X: [1], X),
    }.items():
        with refused(cause):
            assert_same_predictions(*arguments)


def test_tables_records_and_ragged_rows():
    def records(X, factor=1):
        return [{"size": area * factor, "word": "large"} for area in X["worst area"]]

    def spans(X, shift=0):
        return [list(range(shift, int(radius))) for radius in X["mean radius"]]

    assert assert_same_predictions(records, lambda X: records(X, 1 + 1e-7), X).passed
    assert failure(assert_same_predictions, records, lambda X: records(X, 2), X).value == 1
    assert assert_same_predictions(spans, spans, X).passed
    failure(assert_same_predictions, spans, lambda X: spans(X, 1), X)
    two = X.columns[:2]
    failure(
        assert_same_predictions, lambda X: X[two], lambda X: X[two].set_axis(two[::-1], axis=1), X
    )


def test_native_boosters():
    xgboost, rows = pytest.importorskip("xgboost"), X.to_numpy()
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(rows, y), 3)
    assert assert_same_predictions(booster, booster.inplace_predict, rows).passed
    failure(assert_invariant, booster, rows, change=lambda X: 2 * X)
    with refused("labels, and the other fractions"):
        assert_same_predictions(MODEL, lambda X: MODEL.predict_proba(X)[:, 1], X)
