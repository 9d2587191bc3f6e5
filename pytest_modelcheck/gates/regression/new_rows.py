"""Judges the rows that came since a baseline by themselves, against the baseline's folds."""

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
from pytest_modelcheck.gates.regression.shared_exam import SharedExam
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.stats.arrays import Array

_FEWEST_ROWS = 10
_DEVIATIONS, _DEVIATIONS_IN_TIME = 4, 6
"""How far out new rows may lie, in standard deviations of the baseline's folds."""
_LEAST_DROP, _LEAST_SHARE = 0.1, 0.5
"""What is allowed however alike those are: without units, and as a share of a score with units."""


@dataclass(frozen=True, eq=False)
class NewRows:
    evaluation: Evaluation
    metric: Metric
    exam: SharedExam
    rows: Array
    score: float | None
    """None if they are too few to score."""

    @classmethod
    def of(cls, evaluation: Evaluation, metric: Metric, exam: SharedExam) -> NewRows | None:
        among = np.flatnonzero((exam.new & evaluation.data.counted)[evaluation.rows])
        if not len(rows := np.unique(evaluation.rows[among])):
            return None
        try:
            score = with_subsets(evaluation, metric, lambda score: score(among))
        except Undefined, GateUsageError, ValueError:
            return cls(evaluation, metric, exam, rows, None)
        return cls(evaluation, metric, exam, rows, score if len(rows) >= _FEWEST_ROWS else None)

    def checks(self, old: Entry, limits: DropLimits) -> list[Check]:
        if self.score is None:
            return []
        metric, scores = self.metric, np.array(old.scores)
        level, scored = float(scores.mean()), old.exam.scored_rows if old.exam else old.rows
        widening = max(scored * old.repeats / len(scores) / self._independent(old), 1) ** 0.5
        deviations = _DEVIATIONS if self.evaluation.data.times is None else _DEVIATIONS_IN_TIME
        least = _LEAST_DROP if metric.unit_free else _LEAST_SHARE * abs(level)
        if metric.scale == "rate":
            least = max(least, 3 * one_row_effect(self.evaluation, metric, self.rows))
        allowed = limits.or_tolerance(max(deviations * widening * scores.std(ddof=1), least))
        limit = level - metric.sign * allowed
        if metric.scale == "explained" and self.evaluation.task.continuous:
            limit = 1 - (1 - limit) * self._narrowing
        op: Any = ">=" if metric.higher_is_better else "<="
        return [Check(f"{metric.name} on the new rows", self.score, op, limit)]

    def _independent(self, old: Entry) -> float:
        """The rows. A few groups with many rows each count as rows of the usual groups would."""
        groups = self.evaluation.data.groups
        if groups is None or not (old.exam and old.exam.groups) or old.periods:
            return len(self.rows)
        return min(len(self.rows), len(np.unique(groups[self.rows])) * old.rows / old.exam.groups)

    @property
    def _narrowing(self) -> float:
        """How much less y varies than in a fold, which lowers R² with no larger an error."""
        shared, own = self.exam.evaluation, self.evaluation.data.target.truth[self.rows].var(axis=0)
        usual = [shared.data.target.truth[fold.test].var(axis=0) for fold in shared.folds.folds]
        return max(float(np.mean(usual) / own.mean()), 1) if own.any() else 1

    def headline(self, old: Entry, whose: str) -> str:
        assert self.score is not None
        parts = (
            "periods" if len(old.periods) > 1 else "folds" if old.folds["count"] > 1 else "blocks"
        )
        span = " to ".join(dict.fromkeys(map(number, (min(old.scores), max(old.scores)))))
        found = f"{self.metric.name} on the new rows is {number(self.score)}"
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
        data, shared = self.evaluation.data, self.exam.evaluation
        if not self.evaluation.task.continuous or data.given_y is None:
            return ""
        periods = self.exam.unit == "periods" and len(shared.folds) > 1
        before = shared.data.target.truth[shared.folds.folds[-1].test if periods else shared.rows]
        now = data.target.truth[self.rows].mean()
        if before.mean() * now <= 0 or 0.8 < (ratio := now / before.mean()) < 1.25:
            return ""
        others = "period before" if periods else "other rows"
        return f"; the mean of y is {ratio:,.2f} times that of the {others}"

    @property
    def details(self) -> dict[str, Any]:
        return {"rows": len(self.rows), "score": self.score}
