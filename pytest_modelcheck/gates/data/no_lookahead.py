"""The gate on feature code that reads what is not known yet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelcheck.analysis.feature_builds import ROWS, Builder, Built, Labels, moved
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.core.text import count, listing
from pytest_modelcheck.data import columns, keys, tables
from pytest_modelcheck.data.spans import Size, Span, Timeline, show_time
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

_MOST_BUILDS = 12
_MOMENTS = (0.62, 0.93, 0.41, 0.78, 0.53, 0.985, 0.31, 0.86, 0.70)
"""As shares of the rows, at uneven steps so that no season holds them all."""
_ALTERED = (1, 0.5, 0.5, 0.5)
"""Without time, the share of labels to alter. A count may not notice that all of them flipped."""


@gate
def assert_no_lookahead(
    build: Callable[[Any], Any],
    raw: Any,
    y: Any,
    *,
    time: Any = None,
    ids: Any = None,
    gap: Size = 0,
    ignore: Any = (),
    name: str | None = None,
) -> GateResult:
    """Assert that no feature depends on later rows, or on labels that are not known yet.

    At a few moments, it removes the later rows, alters y in that moment's rows, and builds again.
    No feature of a remaining row may change. Without `time`, it only alters y.

    Args:
        build: Gets a copy of `raw`, and returns the feature table. It may sort or drop rows.
        y: The column or columns of `raw` that are not known at prediction time.
        ids: The column or columns by which rows are matched. By default, the pandas index.
        gap: How long labels take to arrive, as in `TimeFolds`.
        ignore: Columns of the result that are no features, such as a target made from y.

    Example:
        assert_no_lookahead(build, loans, "bad", time="issued", ids="loan_id", gap="3 months")
    """
    frame = _read_raw(build, raw, y)
    unknown = [columns.find(frame, label, "y") for label in columns.listed(y, frame)]
    builder, every = Builder(build, raw, frame, ids), np.arange(len(frame))
    experiments = list(_experiments(frame, time, gap))
    full = builder.run(every, {})
    labels = {position: Labels(frame.iloc[:, position], full) for position in unknown}
    skipped = _skipped(full.table, frame, ignore) | {str(frame.columns[i]) for i in labels}
    if not (features := set(columns.names(full.table)) - skipped - set(builder.ids)) or not len(
        full.table
    ):
        raise GateUsageError(
            "build returns no row, or no column but y and the ids: there is nothing to compare."
        )
    builder.check_repeats(full, skipped)
    search = _Search(builder, labels, full, skipped)
    for experiment in experiments:
        search.run(experiment)
    if not search.altered:
        raise GateUsageError(
            "The experiment altered nothing that build keeps: at each moment tried, the labels are "
            "missing or build returns no row. Pass a table with more labelled history."
        )
    return _verdict(search, len(features), dated=time is not None)


@dataclass(frozen=True, eq=False)
class _Experiment:
    rows: Array
    """Those that remain."""
    altered: Array
    """Whether each of them gets another label."""
    moment: str = ""


@dataclass(frozen=True, eq=False)
class _Leak:
    rows: Array
    causes: list[str]
    moment: str


@dataclass(eq=False)
class _Search:
    builder: Builder
    labels: dict[int, Labels]
    full: Built
    skipped: set[str]
    leaks: dict[str, _Leak] = field(default_factory=dict)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    builds: int = 2
    tried: int = 0
    altered: bool = False

    def _build(self, experiment: _Experiment, donors: dict[int, Array]) -> Built:
        self.builds += 1
        try:
            return self.builder.run(experiment.rows, donors)
        except Exception as error:
            until = f" up to {experiment.moment}" if experiment.moment else ""
            error.add_note(
                f"build was given the rows{until}{', with altered labels' * bool(donors)}."
            )
            raise

    def run(self, experiment: _Experiment) -> None:
        """One build, and for a column that it finds first, a second one to tell the cause."""
        if self.builds + 2 > _MOST_BUILDS:
            return
        rows, self.tried = experiment.rows, self.tried + 1
        chosen = list(self.labels)
        if self.tried % 2 == 0:  # one label alone, since two that flip together may cancel out
            chosen = [chosen[self.tried // 2 % len(chosen)]]
        donors = {i: self.labels[i].donors(rows, experiment.altered, self.rng) for i in chosen}
        after = self._build(experiment, donors)
        self.altered |= len(after.table) > 0 and any((own != rows).any() for own in donors.values())
        found = {
            n: r
            for n, r in moved(self.full, after, rows, self.skipped).items()
            if n not in self.leaks
        }
        if not found:
            return
        self.altered = True
        cut = self.full if len(rows) == len(self.full.places) else self._build(experiment, {})
        by = {
            "later rows": moved(self.full, cut, rows, self.skipped),
            "the labels": moved(cut, after, rows, self.skipped),
        }
        for name, own in found.items():
            self.leaks[name] = _Leak(
                own, [cause for cause in by if name in by[cause]] or [*by], experiment.moment
            )


def _read_raw(build: Any, raw: Any, y: Any) -> pd.DataFrame:
    if not callable(build):
        raise GateUsageError(
            f"build must be a function of the raw table, not {type(build).__name__}."
        )
    named = isinstance(raw, pd.DataFrame) or tables.foreign_table(raw) is not None
    if not named or (frame := columns.to_pandas(tables.sliceable(raw, "raw"))) is None:
        raise GateUsageError(f"raw must be a data frame, but it is a {type(raw).__name__}.")
    if (
        not isinstance(y, str | list | tuple)
        or not y
        or not all(isinstance(n, str) for n in columns.listed(y))
    ):
        raise GateUsageError(
            "y must name the column or columns of raw that are not known at prediction time."
        )
    return frame


def _skipped(built: pd.DataFrame, raw: pd.DataFrame, ignore: Any) -> set[str]:
    names = {str(name) for name in columns.listed(ignore, built)}
    if odd := sorted(names - {*columns.names(raw), *columns.names(built)}):
        raise GateUsageError(
            f"ignore names {odd[0]!r}, but build returns {listing(map(repr, built.columns))}."
        )
    return names


def _experiments(frame: pd.DataFrame, time: Any, gap: Size) -> Iterator[_Experiment]:
    if time is None:
        if Span.read("gap", gap, zero=True):
            raise GateUsageError("gap is a length of time, so it needs time=.")
        draws = np.random.default_rng(0).random((len(_ALTERED), len(frame)))
        for share, draw in zip(_ALTERED, draws, strict=True):
            yield _Experiment(np.arange(len(frame)), draw < share)
        return
    if isinstance(time, str):
        in_index = time not in frame and time in frame.index.names
        time = (
            frame.index.get_level_values(time)
            if in_index
            else frame.iloc[:, columns.find(frame, time, "time")]
        )
    tables.check_aligned(raw=frame, time=time)
    times, zone = keys.read_times(time)
    line, span = Timeline(times, zone), Span.read("gap", gap, dated=zone is not None, zero=True)
    if len(line) < 2:
        raise GateUsageError(
            "All rows have the same time, so there are no later ones to remove. Drop time=."
        )
    ends = np.cumsum(np.bincount(line.places)) / len(times)
    places = np.searchsorted(ends, _MOMENTS).tolist()
    # However the rows are spread, one moment must have later ones to remove.
    for place in dict.fromkeys([min(places[0], len(line) - 2), *places[1:]]):
        rows = np.flatnonzero(line.places <= place)
        altered = line.places[rows] >= line.before_gap(place, span)
        yield _Experiment(rows, altered, show_time(line.distinct[place], zone))


def _verdict(search: _Search, features: int, *, dated: bool) -> GateResult:
    leaks = search.leaks

    def line(name: str, leak: _Leak) -> str:
        moment = f" at {leak.moment}" if leak.moment else ""
        rows = f"{count(len(leak.rows), 'row')} (such as {search.builder.names(leak.rows)})"
        return (
            f"{name if name == ROWS else repr(name)}: {' and '.join(leak.causes)} moved "
            f"{rows}{moment}"
        )

    known = "later rows or labels that are not known yet" if dated else "the labels"
    remedy = "Fit encoders of y inside the model's pipeline, where each fold has its own."
    if dated:
        remedy = (
            "Shift windows by a step and the gap, and fit encoders and scalers inside the model's "
            "pipeline."
        )
    if list(leaks) == [ROWS]:
        remedy = (
            "Look for a lead before dropna(). Rows that are dropped for their target must be "
            "dropped after build."
        )
    return verdict(
        [Check("number of features that look ahead", len(leaks), "<=", 0)],
        metric="lookahead",
        value=len(leaks),
        headline=(
            f"{listing(n if n == ROWS else repr(n) for n in leaks)} "
            f"depend{'s' * (len(leaks) == 1)} on {known}"
        )
        if leaks
        else None,
        details={
            "leaks": {
                name: {"rows": len(leak.rows), "causes": leak.causes}
                for name, leak in leaks.items()
            }
        },
        lines=[
            f"{count(features, 'feature')}, "
            f"{count(search.tried, 'moment' if dated else 'experiment')}"
        ],
        advice=lambda: [*(f"  {line(*item)}" for item in leaks.items()), remedy],
    )
