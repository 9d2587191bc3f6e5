"""The gate on data that gives the answer away."""

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis import lone_columns, near_copies
from pytest_modelcheck.analysis.lone_columns import Finding
from pytest_modelcheck.core.charts import check_bars
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.safeguards.copies import TOLERATED_SHARE, comparable
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

_FEWEST_ROWS = 30
_MOST_SHOWN = 10
_MOST_PAIRS_KEPT = 100


@gate
def assert_no_leakage(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    max_duplicate_share: float | None = None,
    max_feature_score: float | None = None,
    ignore: Iterable[Any] = (),
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that no rows are copied across the split, and no one column gives the target away.

    It fits nothing. For a train/test pair, pass `cv="prefit"` and `train=(X_train, y_train)`.

    Args:
        max_duplicate_share: Of held-out rows that have a copy in training, and of those that have
            a near copy; 0.01 by default.
        max_feature_score: Of any one column, as balanced accuracy or R² on ranks; 0.97 by default.
            Giving it also ends the search for a column that is a noisy copy of the target.
        ignore: Columns that may predict the target, such as ones that the model drops.

    Example:
        assert_no_leakage(model, X, y)
    """
    evaluation = prepare(model, X, y, options, allow_seen=True)
    data = evaluation.data
    if data.X is None:
        raise GateUsageError("assert_no_leakage needs X: pass X= to evaluate_predictions.")
    data.check_unchanged()
    train: Dataset | None = getattr(evaluation, "train", None)
    sides = [side for side in filter(None, (data, train)) if side.counted.sum() >= _FEWEST_ROWS]
    if not sides:
        raise GateUsageError(f"It takes at least {_FEWEST_ROWS} rows to tell a leak from luck.")
    tested = max(int(data.counted[np.unique(evaluation.rows)].sum()), 1)
    most_copies = _copy_limit(max_duplicate_share, tested)
    if max_feature_score is not None:
        max_feature_score = allowance("max_feature_score", max_feature_score, 1)
        if not data.target.truth.size:
            raise evaluation.task.refuse("max_feature_score", "There is no y to give away.")

    if train is not None and not comparable([data, train], keep_ids=True):
        raise GateUsageError("The training rows and the scored rows have no column in common.")
    checks, advice, details = _copied_rows(evaluation, train, tested, most_copies)
    notes = list(evaluation.folds.notes)
    if not checks:
        notes.append("Copies were not looked for: pass train=(X_train, y_train).")
        if max_duplicate_share is not None:
            raise GateUsageError("max_duplicate_share needs train=(X_train, y_train).")

    in_time = evaluation.folds.time_ordered or data.times is not None
    ranked = _worst_of_each_column(_findings(sides, ignore, max_feature_score, in_time))
    found = [Check(f.rule.label.format(f.title), f.score, "<=", f.limit) for f in ranked]
    checks += [check for check in found if not check.holds] or found[:1]
    if not checks:
        raise GateUsageError(
            "There is nothing to examine: no training side, and no column to score against y."
        )
    shown = {finding.title: finding.score for finding in ranked[:_MOST_SHOWN]}
    return verdict(
        checks,
        metric="leakage",
        details={**details, "feature_scores": shown},
        lines=[evaluation.describe()],
        advice=lambda: [*advice, *_column_advice(ranked)],
        notes=notes,
        charts=lambda: check_bars("Each column alone", "score", list(shown), found[:_MOST_SHOWN]),
    )


def _copy_limit(given: float | None, tested: int) -> float:
    if given is None:
        return min(max(TOLERATED_SHARE, 2 / tested), 0.5)
    return allowance("max_duplicate_share", given, 1)


def _copied_rows(
    evaluation: Evaluation, train: Dataset | None, tested: int, limit: float
) -> tuple[list[Check], list[str], dict[str, Any]]:
    """The checks, advice and details on exact and near copies. No checks with no training side."""
    checks, advice, data, near = [], [], evaluation.data, None
    if (copies := evaluation.copies()) is not None:
        checks.append(Check("share of copied rows", len(copies) / tested, "<=", limit))
        if not checks[-1].holds:
            advice += _copied(copies, f"{tested:,} held-out rows are copies", data, train)
        near = near_copies.find(data, train, evaluation.folds)
    if near is not None:
        checks.append(Check("share of nearly copied rows beyond chance", near.share, "<=", limit))
        if not checks[-1].holds:
            what = f"{near.asked:,} held-out rows that were examined are slightly altered copies"
            advice += _copied(near.pairs, what, data, train)
    if advice:
        advice.append(
            "Drop the copies, pass groups=, or resample inside an imbalanced-learn pipeline."
        )
    details = {
        "duplicate_share": None if copies is None else len(copies) / tested,
        "duplicates": [] if copies is None else copies[:_MOST_PAIRS_KEPT].tolist(),
        "near_duplicate_share": near and near.share,
        "near_duplicates": near.pairs[:_MOST_PAIRS_KEPT].tolist() if near and near.share else [],
    }
    return checks, advice, details


def _findings(
    sides: list[Dataset], ignore: Any, limit: float | None, in_time: bool
) -> list[Finding]:
    ignore = list(ignore) if isinstance(ignore, Iterator) else ignore  # each side reads it
    searches = map(lone_columns.Search, sides)
    return [f for search in searches for f in search.findings(ignore, limit, in_time=in_time)]


def _column_advice(ranked: list[Finding]) -> Iterator[str]:
    if leaks := [f for f in ranked if f.score > f.limit]:
        yield from (f"{f.title} {f.rule.meaning}." for f in leaks[:_MOST_SHOWN])
        yield "Is that column known at prediction time? If not, drop it; if so, list it in ignore=."


def _worst_of_each_column(findings: list[Finding]) -> list[Finding]:
    """Worst first. A column that breaks no rule is shown by how well it predicts the target."""
    first = findings[0].rule if findings else None
    telling = [f for f in findings if f.rule is first or f.score > f.limit]
    worst: dict[str, Finding] = {}
    for finding in sorted(
        telling, key=lambda f: (f.score <= f.limit, f.rule is not first, -f.score)
    ):
        worst.setdefault(finding.title, finding)
    return list(worst.values())


def _copied(pairs: Array, what: str, data: Dataset, train: Dataset | None) -> list[str]:
    return [
        f"{len(pairs):,} of {what} of training rows.",
        f"Held out: {data.row_names(pairs[:, 0])}",
        f"Their sources, in the same order: {(train or data).row_names(pairs[:, 1])}",
    ]
