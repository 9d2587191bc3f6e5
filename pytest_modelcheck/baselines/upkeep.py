"""Applies a run's updates to one baseline file, and finds the entries that nothing uses."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.entry import Entry, Record, from_json
from pytest_modelcheck.core.session import BaselineUse
from pytest_modelcheck.core.text import apart, number


def maintain(
    path: Path,
    updates: Sequence[BaselineUse],
    is_unused: Callable[[str, str, Record], bool],
    *,
    prune: bool,
    orphans: Sequence[tuple[str, Record]] = (),
) -> list[str]:
    """Returns a line for each change and each unused entry.

    `orphans` are the entries of any file that no gate asks for any more, with their names.
    """
    before = file.read(path)
    after, lines = _revised(before, updates, is_unused, prune, orphans)
    if after != before:
        with file.locked(path):  # and read again, since another run may have written meanwhile
            after, lines = _revised(file.read(path), updates, is_unused, prune, orphans)
            file.write(path, after)
    return lines


def _revised(
    before: file.Baselines,
    updates: Sequence[BaselineUse],
    is_unused: Callable[[str, str, Record], bool],
    prune: bool,
    orphans: Sequence[tuple[str, Record]],
) -> tuple[file.Baselines, list[str]]:
    after = {test: dict(entries) for test, entries in before.items()}
    lines = []
    for use in updates:
        after.get(use["found_under"], {}).pop(use["key"], None)
    for use in sorted(updates, key=lambda use: (use["test"], use["key"])):
        test, key = use["test"], use["key"]
        if not use["update"]:
            lines.append(f"removed {test} {key}")
            continue
        after.setdefault(test, {})[key] = entry = from_json(use["update"])
        old = before.get(use["found_under"], {}).get(key)
        scores = apart(old.score, entry.score) if old else ("new", number(entry.score))
        lines.append("recorded {} {}: {} → {}{}".format(test, key, *scores, use["remark"]))
        if not old:
            lines += _predecessors(entry, orphans)
    for test, entries in before.items():
        for key in [key for key, entry in entries.items() if is_unused(test, key, entry)]:
            if prune:
                del after[test][key]
            advice = "" if prune else " (--modelcheck-prune deletes it)"
            lines.append(f"{'pruned' if prune else 'unused'} {test} {key}{advice}")
    return after, lines


def _predecessors(new: Record, orphans: Sequence[tuple[str, Record]]) -> Iterator[str]:
    """A renamed test starts afresh, which would otherwise hide a drop."""
    for name, old in orphans:
        exams = [(e.metric, e.digests.get("y")) for e in (old, new) if isinstance(e, Entry)]
        if len(exams) == 2 and exams[0] == exams[1]:
            before, now = apart(old.score, new.score)
            yield f"  the unused {name} has {before} on the same data, against {now} now"
