"""The gate on whether a fitted model can be shipped."""

import inspect
import pickle
import statistics
import time
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.cache.libraries import namespace
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.data import tables
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.fitting.isolation import isolated
from pytest_modelcheck.fitting.responses import respond
from pytest_modelcheck.folds.folds import Fold, Folds, all_rows
from pytest_modelcheck.gates.behaviour.probes import differences, has_trees
from pytest_modelcheck.kit.limits import finite
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, RANKING

__tracebackhide__ = True

_MOST_ROWS = 2000
_ROUNDS = 7
_CALLS = 15
_ROUND_SECONDS = 0.3
_LATENCY = "seconds to predict a row"


@gate
def assert_deployable(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    max_bytes: float | None = None,
    max_latency: float | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the fitted model survives pickling with equal predictions, within size and time.

    With a limit, an unfitted model is fitted on all the rows, as it would be for shipping. With
    only `max_latency`, it is not pickled.

    Args:
        max_bytes: The size of its pickle.
        max_latency: Seconds to predict one row. It is measured afresh in every run.

    Example:
        assert_deployable(model, X, y, max_bytes=5_000_000, max_latency=0.01)
    """
    for option, limit in (("max_bytes", max_bytes), ("max_latency", max_latency)):
        if limit is not None and finite(option, limit) <= 0:
            raise GateUsageError(f"{option} must be above zero, but it is {limit!r}.")
    evaluation = prepare(model, X, y, options)
    whole = isinstance(evaluation, CrossValidated) and (max_bytes or max_latency)
    if isinstance(evaluation, CrossValidated):
        first = Folds(evaluation.folds.folds[:1], evaluation.folds.scheme)
        evaluation = evaluation.variant(folds=all_rows(len(evaluation.data)) if whole else first)

    def examine(fold: Fold, fitted: Any) -> GateResult:
        rows = evaluation.features(fold, "train" if whole else "test")
        size = tables.length(rows) or 0
        rows = tables.take(rows, np.arange(0, size, size // _MOST_ROWS + 1))
        if max_bytes is not None and inspect.isfunction(namespace(fitted).get("trained_")):
            raise GateUsageError(
                "max_bytes cannot measure a function, whose pickle holds only its name. Pass the "
                "object that holds the weights, or gate the file's size with assert_value."
            )
        if max_latency is not None and max_bytes is None:
            latency = _latency(fitted, rows, max_latency)
            check = Check(_LATENCY, latency, "<=", max_latency)
            return verdict(
                [check],
                metric="deployable",
                details={"latency": latency},
                advice=lambda: [_smaller(fitted)],
            )
        before = _answers(evaluation, fitted, rows)
        try:
            pickled = pickle.dumps(fitted, pickle.HIGHEST_PROTOCOL)
            restored = pickle.loads(pickled)
            after = _answers(evaluation, restored, rows)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            return verdict(
                [Check("number of errors in pickling", 1, "<=", 0)],
                metric="deployable",
                headline=f"the fitted model does not survive pickling: {cause}",
                lines=["Replace lambdas and local classes with ones at the top of a module."],
            )
        moved = [
            differences(evaluation.task, a, b) > (a.dtype.kind == "f" and 1e-6 * np.abs(a).max())
            for a, b in zip(before, after, strict=True)
        ]
        differing = int(np.any(moved, axis=0).sum())
        checks = [Check("count of rows that pickling changes", differing, "<=", 0)]
        details: dict[str, float] = {"bytes": len(pickled)}
        if max_bytes is not None:
            checks.append(Check("size in bytes", len(pickled), "<=", max_bytes))
        if max_latency is not None:
            details["latency"] = _latency(restored, rows, max_latency)
            checks.append(Check(_LATENCY, details["latency"], "<=", max_latency))
        lost = "The model loses state when pickled: check __getstate__ and any global it reads."
        return verdict(
            checks,
            metric="deployable",
            details=details,
            advice=lambda: [lost if differing else _smaller(fitted)],
        )

    (result,) = evaluation.map_models(examine)
    return result


def _smaller(fitted: Any) -> str:
    return (
        f"Use {'fewer or shallower trees' if has_trees(fitted) else 'a smaller model'}, or fewer "
        "features."
    )


def _answers(evaluation: Evaluation, fitted: Any, X: Any) -> list[Array]:
    shape = (tables.length(X) or 0, *evaluation.data.target.truth.shape[1:])
    found = []
    for method in (*PREDICT, *RANKING):
        with isolated(0, []):  # both copies draw the same random numbers
            found.append(respond(fitted, tables.duplicate(X), method, evaluation.task, shape))
    return [values for values in found if values is not None]


def _latency(fitted: Any, X: Any, limit: float) -> float:
    """The median time of the quietest round. Other work on the machine only ever adds time."""
    size, best = tables.length(X) or 0, float("inf")
    for _ in range(_ROUNDS):
        times: list[float] = []
        while len(times) < _CALLS and (len(times) < 3 or sum(times) < _ROUND_SECONDS):
            row = tables.take(X, np.array([len(times) % size]))
            began = time.perf_counter()
            fitted.predict(row)
            times.append(time.perf_counter() - began)
        best = min(best, statistics.median(times))
        if best <= limit or min(times) > 10 * limit:
            break
        time.sleep(0.05)
    return best
