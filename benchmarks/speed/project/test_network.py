"""Five gates on a PyTorch model, which prints a line for each training."""

import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_digits

import pytest_modelcheck as mc

X, y = load_digits(return_X_y=True)


class Network(ClassifierMixin, BaseEstimator):
    def __init__(self, epochs=300, random_state=0):
        self.epochs, self.random_state = epochs, random_state

    def fit(self, X, y):
        print("TRAINING")
        torch.set_num_threads(1)
        torch.manual_seed(self.random_state)
        self.classes_ = np.unique(y)
        layers = torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10)
        self.network_ = torch.nn.Sequential(*layers)
        optimiser = torch.optim.Adam(self.network_.parameters(), lr=0.01, weight_decay=1e-4)
        features, labels = torch.tensor(X / 16).float(), torch.tensor(y)
        for _ in range(self.epochs):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(self.network_(features), labels).backward()
            optimiser.step()
        return self

    def predict_proba(self, X):
        with torch.no_grad():
            return self.network_(torch.tensor(X / 16).float()).softmax(dim=1).numpy()

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.fixture(scope="session")
def run():
    return mc.evaluate(Network(), X, y, depends_on=[])


@pytest.mark.parametrize(
    ("gate", "limits"),
    [
        (mc.assert_cv_score, {"at_least": 0.9}),
        (mc.assert_no_overfit_gap, {"max_gap": 0.1}),
        (mc.assert_calibrated, {}),
        (mc.assert_beats_dummy, {}),
        (mc.assert_seed_stable, {}),
    ],
)
def test_network(run, gate, limits):
    gate(run, **limits)
