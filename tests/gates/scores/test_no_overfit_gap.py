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
