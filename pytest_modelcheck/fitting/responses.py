"""Raw model output in one standard form, checked, with columns aligned by label."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pytest_modelcheck.fitting import boosters, estimators
from pytest_modelcheck.fitting.functions import TrainingFunction
from pytest_modelcheck.fitting.isolation import Caught
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, Methods, Task

__tracebackhide__ = True

type Part = Literal["test", "train"]
type Want = tuple[Part, Methods]


@dataclass(frozen=True)
class Response:
    values: Array | None
    """None records that the fitted model has no such method."""
    caught: tuple[Caught, ...] = ()


type Responses = dict[tuple[Part, str], Response]


def find_response(
    want: Want, known: Responses, find: Callable[[Part, str], Response | None] | None = None
) -> bool:
    """Work down the wanted methods until one has values. False if one is not known or found."""
    part, methods = want
    for method in methods:
        if (part, method) not in known:
            if not find or (found := find(part, method)) is None:
                return False
            known[part, method] = found
        if known[part, method].values is not None:
            break
    return True


def offers(model: Any, method: str, task: Task) -> bool:
    if isinstance(model, TrainingFunction):  # only a fit shows what kind of model it makes
        estimators.refuse_mismatch(model, task)
        if method in PREDICT and model.scores_as_:  # one call gives both scores and labels
            return False
    return task.offers(model, method, estimators.estimator_type(model))


def respond(model: Any, X: Any, method: str, task: Task, shape: tuple[int, ...]) -> Array | None:
    """Call the method, if the model has it. `shape` is that of the truth for these rows."""
    if not offers(model, method, task):
        return None
    X = boosters.arranged(getattr(model, "source_", model), X)
    with _one_against_rest(model):
        raw = task.ask(model, X, method, estimators.estimator_type(model))
    return task.standardise(raw, method, shape, getattr(model, "classes_", None), method)


def constant_response(model: Any, method: str, task: Task, shape: tuple[int, ...]) -> Array | None:
    """The same for a trivial model, which is asked about one row unless it is `by_row`."""
    asked = shape[0] if getattr(model, "by_row", False) else 1
    said = respond(model, np.zeros((asked, 1)), method, task, (asked, *shape[1:]))
    return None if said is None else np.repeat(said, shape[0] // asked, axis=0)


@contextmanager
def _one_against_rest(model: Any) -> Iterator[None]:
    """Makes an SVC give a decision value for each class, where it would give one for each pair."""
    inner = estimators.deciding_step(model)
    if getattr(inner, "decision_function_shape", None) != "ovo":
        yield
        return
    inner.decision_function_shape = "ovr"
    try:
        yield
    finally:
        inner.decision_function_shape = "ovo"
