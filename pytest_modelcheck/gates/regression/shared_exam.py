"""Finds what today's data still has of the exam that an entry was recorded on."""

import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pytest_modelcheck.baselines.entry import Entry, Period
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data.spans import read_time
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.evaluate import folds_for
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.held_out import HeldOut
from pytest_modelcheck.evaluations.narrowed import Narrowed, data_of, refitted
from pytest_modelcheck.evaluations.paired import first_run
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.gates.regression import examples
from pytest_modelcheck.gates.regression.markers import Markers
from pytest_modelcheck.stats.arrays import Array

_FEWEST_PERIODS = 3
_MOST_REWEIGHTING = 0.2
"""Weights by class or by age move a little with every refresh."""


@dataclass(frozen=True, eq=False)
class SharedExam:
    unit: str
    """What it was found by: `periods`, `rows` or `examples`."""
    old: Entry
    """With the scores of only those periods that were found."""
    evaluation: Evaluation
    """Today's model on it."""
    rows: Array
    """Its rows, in today's data."""
    new: Array
    """Whether each of today's rows has come since."""
    left_out: str = ""
    then: Evaluation | None = None
    """The old model on it, where the entry kept its responses."""
    wider: Evaluation | None = None
    """Today's model on it and on the rows that were left out for their labels."""


def by_id(old: Entry, today: Evaluation) -> SharedExam | None:
    if not (old.examples and isinstance(today, HeldOut) and today.data.ids is not None):
        return None
    known, same = examples.matched(old, today.data)
    if 2 * same.sum() < len(old.examples):
        return None
    rows = np.flatnonzero(same)
    shared = today if same.all() else Narrowed(today, rows)
    if (then := examples.as_evaluation(old, shared)) is None:
        return None
    lost = {
        "whose label changed": int((known & ~same).sum()),
        "now gone": len(old.examples) - int(known.sum()),
    }
    left_out = " and ".join(f"{count(n, 'example')} {why}" for why, n in lost.items() if n)
    wider = Narrowed(today, np.flatnonzero(known)) if (known & ~same).any() else None
    return SharedExam("examples", old, shared, rows, ~known, left_out, then, wider)


def by_place(old: Entry, today: Evaluation) -> SharedExam | None:
    """By its periods, or else as the first rows."""
    if not (old.exam and old.exam.labels):
        return None
    marks = Markers(today.data)
    if old.periods and today.data.times is not None:
        with suppress(ValueError):  # the times are of another kind now
            if found := _by_periods(old, today, marks):
                return found
    if today.data.given_y is None and today.data.ids is None:  # any rows would pass for the first
        return None
    rows = np.arange(min(old.rows, len(today.data)))
    if old.examples and today.data.ids is not None:
        rows = np.flatnonzero(examples.matched(old, today.data)[0])
    if len(rows) != old.rows or marks.labels(rows) != old.exam.labels:
        return None
    new = ~np.isin(np.arange(len(today.data)), rows)
    for shared in _on_rows(today, rows):
        if marks.dealt(first_run(shared).folds, rows) == old.exam.dealt:
            return SharedExam("rows", old, shared, rows, new)
    return None


def later_rows(old: Entry, today: Evaluation) -> Array:
    """Whether each row is later than the entry's periods."""
    times, zone = today.data.times, today.data.zone
    with suppress(ValueError):
        if old.periods and times is not None:
            return times > max(read_time(period.scored[1], zone) for period in old.periods)
    return np.zeros(len(today.data), bool)


def reweighted(old: Entry, today: Evaluation, exam: SharedExam) -> bool:
    """Whether the old rows now weigh so differently that theirs is another exam."""
    marks, rows = Markers(today.data), np.flatnonzero(~exam.new)
    if not (old.exam and old.exam.weights) or marks.labels(rows) != old.exam.labels:
        return False
    before, now = np.array(old.exam.weights), np.array(marks.weights(rows))
    return now.shape != before.shape or bool(
        np.linalg.norm(now - before) > _MOST_REWEIGHTING * np.linalg.norm(before)
    )


def _on_rows(today: Evaluation, rows: Array) -> Iterator[Evaluation]:
    """With the folds that they have today, and with those that they would get by themselves."""
    if isinstance(today, HeldOut):
        yield Narrowed(today, rows)
    elif isinstance(today, CrossValidated):
        data, folds = data_of(today, rows), today.folds
        if folds.remakable or folds.cv is not None:
            with suppress(GateUsageError):
                yield refitted(today, data, folds_for(folds.cv, data))
        if len(within := folds.among(rows)):
            yield refitted(today, data, within)


def _by_periods(old: Entry, today: Evaluation, marks: Markers) -> SharedExam | None:
    times, zone = today.data.times, today.data.zone
    assert times is not None

    def rows_of(side: list[str]) -> Array | None:
        """None unless they have the recorded count and y."""
        first, last = (read_time(text, zone) for text in side[:2])
        rows = np.flatnonzero((first <= times) & (times <= last))
        return rows if marks.side(rows)[2:] == side[2:] else None

    def fold_of(number: int, period: Period) -> Fold | None:
        if isinstance(today, HeldOut) and len(old.periods) > 1:  # a backtest's windows may overlap
            return given.get(tuple(period.scored))
        test = rows_of(period.scored)
        train = rows_of(period.trained) if period.trained else np.empty(0, int)
        if test is None or train is None or isinstance(today, HeldOut) == bool(period.trained):
            return None
        return Fold.of(number, train, test, len(times))

    given = {tuple(marks.side(fold.test)): fold for fold in first_run(today).folds.folds}
    found = {n: fold for n, period in enumerate(old.periods) if (fold := fold_of(n, period))}
    if len(found) < min(_FEWEST_PERIODS, len(old.periods)):
        return None
    new = later_rows(old, today)
    shared: Evaluation
    if isinstance(today, CrossValidated):
        rows = np.flatnonzero(~new)
        folds = replace(today.folds, folds=tuple(found.values())).among(rows)
        shared = refitted(today, data_of(today, rows), folds)
    else:
        assert isinstance(today, HeldOut)
        rows = np.sort(np.concatenate([fold.test for fold in found.values()]))
        shared = Narrowed(today, rows)
    if not (lost := len(old.periods) - len(found)):
        return SharedExam("periods", old, shared, rows, new)
    scores = [old.scores[number] for number in found]
    part = replace(old, scores=scores, score=statistics.fmean(scores), slices={})
    left_out = f"{lost} of {len(old.periods)} periods, whose rows or labels changed or are gone"
    return SharedExam("periods", part, shared, rows, new, left_out)
