"""Checks that a copy of the model is the model that was handed in, less all that it has learned."""

from __future__ import annotations

import inspect
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from pytest_modelcheck.cache.arrays import SCALARS
from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.data import tables
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.isolation import isolated
from pytest_modelcheck.fitting.responses import respond
from pytest_modelcheck.metrics.sample import Sample
from pytest_modelcheck.metrics.scoring import resolve
from pytest_modelcheck.safeguards import trials
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True


def check_copy(model: Any, copy: Any, data: Dataset) -> bool:
    """Refuse a copy that lacks something, or keeps something. Says whether the model is fitted."""
    fitted = estimators.is_fitted(model)
    for original, copied in _pairs(model, copy):
        fitted |= _refuse_lost(model, original, copied, data)
        if package(type(original)) not in LIBRARIES:
            _refuse_kept(model, original, copied, data)
    return fitted


def _pairs(original: Any, copy: Any) -> list[tuple[Any, Any]]:
    """Each estimator in the model, with its copy."""
    if isinstance(copy, dict) and isinstance(original, dict):
        return [
            pair for key in copy if key in original for pair in _pairs(original[key], copy[key])
        ]
    if isinstance(copy, list | tuple) and isinstance(original, list | tuple):
        items = zip(original, copy, strict=False)
        return [pair for item in items if type(item[1]) not in SCALARS for pair in _pairs(*item)]
    if not hasattr(type(copy), "fit") or isinstance(copy, FrozenEstimator):
        return []
    inner = _pairs(_state(original), _state(copy)) if hasattr(copy, "get_params") else []
    return [(original, copy), *inner]


def _state(member: Any) -> dict[str, Any]:
    return dict(getattr(member, "__dict__", {}))


def _key(value: Any) -> str:
    return fingerprint(value).key


def _refuse_lost(model: Any, original: Any, copy: Any, data: Dataset) -> bool:
    """Refuse what was set on the instance, which a copy lacks. True if a fit may have set it."""
    fresh, kind = _state(copy), type(original)
    state = {n: v for n, v in _state(original).items() if not (n[0] == "_" or n[-1] == "_")}
    lost = [n for n in state.keys() - fresh.keys() if callable(getattr(kind, n, None))]
    if not lost and package(kind) not in LIBRARIES:
        before = {name: fresh.get(name, getattr(kind, name, None)) for name in state}
        changed = [n for n, v in before.items() if type(v) in SCALARS and _key(v) != _key(state[n])]
        if changed and (estimators.is_fitted(original) or _skill(model, data) is not None):
            return True
        lost = [name for name in changed if name in fresh or hasattr(kind, name)]
    if lost:
        raise GateUsageError(
            f"{min(lost)} was set on this {kind.__name__} after it was made, so the copies that "
            "are fitted on each fold would lack it. Make it a parameter or a method of a "
            'subclass, or score the object as it is with cv="prefit".'
        )
    return False


def _refuse_kept(model: Any, original: Any, copy: Any, data: Dataset) -> None:
    """Refuse a fitted model whose copy keeps state that a fit changes."""
    kept = _state(copy)
    if hasattr(copy, "get_params"):
        kept = {name: value for name, value in kept.items() if _holds_state(value)}
        fitted = estimators.is_fitted(original) or _state(original).keys() > _state(copy).keys()
    elif not (fitted := estimators.is_fitted(original)):
        first, second = _rebuilt(original), _rebuilt(original)
        if first is not None and _key(first) == _key(second):
            kept = {n: v for n, v in kept.items() if n not in first or _key(v) != _key(first[n])}
            fitted = True
        else:  # it starts from random weights, or from an object that it was given
            fitted = bool(kept) and _has_learned(model, data)
    if not (fitted and kept):
        return
    before = {name: _key(value) for name, value in kept.items()}
    rows = trials.halves(data)[0][: trials.MOST_ROWS]
    try:
        trial = trials.fitted_on(model, data.X, data, rows, shuffled=True)
    except Exception:  # it needs more rows or arguments, so nothing shows that the state stays
        changed = list(before)
    else:
        after = [_state(m) for m in estimators.members(trial) if type(m) is type(copy)]
        changed = [n for n, key in before.items() if any(_key(s.get(n)) != key for s in after)]
    if changed:
        raise GateUsageError(
            f"This {type(original).__name__} is fitted, and its copies keep {changed[0]}, which "
            "fit changes: each fold would start from what it learned on the held-out rows. Pass "
            'an unfitted one, or score it as it is with cv="prefit".'
        )


def _holds_state(value: Any) -> bool:
    """Whether a parameter could carry learning through `clone`, which empties estimators."""
    if isinstance(value, dict | list | tuple) and any(estimators.members(value)):
        return False
    return not (type(value) in SCALARS or inspect.isroutine(value) or hasattr(value, "get_params"))


def _rebuilt(duck: Any) -> dict[str, Any] | None:
    """The state of a new instance, where plain arguments are enough to make one."""
    with suppress(Exception):
        state, names = _state(duck), inspect.signature(type(duck)).parameters
        plain = {n: state[n] for n in names if n in state and type(state[n]) in SCALARS}
        return _state(type(duck)(**plain))
    return None


def _has_learned(model: Any, data: Dataset) -> bool:
    """Whether it already does about as well on these rows as it does once fitted on them."""
    if (before := _skill(model, data) or 0) < 0.1:
        return False
    with suppress(Exception):
        after = _skill(trials.fitted_on(model, data.X, data, _rows(data)), data)
        return before >= 0.8 * (after or 0)
    return True


def _rows(data: Dataset) -> Array:
    return np.concatenate(trials.halves(data))[: trials.MOST_ROWS]


def _skill(model: Any, data: Dataset) -> float | None:
    """The share of a constant's error that it removes as it is; None if it cannot predict."""
    task, rows = data.target.task, _rows(data)
    with suppress(Exception), isolated(0, []):
        truth, metric = data.target.truth[rows], resolve(None, task, {})
        said = respond(deepcopy(model), tables.take(data.X, rows), "predict", task, truth.shape)
        assert said is not None
        constant = np.broadcast_to(task.constant_response(truth, None, "predict"), said.shape)
        errors = [
            metric.perfect - metric(Sample.of(data, rows, r, "predict")) for r in (said, constant)
        ]
        return 1 - errors[0] / max(errors[1], 1e-12)
    return None
