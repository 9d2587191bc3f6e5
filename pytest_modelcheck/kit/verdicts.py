"""What every gate shares: reaching a verdict, recording it, and raising it."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ParamSpec

from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.errors import GateFailure, GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.fitting.runtime import runtime

__tracebackhide__ = True

P = ParamSpec("P")

_MOST_MISSES_LISTED = 12


def gate(function: Callable[P, GateResult]) -> Callable[P, GateResult]:
    """Record the verdict that the function returns, and raise it unless it is a pass."""
    named_first = function.__code__.co_varnames[0] == "name"

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> GateResult:
        session, began = current(), time.perf_counter()
        name = kwargs.get("name", args[0] if args and named_first else None)

        def stamped(result: GateResult) -> GateResult:
            return replace(
                result,
                gate=function.__name__,
                name=str(name or result.metric),
                seconds=time.perf_counter() - began,
            )

        try:
            with runtime().working():
                result = stamped(function(*args, **kwargs))
        except Exception as error:
            first, *rest = (str(error).splitlines() or [""])[:5] + getattr(error, "__notes__", [])
            headline = f"{type(error).__name__}: {first}"
            scoring = kwargs.get("scoring")
            metric = scoring if isinstance(scoring, str) else function.__name__.partition("_")[2]
            broken = GateResult("error", headline, metric=metric, lines=tuple(rest))
            session.record(stamped(broken), error)
            if isinstance(error, GateUsageError):
                error.__traceback__ = None  # the cause is in the user's line, not in ours
            raise
        failure = None if result.passed else GateFailure(result)
        session.record(result, failure)
        if failure:
            raise failure
        return result

    return run


def verdict(
    checks: Sequence[Check],
    *,
    metric: str,
    value: float | None = None,
    scores: Iterable[float] = (),
    details: Mapping[str, Any] | None = None,
    headline: str | None = None,
    lines: Iterable[str] = (),
    advice: Callable[[], Iterable[str]] = tuple,
    sketch: Iterable[str] = (),
    notes: Iterable[str] = (),
    charts: Callable[[], Iterable[Chart]] = tuple,
) -> GateResult:
    """A pass if every check holds. `advice` is asked for on a failure, `charts` for a report."""
    if not checks:
        raise GateUsageError("There is nothing to check. Give the gate a limit.")
    checks = [replace(c, value=_plain(c.value), limit=_plain(c.limit)) for c in checks]
    misses = [check.sentence for check in checks if not check.holds]
    if len(misses) > _MOST_MISSES_LISTED:
        misses[_MOST_MISSES_LISTED:] = [f"and {len(misses) - _MOST_MISSES_LISTED:,} more misses"]
    return GateResult(
        "failed" if misses else "passed",
        headline or (misses[0] if misses else checks[0].sentence),
        None if value is None else float(value),
        metric,
        tuple(map(float, scores)),
        details or {},
        tuple(checks),
        (*misses[1:], *lines, *(advice() if misses else ())),
        tuple(sketch),
        tuple(dict.fromkeys(notes)),
        tuple(charts()) if current().settings.charts else (),
    )


def _plain(value: float) -> float:
    return value if type(value) is int else float(value)
