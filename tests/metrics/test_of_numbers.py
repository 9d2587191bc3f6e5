import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance, roc_auc_score

from pytest_modelcheck import assert_beats_dummy, assert_cv_score, evaluate_predictions
from pytest_modelcheck.metrics import actual_over_expected, gini, pinball, tweedie

from support import failure, refused

rng = np.random.default_rng(0)
said = rng.gamma(2, size=300)
y, weights = said * rng.gamma(2, size=300), rng.integers(3, size=300)


def score(metric, truth=y, predicted=said, **options):
    return evaluate_predictions(truth, y_pred=predicted, **options).scores(metric)[0]


@pytest.mark.parametrize("options", [{}, {"sample_weight": weights}])
def test_against_scikit_learn(options):
    assert score(pinball(0.9), **options) == pytest.approx(
        mean_pinball_loss(y, said, alpha=0.9, **options)
    )
    assert score(tweedie(1.5), **options) == pytest.approx(
        mean_tweedie_deviance(y, said, power=1.5, **options)
    )


def test_a_deviance_names_the_values_that_it_cannot_take():
    with refused("prediction of zero or less"):
        score(tweedie(1.5), predicted=said - 1)
    with refused("has a y of 0"):
        score(tweedie(2), truth=np.floor(y))


def test_a_constant_quantile_does_not_beat_the_dummy():
    model = DummyRegressor(strategy="quantile", quantile=0.9)
    failure(assert_beats_dummy, model, said[:, None], y, scoring=pinball(0.9))


def test_actual_over_expected_of_amounts_and_of_events():
    expected = (weights @ y) / (weights @ said)
    assert score(actual_over_expected, sample_weight=weights) == pytest.approx(expected)
    run = evaluate_predictions([1, 0, 0, 1], y_score=[0.4, 0.1, 0.2, 0.3])
    limits = {"at_least": 0.9, "at_most": 1.1}
    result = failure(assert_cv_score, run, scoring=actual_over_expected, **limits)
    assert result.value == pytest.approx(2)
    with refused("total is not above zero"):
        score(actual_over_expected, predicted=-said)


def test_gini_of_amounts_by_the_lorenz_curve():
    def area(order):
        return np.mean(np.cumsum(y[np.argsort(-order)]) / y.sum()) - (len(y) + 1) / len(y) / 2

    assert score(gini) == pytest.approx(area(said) / area(y))
    assert score(gini, predicted=np.full(300, 0.5)) == pytest.approx(0, abs=1e-12)
    events, tied = (y > 3).astype(int), said.round()
    found = score(gini, events, tied, sample_weight=weights, task="regression")
    assert found == pytest.approx(2 * roc_auc_score(events, tied, sample_weight=weights) - 1)
