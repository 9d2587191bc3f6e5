"""Reads and writes `__modelcheck__/STEM.json`."""

from __future__ import annotations

import json
import math
import os
import re
import uuid
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from pytest_modelcheck.core.errors import GateUsageError

VERSION = 1
FOLDER = "__modelcheck__"

Entry: TypeAlias = dict[str, Any]
Baselines: TypeAlias = dict[str, dict[str, Entry]]
"""Entries by test, and then by the gate's name or metric."""

_FIELDS = {"metric": str, "higher_is_better": bool, "rows": int, "folds": dict, "digests": dict}
_FIELDS |= {"parameters": dict, "versions": dict}
_NUMBER_LIST = re.compile(r"\[\n(?:\s+[-+.\de]+,?\n)+\s*\]")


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
    if version != VERSION or not _mapping_of_mappings(data.get("baselines")):
        raise ValueError(f'it needs "version" and "baselines" at the top. {repair}')
    baselines: Baselines = data["baselines"]
    for test, entries in baselines.items():
        for key, entry in entries.items():
            if field := _fault(entry):
                raise ValueError(f'"{field}" is missing or wrong in {test!r}, {key!r}. {repair}')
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


def _number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _score_fault(part: dict[str, Any]) -> str | None:
    scores = part.get("scores")
    if not (isinstance(scores, list) and len(scores) > 1 and all(map(_number, scores))):
        return "scores"
    return None if _number(part.get("score")) else "score"


def _fault(entry: Any) -> str | None:
    if not isinstance(entry, dict):
        return "scores"
    for field, kind in _FIELDS.items():
        if not isinstance(entry.get(field), kind):
            return field
    if not _number(entry.get("refit_sd", 0)):
        return "refit_sd"
    slices = entry.get("slices", {})
    if not _mapping_of_mappings(slices) or any(map(_score_fault, slices.values())):
        return "slices"
    return _score_fault(entry)


def write(path: Path, baselines: Baselines) -> None:
    """Replace the file in one step, or remove it if nothing is left."""
    baselines = {test: entries for test, entries in baselines.items() if entries}
    if not baselines:
        path.unlink(missing_ok=True)
        return
    data = {"version": VERSION, "baselines": baselines}
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False, allow_nan=False)
    text = _NUMBER_LIST.sub(lambda found: f"[{' '.join(found[0][1:-1].split())}]", text)
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(f"{text}\n".encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path.resolve())
    finally:
        partial.unlink(missing_ok=True)
