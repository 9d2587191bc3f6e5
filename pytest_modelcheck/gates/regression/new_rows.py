"""Judges the rows that came since a baseline by themselves, against the baseline's folds."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modelcheck.baselines.entry import Entry
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.text import number
from pytest_modelcheck.data.spans import show_range
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import one_row_effect
from pytest_modelcheck.evaluations.responses.scores import with_subsets
from pytest_modelcheck.gates.comparisons.drops import DropLimits
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.stats.arrays import Array

_FEWEST_ROWS, _FEWEST_NEWEST = 10, 20
_DEVIATIONS, _DEVIATIONS_IN_TIME = 4, 6
"""How far out new rows may lie, in standard deviations of the baseline's folds."""
_LEAST_DROP, _LEAST_SHARE = 0.1, 0.5
"""What is allowed however alike those are: without units, and as a share of a score with units."""


@dataclass(frozen=True, eq=False)
class NewRows:
    evaluation: Evaluation
    metric: Metric
    rows: Array
    score: float | None
    """None if they are too few to score."""
    title: str = "new rows"

    @classmethod
    def of(
        cls, evaluation: Evaluation, metric: Metric, new: Array, title: str = "new rows"
    ) -> NewRows | None:
        """`new` says of each row whether it is one."""
        among = np.flatnonzero((new & evaluation.data.counted)[evaluation.rows])
        if not len(rows := np.unique(evaluation.rows[among])):
            return None
        score = None
        with suppress(Undefined, GateUsageError, ValueError):
            if len(rows) >= _FEWEST_ROWS:
                score = with_subsets(evaluation, metric, lambda score: score(among))
        return cls(evaluation, metric, rows, score, title)

    def newest(self, old: Entry) -> NewRows | None:
        """The latest of many by themselves, since sound months would water a broken one down."""
        times, least = self.evaluation.data.times, max(int(_fold_rows(old)) // 4, _FEWEST_NEWEST)
        if times is None or len(self.rows) < 2 * least:
            return None
        start = np.sort(times[self.rows])[-least]
        if start == times[self.rows].min():
            return None
        return NewRows.of(self.evaluation, self.metric, times >= start, "newest rows")

    def checks(self, old: Entry, limits: DropLimits) -> list[Check]:
        if self.score is None:
            return []
        metric, scores = self.metric, np.array(old.scores)
        level, widening = (
            float(scores.mean()),
            max(_fold_rows(old) / self._independent(old), 1) ** 0.5,
        )
        deviations = _DEVIATIONS if self.evaluation.data.times is None else _DEVIATIONS_IN_TIME
        least = _LEAST_DROP if metric.unit_free else _LEAST_SHARE * abs(level)
        if metric.scale == "rate":
            least = max(least, 3 * one_row_effect(self.evaluation, metric, self.rows))
        allowed = limits.or_tolerance(max(deviations * widening * scores.std(ddof=1), least))
        limit = level - metric.sign * allowed
        if metric.scale == "explained" and self.evaluation.task.continuous:
            limit = 1 - (1 - limit) * self._narrowing
        op: Any = ">=" if metric.higher_is_better else "<="
        return [Check(f"{metric.name} on the {self.title}", self.score, op, limit)]

    def _independent(self, old: Entry) -> float:
        """The rows. A few groups with many rows each count as rows of the usual groups would."""
        groups = self.evaluation.data.groups
        if groups is None or not (old.exam and old.exam.groups) or old.periods:
            return len(self.rows)
        return min(len(self.rows), len(np.unique(groups[self.rows])) * old.rows / old.exam.groups)

    @property
    def _narrowing(self) -> float:
        """How much less y varies than in a fold, which lowers R² with no larger an error."""
        truth = self.evaluation.data.target.truth
        others = (np.setdiff1d(fold.test, self.rows) for fold in self.evaluation.folds.folds)
        usual, own = (
            [truth[rows].var(axis=0) for rows in others if len(rows) > 1],
            truth[self.rows].var(axis=0),
        )
        return max(float(np.mean(usual) / own.mean()), 1) if usual and own.any() else 1

    def headline(self, old: Entry, whose: str) -> str:
        assert self.score is not None
        parts = (
            "periods" if len(old.periods) > 1 else "folds" if old.folds["count"] > 1 else "blocks"
        )
        span = " to ".join(dict.fromkeys(map(number, (min(old.scores), max(old.scores)))))
        found = f"{self.metric.name} on the {self.title} is {number(self.score)}"
        return f"{found}, where the {whose}'s {parts} had {span}"

    @property
    def line(self) -> str:
        data = self.evaluation.data
        where = f"({data.row_names(self.rows, 3)})"
        if data.times is not None:
            where = f"from {show_range(data.times[self.rows], data.zone)}"
        score = "too few to score by themselves"
        if self.score is not None:
            score = f"with {self.metric.name} {number(self.score)}"
        return f"{len(self.rows):,} {where}, {score}{self._level}"

    @property
    def _level(self) -> str:
        data = self.evaluation.data
        if not self.evaluation.task.continuous or data.given_y is None:
            return ""
        others, name = np.delete(np.arange(len(data)), self.rows), "other rows"
        if data.times is not None:
            latest = np.argsort(data.times[others], kind="stable")[-len(self.rows) :]
            others, name = others[latest], "period before"
        now, before = (
            data.target.truth[rows].mean() if len(rows) else 0 for rows in (self.rows, others)
        )
        if before * now <= 0 or 0.8 < now / before < 1.25:
            return ""
        return f"; the mean of y is {now / before:,.2f} times that of the {name}"

    @property
    def details(self) -> dict[str, Any]:
        return {"rows": len(self.rows), "score": self.score}


def _fold_rows(old: Entry) -> float:
    return (old.exam.scored_rows if old.exam else old.rows) * old.repeats / len(old.scores)
