"""Stores what a fitted model is asked about other rows, so that a later run needs no model."""

from __future__ import annotations

import dis
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from types import FunctionType
from typing import Any

import numpy as np

from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.fitting.fold_run import FoldRun, Request
from pytest_modelcheck.fitting.isolation import Caught, collecting, generators, replay
from pytest_modelcheck.fitting.responses import Response
from pytest_modelcheck.fitting.runtime import Runtime
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.parallel import scheduler
from pytest_modelcheck.reuse.code import Snapshot

__tracebackhide__ = True

_METHODS = frozenset({"predict", "predict_proba", "decision_function", "score"})
_METERS = frozenset(
    {"time", "time_ns", "timeit", "perf_counter", "perf_counter_ns", "monotonic", "monotonic_ns"}
    | {"process_time", "default_timer", "now", "utcnow", "tracemalloc", "resource", "psutil"}
    | {"locals", "vars"}
)
_FORMS: dict[str, Callable[[Any], Any]] = {
    "array": lambda values: np.array(values, order="C"),
    "by column": lambda values: np.array(values, order="F"),  # the order of a sum follows it
    "objects": lambda values: values.astype(object),
    "float": float,
    "number": lambda values: values[()],
}
_FIT = "fit"
"""The name under which a fit's own warnings are stored."""


def only_predicts(scorer: Any) -> bool:
    """Whether a scorer could not tell stored answers from its model: it calls the model's usual
    methods, does nothing else with it, and measures neither time nor memory."""
    if not isinstance(scorer, FunctionType) or not scorer.__code__.co_argcount:
        return False
    model, steps = scorer.__code__.co_varnames[0], list(dis.get_instructions(scorer))
    for step, after in pairwise(steps):
        # Some instructions load two variables, and the last is the one whose attribute follows.
        used = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        if (step.opcode in dis.haslocal or step.opcode in dis.hasfree) and model in used:
            asks = after.opname in ("LOAD_ATTR", "LOAD_METHOD") and model not in used[:-1]
            if not (asks and after.argval in _METHODS | {"classes_"}):
                return False
    snapshot = Snapshot({})
    code = snapshot.code(scorer)
    held = (getattr(v.value(), "__module__", None) == "time" for v in snapshot.readings)
    return not (code.obstacle or code.names & _METERS or any(held))


class StandIn:
    """Takes a fitted model's place. It has the model fitted only for an answer that it lacks."""

    def __init__(self, fitted: Callable[[], Any], find: Callable[[str], Response | None]) -> None:
        self.made: dict[str, Response] = {}
        self._fitted, self._find = fitted, find
        self._model: Any = None
        self._asked: str | None = ""
        """The key of all questions so far, since a model may have state. None if they have none."""
        self._skipped: list[Callable[[Any], Any]] = []

    def __getattr__(self, name: str) -> Any:
        if name == "classes_":
            return self.answer(name, lambda model: model.classes_)
        if name not in _METHODS:
            raise AttributeError(name)
        # A scorer may try one method, and fall back on another.
        if not self.answer(("has", name), lambda model: np.bool_(hasattr(model, name))):
            return self.answer(name, lambda model: getattr(model, name))
        return lambda *given, **keywords: self.answer(
            (name, given, keywords), lambda model: getattr(model, name)(*given, **keywords)
        )

    def answer(self, question: Any, ask: Callable[[Any], Any]) -> Any:
        """What `ask` gets from the model. `question` holds all that this depends on."""
        asked = fingerprint(question)
        known = self._asked is not None and not asked.user_code
        self._asked = combine(self._asked, asked.key) if known else None
        for form, restore in _FORMS.items() if known and self._model is None else ():
            if stored := self._find(f"{self._asked} {form}"):
                self._skipped.append(ask)
                replay(stored.caught)
                return restore(stored.values)
        if self._model is None:
            self._model = self._fitted()
            with collecting([]):
                for earlier in self._skipped:
                    earlier(self._model)
        caught: list[Caught] = []
        before = _chance()
        with collecting(caught):
            value = ask(self._model)
        replay(caught)
        # A stored answer would neither draw random numbers nor write into its input.
        if known and (before, asked.key) == (_chance(), fingerprint(question).key):
            if plain := _plain(value):
                self.made[f"{self._asked} {plain[0]}"] = Response(plain[1], tuple(caught))
        else:
            self._asked = None
        return value


def _chance() -> str:
    python, numpy, torch = generators()
    return fingerprint([hash(python[1]), numpy, None if torch is None else torch.numpy()]).key


def _plain(value: Any) -> tuple[str, Any] | None:
    """The form of a value and its array, if it can be stored without a pickle."""
    if type(value) is float:
        return "float", np.array(value)
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        return None
    if value.dtype.kind in "biufU":
        form = "by column" if value.flags.f_contiguous else "array"
        return form if type(value) is np.ndarray else "number", np.array(value)
    if value.dtype == object and all(type(item) is str for item in value.flat):
        return "objects", value.astype(str)
    return None


@dataclass
class Questions:
    """One gate's questions for the model of each fold."""

    use: Callable[[Fold, Any], None]
    runtime: Runtime
    made: dict[Fold, dict[str, Response]] = field(default_factory=dict)

    @property
    def request(self) -> Request:
        """Puts them to real models."""
        return Request((), lambda fold, model: self._put(fold, lambda: model, lambda name: None))

    def _put(self, fold: Fold, fitted: Callable[[], Any], find: Callable[[str], Any]) -> None:
        stand_in = StandIn(fitted, find)
        self.made[fold] = stand_in.made
        self.use(fold, stand_in)

    def recall(self, key: str, name: str) -> Response | None:
        return self.runtime.recall(combine(key, name))[0]

    def from_store(self, keys: dict[FoldRun, str]) -> list[FoldRun]:
        """Answer what can be answered under these keys, and return the runs that are left."""
        left = list(keys)
        for run, key in keys.items():
            fit, on_disk = self.runtime.recall(combine(key, _FIT))
            if fit is None:
                continue
            models: list[Any] = []
            run.fit_caught = list(fit.caught)
            self._put(run.fold, partial(self._fit, run, models), partial(self.recall, key))
            left.remove(run)
            if models:  # the other folds will lack the same, and are better fitted as a batch
                break
            run.count(self.runtime, False, on_disk)
        return left

    def _fit(self, run: FoldRun, models: list[Any]) -> Any:
        scheduler.run([run], Request((), lambda fold, model: models.append(model)), self.runtime)
        return models[0]

    def store(self, run: FoldRun, key: str) -> None:
        if made := self.made.get(run.fold):
            for name, response in {**made, _FIT: Response(None, tuple(run.fit_caught))}.items():
                self.runtime.remember(combine(key, name), response)

    def put_to_libraries(self, runs: Sequence[FoldRun]) -> None:
        keys = {run: run.key for run in runs}
        if left := self.from_store(keys):
            scheduler.run(left, self.request, self.runtime)
        for run, key in keys.items():
            self.store(run, key)
