"""One unit of work, the same in every process: fit some steps on a fold, and respond."""

from __future__ import annotations

import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from sklearn import config_context

from pytest_modelcheck.cache.fingerprint import Fingerprint, fingerprint
from pytest_modelcheck.cache.memory import MemoryStore, weigh
from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.isolation import Caught, isolated
from pytest_modelcheck.fitting.recipe import Step
from pytest_modelcheck.fitting.responses import Part, Response, Responses, Want, respond, settle
from pytest_modelcheck.folds.folds import Fold, folds_within
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

_METHODS = ("predict", "predict_proba", "decision_function")
_NEGLIGIBLE_SECONDS = 0.5
_SMALL_BYTES = 4 * 10**6
_BYTES_A_SECOND = 5 * 10**7

Spare: TypeAlias = Literal["never", "unless held", "always"]
Features: TypeAlias = tuple[Any, tuple[Caught, ...]]


@dataclass(frozen=True)
class Chain:
    """Consecutive fitted steps."""

    steps: tuple[Any, ...] = ()
    caught: tuple[Caught, ...] = ()
    size: int = 0
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Names this very fit, so that features made by another are never mixed with it."""
    output: Fingerprint | None = None
    """Of what the last step made of the training rows, where that step is user code."""


class Stores:
    """Fitted steps, and the features that they produced."""

    def __init__(self, budget: int) -> None:
        self.chains: MemoryStore[Chain] = MemoryStore(budget * 2 // 3)
        self.features: MemoryStore[Features] = MemoryStore(budget // 3)
        self.passing: list[tuple[str, str]] = []
        """Features that are held only while a batch's candidates work on one fold."""
        self._fold = ""

    def turn_to(self, fold: Fold) -> None:
        if fold.train_key != self._fold:
            self.features.discard(self.passing)
            self._fold, self.passing = fold.train_key, []


@dataclass(frozen=True)
class Job:
    data: Dataset
    fold: Fold
    steps: tuple[Step, ...]
    keys: tuple[str, ...]
    """The key of the chain that ends with each step."""
    seed: int
    config: Mapping[str, Any]
    pairwise: bool
    part_keys: Mapping[Part, str]
    inputs: Mapping[str, Any] | None = None
    """Features for `fit` and for each part, where user code has made them already."""
    wants: tuple[Want, ...] = ()
    outputs: tuple[str, ...] | None = None
    """For steps that only transform: the parts to return, and `fit` if it must be among them."""
    shared: bool = False
    """Other models in the batch start with the same steps."""
    fleeting: bool = False
    """No later gate can use what its user code makes."""
    folds: int = 1
    room: int = 0
    """The bytes that the fitted models of all folds may take."""
    spare: Spare = "never"
    """When to make responses that nobody asked for, since asking later would mean a refit."""
    keep: bool = False
    """The caller needs the fitted steps."""

    @property
    def library(self) -> bool:
        return all(step.library for step in self.steps)


@dataclass
class Outcome:
    chain: Chain | None
    fitted: bool
    held: bool
    responses: Responses = field(default_factory=dict)
    features: dict[str, Any] = field(default_factory=dict)
    prints: dict[str, Fingerprint] = field(default_factory=dict)
    caught: tuple[Caught, ...] = ()


def execute(job: Job, stores: Stores, *, remote: bool = False) -> Outcome:
    stores.turn_to(job.fold)
    with config_context(**job.config):
        run = _Run(job, stores)
        return run.transform() if job.outputs is not None else run.predict(remote)


def features(data: Dataset, fold: Fold, rows: Array, pairwise: bool) -> Any:
    X = tables.take(data.X, rows)
    if not pairwise:
        return X
    return X.iloc[:, fold.train] if hasattr(X, "iloc") else X[:, fold.train]


class _Run:
    def __init__(self, job: Job, stores: Stores) -> None:
        self.job, self.stores = job, stores
        self.rows: dict[str, Array] = {"test": job.fold.test}
        self.fitted = False
        self.seconds: dict[str, float] = {}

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
        useless = job.fleeting and any(step.user_code for step in job.steps[:count])
        # Fresh memory takes time too, so large features must have been slow to make.
        dear = size <= min(
            max(_SMALL_BYTES, seconds * _BYTES_A_SECOND), stores.features.budget / 32
        )
        if (useless or not dear) and job.shared:
            stores.passing.append(key)
        elif useless or not dear:
            return made[0]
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
            estimator = self._prepared(step)
            final = index == last and job.outputs is None
            y, params = job.data.y(self._rows("fit")), self._params(step)
            step_began = time.perf_counter()
            with isolated(job.seed, caught):
                if final:
                    estimator.fit(X, y, **params)
                    X, self.fitted = None, True
                elif hasattr(estimator, "fit_transform"):
                    X = estimator.fit_transform(X, y, **params)
                else:
                    X = estimator.fit(X, y, **params).transform(X)
            seconds = time.perf_counter() - step_began
            chain = Chain((*chain.steps, estimator), tuple(caught), chain.size + weigh(estimator))
            if not final:
                chain = replace(chain, output=fingerprint(X) if step.user_code else None)
                self.stores.chains.put(job.keys[index], chain, chain.size)
                X = self._hold((chain.token, "fit"), (_detached(X, step), ()), index + 1, seconds)
        self.seconds["fit"] = time.perf_counter() - began
        return chain, X

    def _prepared(self, step: Step) -> Any:
        estimator = step.seeded(self.job.seed)
        for loop in estimators.inner_loops(estimator) if step.grouped_search else ():
            inner = folds_within(loop.cv, self.job.data, self._rows("fit"), self.job.seed)
            loop.cv = [(fold.train, fold.test) for fold in inner.folds]
        return estimator

    def _params(self, step: Step) -> dict[str, Any]:
        data, rows = self.job.data, self._rows("fit")
        params = {keyword: data.param(name, rows) for keyword, name in step.params.items()}
        if step.weights_as and data.weights is not None:
            params[step.weights_as] = data.weights[rows]
        return params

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
        began = time.perf_counter()
        with isolated(self.job.seed, raised):
            X = _detached(chain.steps[count - 1].transform(X), self.job.steps[count - 1])
        caught.extend(raised)
        if not same and count < len(chain.steps) - 1:
            return X
        return self._hold(key, (X, tuple(raised)), count, time.perf_counter() - began)

    def transform(self) -> Outcome:
        chain, output = self._fit()
        assert chain.output is not None
        outcome = Outcome(chain, fitted=False, held=False, prints={"fit": chain.output})
        caught = list(chain.caught)
        if output is not None:
            outcome.features["fit"] = output
        for part in self.job.part_keys:
            if part in (self.job.outputs or ()):
                outcome.features[part] = self._transformed(chain, len(chain.steps), part, caught)
                outcome.prints[part] = fingerprint(outcome.features[part])
        outcome.caught = tuple(caught)
        return outcome

    def predict(self, remote: bool) -> Outcome:
        job = self.job
        chain, _ = self._fit()
        # A user's class that came back from a worker would overwrite the original's methods.
        held = chain.size * job.folds <= job.room and (job.library or not remote)
        outcome = Outcome(chain if held or job.keep else None, self.fitted, held)

        def find(part: Part, method: str) -> Response:
            model, caught = chain.steps[-1], list(chain.caught)
            if not hasattr(model, method):
                return Response(None, chain.caught)
            X = self._transformed(chain, len(chain.steps) - 1, part, caught)
            target, began = job.data.target, time.perf_counter()
            shape = (len(self._rows(part)), *target.truth.shape[1:])
            with isolated(job.seed, caught):
                values = respond(model, X, method, target.task, shape)
            self.seconds[part] = time.perf_counter() - began
            return Response(values, tuple(caught))

        for want in job.wants:
            settle(want, outcome.responses, find)
        spare = job.spare == "always" or (job.spare == "unless held" and not held)
        if self.fitted and spare and len(job.fold.test):
            for part in job.part_keys:
                if part == "test" or self._training_responses_are_cheap():
                    for method in _METHODS:
                        with suppress(Exception):  # raised again if anyone does ask
                            settle((part, (method,)), outcome.responses, find)
        return outcome

    def _training_responses_are_cheap(self) -> bool:
        """Cheaper than the refit that they would save."""
        fold = self.job.fold
        rate = self.seconds.get("test", 0) / max(len(fold.test), 1)
        return rate * fold.train_size <= max(self.seconds["fit"], _NEGLIGIBLE_SECONDS)


def _consistent(step: Step) -> bool:
    return step.library and estimators.consistent(step.estimator)


def _detached(X: Any, step: Step) -> Any:
    """User code may return a buffer that it writes into again."""
    return X if step.library else tables.duplicate(X)
