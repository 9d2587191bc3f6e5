"""Splits the held-out rows into segments, by columns of X or by outside arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import columns, tables
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.stats.arrays import Array

_MOST_UNBINNED = 12
_MOST_CODES = 30
_QUANTILE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Segment:
    name: str
    key: str
    """Like the name, but a bin goes by its number: it stays when the data moves its edges."""
    among: Array
    """Positions in the evaluation's `rows`."""
    rows: int


@dataclass(frozen=True, eq=False)
class Family:
    """One way to split the held-out rows."""

    title: str
    codes: Array
    """The segment of each position in the evaluation's `rows`."""
    describe: Callable[[int], tuple[str, str]]
    repeats: float
    """How many times each row is held out."""
    min_rows: int

    def _sizes(self) -> Array:
        return np.rint(np.bincount(self.codes) / self.repeats).astype(int)

    def segments(self) -> Iterator[Segment]:
        """Those with enough rows to judge."""
        sizes, counts = self._sizes(), np.bincount(self.codes)
        if not (sizes >= self.min_rows).any():
            return
        small = self.codes.astype(np.min_scalar_type(len(sizes)))  # sorts in linear time
        order, ends = np.argsort(small, kind="stable"), np.cumsum(counts)
        for code in np.flatnonzero(sizes >= self.min_rows).tolist():
            among = order[ends[code] - counts[code] : ends[code]]
            yield Segment(*self.describe(code), among, int(sizes[code]))

    def too_small(self, most: int) -> tuple[list[str], int]:
        """The first few segments that are too small to judge, and their number."""
        sizes = self._sizes()
        codes = np.flatnonzero((np.bincount(self.codes) > 0) & (sizes < self.min_rows))
        return [f"{self.describe(code)[0]} ({sizes[code]})" for code in codes[:most]], len(codes)

    def crossed(self, other: Family) -> Family:
        width = int(other.codes.max()) + 1
        codes, pairs = pd.factorize(self.codes.astype(np.int64) * width + other.codes, sort=True)

        def describe(code: int) -> tuple[str, str]:
            ours, theirs = self.describe(pairs[code] // width), other.describe(pairs[code] % width)
            return f"{ours[0]} and {theirs[0]}", f"{ours[1]} and {theirs[1]}"

        return Family(
            f"{self.title} and {other.title}", codes, describe, self.repeats, self.min_rows
        )


def read_min_rows(min_rows: Any) -> int:
    if not isinstance(min_rows, int | np.integer) or min_rows < 1:
        raise GateUsageError(f"min_rows must be a whole number of 1 or more, not {min_rows!r}.")
    return int(min_rows)


def _family(evaluation: Evaluation, title: str, column: pd.Series, min_rows: int) -> Family:
    if column.dtype == object and (numbers := columns.numbers(column)) is not None:
        kind = pd.api.types.infer_dtype(column)
        if kind != "boolean":
            column = pd.Series(pd.to_datetime(numbers, unit="s") if "date" in kind else numbers)
    sample = column.iloc[:: len(column) // _QUANTILE_ROWS + 1].dropna()
    measured = column.dtype.kind in "iufmM" and sample.nunique() > _MOST_UNBINNED
    if measured and column.dtype.kind in "iu" and sample.nunique() <= _MOST_CODES:
        measured = column.value_counts().min() < min_rows  # codes, if each can stand alone
    if measured:
        # Taken from the values themselves, so that they keep their type.
        edges = pd.Index(sample.quantile([0.25, 0.5, 0.75], interpolation="higher")).unique()
        lowest: Any = sample.min()
        edges = [edge for edge in edges if edge > lowest] or [sample[sample > lowest].min()]
        codes = np.zeros(len(column), np.int8)
        for edge in edges:
            codes += (column >= edge).to_numpy(bool, na_value=False)
        codes[column.isna().to_numpy()] = missing = len(edges) + 1
        texts = [_text(edge) for edge in edges]
    else:
        codes, values = columns.categories(column)
        missing = len(values)
        codes[codes < 0] = missing

    def describe(code: int) -> tuple[str, str]:
        if code == missing:
            return (f"{title} is missing",) * 2
        if not measured:
            value = values[code : code + 1].tolist()[0]
            return (f"{title} = {repr(value) if isinstance(value, str) else value}",) * 2
        if code in (0, len(texts)):
            name = f"{title} >= {texts[-1]}" if code else f"{title} < {texts[0]}"
        else:
            name = f"{texts[code - 1]} <= {title} < {texts[code]}"
        return name, f"{title} is in bin {code + 1} of {len(texts) + 1}"

    repeats = len(evaluation.rows) / evaluation.tested
    return Family(title, codes[evaluation.rows], describe, repeats, min_rows)


def _text(edge: Any) -> str:
    if isinstance(edge, float | np.floating):
        return f"{edge:.4g}" if abs(float(edge)) < 1e4 else f"{edge:.0f}"
    return str(edge).removesuffix(" 00:00:00")


def _frame(evaluation: Evaluation) -> pd.DataFrame | None:
    evaluation.data.check_unchanged()
    return None if evaluation.data.X is None else columns.to_pandas(evaluation.data.X)


def every_column(evaluation: Evaluation, min_rows: int) -> Iterator[Family]:
    if (frame := _frame(evaluation)) is None:
        raise GateUsageError('by="auto" needs X as a table. Pass the segments as an array instead.')
    for label, column in frame.items():
        yield _family(evaluation, columns.title(label), column, min_rows)


def named(evaluation: Evaluation, by: Any, min_rows: int) -> list[Family]:
    """A family for each column or array, and for several, one more for their combination."""
    data = evaluation.data
    if isinstance(by, str | int | np.integer):
        by = [by]
    if isinstance(by, list | tuple | pd.Index) and len(by) != len(data):
        frame = _frame(evaluation)
        found = {columns.title(label): columns.pick(frame, label, "by") for label in by}
    else:
        arrays = by if isinstance(by, Mapping) else {"": by}
        found = {}
        for title, values in arrays.items():
            tables.check_aligned(
                X=data.X, y=data.target.truth if data.y_like is None else data.y_like, by=values
            )
            table = columns.to_pandas(values)
            if table is None:
                raise GateUsageError("by must be column names, or values with one for each row.")
            for label, column in table.items():
                unnamed = "segment" if table.shape[1] == 1 else columns.title(label)
                found[str(title) or (label if isinstance(label, str) and label else unnamed)] = (
                    column
                )
    if not found:
        raise GateUsageError('by is empty. Pass column names, an array, or "auto".')
    families = [_family(evaluation, title, column, min_rows) for title, column in found.items()]
    combined = families[0]
    for family in families[1:]:
        combined = combined.crossed(family)
    return families if len(families) == 1 else [*families, combined]
