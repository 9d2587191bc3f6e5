"""The jobs of one batch, from which the test's own thread and each worker's thread take."""

from __future__ import annotations

import pickle
import threading
from collections import deque
from dataclasses import replace
from typing import TypeAlias

from pytest_modelcheck.fitting.fold_run import Task
from pytest_modelcheck.fitting.job import Job, Outcome
from pytest_modelcheck.parallel.workers import Crew
from pytest_modelcheck.tasks.dataset import Dataset

Posting: TypeAlias = tuple[Task, Job]


class Board:
    def __init__(self, data: Dataset, remarks: set[str]) -> None:
        self._data, self._remarks = data, remarks
        self._changed = threading.Condition()
        self.closed = threading.Event()
        self.local: deque[Posting] = deque()
        self.portable: deque[Posting] = deque()
        self.finished: deque[tuple[Task, Outcome]] = deque()
        self.away: dict[int, list[Posting]] = {}
        self.lanes = 0
        self.threads = 1
        """What each process may use once there are lanes."""

    @property
    def load(self) -> int:
        with self._changed:
            waiting = len(self.local) + len(self.portable) + len(self.finished)
            return waiting + sum(map(len, self.away.values()))

    def post(self, task: Task, job: Job, *, portable: bool) -> None:
        with self._changed:
            (self.portable if portable else self.local).append((task, job))
            self._changed.notify_all()

    def take(self, *, portable_too: bool) -> Posting | None:
        with self._changed:
            if self.local:
                return self.local.popleft()
            if self.portable and (portable_too or not self.lanes):
                return self.portable.popleft()
            return None

    def wait(self, seconds: float) -> None:
        with self._changed:
            if not (self.finished or self.local):
                self._changed.wait(seconds)

    def close(self) -> list[int]:
        """Hand out no more. Returns the lanes that are still at work."""
        with self._changed:
            self.closed.set()
            self._changed.notify_all()
            return list(self.away)

    def open_lanes(self, crew: Crew, lanes: int, threads: int) -> None:
        self.threads, self.lanes = threads, lanes
        for lane in range(lanes):
            threading.Thread(target=self._drive, args=(crew, lane), daemon=True).start()

    def _drive(self, crew: Crew, lane: int) -> None:
        try:
            shipment = crew.ship(lane, self._data, lambda: not self.closed.is_set())
            while postings := self._take_for(lane):
                # A search's many fitted models are not worth the trip back.
                jobs = [replace(job, room=0) if job.shared else job for _, job in postings]
                outcomes = pickle.loads(crew.run(lane, shipment, jobs, self.threads))
                self._hand_back(lane, outcomes)
        except Exception as error:
            if not self.closed.is_set():
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                self._remarks.add(f"Some fits ran in the test's process instead ({cause[:160]}).")
                crew.abort(lane)
        finally:
            with self._changed:
                self.lanes -= 1
                self._hand_back(lane, None)

    def _take_for(self, lane: int) -> list[Posting]:
        """Jobs from the far end, all of one fold, so that they share their first steps."""
        with self._changed:
            self._changed.wait_for(lambda: self.portable or self.closed.is_set())
            if self.closed.is_set():
                return []
            most = len(self.portable) // (2 * self.lanes + 2)
            postings = [self.portable.pop()]
            while len(postings) < most and self.portable[-1][1].keys[0] == postings[0][1].keys[0]:
                postings.append(self.portable.pop())
            self.away[lane] = postings
            return postings

    def _hand_back(self, lane: int, outcomes: list[Outcome | None] | None) -> None:
        """A job without an outcome is run again by the test's own thread."""
        with self._changed:
            for index, (task, job) in enumerate(self.away.pop(lane, [])):
                if outcomes and (outcome := outcomes[index]):
                    self.finished.append((task, outcome))
                else:
                    self.local.append((task, job))
            self._changed.notify_all()
