"""Which code counts as library code, and whether anything has patched it."""

from __future__ import annotations

import functools
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from types import FunctionType, MethodType
from typing import Any

LIBRARIES = frozenset({"sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "numpy", "scipy"})
FOUNDATION = frozenset({"sklearn", "numpy", "scipy"})
"""Every library step runs on these, whatever its own class."""

# What the libraries commonly import into their own namespaces. Their source shows the rest.
_TRUSTED = (
    LIBRARIES
    | sys.stdlib_module_names
    | {"cffi", "cloudpickle", "dask", "distributed", "graphviz", "joblib", "matplotlib", "narwhals"}
    | {"packaging", "pandas", "plotly", "polars", "pyarrow", "rich", "six", "sklearn_compat"}
    | {"threadpoolctl", "toolz", "typing_extensions"}
)
WELL_KNOWN = (_TRUSTED - sys.stdlib_module_names) | {"torch", "pytest_modelcheck"}
_PACKAGE_FOLDERS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_INERT = frozenset(
    {str, int, float, bool, tuple, list, dict, set, frozenset, type(None), type(sys)}
)
_NOT_USED_IN_FITS = re.compile(r"\.(_?testing|tests|conftest|externals|estimator_checks|widget)\b")
_IMPORT = re.compile(r"^\s*(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)[\w.]* import )", re.M)


def is_installed(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY) or any(part in path for part in _PACKAGE_FOLDERS)


def used_in_fits(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES and not _NOT_USED_IN_FITS.search(module)


def module_of(code: Any) -> str:
    # `functools.wraps` copies `__module__`; a function's globals cannot be borrowed that way.
    if isinstance(code, FunctionType):
        return str(code.__globals__.get("__name__"))
    return str(getattr(code, "__module__", None) or type(code).__module__)


def package(code: Any) -> str:
    """The top-level package in which a class or function was really written."""
    return module_of(code).partition(".")[0]


def name_of(code: Any) -> str:
    """Its true name, which shows one library function put for another."""
    name = code.__code__.co_qualname if isinstance(code, FunctionType) else code.__qualname__
    return f"{module_of(code)}.{name}"


def layers(value: Any) -> Iterator[Any]:
    """A class or module attribute, and the functions that it wraps."""
    if isinstance(value, FunctionType):
        yield value
        inner = value.__dict__.get("__wrapped__")
    elif isinstance(value, classmethod | staticmethod | MethodType):
        inner = value.__func__
    elif isinstance(value, property):
        inner = value.fget
    elif isinstance(value, functools.partial | functools.partialmethod):
        inner = value.func
    else:
        yield value if isinstance(value, type) else type(value)
        inner = None
    if inner is not None:
        yield from layers(inner)


def _untrusted(module: str) -> bool:
    origin = module.partition(".")[0]
    if origin in _TRUSTED:
        return module == "unittest.mock"
    return not _optional_dependency(origin)


@functools.cache
def _imports(path: str) -> frozenset[str]:
    with suppress(OSError, ValueError), open(path, encoding="utf-8") as source:
        return frozenset(map("".join, _IMPORT.findall(source.read())))
    return frozenset()


def _optional_dependency(origin: str) -> bool:
    """Whether a library imports this package itself, when it finds it installed."""
    return origin not in ("pytest", "__main__") and any(
        origin in _imports(path)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in LIBRARIES - {"numpy", "scipy"} and used_in_fits(name)
        if (path := getattr(module, "__file__", None) or "").endswith(".py")
    )


def foreign(value: Any) -> bool:
    """Whether the value is code that no library would have put into its own namespace."""
    if type(value) is FunctionType and not value.__dict__ and package(value) in LIBRARIES:
        return False  # by far the commonest case
    for layer in layers(value):
        module = module_of(layer)
        # Compiled and generated code goes by odd names. A patch is written in some Python file.
        if isinstance(layer, FunctionType):
            written = not module.startswith("namedtuple_")
        else:
            source = str(getattr(sys.modules.get(module), "__file__", None))
            written = module in ("None", "__main__") or source.endswith((".py", ".pyc"))
        if written and _untrusted(module):
            return True
    return False


class _Watch:
    """Finds foreign code in one library's loaded modules and classes.

    The first look reads every attribute. Later ones only compare identities, which is quick.
    """

    def __init__(self, library: str) -> None:
        self._library = library
        self._loaded = 0
        self._spaces: dict[str, Mapping[str, Any]] = {}
        self._seen: dict[str, list[Any]] = {}
        self._patches: dict[str, str] = {}
        self._views: list[Iterable[Any]] = []
        self._all: list[Any] = []

    def patch(self) -> str | None:
        if self._loaded != len(sys.modules):
            self._discover()
        values = list(chain.from_iterable(self._views))
        if not same(values, self._all):
            self._all = values
            changed = {
                name: now
                for name, space in self._spaces.items()
                if not same(now := list(space.values()), self._seen.get(name))
            }
            self._seen |= changed
            self._inspect(changed)
        return min(self._patches.values(), default=None)

    def _discover(self) -> None:
        self._loaded = len(sys.modules)
        # NumPy and SciPy are large and hold no estimators: their public functions are enough.
        public_only = self._library in ("numpy", "scipy")
        prefix = f"{self._library}."
        for name, module in list(sys.modules.items()):
            if not (name.startswith(prefix) or name == self._library) or name in self._spaces:
                continue
            if module is None or not used_in_fits(name) or (public_only and "._" in name):
                continue
            self._spaces[name] = space = vars(module)
            for value in () if public_only else list(space.values()):
                if isinstance(value, type) and value.__module__ == name:
                    self._spaces[f"{name}.{value.__name__}"] = vars(value)
        self._views = [space.values() for space in self._spaces.values()]

    def _inspect(self, changed: dict[str, list[Any]]) -> None:
        # Most values are imported into many namespaces: each is looked at once.
        values = {id(v): v for space in changed.values() for v in space if type(v) not in _INERT}
        patches = {address for address, value in values.items() if foreign(value)}
        for name in changed:
            self._patches.pop(name, None)
            if patches.isdisjoint(map(id, changed[name])):
                continue
            for attribute, value in list(self._spaces[name].items()):
                if id(value) in patches and (not attribute.startswith("__") or callable(value)):
                    self._patches[name] = f"{name}.{attribute}"


def same(values: list[Any], before: list[Any] | None) -> bool:
    try:
        return values == before  # identical items are not compared further
    except Exception:  # a replaced array has no truth value
        return False


_watch = functools.cache(_Watch)


def patched(libraries: Iterable[str]) -> str | None:
    """The name of something in these libraries that foreign code has replaced, if any."""
    return next(filter(None, (_watch(library).patch() for library in sorted(libraries))), None)


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """The versions of Python and of these packages, which must be imported already."""
    found = {name: str(sys.modules[name].__version__) for name in sorted(libraries)}
    return {"python": "{}.{}".format(*sys.version_info), **found}
