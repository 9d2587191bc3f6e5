"""The test file that the simulation runs: once to record baselines, then once for each change."""

import json
import os

import numpy as np
import pytest
import worlds
from sklearn.model_selection import TimeSeriesSplit

from pytest_modelcheck import assert_no_regression

PLAN = json.loads(os.environ["PLAN"])
SCHEME, CHANGE = PLAN["scheme"], PLAN["change"]


@pytest.mark.parametrize(("trial", "name", "rows"), PLAN["trials"])
def test_trial(trial, name, rows, fitted_pipeline):
    model = worlds.MODELS[name]()
    if PLAN["explicit seed"]:
        model.set_params(random_state=2 * trial + (CHANGE == "explicit random_state"))
    if CHANGE == "negligible parameter":
        model.set_params(**worlds.NEGLIGIBLE[name])

    def data(seed):
        size = rows * 21 // 20 if CHANGE == "5% more rows" else rows
        X, y, groups = worlds.draw(SCHEME, size, seed + 10**5 * (CHANGE == "fresh sample"))
        if CHANGE == "blur":
            X = worlds.blur(X, PLAN["blur"][name], seed)
        if CHANGE == "reordered rows":
            order = np.random.default_rng(seed).permutation(size)
            X, y, groups = X[order], y[order], None if groups is None else groups[order]
        return X, y, groups

    X, y, groups = data(trial)
    if SCHEME == "held-out set":
        model = fitted_pipeline(model, *data(trial + 10**4)[:2])
    cv = TimeSeriesSplit(10) if SCHEME == "time series" else None
    assert_no_regression(model, X, y, cv=cv, groups=groups)
