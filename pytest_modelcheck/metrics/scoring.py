"""Turns whatever was passed as `scoring` into a metric for the task at hand."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.metrics import scorers
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.catalogue import MAKERS, METRICS, REDEFINABLE, by_name, names, suited
from pytest_modelcheck.metrics.custom import CustomMetric
from pytest_modelcheck.tasks.base import Task
from pytest_modelcheck.tasks.classes import require_positive
from pytest_modelcheck.tasks.known import TASKS

type Scoring = str | Metric | Callable[..., Any] | None


def resolve(scoring: Scoring, task: Task, extra: Mapping[str, Any]) -> Metric:
    """`extra` holds the names that plugins added."""
    if scoring is None:
        scoring = task.default_metric
    if isinstance(scoring, str):
        if scoring not in extra:
            return _named(scoring, task, extra)
        if scoring not in REDEFINABLE and suited(by_name().get(scoring, ()), task):
            raise GateUsageError(
                f"pytest_modelcheck_metrics redefines {scoring!r}. Give your metric another name."
            )
        return replace(resolve(extra[scoring], task, {}), name=scoring)
    if isinstance(scoring, Metric):
        return _for_task(scoring, task)
    if (made := scorers.recipe(scoring)) is not None:
        return scorers.as_metric(scoring, made, task)
    if not callable(scoring):
        raise GateUsageError(
            f"scoring must be one name, metric, scorer or callable(model, X, y), not {scoring!r}. "
            "For several metrics at once, use assert_metrics."
        )
    name = getattr(scoring, "__name__", type(scoring).__name__)
    if scorers.computed_by(name) and scoring.__module__.startswith("sklearn."):
        raise GateUsageError(
            f"scoring={name} is a metric function, not a scorer. Pass its name as a string, "
            "or wrap it in make_scorer."
        )
    if scoring in MAKERS:
        raise _not_called(name)
    if inspect.isfunction(scoring) and [*signature(scoring).parameters][:1] == ["y_true"]:
        raise GateUsageError(
            f"scoring={name} would be called with (model, X, y). To have it called with "
            'predictions, put @metric(better="higher") or @metric(better="lower") on it.'
        )
    return Metric(name, None, of_model=scoring)


def _not_called(maker: str) -> GateUsageError:
    return GateUsageError(
        f"{maker} takes arguments. Import it from pytest_modelcheck.metrics, and pass "
        f"scoring={maker}(...)."
    )


def implied_task(scorings: Iterable[Any], extra: Mapping[str, Any]) -> type[Task] | None:
    """The task that these metrics are meant for. One that suits several tasks says nothing.

    Labels can be measured as numbers, but not the other way round, so the first task is taken.
    """
    meant = set[type[Task]]()
    for scoring in scorings:
        scoring = extra.get(scoring, scoring) if isinstance(scoring, str) else scoring
        kinds = {kind for metric in _meanings(scoring) for kind in metric.kinds}
        if len(tasks := [task for task in TASKS if kinds.intersection(task.kinds)]) == 1:
            meant.update(tasks)
    return next((task for task in TASKS if task in meant), None)


def _meanings(scoring: Any) -> list[Metric]:
    """Each metric that this may stand for, whatever the task."""
    if isinstance(scoring, str):
        return by_name().get(scoring, [])
    if isinstance(scoring, Metric):
        namesakes = _meanings(scoring.name)
        return namesakes if scoring in namesakes else [scoring]
    made = scorers.recipe(scoring)
    return [] if made is None else scorers.computed_by(made.function)


def _for_task(metric: Metric, task: Task) -> Metric:
    if not (found := suited(_meanings(metric), task) if metric.kinds else [metric]):
        advice = f"Try {listing(map(repr, _names(task)), 6)}.{_ranking_hint(metric)}"
        raise task.refuse(f"scoring={metric.name}", advice)
    metric = found[0].for_task(task) if isinstance(found[0], CustomMetric) else found[0]
    if metric.uses_positive:
        require_positive(task, metric.name)
    return metric


def _ranking_hint(scoring: Scoring) -> str:
    """Any scores can rank, so the model or the predictions seldom show that they are meant to."""
    meant = implied_task([scoring], {})
    return f' Or pass task="{meant.name}" and groups=.' if meant and meant.needs_groups else ""


def _names(task: Task) -> list[str]:
    return [name for m in suited(METRICS, task) for name in names(m)]


def _named(name: str, task: Task, extra: Mapping[str, Any]) -> Metric:
    if found := suited(by_name().get(name, ()), task):
        return _for_task(found[0], task)
    if name not in by_name() and (maker := name.partition("(")[0]) in [f.__name__ for f in MAKERS]:
        raise _not_called(maker)
    known = _names(task)
    close = [other for other in known if other.startswith(f"{name.removeprefix('neg_')}_")]
    close = close or difflib.get_close_matches(name, [*known, *extra], 4)
    advice = f"Try {listing(map(repr, close or known), 6)}."
    if name in by_name():
        raise task.refuse(f"scoring={name!r}", advice + _ranking_hint(name))
    raise GateUsageError(f"There is no metric {name!r} for a {task.kind} task. {advice}")
