from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, brier_score_loss, log_loss
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import (
    assert_beats_dummy,
    assert_cv_score,
    assert_slices,
    evaluate,
    evaluate_predictions,
)
from pytest_modelcheck.metrics import metric

from support import cancer, failure, load, refused

X, y = cancer(frame=True)
higher, lower = metric(better="higher"), metric(better="lower")


@lower
def mistakes(y_true, y_pred):
    return np.mean(y_true != y_pred)


def test_it_gets_the_labels_and_containers_of_the_user():
    table = X.assign(label=np.where(y, "ill", "well"), ward=[f"w{i % 40}" for i in y.index])
    seen = []

    @higher
    def spy(y_pred, groups, X, y_true, sample_weight):
        seen.append((y_true, y_pred, X, groups, sample_weight))
        return 1

    evaluate(GaussianNB(), table, "label", groups="ward", cv=2).scores(spy)
    y_true, y_pred, rows, groups, weights = seen[0]
    pd.testing.assert_frame_equal(rows, table.loc[y_true.index], check_like=True)
    pd.testing.assert_series_equal(y_true, rows.label)
    pd.testing.assert_series_equal(groups, rows.ward)
    assert set(y_pred) == {"ill", "well"}
    assert weights.tolist() == [1] * len(rows)


def test_scores_are_of_the_positive_class_or_of_every_class():
    brier = lower(lambda y_true, y_score: brier_score_loss(y_true == "ill", y_score))
    labels = np.where(y, "ill", "well")
    run = evaluate(GaussianNB(), X, labels, cv=3, pos_label="ill")
    assert run.scores(brier) == pytest.approx(run.scores("brier_score"))
    with refused("pos_label"):
        evaluate(GaussianNB(), X, labels, cv=3).scores(brier)
    run = evaluate(GaussianNB(), *load("wine"), cv=3)
    found = run.scores(lower(lambda y_true, y_score: log_loss(y_true, y_score)))
    assert found == pytest.approx(run.scores("log_loss"))


def test_it_can_have_labels_and_scores_together():
    @higher
    def agreement(y_pred, y_score):
        return np.mean(y_pred == (y_score >= 0.01))

    run = evaluate(GaussianNB(), X, y, cv=3, decision_threshold=0.01)
    assert run.scores(agreement).tolist() == run.scores(agreement, train=True).tolist() == [1] * 3
    assert_slices(run, by="mean area", scoring=agreement, at_least=1)
    failure(assert_cv_score, GaussianNB(), X, y, 1, scoring=agreement, confidence=0.9)
    assert_beats_dummy(
        run, scoring=higher(lambda y_true, y_pred, y_score: np.mean(y_true == y_pred))
    )


def test_weights_are_passed_or_refused():
    run = evaluate(GaussianNB(), X, y, cv=3, sample_weight=1 + y)
    assert run.scores(higher(accuracy_score)) == pytest.approx(run.scores("accuracy"))
    for deaf in (mistakes, higher(lambda y_pred, **others: 1)):
        with refused("cannot weight rows"):
            run.scores(deaf)


def test_it_fails_a_gate_and_knows_its_direction():
    run = evaluate_predictions([0, 1, 1, 0], y_pred=[0, 1, 0, 0])
    assert failure(assert_cv_score, run, scoring=mistakes, at_most=0.2).metric == "mistakes"
    with refused("the worst model passes"):
        assert_cv_score(run, scoring=mistakes, at_least=0.2)


def test_it_cannot_change_what_is_stored():
    @higher
    def vandal(y_true, y_pred, X):
        y_true[:] = y_pred[:] = X[:] = 0
        return 0

    run = evaluate_predictions(np.array([1.5, 2]), y_pred=np.array([1.0, 2]), X=np.ones((2, 1)))
    run.scores(vandal)
    assert run.scores(higher(lambda y_true, y_pred, X: (y_true + y_pred).sum() + X.sum())) == 8.5


def test_other_arguments_tell_two_metrics_apart():
    def profit(y_pred, margin=1):
        return margin * y_pred.mean()

    assert higher(profit).origin.made_with == {"margin": 1}
    assert higher(partial(profit, margin=3)).origin.made_with == {"margin": 3}


@pytest.mark.parametrize(
    ("make", "match"),
    [
        (lambda: metric(len), "which way is better"),
        (lambda: metric(better="more"), "which way is better"),
        (lambda: higher("f1"), "goes on a function"),
        (lambda: higher(lambda y, y_pred: 1), "takes 'y'"),
        (lambda: higher(lambda y_pred, /: 1), "ask by name"),
        (lambda: higher(lambda y_true: 1), "every model alike"),
        (lambda: higher(lambda y_pred, groups: 1), "Pass groups="),
        (lambda: higher(lambda y_pred, X: 1), "Pass X="),
        (lambda: higher(lambda y_score: 1), "Ask for y_pred"),
        (lambda: higher(lambda y_pred: None), "one number, not None"),
        (lambda: higher(lambda y_pred: y_pred), "one number"),
        (lambda: higher(lambda y_pred: "0.9"), "one number"),
        (lambda: higher(lambda y_pred: True), "one number"),
        (lambda: higher(lambda y_pred: np.nan), "scores nan"),
        (lambda: mistakes.function, "put @metric"),
    ],
)
def test_misuse(make, match):
    with refused(match):
        evaluate_predictions([0.5, 1.5], y_pred=[0.5, 2.5]).scores(make())
