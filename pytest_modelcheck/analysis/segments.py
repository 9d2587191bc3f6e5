"""Splits the held-out rows into segments, by columns of X or by outside arrays."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import columns, tables, values
from pytest_modelcheck.data.values import FEWEST_NAMED, Column
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.stats.arrays import Array

_MOST_UNBINNED = 12
_FEW_CODES = 30
_MOST_CODES = 1000
_QUANTILE_ROWS = 100_000


class Names(NamedTuple):
    name: str
    key: str
    """Like the name, but a bin goes by its number: it stays when the data moves its edges."""
    plain_key: str
    """Like the key, but the same for a value in any type: 1 and 1.0, or a date and its text."""


@dataclass(frozen=True, eq=False)
class Segment:
    key: str
    plain_key: str
    among: Array
    """Positions in the evaluation's `rows`."""
    rows: int
    """How many different rows it has, leaving out those of weight zero."""


@dataclass(frozen=True, eq=False)
class Family:
    """One way to split the held-out rows."""

    title: str
    codes: Array
    """The segment of each position in the evaluation's `rows`."""
    describe: Callable[[int], Names]
    repeats: float
    """How many times each row is held out."""
    min_rows: int
    counted: Array | None = None
    """Which positions have any weight."""
    finer: Family | None = None
    """For bins of what may as well be codes, the split with one segment for each value."""

    @cached_property
    def sizes(self) -> Array:
        """The different rows of each segment, leaving out those of weight zero."""
        return np.rint(np.bincount(self.codes, self.counted) / self.repeats).astype(int)

    def names(self, code: int) -> Names:
        names = self.describe(code)
        if self.sizes[code] > 1:
            return names
        row = int((self.codes == code).argmax())  # its value may be a person's
        return names._replace(name=f"{self.title} is that of held-out row {row}")

    def positions(self, codes: Array) -> Iterator[Array]:
        """Those of each of these segments, in the evaluation's `rows`."""
        if not len(codes):
            return
        counts = np.bincount(self.codes)
        small = self.codes.astype(np.min_scalar_type(len(counts)))  # sorts in linear time
        order, ends = np.argsort(small, kind="stable"), np.cumsum(counts)
        for code in codes.tolist():
            yield order[ends[code] - counts[code] : ends[code]]

    @property
    def judged(self) -> Array:
        """The segments with enough rows to judge."""
        return np.flatnonzero(self.sizes >= self.min_rows)

    def segments(self) -> Iterator[Segment]:
        for code, among in zip(self.judged.tolist(), self.positions(self.judged), strict=True):
            names = self.describe(code)
            yield Segment(names.key, names.plain_key, among, int(self.sizes[code]))

    def keys(self, most: int) -> set[str]:
        """Both keys of each of the largest segments."""
        codes = np.argsort(-self.sizes, kind="stable")[:most]
        described = (self.describe(code) for code in codes[self.sizes[codes] > 0].tolist())
        return {key for names in described for key in (names.key, names.plain_key)}

    def too_small(self, most: int) -> tuple[list[str], int]:
        """The first few segments that are too small to judge yet may be named, and how many are."""
        sizes = self.sizes
        codes = np.flatnonzero((sizes > 0) & (sizes < self.min_rows))
        shown = codes[sizes[codes] >= FEWEST_NAMED][:most]
        return [f"{self.describe(code).name} ({sizes[code]})" for code in shown], len(codes)

    def crossed(self, other: Family) -> Family:
        width = int(other.codes.max()) + 1
        codes, pairs = pd.factorize(self.codes.astype(np.int64) * width + other.codes, sort=True)

        def describe(code: int) -> Names:
            ours, theirs = self.describe(pairs[code] // width), other.describe(pairs[code] % width)
            return Names(*map(" and ".join, zip(ours, theirs, strict=True)))

        title = f"{self.title} and {other.title}"
        return replace(self, title=title, codes=codes, describe=describe, finer=None)


def with_finer(families: Iterable[Family]) -> Iterator[Family]:
    """Each family, and after it the finer one that it may have."""
    return (split for family in families for split in (family, family.finer) if split)


def read_min_rows(min_rows: Any) -> int:
    if not isinstance(min_rows, int | np.integer) or min_rows < 1:
        raise GateUsageError(f"min_rows must be a whole number of 1 or more, not {min_rows!r}.")
    return int(min_rows)


def _family(
    evaluation: Evaluation,
    title: str,
    source: pd.Series,
    min_rows: int,
    known: Set[str] = frozenset(),
) -> Family:
    column, rows, data = values.read(source), evaluation.rows, evaluation.data
    counted = None if data.weights is None else data.counted

    def family(codes: Array, describe: Callable[[int], Names]) -> Family:
        repeats = len(rows) / evaluation.tested
        among = None if counted is None else counted[rows]
        return Family(title, codes[rows], describe, repeats, min_rows, among)

    numbers = column.values if counted is None else column.values[counted]
    sample = numbers[:: len(numbers) // _QUANTILE_ROWS + 1]
    sample = sample[~np.isnan(sample)]
    if column.kind == "text" or (distinct := len(pd.unique(sample))) <= _MOST_UNBINNED:
        return family(*_by_value(title, column))
    for split in (_by_quartile(title, column, sample), _by_value(title, column)) if known else ():
        if (found := family(*split)).keys(_MOST_CODES) & known - {f"{title} is missing"}:
            return found
    declared, whole, finer = isinstance(source.dtype, pd.CategoricalDtype), column.whole, None
    if declared or distinct <= (_MOST_CODES if whole else _FEW_CODES):
        sizes = pd.Series(numbers).value_counts().to_numpy()
        enough = sizes >= min_rows
        if (whole and distinct <= _FEW_CODES and enough.all()) or (
            declared and sizes[enough].sum() > sizes.sum() / 2
        ):
            return family(*_by_value(title, column))
        # A measurement thins out towards its ends, and codes do not.
        if (whole or column.kind == "time") and enough.mean() >= 0.9:
            finer = family(*_by_value(title, column))
    return replace(family(*_by_quartile(title, column, sample)), finer=finer)


def _by_value(title: str, column: Column) -> tuple[Array, Callable[[int], Names]]:
    codes = column.codes()
    codes = np.where(codes < 0, missing := codes.max() + 1, codes)
    first = np.empty(missing + 1, np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]

    def describe(code: int) -> Names:
        row = int(first[code])
        name = f"{title} is missing" if code == missing else f"{title} = {column.show(row)}"
        stored = _as_stored(column, row)
        return Names(name, name if stored is None else f"{title} = {stored}", name)

    return codes, describe


def _as_stored(column: Column, row: int) -> str | None:
    """A value as the keys in baseline files spell it, which depends on the column's type."""
    cell, value = column.source.array[row], column.values[row]
    if isinstance(cell, str):
        return repr(str(cell))
    if np.isnan(value):
        return None
    if not isinstance(cell, Hashable):
        return repr(repr(cell))
    if column.source.dtype != object or column.flags or column.kind == "text":
        return str(cell.item() if isinstance(cell, np.number) else cell)
    if column.kind == "time":
        return str(np.datetime64(int(value), "us").item())
    return str(value / 1e6 if column.kind == "duration" else value)


def _by_quartile(title: str, column: Column, sample: Array) -> tuple[Array, Callable[[int], Names]]:
    edges, lowest = np.unique(np.quantile(sample, [0.25, 0.5, 0.75], method="higher")), sample.min()
    edges = (
        edges[edges > lowest] if edges[-1] > lowest else sample[sample > lowest].min(keepdims=True)
    )
    codes = np.zeros(len(column), np.int8)
    for edge in edges:
        codes += column.values >= edge
    codes[column.missing] = len(edges) + 1
    if column.kind == "number":
        texts = _edge_texts(edges.tolist(), np.unique([lowest, *edges, sample.max()]))
    else:
        texts = [column.show(int((column.values == edge).argmax())) for edge in edges]
    names = [
        f"{title} < {texts[0]}",
        *(f"{low} <= {title} < {high}" for low, high in pairwise(texts)),
        f"{title} >= {texts[-1]}",
    ]

    def describe(code: int) -> Names:
        if code == len(names):
            return Names(*[f"{title} is missing"] * 3)
        key = f"{title} is in bin {code + 1} of {len(names)}"
        return Names(names[code], key, key)

    return codes, describe


def _edge_texts(edges: list[float], marks: Array) -> list[str]:
    """The edges with four digits, or as many more as keep each clear of the other marks."""

    def text(edge: float) -> str:
        tolerance = np.abs(marks[marks != edge] - edge).min() / 10
        options = (f"{edge:.{digits}g}" for digits in range(4, 18))
        if abs(edge) >= 1e4:
            options = (f"{edge:.{decimals}f}" for decimals in range(14))
        return next(
            (option for option in options if abs(float(option) - edge) <= tolerance), str(edge)
        )

    return [text(edge) for edge in edges]


def _frame(evaluation: Evaluation, table: Any) -> pd.DataFrame | None:
    evaluation.data.check_unchanged()
    return None if table is None else columns.to_pandas(table)


def _splits_a_group(evaluation: Evaluation, family: Family) -> bool:
    """Whether it cuts through groups that can only be scored whole."""
    if not evaluation.task.needs_groups or evaluation.data.groups is None:
        return False
    groups = evaluation.data.groups[evaluation.rows]
    split = family.finer or family
    own = np.empty(int(groups.max()) + 1, split.codes.dtype)
    own[groups] = split.codes
    return bool((own[groups] != split.codes).any())


def every_column(evaluation: Evaluation, min_rows: int) -> Iterator[Family]:
    if (frame := _frame(evaluation, evaluation.data.X)) is None:
        raise GateUsageError('by="auto" needs X as a table. Pass the segments as an array instead.')
    for label, column in frame.items():
        family = _family(evaluation, columns.title(label), column, min_rows)
        if not _splits_a_group(evaluation, family):
            yield family


def named(
    evaluation: Evaluation, by: Any, min_rows: int, known: Collection[str] = ()
) -> list[Family]:
    """A family for each column or array, and for several, one more for their combination.

    A column that could be cut into bins or into codes is cut as the keys in `known` have it.
    """
    found = _columns_of(evaluation, by)
    if not found:
        raise GateUsageError('by is empty. Pass column names, an array, or "auto".')
    families = [
        _family(evaluation, title, column, min_rows, set(known)) for title, column in found.items()
    ]
    if parted := [family.title for family in families if _splits_a_group(evaluation, family)]:
        raise evaluation.task.refuse(
            f"Cutting queries apart by {parted[0]}",
            "Segment by something that is the same for all rows of a query.",
        )
    return families if len(families) == 1 else [*families, reduce(Family.crossed, families)]


def _columns_of(evaluation: Evaluation, by: Any) -> dict[str, pd.Series]:
    """The columns that `by` names or holds, by title."""
    data, found = evaluation.data, {}
    if isinstance(by, str | int | np.integer) or (
        isinstance(by, list | tuple | pd.Index) and len(by) != len(data)
    ):
        frame = _frame(evaluation, data.table)
        for label in columns.listed(by, frame):
            position = columns.find(frame, label, "by")
            assert frame is not None
            found[columns.title(label)] = frame.iloc[:, position]
        return found
    y = data.target.truth if data.given_y is None else data.given_y
    for title, given in (by if isinstance(by, Mapping) else {"": by}).items():
        tables.check_aligned(X=data.X, y=y, by=given)
        if (table := columns.to_pandas(given)) is None:
            raise GateUsageError("by must be column names, or values with one for each row.")
        for label, column in table.items():
            unnamed = "segment" if table.shape[1] == 1 else columns.title(label)
            found[str(title) or (label if isinstance(label, str) and label else unnamed)] = column
    return found


def on_rows(evaluation: Evaluation, by: Any, rows: Array) -> dict[str, pd.Series]:
    """What stands for `by` in an evaluation of only these rows."""
    labels = pd.RangeIndex(-len(rows), 0)  # which no table has in another order
    found = _columns_of(evaluation, by)
    return {title: column.iloc[rows].set_axis(labels) for title, column in found.items()}
