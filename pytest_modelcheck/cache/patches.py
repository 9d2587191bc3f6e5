"""Tells whether the libraries are as they were installed, from their modules' and classes' dicts.

A version number does not show a patch. Foreign code, such as a mock, is known for what it is. A
replaced constant is not, since it may have been replaced before the first gate. So constants go
into the key: those of the modules that a model's own modules import. Which other modules happen to
be loaded then changes no key.
"""

import functools
import re
import sys
import threading
from collections.abc import Iterable, Mapping
from enum import Enum
from itertools import chain
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xxhash
from scipy.linalg import blas
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.preprocessing import LabelBinarizer

from pytest_modelcheck.cache.libraries import (
    FOUNDATION,
    LIBRARIES,
    is_installed,
    module_of,
    namespace,
    source_file,
)

# What the libraries import into their own namespaces.
_TRUSTED = (
    LIBRARIES
    | sys.stdlib_module_names
    | {"cffi", "cloudpickle", "dask", "distributed", "graphviz", "joblib", "matplotlib", "narwhals"}
    | {"packaging", "pandas", "plotly", "polars", "pyarrow", "rich", "six", "sklearn_compat"}
    | {"threadpoolctl", "toolz", "typing_extensions"}
)
_NUMERICAL = ("numpy", "scipy")
_IMPORTED_LATE = tuple(map(module_of, (get_scorer, check_cv, LabelBinarizer)))
"""Modules that scikit-learn imports inside its functions, so that no dict leads to them."""
_NOT_USED_IN_FITS = re.compile(
    r"\.(_?testing|tests|conftest|estimator_checks|_?externals?|array_api_compat|f2py|datasets"
    r"|widget|_plot\w*|_repr_html)\b"
)
# Libraries fill these in as they work, or as other libraries are imported.
_WORKING_STATE = re.compile(r"^__|cache|registry|(memo|methods|counts|^aliases|^_abc_impl)$", re.I)
_PLAIN = frozenset({str, int, float, complex, bool, bytes, re.Pattern, range})
_COMPILED = frozenset(map(type, (np.add, np.sum, len, str.join, int.__add__, blas.dgemm)))
_INERT = _PLAIN | _COMPILED | {dict, list, tuple, type(None), ModuleType}
_TABLES = (*pd.DataFrame.__mro__[:-1], *pd.Series.__mro__[:2])
_DEPTH = 4
"""How far tables are read. `_parameter_constraints` are most of them, and change no fit."""


class LibraryState(NamedTuple):
    digest: str
    patch: str | None
    """The name of something that foreign code has replaced."""


def _is_foreign(code: Any, tolerant: bool) -> bool:
    """Whether no library holds this class or function. `tolerant` allows any installed package."""
    module = module_of(code)
    if module.partition(".")[0] in _TRUSTED or module.startswith("namedtuple_"):
        return module == "unittest.mock"
    path = source_file(code)
    if path and (not path.endswith((".py", ".pyc")) or (tolerant and is_installed(path))):
        return False
    # Compiled classes go by odd names, under which no module is loaded.
    return bool(path) or FunctionType in (type(code), *map(type, vars(code).values()))


def _suspects(space: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The entries that are not plainly a library's own. Most are, and need no closer look."""
    found = []
    for name, value in list(space.items()):
        if (kind := type(value)) is FunctionType:
            origin = None if hasattr(value, "__wrapped__") else value.__globals__.get("__name__")
        elif kind in _INERT:
            continue
        else:
            origin = (value if issubclass(kind, type) else kind).__module__
        if not _in_library(origin):
            found.append((name, value))
    return found


@functools.cache
def _in_library(module: object) -> bool:
    return str(module).partition(".")[0] in LIBRARIES or str(module).startswith("_cython")


class _Look:
    """What one module holds, with the classes that it defines."""

    def __init__(self, name: str, keyed: bool) -> None:
        """Unless it is `keyed`, only foreign code is looked for, which is quicker."""
        self.name, self._keyed = name, keyed
        self.patch: str | None = None
        self.imports: set[str] = set()
        self.views: list[Iterable[Any]] = []
        """Live views of every dict and list that was read."""
        self._lines: list[str] = []
        self._origins = {name}
        self._reading = name, ""
        # The tables of NumPy and SciPy are mostly memos, and those of pandas are no part of a key.
        self._depth = 0 if name.startswith((*_NUMERICAL, "pandas")) else _DEPTH
        # Other packages add methods to pandas' tables, and optional ones are imported in `compat`.
        self._tolerant = name == "pandas" or name.endswith("compat")
        for kind in _TABLES if name == "pandas" else self._read_module():
            self._read(f"{name}.{kind.__name__}", vars(kind))
        self.values = list(chain.from_iterable(self.views))
        self.digest = xxhash.xxh3_64_hexdigest(repr(self._lines).encode())

    def is_current(self) -> bool:
        return _same(list(chain.from_iterable(self.views)), self.values)

    def _read_module(self) -> list[type]:
        space = vars(sys.modules[self.name])
        values = list(space.values())
        # A package gains attributes as its modules are imported. It only passes their code on.
        self._read(self.name, space, reexports="__path__" in space)
        if "__path__" not in space and not self.name.startswith(_NUMERICAL):
            self.imports = self._origins | {v.__name__ for v in values if type(v) is ModuleType}
        if not self._keyed and self.name.startswith(_NUMERICAL) and ".sparse." not in self.name:
            return []  # they have a thousand classes, and data passes only through sparse arrays
        return [v for v in values if issubclass(type(v), type) and v.__module__ == self.name]

    def _read(self, owner: str, space: Mapping[str, Any], *, reexports: bool = False) -> None:
        self.views.append(space.values())
        for name, value in list(space.items()) if self._keyed else _suspects(space):
            if issubclass(type(value), ModuleType) or (
                not callable(value) and _is_working_state(name)
            ):
                continue
            self._reading = owner, name
            text = self._describe(value, 1 if name == "_parameter_constraints" else self._depth)
            if text and not (reexports and text.startswith(owner) and text.endswith(f".{name}")):
                self._lines += name, text

    def _note(self, code: Any, origin: str) -> None:
        if origin not in self._origins:
            self._origins.add(origin)
            if _is_foreign(code, self._tolerant):
                self.patch = ".".join(self._reading)

    def _describe(self, value: Any, depth: int) -> str:
        """The value as text that is the same in every process. Notes where its code is from."""
        kind = type(value)
        if kind is FunctionType:
            return self._describe_function(value, depth)
        if kind in _PLAIN:
            return repr(value)
        if kind in _COMPILED:
            return f".{getattr(value, '__name__', '')}"
        if issubclass(kind, type):
            self._note(value, origin := str(value.__module__))
            return f"{origin}.{value.__qualname__}"
        if value is None:  # often a placeholder for something that is made on first use
            return ""
        if not depth and kind in (dict, list, tuple, set, frozenset):
            return str(len(value)) if kind is list else ""
        if kind is dict or kind is list or kind is set:
            self.views.append(value.values() if kind is dict else value)
        if kind is dict:
            return str(
                [(self._describe(k, 0), self._describe(v, depth - 1)) for k, v in value.items()]
            )
        if kind in (list, tuple, set, frozenset):
            items = [self._describe(item, depth - 1) for item in value]
            return str(items if kind in (list, tuple) else sorted(items))
        return self._describe_object(value, depth)

    def _describe_function(self, function: FunctionType, depth: int) -> str:
        if origin := function.__globals__.get("__name__"):
            self._note(function, origin)
        else:  # generated, by SciPy or by `autospec`: what it was given says whose it is
            for given in (v for v in function.__globals__.values() if v is not function):
                code = given if type(given) is FunctionType else type(given)
                self._note(code, module_of(code))
        name = f"{origin}.{function.__code__.co_qualname}"
        wrapped = getattr(function, "__wrapped__", None)
        return name if wrapped is None else f"{name} {self._describe(wrapped, depth)}"

    def _describe_object(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind in (classmethod, staticmethod, MethodType):
            return self._describe(value.__func__, depth)
        if kind is property:
            return self._describe(value.fget, depth)
        if kind in (functools.partial, functools.partialmethod):
            return str([self._describe(v, depth) for v in (value.func, value.args, value.keywords)])
        if issubclass(kind, np.generic | np.dtype | Enum):
            return repr(value)
        if kind is np.ndarray:
            return "" if value.dtype.hasobject else xxhash.xxh3_64_hexdigest(value.tobytes())
        self._note(kind, origin := str(kind.__module__))
        if depth and origin.partition(".")[0] in LIBRARIES and not origin.startswith(_NUMERICAL):
            return self._describe(namespace(value), depth - 1)  # a scorer in a table, for one
        wrapped = [v for v in namespace(value).values() if type(v) is FunctionType]  # by a cache
        name = f".{getattr(value, '__name__', '')}" if callable(value) else ""
        return "".join(self._describe(function, depth) for function in wrapped) + name


@functools.cache
def _is_working_state(name: str) -> bool:
    return bool(_WORKING_STATE.search(name))


def _same(values: list[Any], before: list[Any]) -> bool:
    try:
        return values == before  # identical items are not compared further
    except Exception:  # a replaced array has no truth value
        return False


@functools.cache
def _is_watched(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES and not _NOT_USED_IN_FITS.search(module)


class Libraries:
    """Reads each module once. After that, one pass over identities shows that nothing changed."""

    def __init__(self) -> None:
        self._looks: dict[tuple[str, bool], _Look] = {}
        self._states: dict[frozenset[str], LibraryState] = {}
        self._views: list[Iterable[Any]] = []
        self._values: list[Any] = []
        self._modules_loaded = 0
        self._lock = threading.Lock()

    def refresh(self) -> None:
        """Forget what no longer holds."""
        with self._lock:
            if not _same(list(chain.from_iterable(self._views)), self._values):
                self._looks = {n: look for n, look in self._looks.items() if look.is_current()}
                self._states.clear()
            if self._modules_loaded != len(sys.modules):
                self._modules_loaded = len(sys.modules)
                self._states.clear()

    def state(self, modules: frozenset[str] = frozenset()) -> LibraryState:
        """Of the library code that these modules run on, as of the last `refresh`."""
        with self._lock:
            if modules not in self._states:
                self._states[modules] = self._read(modules)
                looks = self._looks.values()
                self._views = list(chain.from_iterable(look.views for look in looks))
                self._values = list(chain.from_iterable(look.values for look in looks))
            return self._states[modules]

    def _look(self, name: str, *, keyed: bool) -> _Look:
        if not (look := self._looks.get((name, True)) or self._looks.get((name, keyed))):
            self._looks[name, keyed] = look = _Look(name, keyed)
        return look

    def _read(self, modules: frozenset[str]) -> LibraryState:
        reached: dict[str, str] = {}
        waiting = {*modules, *_IMPORTED_LATE}
        while waiting:
            name = waiting.pop()
            if name not in reached and name in sys.modules and _is_watched(name):
                look = self._look(name, keyed=True)
                reached[name] = look.digest
                waiting |= look.imports
        used = (*FOUNDATION, *{name.partition(".")[0] for name in modules})
        loaded = (name for name in list(sys.modules) if name.startswith(used) and _is_watched(name))
        looks = (self._look(name, keyed=False) for name in {*reached, *loaded, "pandas"})
        patches = [look.patch for look in looks if look.patch]
        digest = xxhash.xxh3_128_hexdigest(repr(sorted(reached.items())).encode())
        return LibraryState(digest, min(patches, default=None))


_libraries = Libraries()


def libraries_now() -> Libraries:
    _libraries.refresh()
    return _libraries
