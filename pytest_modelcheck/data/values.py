"""Reads the values of one column into one form, however they were stored."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from pytest_modelcheck.stats.arrays import Array

type Kind = Literal["number", "time", "duration", "text"]

FEWEST_NAMED = 5
"""A value in fewer rows than this may be one person's, so results count it and never show it."""

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)")
_DURATION = re.compile(r"-?\d+ days( \+?\d\d:|$)")
_FLAGS = {"false": 0.0, "true": 1.0}
HEAD_ROWS = 200
"""So many rows tell most columns from ids."""


@dataclass(frozen=True, eq=False)
class Column:
    kind: Kind
    values: Array
    """Floats, with NaN where missing. Times and durations are in microseconds, times since 1970 in
    UTC, and text is a position in `labels`."""
    source: pd.Series
    labels: Array = field(default_factory=lambda: np.empty(0, object))
    precision: np.dtype[Any] = field(default_factory=lambda: np.dtype(np.float64))
    """The type of float that the numbers were rounded to."""
    flags: bool = False
    """The numbers stand for False and True."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def missing(self) -> Array:
        gaps: Array = np.isnan(self.values)
        return gaps

    @property
    def known(self) -> Array:
        """The values that are not missing."""
        return self.values[~gaps] if (gaps := self.missing).any() else self.values

    @property
    def whole(self) -> bool:
        """Whether it holds whole numbers only."""
        parts = self.values[:HEAD_ROWS], self.values
        return self.kind == "number" and not any((part > np.floor(part)).any() for part in parts)

    @property
    def order(self) -> Array | None:
        """Numbers that sort as the values do; None for text with no declared order."""
        if getattr(self.source.dtype, "ordered", False):
            return np.where(self.missing, np.nan, np.asarray(self.source.cat.codes, float))
        return None if self.kind == "text" else self.values

    def codes(self) -> Array:
        """Each value's number in order of first appearance, or -1 where it is missing."""
        # Floats cannot tell neighbouring integers apart beyond 2**53.
        exact = self.source if self.source.dtype.kind in "iu" else self.values
        codes: Array = pd.factorize(exact)[0]
        return codes

    def show(self, row: int) -> str:
        """The value in this row, as messages write it."""
        value = self.values[row]
        if self.kind == "text":
            return repr(self.labels[int(value)])
        if self.kind == "time":
            moment = str(np.datetime64(int(value), "us")).replace("T", " ")
            return moment.removesuffix(".000000").removesuffix(" 00:00:00")
        if self.kind == "duration":
            return str(int(value) * _MICROSECOND)
        if self.flags:
            return str(bool(value))
        if self.source.dtype.kind in "iu":
            return str(self.source.iloc[row])
        return str(self.precision.type(value + 0.0)).removesuffix(".0")

    def show_value(self, value: float) -> str:
        """One of `values`, as messages write it."""
        return self.show(int((self.values == value).argmax()))

    def is_id(self) -> bool:
        """All different, and either single words or whole numbers packed too closely for chance."""
        known = self.known
        if not self.starts_like_id():
            return False
        if self.kind == "number" and not (self.whole and np.ptp(known) < len(known) ** 2 / 20):
            return False
        return len(pd.unique(known)) == len(known)

    def starts_like_id(self) -> bool:
        head = self.values[:HEAD_ROWS]
        head = head[~np.isnan(head)]
        if len(head) < 20 or len(pd.unique(head)) < len(head):
            return False
        if self.kind == "text":
            return not any(" " in label for label in self.labels[head.astype(int)])
        return self.kind == "number" and bool((head == np.rint(head)).all())


def read(source: pd.Series) -> Column:
    dtype = source.dtype
    if dtype.kind in "biuf":
        stored = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
        return Column(
            "number",
            source.to_numpy(np.float64, na_value=np.nan),
            source,
            precision=stored if stored.kind == "f" and stored.itemsize < 8 else np.dtype(float),
            flags=dtype.kind == "b",
        )
    if dtype.kind in "mM" and dtype.type is not date:  # Arrow's dates are read as objects
        unit = f"{dtype.kind}8[us]"
        ticks = source.to_numpy(unit, na_value=np.array("NaT", unit)[()])
        values = np.where(np.isnat(ticks), np.nan, ticks.view(np.int64))
        return Column("time" if dtype.kind == "M" else "duration", values, source)
    if isinstance(dtype, pd.CategoricalDtype):
        used = source.cat.remove_unused_categories().cat
        codes, distinct = used.codes.to_numpy(), read(pd.Series(used.categories))
    else:
        # Python calls the two 02:00s of the night the clocks go back equal. Their text is not.
        dated = dtype.kind == "O" and pd.api.types.infer_dtype(source) == "datetime"
        try:
            codes, cells = pd.factorize(source.map(str, na_action="ignore") if dated else source)
        except TypeError, NotImplementedError:  # lists and the like, in pandas and in Arrow
            texts = [None if _blank(cell) else str(_plain(cell)) for cell in source.tolist()]
            codes, cells = pd.factorize(np.array(texts, object))
        distinct = _read_cells(cells.tolist(), source)
    return replace(distinct, values=np.append(distinct.values, np.nan)[codes], source=source)


def read_as_time(source: pd.Series) -> Column:
    """As `read`, but periods, and months such as 2026-03, are times too."""
    column = read(source.dt.start_time if isinstance(source.dtype, pd.PeriodDtype) else source)
    if column.order is None:
        with suppress(TypeError, ValueError):
            return read(pd.to_datetime(source, format="ISO8601", utc=True))
    return column


def _read_cells(cells: list[Any], source: pd.Series) -> Column:
    """Distinct Python objects, as the first kind that fits them all."""
    readers: dict[Kind, Callable[[Any], float]] = {
        "number": _number,
        "time": _time,
        "duration": _duration,
    }
    for kind, reader in readers.items():
        with suppress(ValueError, OverflowError):
            values = np.array([np.nan if cell == "" else reader(cell) for cell in cells], float)
            if kind != "number":
                return Column(kind, values, source)
            types = set(map(type, cells))
            narrow = [t for t in (np.float16, np.float32) if t in types]
            precision, flags = np.dtype((*narrow, np.float64)[0]), types <= {bool, np.bool_, str}
            return Column(kind, values, source, precision=precision, flags=flags)
    texts = np.array([(c if type(c) is str else str(_plain(c))) or None for c in cells], object)
    codes, labels = pd.factorize(texts)
    return Column("text", np.where(codes < 0, np.nan, codes), source, labels)


def _number(cell: Any) -> float:
    if isinstance(cell, str) and cell.lower() in _FLAGS:
        return _FLAGS[cell.lower()]
    if isinstance(cell, Real | Decimal | np.bool_) and not isinstance(cell, np.timedelta64):
        return float(cell)
    raise ValueError


def _time(cell: Any) -> float:
    if isinstance(cell, date | np.datetime64):
        cell = str(cell)
    if not (isinstance(cell, str) and _ISO_DATE.match(cell)):
        raise ValueError
    moment = datetime.fromisoformat(cell)
    return (moment - (_EPOCH.replace(tzinfo=UTC) if moment.tzinfo else _EPOCH)) // _MICROSECOND


def _duration(cell: Any) -> float:
    if isinstance(cell, np.timedelta64) or (isinstance(cell, str) and _DURATION.match(cell)):
        cell = pd.Timedelta(cell)
    if not isinstance(cell, timedelta):
        raise ValueError
    return cell // _MICROSECOND


def _blank(cell: Any) -> bool:
    return bool(pd.api.types.is_scalar(cell) and pd.isna(cell))


def _plain(cell: Any) -> Any:
    """A cell in built-in types, so that equal cells have the same text."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if isinstance(cell, list | tuple):
        return [_plain(item) for item in cell]
    if isinstance(cell, set | frozenset):
        return sorted(map(_plain, cell), key=str)
    if isinstance(cell, dict):
        return {key: _plain(cell[key]) for key in sorted(cell, key=str)}
    if isinstance(cell, float):
        return None if np.isnan(cell) else int(cell) if cell.is_integer() else cell
    return cell


def rounded(values: Array, precision: Any) -> Array:
    """A copy in a narrower type of float. What is too large for it becomes infinite."""
    with np.errstate(over="ignore"):
        return values.astype(precision)


def on_one_scale(a: Column, b: Column) -> tuple[Column, Column]:
    """Two columns of one kind, such that equal values have equal numbers."""
    if a.kind == "text":
        codes, labels = pd.factorize(np.concatenate([a.labels, b.labels]))
        theirs = np.append(codes[len(a.labels) :], np.nan)
        values = theirs[np.nan_to_num(b.values, nan=-1).astype(np.intp)]
        return replace(a, labels=labels), replace(b, values=values, labels=labels)
    precision = min(a.precision, b.precision)
    if precision == np.float64:
        # A file or a cast may have changed the last digits. They count only where a column needs
        # them to tell its own values apart.
        heads = [np.unique(side.known[:1000]) for side in (a, b)]
        if a.kind != "number" or (a.whole and b.whole):
            return a, b
        if any(len(np.unique(rounded(head, np.float32))) < 0.99 * len(head) for head in heads):
            return a, b
        precision = np.dtype(np.float32)
    first, second = (
        replace(side, values=rounded(side.values, precision).astype(float), precision=precision)
        for side in (a, b)
    )
    return first, second
