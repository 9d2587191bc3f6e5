"""The trend of a baseline, from a real repository."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from reports.samples import record

from pytest_modelcheck.core.run import Run
from pytest_modelcheck.reports import html, markdown
from pytest_modelcheck.reports.history import History

from support import write_tests

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not on PATH")

FILES = "--modelcheck-html=r.html", "--modelcheck-markdown=r.md"
BASELINE = Path("__modelcheck__/test_model.json")


def git(*arguments):
    settings = "user.name=test", "user.email=test@example.com", "commit.gpgsign=false"
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def commit(pytester):
    """Commits the baseline: as it is, or with this text or score."""
    git("init")

    def commit(content=None, version=2, **fields):
        BASELINE.parent.mkdir(exist_ok=True)
        if isinstance(content, float):
            entry = {"score": content, "metric": "accuracy"} | fields
            content = json.dumps(
                {"version": version, "baselines": {"test_it": {"accuracy": entry}}}
            )
        if content:
            BASELINE.write_text(content)
        git("add", "--all", str(BASELINE.parent))
        git("commit", "--message=Record")
        return git("rev-parse", "HEAD")[:7]

    return commit


def scores(path=BASELINE):
    return [past.score for past in History(path).of(["test_it"], "accuracy", "accuracy")]


def test_both_reports_show_it_for_the_right_gate(pytester, run, commit):
    write_tests(
        pytester,
        """
        def test_it():
            assert_no_regression(good, X, y)
            assert_value("accuracy", 1, at_least=0)
        """,
    )
    first = commit(0.812, version=1)
    BASELINE.unlink()
    run("--modelcheck-update")
    last = commit()
    now = run(*FILES).report["gates"][0]["value"]
    markdown, page = (
        Path(name).read_text("utf-8").replace("\xa0", " ") for name in ("r.md", "r.html")
    )
    assert markdown.count(f"0.812 (`{first}`) → {now:.3f} (`{last}`) → {now:.3f} (now)") == 1
    assert page.count("<figcaption>The baseline&#39;s past") == 1
    assert f"<td>{first}<td>{git('log', '-1', '--format=%cs', first)}<td>0.812" in page


def test_only_changes_of_the_score_count_and_broken_versions_are_passed_over(commit):
    commit(0.1)
    commit(0.2, metric="f1")
    commit(0.7)
    commit(0.7, rows=5)
    for broken in (
        "<<<<<<< HEAD",
        "[]",
        '{"baselines": {"test_it": {"accuracy": {"score": NaN}}}}',
    ):
        commit(broken)
    BASELINE.unlink()
    commit()
    commit(0.8)
    assert scores() == [0.7, 0.8]


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("groups=np.arange(len(y)) // 5", "", "groups"),
        ("pos_label=0", "pos_label=1", "positive class"),
    ],
)
def test_the_trend_breaks_where_the_exam_changed(pytester, run, commit, before, after, reason):
    for options in before, after:
        write_tests(
            pytester, f"def test_it(): assert_no_regression(good, X, y, scoring='f1', {options})"
        )
        run("--modelcheck-update")
        last = commit()
    run(*FILES)
    assert re.search(rf"‖ \*\*new exam\*\* \(.*{reason}\)", Path("r.md").read_text("utf-8"))
    trend = Path("r.html").read_text("utf-8").partition("<figcaption>The baseline")[2]
    assert f"new exam since {last}" in trend
    assert all(path.endswith("h0") for path in re.findall('class="line s." d="(.*?)"', trend))


def test_close_scores_have_the_digits_to_tell_them_apart(commit):
    for score in 0.9514, 0.9511, 0.9508:
        commit(score)
    past = History(BASELINE).of(["test_it"], "accuracy", "accuracy")
    run = Run([replace(record(0.9506), history=past)])
    for text in html.render(run), markdown.render(run):
        assert all(score in text for score in ("0.9514", "0.9511", "0.9508", "0.9506"))


def test_a_long_history_is_cut_to_its_latest_scores(commit):
    for step in range(14):
        commit(step / 100)
    assert scores() == [step / 100 for step in range(2, 14)]


def test_without_history_or_git_there_is_no_trend(pytester, commit, monkeypatch):
    assert scores() == []
    commit(0.7)
    commit(0.8)
    git("clone", "--depth=1", pytester.path.as_uri(), "shallow")
    assert scores("shallow" / BASELINE) == []
    assert scores() == [0.7, 0.8]
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert scores() == []
    Path(".git").rename("not-git")
    assert scores() == []


def test_gits_output_encoding_does_not_matter(commit):
    commit(0.5)
    commit(0.6)
    git("config", "i18n.logOutputEncoding", "UTF-16")
    assert scores() == [0.5, 0.6]
