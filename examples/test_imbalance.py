"""With 5% positives, accuracy misleads. Gate on both classes, and resample inside the folds."""

import pytest
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from pytest_modelcheck import GateFailure, assert_beats_dummy, assert_cv_score, assert_metrics

X, y = make_classification(2000, 8, weights=[0.95], flip_y=0, class_sep=0.7, random_state=3)
BOTH_CLASSES = {"balanced_accuracy": 0.75, "recall": 0.7}


def test_accuracy_passes_a_model_that_finds_nothing():
    assert_cv_score(DummyClassifier(), X, y, at_least=0.94)  # passes, with a note
    with pytest.raises(GateFailure):
        assert_beats_dummy(DummyClassifier(), X, y)


def test_a_plain_model_misses_the_rare_class():
    with pytest.raises(GateFailure, match="recall"):
        assert_metrics(LogisticRegression(), X, y, at_least=BOTH_CLASSES)


def test_class_weights():
    assert_metrics(LogisticRegression(class_weight="balanced"), X, y, at_least=BOTH_CLASSES)


@pytest.mark.parametrize("method", ["down-sampling", "up-sampling", "SMOTE"])
def test_resampling(method):
    """In an imbalanced-learn pipeline, only the training rows of each fold are resampled."""
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    sampler = {
        "down-sampling": imblearn.under_sampling.RandomUnderSampler(),
        "up-sampling": imblearn.over_sampling.RandomOverSampler(),
        "SMOTE": imblearn.over_sampling.SMOTE(),
    }[method]
    model = imblearn.pipeline.make_pipeline(sampler, LogisticRegression())
    assert_metrics(model, X, y, at_least=BOTH_CLASSES)
