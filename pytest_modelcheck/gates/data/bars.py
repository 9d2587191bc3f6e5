"""The chart of checks on columns."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.result import Check


def bars(title: str, unit: str, names: Sequence[str], checks: Sequence[Check]) -> list[Chart]:
    """A bar for each check, with its own limit; no chart if there are none."""
    limits = [check.limit for check in checks]
    shared = len(set(limits)) == 1
    chart = Chart(
        "bars",
        title,
        [Series(unit, [check.value for check in checks])],
        y_label=unit,
        ticks=names,
        rules=[("at most", limits[0])] if shared else [],
        limits=[] if shared else limits,
        marked=[i for i, check in enumerate(checks) if not check.holds],
    )
    return [chart] if checks else []
