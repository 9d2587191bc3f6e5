import types
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from pytest_modelcheck import evaluate

from support import refused

rng = np.random.default_rng(0)
X, OTHER = rng.normal(size=(2, 150, 60))
y = np.arange(150) % 2
SEEN = "fitted on these rows and labels beforehand"


def forest(rows):
    return RandomForestClassifier(30).fit(rows, y)


def proba(model, X):
    return model.predict_proba(X)


def in_a_closure(rows):
    fitted = forest(rows)
    return [FunctionTransformer(lambda X: fitted.predict_proba(X))]


class Picker:
    def fit(self, X, y):
        self.kept = SelectKBest(k=5).fit(X, y).get_support()
        return self

    def transform(self, X):
        return X[:, self.kept]


def on_some_columns(rows):
    fitted = forest(rows[:, :9])
    return [FunctionTransformer(lambda X: fitted.predict_proba(X[:, :9]))]


def after_a_step(rows):
    return [PCA(40), FrozenEstimator(SelectKBest(k=5).fit(PCA(40).fit_transform(rows), y))]


STEPS = {
    "frozen selector": lambda rows: [FrozenEstimator(SelectKBest(k=5).fit(rows, y))],
    "bound method": lambda rows: [FunctionTransformer(forest(rows).predict_proba)],
    "partial": lambda rows: [FunctionTransformer(partial(proba, forest(rows)))],
    "closure": in_a_closure,
    "own selector": lambda rows: [FunctionTransformer(Picker().fit(rows, y).transform)],
    "some columns": on_some_columns,
    "random selector": lambda rows: [
        FrozenEstimator(SelectFromModel(RandomForestClassifier(30)).fit(rows, y))
    ],
    "after a step": after_a_step,
}


@pytest.mark.parametrize("steps", STEPS)
def test_a_part_that_these_rows_reproduce_is_refused(steps):
    np.random.seed(0)  # the random selector has no seed of its own
    evaluate(make_pipeline(*STEPS[steps](OTHER), LogisticRegression()), X, y, cv=3)
    with refused(SEEN):
        evaluate(make_pipeline(*STEPS[steps](X), LogisticRegression()), X, y, cv=3)


def test_a_frozen_encoder_of_one_column():
    table = pd.DataFrame({"shop": rng.integers(70, size=150).astype(str), "size": X[:, 0]})
    encoder = FrozenEstimator(TargetEncoder().fit(table[["shop"]], y))
    model = make_pipeline(make_column_transformer((encoder, ["shop"])), LogisticRegression())
    with refused(SEEN):
        evaluate(model, table, y)


@pytest.mark.parametrize("rows", [150, 1500])
@pytest.mark.parametrize("step", [StandardScaler(), PCA(3)])
def test_a_part_that_ignores_y_is_legal(step, rows):
    X, y = rng.normal(size=(rows, 5)), np.arange(rows) % 2
    model = make_pipeline(FrozenEstimator(step.fit(X)), LogisticRegression())
    assert evaluate(model, X, y, cv=3).scores().mean() < 0.7


@pytest.mark.parametrize("form", ["estimator", "booster", "file"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_booster_to_start_from(library, form, tmp_path):
    module = pytest.importorskip(library)
    name, make = "xgb_model", getattr(module, "XGBClassifier", None)
    if library == "lightgbm":
        name, make = "init_model", partial(module.LGBMClassifier, verbose=-1)

    def start(rows):
        fitted = make(n_estimators=10, n_jobs=1).fit(rows, y)
        booster = fitted.booster_ if library == "lightgbm" else fitted.get_booster()
        booster.save_model(path := str(tmp_path / "model.json"))
        return {name: {"estimator": fitted, "booster": booster, "file": path}[form]}

    evaluate(make(n_estimators=2, n_jobs=1), X, y, cv=2, params=start(OTHER))
    with refused(SEEN):
        evaluate(make(n_estimators=2, n_jobs=1), X, y, cv=2, params=start(X))


CHOSEN = SelectKBest(k=5).fit(X, y)
features = types.ModuleType("features")
features.CHOSEN = CHOSEN


class Step(BaseEstimator):
    def fit(self, X, y=None):
        return self


class FromGlobal(TransformerMixin, Step):
    def transform(self, X):
        return CHOSEN.transform(X)


class FromModule(Step):
    def transform(self, X):
        return features.CHOSEN.transform(X)


@cache
def chosen():
    return CHOSEN


class FromGetter(Step):
    def transform(self, X):
        return chosen().transform(X)


class FromClass(Step):
    held = types.SimpleNamespace(selector=CHOSEN)

    def transform(self, X):
        return self.held.selector.transform(X)


@pytest.mark.parametrize("step", [FromGlobal, FromModule, FromClass, FromGetter])
def test_a_part_is_found_wherever_a_step_keeps_it(step):
    with refused(SEEN):
        evaluate(make_pipeline(FunctionTransformer(), step(), LogisticRegression()), X, y)


def test_trial_fits_are_counted_and_made_once_in_a_run(session):
    model = make_pipeline(*in_a_closure(OTHER), LogisticRegression())
    evaluate(model, X, y, cv=3)
    assert (first := session.fits["run"]) > 3
    evaluate(model, X, y, cv=3)
    assert session.fits["run"] == first
