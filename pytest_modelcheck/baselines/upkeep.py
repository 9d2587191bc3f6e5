"""Applies a run's updates to one baseline file, and finds the entries that nothing uses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.file import Entry
from pytest_modelcheck.core.text import apart, number


def maintain(
    path: Path,
    shown: str,
    updates: Mapping[tuple[str, str], Entry],
    is_unused: Callable[[str, str], bool],
    *,
    prune: bool,
) -> list[str]:
    """Returns a line for each change and each unused entry. `shown` is the path for those lines."""
    before = file.read(path)
    after = {test: dict(entries) for test, entries in before.items()}
    lines = []
    for (test, key), entry in sorted(updates.items()):
        old = after.setdefault(test, {}).get(key)
        after[test][key] = entry
        if old is None:
            lines.append(f"recorded {test} {key}: new → {number(entry['score'])}")
        elif old != entry:
            lines.append(
                "recorded {} {}: {} → {}".format(test, key, *apart(old["score"], entry["score"]))
            )
    for test, key in [(test, key) for test, entries in before.items() for key in entries]:
        if is_unused(test, key):
            if prune:
                del after[test][key]
            advice = "" if prune else " (--modelcheck-prune deletes it)"
            lines.append(f"{'pruned' if prune else 'unused'} {test} {key}{advice}")
    if after != before:
        file.write(path, after)
    return [f"modelcheck baseline {shown}", *(f"  {line}" for line in lines)] if lines else []
