"""Three models of churn. The last is a custom estimator."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def encoded(final):
    by_column = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(by_column, final)


class PerContract(ClassifierMixin, BaseEstimator):
    """One boosted model for each kind of contract."""

    def __init__(self, n_estimators=300):
        self.n_estimators = n_estimators

    def fit(self, X, y):
        self.classes_, self.models_ = np.unique(y), {}
        for contract, rows in X.groupby("contract").indices.items():
            boosting = GradientBoostingClassifier(
                n_estimators=self.n_estimators, learning_rate=0.015, random_state=0
            )
            self.models_[contract] = encoded(boosting).fit(X.iloc[rows], y.iloc[rows])
        return self

    def predict_proba(self, X):
        proba = np.empty((len(X), 2))
        for contract, rows in X.groupby("contract").indices.items():
            proba[rows] = self.models_[contract].predict_proba(X.iloc[rows])
        return proba

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def title(name):
    return name.title()


MODELS = {
    "forest": encoded(RandomForestClassifier(n_estimators=640, min_samples_leaf=5, random_state=0)),
    "boosting": encoded(
        GradientBoostingClassifier(n_estimators=280, learning_rate=0.02, random_state=0)
    ),
    "per contract": PerContract(),
}
