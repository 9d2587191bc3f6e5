"""The package's shape: its import directions and its public names."""

import ast
import importlib.util
import sys
from pathlib import Path

import pytest

import pytest_modelcheck

PACKAGE = Path(pytest_modelcheck.__file__).parent
MAY_IMPORT = {
    "plugin": {"gates", "engine", "reports", "baselines"},
    "gates": {"engine", "stats", "cache", "baselines"},
    "engine": {"stats", "cache"},
    "stats": set(),
    "cache": set(),
    "baselines": set(),
    "reports": set(),
    "core": set(),
}
ONLY_THESE_LIBRARIES = {
    "core": set(),
    "baselines": set(),
    "reports": {"jinja2", "markupsafe"},
    "plugin": {"pytest"},
}


def imports(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_layer_has_a_rule():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    found = list(imports(layer))
    ours = {name[1] for name in found if name[0] == "pytest_modelcheck"}
    assert ours <= {layer, "core", "__version__", *MAY_IMPORT[layer]}
    outside = [
        name for name in found if name[0] not in ("pytest_modelcheck", *sys.stdlib_module_names)
    ]
    libraries = {name[0] for name in outside}
    assert libraries <= ONLY_THESE_LIBRARIES.get(layer, libraries - {"pytest"})
    assert not [name for name in outside if any(part.startswith("_") for part in name)]


def test_every_public_name_loads_and_is_documented():
    manual = "".join(
        path.read_text("utf-8") for path in Path(__file__).parents[1].glob("docs/*.md")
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
        "assert_cv_score(1, 2, 3, at_least='high')",
        *(f"{name}(misspelt=1)" for name in names if name.startswith(("assert_", "evaluate"))),
    ]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", "" if "site-packages" in PACKAGE.parts else str(PACKAGE.parent))
    output = api.run(["--follow-imports=silent", "-c", "\n".join(lines)])[0]
    assert "<string>:1:" not in output
    assert "<string>:2:" not in output
    assert '<string>:3: error: Argument "at_least"' in output
    assert output.count('Unexpected keyword argument "misspelt"') == len(lines) - 3
