"""The serving path must say what the trained pipeline says, and so must its ONNX export.

The broken variant serves a blank as zero, where training filled in the median.
"""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_modelcheck import assert_same_predictions

X, y = load_breast_cancer(return_X_y=True)
X[np.random.default_rng(0).random(X.shape) < 0.02] = np.nan


@pytest.fixture(scope="module")
def model():
    steps = SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression()
    return make_pipeline(*steps).fit(X[:400], y[:400])


def test_training_against_serving(model, broken):
    def serve(requests):
        rows = np.nan_to_num(requests) if broken else requests
        return [model.predict_proba(row[None])[0] for row in rows]

    assert_same_predictions(model.predict_proba, serve, X[400:])


def test_the_model_against_its_onnx_export(model):
    runtime, converter = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")
    export = converter.to_onnx(model, X[:1].astype(np.float32), options={"zipmap": False})
    session = runtime.InferenceSession(export.SerializeToString())

    def exported(rows):
        return session.run(["probabilities"], {"X": rows.astype(np.float32)})[0]

    assert_same_predictions(model.predict_proba, exported, X[400:])
