"""Finds the libraries that a model is made of, so that reports can give their versions."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pytest_modelcheck.cache.libraries import package

_MOST_VISITED = 2000
_MOST_ITEMS = 50
_NOT_MODELLING = sys.stdlib_module_names | {"pytest", "_pytest", "pytest_modelcheck"}


def libraries_of(model: Any) -> set[str]:
    """The installed packages that it holds, or that the user's code in it names."""
    found, queue, seen = set(), [model], {id(model)}
    for value in islice(queue, _MOST_VISITED):
        origin = _origin(value)
        if _installed(origin) and origin not in _NOT_MODELLING:
            found.add(origin)
        for part in _parts(value, own=not (_installed(origin) or origin in _NOT_MODELLING)):
            if id(part) not in seen:
                seen.add(id(part))
                queue.append(part)
    return found


def _origin(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    return package(value if isinstance(value, type | FunctionType) else type(value))


@cache
def _installed(name: str) -> bool:
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(path).parts)


def _parts(value: Any, *, own: bool) -> list[Any]:
    kind = type(value)
    if kind in (list, tuple, dict):
        return list(islice(value.values() if kind is dict else value, _MOST_ITEMS))
    if kind is partial:
        return [value.func, value.args, value.keywords]
    if kind in (MethodType, staticmethod, classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if kind is FunctionType:
        return list(_named_by(value)) if own else []
    if issubclass(kind, type):
        return [*value.__bases__, *vars(value).values()] if own else []
    if issubclass(kind, ModuleType) or not (own or hasattr(kind, "fit")):
        return []
    return [kind, *getattr(value, "__dict__", {}).values()]


def _named_by(function: FunctionType) -> Iterator[Any]:
    """Its globals, what it imports, their attributes that it names, its closure and defaults."""
    names = list(_names(function.__code__))
    for name in names:
        yield (value := function.__globals__.get(name, sys.modules.get(name)))
        if isinstance(value, ModuleType):
            yield from (vars(value).get(attribute) for attribute in names)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    yield from (function.__defaults__, function.__kwdefaults__, vars(function))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
