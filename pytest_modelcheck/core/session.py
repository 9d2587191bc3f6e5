"""The settings and running totals of one pytest run, or of a script that uses gates."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypedDict

if TYPE_CHECKING:
    from pytest_modelcheck.core.errors import GateFailure
    from pytest_modelcheck.core.result import GateResult

MISSES = "gate_failures"
"""The attribute under which an exception holds the failures that `all_gates` deferred."""


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    folds: int = 10
    jobs: int | None = None
    """None is `auto`."""
    dask: str | None = None
    memory: int = 2 * 10**9
    cache_size: int = 10**9
    siblings: int = 1
    """How many xdist workers share this machine."""
    update: bool = False
    save: Path | None = None
    """The folder to which regression gates write their entries, in place of judging."""
    commit: str = ""
    """The commit that such a run is of."""
    against: Path | None = None
    """The folder of a saved run that regression gates must also hold against."""
    charts: bool = False
    """Whether a report will draw charts that cost time to compute."""


@dataclass(frozen=True)
class Place:
    """Where gates are being called from: a test, a fixture wider than one test, or an import."""

    file: Path
    name: str
    """The node id without its file, or `fixture:NAME`."""
    selector: str
    """What to put after `pytest` to run it again."""
    shared: str | None = None
    """Outside a test: an id that is the same on every xdist worker that runs this code."""
    former_name: str | None = None
    """The name under which format 1 baselines know it."""
    positional: bool = False
    """The name holds a position in a list of parameters, as `model0` does."""
    session_fixture: str | None = None
    """The fixture's own name, if it may serve tests in any file."""
    parameters: Sequence[object] = ()
    """The values that the test or fixture was parametrised with."""
    keys: set[str] = field(default_factory=set)
    """The baseline entries that gates here have used."""
    calls: Counter[str] = field(default_factory=Counter)
    """How often each call with `depends_on` has been made here."""


class BaselineUse(TypedDict):
    """One gate's use of a baseline entry, in values that can travel as JSON."""

    path: str
    test: str
    key: str
    found_under: str
    """`test`, or the former name under which the entry still stands."""
    shared: str | None
    update: dict[str, Any] | None
    """The entry to record, if the test passes. An empty one removes the entry."""
    remark: str
    """What to say beside the recorded score."""
    saved: dict[str, Any] | None
    """The entry for the saved run, whatever becomes of the test."""
    set_up: bool
    """Its fixture serves many tests and was set up, so no one test's outcome bears on it."""


@dataclass
class Session:
    """What gates need around them. The plugin fills it in; the defaults suit scripts."""

    settings: Settings = field(default_factory=Settings)
    root: Path | None = None
    """pytest's root directory."""
    began: int = field(default_factory=time.time_ns)
    place: Place | None = None
    calls: Counter[str] = field(default_factory=Counter)
    """As `Place.calls`, for calls that have no place."""
    record: Callable[[GateResult, BaseException | None], None] = lambda result, error: None
    deferred: list[list[GateFailure]] = field(default_factory=list)
    """For each open `all_gates` block, the failures that wait for its end."""
    skips: tuple[type[BaseException], ...] = ()
    """The exceptions with which a test excuses itself."""
    baselines: list[BaselineUse] = field(default_factory=list)
    """The baseline entries used since the last test report, each with any update to it."""
    cache_dir: Callable[[], Path | None] = lambda: None
    metrics: Callable[[], Mapping[str, Any]] = dict
    vouch: Callable[[Any], object] = lambda estimator: None
    terminal: TextIO | None = None
    """Where progress is drawn."""
    fits: Counter[str] = field(default_factory=Counter)
    """Fits of final estimators: `run`, `reused`, and the part of those that came from `disk`.
    A fitted model's passes over a table are `inferences_run` and `inferences_reused`."""
    remarks: set[str] = field(default_factory=set)
    """What was reused on the user's word, and why fits were not reused, or did not run where
    they were meant to."""
    alerts: set[str] = field(default_factory=set)
    """Faults in the set-up, which every run shows."""
    libraries: set[str] = field(default_factory=lambda: {"sklearn", "numpy", "scipy", "pandas"})
    """Those whose versions the reports name."""
    runtime: Any = None
    """The engine's stores and workers, made when first needed."""
    cleanup: ExitStack = field(default_factory=ExitStack)


# A stack, since pytester runs pytest inside pytest. Not a context variable, since a gate that a
# test calls from another thread belongs to the same run.
_sessions = [Session()]


def current() -> Session:
    return _sessions[-1]


@contextmanager
def activate(session: Session) -> Iterator[Session]:
    _sessions.append(session)
    try:
        with session.cleanup:
            yield session
    finally:
        _sessions.pop()
