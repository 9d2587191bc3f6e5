"""Three models of churn. The last is a custom estimator."""

from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

from shop.encoding import encoded
from shop.per_contract import PerContract


def title(name):
    return name.title()


MODELS = {
    "forest": encoded(RandomForestClassifier(n_estimators=640, min_samples_leaf=5, random_state=0)),
    "boosting": encoded(
        GradientBoostingClassifier(n_estimators=280, learning_rate=0.02, random_state=0)
    ),
    "per contract": PerContract(),
}
