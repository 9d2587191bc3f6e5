"""Finds a small part of a column, such as one value or a tail, that grew or shrank manyfold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from pytest_modelcheck.data.values import FEWEST_NAMED, Column
from pytest_modelcheck.stats.arrays import Array

_LEAST_CHANGE = 0.02
_LEAST_FOR_LABELS = 0.001
_MOST_LABELS = 20
_TAILS = (0, 0.005, 0.01, 0.025)


@dataclass(frozen=True)
class Surge:
    what: str
    """The part, as words that follow "is"."""
    was: float
    now: float
    limit: float
    """The change in its share that is allowed."""


@dataclass(frozen=True)
class _Parts:
    """Parts of one kind: their rows on each side, and the words for one of them."""

    old: Array
    new: Array
    words: Callable[[int], str]
    least: float = _LEAST_CHANGE


def largest(a: Column, b: Column, alpha: float, *, labels: bool, values: bool) -> Surge | None:
    """The part that is furthest past its limit. Without `values`, only missing ones are counted.

    A share may double or halve, change by two points, or change as chance would have it. Among
    `labels`, as in any column of two values, the rare one is what matters, however rare it is.
    """
    found = [_Parts(a.missing.sum()[None], b.missing.sum()[None], lambda _: "missing")]
    if values:
        x, y = np.sort(a.known), np.sort(b.known)
        found += [_values(a, b, x, y, labels), _unseen(x, y) if a.kind == "text" else _tails(x, y)]
    alpha /= 2 * sum(len(parts.old) for parts in found)
    surges = [surge for parts in found for surge in _surges(parts, len(a), len(b), alpha)]
    return max(surges, key=lambda s: abs(s.now - s.was) / s.limit, default=None)


def _surges(parts: _Parts, n: int, m: int, alpha: float) -> list[Surge]:
    was, now = parts.old / n, parts.new / m
    change, found = np.abs(now - was), []
    limits = np.maximum(np.where(now > was, was, was / 2), parts.least)
    for i in np.flatnonzero(change > limits):
        # Had nothing changed, the part's rows would fall on the two sides at random.
        rows, (gainer, loser) = parts.old[i] + parts.new[i], (m, n) if now[i] > was[i] else (n, m)
        most = stats.binom.isf(alpha, rows, gainer / (n + m)) + 0.5
        if change[i] > (limit := max(limits[i], most / gainer - (rows - most) / loser)):
            found.append(Surge(parts.words(int(i)), was[i], now[i], limit))
    return found


def _count(ranked: Array, values: Array) -> Array:
    return np.searchsorted(ranked, values, "right") - np.searchsorted(ranked, values)


def _values(a: Column, b: Column, x: Array, y: Array, labels: bool) -> _Parts:
    few = np.count_nonzero(x[1:] != x[:-1]) < (_MOST_LABELS if labels else 2)
    least = _LEAST_FOR_LABELS if few else _LEAST_CHANGE
    # In sorted rows, these steps cannot miss a value that is common enough to matter.
    common = np.unique(np.concatenate([side[:: max(int(least * len(side)), 1)] for side in (x, y)]))
    old, new = _count(x, common), _count(y, common)
    kept = old + new >= FEWEST_NAMED
    common, old, new = common[kept], old[kept], new[kept]
    return _Parts(old, new, lambda i: (a if old[i] else b).show_value(common[i]), least)


def _unseen(x: Array, y: Array) -> _Parts:
    """The reference's one-off categories foretell how many rows will have new ones."""
    sizes = np.bincount(x.astype(np.intp), minlength=int(y[-1]) + 1)
    unseen = (sizes[y.astype(np.intp)] == 0).sum()
    # Fewer new ones than foretold are no news: the two tables may share rows.
    once = min((sizes == 1).sum(), unseen * len(x) // len(y))
    return _Parts(np.array([once]), np.array([unseen]), lambda _: "a category not seen before")


def _tails(x: Array, y: Array) -> _Parts:
    steps = (np.array(_TAILS) * len(x)).astype(np.intp)

    def beyond(ranked: Array) -> Array:
        above = len(ranked) - np.searchsorted(ranked, x[-1 - steps], "right")
        return np.concatenate([np.searchsorted(ranked, x[steps]), above])

    def words(i: int) -> str:
        side, tail = ("below", "above")[i // len(_TAILS)], _TAILS[i % len(_TAILS)]
        return f"{side} {f'{1 - tail:.1%}' if tail else 'all'} of the reference's values"

    return _Parts(beyond(x), beyond(y), words)
