"""What every gate shares: reaching a verdict, recording it, and raising it."""

import functools
import inspect
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Protocol, cast, overload

from pytest_modelcheck.cache.parts import packages
from pytest_modelcheck.core.charts import Chart, with_misses
from pytest_modelcheck.core.errors import GateFailure, GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.core.text import count
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.own_scores import GATES, Scored, refuse_gate
from pytest_modelcheck.reuse.runtime import runtime

__tracebackhide__ = True


_MOST_MISSES_LISTED = 12
_WARN = inspect.Parameter("warn", inspect.Parameter.KEYWORD_ONLY, default=False, annotation="bool")
_warning = ContextVar("warning", default=False)
"""A gate that was given `warn=True` is running, so the gates that it calls warn too."""


class Gate[**P](Protocol):
    """A function with `@gate`: its own arguments, and `warn`.

    Python's types cannot add a keyword to a signature, so that takes a second one.
    """

    __name__: str
    __wrapped__: Callable[P, GateResult]

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> GateResult: ...
    @overload
    def __call__(self, *args: Any, warn: bool, **kwargs: Any) -> GateResult: ...


def gate[**P](function: Callable[P, GateResult]) -> Gate[P]:
    """Record the verdict that the function returns, and raise it unless it is a pass.

    The gate gains the keyword `warn`, with which a measured miss is shown and fails nothing.
    """
    own = signature(function)
    if "warn" in own.parameters:
        raise GateUsageError(f"@gate adds warn= itself. Take it out of {function.__name__}.")
    ours = function.__module__.startswith("pytest_modelcheck.")
    refuses_scores = ours and function.__name__ not in GATES
    named_first = list(own.parameters)[:1] == ["name"]

    @functools.wraps(function)
    def run(*args: Any, warn: bool = False, **kwargs: Any) -> GateResult:
        session, began = current(), time.perf_counter()
        name = kwargs.get("name", args[0] if args and named_first else None)
        earlier_uses = len(session.baselines)
        token = _warning.set(warn is True or _warning.get())
        try:
            if not isinstance(warn, bool):
                raise GateUsageError(f"warn must be True or False, not {warn!r}.")
            if refuses_scores and any(isinstance(a, Scored) for a in (*args, *kwargs.values())):
                raise refuse_gate(function.__name__)
            with runtime().working():
                result = function(*args, **kwargs)
            given = args[0] if args else kwargs.get("model")
            session.libraries |= packages(given.model if isinstance(given, Evaluation) else given)
            waiting = (failure.result for block in session.deferred for failure in block)
            # Another gate's, which has recorded it. A miss that was caught must fail again.
            if result.gate and (not result.fails or any(result is other for other in waiting)):
                return result
            result = stamped(result, function.__name__, name, began, warn=_warning.get())
        except GateFailure:
            raise
        except Exception as error:
            broken = no_verdict(error, function.__name__, kwargs.get("scoring"))
            session.record(stamped(broken, function.__name__, name, began), error)
            if isinstance(error, GateUsageError):
                error.__traceback__ = None  # the cause is in the user's line, not in ours
            raise
        finally:
            _warning.reset(token)
        if not result.passed:  # its test may pass all the same
            for use in session.baselines[earlier_uses:]:
                use["update"] = None
        failure = GateFailure(result) if result.fails else None
        for row in result.parts or [result]:
            session.record(row, failure if row.fails else None)
        if failure:
            fail(failure)
        return result

    listed = sorted([*own.parameters.values(), _WARN], key=lambda parameter: parameter.kind)
    vars(run)["__signature__"] = own.replace(parameters=listed)
    return cast("Gate[P]", run)


def fail(failure: GateFailure) -> None:
    """Raise it, now or at the end of the `all_gates` block."""
    if not (blocks := current().deferred):
        raise failure
    blocks[-1].append(failure)


def stamped(
    result: GateResult, gate_name: str, name: object, began: float, *, warn: bool = False
) -> GateResult:
    """The result with who reached it, in what time, and whether it only warns."""
    return replace(
        _as_warning(result) if warn else result,
        gate=gate_name,
        name=str(name or result.metric),
        seconds=time.perf_counter() - began,
    )


def _as_warning(result: GateResult) -> GateResult:
    if result.parts:
        return together(list(map(_as_warning, result.parts)), result.metric)
    misses = [check for check in result.checks if not check.holds]
    measured = all(c.measured and math.isfinite(c.value) and math.isfinite(c.limit) for c in misses)
    return replace(result, warned=result.outcome == "failed" and bool(misses) and measured)


def no_verdict(error: Exception, gate_name: str, scoring: object = None) -> GateResult:
    """The record of a gate that raised an exception."""
    first, *rest = (str(error).splitlines() or [""])[:5] + getattr(error, "__notes__", [])
    metric = scoring if isinstance(scoring, str) else gate_name.partition("_")[2]
    return GateResult("error", f"{type(error).__name__}: {first}", metric=metric, lines=tuple(rest))


def together(results: Sequence[GateResult], metric: str = "") -> GateResult:
    """One result that lists the misses of several."""
    parts = tuple(part for result in results for part in result.parts or [result])
    misses = sorted((part for part in parts if not part.passed), key=lambda part: part.warned)
    lines: list[str] = []
    listed: set[str] = set()
    for part in misses:
        message = replace(part, notes=tuple(n for n in part.notes if n not in listed)).message
        lines += f"{'Warning from ' * part.warned}{part.gate}: {message}".split("\n")
        listed.update(part.notes)
    return GateResult(
        "failed" if misses else "passed",
        _tally(parts),
        metric=metric,
        checks=tuple(check for part in parts for check in part.checks),
        lines=tuple(lines),
        notes=tuple(dict.fromkeys(n for part in parts for n in part.notes if n not in listed)),
        warnings=tuple(text for part in parts for text in part.warnings),
        warned=bool(misses) and not any(part.fails for part in misses),
        parts=parts,
    )


def _tally(parts: Sequence[GateResult]) -> str:
    """How many gates had the worst outcome that any had."""
    if failing := sum(part.fails for part in parts):
        return f"{count(failing, 'gate')} did not pass"
    if warned := sum(not part.passed for part in parts):
        return f"{count(warned, 'gate')} warned"
    return f"{count(len(parts), 'gate')} passed"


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
    command: str = "",
    sketch: Iterable[str] = (),
    notes: Iterable[str] = (),
    warnings: Iterable[str] = (),
    charts: Callable[[], Iterable[Chart]] = tuple,
) -> GateResult:
    """A pass if every check holds. `advice` is asked for on a failure, `charts` for a report.

    Each of `lines` and `advice` is shown as one line, with its indent. `command` follows them, as
    code. What could not be judged is a failing `Check` with `measured=False`. A miss that no
    chart is `showing` gets a bar of its own.
    """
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
        command,
        tuple(sketch),
        tuple(dict.fromkeys(notes)),
        tuple(warnings),
        tuple(with_misses(list(charts()), checks, _MOST_MISSES_LISTED))
        if current().settings.charts
        else (),
    )


def _plain(value: float) -> float:
    return value if type(value) is int else float(value)
