"""Decides, once a run is over, which baselines to record and which are provably unused."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_modelcheck.core.session import BaselineUse
from pytest_modelcheck.plugin import options
from pytest_modelcheck.plugin.attempts import Attempt
from pytest_modelcheck.plugin.recorder import Recorder

if TYPE_CHECKING:
    from pytest_modelcheck.baselines.entry import Record


def update_baselines(
    session: pytest.Session, attempts: Mapping[str, Attempt], recorder: Recorder
) -> list[str]:
    """Write what an update, a pruning or a saved run asks for, and describe it."""
    if (
        folder := options.saved_run(session.config, "save")
    ) and not session.config.option.collectonly:
        from pytest_modelcheck.baselines import saved_runs

        uses = (use for attempt in attempts.values() for use in attempt.baselines)
        return [saved_runs.write(folder, uses, session.config.rootpath)]
    return _maintain(session, attempts, recorder)


def _maintain(
    session: pytest.Session, attempts: Mapping[str, Attempt], recorder: Recorder
) -> list[str]:
    folders = {os.path.join(os.path.dirname(file), "__modelcheck__") for file in recorder.collected}
    present = [Path(folder) for folder in folders if os.path.isdir(folder)]
    if not present and not any(attempt.baselines for attempt in attempts.values()):
        return []
    from pytest_modelcheck.baselines.upkeep import maintain
    from pytest_modelcheck.core.errors import GateUsageError
    from pytest_modelcheck.core.secrets import without_passwords

    evidence = _Evidence(session, attempts, recorder)
    config, lines = session.config, []
    paths = {*evidence.updates, *(path for folder in present for path in folder.glob("*.json"))}
    orphans = list(evidence.orphans(paths)) if evidence.updates else []
    prune = config.option.modelcheck_prune
    for path in sorted(paths):
        shown = path.relative_to(config.rootpath) if path.is_relative_to(config.rootpath) else path
        updates, unused = list(evidence.updates[path].values()), partial(evidence.is_unused, path)
        try:
            if done := maintain(path, updates, unused, prune=prune, orphans=orphans):
                lines += [f"modelcheck baseline {shown}", *(f"  {line}" for line in done)]
        except (GateUsageError, OSError) as error:
            if updates or prune:
                lines.append(f"modelcheck left {shown} as it is. {error}")
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
    if evidence.withheld:
        lines.append(
            f"modelcheck recorded nothing from {evidence.withheld[0]}, which did not pass."
        )
    return list(map(without_passwords, lines))


class _Evidence:
    def __init__(
        self, session: pytest.Session, attempts: Mapping[str, Attempt], recorder: Recorder
    ) -> None:
        config = session.config
        self.updates: defaultdict[Path, dict[tuple[str, str], BaselineUse]] = defaultdict(dict)
        self.withheld: list[str] = []
        self._used: set[tuple[Path, str, str]] = set()
        self._passed: set[tuple[str, str]] = set()
        spoiled: set[tuple[str, str]] = set()
        for attempt in attempts.values():
            (self._passed if attempt.passed else spoiled).add(attempt.where)
            for use in attempt.baselines:
                path, key = Path(use["path"]), (use["test"], use["key"])
                self._used |= {(path, *key), (path, use["found_under"], use["key"])}
                if use["update"] is not None and (attempt.passed or use["set_up"]):
                    self.updates[path][key] = use
                elif use["update"] is not None:
                    self.withheld.append(attempt.where[1])
        self._passed -= spoiled
        # With node ids or --lf, pytest does not collect all of a file, so absence proves nothing.
        narrowed = any("::" in arg for arg in config.args) or config.getoption("lf", False)
        self._complete = not narrowed and session.exitstatus == pytest.ExitCode.OK
        self._recorder = recorder
        self._sources = {(Path(file).parent, Path(file).stem): file for file in recorder.collected}

    def orphans(self, paths: Iterable[Path]) -> Iterator[tuple[str, Record]]:
        """The unused entries, and after a run of one test, those whose test's name is gone."""
        from pytest_modelcheck.baselines import file
        from pytest_modelcheck.core.errors import GateUsageError

        for path in sorted(paths):
            source = path.parent.with_name(f"{path.stem}.py")
            words = set(re.findall(rb"\w+", source.read_bytes())) if source.is_file() else set()
            with suppress(GateUsageError):
                for test, entries in file.read(path).items():
                    gone = test.partition("[")[0].rpartition(":")[2].encode() not in words
                    for key, entry in entries.items():
                        unasked = gone and (path, test, key) not in self._used
                        if unasked or self.is_unused(path, test, key, entry):
                            yield f"{test} {key}", entry

    def is_unused(self, path: Path, test: str, key: str, entry: Record) -> bool:
        if (path, test, key) in self._used:
            return False
        folder = path.parent.parent
        if entry.session_fixture:  # a test anywhere may use it, so only its absence is proof
            fixture = entry.session_fixture.encode()
            source_file = folder / f"{path.stem}.py"
            gone = not source_file.exists() or fixture not in source_file.read_bytes()
            return self._complete and gone
        source = self._sources.get((folder, path.stem))
        if source is None:
            return self._complete and all(other.stem != path.stem for other in folder.iterdir())
        tests = self._recorder.collected[source]
        if test in tests:
            return (source, tests[test]) in self._passed
        # A test that is gone, or a fixture that no test asked for: only a whole run can tell.
        whole = self._complete and source not in self._recorder.incomplete
        return whole and all((source, other) in self._passed for other in tests.values())
