"""The data, the models and the changes of the regression simulation."""

from functools import cache

import numpy as np
from scipy import optimize, signal, special
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

WEIGHTS = np.array([3.0, 2.5, 2.0, 1.0, 0.5, 0.0, 0.0, 0.0])
GROUP_SIZE = 10
MODELS = {
    "logistic": lambda: LogisticRegression(),
    "tree": lambda: DecisionTreeClassifier(max_depth=5),
    "forest": lambda: RandomForestClassifier(10, max_depth=8),
    "random tree": lambda: ExtraTreeClassifier(min_samples_leaf=3),
}
NEGLIGIBLE = {
    "logistic": {"tol": 2e-4},
    "tree": {"min_samples_split": 3},
    "forest": {"n_estimators": 11},
    "random tree": {"min_samples_split": 7},
}


def draw(scheme, rows, seed):
    """X, y and groups. A longer draw with the same seed starts with the same rows."""
    streams = [np.random.default_rng([seed, stream]) for stream in range(4)]
    X = streams[0].normal(size=(rows, len(WEIGHTS)))
    groups, shift = None, 0
    if scheme == "grouped":
        groups = np.arange(rows) // GROUP_SIZE
        shared = streams[1].normal(size=(groups[-1] + 1, len(WEIGHTS) + 1))[groups]
        X, shift = (X + shared[:, 1:]) / np.sqrt(2), shared[:, 0]
    if scheme == "time series":
        X = signal.lfilter([0.6], [1, -0.8], X, axis=0)
        shift = signal.lfilter([0.14], [1, -0.99], streams[2].normal(size=rows))
    y = streams[3].random(rows) < special.expit(X @ WEIGHTS + X[:, 0] * X[:, 1] + shift)
    return X, y.astype(int), groups


def blur(X, amount, seed):
    """The true regression: a fault upstream adds noise to every feature."""
    return X + amount * np.random.default_rng([seed, 9]).normal(size=X.shape)


@cache
def blur_for(model, rows, points):
    """The blur that costs this many points of accuracy on 50,000 fresh rows."""
    X_new, y_new, _ = draw("plain", 50_000, 10**6)

    def accuracy(amount):
        scores = []
        for seed in range(10**6 + 1, 10**6 + 7):
            X, y, _ = draw("plain", rows * 9 // 10, seed)
            fitted = MODELS[model]().set_params(random_state=seed).fit(blur(X, amount, seed), y)
            scores.append(fitted.score(blur(X_new, amount, 0), y_new))
        return np.mean(scores)

    sharp = accuracy(0)
    return optimize.brentq(lambda amount: sharp - accuracy(amount) - points / 100, 0, 2, xtol=0.004)
