"""Measures how far each column of a table has moved from a reference."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count, listing, number
from pytest_modelcheck.data import columns, tables, values
from pytest_modelcheck.data.values import FEWEST_NAMED, Column
from pytest_modelcheck.stats import drift

_ALPHA = 0.01
_FEWEST_ROWS = 20
_MOST_CODES = 20


@dataclass(frozen=True)
class Shift:
    distance: float
    noise: float
    """The distance that chance rarely exceeds."""
    story: str


@dataclass
class Compared:
    """One column, and each way in which it may have moved."""

    title: str
    shifts: list[Shift] = field(default_factory=list)
    note: str = ""
    skipped: bool = False
    """Its values are not meant to repeat, so only its missing share was compared."""

    def skip(self, reason: str) -> None:
        self.skipped = True
        self.note = f"{self.title} {reason}, so only its missing values are compared."


def table(data: Any, name: str) -> pd.DataFrame:
    frame = (
        pd.DataFrame(data)
        if isinstance(data, dict)
        else columns.to_pandas(tables.sliceable(data, name))
    )
    if frame is None:
        raise GateUsageError(f"{name} must be a dense table or one array. Compare raw columns.")
    if len(frame) < _FEWEST_ROWS:
        raise GateUsageError(
            f"{name} has {count(len(frame), 'row')}; it takes {_FEWEST_ROWS} to judge."
        )
    if (twice := pd.Index(columns.names(frame)).duplicated()).any():
        raise GateUsageError(f"{name} has several columns named {frame.columns[twice][0]!r}.")
    return frame


def lone_arrays(*sides: Any) -> bool:
    """Whether a side is a bare array, such as labels or predictions, whose name says nothing."""
    return any(len(getattr(side, "shape", ())) < 2 and not isinstance(side, dict) for side in sides)


def compare(before: pd.DataFrame, after: pd.DataFrame, ignore: Any, bare: bool) -> list[Compared]:
    single = bare and before.shape[1] == after.shape[1] == 1
    partners = {0: 0} if single else dict(columns.pair(before, after))
    ours, theirs = before.columns.tolist(), after.columns.tolist()
    places: list[tuple[int | None, int | None]] = [(i, partners.get(i)) for i in range(len(ours))]
    places += [(None, j) for j in sorted(set(range(len(theirs))) - set(partners.values()))]
    for label in columns.listed(ignore, before, after):
        side = int(str(label) in columns.names(after))
        position = columns.find((before, after)[side], label, "ignore")
        places = [place for place in places if place[side] != position]
    found = []
    for i, j in places:
        labels = [side[k] for side, k in ((ours, i), (theirs, j)) if k is not None]
        label = next((name for name in labels if not isinstance(name, int)), labels[0])
        column = Compared(
            "the values" if single and isinstance(label, int) else columns.title(label)
        )
        if i is None or j is None:
            column.shifts.append(Shift(1.0, 0.0, "is new" if i is None else "is gone"))
        else:
            a, b = values.read(before.iloc[:, i]), values.read(after.iloc[:, j])
            _measure(column, a, b, _ALPHA / len(places), single)
        found.append(column)
    return found


def _measure(column: Compared, a: Column, b: Column, alpha: float, single: bool) -> None:
    was, now = float(a.missing.mean()), float(b.missing.mean())
    story = f"is missing in {now:.1%} of rows, from {was:.1%}"
    column.shifts.append(Shift(abs(now - was), drift.chance(len(a), len(b), alpha), story))
    if 1 in (was, now):
        return
    if a.kind != b.kind:
        column.shifts.append(Shift(1.0, 0.0, f"changed type, from {a.kind} to {b.kind}"))
        return
    if a.kind == "number" and not single and a.is_id() and b.is_id():
        column.skip("looks like an id")
        return
    a, b = values.on_one_scale(a, b)
    if a.kind != "text":
        x, y = a.known, b.known
        story = f"has median {_median(b)}, from {_median(a)}"
        if a.kind == "number":
            story += f", and sd {_spread(b)}, from {_spread(a)}"
        noise = drift.chance(len(x), len(y), alpha)
        column.shifts.append(Shift(drift.kolmogorov_smirnov(x, y), noise, story))
        if (a.kind == "number" and not a.whole) or len(pd.unique(x[:10_000])) > _MOST_CODES:
            return
    _measure_shares(column, a, b, alpha)


def _measure_shares(column: Compared, a: Column, b: Column, alpha: float) -> None:
    x, y = a.known, b.known
    codes, distinct = pd.factorize(np.concatenate([x, y]))
    old, new = (np.bincount(part, minlength=len(distinct)) for part in np.split(codes, [len(x)]))
    if a.kind == "text" and (old == 1).sum() > 0.9 * len(x) and (new == 1).sum() > 0.9 * len(y):
        column.skip("is ids or free text")
        return

    def show(code: int) -> str:
        side = a if old[code] else b
        return side.show(int((side.values == distinct[code]).argmax()))

    moves = np.abs(new / len(y) - old / len(x)) * (old + new >= FEWEST_NAMED)
    story = "has moved among its rare values"
    if moves[moved := int(moves.argmax())]:
        shares = f"{new[moved] / len(y):.1%} of rows, from {old[moved] / len(x):.1%}"
        story = f"is {show(moved)} in {shares}"
    column.shifts.append(Shift(*drift.total_variation(old, new, alpha), story))
    if a.kind == "text" and len(unseen := np.flatnonzero(old == 0)):
        common = unseen[np.argsort(-new[unseen], kind="stable")[:4]]
        examples = listing(show(code) for code in common if new[code] >= FEWEST_NAMED)
        column.note = (
            f"{column.title} has new categories in {new[unseen].sum() / len(y):.1%} of rows: "
            f"{len(unseen):,} in all{examples and ', such as ' + examples}."
        )


def _median(column: Column) -> str:
    known = column.known
    middle = float(np.partition(known, len(known) // 2)[len(known) // 2])
    if column.kind == "number":
        return number(middle)
    return column.show(int((column.values == middle).argmax()))


def _spread(column: Column) -> str:
    finite = column.values[np.isfinite(column.values)]
    with np.errstate(over="ignore"):
        return number(float(finite.std()) if len(finite) else np.nan)
