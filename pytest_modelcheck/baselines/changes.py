"""Says what differs between a baseline and the present."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pytest_modelcheck.baselines.file import Entry
from pytest_modelcheck.core.text import listing


def incomparable(old: Entry, new: Entry) -> str | None:
    """Why the scores cannot be paired, if so."""
    for field in ("metric", "scorer", "positive_class", "higher_is_better"):
        if old.get(field) != new.get(field):
            return f"{field.replace('_', ' ')} changed from {old.get(field)} to {new.get(field)}"
    for counts in (
        [e["folds"].get("count") for e in (old, new)],
        [len(e["scores"]) for e in (old, new)],
    ):
        if counts[0] != counts[1]:
            return "the fold count changed from {} to {}".format(*counts)
    return None


def _differences(old: dict[str, Any], new: dict[str, Any], absent: str) -> list[str]:
    return [
        f"{name} {old.get(name, absent)} -> {new.get(name, absent)}"
        for name in sorted({*old, *new})
        if old.get(name, absent) != new.get(name, absent)
    ]


def changes(old: Entry, new: Entry) -> Iterator[str]:
    digests = old["digests"], new["digests"]
    data = [name for name in ("X", "y", "weights") if digests[0].get(name) != digests[1].get(name)]
    if data:
        rows = (
            f"{old['rows']:,} -> {new['rows']:,}"
            if old["rows"] != new["rows"]
            else f"still {new['rows']:,}"
        )
        yield f"the data ({', '.join(data)}; {rows} rows)"
    folds = _differences(old["folds"], new["folds"], "none")
    if folds or (not data and digests[0].get("folds") != digests[1].get("folds")):
        yield f"the folds ({listing(folds) or 'other rows'})"
    if parameters := _differences(old["parameters"], new["parameters"], "(default)"):
        yield f"the parameters ({listing(parameters, 6)})"
    if versions := _differences(old["versions"], new["versions"], "none"):
        yield f"library versions ({listing(versions)})"
