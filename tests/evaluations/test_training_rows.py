"""A fitted model's split is held to the rules of folds, however its training rows are given."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import precision_score

import pytest_modelcheck as mc
from pytest_modelcheck.metrics import mase

from support import cancer, failure, logistic, refused

rng = np.random.default_rng(0)
PANEL = pd.DataFrame({"shop": np.repeat([3, 1, 2], 100), "day": np.tile(np.arange(100), 3)})
PANEL["x"] = rng.normal(size=300)
PANEL["sales"] = PANEL["x"].groupby(PANEL["shop"]).cumsum() / 9 + 10 * PANEL["shop"]
EARLY, LATE = PANEL[PANEL["day"] < 70], PANEL[PANEL["day"] >= 70][::-1]


def prefit(trained, scored, by_name, **keys):
    hidden = ["sales", *(keys.values() if by_name else ())]
    model = Ridge(5000).fit(trained.drop(columns=hidden), trained["sales"])
    keys = keys if by_name else {key: scored[name] for key, name in keys.items()}
    return mc.evaluate(model, scored, "sales", cv="prefit", train=(trained, "sales"), **keys)


@pytest.mark.parametrize("by_name", [True, False])
def test_keys_reach_the_training_rows(by_name):
    run = prefit(EARLY, LATE, by_name, time="day", groups="shop")
    assert "last known value" in failure(mc.assert_beats_dummy, run, scoring="mae").message
    with refused("learned from the future"):
        prefit(LATE, EARLY, by_name, time="day")
    with refused("share 3 groups"):
        prefit(EARLY, LATE, by_name, groups="shop")
    apart = PANEL["shop"] == 1
    assert prefit(PANEL[~apart], PANEL[apart], by_name, groups="shop").scores("mae")[0] > 0


def test_times_that_only_the_scored_rows_have_are_noted():
    model = Ridge().fit(EARLY[["x"]], EARLY["sales"])
    train = EARLY[["x"]], EARLY["sales"]
    run = mc.evaluate(model, LATE[["x"]], LATE["sales"], cv="prefit", train=train, time=LATE["day"])
    assert "not known to be earlier" in run.notes[0]


@pytest.mark.parametrize(("key", "reason"), [("time", "future"), ("groups", "share 3 groups")])
def test_fitted_pipeline_brings_its_keys(fitted_pipeline, key, reason):
    keys = {key: {"time": "day", "groups": "shop"}[key]}
    model = fitted_pipeline(Ridge(), LATE, "sales", **keys)
    with refused(reason):
        mc.evaluate(model, EARLY, "sales", **keys)


def test_fitted_pipeline_brings_its_threshold(fitted_pipeline):
    X, y = cancer()
    model = fitted_pipeline(logistic(), X[::2], y[::2], decision_threshold=0.02)
    assert isinstance(model[-1], LogisticRegression)
    expected = precision_score(y[1::2], model.predict_proba(X[1::2])[:, 1] >= 0.02)
    assert mc.evaluate(model, X[1::2], y[1::2]).scores("precision") == pytest.approx([expected])
    assert expected < precision_score(y[1::2], model.predict(X[1::2]))


def test_mase_is_scaled_by_the_training_rows():
    model = DummyRegressor().fit(EARLY[["x"]], EARLY["sales"])
    keys = {"time": "day", "groups": "shop", "cv": "prefit", "train": (EARLY, "sales")}
    scale = EARLY.groupby("shop")["sales"].diff().abs().groupby(EARLY["shop"]).mean()
    error = (LATE["sales"] - EARLY["sales"].mean()).abs().groupby(LATE["shop"]).mean()
    found = mc.evaluate(model, LATE, "sales", **keys).scores(mase())
    assert found == pytest.approx([(error / scale).mean()])
