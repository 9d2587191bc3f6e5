"""Copies of a model with its seeds set."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.core.signatures import signature
from pytest_modelcheck.fitting.estimators import SEED_NAMES, active_steps, members, unfitted_copy


def is_seed(name: Any) -> bool:
    """Such as `random_state`, or LightGBM's `bagging_seed`."""
    return isinstance(name, str) and (
        name in SEED_NAMES or name.endswith(("_seed", "_random_state"))
    )


def _nth(seed: int, number: int) -> int:
    return (seed + 1_000_003 * number) % 2**31 if number else seed


def _dealt(seed: int, found: list[Any]) -> Iterator[int]:
    """Members that stand side by side and would draw alike must differ. The first of each family
    has the seed itself, and so do splitters and those that hold other members."""
    ids, seen = set(map(id, found)), Counter[object]()
    for member in found:
        if hasattr(member, "fit") and len(ids.intersection(map(id, members(member)))) == 1:
            trees = type(member).__module__.startswith(("sklearn.tree", "sklearn.ensemble"))
            family = "trees" if trees else type(member)
            yield _nth(seed, seen[family])
            seen[family] += 1
        else:
            yield seed


class _Spawning(int):
    """A seed that gives each later copy of its estimator another, as `random_state=None` does."""

    copies = 0

    def __deepcopy__(self, memo: Any) -> int:
        self.copies += 1
        return _nth(int(self), 1009 * (self.copies - 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def _steps(model: Any) -> Iterator[list[Any]]:
    """The members of each step. A step's seeds are the same whether or not it is fitted alone."""
    for step in dict(active_steps(model)).values() if isinstance(model, Pipeline) else [model]:
        yield [member for member in members(step) if not isinstance(member, FrozenEstimator)]


def _templates(found: list[Any]) -> set[int]:
    """The members that user code holds, and may copy any number of times."""
    owners = (member for member in found if package(type(member)) not in LIBRARIES)
    return {id(part) for owner in owners for part in members(owner) if part is not owner}


def _unseeded(member: Any) -> bool:
    state = getattr(member, "__dict__", {})
    # What does not shuffle may refuse a seed. If it draws at all, it uses the global one.
    return state.get("random_state", 0) is None and bool(state.get("shuffle", True))


def seeded_copy(model: Any, seed: int) -> Any:
    """An unfitted copy in which each `random_state=None` has a seed of its own."""
    copy = unfitted_copy(model)
    for found in _steps(copy):
        templates, unseeded = _templates(found), list(filter(_unseeded, found))
        for member, own in zip(unseeded, _dealt(seed, unseeded), strict=True):
            member.random_state = _Spawning(own) if id(member) in templates else own
    return copy


def reseeded_copy(model: Any, seed: int | None) -> Any:
    """An unfitted copy with every seed replaced, explicit ones too."""
    copy = unfitted_copy(model)
    for found in _steps(copy):
        templates = _templates(found)  # each fit seeds those that have no seed
        seeded = [m for m in found if _replaced(m, 0) and not (id(m) in templates and _unseeded(m))]
        for member, own in zip(seeded, _dealt(seed or 0, seeded), strict=True):
            changes = _replaced(member, None if seed is None else own)
            if hasattr(member, "set_params"):
                member.set_params(**changes)
            else:
                vars(member).update(changes)
    return copy


def has_seed(model: Any) -> bool:
    """Whether `reseeded_copy` has anything to replace."""
    return any(_replaced(member, 0) for member in members(model))


def explicit(model: Any) -> list[Any]:
    """The seeds that are set in a model, or in the estimators that its fit made."""
    found = (_settings(member).items() for member in members(model))
    return [value for items in found for name, value in items if is_seed(name) and _is_set(value)]


def _is_set(value: Any) -> bool:
    return isinstance(value, int | np.integer | np.random.RandomState) and type(value) is not bool


def _settings(member: Any) -> dict[str, Any]:
    if hasattr(member, "get_params"):
        return dict(member.get_params(deep=False))
    return dict(getattr(member, "__dict__", {}))


def _replaced(member: Any, seed: int | None) -> dict[str, Any]:
    def changes(settings: dict[Any, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in settings.items():
            if is_seed(name) and _is_set(value):
                found[name] = seed
            elif type(value) is dict and (inner := changes(value)):  # a booster's own parameters
                found[name] = value | inner
        return found

    settings = _settings(member)
    if found := changes(settings):
        return found
    # CatBoost lists only the parameters that are set, and takes its seed under one name only.
    names = settings.keys() | signature(type(member).__init__).parameters.keys()
    unset = (name for name in SEED_NAMES if name in names and settings.get(name) is None)
    name = next(unset, None) if settings.get("shuffle", True) else None
    return {name: seed} if name and seed is not None else {}
