"""The custom estimator."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import GradientBoostingClassifier

from shop.encoding import encoded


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
