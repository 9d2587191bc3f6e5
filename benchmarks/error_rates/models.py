"""Sound, quick models for each task. All are library code, so the plugin caches their fits."""

from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge


def linear(table):
    if table.classifies:
        return LogisticRegression(max_iter=300)
    return PoissonRegressor(alpha=0.01) if table.task == "count" else Ridge()


def boosting(table):
    shared = {"n_estimators": 25, "num_leaves": 6, "learning_rate": 0.2, "reg_lambda": 5}
    shared |= {"subsample": 0.7, "subsample_freq": 1, "max_bin": 63, "n_jobs": 1, "verbose": -1}
    if table.classifies:
        return LGBMClassifier(**shared)
    return LGBMRegressor(objective="poisson" if table.task == "count" else "l2", **shared)


def forest(table):
    kind = RandomForestClassifier if table.classifies else RandomForestRegressor
    return kind(10, max_depth=6, min_samples_leaf=5, max_features=0.5)


def calibrated(table, rows):
    """Isotonic regression overfits a small sample, where scikit-learn advises the sigmoid.

    Several classes keep the multinomial fit, which calibrating one class at a time would spoil.
    """
    if table.task == "classes":
        return linear(table)
    method = "isotonic" if rows > 1000 else "sigmoid"
    return CalibratedClassifierCV(linear(table), method=method, cv=3, ensemble=False)


def for_trial(trial):
    """The trials take the models in turn."""
    return (linear, boosting, forest)[trial % 3]
