"""The default splitter, and the seeded holdout."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.metadata_routing import MetadataRequest

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import tables
from pytest_modelcheck.data.labels import factorize, plain, whole_numbers
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import deal, interleave
from pytest_modelcheck.tasks.dataset import read_groups

_FEW_VALUES = 20


class StableFolds(BaseCrossValidator):  # type: ignore[misc]
    """Stratified, shuffled folds in which old rows stay put when new ones are appended.

    Each class's rows, or whole groups if `groups` is given, are dealt out in shuffled blocks of
    `n_splits`. The folds ignore X, and are the same on every version of every library.

    >>> folds = StableFolds(2).split([0] * 4, ["a", "a", "b", "b"])
    >>> [len(test) for train, test in folds]
    [2, 2]
    """

    def __init__(self, n_splits: int = 10, random_state: int = 0) -> None:
        if not isinstance(n_splits, int | np.integer) or n_splits < 2:
            raise GateUsageError(f"n_splits must be a whole number of 2 or more, not {n_splits!r}.")
        if not isinstance(random_state, int | np.integer) or not 0 <= random_state < 2**63:
            raise GateUsageError(f"random_state must be a whole number, not {random_state!r}.")
        self.n_splits: int = int(n_splits)
        self.random_state: int = int(random_state)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test rows of each fold."""
        tables.check_aligned(X=X, y=y, groups=groups)
        rows = tables.length(y if X is None else X) or 0
        dealt = assign(strata(y, rows, self.n_splits), read_groups(groups), self)
        for fold in range(self.n_splits):
            yield np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)

    def get_metadata_routing(self) -> Any:
        return requests_groups(self)


def requests_groups(splitter: Any) -> Any:
    request = MetadataRequest(owner=type(splitter).__name__)
    request.split.add_request(param="groups", alias=True)
    return request


def strata(y: Any, rows: int, per_class: int) -> Array:
    """Each row's value, numbered by first appearance; all zero if y has too many to share out."""
    if y is not None:
        values = plain(y, "y")
        if values.ndim == 1 and whole_numbers(values):
            codes, distinct = factorize(values, "y")
            size, kind = len(distinct), values.dtype.kind
            few = size <= _FEW_VALUES or kind not in "iuf" or (kind != "f" and size**2 < rows)
            if few or rows >= per_class * size:
                return codes
    return np.zeros(rows, np.intp)


def _unit_strata(classes: Array, groups: Array | None) -> Array:
    """A group counts as the class of its first row, which appending rows cannot change."""
    if groups is None:
        return classes
    return factorize(classes[np.unique(groups, return_index=True)[1]], "y")[0]


def assign(classes: Array, groups: Array | None, folds: StableFolds) -> Array:
    """The fold of each row."""
    units = _unit_strata(classes, groups)
    if len(units) < folds.n_splits:
        what = count(len(units), "row" if groups is None else "group")
        raise GateUsageError(f"{what} cannot fill {folds.n_splits} folds. Use fewer folds.")
    dealt = deal(units, folds.n_splits, folds.random_state)
    return dealt if groups is None else dealt[groups]


def shuffled(classes: Array, groups: Array | None, seed: int) -> tuple[Array, Array]:
    """The rows in a stratified shuffle with groups kept together, and where it may be cut."""
    order = interleave(_unit_strata(classes, groups), seed)
    if groups is None:
        return order, np.arange(1, len(order) + 1)
    turn = np.argsort(order)
    return np.argsort(turn[groups], kind="stable"), np.cumsum(np.bincount(groups)[order])


def holdout(
    classes: Array, groups: Array | None, shares: Sequence[float], seed: int
) -> list[Array]:
    """The rows of a stratified part for each share, and then the rest."""
    order, cuts = shuffled(classes, groups, seed)
    ends: list[int] = []
    for share in shares:
        start = ends[-1] if ends else 0
        open_cuts = cuts[:-1][cuts[:-1] > start]
        if not len(open_cuts):
            what = count(len(cuts), "row" if groups is None else "group")
            raise GateUsageError(f"Holding out {sum(shares):g} of {what} leaves none to train on.")
        wanted = start + math.ceil(round(share * len(order), 6))
        ends.append(int(open_cuts[np.abs(open_cuts - wanted).argmin()]))
    return [np.sort(part) for part in np.split(order, ends)]
