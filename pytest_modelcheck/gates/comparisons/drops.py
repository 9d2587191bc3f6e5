"""The steps of "no worse than": the checks on a drop, and their explanation.

The old side is a baseline or a champion. Both gates build a `Drop`, and it does the rest.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pytest_modelcheck.analysis.comparison import Comparison
from pytest_modelcheck.analysis.row_comparison import RowComparison
from pytest_modelcheck.core.charts import Chart
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult, adding_up
from pytest_modelcheck.core.text import apart, count, number
from pytest_modelcheck.evaluations.constant import best_constant
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.gates.comparisons.blame.causes import Causes
from pytest_modelcheck.kit import explain
from pytest_modelcheck.kit.limits import difference, probability
from pytest_modelcheck.kit.verdicts import verdict
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array

_MOST_SEGMENTS = 3


@dataclass(frozen=True)
class DropLimits:
    """The user's own limits on a drop."""

    alpha: float
    max_drop: float | None
    tolerance: float | None

    @classmethod
    def read(
        cls, metric: Metric, alpha: Any, max_drop: Any = None, tolerance: Any = None
    ) -> DropLimits:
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

    def or_tolerance(self, limit: float) -> float:
        return max(limit, self.tolerance or 0)


@dataclass(frozen=True, eq=False)
class Drop:
    """How far the new side's score fell from the old side's. A gain is a negative drop."""

    old: float
    new: float
    """The whole scores. For blocks, they are not quite the means of those in `comparison`."""
    comparison: Comparison
    unit: str
    limits: DropLimits
    evaluation: Evaluation
    """Of the new side."""

    @property
    def size(self) -> float:
        return self.comparison.metric.sign * (self.old - self.new)

    def checks(self, *, became_constant: bool) -> list[Check]:
        comparison, unit, label = self.comparison, self.unit, self._label
        if tolerated := self._tolerated(label):
            return tolerated
        first, *rest = self._by_noise(label)
        if number(self.size) != number(comparison.drop) and not isinstance(
            comparison, RowComparison
        ):
            first = replace(first, label=f"mean {label} of the {unit}s")
        if first.holds and (steady := comparison.allowed_if_steady) is not None:
            limit = self.limits.or_tolerance(steady)
            if limit < first.limit:
                first = replace(first, label=f"{first.label}, {self._how_many_worse},", limit=limit)
        found = [first, *rest]
        if (max_drop := self.limits.max_drop) is not None:
            found.insert(1, Check(f"{label} against max_drop", self.size, "<=", max_drop))
        if became_constant and not comparison.improved:
            found.append(Check("number of different answers that the model gives", 1, ">", 1))
        elif first.holds and (halved := comparison.halved_leads(self._constant_scores)):
            lost = f"number of {unit}s that lost half of their lead over a constant"
            found.append(Check(lost, halved, "<=", comparison.nearly_all - 1))
        return found

    def segment_checks(self, name: str) -> list[Check]:
        """The checks, where both sides are scores of one segment."""
        comparison, label = self.comparison, f"{self._label} where {name}"
        if tolerated := self._tolerated(label):
            return tolerated
        if not comparison.paired:  # so the whole score is held to the noise of the old blocks
            return [Check(label, self.size, "<=", self.limits.or_tolerance(comparison.sure_catch))]
        return self._by_noise(label, "the worst part of its rows")

    def _tolerated(self, label: str) -> list[Check]:
        """The one check of a drop within the tolerance, which rounding must not push over it."""
        drop, limit = self.size, self.limits.tolerance
        if limit is None or (drop > limit and not math.isclose(drop, limit, rel_tol=1e-6)):
            return []
        return [Check(label, min(drop, limit), "<=", limit)]

    def _by_noise(self, label: str, part: str = "") -> list[Check]:
        comparison = self.comparison
        worst = int(comparison.drops.argmax())
        mean = Check(label, comparison.drop, "<=", self.limits.or_tolerance(comparison.allowed))
        label = f"{label} in {part or explain.fold_name(self.evaluation, worst, self.unit)}"
        one = Check(label, comparison.drops[worst], "<=", comparison.allowed_in_one_fold)
        return [mean, one] if mean.holds and not one.holds else [mean]

    def _constant_scores(self) -> Array | None:
        """A scorer that is given the model itself need not accept a constant in its place."""
        metric = self.comparison.metric
        with suppress(GateUsageError):
            return best_constant(self.evaluation, metric)[1].scores if metric.compute else None
        return None

    def verdict(
        self,
        checks: Sequence[Check],
        causes: Causes | None,
        *,
        old_name: str,
        new_name: str,
        details: dict[str, Any],
        segments: Mapping[str, Drop] | None = None,
        **more: Any,
    ) -> GateResult:
        """`causes` are those of a failure. `more` is what else the gate has for `kit.verdict`.

        `segments` are the drops behind any `segment_checks` among the checks.
        """
        comparison, metric = self.comparison, self.comparison.metric
        fallen = [
            (f"{metric.name} where {name}", drop)
            for name, drop in (segments or {}).items()
            if not all(check.holds for check in drop.segment_checks(name))
        ]
        fallen.sort(key=lambda item: -item[1].size)
        shown = [*fallen[:_MOST_SEGMENTS], (f"{metric.name}{' of all rows' * bool(fallen)}", self)]
        lines = [
            self.evaluation.describe(metric),
            *(drop._scores(subject, old_name) for subject, drop in shown),
            *spread_lines(comparison, self.evaluation, f"{self._word}s", self.unit),
        ]
        sketch = [f"A {self._word} of more than {number(self._sure_catch)} surely fails."]
        if causes:
            lines, sketch = [*causes.lines, *explain.labelled("Scores", lines)], []
            details = details | causes.details
        return verdict(
            checks,
            metric=metric.name,
            details=details,
            headline=self._headline(checks),
            lines=lines,
            sketch=sketch,
            charts=lambda: [drop._chart(subject, old_name, new_name) for subject, drop in shown],
            **more,
        )

    def _scores(self, subject: str, old_name: str) -> str:
        before, now = adding_up(self.old, self.new) if self.size > 0 else apart(self.old, self.new)
        return f"{subject} is {now}, against {before} for the {old_name}"

    def _chart(self, subject: str, old_name: str, new_name: str) -> Chart:
        series = {new_name: self.comparison.new, old_name: self.comparison.before}
        return explain.fold_chart(subject, series, unit=self.unit, of=self.evaluation)

    def _headline(self, checks: Sequence[Check]) -> str | None:
        """For a failure: how the score moved, and the one limit that it broke first."""
        old, new, miss = self.old, self.new, next((c for c in checks if not c.holds), None)
        if miss is None or self.size <= 0:
            return None
        # The change is written as the tables write it, and the scores so that they add up to it.
        own = miss is checks[0] and not miss.label.startswith("mean ")
        whole = own or miss.value == self.size
        change, shown = apart(miss.value, miss.limit) if whole else (number(self.size), "")
        before, after = adding_up(old, new, change)
        name, verb = self.comparison.metric.name, "fell" if new < old else "rose"
        moved = f"{name} {verb} from {before} to {after}, by {change}"
        if miss is not checks[0]:
            return f"{moved}; {miss.sentence}"
        if not own:  # the whole score is not the mean of its blocks'
            mean, shown = apart(miss.value, miss.limit)
            moved += f", and by {mean} in the average {self.unit}"
        if miss.limit == self.limits.tolerance:
            return f"{moved}; the tolerance is {shown}"
        if miss.limit < self.comparison.allowed:
            return f"{moved}; {self._how_many_worse}, only {shown} is allowed"
        if miss.limit == self.comparison.margin:
            return f"{moved}; up to {shown} is too small to matter"
        return f"{moved}; noise explains up to {shown}"

    def power_notes(self) -> Iterator[str]:
        """For a pass: a warning, if a large drop could have passed too."""
        comparison, limits = self.comparison, self.limits
        large = limits.or_tolerance(comparison.large_drop)
        if limits.max_drop is None and comparison.sure_catch > large:
            yield (
                f"With {comparison.rows:,} rows, {comparison.metric.name} must {self._word} by "
                f"over {number(comparison.sure_catch)} to be sure to fail. Pass max_drop= for a "
                "firm limit."
            )

    @property
    def details(self) -> dict[str, Any]:
        comparison, steady = self.comparison, self.comparison.allowed_if_steady
        allowed = comparison.allowed if steady is None else min(steady, comparison.allowed)
        return {
            "drop": comparison.drop,
            "allowed_drop": self.limits.or_tolerance(allowed),
            "sure_catch": self._sure_catch,
            "improved": comparison.improved,
        }

    @property
    def _sure_catch(self) -> float:
        sure = self.limits.or_tolerance(self.comparison.sure_catch)
        return sure if self.limits.max_drop is None else min(sure, self.limits.max_drop)

    @property
    def _word(self) -> str:
        return "drop" if self.comparison.metric.higher_is_better else "rise"

    @property
    def _label(self) -> str:
        return f"{self.comparison.metric.name} {self._word}"

    @property
    def _how_many_worse(self) -> str:
        comparison, drops = self.comparison, self.comparison.drops
        if isinstance(comparison, RowComparison):
            return f"with {comparison.counts[0]:,} worse and {comparison.counts[1]:,} better"
        return f"with {np.count_nonzero(drops > 0)} of {len(drops)} {self.unit}s worse"


def spread_lines(
    comparison: Comparison, of: Evaluation, label: str, unit: str, sign: int = 1
) -> list[str]:
    """How the drop, or with a `sign` of -1 the gain, is spread over the units that were tested."""
    if not isinstance(comparison, RowComparison):
        return explain.fold_lines(sign * comparison.drops, -sign, label, unit, of)
    worse, better = comparison.counts
    units = count(
        len(comparison.changes), comparison.unit, "queries" * (comparison.unit == "query")
    )
    return [f"Of {units}, {worse:,} got worse and {better:,} better"]
