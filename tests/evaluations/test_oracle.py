"""Per-fold scores equal scikit-learn's, one `cross_val_score` call for each metric."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import fbeta_score, get_scorer, get_scorer_names, log_loss, make_scorer
from sklearn.model_selection import (
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from pytest_modelcheck import StableFolds, evaluate

from support import cancer, load, logistic


def forest():
    return RandomForestClassifier(5, random_state=0)


def multilabel():
    return make_multilabel_classification(240, 12, n_classes=4, random_state=0)


def two_outputs():
    X, y = load("diabetes")
    return X, np.column_stack([y, np.sqrt(y)])


def third_party(module, name, **params):
    return getattr(pytest.importorskip(module, exc_type=ImportError), name)(**params)


def smote():
    sampler = third_party("imblearn.over_sampling", "SMOTE", random_state=0)
    steps = [("scale", StandardScaler()), ("smote", sampler), ("clf", LogisticRegression())]
    return third_party("imblearn.pipeline", "Pipeline", steps=steps)


def mixed_table():
    X, y = cancer(frame=True)
    X = X.iloc[:, :4].assign(size=pd.qcut(X.iloc[:, 20], 5).astype(str).astype(object))
    return X, y


def by_column():
    return make_pipeline(
        make_column_transformer(
            (OneHotEncoder(), ["size"]),
            (StandardScaler(), make_column_selector(dtype_include="number")),
        ),
        LogisticRegression(),
    )


def few_wine_columns():
    X, y = load("wine")
    return X[:, :3], y


BOOSTED = {"n_estimators": 5, "n_jobs": 1}
CASES = {
    "binary": (logistic, cancer),
    "binary forest": (forest, cancer),
    "multiclass": (logistic, few_wine_columns),
    "multiclass forest": (forest, few_wine_columns),
    "multilabel": (lambda: OneVsRestClassifier(LogisticRegression()), multilabel),
    "multilabel forest": (forest, multilabel),
    "regression": (Ridge, lambda: load("diabetes")),
    "two outputs": (Ridge, two_outputs),
    "ColumnTransformer": (by_column, mixed_table),
    "XGBoost": (lambda: third_party("xgboost", "XGBClassifier", **BOOSTED), cancer),
    "XGBoost regression": (
        lambda: third_party("xgboost", "XGBRegressor", **BOOSTED),
        lambda: load("diabetes"),
    ),
    "LightGBM": (
        lambda: third_party("lightgbm", "LGBMClassifier", verbose=-1, **BOOSTED),
        few_wine_columns,
    ),
    "imbalanced-learn": (smote, cancer),
}
FOR_NUMBERS = ("error", "deviance", "r2", "explained")
FOR_CLUSTERS = ("mutual", "rand", "fowlkes", "v_measure", "homogeneity", "completeness")


def suits(name, y, regression):
    for_numbers = any(word in name for word in FOR_NUMBERS)
    if "percentage" in name and not np.all(y):
        return False  # refused, where scikit-learn divides by a tiny number
    if regression or y.ndim == 2:
        clusters = any(word in name for word in FOR_CLUSTERS)
        single_label = "ov" in name or "brier" in name or "log_loss" in name
        return for_numbers == regression and not clusters and not single_label
    return True


@pytest.mark.parametrize("case", CASES)
def test_every_scorer_name(case):
    make, data = CASES[case]
    model, (X, y) = make(), data()
    evaluation = evaluate(model, X, y, cv=3)
    fits = cross_validate(model, X, y, cv=3, return_estimator=True, return_indices=True)
    folds = list(zip(fits["estimator"], fits["indices"]["test"], strict=True))
    take = X.iloc if isinstance(X, pd.DataFrame) else X
    compared = 0
    for name in get_scorer_names():
        if not suits(name, y, evaluation.task.kind == "regression"):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = [get_scorer(name)(fit, take[rows], y[rows]) for fit, rows in folds]
        except ValueError:
            continue
        if np.isnan(expected).any():  # older releases, for a likelihood ratio with no false alarm
            continue
        np.testing.assert_allclose(evaluation.scores(name), expected, 1e-12, 1e-9, err_msg=name)
        compared += 1
    assert compared >= 10


@pytest.mark.parametrize(
    "cv",
    [
        4,
        KFold(3, shuffle=True, random_state=1),
        ShuffleSplit(3, random_state=0),
        TimeSeriesSplit(3),
        StableFolds(4, random_state=7),
        [(np.arange(300), np.arange(300, 569)), (np.arange(200, 569)[::-1], np.arange(200))],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_every_form_of_cv(cv):
    X, y = cancer()
    expected = cross_val_score(forest(), X, y, cv=cv)
    np.testing.assert_array_equal(evaluate(forest(), X, y, cv=cv).scores(), expected)


@pytest.mark.parametrize(("model", "name"), [(logistic(), "wine"), (Ridge(), "diabetes")])
def test_the_default_is_stable_folds(model, name):
    X, y = load(name)
    expected = cross_val_score(model, X, y, cv=StableFolds())
    np.testing.assert_allclose(evaluate(model, X, y).scores(), expected, atol=1e-12)


@pytest.mark.parametrize(
    "scoring",
    [
        make_scorer(fbeta_score, beta=2),
        make_scorer(log_loss, greater_is_better=False, response_method="predict_proba"),
        make_scorer(lambda y, d: np.mean(d[y == 1]), response_method="decision_function"),
        get_scorer("average_precision"),
        lambda model, X, y: model.score(X, y) - abs(model[-1].coef_).sum(),
    ],
)
def test_scorers_and_callables(scoring):
    X, y = cancer()
    expected = cross_val_score(logistic(), X, y, cv=3, scoring=scoring)
    np.testing.assert_allclose(
        evaluate(logistic(), X, y, cv=3).scores(scoring), expected, atol=1e-9
    )


def test_training_scores_from_features_that_the_fit_made():
    X, y = mixed_table()
    texts = [f"w{a:.0f} v{b:.0f} w{a:.0f}" for a, b in X.iloc[:, :2].to_numpy()]
    text_model = make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression())
    for model, data in ((by_column(), X), (text_model, texts)):
        options = {"cv": 3, "scoring": "neg_log_loss", "return_train_score": True}
        found = evaluate(model, data, y, cv=3).scores("neg_log_loss", train=True)
        np.testing.assert_allclose(
            found, cross_validate(model, data, y, **options)["train_score"], 1e-12
        )


def test_training_scores_use_transform_not_fit_transform():
    X, y = mixed_table()
    with warnings.catch_warnings(action="ignore"):
        encoder = TargetEncoder(shuffle=False)
        model = Pipeline([("skip", "passthrough"), ("code", encoder), ("clf", RidgeClassifier())])
        expected = cross_validate(model, X, y, cv=3, return_train_score=True)["train_score"]
        found = evaluate(model, X, y, cv=3).scores(train=True)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "name", ["accuracy", "f1", "roc_auc", "average_precision", "neg_log_loss", "matthews_corrcoef"]
)
def test_weights_reach_the_fit_and_the_score(name):
    X, y = cancer()
    weights = np.random.default_rng(0).exponential(size=len(y))
    expected = []
    for train, test in StratifiedKFold(3).split(X, y):
        model = clone(logistic())
        model.fit(X[train], y[train], logisticregression__sample_weight=weights[train])
        expected.append(get_scorer(name)(model, X[test], y[test], sample_weight=weights[test]))
    found = evaluate(logistic(), X, y, cv=3, sample_weight=weights).scores(name)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_params_are_sliced_for_each_fold():
    X, y = cancer()
    params = {"logisticregression__sample_weight": np.where(y, 20.0, 1.0)}
    expected = cross_val_score(logistic(), X, y, cv=3, params=params)
    found = evaluate(logistic(), X, y, cv=3, params=params).scores()
    np.testing.assert_array_equal(found, expected)
    assert list(found) != list(evaluate(logistic(), X, y, cv=3).scores())


def test_our_own_names():
    X, y = cancer()
    scores = evaluate(logistic(), X, y, cv=3).scores
    np.testing.assert_allclose(scores("error_rate"), 1 - scores("accuracy"))
    np.testing.assert_allclose(scores("false_negative_rate"), 1 - scores("true_positive_rate"))
    np.testing.assert_allclose(scores("false_positive_rate"), 1 - scores("specificity"))
    np.testing.assert_allclose(
        scores("specificity") + scores("recall"), 2 * scores("balanced_accuracy")
    )
    np.testing.assert_allclose(scores("log_loss"), -scores("neg_log_loss"))
    scores = evaluate(Ridge(), *load("diabetes"), cv=3).scores
    np.testing.assert_allclose(scores("rmse") ** 2, -scores("neg_mean_squared_error"))
    np.testing.assert_allclose(scores("mae"), -scores("neg_mean_absolute_error"))
