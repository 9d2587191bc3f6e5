"""Reads one value with its user code, up to the variables that this code names."""

from __future__ import annotations

import builtins
import dis
import functools
import os
import random
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec, resolve_name
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from pytest_modelcheck.cache import libraries, reads
from pytest_modelcheck.cache.arrays import SCALARS
from pytest_modelcheck.cache.fingerprint import Walk
from pytest_modelcheck.cache.reach import bodies, imports
from pytest_modelcheck.core.session import current
from pytest_modelcheck.fitting.isolation import isolated
from pytest_modelcheck.tasks.base import Task

_RUNS_TEXT = frozenset({"eval", "exec", "__import__", "import_module", "exec_module", "run_module"})
_PICKS_BY_NAME = frozenset({"getattr", "vars", "__dict__", "getmembers", "attrgetter"})
_BOOKKEEPING = frozenset(
    {"__dict__", "__weakref__", "__doc__", "__slotnames__", "_abc_impl"}
    | {"__firstlineno__", "__static_attributes__"}
)
_GENERATORS = np.random.RandomState, np.random.Generator, random.Random
_LONGEST_SEARCHED = 1000
_DISPATCHER: Any = functools.singledispatch(repr)
# Each fit seeds the global generators, and each variable that it reads is recorded.
_AMBIENT = os.environ, *(getattr(draw, "__self__", ...) for draw in (random.random, np.random.rand))


class Variable:
    """A global, a closure's cell, or an attribute of a class or function."""

    def __init__(self, owner: Any, name: str) -> None:
        self.owner, self.name = owner, name

    def __hash__(self) -> int:
        return hash((id(self.owner), self.name))

    def __eq__(self, other: Any) -> bool:
        return bool(self.owner is other.owner and self.name == other.name)

    def value(self) -> Any:
        owner, name = self.owner, self.name
        if isinstance(owner, dict):
            return owner.get(name, getattr(builtins, name, ...))
        if isinstance(owner, CellType):
            return ... if owner == CellType() else owner.cell_contents
        return vars(owner).get(name, ...) if isinstance(owner, type) else getattr(owner, name)


@dataclass
class Reading:
    digest: str = ""
    """Of the value, with a placeholder for each of its variables."""
    variables: list[Variable] = field(default_factory=list)
    modules: list[ModuleType] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """The globals and attributes that its code names."""
    texts: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    """Where its code is written."""
    library_code: list[Any] = field(default_factory=list)
    draws: bool = False
    """It holds a random generator."""
    obstacle: str | None = None
    """Why it cannot be keyed."""


def read(value: Any) -> Reading:
    walk = _CodeWalk()
    try:
        walk.feed(value)
    except Exception:  # a proxy may raise at any look, and a value may be nested too deeply
        walk.refuse(f"a {type(value).__name__} cannot be compared")
    walk.reading.digest = walk.hasher.hexdigest()
    walk.reading.obstacle = next((reason for reason, _ in walk.opaque), None)
    return walk.reading


def is_own(module: str) -> bool:
    """Whether no version number covers a module, which need not be imported yet."""
    top = module.partition(".")[0]
    if top == "pytest_modelcheck" or top in libraries.LIBRARIES:
        return False
    for name in (module, top):
        if path := getattr(sys.modules.get(name), "__dict__", {}).get("__file__"):
            return not libraries.is_installed(path)
    if top in sys.stdlib_module_names:
        return False
    with suppress(ImportError, ValueError):
        if spec := find_spec(top):
            places = [spec.origin] if spec.origin else spec.submodule_search_locations or ()
            return not all(map(libraries.is_installed, places))
    return True


def is_patch(value: Any) -> bool:
    """Whether a value in an installed package's namespace was put there by the user."""
    return _is_mock(value) or any(map(_written_by_user, libraries.layers(value)))


def is_setting(name: str, value: Any) -> bool:
    """Whether an attribute of installed code may differ under one version."""
    if type(value) in (dict, list, tuple, set):
        return name.isupper() and name[0] != "_"
    is_code = isinstance(value, type | FunctionType | BuiltinFunctionType | np.ufunc)
    return type(value) in SCALARS or is_patch(value) or (is_code and value.__name__ != name)


def _is_third_party(module: str) -> bool:
    top = module.partition(".")[0]
    return not (top in libraries.WELL_KNOWN or top in sys.stdlib_module_names or is_own(module))


def _is_mock(value: Any) -> bool:
    return any(base.__module__ == "unittest.mock" for base in type(value).__mro__)


def _written_by_user(code: Any) -> bool:
    if isinstance(code, FunctionType) and (path := code.__globals__.get("__file__")):
        return libraries.package(code) != "pytest_modelcheck" and not libraries.is_installed(path)
    module = libraries.module_of(code)
    # Compiled code goes by odd names, under which no module is loaded.
    return (module in sys.modules or isinstance(code, FunctionType) or _has_body(code)) and is_own(
        module
    )


def _has_body(code: Any) -> bool:
    return isinstance(code, type) and "__module__" in vars(code)


@functools.lru_cache(maxsize=4096)
def global_names(code: CodeType) -> tuple[str, ...]:
    steps = (step for body in bodies(code) for step in dis.get_instructions(body))
    loads = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")
    return tuple(dict.fromkeys(step.argval for step in steps if step.opname in loads))


class _CodeWalk(Walk):
    def __init__(self) -> None:
        super().__init__(None)
        self.reading = Reading()
        self._seen: dict[int, tuple[int, Any]] = {}

    def refuse(self, reason: str) -> None:
        self.opaque.append((reason, None))

    def _refer(self, owner: Any, name: str) -> None:
        self._write("variable", name)
        self.reading.variables.append(Variable(owner, name))

    def feed(self, value: Any) -> None:
        if self.opaque:
            return
        if type(value) is str and len(value) <= _LONGEST_SEARCHED:
            self.reading.texts.add(value)
            value = reads.portable(value) if os.sep in value else value
        super().feed(value)

    def _compound(self, value: Any, kind: type) -> None:
        self.reading.draws |= issubclass(kind, _GENERATORS)
        if _is_mock(value):
            self.refuse("it uses a mock")
        elif kind in (list, tuple) and len(value) <= _LONGEST_SEARCHED:
            self._write(kind.__name__, len(value))
            for item in value:
                self.feed(item)
        elif isinstance(value, ModuleType):
            self._module(value)
        elif (parts := _parts(value, kind)) is not None:
            self.feed([kind.__name__, *parts])
        else:
            super()._compound(value, kind)

    def _object(self, value: Any) -> None:
        super()._object(value)
        kind = type(value)
        # A pickle leaves out what these choose to, and has only the name of a wrapper.
        hooks = (getattr(kind, name) for name in ("__getstate__", "__reduce__", "__reduce_ex__"))
        if any(map(_written_by_user, hooks)):
            self.feed(getattr(value, "__dict__", None))
        if callable(value):
            self.feed(getattr(value, "__dict__", {}).get("__wrapped__"))

    def _module(self, module: ModuleType) -> None:
        self._write("module", module.__name__)
        self.reading.modules.append(module)
        self._source(module.__name__)

    def _source(self, module: str) -> None:
        """Compiled code of the user's, and third-party code, which may be edited in place."""
        space = getattr(sys.modules.get(module), "__dict__", {})
        if not (path := space.get("__file__")) or id(space) in self._seen:
            return
        self._seen[id(space)] = len(self._seen), space
        third_party = _is_third_party(module)
        if third_party or (is_own(module) and not path.endswith(".py")):
            self._write(reads.digest(path))
        for name, value in list(space.items()) if third_party else ():
            if (name.isupper() and type(value) in SCALARS) or is_patch(value):
                self._refer(space, name)

    def _code(self, code: Any) -> None:
        if id(code) in self._seen:
            self._write("again", self._seen[id(code)][0])
            return
        self._seen[id(code)] = len(self._seen), code
        module = libraries.module_of(code)
        self._write(module, getattr(code, "__qualname__", code.__name__))
        self._source(module)
        own = _written_by_user(code)
        if isinstance(code, type):
            self._class(code, own or not _importable(code))
        elif isinstance(code, FunctionType):
            self._function(code, own)
        elif isinstance(code, np.ufunc) and code.ntypes == 1 and code.types[0].endswith("O"):
            self.refuse(f"{code.__name__} hides its code")
        if libraries.package(code) in libraries.LIBRARIES - {"numpy", "scipy"} and _importable(
            code
        ):
            self.reading.library_code.append(code)

    def _class(self, kind: type, by_value: bool) -> None:
        if kind.__module__ == "builtins" and not _has_body(kind):
            return
        self.feed([type(kind), *kind.__bases__])
        third_party = _is_third_party(kind.__module__)
        for name, value in list(vars(kind).items()):
            idle = name in _BOOKKEEPING or (name == "__annotations__" and not value)
            plain = third_party and name[0] != "_" and type(value) in SCALARS
            if not idle and (by_value or plain or is_patch(value)):
                self._refer(kind, name)

    def _function(self, function: FunctionType, own: bool) -> None:
        body, space = function.__code__, function.__globals__
        wrapped = function.__dict__.get("__wrapped__")
        if not own and _importable(function) and not is_patch(wrapped):
            return
        for name, cell in zip(body.co_freevars, function.__closure__ or (), strict=True):
            self._refer(cell, name)
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            self._refer(function, name)
        if not own:
            self._write(body.co_qualname)
            return
        self.feed(body)
        names = {name for inner in bodies(body) for name in inner.co_names}
        self.reading.names |= names
        self.reading.folders.add(os.path.dirname(space.get("__file__") or os.curdir))
        used = global_names(body)
        # `eval` is a method too, of PyTorch's modules for one.
        if found := _RUNS_TEXT & (names - {"eval", "exec"} | set(used)):
            self.refuse(f"{function.__name__} uses {min(found)}")
        for name in used:
            self._refer(space, name)
        imported = list(self._imported(function))
        self.feed(imported)
        whole = [space] if "globals" in used or {"sys", "modules"} <= names else []
        if names & _PICKS_BY_NAME:
            held = [*map(space.get, used), *imported]
            whole += (vars(m) for m in held if isinstance(m, ModuleType) and is_own(m.__name__))
        for each in whole:
            for name in sorted(name for name in each if not name.startswith("__")):
                self._refer(each, name)

    def _imported(self, function: FunctionType) -> Iterator[ModuleType]:
        """The user's own modules that it imports when called. Others are known by version."""
        for relative, members in imports(bodies(function.__code__)):
            try:
                name = resolve_name(relative, function.__globals__.get("__package__"))
                if not is_own(name):
                    continue
                with isolated(current().settings.seed, []):  # as the first fit would import it
                    __import__(name, fromlist=members)
            except ImportError:  # an optional one
                continue
            except (Exception, SystemExit) as error:
                self.refuse(f"importing {relative} raises {type(error).__name__}")
                return
            yield from (sys.modules[name], sys.modules[name.partition(".")[0]])


def _importable(code: Any) -> bool:
    """Whether its name says what it is, unlike that of something made by a factory."""
    name = getattr(code, "__qualname__", "")
    # A class that `type` or `make_dataclass` made may claim the module of its metaclass.
    return "<" not in name and (
        getattr(code, "__module__", None) not in ("abc", "types")
        or hasattr(sys.modules[code.__module__], name)
        or not _has_body(code)
    )


def _parts(value: Any, kind: type) -> list[Any] | None:
    """What makes up a value that has no pickle, or one that differs from run to run."""
    if kind is CodeType:
        counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
        names = repr((value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars))
        body = value.co_code, value.co_exceptiontable, names.encode()
        return [counts, value.co_flags, body, value.co_consts]
    if kind is MethodType:
        return [value.__func__, value.__self__]
    if kind in (classmethod, staticmethod):
        return [value.__func__]
    if kind is property:
        return [value.fget, value.fset, value.fdel]
    if kind is functools.cached_property:
        return [value.func]
    if kind is FunctionType and value.__code__ is _DISPATCHER.__code__:
        return [value.registry]
    if kind is MappingProxyType:
        return [dict(value)]
    if isinstance(value, Task):  # how it was chosen changes no fit
        return [vars(value) | {"guessed": None}]
    if any(value is each for each in _AMBIENT):
        return []
    if isinstance(value, os.PathLike) and not _written_by_user(kind):
        return [os.fspath(value)]
    if hasattr(kind, "cache_info") and hasattr(value, "__wrapped__"):
        return [value.__wrapped__, value.cache_info().currsize]
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        with suppress(TypeError, RuntimeError):
            return [str(value.device), value.requires_grad, value.numpy(force=True)]
    return None
