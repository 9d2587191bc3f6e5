"""Fingerprints of models and data, and the line between library steps and user code."""

from __future__ import annotations

import copyreg
import functools
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash
from scipy import stats

from pytest_modelcheck.cache import arrays
from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.cache.reach import reach

# Packages whose objects are values, with no behaviour that depends on the outside world.
_VALUES = frozenset(
    {"builtins", "collections", "copyreg", "datetime", "decimal", "fractions", "functools"}
    | {"operator", "_operator", "_functools", "pandas", "re", "zoneinfo", "_loss", "_catboost"}
    | {"uuid"}
)
_READS_FILES = ("open", "eval", "exec", "input", "load", "read_", "fromfile", "genfromtxt")


@dataclass(frozen=True)
class Fingerprint:
    key: str
    user_code: str | None = None
    """Why the key says nothing about behaviour beyond one evaluation, if so."""
    vouched: bool = False
    """It holds user code for which the cache key hook answered."""
    libraries: frozenset[str] = frozenset()
    library_code: str = ""
    """The part of the key that covers the library code and constants which its estimators reach."""


def combine(*parts: object) -> str:
    """One key from keys and plain values."""
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


def fingerprint(value: Any, vouch: Callable[[Any], object] | None = None) -> Fingerprint:
    """Hash everything that a pickle of the value would hold, and note any user code in it."""
    walk = Walk(vouch)
    walk.feed(value)
    key = combine(walk.hasher.hexdigest(), [token for _, token in walk.foreign], walk.opaque)
    reasons = [reason for reason, _ in walk.foreign + walk.opaque]
    code = ""
    if walk.roots:
        reached = reach(walk.roots.values())
        key, code = combine(key, reached.digest), reached.digest
        reasons += [f"{reached.patch} is patched"] if reached.patch else []
    return Fingerprint(key, next(iter(reasons), None), walk.vouched, frozenset(walk.used), code)


class Walk:
    def __init__(self, vouch: Callable[[Any], object] | None) -> None:
        self.hasher = xxhash.xxh3_128()
        self.foreign: list[tuple[str, object]] = []
        self.opaque: list[tuple[str, object]] = []
        self.used: set[str] = set()
        self.roots: dict[int, Any] = {}
        """The libraries' classes and functions within estimators."""
        self.vouched = False
        self._inside_estimators = 0
        self._vouch = vouch
        self._open: dict[int, int] = {}

    def _write(self, *tokens: object) -> None:
        self.hasher.update(repr(tokens).encode())

    def feed(self, value: Any) -> None:
        kind = type(value)
        if kind is bytes or kind is bytearray:
            self._write(len(value))
            self.hasher.update(value)
        elif kind in arrays.SCALARS:
            self._write(value)
        elif id(value) in self._open:
            self._write("cycle", self._open[id(value)])
        else:
            self._open[id(value)] = len(self._open)
            try:
                self._compound(value, kind)
            finally:
                del self._open[id(value)]

    def _compound(self, value: Any, kind: type) -> None:
        if kind is list or kind is tuple:
            digest = arrays.scalars_digest(value)
            self._write(kind.__name__, len(value), digest)
            for item in () if digest else value:
                self.feed(item)
        elif kind is dict:
            self._write("dict")
            self.feed(list(value))
            self.feed(list(value.values()))
        elif kind is set or kind is frozenset:
            self.feed(["set", *sorted(value, key=repr)])
        elif isinstance(value, type | FunctionType | np.ufunc) or (
            kind.__name__ == "cython_function_or_method"
            or (kind is BuiltinFunctionType and isinstance(value.__self__, ModuleType | None))
        ):
            self._code(value)
        elif hasattr(kind, "fit"):
            self._estimator(value)
        elif isinstance(value, np.dtype):
            self._write(str(value))
        elif (parts := arrays.parts(value)) is not None:
            self.feed(parts)
        elif isinstance(getattr(value, "dist", None), stats.rv_continuous | stats.rv_discrete):
            # A frozen distribution also holds the global generator, which searches do not use.
            made_of = {k: v for k, v in vars(value.dist).items() if isinstance(v, np.ndarray)}
            self.feed([type(value.dist), value.args, value.kwds, made_of])
        else:
            self._object(value)

    def _code(self, code: Any) -> None:
        origin = package(code)
        if isinstance(code, FunctionType):  # a library's decorator may be wrapping user code
            if (inner := code.__dict__.get("__wrapped__")) is not None:
                self.feed(inner)
            if (claimed := str(code.__module__).partition(".")[0]) not in LIBRARIES | _VALUES:
                origin = claimed
        name = getattr(code, "__qualname__", code.__name__)
        self._write(getattr(code, "__module__", None), name)
        self.used |= LIBRARIES.intersection(map(package, getattr(code, "__mro__", [code])))
        if self._inside_estimators:
            for base in getattr(code, "__mro__", [code]):
                if package(base) in LIBRARIES and "<" not in getattr(base, "__qualname__", ""):
                    self.roots[id(base)] = base
        made_to_order = "<" in name or (
            isinstance(code, np.ufunc) and code.types[0].endswith("O") and code.ntypes == 1
        )
        if made_to_order or name.startswith(_READS_FILES) or origin not in LIBRARIES | _VALUES:
            self.foreign.append((f"{name} is user code", id(code)))
            if isinstance(code, FunctionType):  # tells two vouched lambdas apart
                body = code.__code__
                constants = [repr(c) for c in body.co_consts if not isinstance(c, CodeType)]
                self._write(body.co_code, body.co_names, constants)

    def _estimator(self, estimator: Any) -> None:
        before = len(self.foreign)
        self._inside_estimators += 1
        self._object(estimator)
        self._inside_estimators -= 1
        state = getattr(estimator, "__dict__", {})
        given_names = type(source := state.get("input")) is str and source != "content"
        if given_names or names_file(state):  # text vectorisers can be given the names in X
            self.foreign.append((f"{type(estimator).__name__} reads files", None))
        if self._vouch and len(self.foreign) > before:
            key = self._vouch(estimator)
            if key is not None:
                del self.foreign[before:]
                self.vouched = True
                self.feed(key)

    def _object(self, value: Any) -> None:
        self._code(type(value))
        try:
            reducer = copyreg.dispatch_table.get(type(value))  # as for a compiled pattern
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
            if isinstance(recipe, str):  # a global, pickled by name
                self._write(recipe)
                if hasattr(value, "__name__"):
                    self._code(value)
            else:
                self.feed([*recipe[:3], *(list(items or ()) for items in recipe[3:5])])
        except Exception:
            self.opaque.append((f"{type(value).__name__} cannot be compared", uuid.uuid4().hex))


def names_file(value: Any, depth: int = 6) -> bool:
    """Whether a parameter holds the path of a file, whose content no key would cover.

    The parameter's name says nothing: LightGBM takes one file as `fs`.
    """
    if isinstance(value, str | os.PathLike):
        return os.path.isfile(value)
    if isinstance(value, functools.partial):
        value = [value.args, value.keywords]
    elif isinstance(value, dict):
        value = list(value.values())
    if not depth or not isinstance(value, list | tuple | set | frozenset):
        return False
    return any(names_file(item, depth - 1) for item in value if type(item) not in (int, float))
