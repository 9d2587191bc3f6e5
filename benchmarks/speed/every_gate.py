"""Times every gate and every kind of input: `every_gate.py [ROWS ...]`.

Each figure is a multiple of one ten-fold `cross_val_score` of a linear model on as many rows, on
one core. A figure that holds steady along a row means time that grows as the fits' does.
"""

import sys
import time
from contextlib import suppress
from functools import partial

import cases
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

import pytest_modelcheck as mc
from pytest_modelcheck import metrics
from pytest_modelcheck.core.session import Session, Settings, activate
from pytest_modelcheck.evaluations import fitted
from pytest_modelcheck.folds import splits

SIZES = [int(size) for size in sys.argv[1:]] or [1000, 100_000]
TOLERANCES = {"param_name": "logisticregression__tol", "param_range": [1e-2, 1e-4]}


def train(X, y):
    return cases.scaled().fit(X, y)


def train_with_validation(X, y, *, seed, validation):
    return train(X, y)


def gates(model, X, y):
    """Each gate may use what the earlier ones have fitted."""
    search = GridSearchCV(model, {"logisticregression__tol": [1e-2, 1e-4]}, cv=3)
    halves, site = (X[: len(y) // 2], X[len(y) // 2 :]), np.arange(len(y)) % 5

    def gate(function, *arguments, **keywords):
        return partial(function, model, X, y, *arguments, **keywords)

    return {
        "assert_cv_score (10 fits)": gate(mc.assert_cv_score, 0.5),
        "assert_auc_at_least": gate(mc.assert_auc_at_least, 0.5),
        "assert_no_overfit_gap": gate(mc.assert_no_overfit_gap),
        "assert_balanced_classes": partial(mc.assert_balanced_classes, y),
        "assert_metrics": gate(mc.assert_metrics, at_least={"f1": 0.5, "recall": 0.5}),
        "assert_confusion": gate(mc.assert_confusion, min_class_recall=0.5),
        "assert_beats_dummy": gate(mc.assert_beats_dummy),
        "assert_no_leakage": gate(mc.assert_no_leakage),
        "assert_slices, one column": gate(mc.assert_slices, by="x0", at_least=0.5),
        "assert_slices, auto": gate(mc.assert_slices, by="auto"),
        "assert_slices, min_ratio": gate(
            mc.assert_slices, by={"site": site}, scoring="selection_rate", min_ratio=0.8
        ),
        "assert_calibrated": gate(mc.assert_calibrated),
        "assert_healthy": gate(mc.assert_healthy),
        "assert_no_drift": partial(mc.assert_no_drift, *halves),
        "assert_no_drift, max_psi": partial(mc.assert_no_drift, *halves, max_psi=0.25),
        "assert_invariant": gate(mc.assert_invariant, change=lambda X: X * 1.001),
        "assert_monotonic": gate(mc.assert_monotonic, feature="x0"),
        "assert_deployable": gate(mc.assert_deployable),
        "decision_threshold": gate(mc.assert_cv_score, 0.5, decision_threshold=0.2),
        "recall_at_fpr": gate(mc.assert_cv_score, 0.1, scoring=metrics.recall_at_fpr(0.01)),
        "stratified_folds": partial(splits.stratified_folds, X, y),
        "holdout_split": lambda: splits.holdout_split(X, y).X_train,
        "fitted_pipeline (1 fit)": gate(fitted.fit_all),
        "assert_better_than (10 fits)": partial(mc.assert_better_than, model, GaussianNB(), X, y),
        "assert_not_worse_than, max_flips": partial(
            mc.assert_not_worse_than, model, GaussianNB(), X, y, max_flips=0.02
        ),
        "assert_validation_curve (10 fits)": gate(mc.assert_validation_curve, **TOLERANCES),
        "assert_search_score (6 fits)": partial(mc.assert_search_score, search, X, y, 0.5),
        "assert_nested_cv_score (35 fits)": partial(mc.assert_nested_cv_score, search, X, y, 0.5),
        "assert_learning_curve (40 fits)": gate(mc.assert_learning_curve),
        "assert_seed_stable (40 fits)": gate(mc.assert_seed_stable),
    }


def inputs(model, X, y):
    """The arguments of `evaluate` for each kind of input."""
    rows, rng = np.arange(len(y)), np.random.default_rng(1)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=len(y)), "D")
    amount, odd = X.sum(axis=1) + rng.normal(size=len(y)), rows % 50 == 0
    return {
        "time (5 fits)": (model, X.assign(day=days), y, {"time": "day"}),
        "time, regression (5 fits)": (Ridge(), X.assign(day=days), amount, {"time": "day"}),
        "ids": (model, X.assign(id=[f"P{row}" for row in rows]), y, {"ids": "id"}),
        "a training function": (train, X, y, {}),
        "one with `validation`": (train_with_validation, X, y, {}),
        "ranking, ridge": (Ridge(), X, y, {"groups": rows // 20, "task": "ranking"}),
        "anomaly, 10 trees": (IsolationForest(n_estimators=10), X.mul(1 + odd, axis=0), odd, {}),
        "clustering, k-means, with labels": (KMeans(4, max_iter=10), X, y, {}),
        # A silhouette takes every pair of up to 10,000 rows on each side of each fold.
        "the same without, on one holdout": (KMeans(4, max_iter=10), X, None, {"cv": 0.1}),
    }


def seconds(call):
    began = time.perf_counter()
    with suppress(mc.GateFailure):
        call()
    return time.perf_counter() - began


def evaluated(model, X, y, options):
    """The seconds that it takes to evaluate and score the model, and then to check its health."""
    with activate(Session(Settings(jobs=1))):
        began = time.perf_counter()
        evaluation = mc.evaluate(model, X, y, **options)
        evaluation.scores()
        return time.perf_counter() - began, seconds(partial(mc.assert_healthy, evaluation))


def measure(rows):
    model, (X, y) = cases.scaled(), cases.synthetic(rows, 20)
    X, y = pd.DataFrame(X).add_prefix("x"), pd.Series(y)
    with threadpool_limits(1):
        unit = seconds(partial(cross_val_score, model, X, y, cv=10))
        with activate(Session(Settings(jobs=1))):
            by_gate = {name: seconds(call) for name, call in gates(model, X, y).items()}
        by_input = {name: evaluated(*given) for name, given in inputs(model, X, y).items()}
    first = {"one cross_val_score": f"{unit:.2f} s"}
    return (
        first | {name: f"{taken / unit:.2f}" for name, taken in by_gate.items()},
        {name: f"{a / unit:.2f} + {b / unit:.2f}" for name, (a, b) in by_input.items()},
    )


if __name__ == "__main__":
    measure(500)  # imports
    titles = "Every gate", "Every kind of input: `evaluate` and a score + `assert_healthy`"
    for title, columns in zip(titles, zip(*map(measure, SIZES), strict=True), strict=True):
        print(f"\n## {title}, in units of one cross_val_score\n")
        print(f"| Rows | {' | '.join(f'{size:,}' for size in SIZES)} |\n|---|{'--:|' * len(SIZES)}")
        for name in columns[0]:
            print(f"| {name} | {' | '.join(column[name] for column in columns)} |")
