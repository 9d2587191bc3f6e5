"""Records what a later failure needs to name its rows and columns, and reads that back."""

import base64
import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pytest_modelcheck.analysis.blame import digests
from pytest_modelcheck.analysis.blame.culprit import MIN_ROWS
from pytest_modelcheck.analysis.blame.digests import PACKED_BYTES, ColumnDigest, short
from pytest_modelcheck.analysis.blame.outcomes import ErrorChange, Outcomes, outcomes
from pytest_modelcheck.analysis.segments import Family, every_column
from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.entry import BlameTrace, Entry
from pytest_modelcheck.core.secrets import digest, without_tokens
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array

_FEW_ROWS, _SMALL_BYTES, _MOST_BYTES = 5000, 9700, 49_700
_OVERHEAD = 480
"""The bytes of a trace with no column and no row."""
_LINE, _MARGIN = 100, 16
"""The characters of a line of base 64, and the bytes around those of any line."""
_MOST_LINES, _MOST_SEGMENT_LINES = 60, 20
_MOST_NAMED = 200
_LONGEST_NAME = 60
_LEVEL_BITS = 4
_TOP = 2**_LEVEL_BITS - 1


def bytes_left(entry: Entry) -> int:
    """The bytes left for a trace. Many segments take more than a small entry has by themselves."""
    used = file.size(replace(entry, trace=None)) + _OVERHEAD
    small = entry.rows <= _FEW_ROWS and used < _SMALL_BYTES
    return max((_SMALL_BYTES if small else _MOST_BYTES) - used, 0)


def fits(entry: Entry) -> bool:
    return file.size(entry) - file.size(replace(entry, trace=None)) <= bytes_left(entry) + _OVERHEAD


@dataclass(frozen=True)
class ColumnChanges:
    """How the columns of X differ from a baseline's."""

    kept: Sequence[ColumnDigest] = ()
    changed: Sequence[ColumnDigest] = ()
    added: Sequence[ColumnDigest] = ()
    gone: list[str] = field(default_factory=list)
    exact: bool = True
    """False where several columns share a digest, so that only some of `changed` did change."""
    renamed: bool = False
    """A wide table has other names, so that `changed` may be new columns."""


@dataclass(frozen=True, eq=False)
class Tracer:
    """Nothing is computed until it is asked for, which a gate that passes never does."""

    evaluation: Evaluation
    metric: Metric

    @cached_property
    def _order(self) -> Array:
        """By id where there are ids, so that reordering the rows changes no digest."""
        data = self.evaluation.data
        return np.arange(len(data)) if data.ids is None else np.argsort(data.ids, kind="stable")

    @cached_property
    def _columns(self) -> list[ColumnDigest]:
        return digests.of_columns(self.evaluation.data, self._order)

    @cached_property
    def _by_name(self) -> list[ColumnDigest]:
        return sorted(self._columns, key=lambda column: str(column.label))

    @cached_property
    def _y(self) -> ColumnDigest:
        return digests.of_array(self.evaluation.data.target.values(), self._order)

    @cached_property
    def _outcomes(self) -> Outcomes | None:
        return outcomes(self.evaluation, self.metric)

    @cached_property
    def header(self) -> BlameTrace:
        """The trace without its columns and rows."""
        data, order = self.evaluation.data, self._order
        return BlameTrace(
            identity=short(str(len(data)), "" if data.ids is None else "\0".join(data.ids[order])),
            y=self._y.digest,
            weights="" if data.weights is None else digests.of_array(data.weights, order).digest,
        )

    def of_table(self, segment_lines: int = _MOST_SEGMENT_LINES) -> BlameTrace:
        """With a line for each column, however many there are, and the segments that fit."""
        found: list[bytes] = []
        for _, own in self._segments():
            if len(found) + len(own) <= segment_lines * _LINE // 4:
                found += own
        named = [f"{column.digest} {_name(column)}" for column in self._columns]
        return replace(self.header, columns=named, segments=_lines(b"".join(sorted(found))))

    def _segments(self) -> Iterator[tuple[Family, list[bytes]]]:
        frame = digests.table(self.evaluation.data)
        if frame is not None and frame.shape[1] <= _MOST_NAMED:
            hashes = digests.of_rows(frame, self._order)
            for family in every_column(self.evaluation, MIN_ROWS):
                yield family, digests.of_segments(family, self.evaluation.rows, hashes)

    def touched_since(
        self, old: BlameTrace, changed: Collection[Hashable]
    ) -> Iterator[tuple[Family, Array]]:
        """Each family in which only some segments have other values than before, and those."""
        before, frame = set(_unpacked(old.segments)), digests.table(self.evaluation.data)
        assert frame is not None
        cells = digests.of_cells(frame.loc[:, frame.columns.isin(changed)])[self.evaluation.rows]
        for family, own in self._segments():
            touched = family.judged[np.array([found not in before for found in own], bool)]
            intact = cells[~np.isin(family.codes, touched)]
            # Where the columns hold one value, as beside a one-hot sibling, no change could show.
            if 0 < len(touched) < len(own) and (intact != intact[0]).any():
                yield family, touched

    def record(self, room: int) -> BlameTrace:
        trace = self.of_table(min(room // 8 // (_LINE + _MARGIN), _MOST_SEGMENT_LINES))
        if (found := self._outcomes) is not None:
            trace = self._with_rows(
                trace, found, min(room * 4 // 7 // (_LINE + _MARGIN), _MOST_LINES)
            )
        room -= sum(len(line) + _MARGIN for line in (*trace.outcomes, *trace.segments))
        needed = sum(len(ascii(line)) + _MARGIN for line in trace.columns)
        if needed <= room and len(trace.columns) <= _MOST_NAMED:
            return trace
        trace = replace(trace, columns=[])
        if not (most := room // (_LINE + _MARGIN) * _LINE // 4):
            return trace
        run = math.ceil(len(self._columns) / most)
        packed = _lines(b"".join(self._runs(run)))
        return replace(trace, packed_columns=packed, column_run=run, column_names=self._names)

    @property
    def _names(self) -> str:
        return short(*(str(column.label) for column in self._by_name))

    def _runs(self, run: int) -> list[bytes]:
        """Three bytes for each run of so many columns."""
        found = [column.digest for column in self._by_name]
        return [
            bytes.fromhex(short(*found[i : i + run]))[:PACKED_BYTES]
            for i in range(0, len(found), run)
        ]

    def columns_since(self, old: BlameTrace) -> ColumnChanges | None:
        """None unless both sides have columns."""
        if not self._columns:
            return None
        if old.columns:
            return self._named_since(old)
        before, run = _unpacked(old.packed_columns), old.column_run
        if not before or not run:
            return None
        now = self._runs(run)
        if renamed := old.column_names != self._names or len(before) != len(now):
            same = list(map(set(before).__contains__, now))
        else:
            same = [a == b for a, b in zip(before, now, strict=True)]
        kept, changed = (
            [c for i, c in enumerate(self._by_name) if same[i // run] == wanted]
            for wanted in (True, False)
        )
        return ColumnChanges(kept, changed, exact=run == 1, renamed=renamed)

    def _named_since(self, old: BlameTrace) -> ColumnChanges:
        before = [(name, key) for key, _, name in (line.partition(" ") for line in old.columns)]
        numbered = [str(i) for i in range(len(before))]
        names = [name for name, _ in before], [str(column.label) for column in self._columns]
        if len(before) == len(self._columns) and numbered in names:  # an array has no names
            before = [(name, key) for name, (_, key) in zip(names[1], before, strict=True)]
        left: dict[str, list[str]] = {}  # several columns may have one name
        for name, key in before:
            left.setdefault(name, []).append(key)
        kept, changed, added = [], [], []
        for column in self._columns:
            if not (keys := left.get(str(column.label)) or left.get(digest(str(column.label)))):
                added.append(column)
            elif keys.pop(0) == column.digest:
                kept.append(column)
            else:
                changed.append(column)
        return ColumnChanges(kept, changed, added, [name for name, keys in left.items() if keys])

    def same_rows(self, old: BlameTrace, columns: ColumnChanges | None, same_X: bool) -> bool:
        """An equal y does not show it, since rows of one class may have changed places."""
        if old.identity != self.header.identity:
            return False
        if columns and any(column.shuffled for column in columns.kept):
            return True
        if old.y != self.header.y:
            return False
        if same_X or self.evaluation.data.ids is not None:
            return True
        if columns:
            return bool(columns.kept) and not columns.changed
        return self.evaluation.data.X is None and self._y.shuffled  # a row is then only its place

    def _scored(self, found: Outcomes) -> Array:
        """The places in the order of the rows that have an outcome."""
        return np.flatnonzero(np.isfinite(found.errors[self._order]))

    def _seal(self, trace: BlameTrace, found: Outcomes) -> str:
        """Ties the outcomes to the rows that were scored, and shows an edit or a bad merge."""
        facts = f"{trace.kept_rows} {trace.error_range} {found.by_score} {self._bits}"
        return short(self._scored(found).astype("<i8").tobytes(), facts, *trace.outcomes)

    @property
    def _bits(self) -> int:
        return _LEVEL_BITS if self.evaluation.task.continuous else 1

    @property
    def _even(self) -> bool:
        """Whether levels are evenly spaced, as suits the user's own scores, or by ratio."""
        return not self.evaluation.task.methods

    def _with_rows(self, trace: BlameTrace, found: Outcomes, lines: int) -> BlameTrace:
        rows = self._order[_sample(self._scored(found), lines * _LINE * 6 // self._bits)]
        if not len(rows):
            return trace
        errors = found.errors[rows]
        span = _span(errors, self._even) if self._bits > 1 else []
        bits = (
            _levels(errors, span, self._even).astype(np.uint8)[:, None] >> np.arange(self._bits) & 1
        )
        packed = _lines(np.packbits(bits).tobytes())
        trace = replace(trace, outcomes=packed, kept_rows=len(rows), error_range=span)
        return replace(trace, seal=self._seal(trace, found))

    def change_since(self, old: BlameTrace) -> ErrorChange | None:
        """For rows that are known to be the same. None if others of them are held out now."""
        if (found := self._outcomes) is None or old.seal != self._seal(old, found):
            return None
        scored, span = self._scored(found), old.error_range
        rows = self._order[_sample(scored, old.kept_rows)]
        stored = np.frombuffer(_unlined(old.outcomes), np.uint8)
        bits = np.unpackbits(stored, count=len(rows) * self._bits).reshape(len(rows), -1)
        before, errors = bits @ 2 ** np.arange(self._bits), found.errors[rows]
        sampled, now = len(rows) < len(scored), _levels(errors, span, self._even)
        if not span:
            return ErrorChange(
                rows, before.astype(float), now.astype(float), found, sampled=sampled
            )
        edges = _edges(span, self._even)
        was = ((edges + np.append(edges[0] * self._even, edges[:-1])) / 2)[before]
        return ErrorChange(rows, was, np.where(now == before, was, errors), found, True, sampled)


def _name(column: ColumnDigest) -> str:
    name = str(column.label)
    private = column.rare or len(name) > _LONGEST_NAME or without_tokens(name) != name
    return digest(name) if private and isinstance(column.label, str) else name


def _sample(places: Array, most: int) -> Array:
    """Spread by the golden ratio, which no pattern in the rows follows and no version changes."""
    if len(places) <= most:
        return places
    spread = np.arange(len(places), dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return places[np.sort(np.argpartition(spread, most)[:most])]


def _span(errors: Array, even: bool) -> list[float]:
    """Where the lowest level and the highest end. Unless they are even, as powers of two."""
    if even:
        return [float(errors.min()), float(errors.max())]
    if not len(errors := errors[errors > 0]):
        return [-100, -99]
    high = min(math.floor(math.log2(errors.max())) + 1, 1000)
    return [max(math.floor(math.log2(np.quantile(errors, 0.2))), high - 20), high]


def _edges(span: Sequence[float], even: bool) -> Array:
    edges: Array = np.linspace(span[0], span[1], _TOP + 1)
    return edges if even else 2**edges


def _levels(errors: Array, span: Sequence[float], even: bool) -> Array:
    levels: Array = np.searchsorted(_edges(span, even), errors) if span else errors > 0.5
    return levels


def _lines(data: bytes) -> list[str]:
    text = base64.urlsafe_b64encode(data).decode()
    return [text[start : start + _LINE] for start in range(0, len(text), _LINE)]


def _unpacked(lines: Sequence[str]) -> list[bytes]:
    """No digests, if an edit has spoilt them."""
    try:
        stored = _unlined(lines)
    except ValueError:
        return []
    return [stored[i : i + PACKED_BYTES] for i in range(0, len(stored), PACKED_BYTES)]


def _unlined(lines: Sequence[str]) -> bytes:
    return base64.urlsafe_b64decode("".join(lines))
