"""Tells copied rows from rows that are equal by chance.

Equal rows are natural where the data is crowded, and there a row also has near neighbours: rows
that differ in one stretch of columns only. A copy in roomy data has a twin and no neighbours.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from pytest_modelcheck.stats.arrays import Array

_CHANCE = 0.005
"""A twin is put down to chance if the row's neighbours suggest at least this many."""


def equal_others(keys: Array) -> Array:
    """For each value, how many others equal it."""
    codes = pd.factorize(keys)[0]
    others: Array = np.bincount(codes)[codes] - 1
    return others


def twins(blocks: list[Array], target: Array) -> Array | None:
    """A number shared by each set of copies and -1 for other rows, or None if there are no copies.

    `blocks` holds each row's hash over each stretch of columns, and `target` its hash of y.
    """
    whole = sum(blocks, target)
    codes, distinct = pd.factorize(whole)
    if len(distinct) == len(whole):
        return None
    first = np.empty(len(distinct), np.intp)
    first[codes] = np.arange(len(codes))
    # Neighbouring stretches are also left out in pairs, since one category may span both.
    pairs = [a + b for a, b in pairwise(blocks)] if len(blocks) > 2 else []
    expected = np.zeros(len(distinct))
    for part in (*blocks, *pairs, target):
        alike = equal_others(part[first]) / max(len(distinct) - 1, 1)
        neighbours = equal_others(distinct - part[first])
        expected = np.maximum(expected, neighbours * np.maximum(alike, alike.mean()))
    copied = (np.bincount(codes) > 1) & (expected < _CHANCE)
    return np.where(copied[codes], codes, -1).astype(np.int32) if copied.any() else None
