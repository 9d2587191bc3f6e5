import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from pytest_modelcheck import assert_monotonic

from support import cancer, failure, load, logistic, refused

X, y = load("diabetes", frame=True)


@pytest.mark.parametrize(
    ("features", "bmi"),
    [
        (X, "bmi"),
        (X.to_numpy(), 2),
        (X.to_numpy().tolist(), 2),
        (pl.DataFrame(X.to_dict("list")), "bmi"),
    ],
)
def test_monotonic_in_any_container(features, bmi):
    assert assert_monotonic(Ridge(), features, y, feature=bmi, cv=2).value == 0
    assert (
        failure(assert_monotonic, Ridge(), features, y, feature=bmi, increasing=False, cv=2).value
        == 1
    )


def test_a_constraint_makes_trees_monotonic():
    free = HistGradientBoostingRegressor(max_iter=15)
    assert "at bmi = " in failure(assert_monotonic, free, X, y, feature="bmi", cv=2).message
    bound = HistGradientBoostingRegressor(max_iter=15, monotonic_cst={"bmi": 1})
    assert_monotonic(bound, X, y, feature="bmi", cv=2)
    assert_monotonic(DecisionTreeRegressor(max_depth=3), X, y, feature="bmi", max_violations=0.9)


def test_a_classifier_is_monotonic_in_its_positive_class():
    features, labels = cancer(frame=True)
    data = logistic(), features, np.where(labels, "M", "B")
    assert_monotonic(*data, feature="worst radius", pos_label="M", cv=2)
    failure(assert_monotonic, *data, feature="worst radius", pos_label="B", cv=2)
    with refused("pos_label"):
        assert_monotonic(*data, feature="worst radius")
    for column, message in ((1.0, "is constant"), (pd.Series(["a", "b"] * 221), "has no order")):
        with refused(message):
            assert_monotonic(Ridge(), X.assign(extra=column), y, feature="extra")


def test_a_narrow_dip_is_found():
    x = np.linspace(0, 1, 2000)
    target = 10 * x - 5 * (abs(x - 0.5) < 0.01)
    failure(assert_monotonic, DecisionTreeRegressor(), x[:, None], target, feature=0, cv=0.2)
    with refused("True or False"):
        assert_monotonic(Ridge(), X, y, feature="bmi", increasing=-1)


def test_monotonic_on_records():
    model = make_pipeline(DictVectorizer(), Ridge())
    failure(assert_monotonic, model, X.to_dict("records"), y, feature="bmi", increasing=False, cv=2)
