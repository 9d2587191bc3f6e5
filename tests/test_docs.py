"""The code in the README and the manual runs.

A page's Python blocks make one test file, except those whose first line names a file.
"""

import importlib.util
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_the_code_runs(page, pytester):
    files = defaultdict(str)
    for block in blocks(page, "python"):
        if "import torch" in block and not importlib.util.find_spec("torch"):
            continue
        named = re.match(r"# (\w+)\.py\n", block)
        files[named[1] if named else "test_page"] += block + "\n\n"
    pytester.makepyfile(**files)
    # PyTorch, like NumPy, cannot be imported a second time after pytester has forgotten it.
    run = pytester.runpytest_subprocess if "test_torch" in files else pytester.runpytest_inprocess
    flags = "-W", "error", "-p", "no:hypothesispytest", "--modelcheck-jobs=1"
    if "assert_no_regression(" in "".join(files.values()):
        assert run("--modelcheck-update", *flags).ret == 0
    assert run(*flags).ret == 0


def test_the_readme_shows_its_real_output(pytester, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    pytester.makepyfile(test_model=blocks(PAGES[0], "python")[0])
    shown = blocks(PAGES[0], "text")[0]
    assert shown in pytester.runpytest_inprocess("--modelcheck-report").stdout.str()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
