import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

from pytest_modelcheck import assert_cv_score, evaluate_predictions
from pytest_modelcheck.metrics import (
    gini,
    ks,
    lift,
    precision_at_top,
    recall_at_fpr,
    recall_at_precision,
)

from support import failure, refused

ALL = [gini, ks, lift(0.1), precision_at_top(0.13), recall_at_fpr(0.1), recall_at_precision(0.6)]


def rows(digits=9, size=400):
    rng = np.random.default_rng(digits)
    y = (rng.random(size) < 0.3).astype(int)
    return y, np.round(1 / (1 + np.exp(1 - y - rng.normal(size=size))), digits)


def score(metric, y, scores, **options):
    return evaluate_predictions(y, y_score=scores, **options).scores(metric)[0]


@pytest.mark.parametrize("digits", [1, 9])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_the_curves_of_scikit_learn(digits, weighted):
    y, scores = rows(digits)
    weights = {"sample_weight": np.arange(len(y)) % 4 * 0.7 if weighted else None}
    fpr, tpr, _ = roc_curve(y, scores, drop_intermediate=False, **weights)
    precision, recall, _ = precision_recall_curve(y, scores, **weights)
    expected = {gini: 2 * roc_auc_score(y, scores, **weights) - 1, ks: (tpr - fpr).max()}
    expected |= {recall_at_fpr(most): tpr[fpr <= most].max() for most in (0, 0.01, 0.2)}
    expected |= {recall_at_precision(p): recall[precision >= p].max() for p in (0.2, 0.61, 1)}
    for metric, value in expected.items():
        assert score(metric, y, scores, **weights) == pytest.approx(value), metric


def test_ks_is_that_of_scipy_but_gives_nothing_for_a_backward_model():
    y, scores = rows(2)
    assert score("ks", y, scores) == pytest.approx(ks_2samp(scores[y == 1], scores[y == 0])[0])
    assert score("ks", y, 1 - scores) < 0.02


def test_the_top_share_without_ties():
    y, scores = rows()
    top = y[np.argsort(-scores)[:20]].mean()
    assert score(precision_at_top(0.05), y, scores) == pytest.approx(top)
    assert score(lift(0.05), y, scores) == pytest.approx(top / y.mean())


def test_a_constant_score_gains_nothing_from_rows_sorted_by_label():
    y = np.repeat([1, 0], [25, 75])
    for labels in (y, y[::-1]):
        found = [score(metric, labels, np.full(100, 0.4)) for metric in ALL]
        assert found == pytest.approx([0, 0, 1, 0.25, 0, 0])


@pytest.mark.parametrize("metric", ALL)
def test_a_weight_is_so_many_copies_in_any_order(metric):
    y, scores = rows(1)
    weights = np.arange(len(y)) % 3
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(len(y)), weights))
    expected = score(metric, y[copies], scores[copies])
    assert score(metric, y, scores, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ALL)
def test_the_positive_class_may_sort_first(metric):
    y, scores = rows(2)
    labels, both = np.where(y, "fraud", "ok"), np.column_stack([scores, 1 - scores])
    assert score(metric, labels, both, pos_label="fraud") == pytest.approx(score(metric, y, scores))


@pytest.mark.parametrize("metric", ALL)
def test_a_weak_model_fails_and_one_class_is_refused(metric):
    y, scores = rows()
    limit = score(metric, y, scores)
    failure(
        assert_cv_score,
        evaluate_predictions(y, y_score=scores[::-1]),
        None,
        None,
        limit,
        scoring=metric,
    )
    with refused("no rows of class 0"):
        score(metric, np.ones_like(y), scores)
