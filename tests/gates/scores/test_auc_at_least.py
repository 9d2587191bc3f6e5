import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from pytest_modelcheck import (
    assert_auc_at_least,
    evaluate_predictions,
)

from support import cancer, failure, load, logistic, noise, refused

X, y = cancer()


def test_auc():
    expected = cross_val_score(SVC(), X, y, cv=3, scoring="roc_auc").mean()
    assert assert_auc_at_least(SVC(), X, np.where(y, "M", "B"), 0.9, cv=3).value == pytest.approx(
        expected
    )
    failure(assert_auc_at_least, SVC(), X, y, expected + 1e-9, cv=3)
    failure(assert_auc_at_least, GaussianNB(), *noise(), 0.7, curve="pr")
    with refused("pos_label"):
        assert_auc_at_least(SVC(), X, y + 1, 0.9, curve="pr")
    with refused("needs a classifier"):
        assert_auc_at_least(Ridge(), X, y, 0.9)
    with refused("Pass threshold="):
        assert_auc_at_least(SVC(), X, y)


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
def test_multiclass_auc(average):
    features, labels = load("wine")
    features = features[:, :2]
    scorer = make_scorer(
        roc_auc_score, response_method="predict_proba", multi_class="ovr", average=average
    )
    expected = cross_val_score(logistic(), features, labels, cv=3, scoring=scorer)
    result = assert_auc_at_least(logistic(), features, labels, 0.5, cv=3, average=average)
    assert result.scores == pytest.approx(expected)
    assert assert_auc_at_least(SVC(), features, labels, 0.8, average=average).passed


def test_a_failure_names_the_rows_that_are_ranked_worst():
    run = evaluate_predictions([1, 0, 0, 0, 1, 1], y_score=[-3.0, -2, -1, 2, 1, 3])
    assert (
        "Worst rows: rows 0, 3, 1, 2, 4" in failure(assert_auc_at_least, run, threshold=0.9).lines
    )
