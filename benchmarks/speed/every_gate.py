"""Times every other gate and fixture on a fresh run, after one `assert_cv_score`.

Each figure is the gate's time as a multiple of one `cross_val_score` of the same linear model on
the same data. A figure that holds steady down a row means time that grows as the fits' does.
"""

import sys
import time
from contextlib import suppress

import cases
import pandas as pd
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB

import pytest_modelcheck as mc
from pytest_modelcheck.core.session import Session, Settings, activate
from pytest_modelcheck.evaluations import fitted
from pytest_modelcheck.folds import splits

SIZES = [int(size) for size in sys.argv[1:]] or [1000, 100_000, 1_000_000]
TOLERANCES = {"param_name": "logisticregression__tol", "param_range": [1e-2, 1e-4]}


def gates(model, X, y):
    search = GridSearchCV(model, {"logisticregression__tol": [1e-2, 1e-4]}, cv=3)
    half = len(y) // 2
    return {
        "assert_cv_score": lambda: mc.assert_cv_score(model, X, y, 0.5),
        "assert_auc_at_least": lambda: mc.assert_auc_at_least(model, X, y, 0.5),
        "assert_no_overfit_gap": lambda: mc.assert_no_overfit_gap(model, X, y),
        "assert_balanced_classes": lambda: mc.assert_balanced_classes(y),
        "assert_metrics": lambda: mc.assert_metrics(
            model, X, y, at_least={"f1": 0.5, "recall": 0.5}
        ),
        "assert_confusion": lambda: mc.assert_confusion(model, X, y, min_class_recall=0.5),
        "assert_beats_dummy": lambda: mc.assert_beats_dummy(model, X, y),
        "assert_no_leakage": lambda: mc.assert_no_leakage(model, X, y),
        "assert_slices, one column": lambda: mc.assert_slices(model, X, y, by=0, at_least=0.5),
        "assert_slices, auto": lambda: mc.assert_slices(model, X, y, by="auto"),
        "assert_calibrated": lambda: mc.assert_calibrated(model, X, y),
        "assert_no_drift": lambda: mc.assert_no_drift(X[:half], X[half:]),
        "assert_invariant": lambda: mc.assert_invariant(model, X, y, change=lambda X: X * 1.001),
        "assert_monotonic": lambda: mc.assert_monotonic(model, X, y, feature=0),
        "assert_deployable": lambda: mc.assert_deployable(model, X, y),
        "stratified_folds": lambda: splits.stratified_folds(X, y),
        "holdout_split": lambda: splits.holdout_split(X, y).X_train,
        "fitted_pipeline (1 fit)": lambda: fitted.fit_all(model, X, y),
        "assert_better_than (10 fits)": lambda: mc.assert_better_than(model, GaussianNB(), X, y),
        "assert_validation_curve (10 fits)": lambda: mc.assert_validation_curve(
            model, X, y, **TOLERANCES
        ),
        "assert_search_score (6 fits)": lambda: mc.assert_search_score(search, X, y, 0.5),
        "assert_nested_cv_score (35 fits)": lambda: mc.assert_nested_cv_score(search, X, y, 0.5),
        "assert_learning_curve (40 fits)": lambda: mc.assert_learning_curve(model, X, y),
        "assert_seed_stable (40 fits)": lambda: mc.assert_seed_stable(model, X, y),
    }


def seconds(call):
    began = time.perf_counter()
    with suppress(mc.GateFailure):
        call()
    return time.perf_counter() - began


def column(rows, container):
    model, (X, y) = cases.scaled(), cases.synthetic(rows, 20)
    X, y = (pd.DataFrame(X), pd.Series(y)) if container == "pandas" else (X, y)
    unit = seconds(lambda: cross_val_score(model, X, y, cv=10))
    with activate(Session(Settings(jobs=1))):
        found = {name: f"{seconds(call) / unit:.2f}" for name, call in gates(model, X, y).items()}
    return {"one cross_val_score": f"{unit:.2f} s"} | found


if __name__ == "__main__":
    column(300, "pandas")  # imports
    columns = {f"{n:,} {kind}": column(n, kind) for n in SIZES for kind in ("NumPy", "pandas")}
    print(f"\nEvery gate, in units of one cross_val_score\n\n| Rows | {' | '.join(columns)} |")
    print(f"|---|{'--:|' * len(columns)}")
    for name, *cells in pd.DataFrame(columns).itertuples():
        print(f"| {name} | {' | '.join(cells)} |")
