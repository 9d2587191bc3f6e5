"""Does a job: fits the steps that are not at hand, and transforms or responds."""

import copy
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.cache.memory import weigh
from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting import arguments, estimators, tree_counts
from pytest_modelcheck.fitting.isolation import Caught, isolated
from pytest_modelcheck.fitting.job import (
    Chain,
    Features,
    Job,
    Result,
    Stores,
    features,
    filters_for,
)
from pytest_modelcheck.fitting.recipe import Step
from pytest_modelcheck.fitting.responses import (
    Part,
    Response,
    Responses,
    find_response,
    offers,
    respond,
)
from pytest_modelcheck.folds.making import folds_within
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

_METHODS = ("predict", "predict_proba", "decision_function")
_NEGLIGIBLE_SECONDS = 0.5
_SMALL_BYTES = 4 * 10**6
_BYTES_A_SECOND = 10**9
_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)


def execute(job: Job, stores: Stores) -> Result:
    stores.turn_to(job.fold)
    had_torch = "torch" in sys.modules
    result = _Execution(job, stores).run()
    if had_torch or "torch" not in sys.modules:
        return result
    stores.chains.discard(job.keys)  # the fit itself imported PyTorch, too late to be seeded
    return execute(job, stores)


def predict_together(jobs: Sequence[Job], stores: Stores, threads: int) -> list[Result] | None:
    """Run jobs of library steps that are fitted already, in threads.

    Threads share the warning filters and the global generator. So if any job warns, draws from
    that or fails, this gives None, and each must be executed alone.
    """

    def predict(job: Job) -> Result:
        return _ThreadedExecution(job, stores).run()

    caught: list[Caught] = []
    with suppress(Exception):
        with isolated(0, caught), jobs[0].config.applied(), ThreadPoolExecutor(threads) as pool:
            results = list(pool.map(predict, jobs))
            drew = np.random.random() != np.random.RandomState(0).random()
        if not (caught or drew):
            return results
    return None


class _Execution:
    def __init__(self, job: Job, stores: Stores) -> None:
        self.job, self.stores = job, stores
        self.rows: dict[str, Array] = {"test": job.fold.test}
        self.fitted = False
        self.seconds: dict[str, float] = {}

    def run(self) -> Result:
        with self.job.config.applied():
            return self._predict() if self.job.outputs is None else self._transform()

    def _isolated(self, caught: list[Caught]) -> AbstractContextManager[None]:
        return isolated(self.job.seed, caught)

    def _rows(self, part: str) -> Array:
        if part != "test" and "train" not in self.rows:
            self.rows["fit"] = self.rows["train"] = self.job.fold.train
        return self.rows[part]

    def _source(self, part: str) -> Any:
        job = self.job
        if job.inputs is not None:
            return tables.duplicate(job.inputs[part])
        return features(job.data, job.fold, self._rows(part), job.pairwise)

    def _hold(self, key: tuple[str, str], made: Features, count: int, seconds: float) -> Any:
        """Keep what `count` steps made, if that pays. Returns it fit for a step to write into."""
        job, stores, size = self.job, self.stores, tables.size(made[0])
        useless = not job.extras.user_features and not all(s.library for s in job.steps[:count])
        # Fresh memory takes time too, so large features must have been slow to make.
        worth_keeping = size <= min(
            max(_SMALL_BYTES, seconds * _BYTES_A_SECOND), stores.features.budget / 32
        )
        if useless or not worth_keeping:
            if not job.extras.features_for_fold:
                return made[0]
            stores.temporary.append(key)
        return tables.duplicate(made[0]) if stores.features.put(key, made, size) else made[0]

    def _fit(self) -> tuple[Chain, Any]:
        """Fit the steps after the longest prefix that is at hand. Also returns their output."""
        job, last = self.job, len(self.job.steps) - 1
        chain, X, start = Chain(), None, 0
        for index in range(last, -1, -1):
            held = self.stores.chains.get(job.keys[index])
            output = self.stores.features.get((held.token, "fit")) if held else None
            if held and (output or (index == last and "fit" not in (job.outputs or ()))):
                chain, X, start = held, output and tables.duplicate(output[0]), index + 1
                break
        else:
            X = self._source("fit")
        began = time.perf_counter()
        for index in range(start, last + 1):
            step, caught = job.steps[index], list(chain.caught)
            final = index == last and job.outputs is None
            estimator = self._prepared(step, final)
            X, y, params = step.inputs(X, job.data, self._rows("fit"), job.seed)
            step_began = time.perf_counter()
            with isolated(job.seed, caught, filters_for(step, job.filters)):
                if final:
                    estimator.fit(X, y, **params)
                    if estimators.is_search(search := estimators.final_step(estimator)):
                        arguments.check_search(search)
                    X, self.fitted = None, True
                elif index == 0 and _may_scale_in_place(step, X):
                    X = _in_place(estimator.fit(X, y, **params)).transform(X)
                elif hasattr(estimator, "fit_transform"):
                    X = estimator.fit_transform(X, y, **params)
                else:
                    X = estimator.fit(X, y, **params).transform(X)
            seconds = time.perf_counter() - step_began
            size, warned = chain.size + weigh(estimator), len(caught) > len(chain.caught)
            chain = Chain((*chain.steps, estimator), tuple(caught), size, warned=warned)
            if not final:
                chain = replace(chain, output=None if step.library else fingerprint(X))
                self.stores.chains.put(job.keys[index], chain, chain.size)
                X = self._hold((chain.token, "fit"), (_detached(X, step), ()), index + 1, seconds)
        self.seconds["fit"] = time.perf_counter() - began
        return chain, X

    def _prepared(self, step: Step, final: bool) -> Any:
        job = self.job
        with nullcontext() if step.library else isolated(job.seed, []):  # a constructor may draw
            estimator = step.seeded(job.seed)
        for loop in estimators.inner_loops(estimator) if step.grouped_search else ():
            inner = folds_within(loop.cv, job.data, self._rows("fit"), job.seed)
            loop.cv = [(fold.train, fold.test) for fold in inner.folds]
        return job.data.target.task.completed(estimator) if final else estimator

    def _transformed(self, chain: Chain, count: int, part: Part, caught: list[Caught]) -> Any:
        """The part after the chain's first `count` steps."""
        if not count:
            return self._source(part)
        prefix = self.stores.chains.get(self.job.keys[count - 1])
        same = prefix and prefix.steps[-1] is chain.steps[count - 1]
        key = (prefix.token if prefix and same else chain.token, self.job.part_keys[part])
        held = self.stores.features.get(key)
        if not held and same and part == "train" and all(map(_consistent, self.job.steps[:count])):
            held = self.stores.features.get((key[0], "fit"))
        if held:
            caught.extend(held[1])
            return tables.duplicate(held[0])
        raised: list[Caught] = []
        X = self._transformed(chain, count - 1, part, raised)
        step, fitted, began = self.job.steps[count - 1], chain.steps[count - 1], time.perf_counter()
        if count == 1 and _may_scale_in_place(step, X):
            fitted = _in_place(fitted)
        with self._isolated(raised):
            X = _detached(fitted.transform(X), step)
        caught.extend(raised)
        if not same and count < len(chain.steps) - 1:
            return X
        return self._hold(key, (X, tuple(raised)), count, time.perf_counter() - began)

    def _transform(self) -> Result:
        chain, output = self._fit()
        assert chain.output is not None
        result = Result(chain, fingerprints={"fit": chain.output})
        caught = list(chain.caught)
        if output is not None:
            result.features["fit"] = output
        for part in self.job.part_keys:
            if part in (self.job.outputs or ()):
                result.features[part] = self._transformed(chain, len(chain.steps), part, caught)
                result.fingerprints[part] = fingerprint(result.features[part])
        result.caught = tuple(caught)
        return result

    def _predict(self) -> Result:
        job = self.job
        chain, _ = self._fit()
        kept = chain.size <= job.extras.model_bytes
        result = Result(chain if kept or job.wants_model else None, self.fitted)

        def find(part: Part, method: str) -> Response:
            return self._responses(chain, chain.steps[-1:], part, method)[0]

        for want in job.wants:
            find_response(want, result.responses, find)
        if job.fewer_trees and not chain.warned:  # a shorter fit might not have warned
            with suppress(Exception):  # raised again by the fit of that size
                result.fewer_trees = self._read_off(chain, result.responses)
        for part in job.part_keys if self.fitted and len(job.fold.test) else ():
            for method in _METHODS if self._pays_to_respond(part, kept) else ():
                with suppress(Exception):  # raised again if anyone does ask
                    find_response((part, (method,)), result.responses, find)
        return result

    def _responses(
        self, chain: Chain, models: Sequence[Any], part: Part, method: str
    ) -> list[Response]:
        """Those of the chain's final estimator, or of models that stand in for it."""
        target, caught = self.job.data.target, list(chain.caught)
        if not offers(chain.steps[-1], method, target.task):
            return [Response(None, chain.caught)] * len(models)
        X = self._transformed(chain, len(chain.steps) - 1, part, caught)
        began, shape = time.perf_counter(), (len(self._rows(part)), *target.truth.shape[1:])
        with self._isolated(caught):
            found = [respond(model, X, method, target.task, shape) for model in models]
        self.seconds[part] = time.perf_counter() - began
        return [Response(values, tuple(caught)) for values in found]

    def _read_off(self, chain: Chain, asked: Responses) -> dict[int, Responses]:
        counts = self.job.fewer_trees
        found: dict[int, Responses] = {count: {} for count in counts}
        for (part, method), largest in asked.items():
            if not (models := tree_counts.shortened(chain.steps[-1], counts)):
                return {}
            responses = self._responses(chain, models, part, method)
            for count, response in zip(counts, responses, strict=True):
                found[count][part, method] = replace(largest, values=response.values)
        return found

    def _pays_to_respond(self, part: Part, model_kept: bool) -> bool:
        """Whether responses that nobody has asked for are cheaper than the refit that they save."""
        more, fold = self.job.extras.responses, self.job.fold
        fit, test = self.seconds["fit"], self.seconds.get("test", 0)
        if more == "cheap if no model" and model_kept:  # only a later run would have to refit
            when, slow = self.job.extras.for_later_runs, fit > max(_NEGLIGIBLE_SECONDS, 50 * test)
            return part == "test" and (when == "always" or (when == "if slow" and slow))
        cheap = test / len(fold.test) * fold.train_size <= max(fit, _NEGLIGIBLE_SECONDS)
        return more != "none" and (part == "test" or more == "all" or cheap)


class _ThreadedExecution(_Execution):
    """Cannot tell which warnings are its own, so it stores nothing and fits nothing."""

    def _isolated(self, caught: list[Caught]) -> AbstractContextManager[None]:
        return nullcontext()

    def _hold(self, key: tuple[str, str], made: Features, count: int, seconds: float) -> Any:
        return made[0]

    def _fit(self) -> tuple[Chain, Any]:
        if chain := self.stores.chains.get(self.job.keys[-1]):
            return chain, None
        raise LookupError("The fitted model has left the store.")


def _consistent(step: Step) -> bool:
    return step.library and estimators.consistent(step.estimator)


def _may_scale_in_place(first: Step, X: Any) -> bool:
    """The first step gets a private copy of the rows, which a scaler need not copy again."""
    plain = type(X) in (np.ndarray, pd.DataFrame)
    return plain and first.library and type(first.estimator) in _SCALERS


def _in_place(scaler: Any) -> Any:
    return copy.copy(scaler).set_params(copy=False)


def _detached(X: Any, step: Step) -> Any:
    """User code may return a buffer that it writes into again."""
    return X if step.library else tables.duplicate(X)
