"""Runs folds, and reuses those of user code where its key is unchanged and a witness agrees."""

from __future__ import annotations

import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from pytest_modelcheck.cache import reads
from pytest_modelcheck.cache.fingerprint import combine
from pytest_modelcheck.cache.reads import Reads
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.fitting.fold_run import FoldRun, Request
from pytest_modelcheck.fitting.recipe import Recipe, Scope
from pytest_modelcheck.fitting.runtime import Runtime
from pytest_modelcheck.folds.folds import Folds
from pytest_modelcheck.parallel import scheduler
from pytest_modelcheck.reuse.answers import Questions
from pytest_modelcheck.reuse.code import Snapshot, Trace, files_named
from pytest_modelcheck.reuse.trial import Trial
from pytest_modelcheck.reuse.values import Variable

__tracebackhide__ = True

_ERRATIC = 2
"""After so many misses in a row, one agreeing fold may be luck."""


@dataclass
class _History:
    """What a scope's fitted steps were made under. They stay in memory, whatever changes later."""

    code: dict[Variable, str] = field(default_factory=dict)
    reads: Reads = field(default_factory=dict)
    mixed: bool = False
    """Something has changed since, so no key describes what the scope computes."""
    generations: set[str] = field(default_factory=set)
    """The records that it has made or witnessed."""
    reused: WeakKeyDictionary[FoldRun, dict[str, str]] = field(default_factory=WeakKeyDictionary)
    """The stored evidence of each fold that was not fitted."""


_histories: WeakKeyDictionary[Scope, _History] = WeakKeyDictionary()
_traces: WeakKeyDictionary[Runtime, dict[Variable, Trace]] = WeakKeyDictionary()


def run(
    evaluations: Sequence[tuple[Sequence[FoldRun], Folds]],
    request: Request,
    runtime: Runtime,
    questions: Questions | None = None,
) -> None:
    """The evaluations must share one scope."""
    runs = [run for some, _ in evaluations for run in some]
    if questions and not any(
        run.recipe.user_code or run.data.X_fingerprint.user_code for run in runs
    ):
        return questions.put_to_libraries(runs)
    batch = _Batch(runs, request, runtime, questions)
    if not any(run.recipe.user_code for run in runs):
        return batch.fit(runs)
    with runtime.working():
        return batch.reuse(evaluations)


class _Batch:
    def __init__(
        self, runs: list[FoldRun], request: Request, runtime: Runtime, questions: Questions | None
    ) -> None:
        self.runs, self.request, self.runtime, self.questions = runs, request, runtime, questions
        self.left = {run for run in runs if run.lacks(request)}
        self.history = _histories.setdefault(runs[0].recipe.scope, _History())
        self.turn = random.SystemRandom().random()

    def fit(self, runs: Sequence[FoldRun]) -> None:
        if todo := [run for run in runs if run in self.left]:
            self.left.difference_update(todo)
            # Fold by fold, so that candidates find their common first steps still in memory.
            todo.sort(key=lambda run: (run.fold.number, run.fold.train_key))
            scheduler.run(todo, self.request, self.runtime)

    def reuse(self, evaluations: Sequence[tuple[Sequence[FoldRun], Folds]]) -> None:
        snapshot = Snapshot(_traces.setdefault(self.runtime, {}))
        trials = list(self._trials(evaluations, snapshot))
        codes = [trial.code for trial in trials]
        files = files_named(codes)
        with self._claim(trials):
            with reads.recording(lambda: files | files_named(codes)) as read:
                for trial in trials:
                    self._begin(trial, files, read)
                self.fit(self.runs)
                for trial in trials:
                    if trial.lead.spare and not trial.trusted:
                        trial.try_on_unseen_rows(trial.lead)
            drawn = snapshot.note_traces(read)
            self.history.reads = read | self.history.reads
            for trial in trials:
                if drawn:
                    trial.remark(f"is never reused: each fit draws from the generator {drawn}.")
                else:
                    self._finish(trial)
        self._check_refits()

    def _trials(
        self, evaluations: Sequence[tuple[Sequence[FoldRun], Folds]], snapshot: Snapshot
    ) -> Iterator[Trial]:
        trials: list[Trial] = []
        history = self.history
        for runs, folds in evaluations:
            by_model: dict[Recipe, list[FoldRun]] = defaultdict(list)
            for run in runs:
                by_model[run.recipe].append(run)
            own = (some for recipe, some in by_model.items() if recipe.user_code)
            trials += (Trial(some, folds.time_ordered, snapshot, self.runtime) for some in own)
        for variable, reading in snapshot.readings.items():
            history.mixed |= history.code.setdefault(variable, reading.digest) != reading.digest
        history.reads = snapshot.reads | history.reads
        history.mixed |= any(t.obstacle for t in trials) or bool(reads.changed(history.reads))
        for trial in trials:
            if history.mixed:
                reason = trial.obstacle or "something that it uses changed while in use"
                trial.remark(f"is fitted for each evaluation: {reason}.")
            elif len(trial.runs) > 1:  # one fold would be its own witness
                yield trial

    @contextmanager
    def _claim(self, trials: list[Trial]) -> Iterator[None]:
        """Load the records. Under xdist, wait for a worker that is making the missing ones."""
        disk, release = self.runtime.disk, None
        while True:
            for trial in trials:
                trial.load()
            missing = [trial.key for trial in trials if not trial.record]
            if release or not (missing and disk and self.runtime.shares_disk):
                break
            if not (release := disk.claim(combine(missing))):
                time.sleep(0.05)
        try:
            yield
        finally:
            if release:
                release()

    def _begin(self, trial: Trial, files: set[str], read: Reads) -> None:
        """Reuse what can be reused, and prepare the other folds for being stored."""
        record, whole = trial.record, self.questions is not None
        if record is None:
            # One fold shows whether spare responses will pay. With workers it would hold up all.
            if not (trial.recipe.cut or self.runtime.sends_user_code):
                trial.runs[0].spare = "all"
                self.fit(trial.runs[:1])
                if trial.is_cheap(trial.runs[0], whole):
                    trial.runs[0].spare = None
                    return
        elif trial.is_cheap(record, whole):
            return
        for run in trial.runs:
            run.spare = trial.spare(run is trial.lead)
        if record is None or record.misses >= _ERRATIC or not files <= record.reads.keys():
            return
        trial.trusted = record.generation in self.history.generations
        if self.request.use_model and not self.questions:
            return
        witnesses = trial.witnesses(random.Random(self.turn))
        if not trial.trusted:
            trial.trusted = bool(witnesses) and all(self._agrees(trial, w, read) for w in witnesses)
            if not trial.trusted or trial.is_cheap(witnesses[0], whole):
                return
            record.last_witness = trial.places[witnesses[0]]
        if self.questions:  # a model that is still in memory will do
            fitted = [run for run in trial.runs if run.evidence] or witnesses
            self.fit(fitted[:1])
            made, key = self.questions.made, trial.stored_under
            asked = [(key(run), name) for run in fitted for name in made.get(run.fold, ())]
            known = asked and all(self.questions.recall(*each) for each in asked)
            if not known or trial.contradicted(self.questions):
                return
        self._adopt(trial)

    def _agrees(self, trial: Trial, witness: FoldRun, read: Reads) -> bool:
        assert trial.record
        stored, before = trial.stored_evidence(witness), set(read)
        witness.spare = "all" if "train" in stored else trial.spare(True)
        self.fit([witness])
        trial.try_on_unseen_rows(witness)
        return (
            stored.keys() <= witness.evidence.keys()
            and read.keys() - before <= trial.record.reads.keys()
            and not trial.contradicted(self.questions)
        )

    def _adopt(self, trial: Trial) -> None:
        assert trial.record
        self.history.reads = trial.record.reads | self.history.reads
        waiting = [run for run in trial.runs if run in self.left]
        if self.questions:
            keys = {run: trial.stored_under(run) for run in waiting}
            self.left -= set(waiting).difference(self.questions.from_store(keys))
        for run in waiting:
            from_disk = trial.adopt(run)
            self.history.reused[run] = trial.stored_evidence(run)
            if not run.lacks(self.request):
                self.left.remove(run)
                run.count(self.runtime, False, from_disk)
        if not self.left.issuperset(waiting):
            trial.remark("was reused: its code is unchanged, and a fold fitted afresh agreed.")

    def _finish(self, trial: Trial) -> None:
        record = trial.record
        # Results that agree with themselves say nothing about repeating.
        misses = record.misses if record and record.generation in self.history.generations else 0
        failed = any(run.error for run in trial.runs)
        differs = trial.contradicted(self.questions)
        if record and differs and not failed:
            misses, trial.trusted = record.misses + 1, False
            trial.remark(
                "does not repeat itself, so it is not reused. Seed all of its randomness."
                if misses >= _ERRATIC
                else "was not reused: the same code gave other results. It does not repeat "
                "itself, or something that it reads has changed."
            )
        # Stored results must not pass for fresh ones in another record.
        if failed or (not trial.trusted and any(run in self.history.reused for run in trial.runs)):
            if record:
                self.runtime.put_note(trial.key, None)
            return
        if record and not differs and all(run.evidence for run in trial.runs):
            trial.trusted = True  # every fold has agreed, so other gates' results stay
        trial.save(self.history.reads, misses, self.questions)
        assert trial.record
        self.history.generations.add(trial.record.generation)
        if trial.is_cheap(trial.record, self.questions is not None):
            trial.remark("runs on every fold, since it is quick.")
        elif not (record or trial.edited):
            trial.remark("was fitted on every fold: nothing was stored for this code and data.")

    def _check_refits(self) -> None:
        """A fold that was reused, and is fitted after all, must be the model that it was."""
        for run in self.runs:
            stored = self.history.reused.get(run, {})
            if any(stored.get(name, key) != key for name, key in run.evidence.items()):
                raise GateUsageError(
                    f"The model had to be fitted again on {run.name}, and no longer gives the "
                    "predictions that this evaluation reused. Something that it uses has changed. "
                    "Keep any patch or file in place for as long as the evaluation is used, or "
                    "pass --modelcheck-no-cache."
                )
