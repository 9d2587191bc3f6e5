"""Runs beside the tests, and puts what their gates found on each test report.

It travels as one JSON string: xdist cannot send NumPy values, and a worker that tries to dies.
"""

import inspect
import itertools
import json
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_modelcheck.core.session import MISSES, BaselineUse, Place, Session
from pytest_modelcheck.plugin import names

if TYPE_CHECKING:
    from pytest_modelcheck.core.result import GateResult

ATTRIBUTE = "modelcheck"
PLACE = "modelcheck_place"


class Recorder:
    def __init__(self, config: pytest.Config, session: Session) -> None:
        self._config, self._session = config, session
        self._pending: list[tuple[dict[str, Any], BaseException | None]] = []
        self._made_here = 0
        self._last_use: BaselineUse | None = None
        self._variants: dict[str, list[tuple[names.Name, object]]] = {}
        """The parameters behind each wider fixture, by name and by value."""
        self._names: dict[pytest.Item, names.Name] = {}
        self._item: pytest.Item | None = None
        self._runs = itertools.count()
        self._run_id = ""
        """Tells one attempt at a test from the next."""
        self._order: dict[str, int] = {}
        self.collected: dict[str, dict[str, str]] = {}
        """The name of each test in each collected file, by the keys that its baselines may have."""
        self.incomplete: set[str] = set()
        """Files of which some part failed to collect, or skipped itself."""
        session.record = self._record

    def _record(self, result: GateResult, error: BaseException | None) -> None:
        from pytest_modelcheck.fitting.parameters import reported

        place, result = self._session.place, replace(result, details=reported(result.details))
        shared = f"{place.shared} {self._made_here}" if place and place.shared else None
        self._made_here += 1
        # A gate claims its baseline before it reaches a verdict, so a new claim is this gate's.
        # One that guards several metrics reports the first, unless the last one claimed failed.
        earlier, entry = self._last_use, None
        if new := list(
            itertools.takewhile(lambda u: u is not earlier, self._session.baselines[::-1])
        ):
            use, self._last_use = new[-1 if result.passed else 0], new[0]
            tests = [use["test"], place.former_name if place else None]
            entry = {"path": use["path"], "key": use["key"], "tests": list(filter(None, tests))}
        self._pending.append(
            ({"result": result.to_json(), "shared": shared, "entry": entry}, error)
        )

    def _selector(self, path: Path) -> str:
        start = self._config.invocation_params.dir
        return os.path.relpath(path, start) if path.anchor == start.anchor else str(path)

    @contextmanager
    def _at(self, place: Place) -> Iterator[None]:
        session = self._session
        before = session.place, self._made_here
        session.place = place
        self._made_here = 0
        try:
            yield
        finally:
            session.place, self._made_here = before

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        path, made = collector.path, len(self._pending)
        with self._at(Place(path, "import", self._selector(path), collector.nodeid)):
            report = yield
        if isinstance(collector, pytest.File):
            self.collected.setdefault(str(path), {})
        if not report.passed:
            self.incomplete.add(str(path))
        for gate, _ in self._pending[made:]:
            gate["result"]["test"] = collector.nodeid
        if report.failed:
            self._attach(report, collector.nodeid, None, assume_raised=True)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        tests = self.collected.setdefault(str(item.path), {})
        name = self._names[item] = names.of_test(item, taken=tests)
        tests[name.text] = tests[name.former] = name.text

    def _name(self, item: pytest.Item) -> names.Name:
        return self._names.get(item) or names.of_test(item, taken=())  # a plugin may add items

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._order = {item.nodeid: index for index, item in enumerate(session.items)}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._item, name = item, self._name(item)
        # An id with a credential in it is not printed, so all of that test's cases are selected.
        test = name.text if name.text == name.former else name.text.partition("[")[0]
        selector = f"{self._selector(item.path)}::{test}"
        values = list(getattr(getattr(item, "callspec", None), "params", {}).values())
        place = Place(item.path, name.text, selector, None, name.former, name.positional)
        with self._at(replace(place, parameters=values)):
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._run_id = f"{os.getpid()} {next(self._runs)}"
        if place := self._session.place:
            place.keys.clear()  # a rerun starts afresh
            place.calls.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if request.scope == "function":
            return (yield)
        # It serves many tests, so its gates are keyed by the fixture, not by whichever came first.
        variant = [part for name in fixturedef.argnames for part in self._variants.get(name, ())]
        if hasattr(request, "param"):
            variant.append((names.of_parameter(fixturedef, request, self._item), request.param))
        self._variants[fixturedef.argname] = variant
        node, session_fixture = request.node, None
        if request.scope in ("module", "class"):
            file, prefix = node.path, f"{names.in_file(node)}::".removeprefix("::")
        else:
            code = getattr(inspect.unwrap(fixturedef.func), "__code__", None)
            file, prefix = Path(code.co_filename) if code else node.path, "session "
            session_fixture = fixturedef.argname
        name = names.of_fixture(f"{prefix}fixture:{fixturedef.argname}", [n for n, _ in variant])

        def place(phase: str) -> Place:
            text, former = name.text + phase, name.former + phase
            shared, selector = f"{node.nodeid} {file} {text}", self._selector(node.path)
            found = Place(file, text, selector, shared, former, name.positional, session_fixture)
            return replace(found, parameters=[value for _, value in variant])

        # Finalisers run last first, so these two enclose the fixture's own teardown.
        teardown = ExitStack()
        request.addfinalizer(teardown.close)
        with self._at(own := place("")):
            value = yield
        for use in self._session.baselines:
            use["set_up"] |= use["shared"] == own.shared
        request.addfinalizer(lambda: teardown.enter_context(self._at(place(" teardown"))))
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[Any]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        name = self._name(item)
        test = report.nodeid.replace(name.former, name.text)
        raised = call.excinfo.value if call.excinfo else None
        where = [str(item.path), name.text, test, self._run_id, self._is_crash(raised)]
        setattr(report, PLACE, json.dumps(where))
        self._attach(report, test, raised)
        return report

    def _is_crash(self, raised: BaseException | None) -> bool:
        """Whether no gate accounts for the exception. It may have cut `all_gates` short."""
        gates = {id(error) for _, error in self._pending}
        if raised is None or id(raised) in gates:
            return False
        from pytest_modelcheck.core.errors import GateFailure

        cut_short = MISSES in vars(raised) and not isinstance(raised, GateFailure)
        return cut_short or not gates & _causes(raised, set())

    def _attach(
        self,
        report: pytest.TestReport | pytest.CollectReport,
        test: str,
        raised: BaseException | None,
        *,
        assume_raised: bool = False,
    ) -> None:
        session = self._session
        if not (self._pending or session.fits or session.baselines or session.alerts):
            return
        for gate, _ in self._pending:
            gate["result"]["test"] = gate["result"]["test"] or test
        causes = _causes(raised, set())
        # A block in a fixture fails at teardown. Until then, its gates are not reported.
        waiting = {id(failure) for block in session.deferred for failure in block}
        ready = [item for item in self._pending if id(item[1]) not in waiting]
        self._pending[:] = [item for item in self._pending if id(item[1]) in waiting]
        versions = {n: getattr(sys.modules.get(n), "__version__", "") for n in session.libraries}
        payload = {
            "gates": [
                gate | {"raised": assume_raised or id(error) in causes} for gate, error in ready
            ],
            "order": self._order.get(report.nodeid, -1),
            "fits": session.fits,
            "remarks": sorted(session.remarks),
            "alerts": sorted(session.alerts),
            "baselines": session.baselines,
            "versions": {name: str(text) for name, text in sorted(versions.items()) if text},
        }
        setattr(report, ATTRIBUTE, json.dumps(payload))
        for drained in (session.fits, session.baselines, session.remarks, session.alerts):
            drained.clear()

    def pytest_sessionfinish(self) -> None:
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[ATTRIBUTE] = json.dumps([self.collected, sorted(self.incomplete)])


def _causes(error: BaseException | None, seen: set[int]) -> set[int]:
    """The ids of an exception and of all those that led to it."""
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        held = *getattr(error, "exceptions", ()), *vars(error).get(MISSES, ())
        for other in (error.__cause__, error.__context__, *held):
            _causes(other if isinstance(other, BaseException) else None, seen)
    return seen
