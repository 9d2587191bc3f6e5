"""The package's shape: its public names."""

import importlib.util
import re
from pathlib import Path

import pytest

import pytest_modelcheck

PACKAGE = Path(pytest_modelcheck.__file__).parent


def test_every_public_name_loads_and_is_documented():
    manual = "".join(
        path.read_text("utf-8") for path in Path(__file__).parents[1].glob("docs/**/*.md")
    )
    for name in pytest_modelcheck.__all__:
        assert getattr(pytest_modelcheck, name).__doc__
        assert name in manual
    assert not hasattr(pytest_modelcheck, "assert_nothing")


@pytest.mark.skipif(not importlib.util.find_spec("mypy"), reason="needs the lint extra")
def test_a_type_checker_sees_every_keyword(tmp_path, monkeypatch):
    from mypy import api

    names = pytest_modelcheck.__all__
    lines = [
        f"from pytest_modelcheck import {', '.join(names)}",
        "value: float | None = assert_cv_score(1, 2, 3, 0.9, cv=5, pos_label='a').value",
        "assert_cv_score(1, 2, 3, 0.9, warn=True).passed",
        "assert_cv_score(1, 2, 3, at_least='high')",
        "assert_cv_score(1, 2, 3, 0.9, warn='yes')",
        *(f"{name}(misspelt=1)" for name in names if name.startswith(("assert_", "evaluate"))),
    ]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", "" if "site-packages" in PACKAGE.parts else str(PACKAGE.parent))
    output = api.run(["--follow-imports=silent", "-c", "\n".join(lines)])[0]
    refused = {int(line) for line in re.findall(r"<string>:(\d+): error", output)}
    assert refused == set(range(4, len(lines) + 1))
