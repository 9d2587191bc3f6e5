"""The rival: one `cross_validate` on all cores for each model, in a session fixture."""

import pytest
from shop import features, models
from sklearn.model_selection import StratifiedKFold, cross_validate

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)
LIMITS = {"roc_auc": 0.7, "accuracy": 0.6}


@pytest.fixture(scope="session", params=models.MODELS)
def run(request):
    X, y = features.load()
    model = models.MODELS[request.param]
    return cross_validate(
        model, X, y, cv=FOLDS, scoring=list(LIMITS), return_train_score=True, n_jobs=-1
    )


@pytest.mark.parametrize("scoring", LIMITS)
def test_score(run, scoring):
    assert run[f"test_{scoring}"].mean() >= LIMITS[scoring]


def test_overfitting(run):
    assert run["train_roc_auc"].mean() - run["test_roc_auc"].mean() <= 0.2
