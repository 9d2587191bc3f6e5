"""What a library's class or function runs on: the code, constants and tables that it names.

A version number does not show a replaced constant, and a run cannot know what the constant was
before it began. So the values themselves go into the key. They are found by following names, not by
listing loaded modules, so that the key does not depend on what else a run has imported.
"""

from __future__ import annotations

import dis
import functools
import importlib
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import resolve_name
from itertools import chain
from operator import getitem
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from pytest_modelcheck.cache import libraries

_PLAIN = frozenset({str, int, float, complex, bool, bytes, re.Pattern, range})
# Libraries fill these in as they work. Keying them would only cause needless fits.
_WORKING_STATE = re.compile(r"^__|cache|registry|memo$|^aliases$|^_abc_impl$", re.I)
_DISPLAY = re.compile(r"^__repr__$|_repr\b|_repr_|_html|^_pprint")
"""Names of code that only shows an object."""
_NUMERICAL = ("numpy", "scipy")
_IMPORT_NAME = dis.opmap["IMPORT_NAME"]
_TABLES = tuple({*pd.DataFrame.__mro__, *pd.Series.__mro__} - {object})
_TABLE_METHODS = {name for kind in _TABLES for name in vars(kind)}


@dataclass(frozen=True)
class Reach:
    digest: str
    patch: str | None
    """The name of something within reach that foreign code has replaced."""


@dataclass
class _Node:
    """One function or class, and what it names directly."""

    code: Any
    """Held, so that its address names nothing else."""
    lines: list[str] = field(default_factory=list)
    leads_to: list[Any] = field(default_factory=list)
    patch: str | None = None


class _Reader:
    """Remembers all that it has read, so that one quick pass shows whether that still holds."""

    def __init__(self) -> None:
        self._nodes: dict[int, _Node] = {}
        self._reaches: dict[frozenset[int], Reach] = {}
        self._read: dict[tuple[int, str], tuple[str, list[Any], bool]] = {}
        self._spaces: list[Mapping[str, Any]] = []
        self._names: list[str] = []
        self._named: list[Any] = []
        self._classes = {kind: set(vars(kind)) for kind in _TABLES}
        """The attributes that each had, since a patch of an inherited one adds another."""
        self._tables: dict[int, Iterable[Any]] = {}
        self._entries: list[Any] = []

    def is_current(self) -> bool:
        for kind, names in self._classes.items():
            if len(space := kind.__dict__) != len(names):
                if not all(_working_state(name, space[name]) for name in space.keys() - names):
                    return False
                names.update(space)
        try:
            named = list(map(getitem, self._spaces, self._names))
        except KeyError:
            return False
        entries = list(chain.from_iterable(self._tables.values()))
        return libraries.same(named, self._named) and libraries.same(entries, self._entries)

    def reach(self, roots: list[Any]) -> Reach:
        if (key := frozenset(map(id, roots))) not in self._reaches:
            nodes, waiting = {}, list(roots)
            while waiting:
                if id(code := waiting.pop()) not in nodes:
                    nodes[id(code)] = node = self._nodes.get(id(code)) or self._node(code)
                    waiting += node.leads_to
            text = "\n".join(sorted(set(chain.from_iterable(n.lines for n in nodes.values()))))
            self._reaches[key] = Reach(
                xxhash.xxh3_128_hexdigest(text.encode(errors="replace")),
                min((node.patch for node in nodes.values() if node.patch), default=None),
            )
        return self._reaches[key]

    def _node(self, code: Any) -> _Node:
        self._nodes[id(code)] = node = _Node(code)
        if libraries.package(code) not in libraries.LIBRARIES or _DISPLAY.search(code.__name__):
            return node
        if isinstance(code, type):
            node.leads_to += code.__bases__
            self._classes[code] = set(vars(code))
            self._look_up(node, code, list(vars(code)), libraries.name_of(code))
            space = getattr(sys.modules.get(code.__module__), "__dict__", {})
            if str(space.get("__file__")).endswith(tuple(EXTENSION_SUFFIXES)):
                # Compiled code does not show which of its module's constants it names.
                self._look_up(node, space, filter(str.isupper, space), code.__module__)
        elif isinstance(code, FunctionType):
            self._function(node, code)
        return node

    def _function(self, node: _Node, function: FunctionType) -> None:
        code = list(bodies(function.__code__))
        names = set(chain.from_iterable(body.co_names for body in code))
        spaces = [function.__globals__]
        if libraries.package(function) not in _NUMERICAL:
            spaces += map(vars, _imported(code, function.__globals__))
            for name in names & _TABLE_METHODS:
                for kind in _TABLES:
                    if name in vars(kind):
                        self._look_up(node, kind, [name], kind.__name__)
        for space in spaces:  # grows by the modules that the function names
            found = space.keys() & names
            self._look_up(node, space, found, space["__name__"])
            for name in found:
                if isinstance(module := space[name], ModuleType):
                    followed = module is pd or libraries.used_in_fits(module.__name__)
                    if followed and all(vars(module) is not known for known in spaces):
                        spaces.append(vars(module))

    def _look_up(self, node: _Node, owner: Any, names: Iterable[str], where: str) -> None:
        """Add these attributes of a class, or of a module's dictionary, to the node."""
        for name in names:
            if (key := (id(owner), name)) not in self._read:
                space = owner if type(owner) is dict else vars(owner)
                if _working_state(name, value := space[name]):
                    value = None
                else:
                    self._spaces.append(space)
                    self._names.append(name)
                    self._named.append(value)
                code: list[Any] = []
                text = self._describe(value, code, 4)
                foreign = any(map(libraries.foreign, code))
                self._read[key] = text and f"{where}.{name}={text}", code, foreign
            line, code, foreign = self._read[key]
            node.lines.append(line)
            node.leads_to += code
            if foreign:
                node.patch = f"{where}.{name}"

    def _watch(self, table: Any, entries: Iterable[Any]) -> None:
        if id(table) not in self._tables:
            self._tables[id(table)] = entries
            self._entries += entries

    def _describe(self, value: Any, code: list[Any], depth: int) -> str:
        """The value as text that is the same in every process. Adds its code to `code`."""
        if type(value) is FunctionType and not value.__dict__:  # by far the commonest case
            code.append(value)
            return libraries.name_of(value)
        if type(value) in _PLAIN or isinstance(value, np.generic | np.dtype | Enum):
            return repr(value)
        if value is None or not depth or isinstance(value, ModuleType):
            return ""
        describe = functools.partial(self._describe, code=code, depth=depth - 1)
        if isinstance(value, dict):
            self._watch(value, value.values())
            return f"{sorted((describe(key), describe(item)) for key, item in value.items())}"
        if isinstance(value, list | tuple | set | frozenset):
            if isinstance(value, list | set):
                self._watch(value, value)
            items = list(map(describe, value))
            return f"{items if isinstance(value, list | tuple) else sorted(items)}"
        if type(value) is np.ndarray:
            return "" if value.dtype.hasobject else xxhash.xxh3_64_hexdigest(value.tobytes())
        if isinstance(value, functools.partial):
            return describe((value.func, value.args, value.keywords))
        layers = list(libraries.layers(value))
        code += layers
        if isinstance(value, type | FunctionType | classmethod | staticmethod | property):
            return " ".join(map(libraries.name_of, layers))
        origin = libraries.package(type(value))
        if origin in libraries.LIBRARIES and (origin not in _NUMERICAL or is_dataclass(value)):
            return describe(getattr(value, "__dict__", None))  # a scorer in a table, for one
        return str(getattr(value, "__name__", "")) if callable(value) else ""


def _working_state(name: str, value: Any) -> bool:
    return type(value) is not FunctionType and bool(_WORKING_STATE.search(name))


def bodies(body: CodeType) -> Iterator[CodeType]:
    yield body
    for constant in body.co_consts:
        if type(constant) is CodeType:
            yield from bodies(constant)


def imports(code: Iterable[CodeType]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The module of each import statement, with any leading dots, and the names taken from it."""
    for body in code:
        if _IMPORT_NAME not in body.co_code[::2]:
            continue
        steps: list[Any] = []
        high = 0  # `dis` takes ten times as long as reading the bytes
        for opcode, low in zip(body.co_code[::2], body.co_code[1::2], strict=True):
            if opcode == dis.EXTENDED_ARG:
                high = (high | low) << 8
                continue
            steps.append(body.co_consts[high | low] if opcode in dis.hasconst else high | low)
            if opcode == _IMPORT_NAME:
                level, names, _ = steps[-3:]
                yield "." * level + body.co_names[high | low], names or ()
            high = 0


def _imported(code: list[CodeType], space: Mapping[str, Any]) -> Iterator[ModuleType]:
    """The modules of its own library that a function imports when it is called."""
    for relative, _ in imports(code):
        with suppress(ImportError):
            name = resolve_name(relative, space.get("__package__"))
            own = name.partition(".")[0] == space["__name__"].partition(".")[0]
            if own and libraries.used_in_fits(name):
                yield importlib.import_module(name)


_reader = _Reader()
_lock = threading.RLock()


def reach(roots: Iterable[Any]) -> Reach:
    """What these classes and functions reach now."""
    global _reader
    with _lock:
        if not _reader.is_current():
            _reader = _Reader()
        return _reader.reach(list(roots))
