"""Claim frequency: counts with exposure, judged by Poisson deviance and by balance.

The target is claims per year, weighted by the years insured. The broken variant was trained on the
counts themselves, as if every policy had run for a whole year.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

from pytest_modelcheck import assert_beats_dummy, assert_cv_score, assert_slices, evaluate


@pytest.fixture(scope="module")
def run(broken):
    rng, rows = np.random.default_rng(0), 20_000
    policies = pd.DataFrame(
        {
            "young": rng.random(rows) < 0.3,
            "power": rng.normal(size=rows),
            "years": rng.uniform(0.1, 1, rows),
        }
    )
    rate = np.exp(-1.5 + 0.8 * policies["young"] + 0.4 * policies["power"])
    policies["frequency"] = rng.poisson(rate * policies["years"]) / policies["years"]

    def train(X, y, sample_weight):
        if broken:
            return PoissonRegressor(alpha=0).fit(X, y * sample_weight)
        return PoissonRegressor(alpha=0).fit(X, y, sample_weight=sample_weight)

    return evaluate(train, policies, "frequency", sample_weight="years")


def test_it_tells_risks_apart(run):
    assert_beats_dummy(run, scoring="mean_poisson_deviance")
    assert_cv_score(run, scoring="gini", at_least=0.2)


def test_premiums_add_up_to_the_claims(run):
    assert_cv_score(run, scoring="actual_over_expected", at_least=0.95, at_most=1.05)
    assert_slices(run, by="young", scoring="actual_over_expected", at_least=0.9, at_most=1.1)
