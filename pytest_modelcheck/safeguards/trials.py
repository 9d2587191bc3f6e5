"""Small fits that try a model out, and are no part of any evaluation."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.cache.memory import weigh
from pytest_modelcheck.cache.patches import libraries_now
from pytest_modelcheck.core.session import current
from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting import seeds
from pytest_modelcheck.fitting.isolation import isolated
from pytest_modelcheck.fitting.recipe import Scope
from pytest_modelcheck.fitting.responses import constant_response, respond
from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.metrics.scoring import resolve
from pytest_modelcheck.reuse.runtime import runtime
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.stats.dealing import interleave
from pytest_modelcheck.tasks.dataset import Dataset

MOST_ROWS = 2000


def once(find: Callable[[], bool], name: str, models: Any, scope: Scope, data: Dataset) -> bool:
    """What a trial of these models finds. It is made once in a run, and stored as fits are."""
    plain = fingerprint(models)
    state = libraries_now().state(plain.modules)
    key = combine(name, plain.key, data.key, state)
    if (known := runtime().results.get(key)) is not None:
        return bool(known[0])
    made_of, X = scope.vouched(models), scope.data_key(data.X_fingerprint, data.X)
    if made_of.user_code or X.user_code or state.patch:
        found = find()
    else:
        environment = scope.environment(state, plain.modules)
        stored_as = name, made_of.key, X.key, data.target.key, data.fit_extras.key, environment
        found = bool(runtime().derived(stored_as, lambda: np.array(find())))
    # The key of user code holds addresses, which the models keep from naming anything else.
    runtime().results.put(key, (found, models), weigh(models))
    return found


def halves(data: Dataset) -> tuple[Array, Array]:
    """Two halves of the rows, each in a random order and with every class."""
    order = interleave(data.strata(np.arange(len(data)))[0], 0)
    return order[: len(order) // 2], order[len(order) // 2 :]


def fitted_on(model: Any, X: Any, data: Dataset, rows: Array, *, shuffled: bool = False) -> Any:
    """A copy fitted on these rows; with `shuffled`, on labels that say nothing about them."""
    labelled = np.random.default_rng(0).permutation(rows) if shuffled else rows
    current().fits["run"] += 1
    with isolated(0, []):
        copy = seeds.seeded_copy(model, 0)
        copy.fit(tables.take(X, rows), data.y(labelled) if data.target.task.supervised else None)
    return copy


def _probe(data: Dataset) -> Array:
    return halves(data)[1][:MOST_ROWS]


def answers(model: Any, data: Dataset, *, scores_too: bool = False) -> list[Array] | None:
    """What a copy of the model, as it is, says about some rows; None if it cannot answer."""
    task, rows = data.target.task, _probe(data)
    shape = data.target.truth[rows].shape
    with suppress(Exception), isolated(0, []):
        twin = deepcopy(model)
        found = (respond(twin, tables.take(data.X, rows), m, task, shape) for m in task.methods)
        said = (values for values in found if values is not None)
        return list(said if scores_too else islice(said, 1)) or None
    return None


def skill(model: Any, data: Dataset) -> float:
    """The share of a constant's error that it removes on those rows; 0 if that is not known."""
    task, rows = data.target.task, _probe(data)
    with suppress(Exception):
        metric, (said,) = resolve(None, task, {}), answers(model, data) or []
        truth = data.target.truth[rows]
        dummy = task.fit_constant(next(task.constants())[1](), truth, None)
        constant = constant_response(dummy, "predict", task, truth[:1].shape)
        assert constant is not None
        own, trivial = (
            metric.perfect - metric(Sample.of(data, rows, response, "predict"))
            for response in (said, np.broadcast_to(constant, said.shape))
        )
        return 1 - own / max(trivial, 1e-12)
    return 0.0


def plain_skill(data: Dataset) -> float:
    """That of a small forest which has not seen those rows."""
    from sklearn.ensemble import (  # slow, and seldom needed
        ExtraTreesClassifier,
        ExtraTreesRegressor,
    )
    from sklearn.impute import SimpleImputer

    kind = ExtraTreesRegressor if data.target.task.continuous else ExtraTreesClassifier
    forest = make_pipeline(SimpleImputer(), kind(30))
    return skill(fitted_on(forest, data.X, data, halves(data)[0][:MOST_ROWS]), data)
