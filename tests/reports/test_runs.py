"""The reports as pytest writes them."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from reports.samples import AWKWARD, AWKWARD_SUITE, ONE_GATE, SHOWN, SUITE

from pytest_modelcheck.reports.formats import FORMATS

from support import write_tests

FILES = ("--modelcheck-html=r.html", "--modelcheck-markdown=r.md", "--junitxml=r.xml")
ON_CASES = "-ojunit_family=xunit1"


def read(name):
    return Path(name).read_text(encoding="utf-8")


def properties():
    found = ElementTree.parse("r.xml").iter("property")
    return [(item.get("name"), item.get("value")) for item in found]


def table(result):
    return re.search(r"(?s)= modelcheck =+\n(.*\nmodelcheck: [^;]*);", result.stdout.str())[1]


def test_the_json_report_has_the_documented_fields(pytester, run):
    pytester.makepyfile(SUITE)
    report = run("--tb=no").report
    manual = read(Path(__file__).parents[2] / "docs/reference/reports.md").partition("## JSON")[2]
    gate = report["gates"][0]
    listed = " ".join(re.findall(r"(?m)^\| (`.*?`) \|", manual))
    assert set(re.findall(r"\w+", listed)) == {*report, *gate}
    assert all(field in manual for field in gate["checks"][0])
    assert [(gate["outcome"], gate["expected"]) for gate in report["gates"][3:]] == [
        ("passed", False),
        ("failed", False),
        ("error", False),
        ("failed", True),
    ]


def test_junit_has_each_gates_value(pytester, run):
    pytester.makepyfile(SUITE)
    gates = run(*FILES, ON_CASES, "--tb=no").report["gates"]
    found = dict(properties())
    assert float(found["modelcheck.cv_score.flowers"]) == gates[0]["value"]
    assert float(found["modelcheck.cv_score.accuracy"]) == gates[4]["value"]
    assert found["modelcheck.confusion.recall of class 0"] == "1.0"


def test_the_default_junit_family_has_the_values_on_the_suite(pytester, run):
    again = """    assert_value("cost", 1, at_most=3)
def test_own(record_testsuite_property):
    record_testsuite_property("own", "kept")
"""
    pytester.makepyfile(test_a=ONE_GATE + again)
    assert run(*FILES, "-Werror").ret == 0
    assert not ElementTree.parse("r.xml").findall(".//testcase/properties")
    assert properties() == [
        ("own", "kept"),
        ("modelcheck.value.cost in test_a.py::test_it", "2.0"),
        ("modelcheck.value.cost.2 in test_a.py::test_it", "1.0"),
    ]


@pytest.mark.parametrize("family", ["xunit1", "xunit2"])
def test_junit_has_the_last_attempts_value(pytester, run, family):
    pytest.importorskip("pytest_rerunfailures")
    pytester.makepyfile(ONE_GATE.replace("2,", "costs.pop(),") + "costs = [2, 9]")
    assert run(*FILES, "--reruns=1", f"-ojunit_family={family}").ret == 0
    last = ElementTree.parse("r.xml").findall(".//properties")[-1]
    assert [item.get("value") for item in last] == ["2.0"]


@pytest.mark.parametrize("style", ["long", "short", "line", "native"])
def test_no_line_is_a_command_to_a_ci_service(pytester, run, monkeypatch, style):
    monkeypatch.setenv("CI", "true")  # so that pytest's summary has whole messages
    monkeypatch.setenv("LABELS", "::error::a|##[group]b|\u2003::stop-commands::c|##vso[task.x]d")
    pytester.makepyfile(
        """
        import os
        from pytest_modelcheck import *
        LABELS = os.environ["LABELS"].split("|")
        def test_labels():
            run = evaluate_predictions(LABELS * 9, y_pred=LABELS[::-1] * 9)
            assert_confusion(run, min_class_recall=0.9)
        def test_names():
            for name in LABELS:
                assert_value(name, 1, at_least=0)
            assert_value(LABELS[0], 0, at_least=1)
        """
    )
    result = run("--modelcheck-report", f"--tb={style}", "--color=no")
    result.assert_outcomes(failed=2)
    assert not [line for line in result.outlines if re.search(r"^\s*::|##\w*\[", line)]
    assert r"##\[group]b" in result.stdout.str()


def test_every_format_has_its_option_and_ini_key(pytester, run):
    pytester.makepyfile(ONE_GATE)
    names = [format.name for format in FORMATS]
    pytester.makeini("\n".join(["[pytest]", *(f"modelcheck_{n} = out/{n}" for n in names)]))
    pytester.runpytest_inprocess()
    assert all("cost" in read(f"out/{name}") for name in names)


def test_users_text_stays_text(pytester, run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    pytester.makepyfile(AWKWARD_SUITE)
    result = run(*FILES, "--modelcheck-report", "--color=no", "--tb=line")
    result.assert_outcomes(failed=len(AWKWARD) + 3)
    assert [gate["name"] for gate in result.report["gates"][:-3:2]] == AWKWARD
    assert "\x1b" not in result.stdout.str() + read("r.md") + read("r.html")
    assert all(shown in table(result) and shown in read("r.md") for shown in SHOWN)
    outside_blocks = re.sub(r"(?ms)^(`{3,})text$.*?^\1$", "", read("r.md"))
    outside_code = re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", outside_blocks)
    assert not re.search(r"script|img|[@$`\[]", outside_code)
    rows = [line for line in outside_blocks.splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {7}


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ('<b a="&">정확도', '<b a="&">정확도'),
        ("\x1b[31m\n", r"\x1b[31m\n"),
    ],
)
def test_users_text_stays_text_in_junit(pytester, run, name, shown):
    pytester.makepyfile(ONE_GATE.replace('"cost"', repr(name)))
    run(*FILES, ON_CASES)
    assert properties() == [(f"modelcheck.value.{shown}", "2.0")]


def test_a_terminal_that_knows_only_ascii(pytester, run, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    monkeypatch.setenv("COLUMNS", "80")
    pytester.makepyfile(SUITE.replace("flowers", "꽃"))
    text = table(run("--modelcheck-report", "--tb=no", subprocess=True))
    assert "+/-" in text
    assert r"\uaf43" in text
    assert max(map(len, text.splitlines())) < 80


def test_reports_are_the_same_under_xdist(pytester, run):
    pytest.importorskip("xdist")
    pytester.makepyfile(SUITE)

    def reports(*options):
        result = run(*FILES, "--modelcheck-report", "--tb=no", *options)
        gates = [gate | {"seconds": 0} for gate in result.report["gates"]]
        pages = re.sub(r"\d+ fits? run, \d+ reused( \(.*?\))?", "", read("r.html") + read("r.md"))
        return result.report | {"gates": gates, "fits": 0}, pages, table(result), set(properties())

    assert reports() == reports("-n", "2")


@pytest.mark.parametrize("asked", [True, False])
def test_the_job_summary_is_appended_to_when_asked(pytester, run, monkeypatch, asked):
    summary = pytester.makefile(".md", summary="earlier")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    pytester.makepyfile(ONE_GATE)
    run(*FILES, *["--modelcheck-report"] * asked)
    assert read(summary) == "earlier" + f"\n{read('r.md')}" * asked


@pytest.mark.parametrize("room", [0, 150])
def test_the_job_summary_stays_within_githubs_limit(pytester, run, monkeypatch, room):
    summary = pytester.makefile(".md", summary="x" * (2**20 - room))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    pytester.makepyfile(ONE_GATE)
    run("--modelcheck-report").assert_outcomes(passed=1)
    assert summary.stat().st_size <= 2**20
    assert ("1 more row left out" in read(summary)) == bool(room)


@pytest.mark.parametrize("kind", ["html", "markdown", "json"])
def test_missing_folders_are_made(pytester, run, kind):
    pytester.makepyfile(ONE_GATE)
    result = run(f"--modelcheck-{kind}=a/b/report")
    result.stdout.fnmatch_lines([f"modelcheck {kind} report: *report"])
    assert "cost" in read("a/b/report")


@pytest.mark.parametrize("path", ["folder", "file.txt/report"])
@pytest.mark.parametrize("kind", ["html", "markdown", "json"])
def test_an_unwritable_path_is_refused_before_any_test(pytester, run, kind, path):
    pytester.mkdir("folder")
    pytester.maketxtfile(file="")
    pytester.makepyfile("def test_it(): open('started', 'w').close()")
    result = run(f"--modelcheck-{kind}={path}")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*--modelcheck-{kind}: cannot write *"])
    assert not Path("started").exists()


@pytest.mark.parametrize("workers", [(), ("-n", "2")], ids=["alone", "xdist"])
def test_every_report_names_the_tests_that_failed_outside_a_gate(pytester, run, workers):
    if workers:
        pytest.importorskip("xdist")
    crashes = """
import pytest
def test_crash(): raise KeyError
def test_setup(no_such_fixture): pass
@pytest.mark.xfail
def test_known(): raise KeyError
"""
    pytester.makepyfile(test_a=ONE_GATE, test_b=crashes, test_c="import no_such_module")
    result = run(*FILES, "--continue-on-collection-errors", "--tb=no", "-rN", *workers)
    failed = ["test_b.py::test_crash", "test_b.py::test_setup", "test_c.py"]
    assert (result.report["run_failed"], result.report["failed_tests"]) == (True, failed)
    for text in (read("r.html"), read("r.md"), result.stdout.str()):
        assert "run failed: 3 tests failed outside a gate" in text
        assert all(test in text for test in failed)
        assert "test_known" not in text
    assert read("r.md").startswith("### ❌")


def everything(run, *options):
    """The text of each report of one run."""
    result = run(*FILES, "--tb=no", "-rN", *options)
    files = {name: read(name) for name in ("r.html", "r.md", "r.xml", "report.json")}
    return files | {"terminal": " ".join(result.stdout.str().split())}


def lacking(reports, *texts):
    return [name for name, report in reports.items() if not all(t in report for t in texts)]


@pytest.mark.parametrize("options", [(), ("--modelcheck-report",), (ON_CASES,)])
def test_every_report_has_the_warning_of_a_gate_that_passed(pytester, run, options):
    pytester.makepyfile(
        """
        from pytest_modelcheck.kit import Check, gate, verdict

        @gate
        def assert_own():
            return verdict([Check("a", 1, ">", 0)], metric="a", warnings=["too good"])

        def test_it():
            assert assert_own().passed
        """
    )
    reports = everything(run, *options)
    assert lacking(reports, "too good") == []
    assert reports["terminal"].count("too good") == 1
    assert reports["r.md"].startswith("### ⚠️ modelcheck: 1 warning\n\n- ⚠️ `test_it: too good`")
    assert '<header class="warned">' in reports["r.html"]


@pytest.mark.parametrize("family", ["xunit1", "xunit2"])
def test_every_report_tells_of_other_data_and_an_unusable_cache(pytester, run, family):
    write_tests(pytester, "def test_a(): assert_no_regression(good, X[:500], y[:500])")
    run("--modelcheck-update")
    write_tests(pytester, "def test_a(): assert_no_regression(good, X, y)")
    pytester.maketxtfile(file="")
    reports = everything(run, "-omodelcheck_cache_dir=file.txt/cache", f"-ojunit_family={family}")
    assert lacking(reports, "569 rows", "cannot use its cache folder") == []
    assert "569 rows" in reports["r.html"].partition('id="filters"')[0]


def test_every_report_has_a_crash_that_follows_a_miss(pytester, run):
    pytester.makepyfile(
        """
        from pytest_modelcheck import *

        def test_it():
            with all_gates():
                assert_value("cost", 4, at_most=3)
                1 / 0

        def test_only_misses():
            with all_gates():
                assert_value("cost", 4, at_most=3)
                assert_value("cost", 5, at_most=3)
        """
    )
    reports = everything(run)
    assert lacking(reports, "ZeroDivisionError") == []
    assert "1 test failed outside a gate" in reports["terminal"]


def test_every_report_counts_the_skips(pytester, run):
    pytester.makepyfile(
        test_a=f"import pytest{ONE_GATE}def test_more(): pytest.skip('no data')",
        test_b="import pytest\npytest.skip('no file', allow_module_level=True)",
        test_c="import pytest\n@pytest.mark.xfail\ndef test_known(): 1 / 0",
    )
    reports = everything(run)
    assert lacking(reports, "no data", "no file") == ["terminal"]
    assert lacking(reports, "passed, 2 tests skipped") == ["r.xml", "report.json"]
    assert reports["r.md"].startswith("### ⚠️")


@pytest.mark.parametrize("style", ["auto", "no"])
def test_the_terminal_has_each_explanation_and_note_once(pytester, run, style, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    pytester.makepyfile(
        """
        from pytest_modelcheck import all_gates
        from pytest_modelcheck.kit import Check, gate, verdict

        @gate
        def assert_own(value, *lines):
            return verdict([Check("a", value, ">", 0)], metric="a", lines=lines, notes=["FEW ROWS"])

        def test_bad():
            with all_gates():
                assert_own(0, "add data".upper())
                assert_own(-1)

        def test_good():
            assert_own(1)
        """
    )
    text = run("--modelcheck-report", f"--tb={style}").stdout.str()
    assert (text.count("ADD DATA"), text.count("FEW ROWS"), text.count("+0 ")) == (1, 1, 0)


def test_a_run_that_ends_at_collection_still_writes_its_job_summary(pytester, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(pytester.path / "summary.md"))
    pytester.makepyfile(test_a=ONE_GATE, test_c="import no_such_module")
    pytester.runpytest_inprocess("--modelcheck-report")
    assert "❌ modelcheck: the run failed" in read("summary.md")
    assert "- `test_c.py`" in read("summary.md")


@pytest.mark.parametrize(
    ("ending", "said"), [("pytest.exit('')", "was interrupted"), ("pytest.exit('', 7)", "code 7")]
)
def test_a_run_that_was_cut_short_is_not_green(pytester, run, ending, said):
    pytester.makepyfile(f"import pytest{ONE_GATE}def test_stop(): {ending}")
    assert run(*FILES).report["run_failed"]
    assert said in read("r.md")


def test_a_test_that_passes_when_retried_is_no_failure(pytester, run):
    pytest.importorskip("pytest_rerunfailures")
    pytester.makepyfile(ONE_GATE + "    1 / divisors.pop()\ndivisors = [1, 0]")
    report = run("--reruns=1").report
    assert (report["run_failed"], report["failed_tests"]) == (False, [])
