import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from pytest_modelcheck import assert_cv_score, evaluate_predictions
from pytest_modelcheck.metrics import cost, selection_rate

from support import failure, refused

rng = np.random.default_rng(0)
y, said = rng.choice(["bad", "good"], (2, 300), p=[0.3, 0.7])


@pytest.mark.parametrize("weights", [None, rng.random(300)])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_selection_rate_is_that_of_fairlearn(positive, weights):
    oracle = pytest.importorskip("fairlearn.metrics").selection_rate
    options = {"pos_label": positive, "sample_weight": weights}
    found = evaluate_predictions(y, y_pred=said, **options).scores(selection_rate)
    assert found == pytest.approx([oracle(y, said, **options)])


@pytest.mark.parametrize("weights", [None, rng.random(300)])
def test_cost_is_the_mean_over_rows(weights):
    run = evaluate_predictions(y, y_pred=said, pos_label="bad", sample_weight=weights)
    cells = confusion_matrix(
        y, said, labels=["good", "bad"], sample_weight=weights, normalize="all"
    )
    metric, expected = cost(false_positive=2, false_negative=15), 2 * cells[0, 1] + 15 * cells[1, 0]
    result = failure(assert_cv_score, run, scoring=metric, at_most=expected - 0.01)
    assert result.value == pytest.approx(expected)
    assert result.metric == "cost(false_positive=2, false_negative=15)"
    with refused("the worst model passes"):
        assert_cv_score(run, scoring=metric, at_least=1)


def test_both_need_the_positive_class():
    for metric in (selection_rate, cost(false_positive=1, false_negative=2)):
        with refused("pos_label"):
            evaluate_predictions(y, y_pred=said).scores(metric)
