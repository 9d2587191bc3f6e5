"""How often the default gates fail on healthy public tables, and how often they catch a fault.

    python benchmarks/error_rates/run.py
    python benchmarks/error_rates/run.py --half tuning --only drift,leakage --sizes 500,3000

Tune rules on the tuning half, and publish the figures of the held-out half.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import blame
import changes
import pandas as pd
import refreshes
import regression
import report
import rivals
from checks import CHECKS
from joblib import Parallel, delayed
from samples import Sample
from tables import HALVES, MOVING
from threadpoolctl import threadpool_limits
from verdicts import Project

HARMFUL = changes.DAMAGE | changes.PLANTED
# The changes that each part makes, and the keywords that it gives to the gates.
COMPARISONS = {
    "harmless": (changes.HARMLESS, {}),
    "drops": (HARMFUL, {}),
    "holdout": (changes.HARMLESS | changes.DAMAGE, {"cv": 0.2}),
}
PARTS = [*COMPARISONS, *CHECKS, "blame", "refreshes"]


def run_part(part, whole, arguments, project, questions):
    def worlds(count, options):
        sizes = [rows for rows in arguments.sizes if rows <= len(whole)]
        return [changes.World(whole, rows, n, options) for rows in sizes for n in range(count)]

    if part == "refreshes":
        return refreshes.trials(project, whole, arguments.trials)
    if whole.table in MOVING:
        return []

    if part in COMPARISONS:
        chosen, options = COMPARISONS[part]
        if options and whole.table.time:  # a random holdout would train on the future
            return []
        return regression.trials(project, worlds(arguments.trials, options), chosen)

    if part == "blame":
        return blame.trials(project, worlds(arguments.trials, {}))

    check, repeats = CHECKS[part]

    def trials():
        for world in worlds(repeats * arguments.trials, {}):
            for found in check(world):
                question = found.pop("question", None)
                if question and questions and world.trial < arguments.trials:  # rivals are slow
                    found["question"] = rivals.save(questions, part, *question)
                yield found | {"rows": world.rows, "trial": world.trial}

    return project.run(trials())


def run_table(table, arguments, scratch, questions):
    """The table's trials, and the CPU seconds of each part."""
    whole, found, seconds = Sample.whole(table), [], {}
    cache = (arguments.cache or scratch / "cache").resolve()
    for part in arguments.only:
        start, project = time.process_time(), Project(Path(tempfile.mkdtemp(dir=scratch)), cache)
        facts = {"part": part, "table": table.source, "kind": table.kind, "layout": table.layout}
        with threadpool_limits(1):
            found += [facts | row for row in run_part(part, whole, arguments, project, questions)]
        seconds[part] = time.process_time() - start
    print(f"{table.source}: {sum(seconds.values()):.0f} s", file=sys.stderr)
    return found, seconds


def parse():
    def listed(read):
        return lambda text: [read(word) for word in text.split(",")]

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--half", choices=HALVES, default="held-out", help="default: held-out")
    add("--only", type=listed(str), default=PARTS, metavar="PARTS", help=", ".join(PARTS))
    add(
        "--tables", type=listed(str), default=[""], help="those whose name or kind has one of these"
    )
    add("--sizes", type=listed(int), default=[500, 3000, 30_000], help="default: 500,3000,30000")
    add("--trials", type=int, default=3, help="samples of each table at each size; default: 3")
    add("--jobs", type=int, default=1, help="tables to work on at once; default: 1")
    add("--cache", type=Path, metavar="DIR", help="keep the fits here for the next run")
    add("--details", type=Path, metavar="CSV", help="write each trial here")
    add("--rival-python", action="append", metavar="PYTHON", help="has Evidently or deepchecks")
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(PARTS):
        parser.error(f"--only takes {', '.join(PARTS)}; not {', '.join(unknown)}")
    return arguments


def main():
    arguments = parse()
    # Other plugins would take most of a short run.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    tables = [
        table
        for table in HALVES[arguments.half]
        if any(word in table.source or word == table.kind for word in arguments.tables)
    ]
    pythons = arguments.rival_python or ([sys.executable] if rivals.installed() else [])
    with tempfile.TemporaryDirectory() as scratch:
        questions = Path(tempfile.mkdtemp(dir=scratch)) if pythons else None
        results = Parallel(arguments.jobs)(
            delayed(run_table)(table, arguments, Path(scratch), questions) for table in tables
        )
        trials = pd.DataFrame([row for found, _ in results for row in found])
        if trials.empty:
            sys.exit("No table of this half has a trial of those parts and sizes.")
        if "question" in trials:
            for python in pythons:
                trials = trials.join(rivals.ask(python, questions), on="question")
            del trials["question"]
    if arguments.details:
        trials.to_csv(arguments.details, index=False)
    print(f"# Error rates on {trials.table.nunique()} tables of the {arguments.half} half\n")
    print(*report.sections(trials), sep="\n\n")
    seconds = pd.DataFrame([seconds for _, seconds in results]).sum()
    print("\nCPU seconds:", ", ".join(f"{part} {spent:.0f}" for part, spent in seconds.items()))


if __name__ == "__main__":
    main()
