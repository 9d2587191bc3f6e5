"""A model as a list of keyed steps, split where its user code ends."""

from __future__ import annotations

import copy
import platform
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from pytest_modelcheck.cache import libraries
from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.core.version import VERSION
from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting import arguments, estimators, seeds
from pytest_modelcheck.fitting.functions import TrainingFunction
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

_BARE_PIPELINE = vars(Pipeline([])).keys()


@dataclass(eq=False)
class Scope:
    """One evaluation, or one search: the only span that shares user code's fitted steps."""

    config: Mapping[str, Any]
    """scikit-learn's global configuration when the scope began."""
    lasting: bool = False
    """It outlives one gate, so it will be asked for more later."""
    nonce: str = field(default_factory=lambda: uuid.uuid4().hex)
    keys: set[str] = field(default_factory=set)
    """The fits that are of no use once the scope ends."""
    seconds: dict[str, float] = field(default_factory=dict)
    """How long each fit took, for those who share it later."""
    models: list[Any] = field(default_factory=list)
    """Kept alive because the keys of user code hold addresses."""


@dataclass(frozen=True)
class Step:
    name: str
    estimator: Any
    """Unfitted and unseeded. Each fit makes its own copy."""
    key: str
    user_code: str | None
    library: bool
    """Library code through and through, with nothing merely vouched for."""
    params: Mapping[str, str]
    """Keywords of `fit`, each with its name in the data's `params`."""
    weights_as: str | None
    queries_as: str | None
    grouped_search: bool
    """It has folds of its own, which must respect the groups and the times."""
    takes_given_y: bool
    """Libraries get plain labels or numbers, so that y's container changes no fit of theirs."""

    def seeded(self, seed: int) -> Any:
        """A copy that is ready to be fitted."""
        estimator = seeds.seeded_copy(self.estimator, seed)
        if self.weights_as and not get_config()["enable_metadata_routing"]:
            estimators.weight_searches(estimator)
        return estimator

    def inputs(
        self, X: Any, data: Dataset, rows: Array, seed: int
    ) -> tuple[Any, Any, dict[str, Any]]:
        """X, y and the keywords for a fit on these rows, whose features are `X`."""
        ranks = isinstance(self.estimator, TrainingFunction) and data.target.task.needs_groups
        if (self.queries_as or ranks) and data.groups is not None:
            order = np.argsort(data.groups[rows], kind="stable")
            X, rows = tables.take(X, order), rows[order]
        params = {keyword: data.param(name, rows) for keyword, name in self.params.items()}
        if self.weights_as and data.weights is not None:
            params[self.weights_as] = data.weights[rows]
        if self.queries_as and data.groups is not None:
            arguments.for_ranker(self.queries_as, data.groups[rows], self.weights_as, params)
        if isinstance(self.estimator, TrainingFunction):
            params |= arguments.for_function(self.estimator, data, rows, seed)
        supervised = data.target.task.supervised
        return X, data.y(rows, as_given=self.takes_given_y) if supervised else None, params


def patches() -> dict[str, str]:
    """What is patched in each loaded library."""
    found = {name: libraries.patched([name]) for name in libraries.LIBRARIES if name in sys.modules}
    return {name: patch for name, patch in found.items() if patch}


class Recipe:
    def __init__(self, model: Any, data: Dataset, scope: Scope) -> None:
        estimators.check_model(model, "fit")
        self.model = estimators.private_copy(model)
        self.scope = scope
        self.patches = patches()
        self.pairwise = estimators.is_pairwise(self.model)
        scope.models.append(self.model)
        if self.pairwise and getattr(data.X, "shape", ()) != (len(data), len(data)):
            raise GateUsageError("The model takes a precomputed kernel, so X must be square.")

        routing = scope.config["enable_metadata_routing"]
        routed_weights = (
            routing
            and data.weights is not None
            and bool(get_routing_for_object(self.model).consumes("fit", ["sample_weight"]))
        )
        self.split = (
            type(self.model) is Pipeline
            and vars(self.model).keys() == _BARE_PIPELINE
            and not (self.patches or routed_weights or (routing and data.params))
            and _well_formed(self.model)
        )
        named = estimators.active_steps(self.model) if self.split else [("", self.model)]
        params = _route(data.params, [name for name, _ in named])
        weights_as = None
        if data.weights is not None:
            weights_as = (
                "sample_weight"
                if routing and not self.split
                else estimators.weight_keyword(named[-1][1])
            )
            if weights_as in params[named[-1][0]]:
                raise GateUsageError("Weights are given twice: as sample_weight= and in params.")
        self.steps = tuple(
            self._step(name, step, data, params[name], weights_as if i == len(named) - 1 else None)
            for i, (name, step) in enumerate(named)
        )
        user_steps = [i for i, step in enumerate(self.steps) if step.user_code]
        self.cut = user_steps[-1] + 1 if user_steps and not self.steps[-1].user_code else 0
        """The steps from this index on are looked up by the output of those before it."""
        self.user_code = self.steps[user_steps[-1]] if user_steps else None
        """The last step that is user code."""

    def _step(
        self, name: str, estimator: Any, data: Dataset, params: dict[str, str], weights: str | None
    ) -> Step:
        found = fingerprint(estimator, current().vouch)
        used = found.libraries | libraries.FOUNDATION
        current().libraries |= used
        constrained = data.groups is not None or data.times is not None
        grouped = constrained and bool(estimators.inner_loops(estimator))
        queries = arguments.query_keyword(estimator) if data.target.task.needs_groups else None
        told = params or weights or grouped or queries or isinstance(estimator, TrainingFunction)
        extras = data.fit_extras if told else None
        patch = next((self.patches[name] for name in sorted(used) if name in self.patches), None)
        user_code = f"{patch} is patched" if patch else found.user_code
        user_code = user_code or (extras.user_code if extras else None)
        library = not (user_code or found.vouched)
        given_y = not library or estimators.needs_columns_of_y(estimator)
        key = combine(
            (found.key, extras and extras.key, params, weights, grouped),
            data.y_fingerprint.key if given_y and not user_code else None,
            (
                sorted(self.scope.config.items()),
                np.geterr(),
                self.scope.nonce if user_code else None,
            ),
            (libraries.versions(used | {"pandas"}), VERSION, platform.machine()),
        )
        return Step(
            name, estimator, key, user_code, library, params, weights, queries, grouped, given_y
        )

    def assemble(self, fitted: Sequence[Any]) -> Any:
        """The user's kind of model, made of these fitted steps."""
        if not self.split:
            return fitted[0]
        by_name = {step.name: estimator for step, estimator in zip(self.steps, fitted, strict=True)}
        model = copy.copy(self.model)
        model.steps = [(name, by_name.get(name, step)) for name, step in self.model.steps]
        return model


def _well_formed(pipeline: Any) -> bool:
    """Whether fitting step by step is the same. If not, the pipeline's own fit says what is off."""
    steps = estimators.active_steps(pipeline)
    return (
        bool(steps)
        and steps[-1][1] is pipeline.steps[-1][1]
        and all(
            step in (None, "passthrough") for _, step in pipeline.steps if isinstance(step, str)
        )
        and len(dict(pipeline.steps)) == len(pipeline.steps)
        and all(hasattr(step, "transform") for _, step in steps[:-1])
    )


def _route(params: Mapping[str, Any], names: list[str]) -> dict[str, dict[str, str]]:
    routes: dict[str, dict[str, str]] = {name: {} for name in names}
    for param in params:
        name, _, keyword = ("", "", param) if names == [""] else param.partition("__")
        if not keyword or name not in routes:
            raise GateUsageError(
                f"params[{param!r}] names no step of the pipeline. Write it as "
                f"STEP__{keyword or param}, where STEP is one of {listing(names)}."
            )
        routes[name][keyword] = param
    return routes
