import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import validation_curve
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from pytest_modelcheck import assert_validation_curve

from support import cancer, failure, load, refused

X, y = cancer()
TREE = DecisionTreeClassifier(random_state=0)


def test_the_validation_curve_is_scikit_learns():
    options = {"param_name": "max_depth", "param_range": [1, 3, 9], "cv": 4}
    trained, held_out = validation_curve(TREE, X, y, **options)
    details = assert_validation_curve(TREE, X, y, tolerance=0.5, **options).details
    assert details["train_scores"] == pytest.approx(trained.mean(axis=1))
    assert details["validation_scores"] == pytest.approx(held_out.mean(axis=1))


def test_a_poor_current_value():
    data = load("diabetes")
    options = {"param_name": "alpha", "param_range": [0.01, 0.1, 100], "scoring": "mae"}
    assert_validation_curve(Ridge(0.1), *data, **options)
    assert_validation_curve(Ridge(100), *data, tolerance=25, **options)
    assert (
        failure(assert_validation_curve, Ridge(100), *data, **options).details["diagnosis"]
        == "high bias"
    )
    options = {"param_name": "n_neighbors", "param_range": [1, 15], "scoring": "roc_auc"}
    result = failure(assert_validation_curve, KNeighborsClassifier(1), X, y, **options)
    assert (result.details["diagnosis"], result.details["best_value"]) == ("high variance", 15)


def test_a_parameter_that_a_booster_does_not_list():
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    curve = {"cv": 2, "param_range": [2, 200], "tolerance": 0.5}
    scores = assert_validation_curve(model, X, y, param_name="max_bin", **curve).details
    assert len(set(scores["validation_scores"])) == 2
    with refused("Check its spelling"):
        assert_validation_curve(model, X, y, param_name="max_bins_", **curve)
