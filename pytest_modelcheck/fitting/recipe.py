"""A model as a list of keyed steps, split where its user code ends."""

import copy
import platform
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from pytest_modelcheck.cache import libraries
from pytest_modelcheck.cache.dependencies import Dependencies
from pytest_modelcheck.cache.fingerprint import Fingerprint, Vouch, combine, fingerprint
from pytest_modelcheck.cache.libraries import namespace
from pytest_modelcheck.cache.patches import LibraryState, libraries_now
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.core.version import VERSION
from pytest_modelcheck.data import labels, tables
from pytest_modelcheck.fitting import arguments, estimators, seeds
from pytest_modelcheck.fitting.functions import TrainingFunction, model_name
from pytest_modelcheck.fitting.isolation import Config
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

_MACHINE = platform.machine()
_BARE_PIPELINE = vars(Pipeline([])).keys()


@dataclass(eq=False)
class Scope:
    """One evaluation with its variants: the only span that shares user code nobody vouched for."""

    dependencies: Dependencies | None = None
    shared: bool = False
    """It outlives one gate, so it will be asked for more later."""
    config: Config = field(default_factory=Config.now)
    nonce: str = field(default_factory=lambda: uuid.uuid4().hex)
    keys: set[str] = field(default_factory=set)
    """The fits that are of no use once the scope ends."""
    models: list[Any] = field(default_factory=list)
    """Kept alive because the keys of user code hold addresses."""

    def vouched(self, value: Any, *, lenient: bool = False) -> Fingerprint:
        """Its fingerprint, which takes the user's word for their code where they have given it."""
        hook, declared = current().vouch, self.dependencies
        if declared is None:
            return fingerprint(value, Vouch(hook, lenient=lenient))
        found = fingerprint(value, Vouch(hook, True, declared.root, lenient))
        if not found.vouched:
            return found
        key = combine(found.key, declared.key(found.vouched))
        return replace(found, key=key, user_code=found.user_code or declared.obstacle)

    def data_key(self, plain: Fingerprint, value: Any) -> Fingerprint:
        """The fingerprint of data, which may hold the user's own objects."""
        return self.vouched(value) if plain.user_code and self.dependencies else plain

    def environment(self, state: LibraryState, modules: Iterable[str]) -> str:
        """A key of all that code from these modules of the libraries runs on."""
        used = libraries.FOUNDATION | {"pandas", *(name.partition(".")[0] for name in modules)}
        current().libraries |= used
        return combine(state.digest, self.config, libraries.versions(used), VERSION, _MACHINE)


@dataclass(frozen=True)
class Step:
    name: str
    estimator: Any
    """Unfitted and unseeded. Each fit makes its own copy."""
    key: str
    user_code: str | None
    """Why its key holds only within the scope, if so."""
    library: bool
    """Library code through and through, with nothing merely vouched for."""
    modules: frozenset[str]
    """The libraries' modules whose code it holds."""
    library_state: LibraryState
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
            # A function gets the user's own query ids, and XGBoost needs those to rise.
            queries = labels.ranks(data.given_groups)[0] if ranks else data.groups
            order = np.argsort(queries[rows], kind="stable")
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


class Recipe:
    def __init__(self, model: Any, data: Dataset, scope: Scope) -> None:
        estimators.check_model(model, "fit")
        self.model, self.scope = estimators.private_copy(model), scope
        self.pairwise = estimators.is_pairwise(self.model)
        if self.pairwise and getattr(data.X, "shape", ()) != (len(data), len(data)):
            raise GateUsageError("The model takes a precomputed kernel, so X must be square.")
        scope.models.append(self.model)
        self.X = scope.data_key(data.X_fingerprint, data.X)
        self._libraries = libraries_now()
        self.split = self._may_split(data)
        named = estimators.active_steps(self.model) if self.split else [("", self.model)]
        params = _route(data.params, [name for name, _ in named])
        *first, (name, final) = named
        self.steps = (
            *(self._step(*step, data, params[step[0]], None) for step in first),
            self._step(
                name, final, data, params[name], self._weights_as(final, data, params[name])
            ),
        )
        self.user_code = next(
            filter(None, [self.X.user_code, *(s.user_code for s in self.steps)]), None
        )
        """Why its fits are not reused beyond the scope, if they are not."""
        own = [number for number, step in enumerate(self.steps, 1) if not step.library]
        self.head = self.steps[: own[-1]] if own and self.steps[-1].library else ()
        """The steps up to the last user code, if library steps follow. Those are looked up by what
        the head makes."""

    @property
    def library(self) -> bool:
        return all(step.library for step in self.steps)

    @property
    def name(self) -> str:
        """What a remark calls its user code."""
        step = next((s for s in reversed(self.steps) if not s.library), self.steps[-1])
        function = namespace(step.estimator).get("func")
        return getattr(function, "__name__", model_name(step.estimator))

    @cached_property
    def identity(self) -> str:
        """The same for the same code and parameters in any scope of this process."""
        return fingerprint(self.model).key

    def is_current(self) -> bool:
        """Whether the libraries are as they were when the keys were made."""
        now = libraries_now()
        return all(now.state(step.modules) == step.library_state for step in self.steps)

    def _may_split(self, data: Dataset) -> bool:
        """Whether it is a pipeline that does no more than fit its steps in turn."""
        if type(self.model) is not Pipeline or vars(self.model).keys() != _BARE_PIPELINE:
            return False
        if self.scope.config.sklearn["enable_metadata_routing"]:
            weighted = data.weights is not None
            routing = get_routing_for_object(self.model)
            if data.params or (weighted and routing.consumes("fit", ["sample_weight"])):
                return False
        return not self._libraries.state().patch and _well_formed(self.model)

    def _weights_as(self, final: Any, data: Dataset, params: Mapping[str, str]) -> str | None:
        if data.weights is None:
            return None
        routed = self.scope.config.sklearn["enable_metadata_routing"] and not self.split
        keyword = "sample_weight" if routed else estimators.weight_keyword(final)
        if keyword in params:
            raise GateUsageError("Weights are given twice: as sample_weight= and in params.")
        return keyword

    def _step(
        self, name: str, estimator: Any, data: Dataset, params: dict[str, str], weights: str | None
    ) -> Step:
        scope = self.scope
        # Variants of one call could differ in nothing but an object that has no pickle.
        found = [scope.vouched(estimator, lenient=len(scope.models) == 1)]
        constrained = data.groups is not None or data.times is not None
        grouped = constrained and bool(estimators.inner_loops(estimator))
        queries = arguments.query_keyword(estimator) if data.target.task.needs_groups else None
        if params or weights or grouped or queries or isinstance(estimator, TrainingFunction):
            found.append(scope.data_key(data.fit_extras, data.fit_arguments))
        modules = found[0].modules
        state = self._libraries.state(modules)
        reasons = [state.patch and f"{state.patch} is patched", *(f.user_code for f in found)]
        user_code = next(filter(None, reasons), None)
        library = not (user_code or any(each.vouched for each in found))
        given_y = not library or estimators.needs_columns_of_y(estimator)
        key = combine(
            ([each.key for each in found], params, weights, grouped),
            scope.nonce if user_code else given_y and data.y_fingerprint.key,
            scope.environment(state, modules),
        )
        facts = user_code, library, modules, state, params, weights, queries, grouped, given_y
        return Step(name, estimator, key, *facts)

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
