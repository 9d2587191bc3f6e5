"""Checks that a copy of the model is the one handed in, less all that it has learned."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from pytest_modelcheck.cache import parts
from pytest_modelcheck.cache.arrays import SCALARS
from pytest_modelcheck.cache.fingerprint import fingerprint
from pytest_modelcheck.cache.libraries import LIBRARIES, namespace, package
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.fitting import estimators
from pytest_modelcheck.fitting.recipe import Recipe
from pytest_modelcheck.safeguards import trials
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True

_SOME_SKILL = 0.1
_BEYOND_PRETRAINING = 0.3


def check_copy(model: Any, recipe: Recipe, data: Dataset) -> bool:
    """Refuse a copy that lacks something, or keeps something. Says whether the model is fitted."""
    pairs = _pairs(model, recipe.model)
    for original, copied in pairs:
        kind = type(original)
        extra = namespace(original).keys() - namespace(copied).keys()
        _refuse_lost(kind, [name for name in extra if inspect.isroutine(getattr(kind, name, None))])
    own = [pair for pair in pairs if package(type(pair[0])) not in LIBRARIES]
    if not own:
        return estimators.is_fitted(model)
    changed = [_changed(*pair) for pair in own]
    marked = any(changed) or any(estimators.is_fitted(original) for original, _ in pairs)
    stateful = [original for original, copied in own if _carries_state(copied)]
    answers = (marked or bool(stateful)) and trials.answers(model, data) is not None
    for (original, _), names in zip(own, changed, strict=True):
        if not (answers or estimators.is_fitted(original)):  # so no fit made the difference
            _refuse_lost(type(original), names)
    learned = _refuse_kept_state(model, recipe, data, stateful, answers, any(changed))
    return answers and (marked or learned)


def _refuse_kept_state(
    model: Any, recipe: Recipe, data: Dataset, stateful: list[Any], answers: bool, changed: bool
) -> bool:
    """Says whether any of the parts that could carry learning into a copy has learned."""

    def trial(find: Callable[[Any, Dataset], bool], subject: Any) -> bool:
        return trials.once(partial(find, subject, data), find.__name__, subject, recipe.scope, data)

    learned = [part for part in stateful if estimators.is_fitted(part)]
    if not learned and stateful and answers and (changed or trial(_has_learned, model)):
        learned = stateful
    if learned and (_keeps_a_model(learned[0]) or trial(_remembers, recipe.model)):
        raise GateUsageError(
            f"This {type(learned[0]).__name__} is fitted, and its copies keep state that fit "
            "changes, so each fold would start from what it learned on the held-out rows. Pass an "
            'unfitted one, build its parts in fit, or score it as it is with cv="prefit".'
        )
    return bool(learned)


def _pairs(model: Any, copy: Any) -> list[tuple[Any, Any]]:
    """Each estimator in the model, with its copy. What has no parameters is copied whole."""

    def inside(value: Any) -> Iterable[tuple[Any, Any]]:
        whole = hasattr(type(value), "fit") and not hasattr(value, "get_params")
        return () if whole else parts.contents(value)

    originals: dict[int, dict[Any, Any]] = {}
    pairs = []
    for part in parts.walk(copy, inside):
        original = originals[id(part.holder.value)].get(part.name) if part.holder else model
        originals[id(part.value)] = dict(inside(original))
        if hasattr(type(part.value), "fit") and not parts.is_frozen(part.value):
            pairs += [] if original is None else [(original, part.value)]
    return pairs


def _refuse_lost(kind: type, names: list[str]) -> None:
    if public := [name for name in names if name[0] != "_" and name[-1] != "_"]:
        raise GateUsageError(
            f"The copies of this {kind.__name__} that are fitted on each fold would not have its "
            f"{min(public)}, since they get only the named arguments of __init__. Make it one of "
            'those, or score the object as it is with cv="prefit".'
        )


def _changed(original: Any, copy: Any) -> list[str]:
    """The attributes that its code uses, and that a new instance would not have as they are."""
    if estimators.is_fitted(original):
        return []
    has_params = hasattr(original, "get_params")
    state, fresh = namespace(original), namespace(copy) if has_params else _rebuilt(original)
    if fresh is None:
        return []
    given = original.get_params(deep=False) if has_params else {}
    names = [n for n in state if n not in given and (n not in fresh or _differ(state[n], fresh[n]))]
    if not names:
        return []
    # A time or a random start differs between any two instances.
    again = (
        namespace(estimators.unfitted_copy(original)) if has_params else _rebuilt(original) or {}
    )
    used = _names_in_methods(type(original))
    changed = [n for n in names if n in used and not _differ(fresh.get(n), again.get(n))]
    # Without get_params, a copy has everything. Only what holds state can matter then.
    return changed if has_params else [f"_{n}" for n in changed if _holds_state(state[n])]


def _names_in_methods(kind: type) -> set[str]:
    own = (base for base in kind.__mro__ if package(base) not in LIBRARIES)
    code = [m.__code__ for base in own for m in vars(base).values() if isinstance(m, FunctionType)]
    return {word for c in code for word in (*c.co_names, *c.co_consts) if isinstance(word, str)}


def _differ(a: Any, b: Any) -> bool:
    return a is not b and fingerprint(a).key != fingerprint(b).key


def _rebuilt(duck: Any) -> dict[str, Any] | None:
    """The state of a new instance, where plain arguments are enough to make one."""
    with suppress(Exception):
        state, names = namespace(duck), signature(type(duck)).parameters
        return namespace(
            type(duck)(**{n: state[n] for n in names if n in state and type(state[n]) in SCALARS})
        )
    return None


def _carries_state(copy: Any) -> bool:
    """Whether learning could come through the copy: in a parameter, or without those, anywhere."""
    if not hasattr(copy, "get_params"):
        return any(value is not None for value in namespace(copy).values())
    return any(map(_holds_state, copy.get_params(deep=False).values()))


def _holds_state(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        named_steps = next(estimators.members(value), None) is not None
        return bool(value) and not named_steps and not isinstance(value, tuple)
    plain = type(value) in SCALARS or isinstance(value, np.random.RandomState | np.random.Generator)
    return not (
        plain or isinstance(value, type) or inspect.isroutine(value) or hasattr(value, "get_params")
    )


def _keeps_a_model(duck: Any) -> bool:
    """Without get_params, its copies hold its fitted estimators, whatever fit does with them."""
    inner = list(estimators.members(duck))[1:]
    return not hasattr(duck, "get_params") and any(map(estimators.is_fitted, inner))


def _remembers(copy: Any, data: Dataset) -> bool:
    """Whether an earlier fit, on labels that say nothing, shows in what a later copy predicts."""
    half, other = (rows[: trials.MOST_ROWS] for rows in trials.halves(data))
    try:
        misled = trials.fitted_on(copy, data.X, data, other, shuffled=True)
        fits = [trials.fitted_on(start, data.X, data, half) for start in (copy, misled)]
    except Exception:  # it needs more rows or arguments, so nothing shows that it starts afresh
        return True
    return _differ(*(trials.answers(fitted, data, scores_too=True) for fitted in fits))


def _has_learned(model: Any, data: Dataset) -> bool:
    """Whether a model with no sign of a fit knows these rows as no pretraining would explain.

    That is, fitting on them adds little, and it does far better than a model that must generalise.
    """
    if (before := trials.skill(model, data)) < _SOME_SKILL:
        return False
    with suppress(Exception):
        rows = np.concatenate(trials.halves(data))[: trials.MOST_ROWS]
        if before < 0.8 * trials.skill(trials.fitted_on(model, data.X, data, rows), data):
            return False
        return before > min(trials.plain_skill(data) + _BEYOND_PRETRAINING, 0.999)
    return True
