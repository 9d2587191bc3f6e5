"""How often `assert_no_regression` cries wolf, and how often it catches a real drop.

    python benchmarks/regression/simulate.py [--trials 300] [SCHEME ...]

Every verdict comes from a real pytest run against a recorded baseline.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
import worlds

HERE = Path(__file__).resolve().parent
SCHEMES = ("plain", "grouped", "time series", "held-out set")
HARMLESS = ("new seed", "negligible parameter", "5% more rows", "reordered rows", "fresh sample")
DROPS = ((5000, 2), (5000, 5), (500, 10))
SIZES = (500, 1000, 2000, 500, 5000)


class Project:
    """A folder with baselines for some trials."""

    def __init__(self, folder, scheme, trials, explicit_seed=False):
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.plan = {"scheme": scheme, "trials": trials, "explicit seed": explicit_seed}
        shutil.copy(HERE / "worlds.py", self.folder)
        shutil.copy(HERE / "trials.py", self.folder / "test_trials.py")
        self.run("none", "--modelcheck-update")

    def run(self, change, *flags, **plan):
        """Whether each trial failed, and by how much its score fell."""
        flags += ("--modelcheck-seed=1",) * (change == "new seed")
        options = ["--tb=no", "--modelcheck-no-cache", "--modelcheck-jobs=1"]
        subprocess.run(
            [sys.executable, "-m", "pytest", *options, "--modelcheck-json=out.json", *flags],
            cwd=self.folder,
            env=os.environ
            | {"PLAN": json.dumps(self.plan | plan | {"change": change}), "OMP_NUM_THREADS": "1"},
            capture_output=True,
            check=change == "none" and "--modelcheck-update" in flags,
        )
        gates = json.loads((self.folder / "out.json").read_text())["gates"]
        assert len(gates) == len(self.plan["trials"])
        assert all(gate["outcome"] != "error" for gate in gates)
        return [
            (gate["outcome"] == "failed", (gate["details"]["baseline"] or 0) - gate["value"])
            for gate in gates
        ]


def row(label, outcomes):
    failed, drops = np.array(outcomes).T
    rates = (f"{rate.mean():.1%}" for rate in (failed, drops > 0.01, drops > 0.02))
    cells = label, f"{len(failed):,}", f"{100 * drops.mean():.1f}", *rates
    print(f"| {' | '.join(cells)} |", flush=True)


def plan(count, models, sizes):
    return list(zip(range(count), cycle(models), cycle(sizes), strict=False))


def simulate(folder, scheme, count):
    print(f"\n{scheme}\n\n| Change | Trials | Mean drop | This rule | Fixed 0.01 | Fixed 0.02 |")
    print("|---|--:|--:|--:|--:|--:|")
    project = Project(folder, scheme, plan(count, worlds.MODELS, SIZES))
    row("unchanged rerun", project.run("none"))
    harmless = []
    for change in HARMLESS:
        if (scheme, change) != ("time series", "reordered rows"):
            harmless += (outcomes := project.run(change))
            row(change, outcomes)
    seeded = Project(folder, scheme, plan(count, ["forest", "random tree"], SIZES), True)
    harmless += (outcomes := seeded.run("explicit random_state"))
    row("explicit random_state", outcomes)
    row("**all harmless**", harmless)
    models, projects = ["logistic", "tree", "forest"], {}
    for rows, points in DROPS:
        if rows not in projects:
            projects[rows] = Project(folder, scheme, plan(count // 2, models, [rows]))
        blur = {model: worlds.blur_for(model, rows, points) for model in models}
        row(f"{points}-point drop, {rows:,} rows", projects[rows].run("blur", blur=blur))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemes", nargs="*", default=SCHEMES, metavar="SCHEME")
    parser.add_argument("--trials", type=int, default=300)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for scheme in arguments.schemes:
            simulate(folder, scheme, arguments.trials)
