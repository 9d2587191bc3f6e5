"""A booster is read as its objective says, and is given its own columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import IsolationForest
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier

from pytest_modelcheck import assert_nested_cv_score, evaluate

from support import logistic, refused

lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")

X = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 3)), columns=["a b", "c", "d"])
y, QUERY = (X["a b"] > 0).astype(int), np.arange(240) // 8
QUIET = {"verbose": -1, "num_threads": 1}


@pytest.mark.parametrize("table", [lambda X: X, pl.from_pandas])
@pytest.mark.parametrize(
    "make", [lambda: lightgbm.LGBMClassifier(verbose=-1), xgboost.XGBClassifier]
)
def test_a_fitted_model_gets_the_columns_that_it_knows(make, table):
    model = make().fit(X, y)
    moved = X.assign(unused=1.0).iloc[:, ::-1]
    assert evaluate(model, table(moved), y, cv="prefit").scores()[0] == model.score(X, y)
    with refused("columns that X lacks: c"):
        evaluate(model, table(moved.drop(columns="c")), y, cv="prefit")


def test_raw_margins_are_no_probabilities():
    def loss(said, rows):
        return said - rows.get_label(), np.ones(len(said))

    for booster in (
        lightgbm.train({"objective": loss, **QUIET}, lightgbm.Dataset(X, y), 3),
        xgboost.train({"objective": "binary:logitraw"}, xgboost.DMatrix(X, y), 1),
    ):
        with refused("raw margins"):
            evaluate(booster, X, y, cv="prefit")


def test_a_ranking_booster_is_no_regressor():
    def train(X, y):
        rows = lightgbm.Dataset(X, y, group=[len(X)])
        return lightgbm.train({"objective": "lambdarank", **QUIET}, rows, 2)

    with refused("a ranker.*ranking"):
        evaluate(train, X, y, cv=2)


@pytest.mark.parametrize("container", [sparse.csc_matrix, sparse.csr_array])
def test_xgboost_takes_any_sparse_matrix(container):
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, y), 3)
    assert evaluate(booster, container(X.to_numpy()), y, cv="prefit").scores()[0] > 0.95


def test_catboost_ranks_by_the_weights_and_its_plain_class_is_refused():
    catboost = pytest.importorskip("catboost")
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "iterations": 20}
    heavy = QUERY % 5 == 0
    options = {"groups": QUERY, "cv": 2, "sample_weight": 1 + 200.0 * heavy}
    assert evaluate(catboost.CatBoostRanker(**quiet), X, y == heavy, **options).scores().min() > 0.9
    with refused("plain CatBoost class"):
        evaluate(catboost.CatBoost(quiet), X, X["c"].to_numpy(), cv=2)


@pytest.mark.parametrize(
    ("model", "name"),
    [(lightgbm.LGBMRegressor(), "init_score"), (xgboost.XGBRegressor(), "base_margin")],
)
def test_an_offset_that_no_prediction_would_have(model, name):
    with refused("left out of every prediction"):
        evaluate(model, X, X["c"], params={name: np.ones(240)})


@pytest.mark.filterwarnings("ignore")
def test_a_search_that_would_not_get_its_queries_or_labels():
    ranker = GridSearchCV(
        lightgbm.LGBMRanker(verbose=-1), {"n_estimators": [2, 3]}, scoring="ndcg", cv=2
    )
    detector = GridSearchCV(IsolationForest(n_estimators=3), {"max_features": [1, 2]}, scoring="f1")
    for search, options in ((ranker, {"groups": QUERY}), (detector, {})):
        with refused("assert_nested_cv_score"):
            evaluate(search, X, y, cv=2, **options)
    assert_nested_cv_score(ranker, X, y, 0.8, groups=QUERY, cv=2)


def test_weights_reach_the_model_inside_a_calibrator():
    flipped = np.arange(240) % 3 > 0
    options = {"sample_weight": np.where(flipped, 0.001, 1), "cv": KFold(2)}
    run = evaluate(CalibratedClassifierCV(logistic(), cv=2), X, y ^ flipped, **options)
    assert run.scores("roc_auc").min() > 0.9
    with refused("KNeighborsClassifier.fit does not take it"):
        evaluate(CalibratedClassifierCV(KNeighborsClassifier()), X, y, **options)
