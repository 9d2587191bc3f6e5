"""Digests of whole columns, which are the same for the same values in any container or type."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.analysis.segments import Family
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import columns, values
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

PACKED_BYTES = 3
_SEGMENT_DIGESTS = 256**PACKED_BYTES
_FEWEST_TURNS = 10


@dataclass(frozen=True)
class ColumnDigest:
    label: Any
    digest: str
    shuffled: bool
    """Its values go up and down, so other rows, or another order, would have changed them."""
    rare: bool
    """Few rows have a value but zero, as in a one-hot column that is named after one person."""


def short(*parts: bytes | str) -> str:
    found = hashlib.sha256()
    for part in parts:
        found.update(part if isinstance(part, bytes) else part.encode(errors="backslashreplace"))
        found.update(b"\0")
    return found.hexdigest()[:8]


def table(data: Dataset) -> pd.DataFrame | None:
    """X, if it has columns and is still what the model was given."""
    with suppress(GateUsageError):
        data.check_unchanged()
        return None if data.X is None else columns.to_pandas(data.X)
    return None


def of_columns(data: Dataset, order: Array) -> list[ColumnDigest]:
    frame = table(data)
    return [] if frame is None else [_of_column(label, c, order) for label, c in frame.items()]


def of_array(array: Array, order: Array) -> ColumnDigest:
    return _of_column("", pd.Series(array[order].ravel()), slice(None))


def of_rows(frame: pd.DataFrame, order: Array) -> Array:
    """A number for each row, from its values and its place in the order. It is never stored."""
    total = of_cells(frame)
    total[order] += np.arange(len(frame), dtype=np.uint64)
    mixed: Array = pd.util.hash_array(total) % np.uint64(_SEGMENT_DIGESTS)
    return mixed


def of_cells(frame: pd.DataFrame) -> Array:
    """A number for each row, from its values alone."""
    total = np.zeros(len(frame), np.uint64)
    for label, source in frame.items():
        column = values.read(source)
        if column.kind == "text":
            texts = [int(short(text), 16) for text in column.labels]
            cells = np.array([*texts, 0], np.uint64)[
                np.nan_to_num(column.values, nan=-1).astype(int)
            ]
        else:
            cells = canonical(column.values).view("<u8")
        total += pd.util.hash_array(cells ^ np.uint64(int(short(str(label)), 16)))
    return total


def of_segments(family: Family, rows: Array, hashes: Array) -> list[bytes]:
    """One digest of all the values in each judged segment. `rows` are the evaluation's."""
    different, once = np.unique(rows, return_index=True)
    sums = np.bincount(family.codes[once], hashes[different].astype(float))[family.judged]
    return [(int(total) % _SEGMENT_DIGESTS).to_bytes(PACKED_BYTES) for total in sums]


def canonical(numbers: Array) -> Array:
    """Fractions count to single precision. Zero and NaN each have several bit patterns."""
    numbers = np.where(numbers == np.floor(numbers), numbers, values.rounded(numbers, np.float32))
    return np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype("<f8")


def _of_column(label: Any, source: pd.Series, order: Array | slice) -> ColumnDigest:
    column = values.read(source)
    numbers, texts = column.values[order], []
    if column.kind == "text":
        codes, seen = pd.factorize(numbers)
        numbers, texts = np.where(codes < 0, np.nan, codes), column.labels[seen.astype(int)]
    numbers = canonical(numbers)
    turns = (
        np.count_nonzero(numbers[1:] > numbers[:-1]),
        np.count_nonzero(numbers[1:] < numbers[:-1]),
    )
    return ColumnDigest(
        label,
        short(numbers.tobytes(), "\0".join(texts)),
        bool(min(turns) >= _FEWEST_TURNS),
        column.kind == "number" and int(np.count_nonzero(column.known)) < values.FEWEST_NAMED,
    )
