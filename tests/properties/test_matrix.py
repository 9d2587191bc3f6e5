"""Every gate against every task and kind of model: a right verdict or a refusal, never a crash."""

import sys
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import pytest_modelcheck as mc

ROWS = 600
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["a", "b", "unused"])
SIGNAL = X["a"] + X["b"] + rng.normal(0, 0.5, ROWS)
ODD = np.arange(ROWS) % 7 == 0
BLOB = np.arange(ROWS) % 3
HALF = np.arange(ROWS) // 20 % 2
FIT, TEST = slice(300), slice(300, None)

# The model, X, y, keywords, a parameter with other values, and a floor that only it can meet.
TASKS = {
    "binary": (LogisticRegression(), X, SIGNAL > 0, {}, ("C", [1.0, 2.0]), 0.8),
    "multiclass": (
        LogisticRegression(),
        X,
        np.digitize(SIGNAL, [-1, 1]),
        {},
        ("C", [1.0, 2.0]),
        0.65,
    ),
    "multilabel": (
        KNeighborsClassifier(15),
        X,
        (X[["a", "b"]].add(X["unused"], axis=0) > 0) * 1,
        {},
        ("p", [1, 2]),
        0.7,
    ),
    "regression": (Ridge(), X, SIGNAL, {}, ("alpha", [1.0, 2.0]), 0.8),
    "forecast": (Ridge(), X, SIGNAL, {"time": np.arange(ROWS) // 3}, ("alpha", [1.0, 2.0]), 0.8),
    "ranking": (
        Ridge(),
        X,
        np.digitize(SIGNAL, [0, 1]),
        {"groups": np.arange(ROWS) // 10, "task": "ranking"},
        ("alpha", [1.0, 2.0]),
        0.9,
    ),
    "anomaly": (
        IsolationForest(n_estimators=15),
        X.mul(np.where(ODD, 8, 1), axis=0),
        ODD,
        {"task": "anomaly"},
        ("n_estimators", [15, 16]),
        0.9,
    ),
    "clustering": (
        KMeans(3),
        X + 9 * np.eye(3)[BLOB],
        BLOB,
        {"task": "clustering"},
        ("tol", [1e-4, 1e-3]),
        0.9,
    ),
    "no y": (
        KMeans(3),
        X + 9 * np.eye(3)[BLOB],
        None,
        {"task": "clustering"},
        ("tol", [1e-4, 1e-3]),
        0.7,
    ),
}
KINDS = ("estimator", "function", "prefit", "predictions")
REFITS = {"learning_curve", "validation_curve", "seed_stable", "search_score", "nested_cv_score"}
NEEDS_MODEL = {"invariant", "monotonic", "deployable", "no_overfit_gap"}
CLASSES = {"binary", "multiclass", "multilabel", "anomaly"}
ONLY_FOR = {
    "auc_at_least": CLASSES,
    "confusion": CLASSES - {"multilabel"},
    "calibrated": CLASSES - {"anomaly"},
    "monotonic": {"binary", "regression", "forecast", "ranking", "anomaly"},
}


def rows_of(value, rows):
    return value[rows] if np.ndim(value) else value


def evaluation(task, kind, *, useless=False):
    """With `useless`, the model sees shuffled rows, or for `no y` rows without clusters."""
    model, features, y, keywords, (name, values), _ = TASKS[task]
    if useless:
        features = (
            X if y is None else features.sample(frac=1, random_state=0).reset_index(drop=True)
        )
    folds = {"cv": mc.TimeFolds(3) if "time" in keywords else 3}
    if kind == "estimator":
        return mc.evaluate(model, features, y, **keywords, **folds)
    if kind == "function":

        def train(X, y, seed, **settings):
            seeded = {"random_state": seed} if "random_state" in model.get_params() else {}
            return clone(model).set_params(**seeded, **settings).fit(X, y)

        return mc.evaluate(partial(train, **{name: values[0]}), features, y, **keywords, **folds)
    supervised = y is not None and task not in ("anomaly", "clustering")
    fitted = clone(model).fit(features[FIT], y[FIT] if supervised else None)
    held_out = {key: rows_of(value, TEST) for key, value in keywords.items()}
    truth = rows_of(y, TEST)
    if kind == "prefit":
        train = features[FIT], rows_of(y, FIT)
        if "groups" in keywords:
            features = features.assign(query=keywords["groups"])
            train, held_out["groups"] = (features[FIT], y[FIT]), "query"
        return mc.evaluate(fitted, features[TEST], truth, cv="prefit", train=train, **held_out)
    said, scores = fitted.predict(features[TEST]), None
    if task == "anomaly":
        said, scores = said == -1, -fitted.decision_function(features[TEST])
    elif task in CLASSES:
        scores = fitted.predict_proba(features[TEST])
        scores = np.column_stack([p[:, 1] for p in scores]) if task == "multilabel" else scores
    return mc.evaluate_predictions(truth, y_pred=said, y_score=scores, X=features[TEST], **held_out)


def search(task, run, gate, limit):
    model, _, _, keywords, (name, values), _ = TASKS[task]
    cv = mc.TimeFolds(3) if "time" in keywords else 3
    if run.folds.scheme == "held-out" or not hasattr(run.model, name):
        return gate(run, at_least=limit)
    return gate(
        GridSearchCV(model, {name: values}, cv=cv, scoring=run.task.default_metric),
        run.data.X,
        TASKS[task][2],
        limit,
        **keywords,
    )


def call(gate, task, run, other):
    """Each call holds for the sound model. Those with a floor or a rival fail for a useless one."""
    (name, values), floor = TASKS[task][4:]
    size = len(run.data)
    arguments = {
        "cv_score": {"at_least": floor},
        "metrics": {"at_least": {run.task.default_metric: floor}},
        "auc_at_least": {"threshold": 0.8},
        "confusion": {"min_class_recall": 0.55},
        "no_overfit_gap": {"max_gap": 0.2},
        "learning_curve": {"at_least": floor, "train_sizes": [0.5, 1.0]},
        "validation_curve": {"param_name": name, "param_range": values, "tolerance": 0.1},
        "slices": {"by": HALF[:size], "at_least": floor - 0.05},
        "calibrated": {"max_error": 0.2},
        "invariant": {"change": lambda X: X + 1e-9, "max_changed": 0.02}
        | ({"tolerance": 1e-6} if task in ("regression", "forecast", "ranking") else {}),
        "monotonic": {"feature": "a", "max_violations": 0.0},
        "seed_stable": {"seeds": 2, "max_spread": 0.1},
    }
    function = getattr(mc, f"assert_{gate}")
    if gate in ("search_score", "nested_cv_score"):
        return search(task, run, function, floor)
    if gate in ("better_than", "not_worse_than"):
        return function(run, other)
    return function(run, **arguments.get(gate, {}))


JUDGE_SKILL = ["cv_score", "metrics", "auc_at_least", "confusion", "learning_curve", "slices"]
JUDGE_SKILL += ["search_score", "nested_cv_score", "beats_dummy", "better_than", "not_worse_than"]
OTHERS = ["no_overfit_gap", "validation_curve", "calibrated", "invariant", "monotonic"]
OTHERS += ["seed_stable", "deployable", "no_leakage"]


def refuses(gate, task, kind):
    return (
        task not in ONLY_FOR.get(gate, TASKS)
        or (gate in REFITS and kind in ("prefit", "predictions"))
        or (gate in ("search_score", "nested_cv_score") and kind == "function")
        or (gate in NEEDS_MODEL and kind == "predictions")
        or (gate, task, kind) == ("no_leakage", "no y", "predictions")
        or (
            gate == "slices"
            and task in ("clustering", "no y")
            and kind in ("estimator", "function")
        )
    )


def outcome(gate, task, run, other):
    try:
        call(gate, task, run, other)
    except mc.GateFailure:
        return "failed"
    except mc.GateUsageError as error:
        return f"refused: {error}"
    return "passed"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("task", TASKS)
def test_every_gate(task, kind):
    sound, useless = evaluation(task, kind), evaluation(task, kind, useless=True)
    wrong = {}
    for gate in JUDGE_SKILL + OTHERS:
        found = outcome(gate, task, sound, useless)
        expected = "refused" if refuses(gate, task, kind) else "passed"
        if (gate, task) == ("monotonic", "anomaly") and expected == "passed":
            expected = "failed"  # both ends of a column are anomalous
        if not found.startswith(expected):
            wrong[gate] = found
        # Any partition by distance has a better silhouette than a random one.
        if (
            expected != "passed"
            or gate not in JUDGE_SKILL
            or (gate, task) == ("beats_dummy", "no y")
        ):
            continue
        if (found := outcome(gate, task, useless, sound)) != "failed":
            wrong[f"{gate}, useless"] = found
    assert wrong == {}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("task", TASKS)
def test_the_regression_gate(task, kind, pytester, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "given", given := ModuleType("given"))
    pytester.makepyfile(
        "import given, pytest_modelcheck as mc\ndef test_it(): mc.assert_no_regression(given.run)"
    )
    given.run = evaluation(task, kind)
    assert (run("--modelcheck-update").ret, run().ret) == (0, 0)
    given.run = evaluation(task, kind, useless=True)
    (gate,) = run().report["gates"]
    assert (gate["outcome"], gate["details"]["baseline"] is None) == ("failed", False)


def test_the_table_has_every_model_gate():
    gates = {name.removeprefix("assert_") for name in mc.__all__ if name.startswith("assert_")}
    without_model = {"value", "balanced_classes", "no_drift", "no_value_regression"}
    without_model |= {"no_lookahead", "same_predictions"}  # these need no task
    assert gates - without_model - {"no_regression", "healthy"} == {*JUDGE_SKILL, *OTHERS}
