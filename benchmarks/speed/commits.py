"""Ten commits to the project in `project/`."""

from typing import NamedTuple

MODELS, FEATURES, SUITES = "shop/models.py", "shop/features.py", "**/test_*.py"
ESTIMATOR = "shop/per_contract.py"
FEATURE = '    table["yearly_charges"] = 12 * table["monthly_charges"]\n'
LINE = "        proba ="
COMMENT = "        # Each row goes to the model of its contract.\n"


class Commit(NamedTuple):
    title: str
    changes_a_model: bool
    files: str = ""
    old: str = ""
    new: str = ""

    def apply(self, folder):
        if self.files:
            paths = [path for path in folder.glob(self.files) if self.old in path.read_text()]
            assert paths, f"{self.old!r} is not in {self.files}"
            for path in paths:
                path.write_text(path.read_text().replace(self.old, self.new))


COMMITS = [
    Commit("The first run", True),
    Commit("No change", False),
    Commit("A limit", False, SUITES, '"roc_auc": 0.7', '"roc_auc": 0.72'),
    Commit("A feature, for all three models", True, FEATURES, "    return", f"{FEATURE}    return"),
    Commit("Unrelated code in another module", False, "shop/billing.py", "days, 30", "days, 45"),
    Commit("Unrelated code beside the models", False, MODELS, "name.title()", "name.upper()"),
    Commit("A parameter of the boosted model", True, MODELS, "rate=0.02,", "rate=0.025,"),
    Commit("A comment in the estimator", False, ESTIMATOR, LINE, COMMENT + LINE),
    Commit(
        "A new metric", False, SUITES, '"accuracy": 0.6', '"accuracy": 0.6, "neg_log_loss": -0.7'
    ),
    Commit("More rows", True, FEATURES, "nrows=6500", "nrows=7000"),
]
