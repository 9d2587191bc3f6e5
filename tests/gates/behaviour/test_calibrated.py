import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import (
    assert_calibrated,
    evaluate_predictions,
)

from support import Threshold, cancer, failure, load, logistic, refused


def test_calibration_error_is_the_usual_one():
    claimed = np.repeat([0.15, 0.85], 100)
    truth = np.r_[np.arange(100) < 35, np.arange(100) < 75]
    evaluation = evaluate_predictions(truth, y_score=claimed)
    result = assert_calibrated(evaluation, max_error=0.151)
    assert result.value == pytest.approx(0.15)
    assert result.details["curve"]["observed"] == pytest.approx([0.35, 0.75])
    failure(assert_calibrated, evaluation, max_error=0.149)
    assert "overconfident" in failure(assert_calibrated, evaluation).message


def test_calibration_of_real_models():
    digits = load("digits")
    assert_calibrated(logistic(), *digits, cv=5)
    failure(assert_calibrated, GaussianNB(), *digits, cv=5)
    with refused("needs predict_proba"):
        assert_calibrated(Threshold(), *cancer())


def test_calibration_counts_a_group_once():
    draws, rows = np.random.default_rng(1), np.repeat(np.arange(200), 20)
    claimed = draws.random(200)
    truth = (draws.random(200) < claimed)[rows]
    grouped = assert_calibrated(evaluate_predictions(truth, y_score=claimed[rows], groups=rows))
    naive = assert_calibrated(evaluate_predictions(truth, y_score=claimed[rows]), max_error=0.5)
    assert grouped.details["noise"] > 4 * naive.details["noise"]


def rare_event(rows=20_000):
    draws = np.random.default_rng(4)
    risk = draws.beta(1, 80, rows)
    return draws.random(rows) < risk, risk


@pytest.mark.parametrize("factor", [0, 0.4, 2.5])
@pytest.mark.parametrize("rare", [0, 1])
def test_a_rare_class_is_held_to_its_own_frequency(factor, rare):
    event, risk = rare_event()

    def run(claimed):
        return evaluate_predictions(event == rare, y_score=claimed if rare else 1 - claimed)

    assert_calibrated(run(risk))
    assert "frequency of class" in failure(assert_calibrated, run(risk * factor)).message
    assert_calibrated(run(risk * factor), max_error=0.05)


def test_a_few_events_are_no_proof_of_a_wrong_frequency():
    assert_calibrated(evaluate_predictions(np.arange(200) < 4, y_score=np.full(200, 0.008)))


def test_certainty_about_the_wrong_rows_of_a_rare_event():
    event, _ = rare_event()
    failure(assert_calibrated, evaluate_predictions(event, y_score=np.roll(event, 1) * 1.0))
