import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import assert_confusion, evaluate_predictions

from support import cancer, failure, load, refused

X, y = cancer()
TRUTH = ["ok"] * 90 + ["fraud"] * 10
GUESS = ["ok"] * 87 + ["fraud"] * 11 + ["ok"] * 2


@pytest.mark.parametrize("data", [cancer(), load("wine")])
def test_the_matrix_is_scikit_learns(data):
    expected = confusion_matrix(data[1], cross_val_predict(GaussianNB(), *data, cv=5))
    found = assert_confusion(GaussianNB(), *data, cv=5, min_class_recall=0.5)
    assert found.details["matrix"] == expected.tolist()


@pytest.mark.parametrize(
    ("limit", "holds", "fails"),
    [
        ("max_false_positives", 3, 2),
        ("max_false_negatives", 2, 1),
        ("max_false_negatives", {"ok": 3}, {"ok": 2}),
        ("min_class_recall", 0.8, 0.81),
        ("min_class_recall", {"ok": 0.96}, {"ok": 0.97}),
        ("min_class_precision", 0.72, 0.73),
    ],
)
def test_each_limit(limit, holds, fails):
    evaluation = evaluate_predictions(TRUTH, y_pred=GUESS, pos_label="fraud")
    assert_confusion(evaluation, **{limit: holds})
    assert failure(assert_confusion, evaluation, **{limit: fails}).sketch == (
        "true \\ predicted  fraud  ok",
        "fraud                 8   2",
        "ok                    3  87",
    )


def test_a_count_applies_to_each_of_several_classes():
    evaluation = evaluate_predictions(list("aaabbbccc"), y_pred=list("aaabbbcaa"))
    assert "for 'c' is 2" in failure(assert_confusion, evaluation, max_false_negatives=1).headline


def test_repeated_folds_count_each_row_once():
    cv = RepeatedStratifiedKFold(n_splits=2, n_repeats=3)
    matrix = assert_confusion(GaussianNB(), X, y, cv=cv, max_false_negatives=40).details["matrix"]
    assert np.sum(matrix) == pytest.approx(569)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({}, "No limit"),
        ({"max_false_positives": 3}, "pos_label"),
        ({"max_false_positives": {"fraud": 0.05}}, "false_positive_rate"),
        ({"max_false_negatives": {"fraud": 10}}, "Nothing could break"),
        ({"min_class_recall": 90}, "at most 1"),
        ({"min_class_recall": {"spam": 0.9}}, "names 'spam'"),
    ],
)
def test_misuse(limits, message):
    with refused(message):
        assert_confusion(evaluate_predictions(TRUTH, y_pred=GUESS), **limits)


def test_a_failure_names_the_rows_of_the_limit_that_broke():
    run = evaluate_predictions(TRUTH, y_pred=GUESS, pos_label="fraud")
    message = failure(assert_confusion, run, max_false_negatives=1, max_false_positives=5).message
    assert "False negatives for 'fraud': rows 98, 99" in message
    assert "False positives for" not in message
    message = failure(assert_confusion, run, min_class_precision={"fraud": 0.9}).message
    assert "False positives for 'fraud': rows 87, 88, 89" in message
