"""One-sided confidence bounds: over folds, and on a single held-out set."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from pytest_modelcheck.metrics import confusion, ranking
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.stats.arrays import Array, mean

DRAWS = 1000
_LEVELS = 2000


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


def held_out(metric: Metric, sample: Sample, confidence: float, seed: int) -> Bounds:
    """DeLong for plain ROC AUC, and otherwise a bootstrap over rows, or over whole groups."""
    sample, rng = sample.counted(), np.random.default_rng(seed)
    groups = sample.groups
    if metric.area:
        return _area_bounds(metric, sample, confidence, rng)
    if metric.formula and sample.truth.ndim == 1:
        draws = metric.formula(_draw_counts(sample, rng))
    else:
        draws = resample(lambda rows: metric.checked(sample.take(rows)), len(sample), groups, rng)
    return percentiles(draws, confidence)


def _area_bounds(
    metric: Metric, sample: Sample, confidence: float, rng: np.random.Generator
) -> Bounds:
    (ranked,) = ranking.one_against_rest(sample).values()
    positives = np.count_nonzero(ranked.rows[0])
    # Perfect separation has no variance: allow for one pair in the wrong order.
    one_pair = special.ndtri(confidence) * 2**0.5 / (positives * (len(sample) - positives))
    value = metric(sample)
    if metric.area == "roc" and sample.groups is None and sample.weights is None:
        noise = max(special.ndtri(confidence) * np.sqrt(ranked.auc_variance()), one_pair)
        return Bounds(float(value - noise), float(value + noise), "DeLong")
    drawn = percentiles(_draw_areas(metric, sample, ranked, rng), confidence)
    return Bounds(min(drawn.low, value - one_pair), max(drawn.high, value + one_pair), drawn.method)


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
    which, invented = which[: len(sample)], np.bincount(which[len(sample) :], minlength=len(cells))
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    if (groups := sample.groups) is None:
        # A cell's sum of reweighted rows is drawn at once, with the right mean and variance.
        mass, squares = (np.bincount(which, weights**power, len(cells)) for power in (1, 2))
        scales = confusion.ratio(squares, mass)
        shapes, one = confusion.ratio(mass, scales), squares.sum() / mass.sum()
        units = sparse.diags_array(scales, format="csr")
    else:
        units = sparse.csr_array((weights, (which, np.unique(groups, return_inverse=True)[1])))
        units.resize(len(cells), units.shape[1])
        shapes, one = np.ones(units.shape[1]), weights.sum() / units.shape[1]
    truth, guess = np.divmod(cells, width)
    counts = np.empty((3, DRAWS, size))
    for draw in range(DRAWS):
        mass = units @ rng.standard_gamma(shapes) + one * rng.standard_gamma(invented / len(seen))
        counts[0, draw] = np.bincount(truth, mass * (truth == guess), size)
        counts[1, draw] = np.bincount(truth, mass, size)
        counts[2, draw] = np.bincount(guess, mass, size)[:size]
    return confusion.Counts(counts[0], counts[1], counts[2], sample.task.judged[0])


def _draw_areas(
    metric: Metric, sample: Sample, ranked: ranking.Ranking, rng: np.random.Generator
) -> Array:
    """A Bayesian bootstrap: the rows are sorted once, and each draw only reweights them."""
    groups = sample.groups
    area = ranking.auc if metric.area == "roc" else ranking.average_precision
    if groups is None and sample.weights is None:
        # Neighbouring levels are merged, and the draws moved back by the little that this shifts.
        shapes = np.stack(ranked.coarse(_LEVELS))
        shift = area(ranked.hits, ranked.alarms) - area(*shapes)
        return np.array([area(*rng.standard_gamma(shapes)) + shift for _ in range(DRAWS)])
    units = np.arange(len(sample)) if groups is None else np.unique(groups, return_inverse=True)[1]
    weights = 1.0 if sample.weights is None else sample.weights
    return np.array(
        [
            area(*ranked.levels(rng.standard_exponential(units.max() + 1)[units] * weights))
            for _ in range(DRAWS)
        ]
    )


def resample(
    score: Callable[[Array], float], rows: int, groups: Array | None, rng: np.random.Generator
) -> Array:
    """The score on rows, or whole groups, drawn with replacement."""
    everything = np.arange(rows)
    units = everything if groups is None else np.unique(groups, return_inverse=True)[1]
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
