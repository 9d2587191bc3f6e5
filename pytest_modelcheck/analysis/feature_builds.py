"""Runs feature code on altered copies of a table, and matches the rows that come back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data import cells, columns, keys, tables, values
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

ROWS = "which rows are kept"
_PASS_IDS = "Pass ids= with a column that names each row, and keep that column in the result."


@dataclass(frozen=True, eq=False)
class Built:
    table: pd.DataFrame
    places: Array
    """For each row of the raw table, its position in `table`, or -1."""


class Builder:
    def __init__(
        self, build: Callable[[Any], Any], raw: Any, frame: pd.DataFrame, ids: Any
    ) -> None:
        """`frame` is `raw` as pandas sees it."""
        self._build, self._raw, self._untouched, self._frame = build, raw, raw, frame
        self.ids = [] if ids is None else columns.listed(ids, frame)
        if self.ids:
            if not all(isinstance(name, str) for name in self.ids[:2]):
                raise GateUsageError("ids must name a column of the raw table, or several.")
            self._index = _key(frame, self.ids, "The raw table")
        elif isinstance(raw, pd.DataFrame):
            self._index = _telling_index(raw.index)
            self._raw = raw.set_axis(self._index)
        else:
            raise GateUsageError(f"The raw table has no index to match its rows by. {_PASS_IDS}")

    def names(self, rows: Array) -> str:
        if not self.ids:
            return f"rows {listing(map(str, rows[:3]))}"
        return f"{', '.join(self.ids)} {listing(map(str, self._index[rows[:3]]))}"

    def run(self, rows: Array, donors: dict[int, Array]) -> Built:
        """`donors` has, by column, the row from which each of `rows` takes its value."""
        given = tables.take(self._raw, rows)
        for position, own in donors.items():
            label = self._frame.columns[position]
            if isinstance(given, pd.DataFrame):  # which is our own copy already
                given.isetitem(position, self._frame[label].array.take(own))
            else:
                given = columns.graft(given, position, label, self._raw, own)
        if self.ids and isinstance(getattr(self._raw, "index", None), pd.RangeIndex):
            given = given.reset_index(drop=True)
        table = self._table(made := self._build(given))
        if self.ids:
            index = _key(table, self.ids, "The table that build returns")
        elif isinstance(made, pd.DataFrame | pd.Series):
            index = table.index
        else:
            raise GateUsageError(f"build returns a table with no index. {_PASS_IDS}")
        places = np.full(len(self._frame), -1)
        places[self._positions(index, rows)] = np.arange(len(table))
        return Built(table, places)

    def check_repeats(self, full: Built, skipped: set[str]) -> None:
        """Build once more, on the table's own index: code may align its parts by that."""
        every = np.arange(len(self._frame))
        if self.ids:
            again = self.run(every, {})
        else:
            table = self._table(self._build(tables.take(self._untouched, every)))
            again = Built(table, full.places if len(table) == len(full.table) else -1 - every)
        if unsteady := moved(full, again, every, skipped):
            by_index = f" If it goes by an index from 0, as after a merge: {_PASS_IDS}"
            raise GateUsageError(
                "build does not repeat itself: two calls on the same rows differ in "
                f"{listing(unsteady)}. "
                f"Seed what it draws, or name such columns in ignore=.{by_index * (not self.ids)}"
            )

    def _table(self, made: Any) -> pd.DataFrame:
        named = isinstance(made, pd.DataFrame | pd.Series) or tables.foreign_table(made) is not None
        if not named or (table := columns.to_pandas(made)) is None:
            raise GateUsageError(
                f"build must return a table, but it returned {type(made).__name__}. Return a data "
                "frame that has the rows' index or ids, and collect a lazy one."
            )
        if (twice := pd.Index(columns.names(table)).duplicated()).any():
            raise GateUsageError(
                f"build returns several columns named {table.columns[twice][0]!r}."
            )
        return table

    def _positions(self, index: pd.Index, given: Array) -> Array:
        """Where the rows that came back are in the raw table."""
        if len(index) == len(given) and index.equals(self._index[given]):
            return given
        alike = index.nlevels == self._index.nlevels
        found: Array = self._index.get_indexer(index) if alike else np.full(len(index), -1)
        if self.ids and index.nlevels == 1 and index.dtype != self._index.dtype:
            found = pd.Index(keys.read_ids(self._index)).get_indexer(keys.read_ids(index))
        allowed = np.zeros(len(self._frame) + 1, bool)
        allowed[given] = True
        if not allowed[found].all():
            odd = listing(map(str, index[~allowed[found]][:3]))
            if self.ids:
                raise GateUsageError(f"build returns ids that it was not given, such as {odd}.")
            raise GateUsageError(
                "build returns other index labels than it was given, as after reset_index or a "
                f"merge. {_PASS_IDS}"
            )
        if np.bincount(found, minlength=1).max() > 1:
            raise GateUsageError(
                f"build repeats rows or ids, such as {index[index.duplicated()][0]}, as after a "
                "join that matches several rows. Return each row at most once."
            )
        return found


def _telling_index(index: pd.Index) -> pd.Index:
    """One that no new index is mistaken for, since that would start with zero."""
    numbered = index.dtype.kind in "iuf"
    if index.is_unique and not (numbered and 0 in index):
        return index
    if not numbered:
        raise GateUsageError(f"The raw table's index repeats labels. {_PASS_IDS}")
    return pd.RangeIndex(len(index) + 1, 2 * len(index) + 1, name=index.name)


def _key(table: pd.DataFrame, ids: list[Any], subject: str) -> pd.Index:
    parts = []
    for name in ids:
        if name not in (*table.columns, *table.index.names):
            raise GateUsageError(
                f"{subject} has no column {name!r}, so its rows cannot be matched. Keep the ids "
                "in it. A pandas table that keeps its index needs no ids=."
            )
        parts.append(pd.Index(table[name]) if name in table else table.index.get_level_values(name))
    index = parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)
    if subject == "The raw table" and not index.is_unique:
        raise GateUsageError(
            f"ids must be unique, but {index[index.duplicated()][0]} comes again. For a panel, "
            "list both the series' column and the time's."
        )
    return index


class Labels:
    """Alters a column that is not known yet, each value to another that the column has."""

    def __init__(self, source: pd.Series, full: Built) -> None:
        self._codes = codes = values.read(source).codes()
        # Being missing may give the label away, unless `build` drops such rows.
        self._blanks = bool((full.places[codes < 0] >= 0).any())
        self._first = np.empty(codes.max() + 2, np.intp)  # the last is a row where it is missing
        self._first[codes[::-1]] = np.arange(len(codes))[::-1]
        if codes.max() + 1 + self._blanks < 2:
            raise GateUsageError(
                f"{source.name!r} has no two values, so the experiment would alter nothing. Pass "
                "a table in which y varies."
            )

    def donors(self, rows: Array, chosen: Array, rng: np.random.Generator) -> Array:
        """For each row, the row whose value it gets."""
        found, size = rows.copy(), len(self._first) - 1
        chosen = chosen & ((self._codes[rows] >= 0) | self._blanks)
        own = self._codes[rows[chosen]]
        other = (own + rng.integers(1, max(size, 2), len(own))) % size
        if self._blanks:
            other[(own >= 0) & ((other == own) | (rng.random(len(own)) < 0.5))] = -1
        found[chosen] = self._first[other]
        return found


def moved(before: Built, after: Built, rows: Array, skipped: set[str]) -> dict[str, Array]:
    """For each column that differs among these rows of the raw table, in which of them."""
    old, new = before.places[rows], after.places[rows]
    found, both = {ROWS: rows[(old < 0) != (new < 0)]}, (old >= 0) & (new >= 0)
    rows, old, new = rows[both], _as_slice(old[both]), _as_slice(new[both])
    earlier = {name: i for i, name in enumerate(columns.names(before.table))}
    for position, name in enumerate(columns.names(after.table)):
        if name in earlier and name not in skipped:
            pair = before.table.iloc[old, earlier[name]], after.table.iloc[new, position]
            found[name] = rows[cells.differ(*pair)]
        elif name not in skipped:
            found[name] = rows
    return {name: own for name, own in found.items() if len(own)}


def _as_slice(places: Array) -> Any:
    """The first rows of a table can be compared without a copy."""
    return slice(len(places)) if np.array_equal(places, np.arange(len(places))) else places
