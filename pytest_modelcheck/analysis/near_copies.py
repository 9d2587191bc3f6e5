"""Finds held-out rows that differ from a training row only by a little jitter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from pytest_modelcheck.data import values
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.safeguards import copies
from pytest_modelcheck.stats import near_copies
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.tasks.dataset import Dataset

_MOST_ASKED = 3000
_CLUMPING = 1.5
"""Real rows come in clumps, so chance makes more close pairs than it would in an even cloud."""


@dataclass(frozen=True)
class NearCopies:
    pairs: Array
    """Rows of (held-out row, training row that it nearly copies)."""
    asked: int
    """How many held-out rows were examined."""
    by_chance: float
    """How many pairs chance rarely exceeds."""

    @property
    def share(self) -> float:
        return max(len(self.pairs) - self.by_chance, 0) / self.asked


def find(data: Dataset, train: Dataset | None, folds: Folds) -> NearCopies | None:
    """Across the folds, or else against `train`. None if X has no dense numbers to compare."""
    if train is None:
        return _search([data], folds.folds)
    split = Fold(0, np.arange(len(data)), len(data) + len(train))
    if found := _search([data, train], [split]):
        found.pairs[:, 1] -= len(data)
    return found


def _search(sets: Sequence[Dataset], folds: Sequence[Fold]) -> NearCopies | None:
    """The folds number the rows of each set in turn."""
    measures, cells = _columns(sets)
    counted = copies.counted(sets)
    held_out = np.zeros(len(counted), bool)
    for fold in folds:
        held_out[fold.test] = True
    if not measures or not len(asked := np.flatnonzero(held_out & counted)):
        return None
    if len(asked) > _MOST_ASKED:
        asked = np.sort(np.random.default_rng(0).choice(asked, _MOST_ASKED, replace=False))
    # The target comes last, since alone it is nothing to compare.
    truth = np.concatenate([data.target.truth for data in sets]).reshape(len(counted), -1)
    measures += list(truth.T.astype(float))
    places = near_copies.points(measures, cells)
    # A tree is slow among many equal points. Each is searched once, and stands for its first row.
    rows = np.flatnonzero(counted)
    keys = places[rows] @ np.random.default_rng(0).random(int(places.shape[1]))
    rows = rows[~pd.Index(keys).duplicated()]
    pairs, ratios = near_copies.close_pairs(places[rows], np.flatnonzero(np.isin(rows, asked)))
    pairs = rows[pairs]
    ratios = np.maximum(ratios, near_copies.rank_gaps(measures, pairs))
    kept = _across(pairs, folds) & (ratios < 2)
    first = np.flatnonzero(kept)[np.unique(pairs[kept, 0], return_index=True)[1]]
    close = ratios[first] < 1
    farther = int((~close).sum())
    by_chance = _CLUMPING * farther + 3 * math.sqrt(2 * farther + 1)
    return NearCopies(pairs[first[close]], len(asked), by_chance)


def _columns(sets: Sequence[Dataset]) -> tuple[list[Array], Array]:
    """The columns of numbers and times, and a number shared by the rows whose text is the same."""
    found = copies.comparable(sets)
    measures, cells = [], np.zeros(sum(map(len, sets)), np.uint64)
    if found and not sparse.issparse(found[0]):
        for sources in zip(*(X.items() for X in found), strict=True):
            sides = [values.read(source) for _, source in sources]
            if any(side.kind == "text" for side in sides):
                cells = scramble(cells ^ copies.cells(sides))
            elif len(sides) == 1:
                measures.append(sides[0].values)
            else:
                measures.append(np.concatenate([s.values for s in values.on_one_scale(*sides)]))
    return measures, pd.factorize(cells)[0]


def _across(pairs: Array, folds: Sequence[Fold]) -> Array:
    """Which pairs have their first row held out, and their second in training, in some fold."""
    across = np.zeros(len(pairs), bool)
    for fold in folds:
        if (tested := np.isin(pairs[:, 0], fold.test)).any():
            across |= tested & np.isin(pairs[:, 1], fold.train)
    return across
