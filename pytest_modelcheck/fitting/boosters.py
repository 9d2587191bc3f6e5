"""What the boosting libraries' models say of themselves: their purpose, and their columns."""

import json
import re
import sys
from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd
from scipy import sparse

from pytest_modelcheck.cache.libraries import package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data import tables

__tracebackhide__ = True

_PURPOSES = {
    "ranker": "lambdarank|rank|Yeti|PairLogit|Query|Stochastic|LambdaMart",
    "classifier": "binary|multiclass|multi:|Logloss|CrossEntropy|MultiClass|MultiLogloss",
    None: "custom|cross_entropy|reg:logistic",  # these serve classes and numbers alike
    "regressor": "",
}
"""By how the name of the objective begins."""


def is_booster(model: Any) -> bool:
    """What the `train` function of LightGBM, XGBoost or CatBoost returns."""
    native = ("lightgbm", "Booster"), ("xgboost", "Booster"), ("catboost", "CatBoost")
    return (package(type(model)), type(model).__name__) in native


def objective(booster: Any) -> str:
    match package(type(booster)):
        case "lightgbm":
            found = re.search(r"^objective=(\S+)", booster.model_to_string(1), re.MULTILINE)
            return found[1] if found else "custom"
        case "xgboost":
            return str(json.loads(booster.save_config())["learner"]["objective"]["name"])
    return str(booster.get_all_params()["loss_function"]) if booster.is_fitted() else "custom"


def purpose(booster: Any) -> str | None:
    name = objective(booster)
    return next(kind for kind, start in _PURPOSES.items() if re.match(start, name))


def gives_margins(booster: Any) -> bool:
    """Whether `predict` gives raw scores of a class, which may look like probabilities."""
    return objective(booster) in ("custom", "binary:logitraw")


def predict(booster: Any, X: Any) -> Any:
    """Probabilities from a classifier, and numbers from any other."""
    if package(type(booster)) == "xgboost":
        X = sparse.csr_matrix(X) if sparse.issparse(X) else X
        rows = sys.modules["xgboost"].DMatrix(X, enable_categorical=True)
        return booster.predict(rows, validate_features=False)  # `arranged` has seen to that
    if package(type(booster)) == "catboost" and purpose(booster) == "classifier":
        return booster.predict(X, prediction_type="Probability")
    return booster.predict(X)


def arranged(model: Any, X: Any) -> Any:
    """X with the columns that a model was fitted on, in their order. LightGBM goes by position."""
    if (library := package(type(model))) not in ("lightgbm", "xgboost"):
        return X
    table = X if isinstance(X, pd.DataFrame) else tables.foreign_table(X)
    if not isinstance(table, pd.DataFrame | nw.DataFrame):
        return X
    if library == "lightgbm":  # which writes an underscore for each space
        wanted = model.feature_name() if is_booster(model) else model.feature_name_
        names = [str(name).replace(" ", "_") for name in table.columns]
    else:
        wanted = (model if is_booster(model) else model.get_booster()).feature_names
        names = list(map(str, table.columns))
    if not wanted or wanted in (names, [f"Column_{i}" for i in range(len(wanted))]):
        return X
    if missing := [name for name in wanted if name not in names]:
        raise GateUsageError(f"The model was fitted on columns that X lacks: {listing(missing)}.")
    positions = list(map(names.index, wanted))
    return X.iloc[:, positions] if isinstance(X, pd.DataFrame) else table[:, positions].to_native()
