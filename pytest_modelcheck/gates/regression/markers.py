"""What an entry keeps so that its exam can be found in later data. No row can be read from it."""

from functools import cached_property

import numpy as np
import xxhash

from pytest_modelcheck.analysis.blame.digests import canonical
from pytest_modelcheck.baselines.entry import Period
from pytest_modelcheck.core.secrets import without_passwords
from pytest_modelcheck.data.spans import show_time
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import HeldOut
from pytest_modelcheck.evaluations.paired import first_run
from pytest_modelcheck.folds.folds import Folds
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import scramble
from pytest_modelcheck.tasks.dataset import Dataset

_MOST_PERIODS = 200
_WEIGHT_SUMS = 12


def label(value: object) -> str:
    """True, 1.0 and 1 are one class."""
    return str(int(value)) if isinstance(value, bool | float) else without_passwords(str(value))


def _digest(hashes: Array) -> str:
    """The same in any order."""
    return f"{int(hashes.sum(dtype=np.uint64)):016x}"[:12]


class Markers:
    def __init__(self, data: Dataset) -> None:
        self._data = data

    @cached_property
    def _y(self) -> Array:
        """A hash of each row's y."""
        task, truth = self._data.target.task, self._data.target.truth
        if task.single_label:
            names = (label(value).encode(errors="replace") for value in task.classes.tolist())
            by_row: Array = np.fromiter(map(xxhash.xxh3_64_intdigest, names), np.uint64)[truth]
            return by_row
        hashes = np.zeros(len(truth), np.uint64)
        for column in truth.reshape(len(truth), -1).T:
            hashes = scramble(hashes ^ canonical(column.astype(float)).view("<u8"))
        return hashes

    @property
    def ids(self) -> str:
        return "" if self._data.ids is None else _digest(self._data.row_keys)

    def labels(self, rows: Array | slice = slice(None)) -> str:
        return _digest(scramble(scramble(self._data.row_keys[rows]) ^ self._y[rows]))

    def dealt(self, folds: Folds, rows: Array | slice = slice(None)) -> str:
        """The folds hold positions among `rows`."""
        keys = scramble(self._data.row_keys[rows])
        sums = [
            keys[fold.test].sum(dtype=np.uint64, keepdims=True)
            ^ scramble(np.array([fold.train_size]))
            for fold in folds.folds
        ]
        return _digest(scramble(np.concatenate(sums) + np.arange(len(sums), dtype=np.uint64)))

    def weights(self, rows: Array | slice = slice(None)) -> list[float]:
        """A few sums with random signs, which lie about as far apart as two sets of weights do."""
        if self._data.weights is None:
            return []
        own, keys = self._data.weights[rows], scramble(self._data.row_keys[rows])
        own = own / own.sum() * len(own) ** 0.5 if own.any() else own
        signs = (1.0 - 2 * (keys >> np.uint64(bit) & np.uint64(1)) for bit in range(_WEIGHT_SUMS))
        return [round(float(own @ sign), 2) for sign in signs]

    def side(self, rows: Array) -> list[str]:
        """One side of a period."""
        assert self._data.times is not None
        if not len(rows):
            return []
        times, zone = self._data.times[rows], self._data.zone
        ends = (show_time(end, zone) for end in (times.min(), times.max()))
        return [*ends, str(len(rows)), _digest(self._y[rows])]

    def periods(self, evaluation: Evaluation) -> list[Period]:
        folds = first_run(evaluation).folds.folds
        if self._data.times is None or len(folds) > _MOST_PERIODS:
            return []
        fixed = isinstance(evaluation, HeldOut)
        return [
            Period(scored=self.side(fold.test), trained=[] if fixed else self.side(fold.train))
            for fold in folds
        ]
