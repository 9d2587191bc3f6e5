import pytest
from shop import features, models
from sklearn.model_selection import StratifiedKFold

from pytest_modelcheck import evaluate

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)


@pytest.fixture(scope="session", params=models.MODELS)
def run(request):
    model = models.MODELS[request.param]
    return evaluate(model, *features.load(), cv=FOLDS, depends_on=["shop/encoding.py"])
