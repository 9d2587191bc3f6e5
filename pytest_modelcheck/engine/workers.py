"""Worker processes on this machine, and how jobs travel to any worker."""

from __future__ import annotations

import os
import pickle
import shutil
import signal
import site
import sys
import sysconfig
import tempfile
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, Protocol

import cloudpickle
import joblib
from joblib.externals import loky

from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.cache.libraries import LIBRARIES
from pytest_modelcheck.engine.dataset import Dataset
from pytest_modelcheck.engine.isolation import thread_limit
from pytest_modelcheck.engine.job import Job, Outcome, Stores, execute

_IDLE_SECONDS = 300
_SHIPMENTS_KEPT = 3


class Crew(Protocol):
    """Workers, each reached through a numbered lane that one thread drives."""

    started: bool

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
            parts = data.X_print.key, data.target.key, data.fit_extras.key
            key = combine(*parts, fingerprint(data.y_like).key)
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


@lru_cache(maxsize=1)
def _load(path: str) -> Dataset:
    data: Dataset = joblib.load(path, mmap_mode="r")
    return data


def _warm_up(path: str, modules: list[str]) -> None:
    for module in modules:
        __import__(module)
    _load(path)


def _work_here(
    packed: bytes, path: str, memory: int, threads: int, folder: str, environment: dict[str, str]
) -> bytes:
    os.chdir(folder)
    if environment != os.environ:
        os.environ.clear()
        os.environ.update(environment)
    return work(packed, _load(path), memory, threads)


def _ignore_interrupts() -> None:
    # Ctrl-C reaches the whole process group; the test's process decides what happens next.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class LocalCrew:
    """One joblib process a lane. They read the data from one memory-mapped file."""

    def __init__(self, memory: int) -> None:
        self.started = False
        self._memory = memory
        self._pools: dict[int, Any] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="modelcheck-", ignore_cleanup_errors=True)
        self._shipments = Shipments(
            self._dump, lambda path: shutil.rmtree(os.path.dirname(path), True)
        )
        self._lock = threading.Lock()
        self._closed = False

    def _dump(self, data: Dataset) -> str:
        os.mkdir(folder := os.path.join(self._folder.name, uuid.uuid4().hex))
        joblib.dump(data, path := os.path.join(folder, "data"))
        return path

    def _submit(self, lane: int, *call: Any) -> Any:
        with self._lock:
            if self._closed:
                raise RuntimeError("the run is over")
            if lane not in self._pools:
                self._pools[lane] = loky.ProcessPoolExecutor(
                    1, timeout=_IDLE_SECONDS, initializer=_ignore_interrupts
                )
            return self._pools[lane].submit(*call)

    def ship(self, lane: int, data: Dataset, wanted: Callable[[], bool]) -> Any:
        self.started = True
        # An import inside a job would hold that job up while the test's process sits idle.
        modules = [
            name
            for name in list(sys.modules)
            if name in LIBRARIES or (name.startswith("sklearn.") and name.count(".") == 1)
        ]
        booted = self._submit(lane, len, ())
        path = self._shipments.get(data, wanted)
        booted.result()
        if path:
            self._submit(lane, _warm_up, path, modules).result()
        return path

    def run(self, lane: int, shipment: Any, jobs: Sequence[Job], threads: int) -> bytes:
        call = pack(jobs), shipment, self._memory, threads, os.getcwd(), dict(os.environ)
        outcomes: bytes = self._submit(lane, _work_here, *call).result()
        return outcomes

    def abort(self, lane: int) -> None:
        with self._lock:
            pool = self._pools.pop(lane, None)
        if pool:
            pool.shutdown(wait=True, kill_workers=True)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for lane in list(self._pools):
            self.abort(lane)
        self._folder.cleanup()
