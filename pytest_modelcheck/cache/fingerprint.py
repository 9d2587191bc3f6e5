"""Fingerprints of models and data, and the line between library steps and user code."""

import copyreg
import functools
import os
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import xxhash
from scipy import stats

from pytest_modelcheck.cache import arrays, parts
from pytest_modelcheck.cache.libraries import LIBRARIES, is_own, module_of, namespace, package

_LIBRARY_CODE = LIBRARIES | {"_loss", "_catboost"}  # as their compiled classes call themselves
# Packages whose objects are values. Their functions are trusted only to rebuild such an object.
_VALUES = frozenset(
    {"builtins", "collections", "copyreg", "datetime", "decimal", "fractions", "functools"}
    | {"pandas", "re", "uuid", "zoneinfo"}
)
_READS_FILES = ("open", "eval", "exec", "input", "load", "read_", "fromfile", "genfromtxt")
_MANY_PARTS = 1000
"""An object with more is read only once. Smaller ones count by value, however they are shared."""


@dataclass(frozen=True)
class Fingerprint:
    key: str
    user_code: str | None = None
    """Why the key says nothing about behaviour beyond one evaluation, if so."""
    vouched: tuple[Any, ...] = ()
    """The classes and functions for which the user's word was taken."""
    modules: frozenset[str] = frozenset()
    """The libraries' modules whose code it holds."""


@dataclass(frozen=True)
class Vouch:
    """The user's word on how their code behaves."""

    hook: Callable[[Any], object]
    """Gives a key for an estimator that holds user code, or None."""
    for_all: bool = False
    """It is given for all user code, whatever the hook says."""
    root: str | None = None
    """Paths count from this folder, so that the key is valid in another checkout."""
    lenient: bool = False
    """It also covers objects that have no pickle, which then count only by their class."""


def combine(*parts: object) -> str:
    """One key from keys and plain values."""
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


def fingerprint(value: Any, vouch: Vouch | None = None) -> Fingerprint:
    """Hash everything that a pickle of the value would hold, and note any user code in it."""
    hasher = _Hasher(vouch)
    hasher.feed(value)
    if vouch and vouch.for_all:
        hasher.take_users_word(0, 0)
    addresses = [id(code) for _, code in hasher.foreign]
    reasons = (reason for reason, _ in hasher.foreign + hasher.opaque)
    return Fingerprint(
        combine(hasher.digest.hexdigest(), addresses, hasher.opaque),
        next(reasons, None),
        tuple(hasher.vouched.values()),
        frozenset(hasher.modules),
    )


class _Hasher:
    def __init__(self, vouch: Vouch | None) -> None:
        self.digest = xxhash.xxh3_128()
        self.foreign: list[tuple[str, Any]] = []
        """Each piece of user code, with what to say of it."""
        self.opaque: list[tuple[str, str]] = []
        """The same for objects that have no pickle. A random token makes them equal nothing."""
        self.vouched: dict[int, Any] = {}
        self.modules: set[str] = set()
        self._vouch = vouch
        self._root = vouch.root if vouch else None
        self._open: dict[int, int] = {}
        self._large: dict[int, tuple[int, Any]] = {}
        self._fed = 0

    def _write(self, *tokens: object) -> None:
        self.digest.update(repr(tokens).encode())

    def feed(self, value: Any) -> None:
        kind = type(value := self._relative(value) if self._root else value)
        if kind is bytes or kind is bytearray:
            self._write(len(value))
            self.digest.update(value)
        elif kind in arrays.SCALARS:
            self._write(value)
        elif id(value) in self._open:
            self._write("cycle", self._open[id(value)])
        elif id(value) in self._large:
            self._write("again", self._large[id(value)][0])
        else:
            self._open[id(value)] = len(self._open)
            self._fed = number = self._fed + 1
            try:
                self._compound(value, kind)
            finally:
                del self._open[id(value)]
            if self._fed - number > _MANY_PARTS:
                self._large[id(value)] = number, value

    def _relative(self, value: Any) -> Any:
        if issubclass(type(value), str | os.PathLike):
            path, root = str(value), str(self._root)
            if path == root or path.startswith(root + os.sep):
                return f"<root>{path.removeprefix(root)}"
        return value

    def _compound(self, value: Any, kind: type) -> None:
        if kind is list or kind is tuple:
            items = kind(map(self._relative, value)) if self._root else value
            digest = arrays.scalars_digest(items)
            self._write(kind.__name__, len(items), digest)
            for item in () if digest else items:
                self.feed(item)
        elif kind is dict:
            self._write("dict")
            self.feed(list(value))
            self.feed(list(value.values()))
        elif kind is set or kind is frozenset:
            self.feed(["set", *sorted(value, key=repr)])
        elif _is_code(value):
            self._code(value)
        elif issubclass(kind, ModuleType):
            self._write("module", name := namespace(value).get("__name__"))
            self.foreign.append((f"{name} is user code", kind))
        elif any(hasattr(kind, method) for method in ("fit", "predict", "predict_proba")):
            self._estimator(value)
        elif issubclass(kind, np.dtype):
            self._write(str(value))
        elif (simpler := arrays.parts(value)) is not None:
            self.feed(simpler)
        elif issubclass(
            type(namespace(value).get("dist")), stats.rv_continuous | stats.rv_discrete
        ):
            # A frozen distribution also holds the global generator, which searches do not use.
            made_of = {k: v for k, v in vars(value.dist).items() if isinstance(v, np.ndarray)}
            self.feed([type(value.dist), value.args, value.kwds, made_of])
        else:
            bound = kind in (MethodType, BuiltinFunctionType)
            if bound and package(type(value.__self__)) not in LIBRARIES:
                self.foreign.append((f"{value.__name__} is user code", kind))
            self._object(value)

    def _code(self, code: Any, *, rebuilds: bool = False) -> None:
        origin = package(code)
        if type(code) is FunctionType:  # a library's decorator may be wrapping user code
            if (inner := code.__dict__.get("__wrapped__")) is not None:
                self.feed(inner)
            if (claimed := str(code.__module__).partition(".")[0]) not in _LIBRARY_CODE:
                origin = claimed
        name = getattr(code, "__qualname__", code.__name__)
        self._write(getattr(code, "__module__", None), name)
        bases = getattr(code, "__mro__", [code])
        self.modules.update(module_of(base) for base in bases if package(base) in LIBRARIES)
        made_to_order = "<" in name or (
            type(code) is np.ufunc and code.types[0].endswith("O") and code.ntypes == 1
        )
        of_a_value = origin in _VALUES and (rebuilds or isinstance(code, type))
        if (
            made_to_order
            or name.startswith(_READS_FILES)
            or not (origin in _LIBRARY_CODE or of_a_value)
        ):
            self.foreign.append((f"{name} is user code", code))

    def _estimator(self, estimator: Any) -> None:
        foreign, opaque = len(self.foreign), len(self.opaque)
        self._object(estimator)
        state = namespace(estimator)
        given_names = type(source := state.get("input")) is str and source != "content"
        if given_names or names_file(state):  # text vectorisers can be given the names in X
            self.foreign.append((f"{type(estimator).__name__} reads files", type(estimator)))
        if self._vouch and len(self.foreign) > foreign:
            key = self._vouch.hook(estimator)
            if key is not None:
                self.take_users_word(foreign, opaque)
                self.feed(key)

    def take_users_word(self, foreign: int, opaque: int) -> None:
        """Trust the user code that was met after these counts, but still tell its pieces apart."""
        while len(self.foreign) > foreign:
            _, code = self.foreign.pop()
            if id(code) not in self.vouched:
                self.vouched[id(code)] = code
                self.feed(_beyond_name(code))
        if self._vouch and self._vouch.lenient and self.opaque[opaque:]:
            self.vouched[id(object)] = object  # even a library's object then rests on their word
            del self.opaque[opaque:]

    def _object(self, value: Any) -> None:
        kind = type(value)
        self._code(kind)
        try:
            reducer = copyreg.dispatch_table.get(kind)  # as for a compiled pattern
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
            if isinstance(recipe, str):  # a global, pickled by name
                self._write(recipe)
                if hasattr(value, "__name__"):
                    self._code(value)
            else:
                self._rebuilt(*recipe[:3], *(list(items or ()) for items in recipe[3:5]))
        except Exception:
            self.opaque.append((f"{kind.__name__} cannot be compared", uuid.uuid4().hex))

    def _rebuilt(self, function: Any, *arguments: Any) -> None:
        self._write("list", 1 + len(arguments), None)
        if _is_code(function):
            self._code(function, rebuilds=True)
        else:  # a method, as for a time zone
            self._object(function)
        for argument in arguments:
            if type(argument) is dict and "_stop_words_id" in argument:  # a vectoriser's address
                argument = argument | {"_stop_words_id": None}
            self.feed(argument)


def _beyond_name(code: Any) -> Any:
    """What tells apart two lambdas, or two functions or classes that one factory made."""
    if type(code) is FunctionType:
        bodies = list(parts.bodies(code.__code__))
        constants = [c for body in bodies for c in body.co_consts if type(c) is not CodeType]
        return [(body.co_code, body.co_names) for body in bodies], constants, parts.enclosed(code)
    if isinstance(code, type) and is_own(code):
        named = namespace(sys.modules.get(code.__module__)).get(code.__name__) is code
        held = () if named else vars(code).items()
        return [v for name, v in held if type(v) is FunctionType or not name.startswith("_")]
    return None


def _is_code(value: Any) -> bool:
    kind = type(value)
    if kind is BuiltinFunctionType:
        return isinstance(value.__self__, ModuleType | None)
    compiled = kind.__name__ == "cython_function_or_method"
    return compiled or issubclass(kind, type | FunctionType | np.ufunc)


def names_file(value: Any) -> bool:
    """Whether a parameter holds the path of a file, whose content no key would cover.

    The parameter's name says nothing: LightGBM takes one file as `fs`.
    """

    def inside(holder: Any) -> list[tuple[Any, Any]]:
        if type(holder) is functools.partial:
            return list(parts.references(holder))
        return [] if parts.is_estimator(holder) else list(parts.contents(holder))

    held = (item for part in parts.walk([value], inside) for _, item in inside(part.value))
    return any(issubclass(type(v), str | os.PathLike) and os.path.isfile(v) for v in held)
