"""Evaluations on one held-out set: of a fitted model, or of predictions made elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from pytest_modelcheck.cache.dependencies import Dependencies
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.text import count
from pytest_modelcheck.data import tables
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.responses.source import has_response
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.isolation import Caught, isolated, replay
from pytest_modelcheck.fitting.recipe import Scope
from pytest_modelcheck.fitting.responses import (
    Part,
    Response,
    Responses,
    Want,
    find_response,
    offers,
    respond,
)
from pytest_modelcheck.folds.folds import Fold, Folds
from pytest_modelcheck.reuse.answers import StandIn
from pytest_modelcheck.reuse.inference import Inference
from pytest_modelcheck.reuse.runtime import runtime
from pytest_modelcheck.safeguards import copies
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT, Methods
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True


class HeldOut(Evaluation):
    def __init__(self, data: Dataset, train: Dataset | None, notes: tuple[str, ...] = ()) -> None:
        self.data, self.train = data, train
        everything = np.arange(len(data), dtype=np.int32)
        self.folds = Folds((Fold(0, everything, len(data)),), "held-out", notes=notes)

    def side(self, fold: Fold, part: Part) -> tuple[Dataset, Array]:
        if part == "test":
            return self.data, fold.test
        if self.train is None:
            raise GateUsageError(
                "This needs the training rows. For a fitted model, pass train=(X_train, y_train) "
                'with cv="prefit", or get it from the fitted_pipeline fixture.'
            )
        return self.train, np.arange(len(self.train))

    def features(self, fold: Fold, part: Part) -> Any:
        data, _ = self.side(fold, part)
        data.check_unchanged()
        return tables.duplicate(data.X)

    def copies(self) -> Array | None:
        return None if self.train is None else copies.across_sets(self.data, self.train)

    def where(self, fold: Fold) -> str:
        return "the held-out set"

    def _extent(self) -> str:
        return count(len(self.data), "held-out row")


class Prefit(HeldOut):
    """A fitted model, scored as it is."""

    def __init__(
        self,
        model: Any,
        data: Dataset,
        train: Dataset | None,
        notes: tuple[str, ...] = (),
        *,
        ours: bool = False,
        dependencies: Dependencies | None = None,
    ) -> None:
        super().__init__(data, train, notes)
        self.model = model
        self.responses: Responses = {}
        self.ours = ours
        """We fitted it on `train`, and so know how to fit it again."""
        self._learned = estimators.learned(model)
        self._inference = Inference(model, Scope(dependencies))

    def fetch(self, *wants: Want) -> list[Responses]:
        for want in wants:
            find_response(want, self.responses, self._respond)
        return [self.responses]

    def _respond(self, part: Part, method: str) -> Response:
        fold = self.folds.folds[0]
        data, _ = self.side(fold, part)
        if not offers(self.model, method, self.task):
            return Response(None)

        def make() -> Response:
            X, shape, caught = self.features(fold, part), data.target.truth.shape, list[Caught]()
            values = self._using(lambda: respond(self.model, X, method, self.task, shape), caught)
            return Response(values, tuple(caught))

        return self._inference.response(data, method, make)

    def _using[T](self, call: Callable[[], T], caught: list[Caught]) -> T:
        if estimators.refitted_since(self.model, self._learned):
            raise GateUsageError("The model was fitted again after evaluate(). Evaluate it anew.")
        config, seed = self._inference.scope.config, self._inference.seed
        try:
            with runtime().working(), config.applied(), isolated(seed, caught):
                result = call()
                self._learned = estimators.learned(self.model)  # it may keep notes as it predicts
                return result
        except NotFittedError as error:
            raise GateUsageError(
                'cv="prefit" scores the model as it is, but it is not fitted. Fit it, or omit cv.'
            ) from error

    def map_models[T](self, use: Callable[[Fold, Any], T]) -> list[T]:
        self._inference.is_unchanged()
        result = self._lend(use, self.model)
        self._inference.count(ran=True)
        return [result]

    def probe_models[T](self, use: Callable[[Fold, Any], T]) -> list[T]:
        inference = self._inference
        if not (inference.is_unchanged() and (key := inference.key_for(self.data))):
            return self.map_models(use)
        result = self._lend(use, stand_in := StandIn(key, lambda: self.model, inference.seed))
        inference.count(ran=stand_in.asked_model)
        return [result]

    def _lend[T](self, use: Callable[[Fold, Any], T], model: Any) -> T:
        caught: list[Caught] = []
        result = self._using(lambda: use(self.folds.folds[0], model), caught)
        replay(caught)
        return result


class Given(HeldOut):
    """Predictions made elsewhere: for each training run, each method's response to every row."""

    def __init__(
        self,
        data: Dataset,
        runs: Sequence[tuple[dict[str, Array], Array | None]],
        notes: tuple[str, ...],
    ) -> None:
        """With each run's responses comes each row's fold, numbered from zero, if it has folds."""
        super().__init__(data, None, notes)
        folds: list[Fold] = []
        self._known: list[Responses] = []
        for responses, dealt in runs:
            dealt = np.zeros(len(data), int) if dealt is None else dealt
            order = np.argsort(dealt, kind="stable").astype(np.int32)
            for rows in np.split(order, np.cumsum(np.bincount(dealt))[:-1]):
                folds.append(Fold(len(folds), rows, len(data)))
                self._known.append({("test", m): Response(v[rows]) for m, v in responses.items()})
        self._folds_a_run = len(folds) // len(runs)
        self.folds = Folds(
            tuple(folds), "given" if self._folds_a_run > 1 else "held-out", notes=notes
        )
        if len(runs) > 1:
            self.each_run = tuple(Given(data, [run], notes) for run in runs)

    @classmethod
    def in_place_of(cls, source: Evaluation, responses: dict[str, Array]) -> Given:
        """Other responses on the same folds. Each has a value for each of the source's `rows`."""
        given = cls(replace(source.data, decision_threshold=None), [({}, None)], ())
        ends = np.cumsum([len(fold.test) for fold in source.folds.folds])
        given.folds = source.folds
        given._known = [
            {("test", m): Response(v[end - len(fold.test) : end]) for m, v in responses.items()}
            for fold, end in zip(source.folds.folds, ends, strict=True)
        ]
        return given

    def fetch(self, *wants: Want) -> list[Responses]:
        for part, methods in wants:
            self.side(self.folds.folds[0], part)
            for known in self._known:
                find_response((part, methods), known, lambda part, method: Response(None))
        return self._known

    def where(self, fold: Fold) -> str:
        run, number = divmod(fold.number, self._folds_a_run)
        place = super().where(fold)
        if self._folds_a_run > 1:
            place = Evaluation.where(self, replace(fold, number=number))
        return f"{place} of run {run + 1}" if self.each_run else place

    def _extent(self) -> str:
        folds = f" in {self._folds_a_run:,} given folds" if self._folds_a_run > 1 else ""
        runs = f", {len(self.each_run):,} runs" if self.each_run else ""
        return super()._extent() + folds + runs

    def map_models[T](self, use: Callable[[Fold, Any], T]) -> list[T]:
        raise GateUsageError(
            "This needs the model itself, and evaluate_predictions has only its predictions. "
            'Use evaluate(model, X, y, cv="prefit"), or for a metric, a name or make_scorer.'
        )

    def lacks(self, methods: Methods, purpose: str) -> str:
        if methods == PREDICT:
            return (
                f"{purpose} needs y_pred, which evaluate_predictions was not given. With "
                "probabilities of two classes, decision_threshold= makes labels of them."
            )
        if has_response(self, ("decision_function",)):
            return f"{purpose} needs probabilities: y_score in [0, 1], with rows that sum to 1."
        return f"{purpose} needs y_score, which evaluate_predictions was not given."
