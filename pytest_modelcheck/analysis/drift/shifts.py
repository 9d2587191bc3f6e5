"""Measures how far each column of a table has moved from a reference."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.analysis.drift import correlations, surges
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count, listing, number
from pytest_modelcheck.data import columns, tables, values
from pytest_modelcheck.data.values import FEWEST_NAMED, Column
from pytest_modelcheck.stats import drift

_ALPHA = 0.005
"""How often chance may fail each default rule, over all columns."""
_DEFAULT_DISTANCE, _HIGHEST_DEFAULT = 0.1, 0.9
_FEWEST_ROWS = 20
_MOST_CODES = 20


@dataclass(frozen=True)
class DriftLimits:
    """Those that the user gave. With none, the default rules apply."""

    distance: float | None
    psi: float | None

    @property
    def default(self) -> bool:
        return self.distance is None and self.psi is None


@dataclass(frozen=True)
class Shift:
    measure: str
    """What `size` is, as words that the column's title follows."""
    size: float
    limit: float
    summary: str

    @property
    def holds(self) -> bool:
        return self.size <= self.limit

    @property
    def severity(self) -> tuple[bool, float]:
        return not self.holds, self.size / self.limit if self.limit else self.size


@dataclass
class ColumnDrift:
    """One column, and each way in which it may have moved."""

    title: str
    limits: DriftLimits
    shifts: list[Shift] = field(default_factory=list)
    distance: float = 0.0
    """The largest of its distances, with `summary` to say what moved."""
    summary: str = ""
    psi: float | None = None
    note: str = ""
    skipped: bool = False
    """Its values are not meant to repeat, so only its missing share was compared."""

    @property
    def worst(self) -> Shift:
        return max(self.shifts, key=lambda shift: shift.severity)

    def record_distance(self, distance: float, noise: float, summary: str) -> None:
        """Record a distance, and the one that chance rarely exceeds."""
        if distance >= self.distance:
            self.distance, self.summary = distance, summary
        limit = self.limits.distance
        if limit is None:
            limit = min(max(_DEFAULT_DISTANCE, noise), _HIGHEST_DEFAULT)
        if self.limits.default or self.limits.distance is not None:
            self.shifts.append(Shift("drift in", distance, limit, summary))

    def record_mismatch(self, summary: str) -> None:
        """Record that there is nothing alike to compare, which no limit allows."""
        self.distance, self.summary = 1.0, summary
        self.shifts.append(
            Shift("drift in", 1.0, self.limits.distance or _DEFAULT_DISTANCE, summary)
        )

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


def has_bare_array(*sides: Any) -> bool:
    """Whether a side is a bare array, such as labels or predictions, whose name says nothing."""
    return any(len(getattr(side, "shape", ())) < 2 and not isinstance(side, dict) for side in sides)


def _column_pairs(
    before: pd.DataFrame, after: pd.DataFrame, ignore: Any, single: bool
) -> list[tuple[int | None, int | None]]:
    """The position of each column on each side, or None on the side that lacks it."""
    partners = {0: 0} if single else dict(columns.pair(before, after))
    places: list[tuple[int | None, int | None]] = [
        (i, partners.get(i)) for i in range(before.shape[1])
    ]
    places += [(None, j) for j in sorted(set(range(after.shape[1])) - set(partners.values()))]
    for label in columns.listed(ignore, before, after):
        side = int(str(label) in columns.names(after))
        position = columns.find((before, after)[side], label, "ignore")
        places = [place for place in places if place[side] != position]
    return places


def compare(
    before: pd.DataFrame, after: pd.DataFrame, ignore: Any, bare: bool, limits: DriftLimits
) -> list[ColumnDrift]:
    single = bare and before.shape[1] == after.shape[1] == 1
    places = _column_pairs(before, after, ignore, single)
    ours, theirs = before.columns.tolist(), after.columns.tolist()
    found, steady = [], []
    rows = [correlations.sample(len(side), before.shape[1]) for side in (before, after)]
    for i, j in places:
        labels = [side[k] for side, k in ((ours, i), (theirs, j)) if k is not None]
        label = next((name for name in labels if not isinstance(name, int)), labels[0])
        title = "the values" if single and isinstance(label, int) else columns.title(label)
        found.append(column := ColumnDrift(title, limits))
        if i is None or j is None:
            column.record_mismatch("is new" if i is None else "is gone")
            continue
        a, b = values.read(before.iloc[:, i]), values.read(after.iloc[:, j])
        pair = _measure(column, a, b, _ALPHA / len(places), single)
        if pair and limits.default and column.worst.holds:
            steady.append((column, correlations.read(*pair, rows, before.shape[1])))
    _measure_correlations(steady)
    return found


def _measure_correlations(steady: list[tuple[ColumnDrift, correlations.SampledColumn]]) -> None:
    """Record the shifts between columns that each look as they did."""
    for change in correlations.changes([sampled for _, sampled in steady], _ALPHA):
        summary = (
            f"has a correlation of {change.now:.2f} with {steady[change.partner][0].title}, from "
            f"{change.was:.2f}, though each looks as it did. A join may have paired the wrong rows."
        )
        shift = Shift(
            "change in a correlation of", abs(change.now - change.was), change.limit, summary
        )
        steady[change.column][0].shifts.append(shift)


def _measure(
    column: ColumnDrift, a: Column, b: Column, alpha: float, single: bool
) -> tuple[Column, Column] | None:
    """Record the column's shifts. Returns both sides on one scale, if their values compare."""
    was, now = float(a.missing.mean()), float(b.missing.mean())
    column.record_distance(
        abs(now - was), drift.chance(len(a), len(b), alpha), _share("missing", was, now)
    )
    comparable = 1 not in (was, now)
    if comparable and a.kind != b.kind:
        column.record_mismatch(f"changed type, from {a.kind} to {b.kind}")
        return None
    if comparable and a.kind == "number" and not single and a.is_id() and b.is_id():
        column.skip("looks like an id")
    elif comparable:
        a, b = values.on_one_scale(a, b)
        _measure_values(column, a, b, alpha)
    comparable = comparable and not column.skipped
    if column.limits.psi is not None:
        column.psi = _stability_index(a, b, comparable)
        column.shifts.append(Shift("PSI of", column.psi, column.limits.psi, column.summary))
    look = column.limits.default and column.worst.holds
    if look and (surge := surges.largest(a, b, alpha, labels=single, values=comparable)):
        size, summary = abs(surge.now - surge.was), _share(surge.what, surge.was, surge.now)
        column.shifts.append(Shift("change in a share of", size, surge.limit, summary))
    return (a, b) if comparable else None


def _share(what: str, was: float, now: float) -> str:
    return f"is {what} in {now:.1%} of rows, from {was:.1%}"


def _stability_index(a: Column, b: Column, comparable: bool) -> float:
    x, y = a.known, b.known
    if not comparable:
        old, new = np.array([[len(x)], [len(y)]])
    else:
        old, new = drift.counts(x, y)[1:] if a.kind == "text" else drift.decile_counts(x, y)
    return drift.stability_index(np.append(old, len(a) - len(x)), np.append(new, len(b) - len(y)))


def _measure_values(column: ColumnDrift, a: Column, b: Column, alpha: float) -> None:
    if a.kind != "text":
        x, y = a.known, b.known
        summary = f"has median {_median(b)}, from {_median(a)}"
        if a.kind == "number":
            summary += f", and sd {_spread(b)}, from {_spread(a)}"
        column.record_distance(
            drift.kolmogorov_smirnov(x, y), drift.chance(len(x), len(y), alpha), summary
        )
        if (a.kind == "number" and not a.whole) or len(pd.unique(x[:10_000])) > _MOST_CODES:
            return
    _measure_shares(column, a, b, alpha)


def _measure_shares(column: ColumnDrift, a: Column, b: Column, alpha: float) -> None:
    x, y = a.known, b.known
    distinct, old, new = drift.counts(x, y)
    if a.kind == "text" and (old == 1).sum() > 0.9 * len(x) and (new == 1).sum() > 0.9 * len(y):
        column.skip("is ids or free text")
        return

    def show(code: int) -> str:
        return (a if old[code] else b).show_value(distinct[code])

    moves = np.abs(new / len(y) - old / len(x)) * (old + new >= FEWEST_NAMED)
    summary = "has moved among its rare values"
    if moves[moved := int(moves.argmax())]:
        summary = _share(show(moved), old[moved] / len(x), new[moved] / len(y))
    column.record_distance(*drift.total_variation(old, new, alpha), summary)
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
    return column.show_value(middle)


def _spread(column: Column) -> str:
    finite = column.values[np.isfinite(column.values)]
    with np.errstate(over="ignore"):
        return number(float(finite.std()) if len(finite) else np.nan)
