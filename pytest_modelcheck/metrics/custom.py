"""`@metric`: a metric made of the user's own function."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.data import keys, tables
from pytest_modelcheck.metrics.base import Metric, Origin
from pytest_modelcheck.metrics.sample import Sample, WithPredictions
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, RANKING, Task

__tracebackhide__ = True

_OFFERED = ("y_true", "y_pred", "y_score", "X", "groups", "sample_weight")


@dataclass(frozen=True, eq=False, repr=False)
class CustomMetric(Metric):
    function: Callable[..., Any] = field(kw_only=True)
    """The function as it was written."""

    def for_task(self, task: Task) -> Metric:
        """With the response that its `y_score` stands for in this task."""
        asked = signature(self.function).parameters
        if "y_score" not in asked or "ranking" in task.suits:
            return self
        if set(RANKING).isdisjoint(task.methods):
            raise task.refuse(f"{self.name}'s y_score", "Ask for y_pred.")
        needs = WithPredictions(RANKING[::-1]) if "y_pred" in asked else RANKING[::-1]
        binary = "binary" in task.suits
        return replace(self, needs=needs, uses_positive=binary, rewards_luck=binary)


def metric(
    function: None = None, /, *, better: Literal["higher", "lower"] | None = None
) -> Callable[[Callable[..., Any]], CustomMetric]:
    """Make a metric of a function, which gets the arguments that it names.

    They are any of `y_true`, `y_pred`, `y_score`, `X`, `groups` and `sample_weight`.

    Example:
        @metric(better="lower")
        def missed_amount(y_true, y_pred, X):
            return (X["amount"] * (y_true > y_pred)).mean()
    """
    if function is not None or better not in ("higher", "lower"):
        raise GateUsageError(
            'Say which way is better: @metric(better="higher") or @metric(better="lower").'
        )
    return partial(_made_of, higher_is_better=better == "higher")


def _made_of(function: Callable[..., Any], *, higher_is_better: bool) -> CustomMetric:
    if not callable(function) or isinstance(function, Metric):
        raise GateUsageError(f"@metric goes on a function, not on {function!r}.")
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__name__", type(inner).__name__)
    asked, settings = {}, {}
    for key, given in signature(function).parameters.items():
        if key in _OFFERED and given.kind in (given.POSITIONAL_OR_KEYWORD, given.KEYWORD_ONLY):
            asked[key] = given.default is given.empty
        elif given.default is not given.empty:
            settings[key] = given.default
        elif given.kind not in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            raise GateUsageError(
                f"{name} takes {key!r}, which a metric cannot be given. It can ask by name for "
                f"{', '.join(_OFFERED)}. Any other argument needs a default."
            )
    if "y_pred" not in asked and "y_score" not in asked:
        raise GateUsageError(f"{name} would score every model alike. Ask for y_pred or y_score.")
    return CustomMetric(
        name,
        partial(_compute, name, function, asked),
        higher_is_better=higher_is_better,
        origin=Origin(made_with=settings),
        any_reply=True,
        function=function,
    )


def _compute(
    name: str, function: Callable[..., Any], asked: dict[str, bool], sample: Sample
) -> float:
    """`asked` says of each argument whether the function cannot do without it."""
    if sample.weights is not None and "sample_weight" not in asked:
        raise GateUsageError(f"{name} cannot weight rows. Give it a sample_weight argument.")
    arguments = {}
    for key, required in asked.items():
        if (value := _argument(key, sample)) is not None:
            arguments[key] = value
        elif required and key == "sample_weight":
            arguments[key] = np.ones(len(sample))
        elif required:
            raise GateUsageError(
                f"{name} asks for {key}, and the evaluation has none. "
                f"Pass {key.removesuffix('_true')}=."
            )
    score = function(**_on_one_index(arguments))
    if (
        isinstance(score, tuple | list)
        or np.ndim(score)
        or np.asarray(score).dtype.kind not in "iuf"
    ):
        raise GateUsageError(f"{name} must return one number, not {score!r:.80}.")
    return float(score)


def _argument(key: str, sample: Sample) -> Any:
    """A copy, so that the function cannot change what other gates will read."""
    task, data = sample.task, sample.data
    match key:
        case "y_true" | "groups":
            given = _take(data.given_y if key == "y_true" else data.given_groups, sample.rows)
            # A list becomes an array, since `y_true == 1` on a list is silently False.
            return tables.flat(np.asarray(given) if isinstance(given, list) else given)
        case "X":
            return keys.joined(sample.X, _take(data.taken, sample.rows))
        case "sample_weight":
            return None if sample.weights is None else sample.weights.copy()
        case "y_pred":
            return sample.as_given().replies.copy()
    if "binary" in task.suits and sample.method not in PREDICT:
        return sample.response[:, task.judged[0]].copy()
    return sample.response.copy()


def _take(given: Any, rows: Array) -> Any:
    return None if given is None else tables.take(given, rows)


def _on_one_index(arguments: dict[str, Any]) -> dict[str, Any]:
    """Rows go by position, but pandas would pair them by label."""
    indexed = {k: v for k, v in arguments.items() if isinstance(v, pd.DataFrame | pd.Series)}
    index = next((value.index for value in indexed.values()), None)
    return arguments | {key: value.set_axis(index) for key, value in indexed.items()}
