import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import ExtraTreeClassifier

from pytest_modelcheck import assert_cv_score, assert_seed_stable

from support import failure, load, refused

X, y = load("diabetes", frame=True)


def test_explicit_seeds_are_varied_too():
    features, labels = load("wine")
    lucky = ExtraTreeClassifier(max_depth=1, random_state=3)
    result = failure(assert_seed_stable, lucky, features, labels)
    assert result.value == pytest.approx(np.ptp(result.scores))
    assert result.scores[0] == assert_cv_score(lucky, features, labels, 0.1).value
    assert_seed_stable(lucky, features, labels, max_spread=result.value)
    assert assert_seed_stable(GaussianNB(), features, labels, seeds=[1, 2, 3]).value == 0
    with refused("seeds must be"):
        assert_seed_stable(lucky, features, labels, seeds=1)


def test_a_seed_by_another_name():
    class Gamble(Ridge):
        def __init__(self, seed=1):
            super().__init__()
            self.seed = seed

        def predict(self, X):
            return super().predict(X) * np.random.default_rng(self.seed).random() * 2

    failure(assert_seed_stable, Gamble(), X, y)
    assert "Every seed scored the same" in assert_seed_stable(Ridge(), X, y).notes[0]


def test_the_default_allows_a_spread_within_the_noise_of_the_score():
    forest = RandomForestRegressor(8, max_depth=3, max_features=0.5)
    result = assert_seed_stable(forest, X[:300], y[:300], scoring="r2")
    assert result.value > 0.02
    failure(assert_seed_stable, forest, X[:300], y[:300], max_spread=0.02)


def test_a_training_function_must_take_its_seed():
    def train(X, y, seed):
        return ExtraTreeClassifier(max_depth=1, random_state=seed).fit(X, y)

    failure(assert_seed_stable, train, *load("wine"))
    with refused("Give it a seed argument"):
        assert_seed_stable(lambda X, y: train(X, y, 0), *load("wine"))
