"""What the engine keeps for a whole run: its stores and its progress line."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import joblib

from pytest_modelcheck.cache.disk import DiskStore
from pytest_modelcheck.cache.fingerprint import combine
from pytest_modelcheck.cache.memory import MemoryStore
from pytest_modelcheck.core.session import Session, current
from pytest_modelcheck.core.version import VERSION
from pytest_modelcheck.fitting.isolation import Caught, thread_limit
from pytest_modelcheck.fitting.job import Stores
from pytest_modelcheck.fitting.progress import Progress
from pytest_modelcheck.fitting.responses import Response


class Runtime:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.settings = settings = session.settings
        self.stores = Stores(settings.memory * 3 // 4)
        self.results: MemoryStore[Any] = MemoryStore(settings.memory // 4)
        self.progress = Progress(session.terminal)
        self.portable_seconds = 0.0
        """Time spent on jobs that a worker could have had."""
        self.fatal_jobs: dict[str, str] = {}
        """The key of each job that has killed a worker, with the error that says so."""
        self._depth = threading.local()
        folder = session.cache_dir()
        self.disk = DiskStore(folder, settings.cache_size) if folder else None
        if self.disk:
            session.cleanup.callback(self.disk.trim)
        self.shares_disk = self.disk is not None and settings.siblings > 1
        self.sends_user_code = settings.dask is not None or (settings.jobs or 1) > 1

    @cached_property
    def cores(self) -> int:
        """This process's share, within any CPU quota."""
        return max(1, int(joblib.cpu_count()) // self.settings.siblings)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Wraps a gate or an evaluation: shows progress, and leaves cores for other workers."""
        if getattr(self._depth, "inside", False):
            yield
            return
        self._depth.inside = True
        try:
            with self.progress, thread_limit(self.cores if self.settings.siblings > 1 else None):
                yield
        finally:
            self._depth.inside = False

    def recall(self, key: str) -> tuple[Response | None, bool]:
        """A stored response, and whether it had to be read from disk."""
        if (response := self.results.get(key)) is not None:
            return response, False
        if not self.disk or (entry := self.disk.get(key)) is None:
            return None, False
        response = Response(entry[0], tuple(Caught(*warning) for warning in entry[1]))
        self._hold(key, response)
        return response, True

    def remember(self, key: str, response: Response) -> None:
        self._hold(key, response)
        if self.disk:
            self.disk.put(key, response.values, response.caught)

    def _hold(self, key: str, response: Response) -> None:
        if response.values is not None:
            response.values.flags.writeable = False
        self.results.put(key, response, 0 if response.values is None else response.values.nbytes)

    def note(self, key: str) -> Any:
        """A JSON value that may be replaced, by another process too."""
        entry = self.disk.get(key) if self.disk else None
        return entry[1] if entry else self.results.get(key)

    def put_note(self, key: str, value: Any) -> None:
        self.results.put(key, value, len(repr(value)))
        if self.disk:
            self.disk.put(key, None, value)

    def derived(self, key: tuple[object, ...], make: Callable[[], Any]) -> Any:
        """An array that is a pure function of keyed data, stored like a response."""
        name = combine(key, VERSION)
        response, _ = self.recall(name)
        if response is None:
            self.remember(name, response := Response(make()))
        return response.values


def runtime() -> Runtime:
    session = current()
    if session.runtime is None:
        session.runtime = Runtime(session)
    found: Runtime = session.runtime
    return found
