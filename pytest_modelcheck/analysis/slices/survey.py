"""Scores segments, and searches for weak ones."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import special, stats

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.analysis.constants import constant_error, shortfall
from pytest_modelcheck.analysis.intervals import FEWEST_BLOCKS, SEGMENT_BLOCKS, segment_noise
from pytest_modelcheck.analysis.segment_metric import SegmentMetric
from pytest_modelcheck.analysis.segments import Family
from pytest_modelcheck.analysis.slices.batches import batches
from pytest_modelcheck.analysis.slices.guessing import Guess, Skill
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.stats.arrays import Array

_ALPHA = 0.05
_DEFAULT_ALPHA = 0.005
_MANY = 100
_COLUMNS_PAIRED = 4
_UNRELATED = 0.97


@dataclass(eq=False)
class Scored:
    """One judged segment. Its rows are found again if needed, so that few are held at once."""

    family: Family
    code: int
    rows: int
    score: float
    exact: bool = True
    """False where the metric is undefined, and the score is its stand-in."""
    rest: float = math.nan
    """The mean score of the other segments of its family."""
    rest_rows: int = 0
    expected: float = math.nan
    constant_error: float = 1.0
    """How far from perfect a constant prediction is here."""
    trials: int = 0
    """The rows that the score hangs on: for a metric by class, those of the rarest.
    Queries count instead where they are too few for a jackknife."""
    error: float = 0.0
    """The score's standard error, where that comes cheaply."""
    alpha: float = _ALPHA
    guess: Guess | None = None

    @cached_property
    def name(self) -> str:
        return self.family.names(self.code).name


@dataclass
class Survey:
    score: SegmentMetric
    no_limit: bool
    """No limit is given, so each segment is held to what the others suggest."""
    skill: Skill | None = None
    families: list[list[Scored]] = field(default_factory=list)
    flawless: list[str] = field(default_factory=list)
    """The segments that have no score, and no mistake either."""
    undefined: list[str] = field(default_factory=list)
    """Those with mistakes and no score."""

    def __post_init__(self) -> None:
        self.evaluation, self.metric = self.score.evaluation, self.score.metric
        metric = self.metric
        self._alpha = _DEFAULT_ALPHA if self.no_limit else _ALPHA
        self._sample = sample = pooled(self.evaluation, metric.needs) if metric.compute else None
        self._batch = batches(metric, sample) if sample else lambda codes: None
        self._spread = 0.0
        # Counts are noisier wherever they are higher or have less exposure, so they are excused.
        if self.no_limit and sample and not sample.task.judged and not _are_counts(sample.truth):
            self._spread = constant_error(metric, sample)

    @property
    def scored(self) -> list[Scored]:
        return [part for family in self.families for part in family]

    @property
    def ranked(self) -> list[Scored]:
        """From the worst score to the best."""
        return sorted(self.scored, key=lambda part: self.metric.sign * part.score)

    def add(self, families: Iterable[Family], *, tries: float = 1) -> None:
        """Score the segments, as the pick of `tries` times as many."""
        splits = segments.with_finer(families)
        # A sum in one pass can differ in its last digit, which an exact limit would notice.
        added = [self._score(split, tries > 1 or len(split.sizes) > _MANY) for split in splits]
        tests = sum(map(len, added)) * tries
        for part in (part for family in added for part in family):
            part.alpha = self._alpha / tests
        self.families += filter(None, added)

    def search(self, min_rows: int) -> None:
        """Every column, and then pairs of the most suspect ones, corrected for all pairs."""
        columns = segments.every_column(self.evaluation, min_rows)
        self.add((f for f in columns if np.ptp(f.codes)), tries=2)

        def suspicion(family: list[Scored]) -> float:
            behind = ((p.expected - p.score) * p.rows**0.5 for p in family if p.rest_rows)
            return max(
                (self.metric.sign * b if self.metric.directed else abs(b) for b in behind),
                default=-math.inf,
            )

        suspects = sorted(self.families, key=suspicion, reverse=True)[:_COLUMNS_PAIRED]
        pairs = [
            a[0].family.crossed(b[0].family)
            for a, b in combinations(suspects, 2)
            if a[0].family.title != b[0].family.title
        ]
        if pairs:
            self.skill = None  # within two columns' cells, little is left for any model to find
            self.add(pairs, tries=2 * math.comb(len(self.families), 2) / len(pairs))

    def _score(self, family: Family, at_once: bool) -> list[Scored]:
        judged = family.judged
        sizes = family.sizes[judged].tolist()
        parts = {
            code: Scored(family, code, rows, math.nan, trials=rows)
            for code, rows in zip(judged.tolist(), sizes, strict=True)
        }
        left = self._measure_all(family, parts) if at_once and parts else judged
        for code, among in zip(left.tolist(), family.positions(left), strict=True):
            try:
                self._measure(parts[code], among)
            except Undefined as reason:
                unscored = self.undefined if self.score.mistakes(among).any() else self.flawless
                unscored.append(f"{parts.pop(code).name} ({reason})")
        found = list(parts.values())
        if len(found) > 1:
            self._compare(found)
            for guess in self.skill.guesses(family.codes, np.array([*parts])) if self.skill else ():
                parts[guess.code].guess = guess
        return found

    def _measure_all(self, family: Family, parts: dict[int, Scored]) -> Array:
        """Measure the segments that one pass can, and return the others."""
        if (batch := self._batch(family.codes)) is None:
            return family.judged
        for code, part in parts.items():
            part.score = float(batch.scores[code])
            if not self.metric.uses_positive:
                part.constant_error = shortfall(self.metric, float(batch.constants[code]))
            if batch.rarest is not None:
                part.trials = max(1, round(batch.rarest[code] / family.repeats))
            if batch.errors is not None:
                part.error = float(batch.errors[code])
        return family.judged[~np.isfinite(batch.scores[family.judged])]

    def _measure(self, part: Scored, among: Array) -> None:
        family = part.family
        trials, part.constant_error = part.rows * family.repeats, 1.0
        try:
            part.score = self.score.exact(among)
        except Undefined:
            part.score, part.exact = self.score(among), False
            if self.score.only_false_alarms(among):
                trials = self.score.mistakes(among).sum()
        if self._sample and part.exact:
            if self.no_limit:
                part.constant_error = constant_error(self.metric, self._sample.take(among))
            if self.metric.by_class and (truth := self._sample.truth[among]).ndim == 1:
                weights = None if family.counted is None else family.counted[among]
                counts = self._sample.task.support(truth, weights)
                trials = counts[counts > 0].min(initial=trials) if len(counts) else trials
        if (
            self.evaluation.task.needs_groups
            and (groups := self.evaluation.data.groups) is not None
        ):
            queries = len(np.unique(groups[self.evaluation.rows[among]]))
            trials = queries * family.repeats if queries < FEWEST_BLOCKS else trials
        part.trials = max(1, round(trials / family.repeats))

    def _compare(self, found: list[Scored]) -> None:
        """Set each segment of one split beside the others."""
        scores, rows, constant_errors = np.array(
            [[p.score, p.rows, p.constant_error] for p in found]
        ).T
        if self._spread and constant_errors @ rows / rows.sum() > _UNRELATED * self._spread:
            # The split says nothing about the target's level, so a wider spread is just noise.
            constant_errors[:] = 1
        # A stand-in is no yardstick for the metric itself.
        if any(exact := [part.exact for part in found]):
            rows = rows * exact
        expected = rests = _elsewhere(scores, rows)
        if self.no_limit:
            expected = _expected(self.metric, scores, rows, constant_errors)
        for part, *values in zip(found, rows.sum() - rows, rests, expected, strict=True):
            part.rest_rows, part.rest, part.expected = int(values[0]), *map(float, values[1:])

    def least_noise(self, parts: list[Scored], levels: Array, floors: Array) -> Array:
        """A cheap part of `noise`, for many segments at once.

        `levels` are their limits, and `floors` says which of those are lower ones.
        """
        trials, errors, alpha = np.reshape([[p.trials, p.error, p.alpha] for p in parts], (-1, 3)).T
        if self.metric.scale != "rate":
            # A mean with this standard error strays about as far as the jackknife finds.
            noise: Array = special.stdtrit(trials.clip(2, SEGMENT_BLOCKS) - 1, 1 - alpha) * errors
            return noise
        room = np.where(floors, self.metric.high - levels, levels - self.metric.low)
        span = np.nan_to_num(self.metric.high - self.metric.low, posinf=1)
        # A rate goes by the binomial: a jackknife sees no spread in three misses of three.
        success = (1 - room / span).clip(0, 1)
        slack: Array = span * (success - stats.binom.ppf(alpha, trials, success) / trials)
        return slack

    def noise(self, part: Scored) -> float:
        """How far chance could move the segment's score, or zero if that cannot be measured."""
        inside, counted = part.family.codes == part.code, part.family.counted
        among = np.flatnonzero(inside if counted is None else inside & counted)
        rows, groups = self.evaluation.rows[among], self.evaluation.data.groups
        score = self.score.exact if part.exact else self.score
        with suppress(Undefined):
            return segment_noise(score, among, rows, groups, part.alpha)
        return 0.0


def _are_counts(truth: Array) -> bool:
    """Whether these are counts, or counts over an exposure."""
    return bool(truth.size and (truth.min() == 0 or (truth.min() > 0 and not (truth % 1).any())))


def _elsewhere(values: Array, rows: Array) -> Array:
    """For each segment, the mean value in the rows of the others."""
    mean: Array = (values @ rows - values * rows) / np.maximum(rows.sum() - rows, 1)
    return mean


def _expected(metric: Metric, scores: Array, rows: Array, constant_errors: Array) -> Array:
    """What each segment of one split should score, going by the others.

    A segment whose labels are more mixed, or whose target is more spread out, is harder for any
    model. So it is held to the share of a constant's error that the model leaves elsewhere, and
    never to more than the others' own score.
    """
    shortfalls = np.array([shortfall(metric, score) for score in scores])
    if not np.isfinite(metric.perfect):
        return _elsewhere(scores, rows)
    base, errors = _elsewhere(constant_errors, rows), _elsewhere(shortfalls, rows)
    left = np.where(base > 1e-12, errors / np.maximum(base, 1e-12), 1).clip(max=1)
    found: Array = metric.perfect - metric.sign * np.maximum(errors, left * constant_errors)
    return found
