"""Times a refresh, and the gates before and after the model: `moving_data.py [ROWS ...]`.

The table is a panel of 100 series with ten columns of numbers, and everything runs on one core.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

import pytest_modelcheck as mc
from pytest_modelcheck.baselines.upkeep import maintain
from pytest_modelcheck.core.session import Place, Session, Settings, activate

SIZES = [int(size) for size in sys.argv[1:]] or [10_000, 1_000_000]


def panel(rows):
    rng, row = np.random.default_rng(0), np.arange(rows)
    table = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    table["y"] = table.sum(axis=1) + rng.normal(size=rows)
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(row * 100 // rows, "D")
    return table.assign(day=days, series=row % 100)


def regression(table, folder, *, update=False):
    """One run of pytest, in which only the disk cache lasts."""
    session = Session(Settings(jobs=1, update=update), cache_dir=lambda: folder)
    session.place = Place(folder / "test_model.py", "test_model", "")
    with activate(session):
        began, cv = time.perf_counter(), mc.TimeFolds(6, test_size="5D")
        mc.assert_no_regression(Ridge(), table, "y", time="day", groups="series", cv=cv)
        taken = time.perf_counter() - began
    for use in session.baselines if update else ():
        maintain(Path(use["path"]), [use], lambda *_: False, prune=False)
    return f"{taken:.2f} s, {session.fits['run']} fits"


def own_work(call, function=None):
    """The seconds of a call, less those of the user's function that it is given."""
    spent = []

    def timed(argument):
        began, result = time.perf_counter(), function(argument)
        spent.append(time.perf_counter() - began)
        return result

    began = time.perf_counter()
    call(timed)
    return f"{time.perf_counter() - began - sum(spent):.2f} s"


def measure(rows):
    table, folder = panel(rows), Path(tempfile.mkdtemp(dir=scratch))
    old, X = table[table["day"] < table["day"].max()], table.filter(like="x")
    named = table.assign(id=[f"P{row}" for row in range(rows)])

    def build(raw):
        return raw.assign(lag=raw.groupby("series")["y"].shift(rows // 10_000))

    def scores(ids=None):
        sides = (mc.evaluate_scores(table["y"] + n, better="higher", ids=ids) for n in (1, 0))
        return mc.assert_not_worse_than(*sides)

    return {
        "`assert_no_regression`: recording": regression(old, folder, update=True),
        "The same, on unchanged data": regression(old, folder),
        "The same, after a day is appended": regression(table, folder),
        "`assert_no_drift` on the newest day": own_work(
            lambda _: mc.assert_no_drift(table, time="day", groups="series")
        ),
        "`assert_no_lookahead`, without `build`": own_work(
            lambda f: mc.assert_no_lookahead(f, table, "y", time="day"), build
        ),
        "The same, with ids of text": own_work(
            lambda f: mc.assert_no_lookahead(f, named, "y", time="day", ids="id"), build
        ),
        "`assert_same_predictions`, without the models": own_work(
            lambda f: mc.assert_same_predictions(f, f, X), Ridge().fit(X, table["y"]).predict
        ),
        "Two `evaluate_scores` and their comparison": own_work(lambda _: scores()),
        "Those, with ids of text": own_work(lambda _: scores(named["id"])),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        measure(10_000)  # imports
        columns = list(map(measure, SIZES))
    print(f"\n## Moving data\n\n| Rows | {' | '.join(f'{size:,}' for size in SIZES)} |")
    print(f"|---|{'--:|' * len(SIZES)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")
