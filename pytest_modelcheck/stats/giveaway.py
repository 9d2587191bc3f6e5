"""How well one column alone predicts the target."""

import numpy as np
import pandas as pd
from scipy import fft, stats

from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.copies import equal_others

_MOST_BINS = 500
_ROWS_PER_BIN = 5
_MOST_FOR_PERIOD = 300_000
_FEWEST_FOR_CLASSES = 20
_FEWEST_FOR_NUMBERS = 8
_FEWEST_FILLED = 10
_STRAY_SHARE = 0.01
_SAME_SLOPE = 0.001


def binned(values: Array) -> Array:
    """Numbers as narrow bins of about equal count. Equal values share one; so do missing ones."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    width = max(_ROWS_PER_BIN, len(values) // _MOST_BINS)
    # A common value gets a bin to itself.
    alone = (counts >= width) | np.isnan(distinct)
    starts = np.diff((np.cumsum(counts) - counts) // width, prepend=-1) > 0
    bins: Array = (np.cumsum(starts | alone | np.roll(alone, 1)) - 1)[codes]
    return bins


def _leave_out(bins: Array, units: Array | None) -> Array:
    """What is hidden from each row's prediction: itself, or all of its group in its bin."""
    if units is None:
        return np.arange(len(bins))
    return np.asarray(np.unique(bins * (units.max() + 1) + units, return_inverse=True)[1])


def class_score(bins: Array, truth: Array, units: Array | None) -> float:
    """The balanced accuracy of letting each bin's other rows vote on a row's class."""
    truth = np.unique(truth, return_inverse=True)[1]
    sizes = np.bincount(truth)
    if len(sizes) < 2:
        return 0.0

    # Votes are weighted so that each class has the same say. A row is right with a majority.
    weights, hidden = 1 / sizes[truth], _leave_out(bins, units)
    own = equal_others(bins * len(sizes) + truth)
    if units is not None:
        own -= equal_others(hidden * len(sizes) + truth)
    cast = np.bincount(bins, weights)[bins] - np.bincount(hidden, weights)[hidden]
    right = own * weights > cast / 2 + 1e-12
    return float((np.bincount(truth, right) / sizes).mean())


def neighbour_score(values: Array, truth: Array, units: Array | None) -> float:
    """The balanced accuracy of giving each row the class of the nearest in value of another group.

    Unlike bins, it loses nothing where the classes meet. Ties fall in the order given.
    """
    known = np.flatnonzero(np.isfinite(values))
    order = known[np.argsort(values[known], kind="stable")]
    starts = np.diff(order if units is None else units[order], prepend=-1) != 0
    if starts.sum() < 2 or _too_few(truth, units, _FEWEST_FOR_CLASSES):
        return 0.0
    bounds, run = np.append(np.flatnonzero(starts), len(order)), np.cumsum(starts) - 1
    before, after = bounds[run] - 1, bounds[run + 1]
    padded = np.concatenate([[-np.inf], ranked := values[order], [np.inf]])
    forward = padded[after + 1] - ranked < ranked - padded[before + 1]
    right = truth[order] == truth[order[np.where(forward, after, before)]]
    sizes = np.bincount(truth)
    hits = np.bincount(truth[order], right, len(sizes))
    return float((hits[sizes > 0] / sizes[sizes > 0]).mean()) if (sizes > 0).sum() > 1 else 0.0


def rank_score(bins: Array, ranks: Array, units: Array | None) -> float:
    """The R² of predicting each row's rank in the target by the other rows of its bin."""
    hidden = _leave_out(bins, units)
    totals = np.bincount(bins, ranks)[bins] - np.bincount(hidden, ranks)[hidden]
    counts = np.bincount(bins)[bins] - np.bincount(hidden)[hidden]
    guess = np.where(counts > 0, totals / np.maximum(counts, 1), ranks.mean())
    return float(1 - ((ranks - guess) ** 2).mean() / ranks.var()) if ranks.var() else 0.0


def trend_score(values: Array, ranks: Array, units: Array) -> float:
    """The squared rank correlation, over all rows or inside the groups, whichever is less.

    Where each group has its own range of the target, no bin holds two groups, and so bins miss even
    a copy of the target. A trend cannot memorise groups, and needs no such overlap.
    """
    known = ~np.isnan(values)
    if known.sum() < 2 or _too_few(ranks, units, _FEWEST_FOR_NUMBERS):
        return 0.0
    pair, units = [stats.rankdata(side[known]) for side in (values, ranks)], units[known]
    score = _squared_correlation([side - side.mean() for side in pair])
    if (inside := _centred_by_group(pair[1], units)).any():
        score = min(score, _squared_correlation([_centred_by_group(pair[0], units), inside]))
    return float(score * known.mean())


def class_match(values: Array, truth: Array, units: Array | None) -> float:
    """The balanced accuracy of reading the column as the label, with one value for each class.

    Of two classes, one may have all other values, and the score is then no higher than the share of
    the other that has its one value. Missing is a value like any other. A strong measurement
    spreads each class over many values, and so scores low.
    """
    truth, codes = pd.factorize(truth)[0], pd.factorize(values, use_na_sentinel=False)[0]
    sizes = np.bincount(truth)
    if len(sizes) < 2 or _too_few(truth, units, _FEWEST_FOR_CLASSES):
        return 0.0
    if len(sizes) == 2:
        first, second = (np.bincount(codes, truth == i) / sizes[i] for i in range(2))
        accuracy = (1 + np.abs(first - second)) / 2
        return float(np.minimum(accuracy, np.maximum(first, second)).max())
    cells, counts = np.unique(codes * len(sizes) + truth, return_counts=True)
    value, label = np.divmod(cells, len(sizes))
    shares = counts / sizes[label]
    best = np.argsort(-shares, kind="stable")
    for side in (label, value):  # each class takes its commonest value, and no two take the same
        best = best[np.sort(np.unique(side[best], return_index=True)[1])]
    return float(shares[best].sum() / len(sizes))


def number_match(values: Array, target: Array) -> float:
    """About the share of rows in which the column is the target, in any unit and from any zero.

    Such rows lie on one line, so pairs of them have one slope. Pairs with equal targets are left
    out, or a target that is mostly zero would match every column that is too.
    """
    run = np.diff(target)
    with np.errstate(invalid="ignore", over="ignore"):
        slopes = np.diff(values)[run != 0] / run[run != 0]
    if not len(known := slopes[np.isfinite(slopes) & (slopes != 0)]):
        return 0.0
    slope = np.partition(known, len(known) // 2)[len(known) // 2]
    return float(np.sqrt((np.abs(known - slope) < _SAME_SLOPE * abs(slope)).sum() / len(slopes)))


def order_match(values: Array, firsts: Array) -> float:
    """As `number_match`, for a curve such as a logarithm, if most rows have a target of their own.

    Neighbours in the target then lie so close that only a copy keeps them in order. `firsts` has
    one row for each value of the target, from the lowest.
    """
    if len(firsts) < len(values) / 2:
        return 0.0
    earlier, later = values[firsts[:-1]], values[firsts[1:]]
    return float(np.sqrt(abs((later > earlier).mean() - (later < earlier).mean())))


def filled_share(filled: Array, truth: Array, units: Array | None) -> float:
    """The share of one of two classes that has a value, if the other hardly ever has."""
    if filled.all() or _too_few(truth, units, _FEWEST_FOR_CLASSES):
        return 0.0
    truth = pd.factorize(truth)[0]
    rows, sizes = np.bincount(truth, filled), np.bincount(truth)
    shares = rows / sizes
    if len(sizes) != 2 or shares.min() > _STRAY_SHARE or rows[shares.argmax()] < _FEWEST_FILLED:
        return 0.0
    return float(shares.max())


def chance_accuracy(truth: Array, alpha: float) -> float:
    """A balanced accuracy that guessing rarely exceeds, by Hoeffding's bound."""
    sizes = np.unique(truth, return_counts=True)[1]
    return float(1 + np.sqrt(np.log(1 / alpha) * (1 / sizes).sum() / 2)) / len(sizes)


def period(target: Array) -> int:
    """How many rows apart the target is most like itself: a season, or a panel's width."""
    ranks = stats.rankdata(target[:_MOST_FOR_PERIOD])
    ranks, size = ranks - ranks.mean(), len(ranks)
    lags = np.arange(1, max(size // 3, 2))
    padded = fft.next_fast_len(2 * size - 1, real=True)  # importing scipy.signal takes 0.1 s
    products = fft.irfft(fft.rfft(ranks, padded) * fft.rfft(ranks[::-1], padded), padded)
    products = products[size - 1 + lags]
    squares = np.cumsum(ranks**2)
    gaps = squares[size - 1 - lags] + squares[-1] - squares[lags - 1] - 2 * products
    return int(lags[np.argmin(gaps / (size - lags))])


def _centred_by_group(values: Array, units: Array) -> Array:
    """How far each value lies from its group's mean."""
    offsets: Array = values - np.bincount(units, values)[units] / np.bincount(units)[units]
    return offsets


def _squared_correlation(pair: list[Array]) -> float:
    a, b = pair
    return float((a @ b) ** 2 / ((a @ a) * (b @ b))) if a.any() and b.any() else 0.0


def _too_few(target: Array, units: Array | None, fewest: int) -> bool:
    """With one target for each of a few groups, any trait of the groups may follow it by chance."""
    if units is None or np.count_nonzero(np.bincount(units)) >= fewest:
        return False
    return not _centred_by_group(target, units).any()
