"""The files and environment variables that user code reads while it runs."""

from __future__ import annotations

import functools
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from stat import S_ISDIR, S_ISREG
from typing import Any, TypeAlias

import xxhash

from pytest_modelcheck.cache import libraries
from pytest_modelcheck.core.cache_folder import ENTRY

Reads: TypeAlias = dict[str, str]
"""A digest of each file's content, and under `$NAME` of each variable's value."""

WRITTEN = "written"
"""In place of the digest of a file that the fit itself wrote."""
OUTSIDE = "<outside>"
"""In place of a name: the code spoke to a server or another program, which no digest covers."""

_OUTSIDE_EVENTS = frozenset(
    {"socket.connect", "subprocess.Popen", "os.system", "os.posix_spawn", "ctypes.dlopen"}
)
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect"})
_SYSTEM = ("/proc/", "/sys/", "/dev/")
_SOURCE_READERS = frozenset({"importlib._bootstrap", "linecache"})
_ENDING = re.compile(r"[._-][\w.-]*\w")
_PLAIN_ENVIRONMENT: Any = type(os.environ)
_SETTLED_NANOSECONDS = 2 * 10**9


@dataclass
class _Recording:
    found: Reads = field(default_factory=dict)
    began: int = field(default_factory=time.time_ns)
    listening: bool = False

    def wrote(self, path: str) -> bool:
        with suppress(OSError):
            return self.began <= os.stat(path).st_mtime_ns <= time.time_ns()
        return False


_recordings: list[_Recording] = []


def portable(text: str) -> str:
    """The same for a path in any checkout."""
    here = os.getcwd().rstrip(os.sep)
    if not here:
        return text
    return os.curdir if text == here else text.replace(here + os.sep, os.curdir + os.sep)


def digest(name: str) -> str:
    if name.startswith("$"):
        return xxhash.xxh3_64_hexdigest(portable(ascii(os.environ.get(name[1:]))).encode())
    with suppress(OSError):
        status = os.stat(name)
        if S_ISDIR(status.st_mode):
            names = sorted(n for n in os.listdir(name) if n[0] != "." and n != "__pycache__")
            return xxhash.xxh3_128_hexdigest(ascii(names).encode())
        if S_ISREG(status.st_mode):
            # File times are coarse, so those of a fresh file may not show its next change.
            settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return (_content if settled else _content.__wrapped__)(os.path.abspath(name), stamp)
    return "none"


@functools.lru_cache(maxsize=2**17)
def _content(path: str, stamp: object) -> str:
    hasher = xxhash.xxh3_128()
    with open(path, "rb") as file:
        while chunk := file.read(2**20):
            hasher.update(chunk)
    return hasher.hexdigest()


def changed(reads: Mapping[str, str]) -> str | None:
    """The first of these that no longer holds what it did."""
    return next((n for n, was in reads.items() if was != WRITTEN and digest(n) != was), None)


def named(texts: Iterable[str], folders: Iterable[str]) -> set[str]:
    """The files that code with these strings could mean, since native code opens files unseen.

    Those are in the working folder, in `folders` and in the folders that the strings name. A
    string gives a file's whole name, or its end, as `f"{table}.parquet"` does.
    """
    paths = [text.rpartition(":///")[2] for text in texts if "\0" not in text]
    parts = {part for path in paths for part in re.split(r"[/\\]", path)}
    endings = tuple(part for part in parts if "." in part and _ENDING.fullmatch(part))
    homes = (
        os.path.dirname(os.path.expanduser(path) + os.sep * os.path.isdir(path))
        for path in paths
        if os.sep in path.strip(os.sep) or path == os.pardir
    )
    waiting, seen, found = [os.curdir, *folders, *homes], set(), set()
    while waiting:
        folder = os.path.abspath(waiting.pop())
        if (real := os.path.realpath(folder)) in seen or not _counts(folder + os.sep):
            continue
        seen.add(real)
        with suppress(OSError), os.scandir(folder) as listing:
            for entry in listing:
                name = entry.name.removesuffix("-wal")  # where SQLite keeps its latest changes
                if name in parts and entry.is_dir():
                    waiting.append(entry.path)
                elif (name in parts or name.endswith(endings)) and not name.endswith(".py"):
                    found.add(portable(entry.path))
    return found


def _counts(path: str) -> bool:
    return not (path.startswith(_SYSTEM) or path.endswith(ENTRY) or libraries.is_installed(path))


@contextmanager
def recording(files: Callable[[], Iterable[str]]) -> Iterator[Reads]:
    """Collect what is read within `listening`. What `files` lists at the end counts as read too."""
    _install_hook()
    _recordings.append(current := _Recording())
    try:
        yield current.found
    finally:
        _recordings.remove(current)
    for name in files():
        if name not in current.found:
            current.found[name] = WRITTEN if current.wrote(name) else digest(name)


@contextmanager
def listening() -> Iterator[None]:
    """Wraps each call of a model."""
    deaf = [each for each in _recordings if not each.listening]
    if watches := deaf and type(os.environ) is _PLAIN_ENVIRONMENT:
        os.environ.__class__ = _Environment  # no audit event tells of a variable being read
    for each in deaf:
        each.listening = True
    try:
        yield
    finally:
        for each in deaf:
            each.listening = False
        if watches and type(os.environ) is _Environment:
            os.environ.__class__ = _PLAIN_ENVIRONMENT


def _callers() -> Iterator[str]:
    """The modules on the stack, as far as the one of ours that called the model."""
    frame: Any = sys._getframe()
    while frame:
        if (module := str(frame.f_globals.get("__name__"))) != __name__:
            yield module
            if module.startswith("pytest_modelcheck."):
                return
        frame = frame.f_back


def _note(name: str) -> None:
    hearing = [each for each in _recordings if each.listening and name not in each.found]
    # What a module reads on import ends up in its globals, and those are keyed by value.
    if not hearing or not _SOURCE_READERS.isdisjoint(_callers()):
        return
    for each in hearing:
        each.found[name] = WRITTEN  # so that reading it for its digest is not noted in turn
    for each in hearing:
        if each.wrote(name):
            del each.found[name]
        else:
            each.found[name] = digest(name)


def _for_user() -> bool:
    """Libraries look at the machine too, and only in whichever fit comes first."""
    packages = (caller.partition(".")[0] for caller in _callers())
    caller = next((name for name in packages if name not in sys.stdlib_module_names), "")
    return caller not in libraries.WELL_KNOWN


class _Environment(_PLAIN_ENVIRONMENT):  # type: ignore[misc]
    def __getitem__(self, name: str) -> Any:
        if _for_user() and not str(name).startswith("PYTEST_"):
            _note(f"${name}")
        return super().__getitem__(name)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _recordings and event in _OUTSIDE_EVENTS and _for_user():
        _note(OUTSIDE)
    if not _recordings or event not in _EVENTS or isinstance(arguments[0], int):
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        return
    with suppress(Exception):  # the call itself says what is wrong with its path
        path = os.fsdecode(arguments[0] or os.curdir)
        paths = [path]
        if event == "sqlite3.connect":
            path = path.removeprefix("file:").partition("?")[0]
            paths = [path, f"{path}-wal"]
        for path in filter(_counts, map(os.path.abspath, paths)):
            _note(portable(path))


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_hear)
