"""Runs beside the tests, and puts what their gates found on each test report.

It travels as one JSON string: xdist cannot send NumPy values, and a worker that tries to dies.
"""

from __future__ import annotations

import inspect
import json
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_modelcheck.core.session import Place, Session

if TYPE_CHECKING:
    from pytest_modelcheck.core.result import GateResult

ATTRIBUTE = "modelcheck"
PLACE = "modelcheck_place"
WIDEST = "session "
"""Starts the name of a fixture that may serve tests in other files."""


def name_in_file(node: pytest.Item | pytest.Collector) -> str:
    """The node id without its file, and without what xdist appends for its groups."""
    chain = node.listchain()
    files = [index for index, link in enumerate(chain) if isinstance(link, pytest.File)]
    return "::".join(link.name for link in chain[files[-1] + 1 :]) if files else node.name


class Recorder:
    def __init__(self, config: pytest.Config, session: Session) -> None:
        self._config, self._session = config, session
        self._pending: list[tuple[dict[str, Any], BaseException | None]] = []
        self._made_here = 0
        self._variants: dict[str, list[str]] = {}
        self._order: dict[str, int] = {}
        self.collected: dict[str, list[str]] = {}
        """The tests of each file that was collected, selected or not."""
        self.incomplete: set[str] = set()
        """Files of which some part failed to collect, or skipped itself."""
        session.record = self._record

    def _record(self, result: GateResult, error: BaseException | None) -> None:
        place = self._session.place
        shared = f"{place.shared} {self._made_here}" if place and place.shared else None
        self._made_here += 1
        self._pending.append(({"result": result.to_json(), "shared": shared}, error))

    @contextmanager
    def _at(
        self, file: Path, name: str, target: Path, test: str, shared: str | None
    ) -> Iterator[None]:
        session = self._session
        before = session.place, self._made_here
        start = self._config.invocation_params.dir
        selector = os.path.relpath(target, start) if target.anchor == start.anchor else str(target)
        session.place = Place(file, name, f"{selector}::{test}" if test else selector, shared)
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
        with self._at(path, "import", path, "", collector.nodeid):
            report = yield
        if isinstance(collector, pytest.File):
            self.collected.setdefault(str(path), [])
        if not report.passed:
            self.incomplete.add(str(path))
        for gate, _ in self._pending[made:]:
            gate["result"]["test"] = collector.nodeid
        if report.failed:
            self._attach(report, None, assume_raised=True)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.collected.setdefault(str(item.path), []).append(name_in_file(item))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._order = {item.nodeid: index for index, item in enumerate(session.items)}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        name = name_in_file(item)
        used = getattr(item, "fixturenames", ())
        self._session.patching = "monkeypatch" in used or "mocker" in used
        with self._at(item.path, name, item.path, name, None):
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if place := self._session.place:
            place.keys.clear()  # a rerun starts afresh

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if request.scope == "function":
            return (yield)
        # It serves many tests, so its gates are keyed by the fixture, not by whichever came first.
        variant = [part for name in fixturedef.argnames for part in self._variants.get(name, ())]
        if hasattr(request, "param"):
            variant.append(_label(request.param, getattr(request, "param_index", 0)))
        self._variants[fixturedef.argname] = variant
        node = request.node
        name = f"fixture:{fixturedef.argname}" + (f"[{'-'.join(variant)}]" if variant else "")
        if request.scope in ("module", "class"):
            file = node.path
            name = "::".join(filter(None, (name_in_file(node), name)))
        else:
            code = getattr(inspect.unwrap(fixturedef.func), "__code__", None)
            file, name = Path(code.co_filename) if code else node.path, WIDEST + name
        at = partial(self._at, file, target=node.path, test="")
        shared = f"{node.nodeid} {file} {name}"
        # Finalisers run last first, so these two enclose the fixture's own teardown.
        teardown = ExitStack()
        request.addfinalizer(teardown.close)
        with at(name, shared=shared):
            value = yield
        ending = at(f"{name} teardown", shared=f"{shared} teardown")
        request.addfinalizer(lambda: teardown.enter_context(ending))
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[Any]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if self._config.getoption("xmlpath", None):
            item.user_properties.extend(self._properties(item))
        report = yield
        if call.when == "setup":
            setattr(report, PLACE, json.dumps([str(item.path), name_in_file(item)]))
        self._attach(report, call.excinfo.value if call.excinfo else None)
        return report

    def _properties(self, item: pytest.Item) -> Iterator[tuple[str, object]]:
        from pytest_modelcheck.core.text import printable

        taken = {name for name, _ in item.user_properties}
        for gate, _ in self._pending:
            result = gate["result"]
            stem = f"modelcheck.{result['gate'].removeprefix('assert_')}"
            values = {result["name"]: result["value"]}
            if result["value"] is None:
                values = {check["label"]: check["value"] for check in result["checks"]}
            for label, value in values.items():
                label = printable(label)  # XML cannot hold control characters
                name, number = f"{stem}.{label}", 1
                while name in taken:
                    number += 1
                    name = f"{stem}.{label}.{number}"
                taken.add(name)
                yield name, value

    def _attach(
        self,
        report: pytest.TestReport | pytest.CollectReport,
        raised: BaseException | None,
        *,
        assume_raised: bool = False,
    ) -> None:
        session = self._session
        if not (self._pending or session.fits or session.baselines):
            return
        causes = _causes(raised, set())
        loaded = (sys.modules[name] for name in sorted(session.libraries) if name in sys.modules)
        payload = {
            "gates": [
                gate | {"raised": assume_raised or id(error) in causes}
                for gate, error in self._pending
            ],
            "order": self._order.get(report.nodeid, -1),
            "fits": session.fits,
            "remarks": sorted(session.remarks),
            "baselines": session.baselines,
            "versions": {module.__name__: module.__version__ for module in loaded},
        }
        setattr(report, ATTRIBUTE, json.dumps(payload))
        for drained in (self._pending, session.fits, session.baselines, session.remarks):
            drained.clear()

    def pytest_sessionfinish(self) -> None:
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[ATTRIBUTE] = json.dumps([self.collected, sorted(self.incomplete)])


def _label(param: object, index: int) -> str:
    """A fixture's parameter, as pytest would put it in an id."""
    if isinstance(param, str | int | float | None):
        return str(param)
    return f"{getattr(param, '__name__', type(param).__name__)}{index}"


def _causes(error: BaseException | None, seen: set[int]) -> set[int]:
    """The ids of an exception and of all those that led to it."""
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        for other in (error.__cause__, error.__context__, *getattr(error, "exceptions", ())):
            _causes(other if isinstance(other, BaseException) else None, seen)
    return seen
