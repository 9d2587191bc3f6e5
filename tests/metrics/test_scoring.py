import numpy as np
import pytest

from pytest_modelcheck import GateFailure, GateUsageError, assert_cv_score, evaluate_predictions


def test_a_metric_without_a_direction_takes_either_limit():
    run = evaluate_predictions([0, 1, 1, 0], y_pred=[0, 1, 0, 0])
    assert assert_cv_score(run, scoring="selection_rate", at_most=0.3).value == 0.25
    with pytest.raises(GateFailure):
        assert_cv_score(run, scoring="selection_rate", at_least=0.3)
    with pytest.raises(GateUsageError, match="neither a higher nor a lower selection_rate"):
        assert_cv_score(run, scoring="selection_rate", worst_fold=0.3)


def test_a_metric_of_several_tasks_leaves_the_choice_to_the_values():
    run = evaluate_predictions([0, 1, 3, 0], y_pred=[0.5, 0.5, 0.5, 0.5])
    assert run.scores("actual_over_expected") == np.array([2.0])
    assert run.scores(run.metric("actual_over_expected")) == np.array([2.0])
