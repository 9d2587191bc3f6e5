"""Scores segments, and searches for weak ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from pytest_modelcheck.engine import segments
from pytest_modelcheck.engine.evaluation import Evaluation
from pytest_modelcheck.engine.segments import Family, Segment
from pytest_modelcheck.stats import weak_spots
from pytest_modelcheck.stats.metric import Metric
from pytest_modelcheck.stats.sample import Array, Undefined

ALPHA = 0.05
_COLUMNS_PAIRED = 4
_MOST_LEVELS = 100
_UNRELATED = 0.97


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
        self.add((f for f in columns if 0 < np.ptp(f.codes) < _MOST_LEVELS), ALPHA / 2)

        def suspicion(family: list[Scored]) -> float:
            behind = (self.metric.sign * (p.expected - p.score) * p.rows**0.5 for p in family)
            return max(behind) if len(family) > 1 else -math.inf

        suspects = sorted(self.families, key=suspicion, reverse=True)[:_COLUMNS_PAIRED]
        pairs = [a[0].family.crossed(b[0].family) for a, b in combinations(suspects, 2)]
        if pairs:
            self.add(pairs, ALPHA / 2, math.comb(len(self.families), 2) / len(pairs))

    def _score(self, family: Family) -> list[Scored]:
        found, hardness = [], []
        for segment in family.segments():
            try:
                if self._sample is None:
                    score, hard = self.score(segment.among), 1.0
                else:
                    sample = self._sample.take(segment.among)
                    score = self.metric.checked(sample)
                    hard = weak_spots.difficulty(self.metric, sample)
            except Undefined as reason:
                self.undefined.append(f"{segment.name} ({reason})")
                continue
            found.append(Scored(family, segment.name, segment.rows, score))
            hardness.append(hard)
        if len(found) > 1:
            scores, rows = np.array([[part.score, part.rows] for part in found]).T
            difficulties = np.array(hardness)
            if self._spread and difficulties @ rows / rows.sum() > _UNRELATED * self._spread:
                # The split says nothing about the target's level, so a wider spread is just noise.
                difficulties[:] = 1
            expected = weak_spots.expected(self.metric, scores, rows, difficulties)
            for part, level in zip(found, expected, strict=True):
                part.rest_rows = int(rows.sum()) - part.rows
                part.rest = float((scores @ rows - part.score * part.rows) / part.rest_rows)
                part.expected = float(level)
        return found

    def noise(self, part: Scored, *, against_rest: bool) -> float:
        """How far below its true level chance could put the segment; infinite if unknown."""
        segment: Segment = next(s for s in part.family.segments() if s.name == part.name)
        rows, groups = self.evaluation.rows[segment.among], self.evaluation.data.groups
        with suppress(Undefined):
            units = rows if groups is None else groups[rows]
            own = weak_spots.noise(self.score, segment.among, units, part.alpha)
            return own * math.sqrt(1 + part.rows / part.rest_rows) if against_rest else own
        return math.inf
