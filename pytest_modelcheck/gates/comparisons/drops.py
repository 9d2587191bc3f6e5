"""The checks and the explanation of "no worse than", for a baseline or a champion."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.text import apart, number
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import difference, probability
from pytest_modelcheck.metrics.base import Metric


def read_options(metric: Metric, alpha: Any, max_drop: Any) -> tuple[float, float | None]:
    limit = None if max_drop is None else difference("max_drop", max_drop, metric)
    return probability("alpha", alpha, 0, 0.5), limit


def checks(
    comparison: Comparison, unit: str, drop: float, max_drop: float | None, where: str = ""
) -> list[Check]:
    """`drop` is that of the whole score, which for blocks is not quite the mean of theirs."""
    label = f"{comparison.metric.name} drop"
    worst = int(comparison.drops.argmax())
    found = [Check(label + where, comparison.drop, "<=", comparison.allowed)]
    if max_drop is not None:
        found.append(Check(f"{label}{where} against max_drop", drop, "<=", max_drop))
    collapse = Check(
        f"{label}{where} in {unit} {worst + 1}", comparison.drops[worst], "<=", comparison.collapse
    )
    return found if collapse.holds else [*found, collapse]


def lines(comparison: Comparison, unit: str, other: str, old: float, new: float) -> list[str]:
    now, before = apart(new, old)
    return [
        f"{comparison.metric.name} is {now}, against {before} for the {other}",
        *explain.fold_lines(comparison.drops, -1, "drops", unit),
    ]


def sure_catch(comparison: Comparison, max_drop: float | None) -> float:
    return comparison.sure_catch if max_drop is None else min(comparison.sure_catch, max_drop)


def power_line(comparison: Comparison, max_drop: float | None) -> str:
    return f"A drop of more than {number(sure_catch(comparison, max_drop))} surely fails."


def power_notes(comparison: Comparison, max_drop: float | None) -> Iterator[str]:
    metric = comparison.metric
    useful = 0.05 if metric.unit_free else 0.1 * abs(float(comparison.old.mean()))
    if max_drop is None and comparison.sure_catch > useful:
        yield (
            f"With {comparison.rows:,} rows, {metric.name} must drop by over "
            f"{number(comparison.sure_catch)} to be sure to fail. Pass max_drop= for a firm limit."
        )


def details(comparison: Comparison, max_drop: float | None) -> dict[str, Any]:
    return {
        "drop": comparison.drop,
        "allowed_drop": comparison.allowed,
        "sure_catch": sure_catch(comparison, max_drop),
        "improved": comparison.improved,
    }
