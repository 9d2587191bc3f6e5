"""The first gate: the checks that need no limits, on one evaluation."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from scipy import sparse, stats

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data import columns
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import HeldOut
from pytest_modelcheck.evaluations.responses.source import has_response, wants_for
from pytest_modelcheck.fitting.responses import Want
from pytest_modelcheck.gates.behaviour.calibrated import assert_calibrated
from pytest_modelcheck.gates.behaviour.slices import assert_slices
from pytest_modelcheck.gates.comparisons.beats_dummy import assert_beats_dummy
from pytest_modelcheck.gates.data.no_leakage import assert_no_leakage
from pytest_modelcheck.gates.scores.no_overfit_gap import assert_no_overfit_gap
from pytest_modelcheck.kit.verdicts import Gate, gate, no_verdict, stamped, together
from pytest_modelcheck.metrics import metric
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, PROBA, RANKING

__tracebackhide__ = True


def _without_X(evaluation: Evaluation) -> str:
    return "the predictions came without X" if evaluation.data.X is None else ""


def _without_leaks(evaluation: Evaluation) -> str:
    if reason := _without_X(evaluation):
        return reason
    X, task = evaluation.data.X, evaluation.task
    has_columns = sparse.issparse(X) or columns.to_pandas(X) is not None
    if not _without_training_rows(evaluation) or (has_columns and task.counts.max(initial=0) != 1):
        return ""
    return "the training rows are not known, and no column can be scored against y"


def _without_segments(evaluation: Evaluation) -> str:
    if len(evaluation.folds) > 1 and not evaluation.task.pools:
        return "each fold numbers its clusters anew"
    if reason := _without_X(evaluation):
        return reason
    if columns.to_pandas(evaluation.data.X) is None:
        return "X is no table"
    # Free text gives most rows a value of their own, and a ranker's columns may all part queries.
    families = segments.every_column(evaluation, min_rows=1)
    shared = any(2 * len(family.sizes) <= len(evaluation.data) for family in families)
    return "" if shared else "no column of X makes segments"


def _without_probabilities(evaluation: Evaluation) -> str:
    if PROBA[0] not in evaluation.task.methods:
        return "the task has no probabilities"
    return "" if has_response(evaluation, PROBA) else "the model gives no probabilities"


def _without_training_rows(evaluation: Evaluation) -> str:
    unknown = isinstance(evaluation, HeldOut) and evaluation.train is None
    return "the training rows are not known" if unknown else ""


def _always(evaluation: Evaluation, miss: GateResult) -> bool:
    return True


@metric(better="higher")
def rank_correlation(y_true: Array, y_pred: Array, sample_weight: Array | None) -> float:
    ranks: Array = stats.rankdata([np.ravel(y_true), np.ravel(y_pred)], axis=1)
    (truth, both), (_, said) = np.cov(ranks, aweights=sample_weight, bias=True)
    return float(both / np.sqrt(truth * said)) if min(truth, said) > 1e-9 else 0.0


def _only_unproven(evaluation: Evaluation, miss: GateResult) -> bool:
    """Whether a regressor is ahead of the constant, and clearly does more than guess.

    A few huge targets can make a real gain in R² too noisy to prove, but they hardly move ranks.
    With times the rival may be the last known value, which ranks well too.
    """
    data, gain = evaluation.data, miss.value or 0
    plain = data.target.task.continuous and data.target.truth.ndim == 1 and data.times is None
    if not plain or gain <= 0:
        return False
    try:
        return assert_beats_dummy.__wrapped__(
            evaluation, scoring=rank_correlation, alpha=0.01
        ).passed
    except GateUsageError:
        return False


class _SubGate(NamedTuple):
    gate: Gate[...]
    unsuited: Callable[[Evaluation], str] = lambda evaluation: ""
    """Why it has no meaning here, if so."""
    warns: Callable[[Evaluation, GateResult], bool] = lambda evaluation, miss: False
    """Whether a miss is only a warning."""


_SUB_GATES = {
    "beats_dummy": _SubGate(assert_beats_dummy, warns=_only_unproven),
    "no_leakage": _SubGate(assert_no_leakage, _without_leaks),
    "slices": _SubGate(assert_slices, _without_segments),
    "calibrated": _SubGate(assert_calibrated, _without_probabilities, warns=_always),
    "no_overfit_gap": _SubGate(assert_no_overfit_gap, _without_training_rows, warns=_always),
}


@gate
def assert_healthy(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    skip: Iterable[str] = (),
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the model beats a constant, has no leak, and has no weak segment.

    Poor calibration and a gap between training and held-out scores are warnings. Each check is a
    row in the reports and one of the result's `parts`. It takes one cross-validation.

    Args:
        skip: Any of "beats_dummy", "no_leakage", "slices", "calibrated" and "no_overfit_gap".

    Example:
        assert_healthy(model, X, y)
    """
    began, skipped = time.perf_counter(), _read_skip(skip)
    evaluation = prepare(model, X, y, options)
    if set(_SUB_GATES) - set(skipped) != {"no_leakage"}:  # which fits nothing
        evaluation.fetch(*_wants(evaluation, "no_overfit_gap" not in skipped))
    parts, left_out = [], []
    for key, sub in _SUB_GATES.items():
        if reason := "in skip=" if key in skipped else sub.unsuited(evaluation):
            left_out.append(f"{key} ({reason})")
            continue
        title = sub.gate.__name__
        try:
            part = sub.gate.__wrapped__(evaluation)
        except GateUsageError as error:
            part = no_verdict(error, title)
        if not part.passed:
            remedy = f'To give it options, call {title} yourself, and pass skip=["{key}"] here.'
            part = replace(part, lines=(*part.lines, remedy))
        warn = not part.passed and sub.warns(evaluation, part)
        parts.append(stamped(part, title, name, began, warn=warn))
        began = time.perf_counter()
    if not parts:
        raise GateUsageError(f"assert_healthy has nothing left to check: {listing(left_out)}.")
    if left_out:
        note = f"assert_healthy left out {listing(left_out)}."
        parts[0] = replace(parts[0], notes=(*parts[0].notes, note))
    return together(parts, "health")


def _read_skip(skip: object) -> list[str]:
    names: list[Any] = (
        list(skip) if isinstance(skip, Iterable) and not isinstance(skip, str) else [skip]
    )
    if unknown := [name for name in names if not (isinstance(name, str) and name in _SUB_GATES)]:
        raise GateUsageError(f"skip takes {listing(map(repr, _SUB_GATES))}; not {unknown[0]!r}.")
    return names


def _wants(evaluation: Evaluation, with_gap: bool) -> list[Want]:
    """All that the checks will ask, since a fold's model may not be kept for a second visit."""
    known = evaluation.task.methods
    asked = (tuple(m for m in methods if m in known) for methods in (PREDICT, PROBA, RANKING))
    wants = [
        want for methods in filter(None, asked) for want in wants_for(evaluation, "test", methods)
    ]
    if with_gap and not _without_training_rows(evaluation):
        wants += wants_for(evaluation, "train", evaluation.metric(None).needs)
    return wants
