"""Says what differs between a baseline and the present."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pytest_modelcheck.baselines.entry import Entry
from pytest_modelcheck.core.text import listing


def differences(old: dict[str, Any], new: dict[str, Any], absent: str = "none") -> list[str]:
    return [
        f"{name} {old.get(name, absent)} -> {new.get(name, absent)}"
        for name in sorted({*old, *new})
        if old.get(name, absent) != new.get(name, absent)
    ]


def same_rows(old: Entry, new: Entry) -> bool:
    return all(old.digests.get(name) == new.digests.get(name) for name in ("X", "y"))


def data_change(old: Entry, new: Entry) -> str | None:
    """Such as `X, y; 2,000 -> 2,100 rows`."""
    parts = [n for n in ("X", "y", "weights") if old.digests.get(n) != new.digests.get(n)]
    rows = f"still {new.rows:,}" if old.rows == new.rows else f"{old.rows:,} -> {new.rows:,}"
    return f"{', '.join(parts)}; {rows} rows" if parts else None


def changes(old: Entry, new: Entry) -> Iterator[str]:
    if data := data_change(old, new):
        yield f"the data ({data})"
    folds = differences(old.folds, new.folds)
    if folds or (not data and old.digests.get("folds") != new.digests.get("folds")):
        yield f"the folds ({listing(folds) or 'other rows'})"
    if parameters := differences(old.parameters, new.parameters, "(default)"):
        yield f"the parameters ({listing(parameters, 6)})"
    if versions := differences(old.versions, new.versions):
        yield f"library versions ({listing(versions)})"
