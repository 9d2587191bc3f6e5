"""The commands of each CI recipe, in a real repository."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.naive_bayes import GaussianNB

from support import cancer

yaml = pytest.importorskip("yaml")
pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not on PATH")

DOCS = Path(__file__).parents[1] / "docs"
PAGE, FIRST_STEPS = ((DOCS / name).read_text("utf-8") for name in ("ci.md", "guide.md"))
GITHUB, GITLAB, NIGHTLY, GUIDE = map(
    yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE + FIRST_STEPS, re.DOTALL)
)
(PROMOTION,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
SCORES = """
from pathlib import Path
import numpy as np
import pytest_modelcheck as mc

def test_model():
    rows, broken = map(int, Path("data.txt").read_text().split())
    right = (np.arange(rows) % {} > 0) & (np.arange(rows) < rows - broken)
    mc.assert_no_regression(mc.evaluate_scores(right, better="higher", ids=np.arange(rows)))
"""


def commands(recipe):
    if "jobs" in recipe:
        (job,) = recipe["jobs"].values()
        lines = [step["run"] for step in job["steps"] if "run" in step]
    else:
        lines = recipe["models"]["script"]
    return "\n".join(line for line in lines if not line.startswith("pip "))


@pytest.fixture
def sh(tmp_path):
    def run(script, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p modelcheck"}
        env = os.environ | quick | variables | {"PATH": path}
        return subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    run("git init -b main; git config user.name test; git config user.email test@example.com")
    run("git config commit.gpgsign false; printf 'data.txt\\n__pycache__\\n' > .gitignore")
    run("git add -A; git commit -m start; echo 400 0 > data.txt")
    return run


@pytest.mark.parametrize("recipe", [GITHUB, GITLAB, GUIDE], ids=["github", "gitlab", "guide"])
def test_a_pull_request(sh, tmp_path, recipe):
    def job():
        base, head = sh("git rev-parse HEAD~ HEAD").stdout.split()
        sh(f"git update-ref refs/remotes/origin/main {base}")
        github = {"GITHUB_BASE_REF": "main", "GITHUB_SHA": head}
        return sh(
            commands(recipe), CI_MERGE_REQUEST_DIFF_BASE_SHA=base, CI_COMMIT_SHA=head, **github
        ), base[:7]

    (tmp_path / "test_model.py").write_text(SCORES.format(10))
    sh("pytest --modelcheck-update; git add -A; git commit -m gate")
    assert job()[0].returncode == 0  # the target branch has no test yet
    (tmp_path / "test_model.py").write_text(SCORES.format(5))
    sh("git commit -am worse; echo 500 0 > data.txt")
    result, target = job()
    assert result.returncode == 1
    assert f"saved run of commit {target}, score fell from 0.900 to 0.800" in result.stdout


def test_a_nightly_job(sh, tmp_path):
    (tmp_path / "test_model.py").write_text(SCORES.format(10))
    sh("pytest --modelcheck-update; echo 'echo 440 $BROKEN > data.txt' > fetch-data.sh")
    assert sh(commands(NIGHTLY), BROKEN="0").returncode == 0
    result = sh(commands(NIGHTLY), BROKEN="40")
    assert (result.returncode, "so look at the data" in result.stdout) == (1, True)


def test_a_promotion(sh, tmp_path):
    X, y = cancer()
    (tmp_path / "test_model.py").write_text(
        "import os, pickle, pathlib, sklearn.datasets, pytest_modelcheck as mc\n"
        "def test_model():\n"
        "    X, y = sklearn.datasets.load_breast_cancer(return_X_y=True)\n"
        "    model = pickle.loads(pathlib.Path(os.environ['MODEL']).read_bytes())\n"
        "    mc.assert_no_regression(model, X[300:], 1 - y[300:], cv='prefit', ids=range(269))\n"
    )

    def train(name, smoothing):
        (tmp_path / "models").mkdir(exist_ok=True)
        fitted = GaussianNB(var_smoothing=smoothing).fit(X[:300], y[:300])
        (tmp_path / "models" / f"{name}.pkl").write_bytes(pickle.dumps(fitted))

    train("production", 1e-9)
    sh("git add -A; git commit -m model")
    for smoothing, promoted in ((9, False), (2e-9, True)):
        train("candidate", smoothing)
        assert (sh(PROMOTION).returncode == 0) == promoted
        assert ("Promote" in sh("git log -1").stdout) == promoted
