"""The gate on data that gives the answer away."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

import numpy as np

from pytest_modelcheck.analysis import lone_columns
from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.kit.limits import allowance
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.safeguards.copies import TOLERATED_SHARE

__tracebackhide__ = True

_DEFAULT_FEATURE_SCORE = 0.97
_HIGHEST_DEFAULT = 0.999
_FEWEST_ROWS = 30
_MOST_SHOWN = 10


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
        max_duplicate_share: Of held-out rows that have a copy in training; 0.01 by default.
        max_feature_score: Of any one column, as balanced accuracy or R² on ranks; 0.97 by default.
        ignore: Columns that may predict the target, such as ones that the model drops.

    Example:
        assert_no_leakage(model, X, y)
    """
    evaluation = prepare(model, X, y, options, allow_seen=True)
    data = evaluation.data
    if data.X is None:
        raise GateUsageError("assert_no_leakage needs X: pass X= to evaluate_predictions.")
    data.check_unchanged()
    sides = [data, *filter(None, [getattr(evaluation, "train", None)])]
    sides = [side for side in sides if len(lone_columns.counted(side)) >= _FEWEST_ROWS]
    if not sides:
        raise GateUsageError(f"It takes at least {_FEWEST_ROWS} rows to tell a leak from luck.")
    tested = max(int(np.isin(lone_columns.counted(data), evaluation.rows).sum()), 1)
    most_copies = min(max(TOLERATED_SHARE, 2 / tested), 0.5)
    if max_duplicate_share is not None:
        most_copies = allowance("max_duplicate_share", max_duplicate_share, 1)
    most_score = _DEFAULT_FEATURE_SCORE
    if max_feature_score is not None:
        most_score = allowance("max_feature_score", max_feature_score, 1)
    elif evaluation.folds.time_ordered:
        # In a slow series, the last value predicts the next honestly. A leak does far better.
        last, itself = lone_columns.persistence(data)
        ceiling = max(_HIGHEST_DEFAULT, (last + itself) / 2 if last < itself else 0)
        most_score = min(max(most_score, 1 - (1 - last) / 4), ceiling)

    checks, advice, notes = [], [], list(evaluation.folds.notes)
    copies = evaluation.copies()
    if copies is None:
        notes.append("Copies were not looked for: pass train=(X_train, y_train).")
        if max_duplicate_share is not None:
            raise GateUsageError("max_duplicate_share needs train=(X_train, y_train).")
    else:
        checks.append(Check("share of copied rows", len(copies) / tested, "<=", most_copies))
        if not checks[0].holds:
            pairs = listing((f"{test} = {train}" for test, train in copies[:6].tolist()), 6)
            advice += [
                f"{len(copies):,} of {tested:,} held-out rows are copies of training rows. "
                f"By position (held out = training): {pairs}",
                "Drop the copies, pass groups=, or resample inside an imbalanced-learn pipeline.",
            ]
    ignore = list(ignore) if isinstance(ignore, Iterator) else ignore  # each side reads it
    scores: dict[str, float] = {}
    for side in sides:
        for title, score in lone_columns.scores(side, ignore):
            scores[title] = max(score, scores.get(title, score))
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:_MOST_SHOWN]
    unit = "r2 on ranks" if evaluation.task.continuous else "balanced accuracy"
    found = [Check(f"{unit} of {title} alone", scores[title], "<=", most_score) for title in ranked]
    checks += [check for check in found if not check.holds] or found[:1]
    if any(not check.holds for check in found):
        advice.append(
            "Is that column known at prediction time? If not, drop it; if so, list it in ignore=."
        )
    if not checks:
        raise GateUsageError("There is nothing to examine: X has no columns and no training side.")
    return verdict(
        checks,
        metric="leakage",
        details={
            "duplicate_share": None if copies is None else len(copies) / tested,
            "duplicates": [] if copies is None else copies[:100].tolist(),
            "feature_scores": {title: scores[title] for title in ranked},
        },
        lines=[evaluation.describe()],
        advice=lambda: advice,
        notes=notes,
        charts=lambda: [
            Chart(
                "bars",
                "Each column alone",
                [Series(unit, [scores[title] for title in ranked])],
                y_label=unit,
                ticks=ranked,
                rules=[("at most", most_score)],
                marked=[i for i, check in enumerate(found) if not check.holds],
            )
        ][: len(ranked)],
    )
