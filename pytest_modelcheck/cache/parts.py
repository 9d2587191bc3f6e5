"""The one walk over a model's parts.

It visits each object once, imports nothing, and reads only types and attribute dicts, so that a
proxy or a module that loads on first use stays asleep.
"""

import dis
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator

from pytest_modelcheck.cache.arrays import SCALARS
from pytest_modelcheck.cache.libraries import is_installed, is_own, namespace, package

_LONGEST_SEARCHED = 1000
"""A longer list or dict that code refers to is data."""


class Part(NamedTuple):
    value: Any
    name: Any = None
    """The attribute, key or position under which its holder has it."""
    holder: Part | None = None


def is_estimator(value: Any) -> bool:
    """Or a splitter, which takes part in seeding as estimators do."""
    return hasattr(type(value), "fit") or hasattr(type(value), "get_n_splits")


def is_frozen(value: Any) -> bool:
    return issubclass(type(value), FrozenEstimator)


def contents(value: Any) -> Iterable[tuple[Any, Any]]:
    """What a container or an estimator holds, by name. A frozen estimator is not entered."""
    kind = type(value)
    if issubclass(kind, dict):
        return list(dict.items(value))
    if issubclass(kind, list | tuple | set | frozenset):
        return enumerate(value)
    return list(namespace(value).items()) if is_estimator(value) and not is_frozen(value) else ()


def references(value: Any) -> Iterable[tuple[Any, Any]]:
    """The same, and all that the user's own objects, classes and functions refer to."""
    kind = type(value)
    if issubclass(kind, dict | list | tuple | set | frozenset):
        return contents(value) if len(value) <= _LONGEST_SEARCHED else ()
    if kind is FunctionType:
        # Its attributes hold what it wraps, as scikit-learn wraps each `transform`.
        return enumerate([*vars(value).values(), *(_variables(value) if is_own(value) else ())])
    if kind is MappingProxyType:
        return references(dict(value))
    if kind is MethodType:
        return enumerate([value.__self__, value.__func__])
    if issubclass(kind, functools.partial):
        return enumerate([value.func, *value.args, *value.keywords.values()])
    if kind in (classmethod, staticmethod, property):
        return enumerate([value.fget if kind is property else value.__func__])
    if issubclass(kind, type):
        return [item for base in value.__mro__ if is_own(base) for item in vars(base).items()]
    if is_own(kind) or is_estimator(value) or issubclass(kind, SimpleNamespace | Mapping):
        return [*namespace(value).items(), ("__class__", kind)]
    return enumerate([namespace(value).get("__wrapped__")])  # as `functools.cache` does


def walk(
    model: Any, inside: Callable[[Any], Iterable[tuple[Any, Any]]] = contents
) -> Iterator[Part]:
    """The model, and then depth first all that `inside` finds in it, scalars aside."""
    seen: dict[int, Any] = {}  # holding each object keeps its address from naming another
    waiting = [Part(model)]
    while waiting:
        part = waiting.pop()
        if id(part.value) not in seen:
            seen[id(part.value)] = part.value
            yield part
            held = [Part(v, name, part) for name, v in inside(part.value) if type(v) not in SCALARS]
            waiting += reversed(held)


def members(model: Any) -> Iterator[Any]:
    """Every estimator and splitter in a model, itself included."""
    return (part.value for part in walk(model) if is_estimator(part.value))


def packages(model: Any) -> set[str]:
    """The installed packages that it holds, or that the user's code in it names."""
    found = set()
    for value, *_ in walk(model, references):
        if issubclass(type(value), ModuleType):
            name = str(namespace(value).get("__name__")).partition(".")[0]
        else:
            name = package(value if issubclass(type(value), type | FunctionType) else type(value))
        if is_installed(namespace(sys.modules.get(name)).get("__file__") or ""):
            found.add(name)
    return found - sys.stdlib_module_names - {"pytest", "_pytest", "pytest_modelcheck"}


def enclosed(function: FunctionType) -> list[Any]:
    """What tells two functions of one definition apart: their closures and defaults."""
    values = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            values.append(cell.cell_contents)
    return values


def bodies(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from bodies(constant)


def _variables(function: FunctionType) -> list[Any]:
    """Its closure, and the globals and loaded modules that it names, with their attributes."""
    global_names, imports, attributes = _names(function.__code__)
    values = enclosed(function)
    values += (*map(function.__globals__.get, global_names), *map(sys.modules.get, imports))
    entered: set[int] = set()
    for value in values:  # grows by the attributes of the user's modules
        if issubclass(type(value), ModuleType) and id(value) not in entered:
            entered.add(id(value))
            space = namespace(value)
            if not is_installed(space.get("__file__") or ""):
                values += (space[name] for name in attributes if name in space)
    return values


@functools.lru_cache(maxsize=4096)
def _names(code: CodeType) -> tuple[list[str], ...]:
    """The globals that a function reads, the modules that it imports, and all of its names."""
    steps = [step for body in bodies(code) for step in dis.get_instructions(body)]
    return (
        sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}),
        sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"}),
        sorted({name for body in bodies(code) for name in body.co_names}),
    )
