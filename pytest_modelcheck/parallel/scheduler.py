"""Runs a batch of folds, here or on workers.

Under `auto` the test's own process starts on the jobs at once. Workers start in the background
only if the batch proves long and leaves cores idle, and take jobs once they are ready. So
nothing ever waits for a worker to start.
"""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting.fold_run import FoldRun, Request, Task
from pytest_modelcheck.fitting.isolation import one_blas_thread, thread_limit
from pytest_modelcheck.fitting.job import Job, execute
from pytest_modelcheck.fitting.runtime import Runtime
from pytest_modelcheck.parallel.board import Board

__tracebackhide__ = True

_START_SECONDS = 3.0
"""Twice what a worker takes to import the libraries, which slows the test's process meanwhile."""
_SMALLEST_JOB_SECONDS = 0.015
_SMALL_ROWS, _SMALL_COLUMNS = 2000, 100
_WORKER_BYTES = 300 * 10**6


def run(runs: Sequence[FoldRun], request: Request, runtime: Runtime) -> None:
    """All the runs must be on one data set."""
    with runtime.working():
        _Batch(runs, request, runtime).run()


class _Batch:
    def __init__(self, runs: Sequence[FoldRun], request: Request, runtime: Runtime) -> None:
        self.runtime, self.data = runtime, runs[0].data
        self.tasks = [run.task(request, runtime) for run in runs]
        self.todo = deque(self.tasks)
        self.left = len(runs)
        self.executed = 0
        self.board = Board(self.data, runtime.session.remarks)
        self.staffed = False
        # Candidates travel several at a time, and their fitted models do not come back.
        self.smallest = _SMALLEST_JOB_SECONDS / (5 if request.many else 1)
        shape: tuple[int, ...] = getattr(self.data.X, "shape", ())
        small = len(shape) == 2 and shape[0] <= _SMALL_ROWS and shape[1] <= _SMALL_COLUMNS
        # On small data, waking BLAS threads takes several times as long as the arithmetic. And
        # where there are folds enough, workers make better use of the cores.
        by_folds = runtime.settings.jobs is None and len(runs) >= runtime.cores
        self.narrow = runtime.cores > 1 and (small or by_folds)
        # A started task may hold a lock or a fold's features, and then only a few start at once.
        self.frugal = runtime.shares_disk or any(run.recipe.cut for run in runs)
        self.window = 1 if self.frugal else len(runs)

    def run(self) -> None:
        board = self.board
        self.runtime.progress.total += self.left
        try:
            while self.left:
                self._collect()
                for _ in range(len(self.todo)):
                    if board.load >= self.window:
                        break
                    self._advance(task := self.todo.popleft(), task.__next__)
                if not self.staffed and board.load:
                    self._staff()
                elif posting := board.take(portable_too=not self.runtime.sends_user_code):
                    self._execute(*posting)
                elif self.left:
                    board.wait(0.02)
        finally:
            for lane in board.close():
                self.runtime.crew.abort(lane)
            with suppress(Exception):  # after Ctrl-C or an error, keep what did finish
                self._collect()
            for task in self.tasks:
                task.close()

    def _collect(self) -> None:
        while self.board.finished:
            task, outcome = self.board.finished.popleft()
            self._advance(task, partial(task.send, outcome))

    def _execute(self, task: Task, job: Job) -> None:
        began, portable = time.perf_counter(), self._portable(job)
        try:
            with self._threads(job):
                outcome = execute(job, self.runtime.stores)
        except Exception as error:
            resume: Callable[[], Job | None] = partial(task.throw, error)
        else:
            resume = partial(task.send, outcome)
        self.executed += job.outputs is None
        self.runtime.serial_seconds += portable * (time.perf_counter() - began)
        self._advance(task, resume)

    def _threads(self, job: Job) -> AbstractContextManager[object]:
        if self.board.lanes:
            return thread_limit(self.board.threads)
        return one_blas_thread() if job.library and self.narrow else nullcontext()

    def _advance(self, task: Task, resume: Callable[[], Job | None]) -> None:
        try:
            job = resume()
        except StopIteration:
            self.left -= 1
            self.runtime.progress.done += 1
            return
        if job is None:
            self.todo.append(task)
        else:
            self.board.post(task, job, portable=self._portable(job))

    def _portable(self, job: Job) -> bool:
        if self.runtime.stores.chains.get(job.keys[-1]) or self.data.X_print.user_code:
            return False
        if self.data.params and self.data.fit_extras.user_code:
            return False
        patched = self.runtime.session.patching or any(step.patched for step in job.steps)
        return job.library or (self.runtime.sends_user_code and not (job.keep or patched))

    def _staff(self) -> None:
        runtime, settings = self.runtime, self.runtime.settings
        self.staffed = True
        if settings.dask is not None:
            crew: Any = runtime.crew
            lanes = crew.lanes()
        else:
            lanes = runtime.cores - 1 if settings.jobs is None else settings.jobs
            lanes = min(lanes, self.left) if self.left > 1 and settings.jobs != 1 else 0
        if self.frugal:
            self.window = 2 * lanes + 1
        if lanes and not runtime.sends_user_code:
            threading.Thread(target=self._call_for_help, daemon=True).start()
        elif lanes and (self.board.portable or self.frugal):
            self.board.open_lanes(runtime.crew, lanes, max(1, runtime.cores // lanes))

    def _call_for_help(self) -> None:
        """Watch the first jobs, and open as many lanes as there are idle cores."""
        runtime, board = self.runtime, self.board
        began, cpu_began = time.perf_counter(), time.process_time()
        while not board.closed.wait(0.05):
            elapsed = time.perf_counter() - began
            each = elapsed / max(self.executed, 1)
            # Workers last the whole run, so earlier batches count towards their start.
            ahead = each * (self.left - 1)
            pays = ahead + runtime.serial_seconds > _START_SECONDS
            if not (board.portable and pays and each > self.smallest and ahead > 0.05):
                continue
            # Near 0, the model is waiting on processes of its own, or the machine is busy.
            threads = round((time.process_time() - cpu_began) / elapsed)
            lanes = min(runtime.cores // threads - 1, self.left - 1) if threads else 0
            if lanes := min(lanes, self._room_for_workers()):
                board.open_lanes(runtime.crew, lanes, runtime.cores // (lanes + 1))
                break

    def _room_for_workers(self) -> int:
        try:
            memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        except (AttributeError, ValueError):
            return self.left
        with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as limit:
            memory = min(memory, int(limit.read()))
        each = _WORKER_BYTES + 4 * tables.size(self.data.X)
        return max(0, memory // 2 // self.runtime.settings.siblings // each - 1)
