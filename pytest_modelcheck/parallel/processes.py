"""Worker processes on this machine.

Each is a fresh interpreter, since a fork is not safe after OpenMP has run, and `multiprocessing`
would import the user's main module again.
"""

import gc
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import joblib

from pytest_modelcheck.cache.libraries import LIBRARIES
from pytest_modelcheck.parallel import janitor
from pytest_modelcheck.parallel.transport import Shipments, WorkerDied, work
from pytest_modelcheck.tasks.dataset import Dataset


def serve(mailbox: str) -> None:
    """A worker's life. A byte on standard input or output says that the mailbox has been filled.

    Messages go through that file because a pipe would need the busy GIL back for every piece.
    """
    asked, answered = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a model prints is no answer
    if sys.platform != "win32":  # a model's fork must not hide the death of this process
        os.register_at_fork(after_in_child=lambda: os.dup2(0, answered))
    while os.read(asked, 1):
        function, arguments, folder, sys.path, environment = _read(mailbox)
        try:
            os.chdir(folder)
            if environment != os.environ:
                os.environ.clear()
                os.environ.update(environment)
            answer = function(*arguments)
        except Exception as error:
            answer = RuntimeError(f"{type(error).__name__}: {error}")
        Path(mailbox).write_bytes(pickle.dumps(answer))
        os.write(answered, b".")


def _read(mailbox: str) -> Any:
    return pickle.loads(Path(mailbox).read_bytes())


@lru_cache(maxsize=1)
def _load(path: str) -> Dataset:
    data: Dataset = joblib.load(path, mmap_mode="r")
    return data


def _warm_up(path: str, modules: list[str]) -> None:
    for module in modules:
        __import__(module)
    _load(path)
    if not gc.isenabled():
        gc.freeze()  # what the imports made is never garbage
        gc.enable()


def _work(packed: bytes, path: str, memory: int, threads: int) -> bytes:
    return work(packed, _load(path), memory, threads)


def _python(*arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    # In a session of its own, it gets no Ctrl-C, and can be stopped with all that it starts.
    command = [sys.executable, *arguments]
    return subprocess.Popen(command, 0, stdin=subprocess.PIPE, start_new_session=True, **options)


class _Worker:
    def __init__(self, folder: str) -> None:
        self._turn = threading.Lock()
        self._mailbox = os.path.join(tempfile.mkdtemp(dir=folder), "mailbox")
        start = (  # looking for garbage would take a sixth of the time of the imports
            "import gc, sys; gc.disable(); sys.path = sys.argv[2:]; "
            f"import {__name__} as worker; worker.serve(sys.argv[1])"
        )
        paths = map(str, sys.path)
        self.process = _python("-c", start, self._mailbox, *paths, stdout=subprocess.PIPE)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run the function there, with this process's folder, import path and environment."""
        assert self.process.stdin
        assert self.process.stdout
        message = function, arguments, os.getcwd(), sys.path, dict(os.environ)
        with self._turn:
            Path(self._mailbox).write_bytes(pickle.dumps(message))
            self.process.stdin.write(b".")
            if not self.process.stdout.read(1):
                raise WorkerDied(f"exit code {self.process.wait()}")
            answer = _read(self._mailbox)
        if isinstance(answer, Exception):
            raise answer
        return answer


class LocalPool:
    """Its workers all read the data from one memory-mapped file."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._workers: dict[int, _Worker] = {}
        self._folder = tempfile.mkdtemp(prefix="modelcheck-")
        self._janitor = _python("-I", "-S", janitor.__file__, self._folder)
        self._shipments = Shipments(self._dump, lambda path: shutil.rmtree(Path(path).parent, True))
        self._lock = threading.Lock()

    def _dump(self, data: Dataset) -> str:
        path = os.path.join(tempfile.mkdtemp(dir=self._folder), "data")
        joblib.dump(data, path)
        return path

    def _tell_janitor(self, worker: _Worker) -> None:
        assert self._janitor.stdin
        self._janitor.stdin.write(b"%d\n" % worker.process.pid)

    def _worker(self, number: int) -> _Worker:
        with self._lock:
            if self._janitor.returncode is not None:
                raise RuntimeError("the run is over")
            if number not in self._workers:
                self._workers[number] = _Worker(self._folder)
                self._tell_janitor(self._workers[number])
            return self._workers[number]

    def prepare(self, worker: int, data: Dataset, wanted: Callable[[], bool]) -> None:
        started = self._worker(worker)
        # An import inside a job would hold that job up while the test's process sits idle.
        modules = [
            name
            for name in list(sys.modules)
            if name in LIBRARIES or (name.startswith("sklearn.") and name.count(".") == 1)
        ]
        if path := self._shipments.get(data, wanted):
            started.call(_warm_up, path, modules)

    def run(self, worker: int, data: Dataset, packed: bytes, threads: int) -> bytes:
        path = self._shipments.get(data)
        results: bytes = self._worker(worker).call(_work, packed, path, self._memory, threads)
        return results

    def stop(self, worker: int) -> None:
        with self._lock:
            self._stop(worker)

    def _stop(self, number: int) -> None:
        if worker := self._workers.pop(number, None):
            # Leaving the block closes its pipes and waits for it.
            with suppress(OSError), worker.process:
                janitor.stop(worker.process.pid)
                self._tell_janitor(worker)

    def close(self) -> None:
        with self._lock, self._janitor:
            for number in list(self._workers):
                self._stop(number)
            # Nothing waits for the end of its input, which a fork of this process may hold open.
            self._janitor.kill()
            shutil.rmtree(self._folder, ignore_errors=True)
