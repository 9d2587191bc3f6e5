"""Evidently's and deepchecks' defaults, on the very tables that our gates judged.

They need other versions of the libraries, so they run this file as a script, in their own Python.
"""

import importlib.util
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pandas as pd

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY": "1"}


def evidently(check, reference, current, target):
    """Any column that `DataDriftPreset` finds drifted. It has no check for leakage."""
    from evidently import Report
    from evidently.metrics import DriftedColumnsCount

    if check != "drift":
        return None
    run = Report([DriftedColumnsCount()]).run(current_data=current, reference_data=reference)
    return run.dict()["metrics"][0]["value"]["count"] > 0


def deepchecks(check, reference, current, target):
    """The checks of its built-in suites that look for these faults, at their default limits."""
    from deepchecks.tabular import Dataset, checks

    categories = list(reference.select_dtypes(exclude="number"))
    label = {"label": "target", "label_type": target} if target else {}
    pair = [Dataset(frame, cat_features=categories, **label) for frame in (reference, current)]
    if check == "drift":
        runs = [
            (checks.FeatureDrift().add_condition_drift_score_less_than(), pair),
            (checks.MultivariateDrift().add_condition_overall_drift_value_less_than(), pair),
        ]
    else:
        runs = [
            (checks.FeatureLabelCorrelation().add_condition_feature_pps_less_than(), pair[:1]),
            (checks.TrainTestSamplesMix().add_condition_duplicates_ratio_less_or_equal(), pair),
        ]
    return not all(one.run(*data, with_display=False).passed_conditions() for one, data in runs)


RIVALS = {"evidently": evidently, "deepchecks": deepchecks}


def installed():
    return [name for name in RIVALS if importlib.util.find_spec(name)]


def save(folder, check, reference, current, target=None):
    """Write one question for the rivals, and return its name."""
    frames = [frame.to_dict("list") for frame in (reference, current)]
    path = folder / uuid.uuid4().hex
    path.write_text(json.dumps([check, frames, target]))
    return path.name


def ask(python, folder):
    """A column for each rival in that Python: whether it fails each question."""
    answers = folder.with_suffix(".json")
    subprocess.run(
        [python, "-Wignore", __file__, folder, answers],
        env=os.environ | NO_TELEMETRY | {"OMP_NUM_THREADS": "1"},
        stdout=sys.stderr,
        check=True,
    )
    return pd.DataFrame(json.loads(answers.read_text()), dtype=float)


if __name__ == "__main__":
    found = {name: {} for name in installed()}
    for path in Path(sys.argv[1]).iterdir():
        check, frames, target = json.loads(path.read_text())
        for name, verdicts in found.items():
            verdicts[path.name] = RIVALS[name](check, *map(pd.DataFrame, frames), target)
    Path(sys.argv[2]).write_text(json.dumps(found, default=bool))
