"""The code in the README and the manual runs.

A page's Python blocks make one test file, except those whose first line names a file.
"""

import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDE = ROOT / "docs/guide.md"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def files_of(page):
    files = defaultdict(str)
    for block in blocks(page, "python"):
        named = re.match(r"# (\w+)\.py\n", block)
        files[named[1] if named else "test_page"] += block + "\n\n"
    return files


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_the_code_runs(page, pytester):
    pytester.makepyfile(**(files := files_of(page)))
    run = pytester.runpytest_inprocess
    flags = "-W", "error", "-p", "no:hypothesispytest", "--modelcheck-jobs=1"
    if "assert_no_regression(" in "".join(files.values()):
        assert run("--modelcheck-update", *flags).ret == 0
    assert run(*flags).ret == 0


def test_the_readme_shows_its_real_output(pytester, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    pytester.makepyfile(test_model=blocks(PAGES[0], "python")[0])
    shown = blocks(PAGES[0], "text")[0]
    assert shown in pytester.runpytest_inprocess("--modelcheck-report").stdout.str()


def test_the_guide_shows_its_real_output(pytester, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    files = files_of(GUIDE)
    table, bug, regression, note, bad_month, refresh = blocks(GUIDE, "text")
    first_update, second_update = blocks(GUIDE, "console")

    def shows(shown, *flags, months=18, fault=""):
        source = files["orders"].replace("MONTHS = 18", f"MONTHS = {months}")
        source = source.replace("return orders", f"{fault}\n    return orders")
        pytester.makepyfile(**files | {"orders": source})
        output = pytester.runpytest_inprocess("--modelcheck-jobs=1", *flags).stdout.str()
        for line in shown.splitlines():
            assert line.startswith("$") or line.strip() in output

    shows(table, "--modelcheck-report", "-k", "healthy or good_enough")
    shows(first_update, "--modelcheck-update")
    shows(regression, fault=bug)
    shows(note, months=19)
    shows(refresh, months=19, fault=bad_month)
    shows(second_update, "--modelcheck-update", months=19)


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
