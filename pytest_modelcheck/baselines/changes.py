"""Says what differs between a baseline and the present."""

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


def same_exam(old: Entry, new: Entry) -> bool:
    """Whether the same rows have the same y and the same folds, whatever became of X."""
    if old.exam and new.exam and old.exam.ids and new.exam.ids:
        return (old.exam.labels, old.exam.dealt) == (new.exam.labels, new.exam.dealt)
    return all(old.digests.get(name) == new.digests.get(name) for name in ("y", "folds"))


def data_change(old: Entry, new: Entry) -> str | None:
    """Such as `X, y; 2,000 -> 2,100 rows`."""
    parts = [n for n in ("X", "y", "weights") if old.digests.get(n) != new.digests.get(n)]
    rows = f"still {new.rows:,}" if old.rows == new.rows else f"{old.rows:,} -> {new.rows:,}"
    return f"{', '.join(parts)}; {rows} rows" if parts else None


def of_data(old: Entry, new: Entry) -> list[str]:
    return [f"the data ({data})"] if (data := data_change(old, new)) else []


def of_parameters(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [f"parameter {change}" for change in differences(old, new, "(default)")]


def besides_data(old: Entry, new: Entry) -> Iterator[str]:
    folds = differences(old.folds, new.folds)
    if folds or (
        not data_change(old, new) and old.digests.get("folds") != new.digests.get("folds")
    ):
        yield f"the folds ({listing(folds) or 'other rows'})"
    yield from of_parameters(old.parameters, new.parameters)
    for change in differences(old.versions, new.versions):
        yield f"library versions: {change}"
