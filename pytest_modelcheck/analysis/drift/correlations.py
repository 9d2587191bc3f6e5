"""Finds columns that look as they did, but no longer move together as they did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import stats

from pytest_modelcheck.data.values import Column
from pytest_modelcheck.stats.arrays import Array

_LEAST_CHANGE = 0.2
_MOST_ROWS, _FEWEST_ROWS = 20_000, 500
_MOST_PRODUCTS = 10**10
_MOST_CATEGORIES = 5
_MOST_LINES = 5000
_MOST_KEYS = 50
_FEWEST_PAIRS = 30
_BLOCK = 256


@dataclass(frozen=True)
class ChangedPair:
    """Two columns, by position, and their correlation on each side."""

    column: int
    partner: int
    was: float
    now: float
    limit: float


@dataclass(frozen=True, eq=False)
class SampledColumn:
    """One column in the sampled rows of each side."""

    lines: list[Array]
    """Its standardised ranks; for text, a line of flags for each of the commonest categories."""
    keys: list[Array] | None = None
    """Its categories, if it has too many for the flags to stand for it."""


def sample(rows: int, width: int) -> Array:
    """The rows to correlate. The work grows with the square of the width, so they get fewer."""
    most = int(np.clip(_MOST_PRODUCTS // max(width, 1) ** 2, _FEWEST_ROWS, _MOST_ROWS))
    return np.random.default_rng(0).choice(rows, min(rows, most), replace=False)


def read(a: Column, b: Column, rows: Sequence[Array], width: int) -> SampledColumn:
    sides = [side.values[kept] for side, kept in zip((a, b), rows, strict=True)]
    if a.kind != "text":
        return SampledColumn([_standardised(_ranked(side)[None]) for side in sides])
    sizes = np.bincount(a.known.astype(np.intp))
    common = np.argsort(-sizes, kind="stable")[: np.clip(_MOST_LINES // width, 1, _MOST_CATEGORIES)]
    flags = [_standardised(side == common[:, None]) for side in sides]
    return SampledColumn(flags, sides if len(sizes) > _MOST_CATEGORIES else None)


def _ranked(values: Array) -> Array:
    """A missing value takes the middle rank, which leans neither way."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    missing = np.isnan(values)
    return np.where(missing, (~missing).sum() / 2, (np.cumsum(sizes) - sizes / 2)[codes])


def _standardised(lines: Array) -> Array:
    centred = lines - lines.mean(axis=1, keepdims=True)
    spread = centred.std(axis=1, keepdims=True)
    return np.asarray(centred / np.where(spread > 0, spread, 1), np.float32)


def changes(columns: Sequence[SampledColumn], alpha: float) -> list[ChangedPair]:
    """The most changed pair of each column that has at least as many changed as its partner."""
    if len(columns) < 2:
        return []
    owners = np.repeat(np.arange(len(columns)), [len(column.lines[0]) for column in columns])
    before, after = (np.concatenate(side) for side in zip(*(c.lines for c in columns), strict=True))
    worst: dict[int, ChangedPair] = {}
    partners = np.zeros((len(columns), len(columns)), bool)
    keyed = [(i, column.keys) for i, column in enumerate(columns) if column.keys][:_MOST_KEYS]
    z = stats.norm.isf(alpha / len(owners) / (len(owners) - 1 + 2 * len(keyed)))
    within = (_changed_within(i, keys, (before, after), owners, z) for i, keys in keyed)
    for found, others in chain(_changed(before, after, owners, z), *within):
        partners[found.column, others] = True
        rival = worst.get(found.column, found)
        worst[found.column] = max(found, rival, key=lambda one: abs(one.now - one.was))
    counts = partners.sum(axis=1)
    return [found for found in worst.values() if counts[found.column] >= counts[found.partner]]


def _changed(
    before: Array, after: Array, owners: Array, z: float
) -> Iterator[tuple[ChangedPair, Array]]:
    """For each line with changed correlations: the most changed, and all the partner columns."""
    n, m = before.shape[1], after.shape[1]
    # Rare flags that meet in one row correlate strongly, so the noise is taken from the rows.
    squares = np.square(np.hstack([before, after]))
    for start in range(0, len(owners), _BLOCK):
        block = slice(start, start + _BLOCK)
        was, now = before[block] @ before.T / n, after[block] @ after.T / m
        change = np.abs(now - was) * (owners[block, None] != owners)
        lines = np.flatnonzero(change.max(axis=1) > max(_LEAST_CHANGE, z * (1 / n + 1 / m) ** 0.5))
        variance = np.maximum(squares[start + lines] @ squares.T / (n + m), 1) * (1 / n + 1 / m)
        for line, limits in zip(lines, np.maximum(z * variance**0.5, _LEAST_CHANGE), strict=True):
            if len(others := np.flatnonzero(change[line] > limits)):
                most = others[change[line, others].argmax()]
                facts = map(float, (was[line, most], now[line, most], limits[most]))
                pair = ChangedPair(int(owners[start + line]), int(owners[most]), *facts)
                yield pair, owners[others]


def _changed_within(
    column: int, keys: Sequence[Array], sides: Sequence[Array], owners: Array, z: float
) -> Iterator[tuple[ChangedPair, Array]]:
    """As `_changed`, for each line's correlation between two rows of one category."""
    products = []
    for key, lines in zip(keys, sides, strict=True):
        order = np.argsort(key, kind="stable")
        pairs = order[: len(order) // 2 * 2].reshape(-1, 2)  # no row twice, so they are independent
        first, second = pairs[key[pairs[:, 0]] == key[pairs[:, 1]]].T
        if len(first) < _FEWEST_PAIRS:
            return
        products.append(lines[:, first] * lines[:, second])
    was, now = (side.mean(axis=1) for side in products)
    variance = np.maximum(np.square(np.hstack(products)).mean(axis=1), 1)
    noise = z * np.sqrt(variance * sum(1 / side.shape[1] for side in products))
    limits = np.maximum(noise, _LEAST_CHANGE)
    for line in np.flatnonzero((np.abs(now - was) > limits) & (owners != column)):
        ends, facts = (column, int(owners[line])), [float(v[line]) for v in (was, now, limits)]
        for one, other in (ends, ends[::-1]):
            yield ChangedPair(one, other, *facts), np.array([other])
