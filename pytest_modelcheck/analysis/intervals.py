"""One-sided confidence bounds: over folds, and on a single held-out set."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import special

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


def held_out(
    metric: Metric, sample: Sample, groups: Array | None, confidence: float, seed: int
) -> Bounds:
    """DeLong for plain ROC AUC, and otherwise a bootstrap over rows, or over whole groups."""
    independent = groups is None and sample.weights is None
    if metric.area == "roc" and independent:
        (ranked,) = ranking.one_against_rest(sample).values()
        # Perfect separation has no variance: allow for one pair in the wrong order.
        one_pair = 2 / (ranked.hits.sum() * ranked.alarms.sum()) ** 2
        noise = special.ndtri(confidence) * np.sqrt(max(ranked.auc_variance(), one_pair))
        value = ranking.auc(ranked.hits, ranked.alarms)
        return Bounds(float(value - noise), float(value + noise), "DeLong")
    rng = np.random.default_rng(seed)
    if metric.formula and independent and sample.task.single_label:
        draws = metric.formula(_draw_counts(sample, rng))
    elif metric.area:
        draws = _draw_areas(metric, sample, groups, rng)
    else:
        draws = resample(lambda rows: metric.checked(sample.take(rows)), len(sample), groups, rng)
    return percentiles(draws, confidence)


def percentiles(draws: Array, confidence: float) -> Bounds:
    low, high = np.quantile(draws, [1 - confidence, confidence])
    return Bounds(float(low), float(high), "bootstrap")


def _draw_counts(sample: Sample, rng: np.random.Generator) -> confusion.Counts:
    """A Bayesian bootstrap of the confusion matrix's cells, so its cost is free of the rows.

    One imaginary hit and one miss are spread over the classes: 20 right out of 20 is no proof.
    """
    size = len(sample.task.classes)
    seen = np.flatnonzero(sample.support())
    cells = sample.truth.astype(np.intp) * size + sample.response
    imaginary = np.concatenate([seen * size + seen, seen * size + (seen + 1) % size])
    cells, which = np.unique(np.concatenate([cells, imaginary]), return_inverse=True)
    shapes = np.bincount(which[: len(sample)], minlength=len(cells)).astype(float)
    shapes[which[len(sample) :]] += 1 / len(seen)
    truth, guess = np.divmod(cells, size)
    counts = np.empty((3, DRAWS, size))
    for draw in range(DRAWS):
        mass = rng.standard_gamma(shapes)
        counts[0, draw] = np.bincount(truth, mass * (truth == guess), size)
        counts[1, draw] = np.bincount(truth, mass, size)
        counts[2, draw] = np.bincount(guess, mass, size)
    return confusion.Counts(*counts)


def _draw_areas(
    metric: Metric, sample: Sample, groups: Array | None, rng: np.random.Generator
) -> Array:
    """A Bayesian bootstrap: the rows are sorted once, and each draw only reweights them."""
    (ranked,) = ranking.one_against_rest(sample).values()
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
