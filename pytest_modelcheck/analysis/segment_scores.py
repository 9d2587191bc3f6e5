"""Scores segments, and searches for weak ones."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from pytest_modelcheck.analysis import segments, weak_spots
from pytest_modelcheck.analysis.segment_metric import SegmentMetric
from pytest_modelcheck.analysis.segments import Family, Segment
from pytest_modelcheck.metrics.sample import Undefined

ALPHA = 0.05
_COLUMNS_PAIRED = 4
_UNRELATED = 0.97


@dataclass(eq=False)
class Scored:
    """One judged segment. Its rows are found again if needed, so that few are held at once."""

    family: Family
    code: int
    name: str
    rows: int
    score: float
    exact: bool = True
    """False where the metric is undefined, and the score is its stand-in."""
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
    score: SegmentMetric
    families: list[list[Scored]] = field(default_factory=list)
    flawless: list[str] = field(default_factory=list)
    """The segments that have no score, and no mistake either."""
    undefined: list[str] = field(default_factory=list)
    """Those with mistakes and no score."""

    def __post_init__(self) -> None:
        self.evaluation, self.metric = self.score.evaluation, self.score.metric
        metric = self.metric
        self._sample = self.evaluation.pooled(metric.needs) if metric.compute else None
        self._spread = 0.0
        if self._sample and self.evaluation.task.continuous:
            self._spread = weak_spots.difficulty(metric, self._sample)

    @property
    def scored(self) -> list[Scored]:
        return [part for family in self.families for part in family]

    def add(self, families: Iterable[Family], alpha: float = ALPHA, scale: float = 1) -> None:
        """Score the segments, and share `alpha` among `scale` times as many as there are."""
        splits = (split for family in families for split in (family, family.finer) if split)
        added = [found for split in splits if (found := self._score(split))]
        tests = sum(map(len, added)) * scale
        for part in (part for family in added for part in family):
            part.alpha = alpha / tests
        self.families += added

    def search(self, min_rows: int) -> None:
        """Every column, and then pairs of the most suspect ones, corrected for all pairs."""
        columns = segments.every_column(self.evaluation, min_rows)
        self.add((f for f in columns if np.ptp(f.codes)), ALPHA / 2)

        def suspicion(family: list[Scored]) -> float:
            behind = (
                self.metric.sign * (p.expected - p.score) * p.rows**0.5
                for p in family
                if p.rest_rows
            )
            return max(behind, default=-math.inf)

        suspects = sorted(self.families, key=suspicion, reverse=True)[:_COLUMNS_PAIRED]
        pairs = [
            a[0].family.crossed(b[0].family)
            for a, b in combinations(suspects, 2)
            if a[0].family.title != b[0].family.title
        ]
        if pairs:
            self.add(pairs, ALPHA / 2, math.comb(len(self.families), 2) / len(pairs))

    def _score(self, family: Family) -> list[Scored]:
        found = []
        for segment in family.segments():
            try:
                found.append(self._measure(family, segment))
            except Undefined as reason:
                unscored = (
                    self.undefined if self.score.mistakes(segment.among).any() else self.flawless
                )
                unscored.append(f"{segment.name} ({reason})")
        if len(found) > 1:
            scores, rows = np.array([[part.score, part.rows] for part in found]).T
            difficulties = np.array([part.hopeless for part in found])
            if self._spread and difficulties @ rows / rows.sum() > _UNRELATED * self._spread:
                # The split says nothing about the target's level, so a wider spread is just noise.
                difficulties[:] = 1
            # A stand-in is no yardstick for the metric itself.
            if any(exact := [part.exact for part in found]):
                rows = rows * exact
            expected = weak_spots.expected(self.metric, scores, rows, difficulties)
            rests = weak_spots.elsewhere(scores, rows)
            for part, own, rest, level in zip(found, rows, rests, expected, strict=True):
                part.rest_rows = int(rows.sum() - own)
                part.rest, part.expected = float(rest), float(level)
        return found

    def _measure(self, family: Family, segment: Segment) -> Scored:
        part = Scored(family, segment.code, segment.name, segment.rows, math.nan)
        among, trials = segment.among, segment.rows * family.repeats
        try:
            part.score = self.score.exact(among)
        except Undefined:
            part.score, part.exact = self.score(among), False
            if self.score.only_false_alarms(among):
                trials = self.score.mistakes(among).sum()
        if self._sample and part.exact:
            sample = self._sample.take(among)
            part.hopeless = weak_spots.difficulty(self.metric, sample)
            if self.metric.by_class and sample.task.single_label:
                counts = np.bincount(
                    sample.truth, None if family.counted is None else family.counted[among]
                )
                trials = counts[counts > 0].min()
        part.trials = max(1, round(trials / family.repeats))
        return part

    def noise(self, part: Scored, level: float, *, against_rest: bool) -> float:
        """How far short of `level` chance could put the segment, were that its true score.

        The costly part is left out where the cheap one already explains the segment's score.
        """
        own, widening = 0.0, math.sqrt(1 + part.rows / part.rest_rows) if against_rest else 1.0
        if self.metric.scale == "rate":
            own = weak_spots.few_trials(self.metric, level, part.trials, part.alpha)
        if own * widening > abs(level - part.score):
            return own * widening
        inside, counted = part.family.codes == part.code, part.family.counted
        among = np.flatnonzero(inside if counted is None else inside & counted)
        rows, groups = self.evaluation.rows[among], self.evaluation.data.groups
        score = self.score.exact if part.exact else self.score
        # A segment of only a few groups is judged by its rows, rather than not at all.
        for units in ([] if groups is None else [groups[rows]]) + [rows]:
            with suppress(Undefined):
                own = max(own, weak_spots.noise(score, among, units, part.alpha))
                break
        return own * widening
