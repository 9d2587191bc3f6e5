"""The JSON report."""

import json

from pytest_modelcheck.core.run import Run
from pytest_modelcheck.reports.cells import cautions, spread, warnings

VERSION = 1


def render(run: Run) -> str:
    gates = []
    for result in run.results:
        gate = result.to_json() | {"spread": spread(result)}
        del gate["charts"], gate["sketch"], gate["parts"], gate["history"]
        gates.append(gate)
    report = {
        "version": VERSION,
        "warnings": [*warnings(run), *cautions(run)],
        "gates": gates,
        "run_failed": run.failed,
        "failed_tests": list(run.failed_tests),
        "errors": dict(run.errors),
        "skipped_tests": dict(run.skipped),
        "fits": {name: run.fits.get(name, 0) for name in ("run", "reused", "disk")},
        "inferences": {name: run.fits.get(f"inferences_{name}", 0) for name in ("run", "reused")},
        "remarks": [*run.alerts, *run.remarks],
        "baselines": list(run.baselines),
        "seed": run.seed,
        "versions": dict(run.versions),
    }
    return json.dumps(report, indent=2, allow_nan=False) + "\n"
