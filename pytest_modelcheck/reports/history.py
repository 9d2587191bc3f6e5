"""Each baseline's score over its past commits, read from git."""

import io
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_modelcheck.core.git import git
from pytest_modelcheck.core.result import Recorded

_MOST_COMMITS = 50
_MOST_SCORES = 12


class History:
    """The last versions of one baseline file. Without git or a repository, there are none."""

    def __init__(self, path: Path) -> None:
        self._versions = list(_versions(path.resolve()))[::-1]

    def of(self, tests: Sequence[str], key: str, metric: str) -> tuple[Recorded, ...]:
        """The commits that changed an entry's score or exam, oldest first, if there are several.

        `tests` are the names under which the entry may stand.
        """
        found: list[Recorded] = []
        last: dict[str, Any] = {}
        for commit, date, baselines in self._versions:
            entries = (_within(baselines, test, key) for test in tests)
            entry = next(filter(None, entries), {})
            score = entry.get("score")
            if entry.get("metric", metric) != metric:
                found.clear()  # scores of another metric are no part of this trend
            elif _is_number(score):
                before, last = last if found else {}, _exam(entry)
                changed = ", ".join(k for k in before if before[k] != last.get(k, before[k]))
                if changed or not (found and found[-1].score == score):
                    found.append(Recorded(commit, date, entry["score"], changed))
        return tuple(found[-_MOST_SCORES:]) if len(found) > 1 else ()


def _exam(entry: dict[str, Any]) -> dict[str, Any]:
    """The choices that make scores incomparable when they change, as far as the entry has them."""
    folds, exam = _within(entry, "folds"), _within(entry, "exam")
    if not folds:  # a number of the user's own
        return {"direction": entry["better"]} if "better" in entry else {}
    found: dict[str, Any] = {
        "positive class": entry.get("positive_class"),
        "scorer": entry.get("scorer"),
        "direction": entry.get("higher_is_better"),
        "folds": (folds.get("scheme"), folds.get("count"), folds.get("seed") is None),
    }
    if exam:
        found["groups"] = bool(exam.get("groups"))
        found["time order"] = bool(exam.get("time_ordered"))
        found["periods"] = exam.get("spans") or ""
        found["weights"] = bool(exam.get("weighted"))
    return found


def _versions(path: Path) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Newest first: the commit, its date and the entries. A version that is no JSON is left out."""
    options = f"-{_MOST_COMMITS}", "--first-parent", "--no-follow", "--no-show-signature"
    log = git(path.parent, "log", *options, "--encoding=UTF-8", "--format=%H %cs", "--", path.name)
    commits = [line.split() for line in log.decode().splitlines()]
    names = "".join(f"{commit}:./{path.name}\n" for commit, _ in commits)
    stream = io.BytesIO(git(path.parent, "cat-file", "--batch", given=names) if commits else b"")
    for commit, date in commits:
        if not (
            size := b"".join(stream.readline().split()[-1:])
        ).isdigit():  # the commit deleted the file
            continue
        content = stream.read(int(size) + 1)
        with suppress(ValueError, RecursionError):
            yield commit[:7], date, _within(json.loads(content), "baselines")


def _within(data: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < math.inf
