"""A PyTorch training loop with early stopping, as the model.

The broken variant forgets to scale the rows that it predicts.
"""

import pytest
from sklearn.datasets import load_digits

from pytest_modelcheck import assert_confusion, assert_cv_score, assert_seed_stable, evaluate

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def run(broken):
    def train(X, y, *, validation):
        def scaled(rows):
            return torch.tensor(rows - X.mean(axis=0)).float() / 8

        network = torch.nn.Sequential(
            torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10)
        )
        optimiser = torch.optim.Adam(network.parameters(), lr=0.02)

        def loss(rows, labels):
            return torch.nn.functional.cross_entropy(network(scaled(rows)), torch.tensor(labels))

        best = float("inf")
        for _ in range(200):
            optimiser.zero_grad()
            loss(X, y).backward()
            optimiser.step()
            if (now := loss(*validation).item()) > 1.05 * best:
                break
            best = min(best, now)
        prepare = (lambda rows: torch.tensor(rows).float()) if broken else scaled
        return lambda rows: network(prepare(rows)).softmax(dim=1)

    # Nothing is trained again until this file, the data or a package changes.
    X, y = load_digits(return_X_y=True)
    return evaluate(train, X, y, cv=5, task="classification", depends_on=[])


def test_it_reads_every_digit(run):
    assert_cv_score(run, at_least=0.9)
    assert_confusion(run, min_class_recall=0.8)


def test_the_seed_is_not_lucky(run):
    assert_seed_stable(run, seeds=3, max_spread=0.02)
