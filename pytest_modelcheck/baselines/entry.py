"""What a baseline holds for one gate."""

from __future__ import annotations

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self, get_origin, get_type_hints


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The score of some rows."""

    score: float
    scores: list[float]
    """One for each fold or block."""
    rows: int
    metric: str | None = None
    """A segment has one only where the gate's own metric is undefined on it."""


@dataclass(frozen=True, kw_only=True)
class Exam:
    """What makes a score easy or hard to reach, besides the model. New in format 2."""

    scored_rows: int
    """Held-out rows with a weight above zero."""
    weighted: bool = False
    time_ordered: bool = False
    groups: int = 0
    class_count: int = 0
    classes: dict[str, float] = field(default_factory=dict)
    """The share of each common class. A rare label could be one person's, and is not named."""
    target_scale: list[float] = field(default_factory=list)
    """Without classes: the mean size of y and its mean distance from its mean, to two digits."""
    column_count: int = 0
    columns: str = ""
    """Short digests of some of the column names, between spaces."""
    column_scales: list[float] = field(default_factory=list)
    """For some columns of numbers, the mean distance from their mean, to one digit."""


@dataclass(frozen=True, kw_only=True)
class Entry(Scores):
    metric: str
    higher_is_better: bool
    folds: dict[str, Any]
    digests: dict[str, str]
    parameters: dict[str, Any]
    versions: dict[str, str]
    scorer: str | None = None
    positive_class: str | None = None
    refit_sd: float = 0.0
    slices: dict[str, Scores] = field(default_factory=dict)
    session_fixture: str | None = None
    """The fixture that holds the gate, if tests in any file may use it."""
    exam: Exam | None = None
    """None in an entry that was recorded in format 1."""
    checksum: str | None = None

    def with_checksum(self) -> Self:
        """The entry as it is recorded, so that a later edit of its numbers shows."""
        parts: dict[str, Scores] = {"": self, **self.slices}
        numbers = {
            name: [part.rows, *map(float, (self.refit_sd, part.score, *part.scores))]
            for name, part in parts.items()
        }
        text = json.dumps(numbers, sort_keys=True)
        return replace(self, checksum=hashlib.sha256(text.encode()).hexdigest()[:8])

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_without_blanks)

    @classmethod
    def from_json(cls, data: Any) -> Entry:
        """Raises a ValueError that holds the name of a field which is missing or wrong."""
        given = _checked(cls, data)
        slices = given.get("slices", {})
        given["slices"] = {name: Scores(**_checked(Scores, part)) for name, part in slices.items()}
        if "exam" in given:
            given["exam"] = Exam(**_checked(Exam, given["exam"]))
        return cls(**given)


_ALWAYS = {"score", "scores", "rows", "scored_rows", "higher_is_better"}
_ALWAYS |= {"folds", "digests", "parameters", "versions"}
_HINTS = {record: get_type_hints(record) for record in (Scores, Exam, Entry)}


def _without_blanks(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in pairs if value or name in _ALWAYS}


def _checked(record: type[Any], data: Any) -> dict[str, Any]:
    data = data if isinstance(data, dict) else {}
    for name, hint in _HINTS[record].items():
        required = name in _ALWAYS or (name, record) == ("metric", Entry)
        if not (_fits(data[name], hint) if name in data else not required):
            raise ValueError(name)
    if "scores" in data and len(data["scores"]) < 2:
        raise ValueError("scores")
    return {f.name: data[f.name] for f in fields(record) if f.name in data}


def _fits(value: Any, hint: Any) -> bool:
    if hint is float:
        return type(value) in (int, float) and math.isfinite(value)
    if hint is int:
        return type(value) is int and value > 0
    if hint == list[float]:
        return isinstance(value, list) and all(_fits(item, float) for item in value)
    if hint == dict[str, float]:
        return isinstance(value, dict) and all(_fits(item, float) for item in value.values())
    return isinstance(value, dict if get_origin(hint) is dict or hint == Exam | None else hint)
