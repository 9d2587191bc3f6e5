"""Applies each change to a warm project, and compares the result with a run that reuses nothing.

    python benchmarks/reuse_safety/run.py [--every N]

Each run is a fork of this process, so it needs Linux or macOS. It exits with 1 on any difference
outside the known blind spot, which has a row of its own.
"""

import argparse
import importlib
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from changes import BLIND_SPOT, CHANGES
from sklearn.linear_model import Ridge

from pytest_modelcheck import GateFailure, assert_cv_score, evaluate
from pytest_modelcheck.core.session import Session, Settings, activate
from pytest_modelcheck.reuse import trial

FOLDS = 4
HARMLESS = "# A comment\ndef unrelated(): pass\n"
X = np.column_stack([np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) == 7])
y = X[:, :3] @ [1, 2, 3] + np.random.default_rng(1).normal(size=60)


def judge(folder, cached, before, pipe):
    """One run of the project. Its gate fails if the score has moved at all, either way."""
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    trial.CHEAP_SECONDS = 0 if cached else np.inf
    importlib.import_module("setup")
    model = importlib.import_module("model").model
    store = Path("cache").absolute() if cached else None
    with activate(Session(Settings(jobs=1), cache_dir=lambda: store)) as session:
        evaluation = evaluate(model, X, y, cv=FOLDS, task="regression")
        scores = evaluation.scores("r2")
        usual = scores.mean() if before is None else np.mean(before["scores"])
        try:
            limits = {"at_least": usual - 1e-12, "at_most": usual + 1e-12}
            passed = assert_cv_score(evaluation, scoring="r2", **limits).passed
        except GateFailure:
            passed = False
    remarks = " ".join(session.remarks)
    pipe.send({"scores": scores.tolist(), "passed": passed, "remarks": remarks})


def run(folder, *, cached=True, before=None):
    forks = multiprocessing.get_context("fork")
    ours, theirs = forks.Pipe()
    child = forks.Process(target=judge, args=(folder, cached, before, theirs))
    child.start()
    theirs.close()
    found = ours.recv()
    child.join()
    return found


def write(folder, files, preface=""):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text if "site-packages" in name else preface + text)


def try_out(change):
    with tempfile.TemporaryDirectory() as root:
        return compare(change, Path(root).resolve() / "first", Path(root).resolve() / "second")


def compare(change, first, second):
    (first / "cache").mkdir(parents=True)
    write(first, change.files(1.0))
    cold = run(first)
    # A change is only a test of reuse if the project is reused without it.
    shutil.move(first, second)
    write(second, change.files(1.0), HARMLESS)
    warm = run(second, before=cold)
    write(second, change.files(2.5), HARMLESS)
    cached, plain = run(second, before=cold), run(second, cached=False, before=cold)
    return Counter(
        {
            "changes": 1,
            "reused before": "was reused" in warm["remarks"],
            "move the score": plain["scores"] != cold["scores"],
            "left to a witness": "gave other results" in cached["remarks"],
            "scores differ": cached["scores"] != plain["scores"]
            or warm["scores"] != cold["scores"],
            "verdicts differ": cached["passed"] != plain["passed"] or not warm["passed"],
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="try only every Nth change")
    every = parser.parse_args().every
    assert_cv_score(evaluate(Ridge(), X, y), at_least=0)  # so that no fork has to import anything
    totals = defaultdict(Counter)
    for change in [c for c in CHANGES[::every] if c not in BLIND_SPOT]:
        found = try_out(change)
        totals[change.kind].update(found)
        if found["scores differ"] or found["verdicts differ"]:
            print(f"DIFFERS: {change}", flush=True)
        elif not found["reused before"]:
            print(f"Never reused: {change}", flush=True)
    totals["all"] = overall = sum(totals.values(), Counter())
    if every == 1:
        totals["the blind spot, ten times"] = sum(map(try_out, BLIND_SPOT * 10), Counter())
    print("| Change |", " | ".join(found), "|\n|---|" + "--:|" * len(found))
    for kind, counts in totals.items():
        print(f"| {kind} |", " | ".join(str(int(counts[name])) for name in found), "|")
    return bool(overall["scores differ"] or overall["verdicts differ"])


if __name__ == "__main__":
    sys.exit(main())
