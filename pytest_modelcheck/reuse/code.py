"""The key of user code: each function, class and variable that it reaches, by value."""

from __future__ import annotations

import functools
import os
import platform
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from pytest_modelcheck.cache import libraries, reads
from pytest_modelcheck.cache.fingerprint import combine
from pytest_modelcheck.cache.reach import reach
from pytest_modelcheck.cache.reads import Reads
from pytest_modelcheck.core.version import VERSION
from pytest_modelcheck.reuse.values import Reading, Variable, is_own, is_patch, is_setting, read


class Trace(NamedTuple):
    """What fits have left in a variable, such as a counter or a memo. That is no edit."""

    digest: str
    before: Reading
    reads: Reads
    """What those fits read, since a memo spares later ones the reading."""


@dataclass
class Code:
    key: str = ""
    obstacle: str | None = None
    """Why the key means nothing."""
    names: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)


class Snapshot:
    """User code as it is at one time. Each variable is read once, for any number of models."""

    def __init__(self, traces: dict[Variable, Trace]) -> None:
        self._traces = traces
        self.readings: dict[Variable, Reading] = {}
        self.reads: Reads = {}
        """Those behind the traces in these variables."""

    def _reading(self, variable: Variable) -> Reading:
        if variable not in self.readings:
            found, trace = read(variable.value()), self._traces.get(variable)
            if trace and trace.digest == found.digest:
                found = trace.before
                self.reads |= trace.reads
            self.readings[variable] = found
        return self.readings[variable]

    def code(self, value: Any) -> Code:
        code, lines = Code(), []
        numbers: dict[Variable, int] = {}
        modules: dict[int, ModuleType] = {}
        roots: list[Any] = []
        waiting = [read(value)]

        def number(variable: Variable) -> int:
            if variable not in numbers:
                numbers[variable] = len(numbers)
                waiting.append(self._reading(variable))
            return numbers[variable]

        while waiting:
            while waiting:
                found = waiting.pop(0)
                if found.obstacle:
                    return Code(obstacle=found.obstacle)
                lines.append(repr((found.digest, list(map(number, found.variables)))))
                modules |= {id(module): module for module in found.modules}
                roots += found.library_code
                code.names |= found.names
                code.texts |= found.texts
                code.folders |= found.folders
            # A module may be handed around, so any name or string may pick from any module.
            words = code.names | code.texts
            for module in modules.values():
                for variable in _picked(module, words):
                    if variable not in numbers:
                        lines.append(f"{module.__name__} {variable.name} {number(variable)}")
        reached = reach(roots)
        code.obstacle = reached.patch and f"{reached.patch} is patched"
        code.key = combine(lines, reached.digest, _installation())
        return code

    def note_traces(self, made: Reads) -> str | None:
        """Call this after fits. Names a random generator that they drew from, if there is one."""
        drawn = None
        for variable, before in self.readings.items():
            now = read(variable.value())
            if now.digest == before.digest:
                continue
            if now.draws:
                drawn = variable.name
            else:
                self._traces[variable] = Trace(now.digest, before, self.reads | made)
        return drawn


def _picked(module: ModuleType, words: set[str], depth: int = 2) -> list[Variable]:
    """Of an installed module, only constants and patches count."""
    space, own, found = vars(module), is_own(module.__name__), []
    for name in sorted(space.keys() & (words | {"__getattr__"}) - {"__dict__", "__builtins__"}):
        value = space[name]
        if own or is_setting(name, value):
            found.append(Variable(space, name))
        elif depth and isinstance(value, ModuleType):
            found += (v for v in _picked(value, words, depth - 1) if is_patch(v.value()))
    return found


@functools.cache
def _installation() -> str:
    """The version of every installed package, since any of them may call any other."""
    found: list[object] = []
    for folder in sys.path:
        if libraries.is_installed(folder + os.sep):
            for package in Path(folder).glob("*.*-info"):
                found.append(package.name)
                # A package that was built from a folder or a commit changes under one version.
                with suppress(OSError):
                    (package / "direct_url.json").stat()
                    rows = (package / "RECORD").read_text(encoding="utf-8").splitlines()
                    skipped = ("..", "_", package.name)
                    found += (r for r in rows if not r.startswith(skipped) and ".pth," not in r)
    return combine(sorted(map(str, found)), sys.version_info[:3], platform.machine(), VERSION)


def files_named(codes: list[Code]) -> set[str]:
    texts = {text for code in codes for text in code.texts}
    return reads.named(texts, {folder for code in codes for folder in code.folders})
