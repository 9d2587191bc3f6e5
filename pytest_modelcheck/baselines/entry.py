"""What a baseline holds for one gate."""

import hashlib
import json
import math
import statistics
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self, get_args, get_origin, get_type_hints


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The score of some rows."""

    score: float
    scores: list[float]
    """One for each fold or block."""
    rows: int
    stand_in: bool = False
    """The metric is undefined on these rows, so the scores are of a stand-in on its scale."""


@dataclass(frozen=True, kw_only=True)
class Exam:
    """What makes a score easy or hard to reach, besides the model. New in format 2."""

    scored_rows: int
    """Held-out rows with a weight above zero."""
    weighted: bool = False
    time_ordered: bool = False
    spans: str = ""
    """The gap and the length of the scored periods, where the folds were given them."""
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
    labels: str = ""
    """One digest of every row's y with its id, or else with its position. New in format 3."""
    ids: str = ""
    """One digest of all the ids."""
    dealt: str = ""
    """One digest of which rows each fold trains on and scores."""
    weights: list[float] = field(default_factory=list)
    """A few sums of all the weights, each with other random signs."""


@dataclass(frozen=True, kw_only=True)
class Period:
    """The rows of one time fold. Each side is its first time, its last, its rows and y's digest."""

    scored: list[str]
    trained: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where an entry of a saved run came from."""

    commit: str = ""
    baseline: str = ""
    """A digest of the committed entry that the run saw, if there was one."""


@dataclass(frozen=True, kw_only=True)
class BlameTrace:
    """What lets a failure name its rows and columns. No verdict depends on it.

    Rows are taken in the order of their ids, if they have any.
    """

    identity: str
    """One digest of the number of rows and all their ids."""
    y: str
    weights: str = ""
    columns: list[str] = field(default_factory=list)
    """The digest and the name of each column."""
    packed_columns: list[str] = field(default_factory=list)
    """Instead, for a wide table: three bytes for each `column_run` columns, in base 64."""
    column_run: int = 0
    column_names: str = ""
    """One digest of a wide table's names."""
    segments: list[str] = field(default_factory=list)
    """In base 64, three bytes for all the values in each segment of each column."""
    outcomes: list[str] = field(default_factory=list)
    """For each of `kept_rows` held-out rows, in base 64: right or wrong, or a level of error."""
    kept_rows: int = 0
    error_range: list[float] = field(default_factory=list)
    """The powers of two between which the levels lie."""
    seal: str = ""
    """A digest of the outcomes, and of which rows were held out."""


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
    constant: bool = False
    """The model gave every row the same answer."""
    session_fixture: str | None = None
    """The fixture that holds the gate, if tests in any file may use it."""
    exam: Exam | None = None
    """None in an entry that was recorded in format 1."""
    trace: BlameTrace | None = None
    periods: list[Period] = field(default_factory=list)
    examples: dict[str, Any] = field(default_factory=dict)
    """By id: the label, and then in each training run the response to each of `methods`."""
    methods: list[str] = field(default_factory=list)
    accepted_from: float | None = None
    """The score of a saved run from which a drop to this one was accepted."""
    saved: Origin | None = None
    checksum: str | None = None

    @property
    def repeats(self) -> int:
        """How many shuffles of the folds `scores` holds, one after the other."""
        folds = self.folds.get("count")
        return max(len(self.scores) // folds, 1) if type(folds) is int and folds > 1 else 1

    @property
    def runs(self) -> int:
        """How many training runs each score is the mean of."""
        runs = self.folds.get("runs")
        return runs if type(runs) is int and runs > 1 else 1

    def first_repeat(self) -> Self:
        scores = self.scores[: len(self.scores) // self.repeats]
        return replace(self, scores=scores, score=statistics.fmean(scores))

    def with_checksum(self) -> Self:
        """The entry as it is recorded, so that a later edit of its numbers shows."""
        parts: dict[str, Scores] = {"": self, **self.slices}
        numbers = {
            name: [part.rows, *map(float, (self.refit_sd, part.score, *part.scores))]
            for name, part in parts.items()
        }
        sealed = [numbers, self.examples] if self.examples else numbers
        return replace(self, checksum=_checksum(sealed))

    def to_json(self) -> dict[str, Any]:
        fields = asdict(replace(self, examples={}), dict_factory=_without_blanks)
        return fields | ({"examples": self.examples} if self.examples else {})


@dataclass(frozen=True)
class Value:
    """A number of the user's own."""

    score: float
    better: str
    session_fixture: str | None = None
    accepted_from: float | None = None
    saved: Origin | None = None
    checksum: str | None = None

    def with_checksum(self) -> Self:
        return replace(self, checksum=_checksum(float(self.score)))

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_without_blanks)


type Record = Entry | Value


def from_json(data: Any) -> Record:
    """Raises a ValueError that holds the name of a field which is missing or wrong."""
    own_number = isinstance(data, dict) and "better" in data
    given = _checked(Value if own_number else Entry, data)
    given |= {
        name: part(**_checked(part, given[name])) for name, part in _PARTS.items() if name in given
    }
    if own_number:
        return Value(**given)
    slices = given.get("slices", {})
    given["slices"] = {name: Scores(**_checked(Scores, part)) for name, part in slices.items()}
    given["periods"] = [Period(**_checked(Period, part)) for part in given.get("periods", ())]
    return Entry(**given)


def digest(entry: Record | None) -> str:
    return "" if entry is None else _checksum([entry.score, entry.checksum, entry.accepted_from])


def _checksum(numbers: Any) -> str:
    return hashlib.sha256(json.dumps(numbers, sort_keys=True).encode()).hexdigest()[:8]


_ALWAYS = {"metric", "score", "scores", "rows", "scored_rows", "higher_is_better"}
_ALWAYS |= {"folds", "digests", "parameters", "versions", "identity", "y", "scored"}
_PARTS = {"exam": Exam, "trace": BlameTrace, "saved": Origin}
_HINTS = {kind: get_type_hints(kind) for kind in (Scores, Period, Entry, Value, *_PARTS.values())}


def _without_blanks(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    kept = _ALWAYS | {"accepted_from"}
    return {name: value for name, value in pairs if value or (name in kept and value is not None)}


def _checked(record: type[Any], data: Any) -> dict[str, Any]:
    data = data if isinstance(data, dict) else {}
    for name, hint in _HINTS[record].items():
        required = name in _ALWAYS
        if not (_fits(data[name], hint) if name in data else not required):
            raise ValueError(name)
    if "scores" in data and len(data["scores"]) < 2:
        raise ValueError("scores")
    return {f.name: data[f.name] for f in fields(record) if f.name in data}


def _fits(value: Any, hint: Any) -> bool:
    if hint in (float, float | None):
        return type(value) in (int, float) and math.isfinite(value)
    if hint is int:
        return type(value) is int and value > 0
    if get_origin(hint) is list:
        return isinstance(value, list) and all(_fits(item, *get_args(hint)) for item in value)
    if hint == dict[str, float]:
        return isinstance(value, dict) and all(_fits(item, float) for item in value.values())
    nested = get_origin(hint) is dict or hint in (Period, *(p | None for p in _PARTS.values()))
    return isinstance(value, dict if nested else hint)
