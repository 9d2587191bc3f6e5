"""A curve over eight tree counts, in both ways."""

from shop import features, models
from sklearn.model_selection import StratifiedKFold, validation_curve

FOREST = models.MODELS["forest"]
CURVE = {
    "param_name": "randomforestclassifier__n_estimators",
    "param_range": [FOREST[-1].n_estimators * eighths // 8 for eighths in range(1, 9)],
    "scoring": "roc_auc",
    "cv": StratifiedKFold(10, shuffle=True, random_state=0),
}


def test_by_hand():
    held_out = validation_curve(FOREST, *features.load(), **CURVE, n_jobs=-1)[1].mean(axis=1)
    assert held_out.max() - held_out[-1] <= 0.02


def test_gate():
    from pytest_modelcheck import assert_validation_curve

    assert_validation_curve(FOREST, *features.load(), **CURVE, tolerance=0.02)
