"""On the same rows, turning right predictions into wrong ones never turns a missed floor green."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, make_scorer, recall_score

from pytest_modelcheck import (
    GateFailure,
    GateUsageError,
    assert_confusion,
    assert_cv_score,
    assert_slices,
    evaluate_predictions,
)

SEGMENTS = np.repeat(list("abc"), 40)
ANY_CLASSES = [
    *("accuracy", "balanced_accuracy", "recall_macro", "f1_macro", "f1_weighted"),
    make_scorer(recall_score, average="macro"),
]
TWO_CLASSES = ["recall", "precision", "f1", "specificity", "roc_auc", make_scorer(f1_score)]
FLOORS = st.sampled_from([0.3, 0.6, 0.8, 0.95])


@st.composite
def harms(draw):
    """The truth, predictions, and the same with more mistakes. A segment may lack some classes."""
    classes, rng = draw(st.integers(2, 3)), np.random.default_rng(draw(st.integers(0, 999)))
    some = st.lists(st.integers(0, classes - 1), min_size=1, unique=True)
    truth = np.r_[np.arange(40) % classes, np.resize(draw(some), 40), np.resize(draw(some), 40)]
    wrong = (truth + rng.integers(1, classes, len(truth))) % classes
    shares = st.lists(st.sampled_from([0, 0, 0.1, 0.5, 1]), min_size=3, max_size=3)
    first, more = (rng.random(len(truth)) < np.repeat(draw(shares), 40) for _ in range(2))
    weights = draw(st.sampled_from([None, rng.integers(0, 20, len(truth))]))
    guesses = np.where(first, wrong, truth), np.where(first | more, wrong, truth)
    return truth, guesses, weights


def green(gate, truth, guess, weights, **limits):
    scores = np.eye(truth.max() + 1)[guess]
    run = evaluate_predictions(truth, y_pred=guess, y_score=scores, sample_weight=weights)
    try:
        return gate(run, **limits).passed
    except GateFailure, GateUsageError:
        return False


def check(gate, harm, **limits):
    truth, guesses, weights = harm
    before, after = (green(gate, truth, guess, weights, **limits) for guess in guesses)
    assert before or not after
    assert green(gate, truth, truth, weights, **limits)
    return after


@given(harms(), FLOORS)
def test_accuracy(harm, floor):
    check(assert_cv_score, harm, scoring="accuracy", at_least=floor)


@given(harms(), FLOORS, st.integers(0, 1))
def test_the_recall_of_a_class(harm, floor, label):
    check(assert_confusion, harm, min_class_recall={label: floor})


@settings(max_examples=300)
@given(harms(), FLOORS, st.data())
def test_a_named_segment(harm, floor, data):
    truth, (_, guess), _ = harm
    scoring = data.draw(st.sampled_from(ANY_CLASSES + TWO_CLASSES * int(truth.max() == 1)))
    passed = check(assert_slices, harm, by=SEGMENTS, scoring=scoring, at_least=floor, min_rows=20)
    # The end of that road: a segment in which every prediction is wrong.
    assert not (passed and (truth != guess).reshape(3, -1).all(axis=1).any())
