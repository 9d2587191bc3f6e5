"""Whether one set of paired scores is really worse, or really better, than another."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pytest_modelcheck.analysis.intervals import fold_noise
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PROBA

_OTHER_ROWS = {"folds": 1.2, "blocks": 1.6}
"""How much further a mean moves between samples than its folds or blocks suggest."""
_HEAVY_TAILS = 3
"""New rows may hold an outlier that the old ones lacked, which only a bounded metric shrugs off."""
_FEWEST_VOTES = 5


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores of the same folds, or of the same blocks of one held-out set."""

    old: Array
    new: Array
    """Of another length only where other rows allow another number of folds."""
    metric: Metric
    rows: int
    overlap: float
    """n_test / n_train; zero for blocks, which share one fitted model."""
    alpha: float = 0.05
    refit_sd: float = 0.0
    """How much the mean moves by the luck of a fit, where the folds' own spread cannot show it."""
    other_rows: bool = False
    """The folds hold other rows than they did."""
    repeats: int = 1
    one_row_effect: float = 1.0
    """How far one wrong row can move a rate."""
    class_shift: float = 0.0
    """The drop that a chance shift in the class shares explains, which stratified folds hide."""

    @property
    def paired(self) -> bool:
        return len(self.old) == len(self.new)

    @property
    def before(self) -> Array:
        """What each new score is set against."""
        return self.old if self.paired else np.full(len(self.new), self.old.mean())

    @property
    def drops(self) -> Array:
        """Positive where the new score is worse."""
        drops: Array = self.metric.sign * (self.before - self.new)
        return drops

    @property
    def drop(self) -> float:
        return float(self.drops.mean())

    @property
    def margin(self) -> float:
        """A drop too small to act on. It shrinks with the error that there was, to three rows."""
        metric, level = self.metric, float(self.old.mean())
        usual, error = metric.negligible(self.rows, level), abs(metric.perfect - level)
        if not metric.unit_free:
            return usual
        if metric.perfect == 0 and metric.needs == PROBA:  # most of that loss is beyond any model
            return max(0.01 * error, 1e-6)
        least = 3 * self.one_row_effect if metric.scale == "rate" else 1e-6
        return min(usual, max(0.1 * error, least))

    @property
    def large_drop(self) -> float:
        """A drop that a user would not want to miss."""
        return 0.05 if self.metric.unit_free else 0.1 * abs(float(self.old.mean()))

    @property
    def _widening(self) -> float:
        return _OTHER_ROWS["folds" if self.overlap else "blocks"] if self.other_rows else 1

    @property
    def _outlier_widening(self) -> float:
        return _HEAVY_TAILS if self.other_rows and self.metric.scale != "rate" else 1

    def _noise(self, variance: float) -> float:
        # Repeats average away the luck of a split, but not that of a sample.
        folds = len(self.old) // (self.repeats if self.other_rows else 1)
        shared = 2 * self.refit_sd**2 / (1 / folds + self.overlap)
        return self._widening * fold_noise(variance + shared, folds, self.overlap, self.alpha)

    @property
    def noise(self) -> float:
        """How far the mean difference can stray by chance."""
        if self.paired:
            return self._noise(float(self.drops.var(ddof=1)))
        fewer = len(self.old) / len(self.new)
        return self._noise(float(self.old.var(ddof=1) + fewer * self.new.var(ddof=1)))

    @property
    def noise_of_ratio(self) -> float:
        """The noise against a constant. Its error swings with each fold's level, as in a trend,
        but the model's share of that error does not. Halving the error is always enough."""
        best = self.metric.perfect if self.metric.unit_free else 0
        old, new = self.old - best, self.new - best
        errs = (self.metric.sign * old < 0).all()
        if self.metric.scale == "rate" or not (errs and self.paired):
            return self.noise
        relative = replace(self, old=np.full(len(old), old.mean()), new=new / old * old.mean())
        return min(relative.noise + max(relative.drop - self.drop, 0), abs(old.mean()) / 2)

    @property
    def sure_catch(self) -> float:
        """A mean drop above this fails, however the folds vary."""
        spread = self._outlier_widening * float(self.old.std(ddof=1))
        return max(self.margin, self._noise(2 * spread**2)) + self.class_shift

    @property
    def allowed(self) -> float:
        """The largest mean drop that passes. The cap stops a wild model hiding in its own noise."""
        return min(max(self.margin, self.noise) + self.class_shift, self.sure_catch)

    def _quorum(self, tenths: int) -> int:
        """That share of the folds. Ties do not vote, and a few folds are no majority."""
        return math.ceil(tenths * max(int(np.count_nonzero(self.drops)), _FEWEST_VOTES) / 10)

    @property
    def nearly_all(self) -> int:
        return self._quorum(9)

    @property
    def allowed_if_steady(self) -> float | None:
        """The largest mean drop that passes if most folds are worse, whatever a few wild ones do.

        None if they are not.
        """
        needed = self.nearly_all if self.other_rows else self._quorum(7)
        if not self.paired or np.count_nonzero(self.drops > self.class_shift) < needed:
            return None
        return max(self._widening * self.large_drop, self.margin, self._noise(0)) + self.class_shift

    def halved_leads(self, constant: Callable[[], Array | None]) -> int:
        """How many folds lost half of their lead over a constant, if nearly all did; or else 0.

        `constant` gives that constant's scores. It is asked only if the answer hangs on them.
        """
        lost = self.drops - self.class_shift
        noticeable = np.median(lost) > max(self.margin, self._noise(0))
        if not (self.paired and noticeable) or np.count_nonzero(lost > 0) < self.nearly_all:
            return 0
        if (scores := constant()) is None or len(scores) != len(self.old):
            return 0
        lead = self.metric.sign * (self.old - scores)
        halved = int(np.count_nonzero((lost > 0) & (2 * lost >= lead)))
        return halved if np.median(lead) > 0 and halved >= self.nearly_all else 0

    @property
    def allowed_in_one_fold(self) -> float:
        """The largest drop that passes in any one fold."""
        folds = len(self.old) // self.repeats
        usual = max(10 * float(self.old.std(ddof=1)), folds * self.margin)
        return self._outlier_widening * usual + self._noise(0) + self.class_shift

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
