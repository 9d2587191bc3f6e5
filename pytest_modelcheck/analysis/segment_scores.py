"""Scores segments, and searches for weak ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from pytest_modelcheck.analysis import segments, weak_spots
from pytest_modelcheck.analysis.segments import Family, Segment
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.confusion import Counts
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.stats.arrays import Array

ALPHA = 0.05
_COLUMNS_PAIRED = 4
_UNRELATED = 0.97
_BY_ROW = ("error_rate", "_micro", "_weighted", "brier_score")


@dataclass(eq=False)
class Scored:
    """One judged segment. Its rows are found again if needed, so that few are held at once."""

    family: Family
    name: str
    rows: int
    score: float
    rest: float = math.nan
    """The mean score of the other segments of its family."""
    rest_rows: int = 0
    expected: float = math.nan
    hopeless: float = 1.0
    """How far from perfect a constant prediction is here."""
    trials: int = 0
    """The rows that the score hangs on: for a metric by class, those of the rarest."""
    alpha: float = ALPHA


@dataclass
class Survey:
    evaluation: Evaluation
    metric: Metric
    score: Callable[[Array], float]
    families: list[list[Scored]] = field(default_factory=list)
    undefined: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        metric = self.metric
        self._sample = self.evaluation.pooled(metric.needs) if metric.compute else None
        self._spread = 0.0
        if self._sample and self.evaluation.task.kind == "regression":
            self._spread = weak_spots.difficulty(metric, self._sample)

    @property
    def scored(self) -> list[Scored]:
        return [part for family in self.families for part in family]

    def add(self, families: Iterable[Family], alpha: float = ALPHA, scale: float = 1) -> None:
        """Score the segments, and share `alpha` among `scale` times as many as there are."""
        added = [found for family in families if (found := self._score(family))]
        tests = sum(map(len, added)) * scale
        for part in (part for family in added for part in family):
            part.alpha = alpha / tests
        self.families += added

    def search(self, min_rows: int) -> None:
        """Every column, and then pairs of the most suspect ones, corrected for all pairs."""
        columns = segments.every_column(self.evaluation, min_rows)
        self.add((f for f in columns if np.ptp(f.codes)), ALPHA / 2)

        def suspicion(family: list[Scored]) -> float:
            behind = (self.metric.sign * (p.expected - p.score) * p.rows**0.5 for p in family)
            return max(behind) if len(family) > 1 else -math.inf

        suspects = sorted(self.families, key=suspicion, reverse=True)[:_COLUMNS_PAIRED]
        pairs = [a[0].family.crossed(b[0].family) for a, b in combinations(suspects, 2)]
        if pairs:
            self.add(pairs, ALPHA / 2, math.comb(len(self.families), 2) / len(pairs))

    def _score(self, family: Family) -> list[Scored]:
        found = []
        for segment in family.segments():
            try:
                found.append(self._measure(family, segment))
            except Undefined as reason:
                self.undefined.append(f"{segment.name} ({reason})")
        if len(found) > 1:
            scores, rows = np.array([[part.score, part.rows] for part in found]).T
            difficulties = np.array([part.hopeless for part in found])
            if self._spread and difficulties @ rows / rows.sum() > _UNRELATED * self._spread:
                # The split says nothing about the target's level, so a wider spread is just noise.
                difficulties[:] = 1
            expected = weak_spots.expected(self.metric, scores, rows, difficulties)
            for part, level in zip(found, expected, strict=True):
                part.rest_rows = int(rows.sum()) - part.rows
                part.rest = float((scores @ rows - part.score * part.rows) / part.rest_rows)
                part.expected = float(level)
        return found

    def _measure(self, family: Family, segment: Segment) -> Scored:
        metric, part = self.metric, Scored(family, segment.name, segment.rows, math.nan)
        part.trials = segment.rows
        if self._sample is None:
            part.score = self.score(segment.among)
            return part
        sample = self._sample.take(segment.among)
        if (
            metric.name == "precision"
            and metric.formula
            and sample.task.positive in sample.response
        ):
            part.score = float(metric.formula(Counts.of(sample)))  # zero, with false alarms only
        else:
            part.score = metric.checked(sample)
        part.hopeless = weak_spots.difficulty(metric, sample)
        if (
            sample.task.single_label
            and metric.name != "accuracy"
            and not metric.name.endswith(_BY_ROW)
        ):
            counts = np.bincount(sample.truth)
            part.trials = max(1, round(counts[counts > 0].min() / family.repeats))
        return part

    def noise(self, part: Scored, level: float, *, against_rest: bool) -> float:
        """How far short of `level` chance could put the segment, were that its true score."""
        segment = next(s for s in part.family.segments() if s.name == part.name)
        rows, groups = self.evaluation.rows[segment.among], self.evaluation.data.groups
        own = 0.0
        # A segment of only a few groups is judged by its rows, rather than not at all.
        for units in ([] if groups is None else [groups[rows]]) + [rows]:
            with suppress(Undefined):
                own = weak_spots.noise(self.score, segment.among, units, part.alpha)
                break
        if self.metric.scale == "rate":
            own = max(own, weak_spots.few_trials(self.metric, level, part.trials, part.alpha))
        return own * math.sqrt(1 + part.rows / part.rest_rows) if against_rest else own
