"""The checks and the explanation of "no worse than", for a baseline or a champion."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.text import apart, number
from pytest_modelcheck.evaluations.constant import best_constant
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import difference, probability
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array


@dataclass(frozen=True)
class Rule:
    """The regression rule, with the user's own limits."""

    alpha: float
    max_drop: float | None
    tolerance: float | None

    @classmethod
    def read(cls, metric: Metric, alpha: Any, max_drop: Any, tolerance: Any) -> Rule:
        metric.require_direction("A comparison")
        firm, lenient = (
            None if value is None else difference(name, value, metric)
            for name, value in (("max_drop", max_drop), ("tolerance", tolerance))
        )
        if firm is not None and lenient is not None and lenient > firm:
            raise GateUsageError(
                f"A drop up to tolerance={tolerance!r} always passes, and one above "
                f"max_drop={max_drop!r} always fails. Use a tolerance of at most max_drop."
            )
        return cls(probability("alpha", alpha, 0, 0.5), firm, lenient)

    def checks(
        self, comparison: Comparison, unit: str, drop: float, run: Evaluation, went_flat: bool
    ) -> list[Check]:
        """`drop` is that of the whole score, which for blocks is not quite the mean of theirs.

        `went_flat` says that the model of `run` has become a constant.
        """
        label = _name(comparison.metric)
        if tolerated := self._tolerated(label, drop):
            return tolerated
        first, *rest = self._by_noise(comparison, unit, label)
        if number(drop) != number(comparison.drop):
            first = replace(first, label=f"mean {label} of the {unit}s")
        if first.holds and (steady := comparison.allowed_if_steady) is not None:
            limit = max(steady, self.tolerance or 0)
            if limit < first.limit:
                first = replace(
                    first, label=f"{first.label}, {_votes(comparison, unit)},", limit=limit
                )
        found = [first, *rest]
        if self.max_drop is not None:
            found.insert(1, Check(f"{label} against max_drop", drop, "<=", self.max_drop))
        if went_flat and not comparison.improved:
            found.append(Check("number of different answers that the model gives", 1, ">", 1))
        elif first.holds and (
            halved := comparison.halved(lambda: _constant(run, comparison.metric))
        ):
            lost = f"number of {unit}s that lost half of their lead over a constant"
            found.append(Check(lost, halved, "<=", comparison.nearly_all - 1))
        return found

    def segment_checks(self, comparison: Comparison, drop: float, name: str) -> list[Check]:
        label = f"{_name(comparison.metric)} where {name}"
        if tolerated := self._tolerated(label, drop):
            return tolerated
        if not comparison.paired:  # so the whole score is held to the noise of the old blocks
            return [Check(label, drop, "<=", max(comparison.sure_catch, self.tolerance or 0))]
        return self._by_noise(comparison, "block", label)

    def _tolerated(self, label: str, drop: float) -> list[Check]:
        """The one check of a drop within the tolerance, which rounding must not push over it."""
        limit = self.tolerance
        if limit is None or (drop > limit and not math.isclose(drop, limit, rel_tol=1e-6)):
            return []
        return [Check(label, min(drop, limit), "<=", limit)]

    def _by_noise(self, comparison: Comparison, unit: str, label: str) -> list[Check]:
        worst = int(comparison.drops.argmax())
        mean = Check(label, comparison.drop, "<=", max(comparison.allowed, self.tolerance or 0))
        one = Check(
            f"{label} in {unit} {worst + 1}", comparison.drops[worst], "<=", comparison.collapse
        )
        return [mean, one] if mean.holds and not one.holds else [mean]

    def sure_catch(self, comparison: Comparison) -> float:
        sure = max(comparison.sure_catch, self.tolerance or 0)
        return sure if self.max_drop is None else min(sure, self.max_drop)

    def power_line(self, comparison: Comparison) -> str:
        sure = number(self.sure_catch(comparison))
        return f"A {_word(comparison.metric)} of more than {sure} surely fails."

    def headline(
        self, comparison: Comparison, unit: str, checks: Sequence[Check], old: float, new: float
    ) -> str | None:
        """For a failure: how the score moved, and the one limit that it broke first."""
        metric, miss = comparison.metric, next((c for c in checks if not c.holds), None)
        if miss is None or metric.sign * (old - new) <= 0:
            return None
        # With enough digits to tell the change from its limit, and the scores from each other.
        for extra in range(12):
            decimals = max(_decimals(number(value, extra)) for value in (old, new))
            before, after, limit = (round(value, decimals) for value in (old, new, miss.limit))
            change = round(abs(before - after), decimals)
            if change and (miss is not checks[0] or change > limit or abs(old - new) <= miss.limit):
                break
        moved = "{} {} from {:,.{d}f} to {:,.{d}f}, by {:,.{d}f}".format(
            metric.name, "fell" if new < old else "rose", before, after, change, d=decimals
        )
        if miss is not checks[0]:
            return f"{moved}; {miss.sentence}"
        shown = f"{limit:,.{decimals}f}" if limit else number(miss.limit)
        if abs(old - new) <= miss.limit:  # the whole score is not the mean of its blocks'
            mean, shown = apart(miss.value, miss.limit)
            moved += f", and by {mean} in the average {unit}"
        if miss.limit == self.tolerance:
            return f"{moved}; the tolerance is {shown}"
        if miss.limit < comparison.allowed:
            return f"{moved}; {_votes(comparison, unit)}, only {shown} is allowed"
        if miss.limit == comparison.margin:
            return f"{moved}; up to {shown} is too small to matter"
        return f"{moved}; noise explains up to {shown}"

    def power_notes(self, comparison: Comparison) -> Iterator[str]:
        if self.max_drop is None and comparison.sure_catch > max(
            comparison.large, self.tolerance or 0
        ):
            yield (
                f"With {comparison.rows:,} rows, {comparison.metric.name} must "
                f"{_word(comparison.metric)} by over {number(comparison.sure_catch)} to be sure to "
                "fail. Pass max_drop= for a firm limit."
            )

    def details(self, comparison: Comparison) -> dict[str, Any]:
        steady = comparison.allowed_if_steady
        allowed = comparison.allowed if steady is None else min(steady, comparison.allowed)
        return {
            "drop": comparison.drop,
            "allowed_drop": max(allowed, self.tolerance or 0),
            "sure_catch": self.sure_catch(comparison),
            "improved": comparison.improved,
        }


def _word(metric: Metric) -> str:
    return "drop" if metric.higher_is_better else "rise"


def _name(metric: Metric) -> str:
    return f"{metric.name} {_word(metric)}"


def _votes(comparison: Comparison, unit: str) -> str:
    return f"with {np.count_nonzero(comparison.drops > 0)} of {len(comparison.drops)} {unit}s worse"


def _decimals(text: str) -> int:
    return max(-int(Decimal(text.replace(",", "")).as_tuple().exponent), 0)


def _constant(run: Evaluation, metric: Metric) -> Array | None:
    """A scorer that is given the model itself need not accept a constant in its place."""
    with suppress(GateUsageError):
        return best_constant(run, metric)[1].scores if metric.compute else None
    return None


def lines(
    comparison: Comparison, run: Evaluation, unit: str, other: str, old: float, new: float
) -> list[str]:
    metric, (now, before) = comparison.metric, apart(new, old)
    return [
        run.describe(metric),
        f"{metric.name} is {now}, against {before} for the {other}",
        *explain.fold_lines(comparison.drops, -1, f"{_word(metric)}s", unit),
    ]
