"""How jobs and their data travel to a worker, on this machine or another."""

from __future__ import annotations

import pickle
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Protocol

import cloudpickle

from pytest_modelcheck.cache.libraries import LIBRARIES
from pytest_modelcheck.fitting.isolation import thread_limit
from pytest_modelcheck.fitting.job import Job, Outcome, Stores, execute
from pytest_modelcheck.tasks.dataset import Dataset

_SHIPMENTS_KEPT = 3


class Crew(Protocol):
    """Workers, each reached through a numbered lane that one thread drives."""

    def ship(self, lane: int, data: Dataset, wanted: Callable[[], bool]) -> Any:
        """Get the lane's worker ready with the data, and return the handle that `run` takes."""

    def run(self, lane: int, shipment: Any, jobs: Sequence[Job], threads: int) -> bytes: ...

    def abort(self, lane: int) -> None: ...

    def close(self) -> None: ...


class Shipments:
    """The last few data sets that were sent, so that each is sent once."""

    def __init__(self, send: Callable[[Dataset], Any], drop: Callable[[Any], None]) -> None:
        self._send, self._drop = send, drop
        self._sent: dict[str, Any] = {}
        self._lock = threading.Lock()

    def get(self, data: Dataset, wanted: Callable[[], bool]) -> Any:
        with self._lock:
            key = data.key
            if key not in self._sent:
                shipment = self._send(data)
                if not wanted():  # the gate is over, and its data may have changed under us
                    return self._drop(shipment)
                self._sent[key] = shipment
                if len(self._sent) > _SHIPMENTS_KEPT:
                    self._drop(self._sent.pop(next(iter(self._sent))))
            return self._sent[key]

    def forget(self) -> None:
        with self._lock:
            self._sent.clear()


_packing = threading.Lock()


def pack(jobs: Sequence[Job]) -> bytes:
    """Jobs without their data. The user's own modules go by value, patches and all."""
    bare = [replace(job, data=None) for job in jobs]  # type: ignore[arg-type]
    if all(job.library for job in jobs):
        return pickle.dumps(bare, protocol=5)
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    with _packing:
        modules = [
            module
            for name, module in list(sys.modules.items())
            if (path := getattr(module, "__dict__", {}).get("__file__"))
            and not path.startswith(installed)
            and module.__name__ == name
            and name.partition(".")[0] not in {*LIBRARIES, "pytest_modelcheck"}
            and name not in cloudpickle.list_registry_pickle_by_value()
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            packed: bytes = cloudpickle.dumps(bare, protocol=5)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    return packed


_worker_stores = cache(Stores)


def work(packed: bytes, data: Dataset, memory: int, threads: int | None) -> bytes:
    """Runs in a worker. A job that raises gives None: the test's process then repeats it."""
    outcomes: list[Outcome | None] = []
    jobs: list[Job] = pickle.loads(packed)
    with thread_limit(threads):
        for job in jobs:
            try:
                outcome = execute(replace(job, data=data), _worker_stores(memory), remote=True)
            except Exception:
                outcomes.append(None)
            else:
                outcomes.append(outcome if job.library else replace(outcome, chain=None))
    return pickle.dumps(outcomes, protocol=5)
