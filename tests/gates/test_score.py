import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_squared_error, roc_auc_score
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from pytest_modelcheck import (
    GateFailure,
    assert_auc_at_least,
    assert_balanced_classes,
    assert_cv_score,
    assert_no_overfit_gap,
    assert_value,
    evaluate,
    evaluate_predictions,
)

from support import cancer, failure, load, logistic, noise, refused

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
    first, about, folds, advice = result.message.splitlines()
    assert first == f"recall is {result.value:.3f}, below the required 0.970"
    assert about == "  10 stratified folds, 569 rows, positive class 'M'"
    assert folds.endswith(f"(sd {result.spread:.3f}, worst: fold {np.argmin(result.scores) + 1})")
    assert advice.startswith("  Training recall is 1.000, so the model overfits")
    assert "underfits" in failure(assert_cv_score, DummyClassifier(), X, y, 0.9).message
    assert pickle.loads(pickle.dumps(GateFailure(result))).result == result


def test_losses_keep_the_users_name_and_sign():
    assert assert_cv_score(Ridge(), *DIABETES, scoring="mae", at_most=60).value > 0
    assert assert_cv_score(Ridge(), *DIABETES, -60, scoring="neg_mean_absolute_error").value < 0
    assert failure(assert_cv_score, Ridge(), *DIABETES, scoring="mae", at_most=30).metric == "mae"
    failure(assert_cv_score, Ridge(), *DIABETES, -30, scoring="neg_mean_absolute_error")
    assert "Did you mean at_most" in assert_cv_score(Ridge(), *DIABETES, 30, scoring="mae").notes[0]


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


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error", "mae"])
def test_the_gap_is_positive_for_overfitting_in_every_direction(scoring):
    tree = DecisionTreeRegressor(max_depth=5, random_state=0)
    theirs = scoring.replace("mae", "neg_mean_absolute_error")
    found = cross_validate(tree, *DIABETES, cv=3, scoring=theirs, return_train_score=True)
    trained = found["train_score"].mean()
    gap = trained - found["test_score"].mean()
    options = {"scoring": scoring, "cv": 3}
    assert assert_no_overfit_gap(tree, *DIABETES, gap + 1e-9, **options).value == pytest.approx(gap)
    failure(assert_no_overfit_gap, tree, *DIABETES, gap - 1e-9, **options)
    relative = failure(assert_no_overfit_gap, tree, *DIABETES, relative=True, **options)
    assert relative.value == pytest.approx(gap / abs(trained))


def test_gap_defaults():
    assert_no_overfit_gap(logistic(), X, y)
    assert "overfits" in failure(assert_no_overfit_gap, DecisionTreeClassifier(), *noise()).message
    with refused("units of its own"):
        assert_no_overfit_gap(Ridge(), *DIABETES, scoring="mae")
    with refused("Nothing could break"):
        assert_no_overfit_gap(logistic(), X, y, 5)


def test_a_relative_gap_against_a_training_loss_of_zero():
    tree = DecisionTreeRegressor()
    failure(assert_no_overfit_gap, tree, *DIABETES, 100, scoring="mse", relative=True)


def test_a_value_of_ones_own():
    assert assert_value("cost", np.float32(2), at_least=2, at_most=2).name == "cost"
    close = failure(assert_value, "score", 0.94996, at_least=0.95)
    assert close.headline == "score is 0.94996, below the required 0.95000"
    failure(assert_value, "cost", 3, at_most=2)
    for value in (np.nan, np.inf, np.ma.masked):
        failure(assert_value, "score", value, at_least=0)
    with refused("No limit"):
        assert_value("cost", 1)
    with refused("one number"):
        assert_value("cost", [1, 2], at_most=5)


def test_balance_by_default():
    assert assert_balanced_classes([0, 1] * 50).value == 1
    assert assert_balanced_classes(list("aab")).value == 0.5
    assert "1 1 (1.0%)" in failure(assert_balanced_classes, [0] * 99 + [1]).message
    assert failure(assert_balanced_classes, [7] * 50, min_count=1).value == 0
    with refused("missing or not finite in 90 of 100"):
        assert_balanced_classes([0, 1] * 5 + [None] * 90)
    with refused("continuous"):
        assert_balanced_classes(X[:, 0])


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ({"min_ratio": 0.25}, {"min_ratio": 0.26}),
        ({"min_share": 0.2}, {"min_share": 0.21}),
        ({"min_count": 20}, {"min_count": 21}),
        ({"min_count": 1, "classes": "ab"}, {"min_count": 1, "classes": "abc"}),
        ({"expected": {"a": 0.8}, "classes": "ab"}, {"expected": {"a": 0.8}, "classes": "abc"}),
        ({"min_count": 1, "classes": "ba"}, {"min_count": 1, "classes": "a"}),
        ({"expected": {"a": 0.75, "b": 0.25}}, {"expected": {"a": 0.7, "b": 0.3}}),
        (
            {"expected": {"b": 0.21}, "tolerance": 0.01},
            {"expected": {"a": 0.79, "b": 0.2, "c": 0.01}},
        ),
    ],
)
def test_balance_limits(holds, fails):
    labels = ["a"] * 80 + ["b"] * 20
    assert assert_balanced_classes(labels, **holds).details["counts"] == {"a": 80, "b": 20}
    failure(assert_balanced_classes, labels, **fails)


def test_balance_of_several_labels():
    assert assert_balanced_classes([[1, 0], [1, 1], [0, 1]]).value == 1
    failure(assert_balanced_classes, np.array([[1, 0], [1, 0], [1, 1]]))
