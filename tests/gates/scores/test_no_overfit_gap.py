import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from pytest_modelcheck import assert_no_overfit_gap

from support import cancer, failure, load, logistic, noise, refused

X, y = cancer()
DIABETES = load("diabetes")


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


def line(seed, rows, error="normal"):
    draws = np.random.default_rng(seed)
    features = draws.normal(size=(rows, 3))
    return features, features[:, 0] + getattr(draws, error)(size=rows)


@pytest.mark.parametrize("cv", [None, 3, 0.3])
def test_the_default_allows_for_noise_and_a_given_limit_does_not(cv):
    results = [assert_no_overfit_gap(Ridge(), *line(seed, 120), cv=cv) for seed in range(6)]
    widest = max(range(6), key=lambda seed: results[seed].value)
    failure(assert_no_overfit_gap, Ridge(), *line(widest, 120), 0.05, cv=cv)


@pytest.mark.parametrize("cv", [None, 2, 0.3])
@pytest.mark.parametrize("error", ["normal", "standard_cauchy"])
def test_a_model_that_memorises_cannot_hide_in_its_noise(cv, error):
    failure(assert_no_overfit_gap, DecisionTreeRegressor(), *line(0, 300, error), cv=cv)


def test_memorising_a_rare_event_fails_though_the_gap_is_small():
    features, amount = line(0, 3000)
    result = failure(assert_no_overfit_gap, DecisionTreeClassifier(), features, amount > 2.9)
    assert result.value < 0.05
    assert_no_overfit_gap(logistic(), features, amount > 2.9)


def test_a_metric_with_no_better_direction_has_no_gap():
    with refused("which score is better"):
        assert_no_overfit_gap(logistic(), X, y, 0.1, scoring="selection_rate")
