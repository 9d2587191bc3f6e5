"""What `depends_on` declares, and all else that the user's word on one call is tied to."""

import ast
import functools
import os
import sys
import time
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from pytest_modelcheck.cache.fingerprint import Vouch, combine, fingerprint
from pytest_modelcheck.cache.libraries import is_installed, namespace, source_file
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.session import current

__tracebackhide__ = True

_SETTLED_NANOSECONDS = 2 * 10**9
"""File times are coarse, so those of a younger file may not show its next change."""


class Dependencies:
    """Those of one call of `evaluate` or a gate. Another call never has the same key."""

    def __init__(self, depends_on: Any) -> None:
        session = current()
        self.root = str(session.root or Path.cwd())
        items = depends_on if isinstance(depends_on, list | tuple) else [depends_on]
        self._paths = [self._path(item) for item in items if not isinstance(item, dict)]
        values = fingerprint([item for item in items if isinstance(item, dict)])
        if values.user_code:
            raise GateUsageError(
                f"A dict in depends_on holds plain values, such as text and numbers, but "
                f"{values.user_code}. Put a path in the list itself."
            )
        self._edited: set[str] = set()
        self._declared = self._contents()
        self._key = combine(self._declared, values.key, self._call(), _installed_packages())

    def key(self, code: Iterable[Any]) -> str:
        """With the source files of these classes and functions."""
        bases = (base for each in code for base in getattr(each, "__mro__", [each]))
        paths = {path for path in map(source_file, bases) if path and os.path.isfile(path)}
        return combine(self._key, sorted(self._file(path).digest for path in paths))

    @property
    def obstacle(self) -> str | None:
        """Why the key may not describe the code that runs."""
        if not self._edited:
            return None
        loaded = {namespace(module).get("__file__") for module in list(sys.modules.values())}
        name = min(self._edited & loaded, default=None)
        return name and f"{os.path.relpath(name, self.root)} was edited during the run"

    def check_unchanged(self) -> None:
        if self._contents() != self._declared:
            raise GateUsageError(
                "A file in depends_on changed after evaluate(), so new predictions would not match "
                "the earlier ones. Run again, and declare no file that the tests themselves write."
            )

    def _path(self, item: Any) -> str:
        if not isinstance(item, str | os.PathLike) or not os.fspath(item):
            raise GateUsageError(
                f"depends_on lists files, folders and dicts of plain values, not {item!r}."
            )
        path = os.path.normpath(os.path.join(self.root, os.path.expanduser(item)))
        if not os.path.exists(path):
            raise GateUsageError(
                f"depends_on names {os.fspath(item)!r}, which is not there. Paths start from "
                f"pytest's root directory, {self.root}. Put a value that is no path in a dict."
            )
        return path

    def _contents(self) -> list[tuple[str, str | None]]:
        found = []
        try:
            for path in (path for top in self._paths for path in _within(top, set())):
                digest = self._file(path).digest if os.path.isfile(path) else None
                found.append((os.path.relpath(path, self.root), digest))
        except OSError as error:
            raise GateUsageError(f"A file in depends_on cannot be read: {error}.") from None
        return found

    def _file(self, path: str) -> _File:
        status, now = os.stat(path), time.time_ns()
        if current().began < status.st_mtime_ns <= now:
            self._edited.add(path)
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return _read(path, stamp if now - status.st_ctime_ns > _SETTLED_NANOSECONDS else now)

    def _call(self) -> tuple[object, ...]:
        """The test or fixture, the user's calls that led here, and how often they have."""
        calls = []
        for frame, line in traceback.walk_stack(sys._getframe()):
            if str(frame.f_globals.get("__name__")).startswith(("_pytest.", "pluggy.")):
                break
            path = frame.f_globals.get("__file__")
            if path and not is_installed(path) and os.path.isfile(path):
                file = self._file(path)
                calls.append((file.digest, sum(start <= line for start in file.call_lines)))
        session, key = current(), combine(calls)
        place = session.place
        made = place.calls if place else session.calls
        made[key] += 1
        if place is None:
            return key, made[key]
        # An id such as `model0` passes to another case when the list of parameters changes.
        case = fingerprint(place.parameters, Vouch(lambda model: None, True, self.root, True))
        return os.path.relpath(place.file, self.root), place.name, case.key, key, made[key]


def _within(path: str, folders: set[str]) -> Iterator[str]:
    """The path and all below it, in a fixed order. Links are followed, each folder once."""
    yield path
    if os.path.isdir(path) and (real := os.path.realpath(path)) not in folders:
        folders.add(real)
        for name in sorted(set(os.listdir(path)) - {"__pycache__"}):
            yield from _within(os.path.join(path, name), folders)


class _File(NamedTuple):
    digest: str
    call_lines: tuple[int, ...] = ()
    """Where each call in a Python file starts. A call's rank among them survives a comment."""


@functools.lru_cache(maxsize=2**17)
def _read(path: str, stamp: object) -> _File:
    if path.endswith(".py") and not is_installed(path):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            tree = ast.parse(Path(path).read_bytes())
            lines = tuple(node.lineno for node in ast.walk(tree) if type(node) is ast.Call)
            return _File(combine(ast.dump(tree)), lines)
    hasher = xxhash.xxh3_128()
    with open(path, "rb") as file:
        while chunk := file.read(2**20):
            hasher.update(chunk)
    return _File(hasher.hexdigest())


def _installed_packages() -> str:
    """The version of every installed package, since user code may call any."""
    folders = {Path(folder) for folder in sys.path if Path(folder).name.endswith("-packages")}
    found = (_version(package) for folder in folders for package in folder.glob("*.*-info"))
    return combine(sorted(filter(None, found)), sys.version_info[:3])


def _version(package: Path) -> str | None:
    try:
        origin = (package / "direct_url.json").read_text(encoding="utf-8")
        files = (package / "RECORD").read_text(encoding="utf-8").splitlines()
    except OSError:
        return package.name
    if '"editable"' in origin:  # the project itself, whose version may name each commit
        return None
    # A package that was built from a folder or a commit changes under one version.
    return combine(package.name, [row for row in files if not row.startswith(("..", package.name))])
