"""One fit for many tree counts must give exactly what separate fits give."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from pytest_modelcheck import assert_nested_cv_score, assert_search_score, assert_validation_curve
from pytest_modelcheck.core.session import Session, Settings, activate
from pytest_modelcheck.evaluations.evaluate import prepare
from pytest_modelcheck.fitting import tree_counts
from pytest_modelcheck.fitting.fold_run import Request
from pytest_modelcheck.fitting.isolation import thread_limit
from pytest_modelcheck.reuse import batch

from support import load

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

COUNTS = [1, 7, 3]
FOLDS = KFold(2, shuffle=True, random_state=0)
METHODS = ("predict", "predict_proba", "decision_function")


def make(name, **params):
    if name.startswith("LGBM"):
        return getattr(pytest.importorskip("lightgbm"), name)(verbose=-1, n_jobs=1, **params)
    if name.startswith("XGB"):
        return getattr(pytest.importorskip("xgboost"), name)(n_jobs=1, **params)
    return getattr(ensemble, name)(**params)


def table(classes=2, rows=300):
    """With no classes, y is a number."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=rows)
    return X, np.array(list("abc"))[y.argsort().argsort() * classes // rows] if classes else y


def responses(model, X, y, *, together, jobs=1, **options):
    """Every response of each count on each fold, and the number of fits that they took."""
    name = next(n for n in model.get_params() if n.endswith(("n_estimators", "max_iter")))
    with activate(Session(Settings(jobs=jobs))) as session, thread_limit(1):
        base = prepare(model, X, y, {"cv": FOLDS, **options})
        points = [base.variant(model=clone(model).set_params(**{name: n})) for n in COUNTS]
        runs = [run for point in points for run in point.runs]
        wants = [(part, (method,)) for part in ("test", "train") for method in METHODS]
        batch.complete(runs, Request(wants, many=together))
    found = [run.responses[part, method] for run in runs for part, (method,) in wants]
    exact = [r.values is not None and (r.values.shape, r.values.tobytes()) for r in found]
    return (exact, [set(response.caught) for response in found]), session.fits["run"]


def fits_for_exact_responses(model, X, y, jobs=1, **options):
    together, fits = responses(model, X, y, together=True, jobs=jobs, **options)
    apart, separate_fits = responses(model, X, y, together=False, **options)
    assert separate_fits == 6
    assert together == apart
    return fits


RANDOMISED = {
    "RandomForest": {"max_samples": 0.7, "min_samples_leaf": 3},
    "ExtraTrees": {},
    "GradientBoosting": {"subsample": 0.6, "max_features": 2},
    "HistGradientBoosting": {"max_features": 0.5},
    "LGBM": {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.6, "max_bin": 31},
    "XGB": {"subsample": 0.6, "colsample_bynode": 0.6, "num_parallel_tree": 2},
}


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("family", RANDOMISED)
def test_every_response_equals_that_of_a_separate_fit(family, classes):
    model = make(family + ("Classifier" if classes else "Regressor"), **RANDOMISED[family])
    X, y = table(classes)
    y = np.unique(y, return_inverse=True)[1] if classes and family == "XGB" else y
    assert fits_for_exact_responses(model, X, y) == 2
    weights = np.linspace(0.5, 2, len(y))
    pipeline = make_pipeline(StandardScaler(), model)
    assert fits_for_exact_responses(pipeline, X, y, sample_weight=weights) == 2


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("RandomForestClassifier", {"class_weight": "balanced_subsample"}),
        ("RandomForestRegressor", {"random_state": np.random.RandomState(3)}),
        ("GradientBoostingClassifier", {"loss": "exponential"}),
        ("GradientBoostingRegressor", {"loss": "huber"}),
        ("HistGradientBoostingRegressor", {"loss": "quantile", "quantile": 0.9}),
        ("LGBMRegressor", {"objective": "l1"}),
        ("LGBMRegressor", {"boosting_type": "goss", "learning_rate": 0.5}),
        ("XGBRegressor", {"objective": "reg:absoluteerror", "tree_method": "approx"}),
    ],
)
def test_other_settings_on_sparse_rows(name, params):
    model = make(name, **params)
    X, y = table(2 if is_classifier(model) else 0)
    X = X if name.startswith("Hist") else sparse.csr_matrix(X.clip(0))
    assert fits_for_exact_responses(model, X, y) == 2


@pytest.mark.parametrize("name", ["LGBMRanker", "XGBRanker", "RandomForestClassifier"])
def test_ranking(name):
    X, y = table(0)
    options = {"task": "ranking", "groups": np.arange(len(y)) // 10, "cv": 2}
    assert fits_for_exact_responses(make(name), X, (y > 0).astype(int), **options) == 2


def test_forests_on_a_frame_with_gaps_and_on_several_labels():
    X, y = table(0)
    X[::7, 0] = np.nan
    model = ensemble.RandomForestClassifier(min_samples_leaf=3)
    assert fits_for_exact_responses(model, pd.DataFrame(X).add_prefix("x"), y > 0) == 2
    assert fits_for_exact_responses(model, X, np.column_stack([y > 0, y > 1]).astype(int)) == 6


def test_several_outputs_after_user_code_and_on_workers():
    X, y = table(0)
    model = make_pipeline(FunctionTransformer(lambda X: X**2), ensemble.ExtraTreesRegressor())
    assert fits_for_exact_responses(model, X, np.column_stack([y, -y]), jobs=2) == 2


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("RandomForestRegressor", {"oob_score": True}),
        ("GradientBoostingRegressor", {"n_iter_no_change": 1}),
        ("HistGradientBoostingRegressor", {"early_stopping": True}),
        ("AdaBoostRegressor", {}),
        ("LGBMRegressor", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("LGBMRegressor", {"boosting_type": "dart"}),
        ("LGBMRegressor", {"boosting": "dart"}),
        ("LGBMRegressor", {"num_iterations": 5}),
        ("XGBRegressor", {"booster": "dart"}),
        ("XGBRegressor", {"booster": "gblinear"}),
        ("XGBRFRegressor", {}),
    ],
)
def test_settings_that_are_not_exact_are_fitted_one_by_one(name, params):
    # Warnings are not compared: XGBoost's hold the time of day, and some come only once.
    (together, _), fits = responses(make(name, **params), *table(0), together=True)
    (apart, _), _ = responses(make(name, **params), *table(0), together=False)
    assert (together, fits) == (apart, 6)


def test_early_stopping_that_large_data_turns_on():
    model = ensemble.HistGradientBoostingRegressor(max_depth=2)
    assert fits_for_exact_responses(model, *table(0, rows=20_002)) == 6


def test_lightgbm_rounds_that_found_no_split():
    model = make("LGBMRegressor", colsample_bytree=0.2, min_split_gain=30)
    assert fits_for_exact_responses(model, *table(0)) > 2


def test_schedules_of_the_learning_rate():
    schedule = pytest.importorskip("xgboost").callback.LearningRateScheduler([0.3, 0.1] * 4)
    assert fits_for_exact_responses(make("XGBRegressor", callbacks=[schedule]), *table(0)) == 6
    reset = pytest.importorskip("lightgbm").reset_parameter(learning_rate=lambda n: 1 / (n + 2))
    params = {"callbacks": [reset]}
    assert fits_for_exact_responses(make("LGBMRegressor"), *table(0), params=params) == 6


def test_a_subclass_under_the_same_name():
    class RandomForestRegressor(ensemble.RandomForestRegressor):
        def fit(self, X, y):
            return super().fit(X, y * self.n_estimators)

    assert fits_for_exact_responses(RandomForestRegressor(), *table(0)) == 6


def test_a_fit_that_warns():
    X, y = table(2)
    model = ensemble.RandomForestClassifier(class_weight="balanced", warm_start=True)
    assert fits_for_exact_responses(model, X, y) == 6


def test_a_curve_equals_scikit_learns_and_leaves_each_point_stored(session):
    X, y = load("wine")
    model = ensemble.RandomForestClassifier(4, random_state=0)
    curve = {"param_name": "n_estimators", "param_range": [2, 4, 8, 1], "cv": FOLDS}
    result = assert_validation_curve(model, X, y, tolerance=0.9, **curve)
    trained, held_out = validation_curve(model, X, y, **curve)
    assert result.details["train_scores"] == pytest.approx(trained.mean(axis=1), rel=1e-12)
    assert result.details["validation_scores"] == pytest.approx(held_out.mean(axis=1), rel=1e-12)
    assert_validation_curve(model, X, y, tolerance=0.9, **curve | {"param_range": [8, 2]})
    assert session.fits["run"] == 2


def test_searches_fit_once_for_each_setting_of_the_other_parameters(session):
    X, y = load("diabetes")
    model = make_pipeline(StandardScaler(), ensemble.GradientBoostingRegressor(random_state=0))
    grid = {
        "standardscaler__with_std": [True, False],
        "gradientboostingregressor__max_depth": [1, 2],
        "gradientboostingregressor__n_estimators": np.array([2, 9, 5]),
    }
    search = GridSearchCV(model, grid, cv=3)
    assert assert_search_score(search, X, y, 0.1).details["best_score"] == pytest.approx(
        clone(search).fit(X, y).best_score_, rel=1e-12
    )
    assert session.fits["run"] == 4 * 3
    nested = assert_nested_cv_score(search, X, y, 0.1, cv=KFold(2))
    assert nested.scores == pytest.approx(cross_val_score(search, X, y, cv=KFold(2)), rel=1e-12)
    assert session.fits["run"] == 4 * 3 + 2 * (4 * 3 + 1)


@pytest.mark.parametrize("siblings", [1, 2])
def test_an_invalid_count_fails_alone(session, tmp_path, siblings):
    session.settings = replace(session.settings, siblings=siblings)
    session.cache_dir = lambda: tmp_path
    grid = {"n_estimators": [0, 2.0, 3, 5]}
    search = GridSearchCV(ensemble.RandomForestClassifier(), grid, cv=3)
    with warnings.catch_warnings(action="error"):
        result = assert_search_score(search, *load("wine"), 0.5)
    assert any("2 of the candidates failed" in note for note in result.notes)
    assert session.fits["run"] == 3


def test_a_parameter_that_is_not_known_to_be_exact_turns_it_off(monkeypatch):
    X, y = table()
    X[:, 0] = np.arange(len(X)) % 5 + 3
    forest = make("RandomForestClassifier", random_state=0)
    if "categorical_features" in forest.get_params():
        coded = clone(forest).set_params(categorical_features=[0])
        assert responses(coded, X, y, together=True) == responses(coded, X, y, together=False)
    assert responses(forest, X, y, together=True)[1] == 2
    known = tree_counts._KINDS["RandomForestClassifier"]
    older = replace(known, free=known.free.replace("ccp_alpha", ""))
    monkeypatch.setitem(tree_counts._KINDS, "RandomForestClassifier", older)
    assert responses(forest, X, y, together=True)[1] == 2 * len(COUNTS)
