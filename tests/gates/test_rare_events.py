"""With no scoring, a classifier's scores and its decisions are both guarded, at any threshold."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from pytest_modelcheck import (
    assert_better_than,
    assert_healthy,
    assert_not_worse_than,
    assert_slices,
    evaluate,
    evaluate_predictions,
)

from support import failure, refused

rng = np.random.default_rng(1)
X = pd.DataFrame(rng.normal(size=(6000, 3)), columns=["debt", "income", "age"])
RISK = 1 / (1 + np.exp(3 - X["debt"].to_numpy()))
y = rng.random(6000) < RISK


def cut(threshold, scores=RISK):
    return evaluate_predictions(y, y_score=scores, decision_threshold=threshold, X=X)


@pytest.mark.parametrize("threshold", [None, 0.02, 0.07, 0.3])
def test_the_true_model_is_healthy(threshold):
    assert_healthy(LogisticRegression(), X, y, decision_threshold=threshold)


def test_class_weights_and_bare_labels_make_no_weak_segment():
    assert_slices(LogisticRegression(class_weight="balanced"), X, y)
    assert_slices(evaluate_predictions(y, y_pred=RISK > 0.07, X=X))


def test_decisions_that_are_broken_in_one_segment_fail_beside_sound_scores():
    said = (RISK > 0.07) ^ (X["age"] > 0.7)
    result = failure(assert_slices, evaluate_predictions(y, y_pred=said, y_score=RISK, X=X))
    assert "age" in result.headline


@pytest.mark.parametrize("labels", [{"decision_threshold": 0.99}, {"y_pred": RISK < 0.07}])
def test_useless_decisions_are_not_healthy(labels):
    result = failure(assert_healthy, evaluate_predictions(y, y_score=RISK, **labels))
    assert "balanced_accuracy of the predicted labels" in result.message


def test_a_model_that_never_reaches_one_half_gets_a_note():
    result = assert_healthy(evaluate_predictions(y, y_score=RISK / 3, y_pred=RISK > 2))
    assert any("decision_threshold" in note for part in result.parts for note in part.notes)


@pytest.mark.parametrize("options", [{}, {"tolerance": 0}, {"tolerance": 0.02}])
def test_flagging_nobody_is_a_regression(gate, options):
    gate(cut(0.07), update=True)
    assert gate(cut(0.07), **options).passed
    for result in (
        gate(cut(0.99), **options),
        failure(assert_not_worse_than, cut(0.99), cut(0.07), **options),
        failure(assert_better_than, cut(0.99), cut(0.07)),
    ):
        assert (result.passed, result.metric) == (False, "balanced_accuracy")


def test_scores_are_guarded_with_even_classes_too(gate):
    even = X["debt"] + X["age"] > 0
    scores = X["debt"].to_numpy()
    gate(evaluate_predictions(even, y_pred=scores > 0, y_score=scores), update=True)
    assert gate(evaluate_predictions(even, y_pred=scores > 0, y_score=-scores)).metric == "roc_auc"


def test_a_guard_that_can_no_longer_be_scored_is_red_until_an_update(gate):
    gate(cut(0.07), update=True)
    labels = evaluate_predictions(y, y_pred=RISK >= 0.07, X=X)
    assert "guards roc_auc too" in gate(labels).headline
    gate(labels, update=True)
    kept = json.loads(gate.path.read_text())["baselines"]["test_a"]
    assert (gate(labels).passed, list(kept)) == (
        True,
        ["accuracy", "balanced_accuracy beside accuracy"],
    )


def test_fixing_the_last_examples_of_one_class_is_no_collapse():
    before = evaluate_predictions(["spam"] * 80, y_pred=["ham"] + ["spam"] * 79)
    assert_not_worse_than(evaluate_predictions(["spam"] * 80, y_pred=["spam"] * 80), before)


def test_a_gap_needs_two_segments_in_each_named_column():
    run = evaluate(LogisticRegression(), X, y, decision_threshold=0.07)
    by = {"old": X["age"] > 0, "defaulted": y}
    with refused("defaulted has no two segments"):
        assert_slices(run, by=by, scoring="recall", max_gap=0.9)
