"""Reads and writes `__modelcheck__/STEM.json`."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pytest_modelcheck.baselines.entry import Entry, Record, from_json
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.secrets import without_passwords

VERSION = 3
FOLDER = "__modelcheck__"

type Baselines = dict[str, dict[str, Record]]
"""Entries by test, and then by the gate's name or metric."""

_LOCK_SECONDS = 30
_FORMAT_1_SESSION_KEY = re.compile(r"session fixture:([^\[ ]+)")
_BY_LINE = ("parameters", "slices", "periods", "examples")
"""The fields that have a line for each item. Every other field takes one line."""
_one_line = json.JSONEncoder(sort_keys=True, ensure_ascii=False, allow_nan=False).encode


def path_for(test_file: Path) -> Path:
    return test_file.parent / FOLDER / f"{test_file.stem}.json"


def read(path: Path) -> Baselines:
    """The file's entries, which the caller must not change. Empty if there is no file."""
    try:
        return _parse(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise GateUsageError(f"Cannot read the baseline {path}: {error}") from None


@lru_cache(maxsize=8)
def _parse(content: bytes) -> Baselines:
    if marker := re.search(rb"^(?:\xef\xbb\xbf)?(<{7}|={7}|>{7})", content, re.MULTILINE):
        line = content.count(b"\n", 0, marker.start()) + 1
        raise ValueError(
            f"line {line} has a merge-conflict marker. Keep either side of the conflict, "
            "then run pytest --modelcheck-update."
        )
    repair = "Restore it from git, or delete it and run pytest --modelcheck-update."
    try:
        data = json.loads(content, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({error}). {repair}") from None
    version = data.get("version") if isinstance(data, dict) else None
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"its format, version {version}, is newer than this release's, {VERSION}. "
            "Upgrade pytest-modelcheck."
        )
    if version not in (1, 2, VERSION) or not _mapping_of_mappings(data.get("baselines")):
        raise ValueError(f'it needs "version" and "baselines" at the top. {repair}')
    baselines: Baselines = {test: {} for test in data["baselines"]}
    for test, entries in data["baselines"].items():
        for key, stored in entries.items():
            try:
                entry = from_json(stored)
            except ValueError as field:
                where = without_passwords(f"{test!r}, {key!r}")
                raise ValueError(f'"{field}" is missing or wrong in {where}. {repair}') from None
            if version == 1 and (fixture := _FORMAT_1_SESSION_KEY.match(test)):
                entry = replace(entry, session_fixture=fixture[1])
            baselines[test][key] = entry
    return baselines


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice")
        found[key] = value
    return found


def _mapping_of_mappings(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, dict) for item in value.values())


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs from changing the file. The lock is a file that exists only meanwhile."""
    from filelock import SoftFileLock, Timeout

    path.parent.mkdir(exist_ok=True)
    lock = path.resolve().with_name(f".{path.name}.lock")
    try:
        with SoftFileLock(lock, timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise GateUsageError(f"Another run holds {lock}. If none is running, delete it.") from None


def _encoded(stored: dict[str, Any]) -> bytes:
    return f"{_text({'version': VERSION, 'baselines': stored})}\n".encode(errors="backslashreplace")


def _text(value: Any, depth: int = 0, key: str = "") -> str:
    """JSON in which a diff shows what a reviewer can read, and spends one line on the rest."""
    opens = depth < 4 or (depth == 4 and key in _BY_LINE)
    if not (opens and value and isinstance(value, dict | list)):
        return _one_line(value)
    if isinstance(value, list):
        brackets, items = "[]", list(map(_one_line, value))
    else:
        brackets = "{}"
        items = [f"{_one_line(k)}: {_text(value[k], depth + 1, k)}" for k in sorted(value)]
    start = "\n" + "  " * depth
    return f"{brackets[0]}{start}  {f',{start}  '.join(items)}{start}{brackets[1]}"


def size(entry: Entry) -> int:
    """The bytes of a file with this one entry, without its names and examples."""
    return len(_encoded({"": {"": replace(entry, examples={}).to_json()}}))


def write(path: Path, baselines: Baselines) -> None:
    """Replace the file in one step, or remove it if nothing is left."""
    stored = {
        test: {key: entry.to_json() for key, entry in entries.items()}
        for test, entries in baselines.items()
        if entries
    }
    if not stored:
        path.unlink(missing_ok=True)
        return
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(_encoded(stored))
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path.resolve())
    finally:
        partial.unlink(missing_ok=True)
