"""Quality gates for machine-learning models, as pytest assertions.

Names load on first use, so that a run with no gate imports no numerical library.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

__all__ = [
    "Evaluation",
    "GateFailure",
    "GateResult",
    "GateUsageError",
    "Split",
    "StableFolds",
    "assert_auc_at_least",
    "assert_balanced_classes",
    "assert_beats_dummy",
    "assert_better_than",
    "assert_calibrated",
    "assert_confusion",
    "assert_cv_score",
    "assert_deployable",
    "assert_invariant",
    "assert_learning_curve",
    "assert_metrics",
    "assert_monotonic",
    "assert_nested_cv_score",
    "assert_no_drift",
    "assert_no_leakage",
    "assert_no_overfit_gap",
    "assert_no_regression",
    "assert_not_worse_than",
    "assert_search_score",
    "assert_seed_stable",
    "assert_slices",
    "assert_validation_curve",
    "assert_value",
    "evaluate",
    "evaluate_predictions",
]

_HOMES = {
    "Evaluation": "engine.evaluation",
    "GateFailure": "core.errors",
    "GateResult": "core.result",
    "GateUsageError": "core.errors",
    "Split": "engine.splits",
    "StableFolds": "engine.stable_folds",
    "assert_auc_at_least": "gates.score",
    "assert_balanced_classes": "gates.balance",
    "assert_beats_dummy": "gates.comparison",
    "assert_better_than": "gates.comparison",
    "assert_calibrated": "gates.calibration",
    "assert_confusion": "gates.confusion",
    "assert_cv_score": "gates.score",
    "assert_deployable": "gates.deployable",
    "assert_invariant": "gates.behaviour",
    "assert_learning_curve": "gates.learning_curve",
    "assert_metrics": "gates.metrics",
    "assert_monotonic": "gates.behaviour",
    "assert_nested_cv_score": "gates.search",
    "assert_no_drift": "gates.drift",
    "assert_no_leakage": "gates.leakage",
    "assert_no_overfit_gap": "gates.overfit",
    "assert_no_regression": "gates.regression",
    "assert_not_worse_than": "gates.comparison",
    "assert_search_score": "gates.search",
    "assert_seed_stable": "gates.seeds",
    "assert_slices": "gates.slices",
    "assert_validation_curve": "gates.validation_curve",
    "assert_value": "gates.score",
    "evaluate": "engine.evaluate",
    "evaluate_predictions": "engine.predictions",
}

if TYPE_CHECKING:
    from pytest_modelcheck.core.errors import GateFailure, GateUsageError
    from pytest_modelcheck.core.result import GateResult
    from pytest_modelcheck.engine.evaluate import evaluate
    from pytest_modelcheck.engine.evaluation import Evaluation
    from pytest_modelcheck.engine.predictions import evaluate_predictions
    from pytest_modelcheck.engine.splits import Split
    from pytest_modelcheck.engine.stable_folds import StableFolds
    from pytest_modelcheck.gates.balance import assert_balanced_classes
    from pytest_modelcheck.gates.behaviour import assert_invariant, assert_monotonic
    from pytest_modelcheck.gates.calibration import assert_calibrated
    from pytest_modelcheck.gates.comparison import (
        assert_beats_dummy,
        assert_better_than,
        assert_not_worse_than,
    )
    from pytest_modelcheck.gates.confusion import assert_confusion
    from pytest_modelcheck.gates.deployable import assert_deployable
    from pytest_modelcheck.gates.drift import assert_no_drift
    from pytest_modelcheck.gates.leakage import assert_no_leakage
    from pytest_modelcheck.gates.learning_curve import assert_learning_curve
    from pytest_modelcheck.gates.metrics import assert_metrics
    from pytest_modelcheck.gates.overfit import assert_no_overfit_gap
    from pytest_modelcheck.gates.regression import assert_no_regression
    from pytest_modelcheck.gates.score import assert_auc_at_least, assert_cv_score, assert_value
    from pytest_modelcheck.gates.search import assert_nested_cv_score, assert_search_score
    from pytest_modelcheck.gates.seeds import assert_seed_stable
    from pytest_modelcheck.gates.slices import assert_slices
    from pytest_modelcheck.gates.validation_curve import assert_validation_curve
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
