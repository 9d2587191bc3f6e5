"""Times the gates beside their peers, and prints the tables of docs/speed.md. Needs Linux.

    python benchmarks/speed/run.py [--repeats 1] [SECTION ...]

Every figure comes from a fresh process, and is the best of the repeats.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIGHT = [
    "churn, linear",
    "churn, 30 trees",
    "ames, histogram boosting",
    "diamonds, linear",
    "diamonds, custom step, 2 trees",
    "8,000 texts",
    "100,000 x 50, linear",
]
HEAVY = ["churn, 250 trees", "ames, 200 boosted trees", "diamonds, custom step, 12 trees"]
LARGE = "1,000,000 x 50, linear"
ONE_JOB = "--modelcheck-jobs=1"


def once(case, contender, cores, *arguments, **environment):
    command = [sys.executable, HERE / "contenders.py", contender, str(cores), *arguments]
    environment = os.environ | environment | {"CASE": case}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def best(*call, repeats=None, **environment):
    runs = (once(*call, **environment) for _ in range(repeats or REPEATS))
    return min(runs, key=lambda found: found["seconds"])


def cold(case, cores, *arguments, tests="eight", **options):
    return best(case, "gates", cores, "-k", tests, "--cache-clear", *arguments, **options)


def header(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def times(slow, fast):
    ratio = slow["seconds"] / fast["seconds"]
    return f"{ratio:.{0 if ratio > 20 else 1 if ratio > 3 else 2}f}x"


def one_core():
    header(
        "Eight gates on one core",
        *("Case", "Floor", "Ours / floor", "By hand / ours", "`cross_validate` / ours"),
        *("skore / ours", "By hand / our rerun", "Fits in the rerun"),
    )
    for case in LIGHT:
        ours, warm = cold(case, 1), best(case, "gates", 1, "-k", "eight")
        bare, multi, skore = (
            best(case, peer, 1) for peer in ("floor", "multi_metric", "with_skore")
        )
        hand = best(case, "by_hand", 1, repeats=1)
        ratios = times(ours, bare), times(hand, ours), times(multi, ours), times(skore, ours)
        row(case, f"{bare['seconds']:.1f} s", *ratios, times(hand, warm), str(warm["fits"]))


def two_cores():
    columns = "One job", "One job / `auto`", "`cross_validate` / ours", "skore / ours"
    header("Eight gates on two cores, default settings", "Case", *columns)
    for case in HEAVY:
        ours, serial = cold(case, 2), cold(case, 2, ONE_JOB, repeats=1)
        peers = [best(case, peer, 2, repeats=1) for peer in ("multi_metric", "with_skore")]
        row(case, f"{serial['seconds']:.1f} s", *(times(other, ours) for other in (serial, *peers)))


def auto():
    header("`auto` against one job, on two cores", "Case", "`auto` / one job")
    for case in LIGHT:
        row(case, times(cold(case, 2), cold(case, 2, ONE_JOB)))


def large():
    columns = "Floor", "Ours / floor", "`cross_validate` / ours", "Our peak / `cross_validate`'s"
    header("Eight gates on large data, one core", "Case", *columns)
    ours = cold(LARGE, 1, repeats=1)
    bare, multi = (best(LARGE, peer, 1, repeats=1) for peer in ("floor", "multi_metric"))
    memory = f"{ours['peak'] / multi['peak']:.2f}x"
    row(LARGE, f"{bare['seconds']:.0f} s", times(ours, bare), times(multi, ours), memory)


def others():
    header("Searches, edits, intervals and start-up", "Case", "Result")
    for title, case in (("churn, trees", "churn, linear"), ("ames, ridge", "ames, linear")):
        for cores, workers in ((1, "one core"), (2, "two cores")):
            ratio = times(best(case, "grid_search", cores), cold(case, cores, tests="search"))
            row(f"12-point search, {title}, {workers}: `GridSearchCV` / ours", ratio)
    for title, case, tests in (
        ("editing one model of five", "churn, linear", "five"),
        ("refactoring a transformer", "diamonds, custom step, 2 trees", "refactored"),
    ):
        before = cold(case, 1, tests=tests, repeats=1)["fits"]
        after = once(case, "gates", 1, "-k", tests, EDITED="1")["fits"]
        row(f"Fits after {title}", f"{after} of {before}")
    intervals()
    row("Start-up added to a run with no gate", f"{start_up() * 1000:.0f} ms")


def intervals():
    import numpy as np
    from sklearn import metrics

    from pytest_modelcheck import assert_cv_score, evaluate_predictions

    rng = np.random.default_rng(0)
    truth = rng.random(100_000) < 0.3
    score = truth + rng.normal(size=len(truth))
    evaluation = evaluate_predictions(truth, y_pred=score > 0.5, y_score=score)
    for name in ("roc_auc", "average_precision", "f1", "accuracy"):
        began = time.perf_counter()
        method = assert_cv_score(evaluation, at_least=0.1, scoring=name, confidence=0.95).details[
            "method"
        ]
        ours = time.perf_counter() - began
        response = score > 0.5 if name in ("f1", "accuracy") else score
        began = time.perf_counter()
        for _ in range(1000):
            rows = rng.integers(len(truth), size=len(truth))
            getattr(metrics, f"{name}_score")(truth[rows], response[rows])
        ratio = (time.perf_counter() - began) / ours
        row(f"Bound on {name}, 100,000 rows ({method}): 1,000-draw loop / ours", f"{ratio:,.0f}x")


def start_up():
    Path("test_plain.py").write_text("def test_plain():\n    pass\n")
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def seconds(*flags):
        began = time.perf_counter()
        command = [sys.executable, "-m", "pytest", "test_plain.py", *flags]
        subprocess.run(command, env=environment, capture_output=True, check=True)
        return time.perf_counter() - began

    return statistics.median(seconds("-p", "modelcheck") - seconds() for _ in range(31))


def every_gate():
    subprocess.run([sys.executable, HERE / "every_gate.py"], check=True)


SECTIONS = {f.__name__: f for f in (one_core, two_cores, auto, large, others, every_gate)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    REPEATS = options.repeats
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.chdir(folder := tempfile.mkdtemp())
    try:
        for section in options.sections:
            SECTIONS[section]()
    finally:
        shutil.rmtree(folder)
