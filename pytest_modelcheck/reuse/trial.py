"""One model with user code on its folds: what was stored for it, and whether that still holds."""

from __future__ import annotations

import copy
import random
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from sklearn.base import TransformerMixin

from pytest_modelcheck.cache import reads
from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.cache.reads import Reads
from pytest_modelcheck.fitting.fold_run import FoldRun, Request
from pytest_modelcheck.fitting.functions import TrainingFunction, model_name
from pytest_modelcheck.fitting.runtime import Runtime
from pytest_modelcheck.parallel import scheduler
from pytest_modelcheck.reuse.answers import Questions
from pytest_modelcheck.reuse.code import Snapshot
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

CHEAP_SECONDS = 0.05
"""A fold that takes less is simply run, which is exact."""
_OTHER_ROWS = "other"


@dataclass
class Record:
    """The results that one state of the code and of the world gave."""

    evidence: list[dict[str, str]]
    """For each fold."""
    responses: list[list[str]]
    """Which of each fold's are stored."""
    generation: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Part of their keys, so that the results of two states are never mixed."""
    reads: Reads = field(default_factory=dict)
    seconds: float = 0
    user_seconds: float = 0
    last_witness: int = 0
    misses: int = 0
    """How many times in a row the results have differed under this key."""


class Trial:
    def __init__(
        self, runs: Sequence[FoldRun], in_time: bool, snapshot: Snapshot, runtime: Runtime
    ) -> None:
        self.runs, self.in_time, self.runtime = list(runs), in_time, runtime
        self.places = {run: place for place, run in enumerate(runs)}
        self.recipe = recipe = runs[0].recipe
        data = runs[0].data
        own = [step.estimator for step in recipe.steps if step.user_code]
        self.code = snapshot.code([own, dict(data.params)])
        patch = next((f"{name} is patched" for name in recipe.patches.values()), None)
        self.obstacle = patch or self.code.obstacle or data.X_fingerprint.user_code
        self.key = combine(
            (self.code.key, [(step.name, step.user_code or step.key) for step in recipe.steps]),
            (
                data.X_fingerprint.key,
                data.target.key,
                data.y_fingerprint.key,
                data.split_fingerprint.key,
            ),
            (fingerprint(data.weights).key, sorted(recipe.scope.config.items()), np.geterr()),
            [(run.fold.train_key, run.fold.test_key, run.seed, run.filters) for run in runs],
        )
        self.record: Record | None = None
        self.edited: str | None = None
        """A file or variable whose change rules out what was stored."""
        self.trusted = False
        """The record is known to hold."""

    def remark(self, text: str) -> None:
        assert self.recipe.user_code
        model = self.recipe.user_code.estimator
        held = (
            model.function if isinstance(model, TrainingFunction) else getattr(model, "func", None)
        )
        self.runtime.session.remarks.add(f"{getattr(held, '__name__', model_name(model))} {text}")

    def load(self) -> None:
        stored = self.runtime.note(self.key)
        self.edited = reads.changed(stored["reads"]) if stored else None
        self.record = Record(**copy.deepcopy(stored)) if stored and not self.edited else None
        if self.edited:
            self.remark(f"was fitted on every fold: {self.edited} has changed.")

    def stored_under(self, run: FoldRun) -> str:
        assert self.record
        return combine(self.record.generation, run.fold.train_key, run.fold.test_key, run.seed)

    def is_cheap(self, timed: Record | FoldRun, whole: bool) -> bool:
        """Library steps after user code are stored anyway, unless the `whole` model is needed."""
        return (timed.seconds if whole else timed.user_seconds) < CHEAP_SECONDS

    @cached_property
    def _fit_shows_all(self) -> bool:
        """Whether the features that a fit makes are those that `transform` would."""
        plain = TransformerMixin.fit_transform
        head = self.recipe.steps[: self.recipe.cut]
        own = (getattr(type(step.estimator), "fit_transform", plain) for step in head)
        return bool(head) and all(method is plain for method in own)

    def spare(self, witness: bool) -> Literal["cheap", "all"]:
        """What a fold must make besides what was asked, so that it can be or become a witness."""
        return "all" if not self._fit_shows_all and (witness or self.recipe.cut) else "cheap"

    @cached_property
    def lead(self) -> FoldRun:
        """The fold that can always be the witness."""
        if not self.in_time:
            return self.runs[0]
        times = self.runs[0].data.times
        return max(
            self.runs,
            key=lambda run: (run.fold.test if times is None else times[run.fold.test]).max(),
        )

    def witnesses(self, turn: random.Random) -> list[FoldRun]:
        """A fold whose results on all rows are stored, and if possible not the last witness.

        A server may change what the model learns from one held-out row. So code that speaks to one
        gets further witnesses, until every row has been learned from.
        """
        assert self.record
        able = [run for run in self.runs if self._covers(run, self.stored_evidence(run))]
        turn.shuffle(able)
        last = self.runs[self.record.last_witness]
        able.sort(key=lambda run: run is not self.lead if self.in_time else run is last)
        if self.in_time and self.lead not in able:
            return []
        # Drivers in C open their connections unheard.
        connects = "connect" in self.code.names and "sqlite3" not in self.code.names
        if not (connects or reads.OUTSIDE in self.record.reads):
            return able[:1]
        chosen, untried = [], np.zeros(len(self._used), bool)
        for run in self.runs:
            untried[run.fold.train] = True
        for run in able:
            if untried[run.fold.train].any():
                chosen.append(run)
                untried[run.fold.train] = False
        return [] if untried.any() else chosen

    def _covers(self, run: FoldRun, evidence: dict[str, str]) -> bool:
        parts = {name.partition(" ")[0] for name in evidence}
        return {"test", "fit" if self._fit_shows_all else "train"} <= parts and (
            _OTHER_ROWS in parts or not self._unseen(run).size
        )

    @cached_property
    def _used(self) -> Array:
        used = np.zeros(len(self.runs[0].data), bool)
        for run in self.runs:
            used[run.fold.train] = used[run.fold.test] = True
        return used

    def _unseen(self, run: FoldRun) -> Array:
        """The rows that only other folds use, as with a rolling window."""
        if run.fold.listed_train is None:
            return np.empty(0, int)
        left = self._used.copy()
        left[run.fold.train] = left[run.fold.test] = False
        return np.flatnonzero(left)

    def try_on_unseen_rows(self, run: FoldRun) -> None:
        if (rows := self._unseen(run)).size and not run.error:
            twin = run.on_other_rows(rows)
            known = () if self.recipe.cut else run.responses  # features need no asking for
            wants = [(part, (method,)) for part, method in known if part == "test"]
            request = Request(wants, tolerant=True)
            scheduler.run([twin], request, self.runtime)
            made = {name: key for name, key in twin.evidence.items() if name.startswith("test")}
            run.evidence |= {f"{_OTHER_ROWS} {name}": key for name, key in made.items()}

    def stored_evidence(self, run: FoldRun) -> dict[str, str]:
        return self.record.evidence[self.places[run]] if self.record else {}

    def contradicted(self, questions: Questions | None) -> bool:
        """Whether anything that was made afresh differs from what is stored."""
        for run in self.runs if self.record else ():
            stored = self.stored_evidence(run)
            if run.error or any(stored.get(n, key) != key for n, key in run.evidence.items()):
                return True
            for name, made in questions.made.get(run.fold, {}).items() if questions else ():
                kept = questions and questions.recall(self.stored_under(run), name)
                if kept and fingerprint(kept.values).key != fingerprint(made.values).key:
                    return True
        return False

    def adopt(self, run: FoldRun) -> bool:
        """Give a run its stored responses, and say whether any came from disk."""
        assert self.record
        from_disk = False
        for name in self.record.responses[self.places[run]]:
            part, method = name.split()
            response, on_disk = self.runtime.recall(combine(self.stored_under(run), name))
            if response:
                run.responses.setdefault((part, method), response)  # type: ignore[arg-type]
                from_disk |= on_disk
        return from_disk

    def save(self, read: Reads, misses: int, questions: Questions | None) -> None:
        """Add the new results to a record that holds, or else start another."""
        if not (self.trusted and self.record):
            self.record = Record([{} for _ in self.runs], [[] for _ in self.runs])
        record = self.record
        record.reads, record.misses = record.reads | read, misses
        # A job may wait behind others, so the shortest time is the true one.
        if timed := [run for run in self.runs if run.user_seconds]:
            record.user_seconds = max(record.user_seconds, min(r.user_seconds for r in timed))
            record.seconds = max(record.seconds, min(run.seconds for run in timed))
        for index, run in enumerate(self.runs):
            if not run.evidence or self.is_cheap(record, whole=True):
                continue
            record.evidence[index] = record.evidence[index] | run.evidence
            if questions:
                questions.store(run, self.stored_under(run))
            if not self.is_cheap(record, whole=False):
                new = {" ".join(name): response for name, response in run.responses.items()}
                for name in new.keys() - record.responses[index]:
                    self.runtime.remember(combine(self.stored_under(run), name), new[name])
                record.responses[index] = sorted({*new, *record.responses[index]})
        self.runtime.put_note(self.key, asdict(record))
