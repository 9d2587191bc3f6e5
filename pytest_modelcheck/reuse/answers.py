"""Stores what a fitted model says about changed rows, so that a later run needs no model."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.fitting.fold_run import FoldRun, Request
from pytest_modelcheck.fitting.isolation import Caught, isolated, replay
from pytest_modelcheck.fitting.responses import Response
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.reuse.batch import complete
from pytest_modelcheck.reuse.runtime import runtime
from pytest_modelcheck.stats.arrays import Array

__tracebackhide__ = True

Ask = Callable[[Any], Array | None]


class StandIn:
    """Takes a fitted model's place. It has the model fitted only for an answer that it lacks."""

    def __init__(self, key: str, fit: Callable[[], Any], seed: int) -> None:
        self._fit, self._seed = fit, seed
        self._key: str | None = key
        """Of the model and all questions so far, since it may have state. None if there is none."""
        self._skipped: list[Ask] = []
        self.asked_model = False

    @cached_property
    def _model(self) -> Any:
        model, self.asked_model = self._fit(), True
        for ask in self._skipped:
            with isolated(self._seed, []):
                ask(model)
        return model

    def answer(self, question: Any, ask: Ask) -> Array | None:
        """What `ask` gets from the model. `question` holds all that this depends on."""
        asked = fingerprint(question)
        self._key = combine(self._key, asked.key) if self._key and not asked.user_code else None
        response = runtime().recall(self._key)[0] if self._key and not self.asked_model else None
        if response:
            self._skipped.append(ask)
        else:
            model, caught = self._model, list[Caught]()
            with isolated(self._seed, caught):
                values = ask(model)
            response = Response(None if values is None else values.copy(), tuple(caught))
            if self._key:
                runtime().remember(self._key, response)
        replay(response.caught)
        return response.values


def answer(fitted: Any, question: Any, ask: Ask) -> Array | None:
    """What `ask` gets from a model, or from its stand-in."""
    return fitted.answer(question, ask) if isinstance(fitted, StandIn) else ask(fitted)


def probe(runs: Sequence[FoldRun], use: Callable[[Fold, Any], None]) -> None:
    """Call `use` with a stand-in for each run's model. Their keys must hold beyond their scope."""
    left = {run.fold: run for run in runs}

    def fitted(run: FoldRun) -> Any:
        models: list[Any] = []
        complete([run], Request((), lambda fold, model: models.append(model)))
        return models[0]

    for run in runs:
        warnings, from_disk = runtime().recall(_warnings_key(run))
        if warnings is None:
            continue
        run.fit_caught = list(warnings.caught)
        use(run.fold, stand_in := StandIn(_key(run), partial(fitted, run), run.seed))
        del left[run.fold]
        if stand_in.asked_model:  # the other folds will lack the same, and are fitted as a batch
            break
        runtime().count(run, fitted=False, from_disk=from_disk, ran=False)

    def use_and_store(fold: Fold, model: Any) -> None:
        run = left[fold]
        use(fold, StandIn(_key(run), lambda: model, run.seed))
        runtime().remember(_warnings_key(run), Response(None, tuple(run.fit_caught)))

    complete(list(left.values()), Request((), use_and_store))


def _key(run: FoldRun) -> str:
    return combine(run.key, run.fold.test_key)


def _warnings_key(run: FoldRun) -> str:
    """Where the fit's own warnings are stored, once its model has been probed."""
    return combine(run.key, "fit")
