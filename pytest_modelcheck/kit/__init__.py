"""What a gate is written with. The built-in gates use the same kit.

A gate gets an `Evaluation` from `prepare`, states its `Check`s, and returns their `verdict`.
"""

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import Check, GateResult
from pytest_modelcheck.evaluations.evaluate import prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.inputs import Options
from pytest_modelcheck.kit.explain import fold_chart, fold_lines
from pytest_modelcheck.kit.limits import Limits, allowance, difference, read_limits, share
from pytest_modelcheck.kit.verdicts import gate, verdict
from pytest_modelcheck.metrics.scoring import Scoring

__all__ = [
    "Chart",
    "Check",
    "Evaluation",
    "GateResult",
    "GateUsageError",
    "Limits",
    "Options",
    "Scoring",
    "Series",
    "allowance",
    "difference",
    "fold_chart",
    "fold_lines",
    "gate",
    "prepare",
    "read_limits",
    "share",
    "verdict",
]
