"""The workers of a whole run, and how many of them are worth starting."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import joblib

from pytest_modelcheck.core.session import Session
from pytest_modelcheck.data import tables
from pytest_modelcheck.parallel.cluster import DaskPool
from pytest_modelcheck.parallel.processes import LocalPool
from pytest_modelcheck.parallel.transport import Pool
from pytest_modelcheck.tasks.dataset import Dataset

_WORKER_BYTES = 300 * 10**6


class Workers:
    def __init__(self, session: Session) -> None:
        self.session, self.settings = session, session.settings
        self.asked_for = self.settings.dask is not None or (self.settings.jobs or 1) > 1
        """The user named them, so they get all the fits, those of user code too."""
        self.portable_seconds = 0.0
        """Time spent here on jobs that a worker could have had."""
        self.fatal_jobs: dict[str, str] = {}
        """The key of each job that has killed a worker, with what is known of the cause."""

    @cached_property
    def cores(self) -> int:
        """This process's share, within any CPU quota."""
        return max(1, int(joblib.cpu_count()) // self.settings.siblings)

    @cached_property
    def pool(self) -> Pool:
        address, memory = self.settings.dask, self.settings.memory // 4
        pool = LocalPool(memory) if address is None else DaskPool(address, memory)
        self.session.cleanup.callback(pool.close)
        return pool

    def most(self, jobs: int) -> int:
        """How many could work on this many jobs. Under `auto`, the test's process works too."""
        if self.settings.dask is not None and isinstance(self.pool, DaskPool):
            return self.pool.count_workers()
        if jobs == 1 or self.settings.jobs == 1:
            return 0
        return min(self.settings.jobs or self.cores - 1, jobs)

    def room(self, data: Dataset) -> int:
        """How many have enough memory beside the test's process."""
        try:
            memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        except AttributeError, ValueError:
            return self.cores
        with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as limit:
            memory = min(memory, int(limit.read()))
        each = _WORKER_BYTES + 4 * tables.size(data.X)
        return memory // 2 // self.settings.siblings // each - 1

    def idle_cores(self, over: threading.Event, pays: Callable[[float], bool]) -> int:
        """Watch this process until help `pays` and it leaves cores idle, or until it is `over`."""
        began, cpu_began = time.perf_counter(), time.process_time()
        while not over.wait(0.05):
            elapsed = time.perf_counter() - began
            # Near 0, the model is waiting on processes of its own, or the machine is busy.
            threads = round((time.process_time() - cpu_began) / elapsed)
            if threads and self.cores // threads > 1 and pays(elapsed):
                return self.cores // threads - 1
        return 0
