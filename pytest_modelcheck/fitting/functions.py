"""A training function as an estimator, so that it goes wherever one does."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.data import labels, tables
from pytest_modelcheck.fitting import boosters
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks import outputs
from pytest_modelcheck.tasks.base import PROBA, Task
from pytest_modelcheck.tasks.classes import require_positive
from pytest_modelcheck.tasks.classification import named_classes

__tracebackhide__ = True

_OFFERED = ("seed", "sample_weight", "groups", "validation", "validation_groups")
_RESPONSES = ("predict", "predict_proba", "decision_function", "score_samples")
_PROBED_ROWS = 50


def is_function(model: Any) -> bool:
    return callable(model) and not (
        isinstance(model, type) or any(hasattr(model, name) for name in ("fit", *_RESPONSES))
    )


def model_name(model: Any) -> str:
    """What a message calls it."""
    return model.name if isinstance(model, TrainingFunction) else type(model).__name__


class TrainingFunction(BaseEstimator):  # type: ignore[misc]
    """Its parameters are a partial's keywords. Once fitted, `trained_` is what it returned."""

    task: Task | None = None
    """Set once it is known, since it says how to read what the trained model returns."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.keywords: dict[str, Any] = {}
        if isinstance(function, partial) and not function.args:
            self.keywords = dict(function.keywords)
            function = function.func
        self.function, self.name = function, _name(function)
        self.named = frozenset(signature(function).parameters) - self.keywords.keys()
        if "seed" in self.named:
            self.random_state = None

    @classmethod
    def already_trained(
        cls, model: Any, task: Task | None, X: Any, stored: Callable[[Callable[[], Array]], Array]
    ) -> TrainingFunction:
        """`stored` gets what asks the model about a few rows, and may know the answer already."""
        wrapper = cls(lambda X, y: model)
        wrapper.task, wrapper.name = task, _name(model)
        return wrapper._hold(model, None, lambda: stored(lambda: wrapper._sample(_probe(X))))

    def __repr__(self) -> str:
        return self.name

    def __sklearn_clone__(self) -> TrainingFunction:
        fresh = copy.copy(self)
        fresh.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        fresh.keywords = copy.deepcopy(self.keywords)
        return fresh

    def __getstate__(self) -> dict[str, Any]:
        """What is shipped is the trained model, and not the code that trained it."""
        state = dict(vars(self))
        return state | {"function": None, "keywords": {}} if "trained_" in state else state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        seed = {"random_state": self.random_state} if "seed" in self.named else {}
        nested = {
            f"{name}__{key}": value
            for name, part in self.keywords.items()
            if deep and hasattr(part, "get_params") and not isinstance(part, type)
            for key, value in part.get_params().items()
        }
        return {"function": self.function, **seed, **self.keywords, **nested}

    def defaults(self) -> dict[str, Any]:
        """The function's other keywords, which a curve may set."""
        found = signature(self.function).parameters.values()
        return {p.name: p.default for p in found if p.default is not p.empty}

    def set_params(self, **params: Any) -> TrainingFunction:
        for name, value in params.items():
            owner, _, inner = name.partition("__")
            if name == "random_state" and "seed" in self.named:
                self.random_state = value
            elif inner and owner in self.keywords:
                self.keywords[owner].set_params(**{inner: value})
            else:
                self.keywords[name] = value
        return self

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        set_aside: Array | None = None,
        **params: Any,
    ) -> TrainingFunction:
        """`set_aside` lists the rows that become `validation`."""
        offered = dict.fromkeys(_OFFERED) | {"seed": vars(self).get("random_state")}
        if "validation" in self.named:
            rows = np.arange(tables.length(X) or 0)
            aside = rows[::7] if set_aside is None else set_aside
            offered["validation"] = _rows_of(aside, X, y)
            [offered["validation_groups"]] = _rows_of(aside, groups)
            kept = np.delete(rows, aside)
            X, y, sample_weight, groups = _rows_of(kept, X, y, sample_weight, groups)
            by_row = [name for name, value in params.items() if tables.length(value) == len(rows)]
            params |= {name: tables.take(params[name], kept) for name in by_row}
        offered |= {"sample_weight": sample_weight, "groups": groups}
        keywords = {name: offered[name] for name in _OFFERED if name in self.named}
        keywords |= self.keywords | params
        try:
            signature(self.function).bind(X, y, **keywords)
        except TypeError as error:
            raise GateUsageError(
                f"{self.name} cannot be called as a training function ({error}). It gets X and y, "
                f"and any of {', '.join(_OFFERED)} that it names. Give it other arguments with "
                'functools.partial; for a function that only predicts, pass cv="prefit".'
            ) from None
        probe = _probe(X)
        return self._hold(self.function(X, y, **keywords), y, lambda: self._sample(probe))

    def _hold(self, trained: Any, y: Any, sample: Callable[[], Array]) -> TrainingFunction:
        if not (callable(trained) or any(hasattr(trained, name) for name in _RESPONSES)):
            what = "nothing" if trained is None else f"a {type(trained).__name__}"
            raise GateUsageError(
                f"{self.name} returned {what}. It must return the trained model: an object with "
                "predict, or a function of X."
            )
        self.trained_, task = trained, self.task
        self.source_ = trained.__self__ if inspect.ismethod(trained) else trained
        """The object whose tags say what kind of model this is."""
        self.scores_as_: str | None = None
        """The response method that the model really answers, if it gives scores and no labels."""
        self.scores_as_ = self._scores_method(task, sample) if task else None
        own = getattr(trained, "classes_", None)
        if task and task.single_label:
            # A class that the training rows lack may have a column or not.
            trained_on = task.classes if y is None else np.unique(np.asarray(y))
            self.seen_ = trained_on if own is None else own
            own = task.classes if own is None or self.scores_as_ else own
        if own is not None:
            self.classes_ = own
        return self

    def _sample(self, X: Any) -> Array:
        return np.array(self._said(X))

    def _scores_method(self, task: Task, sample: Callable[[], Array]) -> str | None:
        if not task.in_place_of_labels:
            return None
        offered = {name for name in _RESPONSES if hasattr(self.trained_, name)}
        if getattr(self.trained_, "__name__", "") == "score_samples" and not task.supervised:
            return "score_samples"
        if boosters.is_booster(self.trained_) and boosters.gives_margins(self.trained_):
            raise GateUsageError(
                "The booster's objective gives raw margins, which are no probabilities. Give the "
                "gate a function of X that applies the sigmoid or the softmax to them."
            )
        if not offered <= {"predict"}:
            only_proba = task.in_place_of_labels in offered & {*PROBA} and "predict" not in offered
            return PROBA[0] if only_proba else None
        said = sample()
        if said.dtype.kind != "f":
            return None
        whole = said.ndim == 1 and labels.whole_numbers(said)
        return None if whole and task.are_labels(set(said.tolist())) else task.in_place_of_labels

    def __getattr__(self, name: str) -> Any:
        state = vars(self)
        if name not in _RESPONSES or "trained_" not in state:
            raise AttributeError(name)
        if name == state["scores_as_"]:
            return self._scores
        if name == "predict" and state["scores_as_"]:
            if state["scores_as_"] not in PROBA:
                raise AttributeError(name)
            return self._labels
        if name == "predict" and (hasattr(self.trained_, name) or callable(self.trained_)):
            return self._said
        return getattr(self.trained_, name)

    def _said(self, X: Any) -> Any:
        trained = self.trained_
        X = boosters.arranged(self.source_, X)
        if boosters.is_booster(trained):
            return boosters.predict(trained, X)
        asked = ("predict", self.scores_as_ or "predict")
        said = next((getattr(trained, n) for n in asked if hasattr(trained, n)), trained)(X)
        values, rows = labels.as_numpy(said), tables.length(X)
        if rows == 1:  # squeezing one row's prediction leaves a scalar
            values = np.atleast_1d(values)
        if values.shape[:1] != (rows,):
            raise outputs.wrong_shape(values, (rows or 0,), f"The prediction from {self.name}")
        if values.shape[1:] == (1,):
            return values[:, 0]
        return said if hasattr(said, "columns") else values

    def _scores(self, X: Any) -> Array:
        raw, task = self._said(X), self.task
        said = np.asarray(raw)
        assert task is not None
        if self.scores_as_ != "predict_proba" or not said.size:
            return said
        if (
            said.min() < -1e-6
            or said.max() > 1 + 1e-6
            or (said.ndim == 1 and len(task.classes) > 2)
        ):
            raise GateUsageError(
                f"The model predicts numbers from {said.min():.3g} to {said.max():.3g}, which are "
                "neither labels nor a probability for each class. Apply a sigmoid or a softmax, "
                'or for a regression, pass task="regression".'
            )
        if said.ndim == 1:
            # Libraries give the probability of 1. Other labels have no such convention.
            numbered = task.classes.tolist() in ([0, 1], [-1, 1])
            second = numbered or require_positive(task, "One column of probabilities")
            return np.column_stack([1 - said, said] if second else [said, 1 - said])
        if not task.single_label:
            return outputs.shaped(raw, said.shape, PROBA[0], task.outputs)
        columns: Any = named_classes(raw, task.classes)
        if columns is None and len(self.seen_) == said.shape[1]:
            columns = self.seen_
        return task.standardise(said, PROBA[0], said.shape[:1], columns, PROBA[0])

    def _labels(self, X: Any) -> Array:
        assert self.task is not None
        return self.task.decode(self.task.decide(self._scores(X), None))


def _name(function: Any) -> str:
    if isinstance(function, partial):
        return _name(function.func)
    return f"{function.__name__}()" if hasattr(function, "__name__") else type(function).__name__


def _probe(X: Any) -> Any:
    """A few rows, from all over X since it may be sorted by class."""
    rows = tables.length(X) or 0
    return tables.take(X, np.linspace(0, rows - 1, min(rows, _PROBED_ROWS), dtype=int))


def _rows_of(rows: Array, *parts: Any) -> tuple[Any, ...]:
    return tuple(None if part is None else tables.take(part, rows) for part in parts)
