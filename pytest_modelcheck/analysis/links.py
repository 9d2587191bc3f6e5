"""Finds columns that look as they did, but no longer move together as they did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from pytest_modelcheck.data.values import Column
from pytest_modelcheck.stats.arrays import Array

LEAST_CHANGE = 0.2
_MOST_ROWS, _FEWEST_ROWS = 20_000, 500
_MOST_PRODUCTS = 10**10
_MOST_CATEGORIES = 5
_BLOCK = 256


@dataclass(frozen=True)
class Link:
    """Two columns, by position, and their rank correlation on each side."""

    column: int
    partner: int
    was: float
    now: float
    limit: float


def sample(rows: int, width: int) -> Array:
    """The rows to correlate. The work grows with the square of the width, so they get fewer."""
    most = int(np.clip(_MOST_PRODUCTS // width**2, _FEWEST_ROWS, _MOST_ROWS))
    return np.random.default_rng(0).choice(rows, min(rows, most), replace=False)


def ranks(a: Column, b: Column, rows: Sequence[Array]) -> list[Array]:
    """For each side, the sampled ranks; for text, a line for each of the commonest categories."""
    sides = [side.values[kept] for side, kept in zip((a, b), rows, strict=True)]
    if a.kind == "text":
        sizes = np.bincount(a.known.astype(np.intp))
        common = np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]
        return [_standard(side == common[:, None]) for side in sides]
    return [_standard(_ranked(side)[None]) for side in sides]


def _ranked(values: Array) -> Array:
    """A missing value takes the middle rank, which leans neither way."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    missing = np.isnan(values)
    return np.where(missing, (~missing).sum() / 2, (np.cumsum(sizes) - sizes / 2)[codes])


def _standard(lines: Array) -> Array:
    centred = lines - lines.mean(axis=1, keepdims=True)
    spread = centred.std(axis=1, keepdims=True)
    return np.asarray(centred / np.where(spread > 0, spread, 1), np.float32)


def broken(columns: Sequence[Sequence[Array]], alpha: float) -> list[Link]:
    """The most changed link of each column that has at least as many changed as its partner."""
    if len(columns) < 2:
        return []
    owners = np.repeat(np.arange(len(columns)), [len(before) for before, _ in columns])
    before, after = (np.concatenate(side) for side in zip(*columns, strict=True))
    worst: dict[int, Link] = {}
    partners = np.zeros((len(columns), len(columns)), bool)
    for link, others in _changed(before, after, owners, alpha):
        partners[link.column, others] = True
        rival = worst.get(link.column, link)
        worst[link.column] = max(link, rival, key=lambda one: abs(one.now - one.was))
    counts = partners.sum(axis=1)
    return [link for link in worst.values() if counts[link.column] >= counts[link.partner]]


def _changed(
    before: Array, after: Array, owners: Array, alpha: float
) -> Iterator[tuple[Link, Array]]:
    """For each line with a changed link: the most changed, and all the columns at the other end."""
    n, m = before.shape[1], after.shape[1]
    z = stats.norm.isf(alpha / len(owners) / (len(owners) - 1))
    # Rare flags that meet in one row correlate strongly, so the noise is taken from the rows.
    squares = np.square(np.hstack([before, after]))
    for start in range(0, len(owners), _BLOCK):
        block = slice(start, start + _BLOCK)
        was, now = before[block] @ before.T / n, after[block] @ after.T / m
        change = np.abs(now - was) * (owners[block, None] != owners)
        lines = np.flatnonzero(change.max(axis=1) > max(LEAST_CHANGE, z * (1 / n + 1 / m) ** 0.5))
        variance = np.maximum(squares[start + lines] @ squares.T / (n + m), 1) * (1 / n + 1 / m)
        for line, limits in zip(lines, np.maximum(z * variance**0.5, LEAST_CHANGE), strict=True):
            if len(others := np.flatnonzero(change[line] > limits)):
                most = others[change[line, others].argmax()]
                facts = map(float, (was[line, most], now[line, most], limits[most]))
                yield Link(int(owners[start + line]), int(owners[most]), *facts), owners[others]
