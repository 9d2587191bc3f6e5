"""Training functions, time, ids, thresholds and every task give one result wherever they run."""

import pytest

from support import write_tests

SUITE = """
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
table = pd.DataFrame(X[:, :4], columns=list("abcd")).assign(y=y, key=np.arange(len(y)) * 7 % 60)
def train(X, y, seed, validation):
    forest = RandomForestClassifier(3, random_state=seed).fit(X, y)
    return lambda rows: forest.predict_proba(rows)[:, 1] * forest.score(*validation)
def test_function():
    assert_cv_score(train, table, "y", 0.5, time="key", decision_threshold=0.3)
def test_ids():
    assert_cv_score(good, table, "y", 0.5, ids=table.index.map("r{}".format))
def test_ranking():
    assert_cv_score(Ridge(), table, "y", 0.5, groups="key", task="ranking", cv=3)
def test_anomaly():
    assert_cv_score(IsolationForest(n_estimators=5), X, y == 0, 0.5, cv=3)
def test_clustering():
    assert_cv_score(DBSCAN(0.5), X[:, :2], y, -0.4, cv=3)
"""


@pytest.mark.parametrize("where", ["two jobs", "xdist", "dask"])
def test_results_equal_those_of_one_job(pytester, run, where):
    write_tests(pytester, SUITE)

    def scores(*options, subprocess=False):
        result = run("--modelcheck-no-cache", *options, subprocess=subprocess)
        result.assert_outcomes(passed=5)
        return [gate["scores"] for gate in result.report["gates"]]

    expected = scores("--modelcheck-jobs=1")
    if where == "two jobs":
        assert scores("--modelcheck-jobs=2") == expected
    elif where == "xdist":
        pytest.importorskip("xdist")
        assert scores("-n2", subprocess=True) == expected
    else:
        start = pytest.importorskip("distributed").LocalCluster
        with start(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
        ) as cluster:
            assert scores(f"--modelcheck-dask={cluster.scheduler_address}") == expected
