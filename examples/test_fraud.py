"""Card fraud: a rare event, native LightGBM with early stopping, and an out-of-time split.

The broken variant loses the `new_device` column, as a failed join would.
"""

import numpy as np
import pandas as pd
import pytest

from pytest_modelcheck import assert_beats_dummy, assert_cv_score, assert_no_leakage, evaluate
from pytest_modelcheck.metrics import cost, recall_at_fpr

lightgbm = pytest.importorskip("lightgbm")


def train(X, y, *, seed, validation):
    params = {"objective": "binary", "num_leaves": 6, "seed": seed, "verbose": -1}
    stop = lightgbm.early_stopping(10, verbose=False)
    watched = [lightgbm.Dataset(*validation)]
    return lightgbm.train(params, lightgbm.Dataset(X, y), valid_sets=watched, callbacks=[stop])


@pytest.fixture(scope="module")
def run(broken):
    rng, rows = np.random.default_rng(0), 20_000
    payments = pd.DataFrame(
        {
            "payment_id": [f"P{number}" for number in range(rows)],
            "paid_at": pd.Timestamp("2026-01-01")
            + pd.to_timedelta(rng.integers(180, size=rows), "D"),
            "amount": rng.lognormal(3, 1, rows),
            "new_device": rng.random(rows) < 0.1,
        }
    )
    odds = np.exp(-12.5 + 1.8 * np.log(payments["amount"]) + 4 * payments["new_device"])
    payments["is_fraud"] = (rng.random(rows) < odds / (1 + odds)).astype(int)
    if broken:
        payments["new_device"] = False
    return evaluate(
        train, payments, "is_fraud", time="paid_at", ids="payment_id", decision_threshold=0.1
    )


def test_the_score_can_be_believed(run):
    assert_no_leakage(run)
    assert_beats_dummy(run, scoring="average_precision")


def test_it_catches_fraud_with_few_false_alarms(run):
    assert_cv_score(run, scoring=recall_at_fpr(0.01), at_least=0.35)


def test_what_its_mistakes_cost(run):
    assert_cv_score(run, scoring=cost(false_positive=1, false_negative=10), at_most=0.11)
