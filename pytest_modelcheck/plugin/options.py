"""Command-line options and ini keys."""

import os
import re
from pathlib import Path

import pytest

from pytest_modelcheck.core.session import Settings
from pytest_modelcheck.reports.formats import FORMATS

_VALUED = {
    **{format.name: ("PATH", f"write {format.description}") for format in FORMATS},
    "jobs": ("N", "processes that fit models, or 'auto' (the default)"),
    "dask": ("ADDRESS", "fit on the Dask cluster with this scheduler"),
    "seed": ("N", "the seed for folds and unseeded models (default: 0)"),
}
_FLAGS = {
    "report": "show a table of every gate in the summary",
    "update": "record new, improved and regressed baselines",
    "prune": "delete the baselines that no test uses",
    "no-cache": "neither read nor write the disk cache",
}
_SAVED_RUNS = {
    "save": "write the regression gates' entries to this folder, and judge none of them",
    "against": "regression gates must also hold against the run that was saved in this folder",
}
_INI_ONLY = {
    "folds": "folds when cv is omitted (default: 10)",
    "cache_dir": "the folder of the disk cache (default: inside pytest's cache)",
    "cache_size": "the most that the disk cache holds (default: 1GB)",
    "memory": "the most memory for fitted models and predictions (default: 2GB)",
}


def add(parser: pytest.Parser) -> None:
    group = parser.getgroup("modelcheck", "model quality gates")
    for name, text in _FLAGS.items():
        group.addoption(f"--modelcheck-{name}", action="store_true", help=text)
    for name, (metavar, text) in _VALUED.items():
        group.addoption(f"--modelcheck-{name}", metavar=metavar, help=text)
    for name, text in _SAVED_RUNS.items():
        group.addoption(f"--modelcheck-{name}", metavar="DIR", help=text)
    for name, text in (_INI_ONLY | {name: text for name, (_, text) in _VALUED.items()}).items():
        parser.addini(f"modelcheck_{name}", text, str | int, default="")


def _ini(config: pytest.Config, name: str) -> str:
    try:
        return str(config.getini(f"modelcheck_{name}")).strip()
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(str(error)) from None


def _value(config: pytest.Config, name: str) -> str:
    given: str | None = getattr(config.option, f"modelcheck_{name}", None)
    return _ini(config, name) if given is None else given.strip()


def _whole(config: pytest.Config, name: str, default: int, least: int, also: str = "") -> int:
    text = _value(config, name) or str(default)
    if not (text.isascii() and text.isdigit() and least <= int(text) < 2**31):
        raise pytest.UsageError(
            f"modelcheck {name} must be {also}a whole number of {least} or more, not {text!r}"
        )
    return int(text)


def _bytes(config: pytest.Config, name: str, default: int) -> int:
    text = _value(config, name) or str(default)
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT])(I?))?B?", text.upper())
    if match is None:
        raise pytest.UsageError(f"modelcheck_{name} must be a size such as 500MB, not {text!r}")
    unit: int = (1024 if match[3] else 1000) ** " KMGT".index(match[2] or " ")
    return int(float(match[1]) * unit)


def path(config: pytest.Config, name: str) -> Path | None:
    """On the command line, a path starts from where pytest was called; in a file, from the file."""
    if not (text := _value(config, name)):
        return None
    on_command_line = getattr(config.option, f"modelcheck_{name}", None) is not None
    in_file = config.inipath.parent if config.inipath else config.rootpath
    return (config.invocation_params.dir if on_command_line else in_file) / Path(text).expanduser()


def job_summary(config: pytest.Config) -> str | None:
    """The file of GitHub's job summary, if this run is to write there."""
    return os.environ.get("GITHUB_STEP_SUMMARY") if config.option.modelcheck_report else None


def junit_path(config: pytest.Config) -> Path | None:
    """Where pytest writes its JUnit XML, if it does."""
    if not (given := config.getoption("xmlpath", None)):
        return None
    return Path(config.invocation_params.dir, os.path.expanduser(os.path.expandvars(given)))


def junit_on_cases(config: pytest.Config) -> bool:
    """The schema of pytest's default family allows properties only on the suite."""
    return bool(junit_path(config)) and config.getini("junit_family") in ("xunit1", "legacy")


def refuse_standing_changes(config: pytest.Config) -> None:
    """Baselines change only when someone asks for it in this very command."""
    harms = {
        "update": "accept every regression",
        "prune": "delete baselines unasked",
        "save": "switch every regression gate off",
    }
    typed = {str(argument).partition("=")[0] for argument in config.invocation_params.args}
    for name, harm in harms.items():
        flag = f"--modelcheck-{name}"
        if config.getoption(flag) and flag not in typed:
            raise pytest.UsageError(
                f"{flag} is taken only from the command line, since in addopts or PYTEST_ADDOPTS "
                f"it would {harm}. Remove it there, and type it when you mean it."
            )


def saved_run(config: pytest.Config, name: str) -> Path | None:
    """The folder that `--modelcheck-save` or `--modelcheck-against` names."""
    if (text := config.getoption(f"--modelcheck-{name}")) is None:
        return None
    if not text.strip():
        raise pytest.UsageError(f"--modelcheck-{name} needs the name of a folder.")
    return Path(os.path.normpath(config.invocation_params.dir / Path(text).expanduser()))


def open_saved_runs(config: pytest.Config) -> None:
    """Refuse now what would fail after the tests have run."""
    if (against := saved_run(config, "against")) and not against.is_dir():
        raise pytest.UsageError(
            f"--modelcheck-against: there is no folder {against}. Make it with --modelcheck-save."
        )
    if not (folder := saved_run(config, "save")):
        return
    for other in ("--modelcheck-update", "--modelcheck-prune", "--modelcheck-against"):
        if config.getoption(other):
            raise pytest.UsageError(f"--modelcheck-save judges nothing, so drop {other}.")
    if config.getoption("collectonly"):
        return
    from pytest_modelcheck.baselines import saved_runs

    try:
        saved_runs.start(folder)
    except OSError as error:
        raise pytest.UsageError(
            f"--modelcheck-save: cannot write {folder}: {error.strerror}"
        ) from None


def settings(config: pytest.Config) -> Settings:
    default = Settings()
    auto = _value(config, "jobs").lower() in ("", "auto")
    return Settings(
        seed=_whole(config, "seed", default.seed, 0),
        folds=_whole(config, "folds", default.folds, 2),
        jobs=None if auto else _whole(config, "jobs", 1, 1, "'auto' or "),
        dask=_value(config, "dask") or None,
        memory=_bytes(config, "memory", default.memory),
        cache_size=_bytes(config, "cache_size", default.cache_size),
        siblings=getattr(config, "workerinput", {}).get("workercount", 1),
        update=config.option.modelcheck_update,
        save=saved_run(config, "save"),
        commit=_commit(config) if saved_run(config, "save") else "",
        against=saved_run(config, "against"),
        charts=any(format.charts and path(config, format.name) for format in FORMATS),
    )


def _commit(config: pytest.Config) -> str:
    from pytest_modelcheck.core.git import head

    return head(config.rootpath)
