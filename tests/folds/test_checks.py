import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit

from pytest_modelcheck import assert_search_score, evaluate

from support import refused

rng = np.random.default_rng(0)
DAYS = pd.date_range("2025-01-01", periods=120)
TABLE = pd.DataFrame(
    {"x": rng.normal(size=120), "born": rng.permutation(DAYS - pd.Timedelta("9000D"))}
)
y = rng.normal(size=120)
DATED = {
    "index": TABLE.set_axis(DAYS),
    "column": TABLE.assign(day=DAYS, exported=DAYS[0]),
    "text": TABLE.assign(day=DAYS.strftime("%Y-%m-%d")),
    "panel": TABLE.assign(day=DAYS[:20].repeat(6)),
}


@pytest.mark.parametrize("kind", DATED)
def test_time_folds_need_rows_in_time_order(kind):
    X, cv = DATED[kind], TimeSeriesSplit(3)
    evaluate(DummyRegressor(), X, y, cv=cv)
    for rows in (X[::-1], X.sample(frac=1, random_state=0)):
        with refused("learn from the future"):
            evaluate(DummyRegressor(), rows, y, cv=cv)
        with refused("learn from the future"):
            assert_search_score(GridSearchCV(DummyRegressor(), {}, cv=cv), rows, y, -1)


@pytest.mark.parametrize("form", [pd.Index, np.array, list])
def test_folds_of_index_labels_are_refused(form):
    X = TABLE.sample(frac=1, random_state=0)
    sides = X.index[X.index < 80], X.index[X.index >= 80]
    with refused("lists index labels"):
        evaluate(DummyRegressor(), X, y, cv=[tuple(map(form, sides))])
    evaluate(DummyRegressor(), X, y, cv=[tuple(map(X.index.get_indexer, sides))])
    evaluate(DummyRegressor(), X, y, cv=list(KFold(3, shuffle=True, random_state=0).split(X)))


def test_a_splitter_of_the_users_gets_what_the_user_gave():
    seen = []

    class Watching:
        def split(self, X, y, groups):
            seen.append((y, groups))
            yield np.arange(60), np.arange(60, 120)

    target, years = (
        pd.Series(y, DAYS, name="sales"),
        pd.Series(["late"] * 60 + ["early"] * 60, DAYS),
    )
    evaluate(DummyRegressor(), DATED["index"], target, cv=Watching(), groups=years)
    assert seen[0][0].equals(target)
    assert seen[0][1].equals(years)
