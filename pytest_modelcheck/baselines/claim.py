"""A gate's hold on one entry of its test's baseline file."""

from __future__ import annotations

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.entry import Entry, Value
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check
from pytest_modelcheck.core.secrets import without_passwords
from pytest_modelcheck.core.session import BaselineUse, Place, current
from pytest_modelcheck.core.text import number

__tracebackhide__ = True

ACCEPT = "To accept the change, run this and commit the baseline:"
"""The line before the command, in a failure."""

R = TypeVar("R", Entry, Value)


@dataclass(frozen=True)
class Claim(Generic[R]):
    place: Place
    use: BaselineUse
    old: R | None
    neighbours: list[R] | None
    """The entries of the test's other parameters, if its id is only a position."""
    beside: Collection[str]
    """The keys of all the test's entries."""

    @property
    def command(self) -> str:
        return f"pytest {shlex.quote(self.place.selector)} --modelcheck-update"

    def how_to_record(self, label: str, score: float) -> list[str]:
        path = f"{file.FOLDER}/{self.place.file.stem}.json"
        return [f"{label} is {number(score)} now. Record it, and commit {path}:", self.command]

    def record(self, entry: R) -> None:
        """Have the entry written, if the test passes."""
        if entry != self.old or self.use["found_under"] != self.place.name:
            self.use["update"] = entry.to_json()


def claim(name: str, kind: type[R]) -> Claim[R]:
    if (place := current().place) is None:
        raise GateUsageError("This gate keeps its baseline beside a test: use pytest.")
    key, path = without_passwords(name), file.path_for(place.file)
    if key in place.keys:
        raise GateUsageError(
            f"Two gates in {place.name} would share the baseline {key!r}. Give each its own name=."
        )
    place.keys.add(key)
    use = BaselineUse(
        path=str(path),
        test=place.name,
        key=key,
        found_under=place.name,
        shared=place.shared,
        update=None,
    )
    current().baselines.append(use)
    stored = ((test, found.get(key)) for test, found in file.read(path).items())
    entries = {test: entry for test, entry in stored if isinstance(entry, kind)}
    if place.former_name in entries and not entries[place.former_name].checksum:
        use["found_under"] = place.former_name
    old = entries.pop(use["found_under"], None)
    beside = file.read(path).get(use["found_under"], {}).keys()
    # Format 1 knew a fixture's parameter by its position, whatever its id.
    if not place.positional and use["found_under"] == place.name:
        return Claim(place, use, old, None, beside)
    function = place.name.partition("[")[0]
    others = [entry for test, entry in entries.items() if test.partition("[")[0] == function]
    return Claim(place, use, old, others, beside)


def baselines_found(found: int) -> Check:
    """The check of a gate that has nothing to compare with, or has just accepted a change."""
    return Check("number of comparable baselines", found, ">=", 1, measured=found > 0)
