import pickle
import re

import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import (
    GateFailure,
    assert_cv_score,
    evaluate,
    evaluate_predictions,
)

from support import cancer, failure, load, noise, refused

X, y = cancer()
DIABETES = load("diabetes")


def test_the_limit_is_met_exactly_at_the_mean():
    mean = cross_val_score(GaussianNB(), X, y, cv=5).mean()
    assert assert_cv_score(GaussianNB(), X, y, mean, cv=5).value == mean
    assert assert_cv_score(GaussianNB(), X, y, at_most=mean, cv=5).passed
    failure(assert_cv_score, GaussianNB(), X, y, np.nextafter(mean, 1), cv=5)
    failure(assert_cv_score, GaussianNB(), X, y, at_most=np.nextafter(mean, 0), cv=5)


def test_a_failure_explains_itself():
    labels, tree = np.where(y, "M", "B"), DecisionTreeClassifier(random_state=0)
    result = failure(assert_cv_score, tree, X, labels, 0.97, scoring="recall", pos_label="M")
    first, about, folds, rows, advice = result.message.splitlines()
    assert first == f"recall is {result.value:.3f}, below the required 0.970"
    assert about == "  10 stratified folds, 569 rows, positive class 'M'"
    assert folds.endswith(f"(sd {result.spread:.3f}, worst: fold {np.argmin(result.scores) + 1})")
    missed = [int(row) for row in re.findall(r"\d+", rows)[:5]]
    assert (rows.startswith("  Worst rows: rows "), set(labels[missed])) == (True, {"M"})
    assert advice.startswith("  Training recall is 1.000, so the model overfits")
    assert "underfits" in failure(assert_cv_score, DummyClassifier(), X, y, 0.9).message
    assert pickle.loads(pickle.dumps(GateFailure(result))).result == result


def test_the_worst_rows_come_first_and_none_is_blamed_for_too_good_a_score():
    errors, names = np.array([1, -9, 0, 4, 50]), list("abcde")
    run = evaluate_predictions(
        np.arange(5) / 2, y_pred=np.arange(5) / 2 + errors, ids=names, sample_weight=[1, 1, 1, 1, 0]
    )
    for limit in ({"scoring": "mae", "at_most": 1}, {"scoring": "r2", "at_least": 0.5}):
        assert "Worst rows: ids b, d, a" in failure(assert_cv_score, run, **limit).lines
    assert (
        "Worst" not in failure(assert_cv_score, run, scoring="mae", at_least=9, at_most=20).message
    )


def test_losses_keep_the_users_name_and_sign():
    assert assert_cv_score(Ridge(), *DIABETES, scoring="mae", at_most=60).value > 0
    assert assert_cv_score(Ridge(), *DIABETES, -60, scoring="neg_mean_absolute_error").value < 0
    assert failure(assert_cv_score, Ridge(), *DIABETES, scoring="mae", at_most=30).metric == "mae"
    failure(assert_cv_score, Ridge(), *DIABETES, -30, scoring="neg_mean_absolute_error")


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({}, "No limit"),
        ({"at_least": float("nan")}, "finite"),
        ({"at_least": "0.9"}, "finite"),
        ({"at_least": 95}, "write 0.95"),
        ({"at_least": 0}, "Nothing could break"),
        ({"at_most": 1}, "Nothing could break"),
        ({"at_least": 0.9, "at_most": 0.8}, "No value is both"),
        ({"scoring": "neg_mean_squared_error", "at_most": 1.0}, "at_least=-1.0"),
        (
            {"scoring": make_scorer(mean_squared_error, greater_is_better=False), "at_most": 1},
            "range",
        ),
        ({"scoring": "top_k_accuracy", "at_least": 1}, "Nothing could break"),
        ({"max_std": 1}, "Nothing could break"),
        ({"max_std": 0.1, "cv": 0.2}, "two folds"),
        ({"worst_fold": 90}, "outside the range"),
        ({"at_least": 0.9, "confidence": 95}, "between 0.5 and 1"),
        ({"at_least": 0.9, "scorring": "f1"}, "Unknown keyword scorring"),
    ],
)
def test_limits_that_are_refused(limits, message):
    with refused(message):
        assert_cv_score(GaussianNB(), X, y, **limits)


def test_spread_and_worst_fold():
    evaluation = evaluate(GaussianNB(), X, y)
    scores, errors = evaluation.scores(), evaluation.scores("error_rate")
    assert_cv_score(evaluation, max_std=scores.std(ddof=1), worst_fold=scores.min())
    assert_cv_score(evaluation, scoring="error_rate", worst_fold=errors.max())
    failure(assert_cv_score, evaluation, at_least=0.5, max_std=scores.std(ddof=1) - 1e-6)
    failure(assert_cv_score, evaluation, at_least=0.5, worst_fold=scores.min() + 1e-6)
    failure(assert_cv_score, evaluation, scoring="error_rate", worst_fold=errors.max() - 1e-6)


def test_confidence_over_folds_is_the_corrected_t_bound():
    evaluation = evaluate(GaussianNB(), X, y)
    scores = evaluation.scores()
    width = stats.t.ppf(0.95, 9) * np.sqrt((1 / 10 + 1 / 9) * scores.var(ddof=1))
    low, high = scores.mean() - width, 1 - scores.mean() + width
    assert assert_cv_score(evaluation, at_least=low - 1e-9, confidence=0.95).value == scores.mean()
    failure(assert_cv_score, evaluation, at_least=low + 1e-9, confidence=0.95)
    assert_cv_score(evaluation, scoring="error_rate", at_most=high + 1e-9, confidence=0.95)
    failure(assert_cv_score, evaluation, scoring="error_rate", at_most=high - 1e-9, confidence=0.95)


@pytest.mark.parametrize(
    "scoring", ["f1", "roc_auc", "average_precision", lambda m, X, y: np.mean(m.predict(X) == y)]
)
def test_confidence_on_one_held_out_set(scoring):
    evaluation = evaluate(GaussianNB(), X[:, :2], y, cv=0.4)
    score = evaluation.scores(scoring)[0]
    assert_cv_score(evaluation, at_least=score - 0.1, scoring=scoring, confidence=0.95)
    result = failure(
        assert_cv_score, evaluation, at_least=score - 0.01, scoring=scoring, confidence=0.95
    )
    assert result.details["method"] == ("DeLong" if scoring == "roc_auc" else "bootstrap")


def test_a_few_perfect_rows_are_no_proof():
    evaluation = evaluate_predictions([0, 1] * 10, y_pred=[0, 1] * 10)
    failure(assert_cv_score, evaluation, at_least=0.9, confidence=0.95)


def test_a_limit_that_a_constant_meets_gets_a_note():
    features, _ = noise()
    labels = np.arange(200) % 10 == 0
    assert (
        "constant prediction of False"
        in assert_cv_score(GaussianNB(), features, labels, 0.85).notes[0]
    )
    assert not assert_cv_score(GaussianNB(), X, y, 0.85).notes


def own_loss(truth, said):
    return np.abs(truth - said).mean()


@pytest.mark.parametrize(
    "limits",
    [
        {"scoring": "rmse", "at_least": 5},
        {"scoring": "neg_mean_absolute_error", "at_most": -5},
        {"scoring": make_scorer(own_loss, greater_is_better=False), "at_most": 60},
        {"scoring": lambda model, X, y: -own_loss(y, model.predict(X)), "at_most": 60},
    ],
)
def test_a_limit_on_the_wrong_side(limits):
    with refused("Pass at_(most|least)="):
        assert_cv_score(Ridge(), *DIABETES, **limits)
    assert_cv_score(Ridge(), *DIABETES, at_most=0.9)  # a ceiling on a score is legal


@pytest.mark.parametrize("tiny", [0, 1e-9])
def test_one_row_does_not_decide_a_percentage_error(tiny):
    truth = np.r_[np.arange(50.0, 99), tiny]
    run = evaluate_predictions(truth, y_pred=truth + 1)
    with refused('in row 49. Use scoring="wape"'):
        run.scores("mean_absolute_percentage_error")
    assert run.scores("wape") == pytest.approx([50 / truth.sum()])


@pytest.mark.parametrize(
    "keywords",
    [{}, {"sample_weight": [2] * 12}, {"sample_weight": range(1, 13)}, {"groups": range(12)}],
)
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_twelve_hits_are_no_proof(keywords, scoring):
    truth = np.arange(12) % 2
    run = evaluate_predictions(truth, y_pred=truth, y_score=truth, **keywords)
    failure(assert_cv_score, run, at_least=0.99, scoring=scoring, confidence=0.95)
    failure(assert_cv_score, GaussianNB(), np.c_[truth], truth, 0.99, cv=3, confidence=0.95)
