import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pytest_modelcheck import evaluate_predictions


@pytest.mark.parametrize(("suffix", "average"), [("", "macro"), ("_weighted", "weighted")])
def test_one_against_one_with_ties_is_that_of_scikit_learn(suffix, average):
    rng = np.random.default_rng(0)
    y = rng.choice(4, 300, p=[0.1, 0.2, 0.3, 0.4])
    votes = (rng.multinomial(6, [0.25] * 4, 300) + np.eye(4)[y] * (1 + y[:, None] % 2 * 9)).clip(
        max=8
    )
    scores = votes / votes.sum(axis=1, keepdims=True)
    expected = roc_auc_score(y, scores, multi_class="ovo", average=average)
    found = evaluate_predictions(y, y_score=scores).scores(f"roc_auc_ovo{suffix}")
    assert found == pytest.approx([expected], abs=1e-12)
