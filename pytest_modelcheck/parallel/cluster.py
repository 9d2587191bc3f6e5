"""Workers on a Dask distributed cluster."""

import importlib
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from pytest_modelcheck.cache.libraries import LIBRARIES, versions
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.parallel.transport import Shipments, WorkerDied, work
from pytest_modelcheck.tasks.dataset import Dataset

_CONNECT_SECONDS = 5
_NO_WORKER_SECONDS = 10
_INLINE_BYTES = 10**6
_TRIES = 3


class DaskPool:
    def __init__(self, address: str, memory: int) -> None:
        self._address, self._memory = address, memory
        self._client: Any = None
        self._failure: str | None = None
        self._checked: set[tuple[str, frozenset[str]]] = set()
        self._running: dict[int, Any] = {}
        self._shipments = Shipments(self._scatter, lambda future: None)

    def count_workers(self) -> int:
        """Connect, check every worker, and count them. A failure is final for the run."""
        if self._failure is None:
            try:
                return self._connect()
            except GateUsageError as error:
                self._failure = f"--modelcheck-dask={self._address}: {error}"
        raise GateUsageError(self._failure)

    def _connect(self) -> int:
        try:
            import distributed
        except ImportError:
            raise GateUsageError("Dask is missing. Install pytest-modelcheck[dask].") from None
        try:
            if self._client is None:
                with warnings.catch_warnings():
                    # Versions that matter are checked below, and refused.
                    warnings.filterwarnings("ignore", "Mismatched versions")
                    self._client = distributed.Client(
                        self._address, timeout=_CONNECT_SECONDS, set_as_default=False
                    )
        except (OSError, ValueError) as error:
            raise GateUsageError(f"cannot reach the scheduler ({error}).") from None
        try:
            self._wait_for_a_worker()
        except WorkerDied:
            raise GateUsageError("the scheduler has no workers.") from None
        except ConnectionError:
            raise GateUsageError("the connection to the scheduler was lost.") from None
        workers = list(self._client.nthreads())
        names = frozenset({*LIBRARIES, "pandas", "pytest_modelcheck"} & sys.modules.keys())
        if unchecked := [worker for worker in workers if (worker, names) not in self._checked]:
            self._compare(unchecked, names)
            self._checked.update((worker, names) for worker in unchecked)
        return len(workers)

    def _compare(self, workers: list[str], names: frozenset[str]) -> None:
        # Nested, so that it travels by value to a worker that lacks this package.
        def installed() -> dict[str, str]:
            found = {"python": "{}.{}".format(*sys.version_info)}
            for name in names:
                try:
                    found[name] = importlib.import_module(name).__version__
                except ImportError:
                    found[name] = "none"
            return found

        here = versions(names)
        for worker, there in self._client.run(
            installed, workers=workers, on_error="return"
        ).items():
            if isinstance(there, OSError):
                continue  # it has just died, and will get no jobs
            if not isinstance(there, dict):
                raise GateUsageError(f"worker {worker} cannot run this Python's code: {there!r}.")
            if odd := [f"{n} {there[n]} (here {v})" for n, v in here.items() if there[n] != v]:
                raise GateUsageError(
                    f"worker {worker} has {', '.join(odd)}. Install the same versions on both."
                )

    def _scatter(self, data: Dataset) -> Any:
        return self._client.scatter([data], broadcast=True, hash=False)[0]

    def prepare(self, worker: int, data: Dataset, wanted: Callable[[], bool]) -> None:
        self._shipments.get(data, wanted)

    def run(self, worker: int, data: Dataset, packed: bytes, threads: int) -> bytes:
        from distributed import KilledWorker

        for _ in range(_TRIES):
            large = len(packed) > _INLINE_BYTES
            jobs = self._client.scatter([packed], hash=False)[0] if large else packed
            arguments = jobs, self._shipments.get(data), self._memory, None
            self._running[worker] = future = self._client.submit(work, *arguments, pure=False)
            try:
                return self._result(future)
            except KilledWorker:
                break
            except CancelledError:  # the data went with the last worker that held it
                if worker not in self._running:
                    raise
                self._shipments.forget()
                self._wait_for_a_worker()
        raise WorkerDied("the cluster tried it several times")

    def _result(self, future: Any) -> bytes:
        while True:
            with suppress(TimeoutError):
                results: bytes = future.result(timeout=1)
                return results
            self._wait_for_a_worker()

    def _wait_for_a_worker(self) -> None:
        try:
            if self._client.status == "running":
                self._client.wait_for_workers(1, timeout=_NO_WORKER_SECONDS)
                return
        except TimeoutError:
            raise WorkerDied("the cluster has no workers left") from None
        except OSError:
            pass
        raise ConnectionError("the connection to the Dask scheduler was lost")

    def stop(self, worker: int) -> None:
        if future := self._running.pop(worker, None):
            future.cancel()

    def close(self) -> None:
        if self._client:
            self._client.close()
