"""How jobs and their data travel to a worker, on this machine or another."""

import pickle
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import cloudpickle

from pytest_modelcheck.cache.libraries import LIBRARIES, is_installed, namespace
from pytest_modelcheck.cache.patches import libraries_now
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.fitting.execution import execute
from pytest_modelcheck.fitting.isolation import thread_limit
from pytest_modelcheck.fitting.job import Job, Result, Stores
from pytest_modelcheck.tasks.dataset import Dataset

_SHIPMENTS_KEPT = 3


class WorkerDied(GateUsageError):
    """A worker's process ended. A job that it had must not be tried in pytest's own process."""


class Pool(Protocol):
    """Numbered workers, each of which is fed by a thread of its own."""

    def prepare(self, worker: int, data: Dataset, wanted: Callable[[], bool]) -> None:
        """Start the worker, and send it the data."""

    def run(self, worker: int, data: Dataset, packed: bytes, threads: int) -> bytes:
        """Call `work` there."""

    def stop(self, worker: int) -> None: ...

    def close(self) -> None: ...


class Shipments:
    """The last few data sets that were sent, so that each is sent once."""

    def __init__(self, send: Callable[[Dataset], Any], drop: Callable[[Any], None]) -> None:
        self._send, self._drop = send, drop
        self._sent: dict[str, Any] = {}
        self._lock = threading.Lock()

    def get(self, data: Dataset, wanted: Callable[[], bool] = lambda: True) -> Any:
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


def _for_travel(job: Job) -> Job:
    # A search's many fitted models are not worth the trip back, and a user's class that came back
    # would overwrite the original's methods.
    returns = job.library and not job.extras.features_for_fold
    extras = job.extras if returns else replace(job.extras, model_bytes=0)
    return replace(job, data=None, extras=extras)  # type: ignore[arg-type]


def pack(jobs: Sequence[Job]) -> bytes:
    """Jobs without their data. The user's own modules go by value, patches and all."""
    bare = list(map(_for_travel, jobs))
    if all(job.library for job in jobs):
        return pickle.dumps(bare, protocol=5)
    with _packing:
        modules = [
            module
            for name, module in list(sys.modules.items())
            if (path := namespace(module).get("__file__"))
            and not is_installed(path)
            and module.__name__ == name
            and name.partition(".")[0] not in LIBRARIES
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


_worker_stores: WeakKeyDictionary[Dataset, Stores] = WeakKeyDictionary()
"""They go with the data, which a cluster drops when the run that sent it ends."""


def work(packed: bytes, data: Dataset, memory: int, threads: int | None) -> bytes:
    """Runs in a worker. A job that gives None is repeated by the test's process.

    That is one which raises, or whose library has other constants here than there.
    """
    results: list[Result | None] = []
    jobs: list[Job] = pickle.loads(packed)
    libraries, stores = libraries_now(), _worker_stores.setdefault(data, Stores(memory))
    with thread_limit(threads):
        for job in jobs:
            result = None
            with suppress(BaseException):  # pytest's `skip` and `fail` are no `Exception`
                if all(libraries.state(step.modules) == step.library_state for step in job.steps):
                    result = execute(replace(job, data=data), stores)
            results.append(replace(result, chain=None) if result and not job.library else result)
    return pickle.dumps(results, protocol=5)
