"""What the engine keeps for a whole run: its stores, its workers and its tallies."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pytest_modelcheck.cache.disk import DiskStore
from pytest_modelcheck.cache.fingerprint import combine
from pytest_modelcheck.cache.memory import MemoryStore
from pytest_modelcheck.core.session import Session, current
from pytest_modelcheck.core.version import VERSION
from pytest_modelcheck.fitting.fold_run import FoldRun
from pytest_modelcheck.fitting.isolation import Caught, thread_limit
from pytest_modelcheck.fitting.job import Stores
from pytest_modelcheck.fitting.recipe import Recipe, Scope
from pytest_modelcheck.fitting.responses import Response
from pytest_modelcheck.parallel.workers import Workers
from pytest_modelcheck.reuse.progress import Progress


class Runtime:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.settings = settings = session.settings
        self.stores = Stores(settings.memory * 3 // 4)
        self.results: MemoryStore[Any] = MemoryStore(settings.memory // 4)
        self.progress = Progress(session.terminal)
        self.workers = Workers(session)
        self.origins: dict[int, Any] = {}
        """What `fitted_pipeline` fitted each of its models on, by the model's address."""
        self._scopes: dict[str, str] = {}
        """The first scope in which each piece of user code was fitted on some rows."""
        self._depth = threading.local()
        folder = session.cache_dir()
        self.disk = DiskStore(folder, settings.cache_size) if folder else None
        if self.disk:
            session.cleanup.callback(self.disk.trim)
        self.shares_disk = self.disk is not None and settings.siblings > 1

    @contextmanager
    def working(self) -> Iterator[None]:
        """Wraps a gate or an evaluation: shows progress, and leaves cores for other workers."""
        if getattr(self._depth, "inside", False):
            yield
            return
        self._depth.inside = True
        try:
            with (
                self.progress,
                thread_limit(self.workers.cores if self.settings.siblings > 1 else None),
            ):
                yield
        finally:
            self._depth.inside = False

    def recall(self, key: str) -> tuple[Response | None, bool]:
        """A stored response, and whether it had to be read from disk."""
        if (response := self.results.get(key)) is not None:
            return response, False
        if not self.disk or (entry := self.disk.get(key)) is None:
            return None, False
        response = Response(entry[0], tuple(Caught(*warning) for warning in entry[1]))
        self._hold(key, response)
        return response, True

    def remember(self, key: str, response: Response) -> None:
        self._hold(key, response)
        if self.disk:
            self.disk.put(key, response.values, response.caught)

    def _hold(self, key: str, response: Response) -> None:
        if response.values is not None:
            response.values.flags.writeable = False
        self.results.put(key, response, 0 if response.values is None else response.values.nbytes)

    def count(self, run: FoldRun, *, fitted: bool, from_disk: bool, ran: bool) -> None:
        """Tally a finished fold. `ran` says whether its user code, if any, had to be fitted."""
        fits = self.session.fits
        if fitted:
            fits["run"] += 1
        elif not run.counted:
            fits["reused"] += 1
            fits["disk"] += from_disk
        if not run.counted and (run.recipe.user_code or not run.recipe.library):
            self._remark(run, ran)
        run.counted = True

    def _remark(self, run: FoldRun, ran: bool) -> None:
        recipe, remarks = run.recipe, self.session.remarks
        if recipe.user_code:
            reason = f"{recipe.user_code}.{_advice(recipe)}"
            remarks.add(f"{recipe.name} is fitted in every run: {reason}")
        elif not ran:
            remarks.add(on_users_word(recipe.name, recipe.scope))
        if ran and not run.fold.number:
            code = combine(recipe.identity, run.data.key, run.fold.train_key, run.seed)
            if self._scopes.setdefault(code, recipe.scope.nonce) != recipe.scope.nonce:
                remarks.add(
                    f"{recipe.name} was fitted by several gates on the same folds. To share the "
                    "fits, call evaluate(...) once in a fixture, and pass the gates its result."
                )

    def derived(self, key: tuple[object, ...], make: Callable[[], Any]) -> Any:
        """An array that is a pure function of keyed data, stored like a response."""
        name = combine(key, VERSION)
        response, _ = self.recall(name)
        if response is None:
            self.remember(name, response := Response(make()))
        return response.values


def on_users_word(name: str, scope: Scope) -> str:
    word = "depends_on" if scope.dependencies else "pytest_modelcheck_cache_key"
    return f"{name} was reused on your word: nothing in {word} has changed."


def _advice(recipe: Recipe) -> str:
    helps = not (recipe.scope.dependencies or any(s.library_state.patch for s in recipe.steps))
    return " To reuse its fits, list what it reads in depends_on=." * helps


def runtime() -> Runtime:
    session = current()
    if session.runtime is None:
        session.runtime = Runtime(session)
    found: Runtime = session.runtime
    return found
