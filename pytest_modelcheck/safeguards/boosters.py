"""A native booster, as an estimator that can be fitted again."""

import os
import sys
from typing import Any

from sklearn.base import BaseEstimator

from pytest_modelcheck.cache.libraries import package


def loaded(name: str, value: Any) -> Any:
    """A fit parameter, with the booster in place of a file to start from."""
    library = {"init_model": "lightgbm", "xgb_model": "xgboost"}.get(name.rpartition("__")[2])
    if library in sys.modules and isinstance(value, str | os.PathLike):
        return sys.modules[library].Booster(model_file=value)
    return value


def as_estimator(value: Any) -> Any:
    if package(type(value)) == "lightgbm":
        booster: Any = LightGBMBooster(value.params, value.current_iteration())
    else:
        booster = XGBoostBooster(value.save_config(), value.num_boosted_rounds())
    booster.booster_ = value
    return booster


class _Booster(BaseEstimator):  # type: ignore[misc]
    def __init__(self, settings: Any, rounds: int) -> None:
        self.settings, self.rounds = settings, rounds


class LightGBMBooster(_Booster):
    def fit(self, X: Any, y: Any) -> LightGBMBooster:
        lightgbm = sys.modules["lightgbm"]
        settings = self.settings | {"num_iterations": self.rounds, "verbosity": -1}
        self.booster_ = lightgbm.train(settings, lightgbm.Dataset(X, y))
        return self

    def predict(self, X: Any) -> Any:
        return self.booster_.predict(X)


class XGBoostBooster(_Booster):
    def fit(self, X: Any, y: Any) -> XGBoostBooster:
        xgboost = sys.modules["xgboost"]
        rows = xgboost.DMatrix(X, y, enable_categorical=True)
        self.booster_ = xgboost.Booster(cache=[rows])
        self.booster_.load_config(self.settings)
        for number in range(self.rounds):
            self.booster_.update(rows, number)
        return self

    def predict(self, X: Any) -> Any:
        return self.booster_.inplace_predict(X)
