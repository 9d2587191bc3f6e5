"""Worker processes on this machine.

They are started by joblib's launcher, which is safe after OpenMP has run and does not import the
user's main module again. Its pools are of no use here: they hand a task to any worker, and
restart one that keeps features for the next task, taking that for a leak.
"""

from __future__ import annotations

import atexit
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import joblib
from joblib.externals.loky.backend import get_context

from pytest_modelcheck.cache.libraries import LIBRARIES
from pytest_modelcheck.fitting.job import Job
from pytest_modelcheck.parallel.workers import Shipments, pack, work
from pytest_modelcheck.tasks.dataset import Dataset


def _serve(connection: Any) -> None:
    # Ctrl-C reaches the whole process group; the test's process decides what happens next.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()  # so that the processes which a model starts can be stopped with it
    try:
        while True:
            function, *arguments = connection.recv()
            try:
                function(*arguments)
            except Exception as error:
                connection.send(f"{type(error).__name__}: {error}")
            else:
                connection.send(None)
    except (EOFError, OSError):  # the test's process is gone
        return


@lru_cache(maxsize=1)
def _load(path: str) -> Dataset:
    data: Dataset = joblib.load(path, mmap_mode="r")
    return data


def _warm_up(path: str, modules: list[str]) -> None:
    for module in modules:
        __import__(module)
    _load(path)


def _work(
    mailbox: Path, path: str, memory: int, threads: int, folder: str, environment: dict[str, str]
) -> None:
    os.chdir(folder)
    if environment != os.environ:
        os.environ.clear()
        os.environ.update(environment)
    mailbox.write_bytes(work(mailbox.read_bytes(), _load(path), memory, threads))


class _Worker:
    def __init__(self, folder: str) -> None:
        context = get_context("loky")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()
        self.turn = threading.RLock()
        # Large messages go through a file: a pipe would need the busy GIL back for every piece.
        self.mailbox = Path(folder, f"{self._process.pid}.mailbox")

    def call(self, *call: Any) -> None:
        with self.turn:
            try:
                self._connection.send(call)
                failure = self._connection.recv()
            except (EOFError, OSError):
                failure = "a worker died"
        if failure:
            raise RuntimeError(failure)

    def stop(self) -> None:
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGTERM)
        self._process.terminate()
        self._process.join()


class LocalCrew:
    """One process a lane. They all read the data from one memory-mapped file."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._workers: dict[int, _Worker] = {}
        self._folder = tempfile.mkdtemp(prefix="modelcheck-")
        self._shipments = Shipments(self._dump, lambda path: shutil.rmtree(Path(path).parent, True))
        self._lock = threading.Lock()
        self._closed = False
        atexit.register(self.close)  # a script has no end of session

    def _dump(self, data: Dataset) -> str:
        path = os.path.join(tempfile.mkdtemp(dir=self._folder), "data")
        joblib.dump(data, path)
        return path

    def _worker(self, lane: int) -> _Worker:
        with self._lock:
            if self._closed:
                raise RuntimeError("the run is over")
            if lane not in self._workers:
                self._workers[lane] = _Worker(self._folder)
            return self._workers[lane]

    def ship(self, lane: int, data: Dataset, wanted: Callable[[], bool]) -> Any:
        worker = self._worker(lane)
        # An import inside a job would hold that job up while the test's process sits idle.
        modules = [
            name
            for name in list(sys.modules)
            if name in LIBRARIES or (name.startswith("sklearn.") and name.count(".") == 1)
        ]
        if path := self._shipments.get(data, wanted):
            worker.call(_warm_up, path, modules)
        return path

    def run(self, lane: int, shipment: Any, jobs: Sequence[Job], threads: int) -> bytes:
        worker = self._worker(lane)
        with worker.turn:
            worker.mailbox.write_bytes(pack(jobs))
            surroundings = os.getcwd(), dict(os.environ)
            worker.call(_work, worker.mailbox, shipment, self._memory, threads, *surroundings)
            return worker.mailbox.read_bytes()

    def abort(self, lane: int) -> None:
        with self._lock:
            worker = self._workers.pop(lane, None)
        if worker:
            worker.stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for lane in list(self._workers):
            self.abort(lane)
        shutil.rmtree(self._folder, ignore_errors=True)
        atexit.unregister(self.close)
