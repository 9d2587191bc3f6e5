"""A search ranker: each query's results must come in a good order.

Any regressor can rank with task="ranking". LightGBM's, XGBoost's and CatBoost's rankers need no
task=, and are given the queries in their own form. The broken variant has lost the text match.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from pytest_modelcheck import assert_beats_dummy, assert_cv_score, evaluate
from pytest_modelcheck.metrics import ndcg


@pytest.fixture(scope="module")
def run(broken):
    rng, rows = np.random.default_rng(0), 6000
    results = pd.DataFrame(
        {
            "query": np.arange(rows) // 20,
            "text_match": rng.normal(size=rows),
            "popularity": rng.normal(size=rows),
        }
    )
    liked = results["text_match"] + 0.4 * results["popularity"] + rng.normal(0, 0.5, rows)
    results["relevance"] = np.digitize(liked, [0.5, 1.5])
    if broken:
        results["text_match"] = rng.permutation(results["text_match"])
    model = HistGradientBoostingRegressor(max_iter=30)
    return evaluate(model, results, "relevance", groups="query", task="ranking", cv=5)


def test_it_beats_a_random_order(run):
    assert_beats_dummy(run, by=0.2)


def test_the_first_results_are_the_right_ones(run):
    assert_cv_score(run, scoring=ndcg(5), at_least=0.85)
    assert_cv_score(run, scoring="mrr", at_least=0.9)
