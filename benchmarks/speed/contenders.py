"""One timed run, in a process of its own: `contenders.py CONTENDER CORES [PYTEST ARGUMENTS]`."""

import json
import os
import resource
import sys
import time
from pathlib import Path

if __name__ == "__main__":  # before any library counts the cores
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[2])])

import cases
import numpy as np
import pytest
from sklearn import metrics as scoring
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score, cross_validate
from sklearn.tree import DecisionTreeClassifier


def metrics(model):
    if is_classifier(model):
        return ["accuracy", "f1", "precision", "recall", "roc_auc", "neg_log_loss"]
    losses = ["mean_absolute", "mean_squared", "root_mean_squared", "median_absolute", "max"]
    return ["r2", "explained_variance", *(f"neg_{loss}_error" for loss in losses)]


def search(model):
    if not is_classifier(model):
        return GridSearchCV(model, {"ridge__alpha": np.logspace(-1, 3, 12)})
    grid = {"decisiontreeclassifier__max_depth": range(1, 5)}
    grid["decisiontreeclassifier__min_samples_leaf"] = [1, 10, 100]
    return GridSearchCV(cases.table(DecisionTreeClassifier(random_state=0)), grid)


def floor(model, X, y, folds):
    """The bare calls that the eight checks cannot do without. Slicing is not counted."""

    def take(data, rows):
        return [data[i] for i in rows] if isinstance(data, list) else data.take(rows, axis=0)

    seconds = 0
    for train, test in folds:
        X_train, y_train, X_test, fitted = (
            take(X, train),
            take(y, train),
            take(X, test),
            clone(model),
        )
        began = time.perf_counter()
        fitted.fit(X_train, y_train).predict(X_train)
        for method in ("predict", "predict_proba", "decision_function"):
            if hasattr(fitted, method):
                getattr(fitted, method)(X_test)
        seconds += time.perf_counter() - began
    return seconds


def by_hand(model, X, y, folds):
    """The eight checks as separate tests."""
    for name in metrics(model):
        cross_val_score(model, X, y, cv=folds, scoring=name)
    cross_validate(model, X, y, cv=folds, return_train_score=True)
    if is_classifier(model):
        scoring.confusion_matrix(y, cross_val_predict(model, X, y, cv=folds))


def multi_metric(model, X, y, folds):
    scorers = {name: name for name in metrics(model)}
    if is_classifier(model):
        scorers["misses"] = scoring.make_scorer(lambda *pair: scoring.confusion_matrix(*pair)[1, 0])
    cross_validate(model, X, y, cv=folds, scoring=scorers, return_train_score=True, n_jobs=-1)


def grid_search(model, X, y, folds):
    search(model).set_params(refit=False, n_jobs=-1).fit(X, y)


def gates(*arguments):
    """The time inside gates, in a real pytest run."""
    suite = str(Path(__file__).with_name("suite.py"))
    options = ["-c", os.devnull, "--rootdir=.", "-q", "--modelcheck-json=out.json"]
    assert pytest.main([suite, *options, *arguments]) == 0
    report = json.loads(Path("out.json").read_text())
    return {
        "seconds": sum(gate["seconds"] for gate in report["gates"]),
        "fits": report["fits"]["run"],
    }


def peer(name):
    from pytest_modelcheck import StableFolds

    model, X, y = cases.CASES[os.environ["CASE"]]()
    folds = list(StableFolds().split(X, y))
    began = time.perf_counter()
    return {"seconds": globals()[name](model, X, y, folds) or time.perf_counter() - began}


if __name__ == "__main__":
    found = gates(*sys.argv[3:]) if sys.argv[1] == "gates" else peer(sys.argv[1])
    print(json.dumps(found | {"peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}))
