"""Small fits that try a model out, and are no part of any evaluation."""

from __future__ import annotations

from typing import Any

import numpy as np

from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting import seeds
from pytest_modelcheck.fitting.isolation import isolated
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import interleave
from pytest_modelcheck.tasks.dataset import Dataset

MOST_ROWS = 2000


def halves(data: Dataset) -> tuple[Array, Array]:
    """Two halves of the rows, each in a random order and with every class."""
    order = interleave(data.strata(np.arange(len(data)))[0], 0)
    return order[: len(order) // 2], order[len(order) // 2 :]


def fitted_on(model: Any, X: Any, data: Dataset, rows: Array, *, shuffled: bool = False) -> Any:
    """A copy fitted on these rows; with `shuffled`, on labels that say nothing about them."""
    copy = seeds.seeded_copy(model, 0)
    labelled = np.random.default_rng(0).permutation(rows) if shuffled else rows
    with isolated(0, []):
        copy.fit(tables.take(X, rows), data.y(labelled) if data.target.task.supervised else None)
    return copy
