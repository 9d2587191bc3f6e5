"""Whether one set of paired scores is really worse, or really better, than another."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pytest_modelcheck.analysis.intervals import fold_noise
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array

_OTHER_ROWS = 1.2
"""Chosen by simulation: without it, over 3% of fresh samples of the same data fail."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores of the same folds, or of the same blocks of one held-out set."""

    old: Array
    new: Array
    metric: Metric
    rows: int
    overlap: float
    """n_test / n_train; zero for blocks, which share one fitted model."""
    alpha: float = 0.05
    refit_sd: float = 0.0
    """How much the mean moves by the luck of a fit, where the folds' own spread cannot show it."""
    other_rows: bool = False
    """The rows have changed. Folds understate how far the mean moves between samples."""

    @property
    def drops(self) -> Array:
        """Positive where the new score is worse."""
        drops: Array = self.metric.sign * (self.old - self.new)
        return drops

    @property
    def drop(self) -> float:
        return float(self.drops.mean())

    @property
    def margin(self) -> float:
        return self.metric.negligible(self.rows, float(self.old.mean()))

    def _noise(self, variance: float) -> float:
        folds = len(self.old)
        shared = 2 * self.refit_sd**2 / (1 / folds + self.overlap)
        widening = _OTHER_ROWS if self.other_rows else 1
        return widening * fold_noise(variance + shared, folds, self.overlap, self.alpha)

    @property
    def noise(self) -> float:
        """How far the mean difference can stray by chance."""
        return self._noise(float(self.drops.var(ddof=1)))

    @property
    def noise_of_ratio(self) -> float:
        """The noise against a constant. Its loss swings with each fold's level, as in a trend,
        but the model's share of that loss does not."""
        if self.metric.unit_free or not (self.metric.sign * self.old < 0).all():
            return self.noise
        level = self.old.mean()
        relative = replace(self, old=np.full(len(self.old), level), new=self.new / self.old * level)
        return relative.noise + max(relative.drop - self.drop, 0)

    @property
    def sure_catch(self) -> float:
        """A mean drop above this fails, however the folds vary."""
        return max(self.margin, self._noise(2 * float(self.old.var(ddof=1))))

    @property
    def allowed(self) -> float:
        """The largest mean drop that passes. The cap stops a wild model hiding in its own noise."""
        return min(max(self.margin, self.noise), self.sure_catch)

    @property
    def collapse(self) -> float:
        """The largest drop that passes in any one fold."""
        return max(10 * float(self.old.std(ddof=1)), len(self.old) * self.margin)

    @property
    def improved(self) -> bool:
        return -self.drop > max(self.margin, self.noise)


def selection_corrected(scores: Array, rng: np.random.Generator, draws: int = 1000) -> Array:
    """For each fold, what the winner of a search scores there when it was chosen without it.

    `scores` is candidates by folds, higher being better. Folds are drawn with replacement; the
    winner on those drawn is scored on the others (Tsamardinos and others, 2018).
    """
    folds = scores.shape[1]
    drawn = rng.multinomial(folds, np.full(folds, 1 / folds), size=draws)
    winners = (drawn @ scores.T).argmax(axis=1)
    left_out = drawn == 0
    corrected: Array = (scores[winners] * left_out).sum(axis=0) / left_out.sum(axis=0)
    return corrected
