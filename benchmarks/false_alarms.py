"""How often the default checks fail on healthy data, and whether they still catch a planted fault.

python benchmarks/false_alarms.py [--trials 300]
"""

import argparse

import numpy as np
import pandas as pd
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pytest_modelcheck import (
    GateFailure,
    assert_calibrated,
    assert_no_drift,
    assert_no_leakage,
    assert_slices,
    evaluate,
)

KINDS = ("balanced", "one strong feature", "rare class", "three classes", "discrete", "regression")


def world(kind, rows, rng):
    """A table, a target, and a model of the right form for them."""
    X = pd.DataFrame(rng.normal(size=(rows, 6)), columns=list("abcdef"))
    if kind == "discrete":  # so few possible rows that many are equal by chance
        X = X.round().clip(-1, 1)
    X["region"] = rng.choice(6, rows, p=[0.3, 0.25, 0.2, 0.15, 0.07, 0.03])
    X["member"] = rng.random(rows) < 0.3
    weights = [4, 0.3, 0.3, 0, 0, 0] if kind == "one strong feature" else rng.normal(0, 1.2, 6)
    level = X[list("abcdef")].to_numpy() @ weights + rng.normal(0, 0.4, 6)[X["region"]]
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["region"]), remainder="passthrough"
    )
    if kind == "regression":
        return X, level + rng.normal(size=rows), make_pipeline(encode, LinearRegression())
    if kind == "three classes":
        y = (np.column_stack([level, -level, X["a"]]) + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    else:
        y = rng.random(rows) < special.expit(level - 1.3 * level.std() * (kind == "rare class"))
    return X, np.asarray(y, int), make_pipeline(encode, LogisticRegression())


def fails(gate, *arguments, **options):
    try:
        gate(*arguments, **options)
    except GateFailure:
        return True
    return False


def healthy(kind, rows, seed):
    X, y, model = world(kind, 2 * rows, np.random.default_rng(seed))
    evaluation = evaluate(model, X[:rows], y[:rows], cv=5)
    found = {
        "leakage": fails(assert_no_leakage, evaluation),
        "automatic slices": fails(assert_slices, evaluation, by="auto"),
        "drift": fails(assert_no_drift, X[:rows], X[rows:]),
    }
    if kind != "regression":
        found["calibration"] = fails(assert_calibrated, evaluation)
    return found


def faulty(rows, seed):
    rng = np.random.default_rng(seed)
    X, y, model = world("balanced", rows, rng)
    copied = np.r_[:rows, : rows // 20]
    random_labels = np.where(X["region"] == 1, rng.integers(2, size=rows), y)
    lopsided = np.where(y, 5.0, 1.0)
    weighted = {"logisticregression__sample_weight": lopsided}
    return {
        "leakage": fails(assert_no_leakage, model, X.iloc[copied], y[copied]),
        "automatic slices": fails(assert_slices, model, X, random_labels, by="auto", cv=5),
        "calibration": fails(assert_calibrated, model, X, y, params=weighted, cv=5),
        "drift": fails(assert_no_drift, X, X.assign(a=rng.normal(0.5, size=rows))),
    }


def rates(trials):
    table = pd.DataFrame(trials).astype(float)
    return table.mean().map("{:.1%}".format) + table.count().map(" of {}".format)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    count = parser.parse_args().trials
    columns = {}
    for rows, trials in ((500, 2 * count), (50_000, count // 2)):
        found = [healthy(KINDS[seed % len(KINDS)], rows, seed) for seed in range(trials)]
        columns[f"false alarms, {rows:,}"] = rates(found)
        columns[f"caught, {rows:,}"] = rates([faulty(rows, seed) for seed in range(trials // 6)])
    print(pd.DataFrame(columns).to_string())
