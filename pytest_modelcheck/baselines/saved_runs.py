"""The folder of a saved run: one baseline file with the entries of every test file."""

import os
from collections.abc import Iterable
from pathlib import Path

from pytest_modelcheck.baselines import file
from pytest_modelcheck.baselines.entry import from_json
from pytest_modelcheck.core.session import BaselineUse
from pytest_modelcheck.core.text import count

FILE = "saved-run.json"


def test_id(baseline: Path, test: str, root: Path | None) -> str:
    """The same in every checkout."""
    source = baseline.parent.with_name(baseline.stem)
    return f"{Path(os.path.relpath(source, root)).as_posix()}::{test}"


def start(folder: Path) -> None:
    """Earlier entries go now, so that a run which breaks off leaves none of them behind."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / FILE).unlink(missing_ok=True)
    ignore = folder / ".gitignore"
    # In a folder that holds other files, only ours may be hidden from git.
    if not any(folder.iterdir()):
        ignore.write_text("*\n")
    elif not (ignore.exists() and {b"*", FILE.encode()} & {*ignore.read_bytes().splitlines()}):
        with ignore.open("a") as stream:
            stream.write(f"\n{FILE}\n")


def write(folder: Path, uses: Iterable[BaselineUse], root: Path) -> str:
    """Returns a line that says what was saved."""
    entries: file.Baselines = {}
    for use in uses:
        if use["saved"]:
            test = test_id(Path(use["path"]), use["test"], root)
            entries.setdefault(test, {})[use["key"]] = from_json(use["saved"])
    file.write(folder / FILE, entries)
    saved = count(sum(map(len, entries.values())), "entry", "entries")
    return f"modelcheck saved {saved} in {folder}"
