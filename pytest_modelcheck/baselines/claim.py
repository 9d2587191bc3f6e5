"""A gate's hold on one entry of its test's baseline file."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace

from pytest_modelcheck.baselines import file, saved_runs
from pytest_modelcheck.baselines.entry import Entry, Origin, Record, Value, digest
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.secrets import without_passwords
from pytest_modelcheck.core.session import BaselineUse, Place, current

__tracebackhide__ = True


@dataclass(frozen=True)
class Claim[R: (Entry, Value)]:
    place: Place
    use: BaselineUse
    old: R | None
    other_cases: list[R] | None
    """The entries of the test's other parameters, if its id is only a position."""
    test_keys: Collection[str]
    """The keys of all the test's entries."""
    saved: R | None
    """Its entry in the saved run that the gate must also hold against."""

    @property
    def command(self) -> str:
        return f"pytest {shlex.quote(self.place.selector)} --modelcheck-update"

    def record(self, entry: R) -> None:
        """Have the entry written, if the test passes."""
        if entry != self.old or self.use["found_under"] != self.place.name:
            self.use["update"] = entry.to_json()

    def save(self, entry: R) -> None:
        origin = Origin(commit=current().settings.commit or "unknown", baseline=digest(self.old))
        self.use["saved"] = replace(entry, saved=origin).to_json()

    def remove(self) -> None:
        self.use["update"] = {}


def claim[R: (Entry, Value)](name: str, kind: type[R]) -> Claim[R]:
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
        remark="",
        saved=None,
        set_up=False,
    )
    current().baselines.append(use)
    stored = ((name, own.get(key)) for name, own in file.read(path).items())
    entries = {test: entry for test, entry in stored if isinstance(entry, kind)}
    if place.former_name in entries and not entries[place.former_name].checksum:
        use["found_under"] = place.former_name
    old = entries.pop(use["found_under"], None)
    in_saved_run = _saved_entries(place)
    found = in_saved_run.get(key)
    saved = found if isinstance(found, kind) else None
    test_keys = file.read(path).get(use["found_under"], {}).keys() | in_saved_run.keys()
    # Format 1 knew a fixture's parameter by its position, whatever its id.
    if not place.positional and use["found_under"] == place.name:
        return Claim(place, use, old, None, test_keys, saved)
    function = place.name.partition("[")[0]
    others = [entry for test, entry in entries.items() if test.partition("[")[0] == function]
    return Claim(place, use, old, others, test_keys, saved)


def _saved_entries(place: Place) -> dict[str, Record]:
    if (folder := current().settings.against) is None:
        return {}
    test = saved_runs.test_id(file.path_for(place.file), place.name, current().root)
    return file.read(folder / saved_runs.FILE).get(test, {})
