"""Our ways to spread fits, beside joblib's and the standard library's: `pools.py RUNS [quick]`.

Each figure is the time of some ten-fold cross-validations of a forest, in a fresh process, with
the start of any workers. A Dask cluster is running before the clock starts.
"""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from statistics import median

import joblib
from cases import synthetic
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold

LOADS = {
    "quick": (1, 1, 2000),
    "medium": (3, 10, 2000),
    "slow": (1, 100, 2000),
    "large": (3, 1, 200_000),
}
"""Models, trees and rows of 50 columns. A tree learns from at most 1,500 rows."""


def fit(model, X, y, fold):
    return clone(model).fit(X[fold[0]], y[fold[0]]).predict(X[fold[1]])


def ours(models, X, y, stack, **settings):
    from pytest_modelcheck import evaluate
    from pytest_modelcheck.core.session import Session, Settings, activate

    stack.enter_context(activate(Session(Settings(**settings))))
    return lambda: [evaluate(model, X, y, cv=KFold(10)) for model in models]


def with_joblib(models, X, y, stack, **config):
    def run():
        with joblib.parallel_config(**config):
            for model in models:
                joblib.Parallel(-1)(joblib.delayed(fit)(model, X, y, f) for f in KFold(10).split(X))

    return run


def with_executor(models, X, y, stack):
    pool = stack.enter_context(ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")))
    return lambda: [list(pool.map(partial(fit, m, X, y), KFold(10).split(X))) for m in models]


def cluster(stack):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    started = stack.enter_context(LocalCluster(threads_per_worker=1, **local))
    return stack.enter_context(Client(started)).scheduler.address


def our_dask(models, X, y, stack):
    return ours(models, X, y, stack, dask=cluster(stack))


def joblibs_dask(models, X, y, stack):
    cluster(stack)
    return with_joblib(models, X, y, stack, backend="dask", scatter=[X, y])


WAYS = {
    "Ours, `auto`": ours,
    "Ours, a job for each core": partial(ours, jobs=joblib.cpu_count()),
    "`joblib.Parallel`": with_joblib,
    "`ProcessPoolExecutor`": with_executor,
    "Ours, on Dask": our_dask,
    "`joblib.Parallel`, on Dask": joblibs_dask,
}


def seconds(way, load):
    count, trees, rows = LOADS[load]
    options = {"max_samples": 1500}
    models = [RandomForestClassifier(trees, random_state=n, **options) for n in range(count)]
    with ExitStack() as stack:
        run = WAYS[way](models, *synthetic(rows), stack)
        began = time.perf_counter()
        run()
        return time.perf_counter() - began


def in_a_process(way, load):
    command = [sys.executable, __file__, "--one", way, load]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


if __name__ == "__main__" and sys.argv[1] == "--one":
    print(seconds(*sys.argv[2:]))
elif __name__ == "__main__":
    loads = sys.argv[2:] or list(LOADS)
    print(f"\n## Ways to spread fits\n\n| Way | {' | '.join(loads)} |\n|---|{'--:|' * len(loads)}")
    for way in WAYS:
        found = (median(in_a_process(way, load) for _ in range(int(sys.argv[1]))) for load in loads)
        print(f"| {way} | {' | '.join(f'{figure:.1f} s' for figure in found)} |", flush=True)
