"""How far a score can stray by chance: over folds, on one held-out set, and in a segment."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from pytest_modelcheck.metrics import confusion, ranking
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array, has_weight, mean
from pytest_modelcheck.stats.dealing import scramble

DRAWS = 1000
_LEVELS = 2000
_MOST_RESAMPLED = 5000
"""Beyond this many rows, scores are near enough to normal for a jackknife."""
_BOUND_BLOCKS = 20
SEGMENT_BLOCKS = 40
FEWEST_BLOCKS = 8
_MOST_SEGMENT_ROWS = 20_000


@dataclass(frozen=True)
class Bounds:
    """Each bound holds on its own with the given confidence."""

    low: float
    high: float
    method: str


def fold_noise(variance: float, folds: int, overlap: float, alpha: float) -> float:
    """How far a mean over folds can stray by chance, one way (Nadeau and Bengio, 2003).

    `overlap` is n_test / n_train, which allows for the rows that training sets share.
    """
    return float(special.stdtrit(folds - 1, 1 - alpha) * np.sqrt((1 / folds + overlap) * variance))


def over_folds(scores: Array, overlap: float, confidence: float) -> Bounds:
    noise = fold_noise(scores.var(ddof=1), len(scores), overlap, 1 - confidence)
    return Bounds(mean(scores) - noise, mean(scores) + noise, "corrected t")


def over_runs(runs: Sequence[tuple[float, Bounds]], value: float, confidence: float) -> Bounds:
    """From each training run's score and bounds.

    The runs share their rows, so more runs narrow the luck of a fit, but not that of the rows.
    """
    scores, lows, highs = np.array([(score, b.low, b.high) for score, b in runs]).T
    fit_noise = fold_noise(scores.var(ddof=1), len(scores), 0, 1 - confidence)
    below, above = (
        np.hypot(mean(side.clip(min=0)), fit_noise) for side in (scores - lows, highs - scores)
    )
    return Bounds(float(value - below), float(value + above), f"{runs[0][1].method} in each run")


def held_out(metric: Metric, sample: Sample, confidence: float, seed: int) -> Bounds:
    """By the quickest method that the metric's form allows. Whole groups count as one draw."""
    counted, rng = sample.counted(), np.random.default_rng(seed)
    small = len(counted) <= _MOST_RESAMPLED
    if metric.fast.losses:
        return _mean_bounds(metric, counted, confidence)
    if metric.fast.formula and sample.truth.ndim == 1:
        return percentiles(metric.fast.formula(_draw_counts(counted, rng)), confidence)
    if metric.fast.of_levels and (small or sample.groups is None):
        return _level_bounds(metric, counted, confidence, rng)
    if sample.weights is not None:  # equal ones stay, since the user's metric may be a total
        sample = sample.take(np.flatnonzero(has_weight(sample.weights, len(sample))))
    if not small:
        return _jackknife_bounds(metric, sample, confidence, rng)
    draws = resample(
        lambda rows: metric.checked(sample.take(rows)), len(sample), sample.groups, rng
    )
    return percentiles(draws, confidence)


def _units(rows: int, groups: Array | None) -> Array:
    """What is independent, numbered from 0: each row, or each group."""
    return np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]


def _mean_bounds(metric: Metric, sample: Sample, confidence: float) -> Bounds:
    """Student's t, widened on the side of the long tail that losses have (Johnson, 1978)."""
    assert metric.fast.losses is not None
    losses = metric.fast.losses(sample)
    centre, units = losses.mean(), _units(len(sample), sample.groups)
    weights = np.ones(len(sample)) if losses.weights is None else losses.weights
    influence = np.bincount(units, weights * (losses.values - centre)) / weights.sum()
    size, spread = np.count_nonzero(np.bincount(units, weights)), np.sqrt(influence @ influence)
    t = special.stdtrit(size - 1, confidence)
    skew = ((influence / spread) ** 2 @ (influence / spread)) * (2 * t**2 + 1) / 6 if spread else 0
    error = spread * np.sqrt(size / (size - 1))
    least = 0 if losses.values.min() >= 0 else -np.inf
    ends = max(centre - error * (t - min(skew, 0)), least), centre + error * (t + max(skew, 0))
    if metric.scale == "rate" and not np.ptp(losses.values):  # 20 right out of 20 is no proof
        unseen = 1 - (1 - confidence) ** (1 / size)
        ends = centre * (1 - unseen), centre + (1 - centre) * unseen
    # With several outputs, the mean of their roots is not quite the root of their mean.
    shift = metric(sample) - metric.fast.of_mean_loss(centre)
    low, high = sorted(float(metric.fast.of_mean_loss(end) + shift) for end in ends)
    return Bounds(low, high, "skew-corrected t")


def _jackknife(
    score: Callable[[Array], float], block: Array, confidence: float, sampled: float = 1
) -> float:
    """How far the score can stray one way, from leaving out one block of positions at a time.

    `sampled` is the share of all the rows that the blocks hold.
    """
    scores = [score(np.flatnonzero(block != left_out)) for left_out in range(block.max() + 1)]
    freedom = len(scores) - 1
    return float(special.stdtrit(freedom, confidence) * np.sqrt(freedom * np.var(scores) * sampled))


def _jackknife_bounds(
    metric: Metric, sample: Sample, confidence: float, rng: np.random.Generator
) -> Bounds:
    """Leaves out one random block of rows, or of groups, at a time."""
    units, value = _units(len(sample), sample.groups), metric(sample)
    if sample.method != "predict":  # to match scikit-learn's rounding of float32 is slow
        sample = replace(sample, response=sample.response.astype(float))
    block = rng.permutation(units.max() + 1)[units] % _BOUND_BLOCKS
    noise = _jackknife(lambda rows: metric.checked(sample.take(rows)), block, confidence)
    return Bounds(value - noise, value + noise, "jackknife")


def segment_noise(
    score: Callable[[Array], float], among: Array, rows: Array, groups: Array | None, alpha: float
) -> float:
    """How far the score of these positions, which hold these rows, can stray one way."""
    if groups is not None:
        # Only a few groups are judged by their rows, rather than not at all.
        with suppress(Undefined):
            return _noise_by_unit(score, among, groups[rows], alpha)
    return _noise_by_unit(score, among, rows, alpha)


def _noise_by_unit(
    score: Callable[[Array], float], among: Array, units: Array, alpha: float
) -> float:
    """Positions with equal `units`, a row or a group, are left out together."""
    hashes = scramble(units)
    # The spread of a large segment is measured on a part of it, and scaled.
    kept = hashes <= np.quantile(hashes, min(1, _MOST_SEGMENT_ROWS / len(among)), method="higher")
    if len(np.unique(hashes[kept])) < SEGMENT_BLOCKS:
        kept[:] = True
    part, block = among[kept], np.unique(hashes[kept], return_inverse=True)[1] % SEGMENT_BLOCKS
    noise = _jackknife(lambda rest: score(part[rest]), block, 1 - alpha, kept.mean())
    if block.max() + 1 < FEWEST_BLOCKS:
        raise Undefined("hangs on too few rows or groups")
    return noise


def _level_bounds(
    metric: Metric, sample: Sample, confidence: float, rng: np.random.Generator
) -> Bounds:
    """DeLong for plain ROC AUC, and otherwise a Bayesian bootstrap."""
    formula, value = metric.fast.of_levels, metric(sample)
    assert formula is not None
    (ranked,) = ranking.one_against_rest(sample).values()
    positives = np.count_nonzero(ranked.rows[0])
    # Perfect separation has no variance: allow for one pair in the wrong order.
    one_pair = special.ndtri(confidence) * 2**0.5 / (positives * (len(sample) - positives))
    if formula is ranking.auc and sample.groups is None and sample.weights is None:
        noise = max(special.ndtri(confidence) * np.sqrt(ranked.auc_variance()), one_pair)
        return Bounds(float(value - noise), float(value + noise), "DeLong")
    levels, draws = _draw_levels(sample, ranked, rng)
    if formula not in (ranking.auc, ranking.average_precision):
        # A cut-off hangs on a few rows at the top, and ten right out of ten is no proof. So half
        # an imaginary row of each class stands at either end.
        row = levels.sum() / len(sample)
        ends = row * rng.standard_gamma(0.5, (DRAWS, 2, 2, 1))
        draws = (np.hstack([top, d, bottom]) for d, (top, bottom) in zip(draws, ends, strict=True))
    # The draws are moved back by the little that merging levels shifts the score.
    scores = np.array([formula(*draw) for draw in draws]) + value - formula(*levels)
    drawn = percentiles(scores, confidence)
    # The best of many cut-offs is too high by luck, and its draws are higher by as much again.
    low = min(drawn.low, 2 * value - drawn.high) if metric.rewards_luck else drawn.low
    return Bounds(min(low, value - one_pair), max(drawn.high, value + one_pair), drawn.method)


def percentiles(draws: Array, confidence: float) -> Bounds:
    low, high = np.quantile(draws, [1 - confidence, confidence])
    return Bounds(float(low), float(high), "bootstrap")


def _draw_counts(sample: Sample, rng: np.random.Generator) -> confusion.Counts:
    """A Bayesian bootstrap of the confusion matrix's cells, so its cost is free of the rows.

    One imaginary hit and one miss are spread over the classes: 20 right out of 20 is no proof.
    """
    size = len(sample.task.classes)
    width, seen = size + 1, np.flatnonzero(sample.support())
    imaginary = np.concatenate([seen * width + seen, seen * width + (seen + 1) % size])
    cells = np.concatenate([sample.truth.astype(np.intp) * width + sample.response, imaginary])
    cells, which = np.unique(cells, return_inverse=True)
    which, prior = which[: len(sample)], np.bincount(which[len(sample) :], minlength=len(cells))
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    if (groups := sample.groups) is None:
        mass, squares = (np.bincount(which, weights**power, len(cells)) for power in (1, 2))
        (shapes, scales), one = _gamma(mass, squares), squares.sum() / mass.sum()
        units = sparse.diags_array(scales, format="csr")
    else:
        units = sparse.csr_array((weights, (which, _units(len(sample), groups))))
        units.resize(len(cells), units.shape[1])
        shapes, one = np.ones(units.shape[1]), weights.sum() / units.shape[1]
    truth, guess = np.divmod(cells, width)
    counts = np.empty((3, DRAWS, size))
    for draw in range(DRAWS):
        mass = units @ rng.standard_gamma(shapes) + one * rng.standard_gamma(prior / len(seen))
        counts[0, draw] = np.bincount(truth, mass * (truth == guess), size)
        counts[1, draw] = np.bincount(truth, mass, size)
        counts[2, draw] = np.bincount(guess, mass, size)[:size]
    return confusion.Counts(counts[0], counts[1], counts[2], sample.task.judged[0])


def _draw_levels(
    sample: Sample, ranked: ranking.Ranking, rng: np.random.Generator
) -> tuple[Array, Iterator[Array]]:
    """Hits and alarms at each level, and draws of them. The rows are sorted only once."""
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    if sample.groups is not None:
        units = _units(len(sample), sample.groups)
        factors = (rng.standard_exponential(units.max() + 1)[units] for _ in range(DRAWS))
        return np.stack(ranked.levels(weights)), (
            np.stack(ranked.levels(weights * w)) for w in factors
        )
    starts = ranked.coarse(_LEVELS)
    mass, squares = (np.add.reduceat(ranked.levels(weights**p), starts, axis=1) for p in (1, 2))
    shapes, scales = _gamma(mass, squares)
    return mass, (scales * rng.standard_gamma(shapes) for _ in range(DRAWS))


def _gamma(mass: Array, squares: Array) -> tuple[Array, Array]:
    """The shapes and scales that draw a sum of reweighted rows with its mean and variance."""
    scales = confusion.ratio(squares, mass)
    return confusion.ratio(mass, scales), scales


def resample(
    score: Callable[[Array], float], rows: int, groups: Array | None, rng: np.random.Generator
) -> Array:
    """The score on rows, or whole groups, drawn with replacement."""
    everything, units = np.arange(rows), _units(rows, groups)
    size = int(units.max()) + 1
    draws = []
    for _ in range(DRAWS):
        picked = rng.integers(size, size=size)
        if groups is not None:
            picked = np.repeat(everything, np.bincount(picked, minlength=size)[units])
        with suppress(Undefined):
            draws.append(score(picked))
    if len(draws) < 0.95 * DRAWS:
        raise Undefined("has too few rows of some class to resample")
    return np.array(draws)
