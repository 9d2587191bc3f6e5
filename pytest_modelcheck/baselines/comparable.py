"""Decides whether two entries are of the same exam, so that their scores can be compared."""

import math
import statistics
from collections.abc import Iterator, Sequence

from pytest_modelcheck.baselines.changes import differences, same_rows
from pytest_modelcheck.baselines.entry import Entry, Exam, Value
from pytest_modelcheck.core.text import listing

_FEWEST_ROWS, _MOST_ROWS = 0.75, 3
"""As multiples of the baseline's rows."""
_MOST_CHANGE = 3
"""The factor by which the odds of a class, or the scale of y, may change."""
_MOST_COLUMN_CHANGE = 5
_EDITED = "its numbers were edited after they were recorded"
_INHERITED = "the test's id is a position in a list, which another case held before (pass ids=)"


def incomparable(old: Entry, new: Entry, other_cases: Sequence[Entry] | None) -> str | None:
    """Why `new` cannot be judged against `old`, if so.

    `other_cases` are the entries of the test's other parameters, if its id is only a position.
    """
    return next(_reasons(old, new, other_cases), None)


def value_incomparable(old: Value, new: Value, other_cases: Sequence[Value] | None) -> str | None:
    """As `incomparable`, for a number of the user's own."""
    if old.better != new.better:
        return f"better changed from {old.better} to {new.better}"
    if old != old.with_checksum():
        return _EDITED
    nearest = min([old, *(other_cases or ())], key=lambda other: abs(other.score - new.score))
    return None if nearest is old else _INHERITED


def _reasons(old: Entry, new: Entry, other_cases: Sequence[Entry] | None) -> Iterator[str]:
    for field in ("metric", "scorer", "positive_class", "higher_is_better"):
        if (before := getattr(old, field)) != (after := getattr(new, field)):
            yield f"{field.replace('_', ' ')} changed from {before} to {after}"
    counts = old.folds.get("count"), new.folds.get("count")
    # Other rows may allow another number of folds, as when a rare class has one row more.
    if counts[0] != counts[1] and (1 in counts or old.digests.get("y") == new.digests.get("y")):
        yield "the fold count changed from {} to {}".format(*counts)
    if _edited(old, new):
        yield _EDITED
    if other_cases is not None and _inherited(old, new, other_cases):
        yield _INHERITED
    yield from _size("rows", old.rows, new.rows)
    if old.exam and new.exam:
        yield from _size("scored rows", old.exam.scored_rows, new.exam.scored_rows)
        yield from _grouping(
            old.exam.groups, new.exam.groups, new.exam.scored_rows / old.exam.scored_rows
        )
        yield from _presence("time order", old.exam.time_ordered, new.exam.time_ordered)
        if old.exam.spans != new.exam.spans:
            before, after = (exam.spans or "the defaults" for exam in (old.exam, new.exam))
            yield f"the folds changed from {before} to {after}"
        yield from _classes(old.exam, new.exam, old.rows, new.rows)
        if old.digests.get("y") != new.digests.get("y"):
            yield from _other_data(old.exam, new.exam)
    yield from _weights(old, new)
    yield from _splitting(old, new)
    yield from _segments(old, new)
    yield from _relabelled(old, new)


def _relabelled(old: Entry, new: Entry) -> Iterator[str]:
    if old.examples or old.periods or not (old.exam and new.exam and old.exam.ids):
        return
    if old.exam.ids == new.exam.ids and old.exam.labels != new.exam.labels:
        yield "the same ids have other labels, and without keep_ids it cannot tell which"


def _edited(old: Entry, new: Entry) -> bool:
    if old.exam or old.checksum:
        return old != old.with_checksum()
    # Format 1 has no checksum, but a score must agree with those of its folds or blocks.
    if old.folds.get("count") != 1:
        return abs(old.score - statistics.fmean(old.scores)) > 1e-6 * max(map(abs, old.scores))
    if old.scores == new.scores and same_rows(old, new) and old.parameters == new.parameters:
        return not math.isclose(old.score, new.score, rel_tol=0.002)
    stray = max(min(old.scores) - old.score, old.score - max(old.scores))
    return min(new.scores) <= new.score <= max(new.scores) and stray > 0.02 * abs(old.score)


def _inherited(old: Entry, new: Entry, other_cases: Sequence[Entry]) -> bool:
    """Whether the entry may be another case's: the present is as close to one of those."""
    if old.parameters.get("class") != new.parameters.get("class"):
        return True
    distance = len(differences(old.parameters, new.parameters))
    return any(
        (new.scores == other.scores != old.scores)
        or (same_rows(other, new) and not same_rows(old, new))
        or (
            other.parameters != old.parameters
            and len(differences(other.parameters, new.parameters)) <= distance
        )
        for other in other_cases
    )


def _size(noun: str, old: int, new: int) -> Iterator[str]:
    if not _FEWEST_ROWS * old <= new <= _MOST_ROWS * old:
        yield f"the {noun} went from {old:,} to {new:,}"


def _presence(noun: str, old: bool, new: bool) -> Iterator[str]:
    if old != new:
        yield f"the {noun} was {'added' if new else 'dropped'}"


def _grouping(old: int, new: int, growth: float) -> Iterator[str]:
    yield from _presence("grouping", old > 0, new > 0)
    # More rows bring more groups, larger groups, or some of each.
    if not _FEWEST_ROWS * min(growth, 1) * old <= new <= max(growth, 1) * old / _FEWEST_ROWS:
        yield f"the grouping changed from {old:,} groups to {new:,}"


def _classes(old: Exam, new: Exam, old_rows: int, new_rows: int) -> Iterator[str]:
    lost = old.class_count - new.class_count
    # A fresh sample of a long tail lacks a few of the rarest classes, and has others instead.
    if lost > 0 and lost >= old.class_count / 10:
        yield f"the classes went from {old.class_count:,} to {new.class_count:,}"
    for label, was in old.classes.items():
        if not (now := new.classes.get(label, 0)):
            yield f"class {label} is gone"
        low, high = sorted((was * (1 - now), now * (1 - was)))
        noise = math.sqrt(max(was, now) * (1 / old_rows + 1 / new_rows))
        if high > _MOST_CHANGE * low and abs(was - now) > 4 * noise:
            yield f"class {label} went from {was:.1%} of the rows to {now:.1%}"


def _other_data(old: Exam, new: Exam) -> Iterator[str]:
    """With the same y, other columns are a change to the model. With another y, they are not."""
    if bool(old.class_count) != bool(new.class_count):
        yield "y changed between classes and numbers"
    pairs = list(zip(old.target_scale, new.target_scale, strict=False))
    if pairs and all(max(pair) > _MOST_CHANGE * min(pair) for pair in pairs):
        yield "y is on another scale: its mean size went from {:g} to {:g}".format(*pairs[0])
    narrow, wide = sorted((old.column_count, new.column_count))
    names = [set(exam.columns.split()) for exam in (old, new)]
    if 0 < 2 * narrow < wide or 2 * len(names[0] & names[1]) < min(map(len, names)):
        yield "this is other data, with another y and other columns"
    pairs = list(zip(old.column_scales, new.column_scales, strict=False))
    rescaled = sum(max(pair) > _MOST_COLUMN_CHANGE * min(pair) > 0 for pair in pairs)
    if (narrow, names[0]) == (wide, names[1]) and 2 * rescaled > len(pairs):
        yield "this is other data, with another y and most columns on another scale"


def _weights(old: Entry, new: Entry) -> Iterator[str]:
    if old.digests.get("weights") == new.digests.get("weights"):
        return
    if old.exam and new.exam:
        weighted = old.exam.weighted, new.exam.weighted
    else:
        weighted = "weights" in old.digests, "weights" in new.digests
    yield from _presence("weighting", *weighted)
    if any(weighted) and same_rows(old, new):
        yield "the same rows have other weights"


def _splitting(old: Entry, new: Entry) -> Iterator[str]:
    """This is all that format 1 knows of groups and of time order."""
    if old.digests.get("folds") == new.digests.get("folds"):
        return
    if (before := old.folds.get("scheme")) != (after := new.folds.get("scheme")):
        yield f"the folds changed from {before} to {after}"
    seeds = old.folds.get("seed"), new.folds.get("seed")
    yield from _presence("shuffling", seeds[0] is not None, seeds[1] is not None)
    if old.folds | {"runs": 1} == new.folds | {"runs": 1} and same_rows(old, new):
        yield "the same rows are split in another way"


def _segments(old: Entry, new: Entry) -> Iterator[str]:
    if not new.slices:  # the gate has no `by`
        return
    if not old.slices.keys() & new.slices.keys():
        yield "the baseline has none of these segments yet"
    if gone := sorted(old.slices.keys() - new.slices.keys()):
        yield f"no rows are left where {listing(gone, 4)}"
    for name, part in old.slices.items():
        if part.stand_in != new.slices[name].stand_in:
            yield f"{old.metric} is no longer defined where {name}"
