"""The jobs of one batch. The test's thread takes from them, and so does one thread a worker."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from pytest_modelcheck.fitting.fold_run import FoldRun, Plan
from pytest_modelcheck.fitting.job import Job, Result
from pytest_modelcheck.parallel.workers import WorkerDied


@dataclass(eq=False)
class Pending:
    """A job, and the plan that waits for its result."""

    run: FoldRun
    plan: Plan
    job: Job
    answer: Result | WorkerDied | None = None
    """From a worker. None if none has had the job, or if it could not do it."""


class JobQueue:
    def __init__(self, *, workers_only: bool) -> None:
        """With `workers_only`, the test's thread leaves to workers whatever they can do."""
        self._workers_only = workers_only
        self._changed = threading.Condition()
        self._here: deque[Pending] = deque()
        self._busy: set[int] = set()
        self.portable: deque[Pending] = deque()
        self.returned: deque[Pending] = deque()
        self.closed = threading.Event()
        self.workers = 0

    def put(self, pending: Pending, *, portable: bool) -> None:
        with self._changed:
            (self.portable if portable else self._here).append(pending)
            self._changed.notify_all()

    def keep_here(self, chosen: Callable[[Job], bool]) -> None:
        with self._changed:
            self._here += (pending for pending in self.portable if chosen(pending.job))
            self.portable = deque(pending for pending in self.portable if not chosen(pending.job))

    def take(self) -> Pending | None:
        """A job for the test's thread. Waits only briefly, since that thread has other duties."""
        with self._changed:
            if self.returned:  # it may tell of a death, after which no job must run here
                return None
            if self._here:
                return self._here.popleft()
            if self.portable and not (self._workers_only and self.workers):
                return self.portable.popleft()
            self._changed.wait(0.02)
            return None

    def take_all(self, chosen: Callable[[Job], bool]) -> list[Pending]:
        """Those that are chosen among the jobs which no worker may have."""
        with self._changed:
            taken = [pending for pending in self._here if chosen(pending.job)]
            gone = set(taken)
            self._here = deque(pending for pending in self._here if pending not in gone)
            return taken

    def take_for(self, worker: int) -> list[Pending]:
        """Jobs of one fold, so that they share their first steps. Empty once the batch is over."""
        with self._changed:
            self._changed.wait_for(lambda: self.portable or self.closed.is_set())
            if self.closed.is_set():
                return []
            self._busy.add(worker)
            queue, most = self.portable, len(self.portable) // (2 * self.workers + 2)
            # From the far end if the test's thread works too, which is then on another fold.
            end, pop = (0, queue.popleft) if self._workers_only else (-1, queue.pop)
            taken = [pop()]
            while len(taken) < most and queue[end].job.keys[0] == taken[0].job.keys[0]:
                taken.append(pop())
            return taken

    def give_back(self, worker: int, taken: list[Pending], *, leaving: bool = False) -> None:
        with self._changed:
            self._busy.discard(worker)
            self.workers -= leaving
            self.returned += taken
            self._changed.notify_all()

    def close(self) -> list[int]:
        """Hand out no more. Returns the workers that are still busy."""
        with self._changed:
            self.closed.set()
            self._changed.notify_all()
            return list(self._busy)
