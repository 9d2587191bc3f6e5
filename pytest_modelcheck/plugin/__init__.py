"""The pytest plugin. It loads no numerical library until a test uses a gate or a fixture."""

import errno
import os
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_modelcheck.core.session import Session, activate, current
from pytest_modelcheck.plugin import hookspecs, options
from pytest_modelcheck.plugin.collector import Collector
from pytest_modelcheck.plugin.fixtures import fitted_pipeline, holdout_split, stratified_folds
from pytest_modelcheck.plugin.recorder import Recorder

__all__ = ["fitted_pipeline", "holdout_split", "stratified_folds"]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add(parser)


def pytest_configure(config: pytest.Config) -> None:
    session = Session(
        options.settings(config),
        root=config.rootpath,
        skips=(pytest.skip.Exception, pytest.xfail.Exception),
        cache_dir=partial(_cache_dir, config),
        metrics=partial(_metrics, config),
        vouch=lambda estimator: config.hook.pytest_modelcheck_cache_key(estimator=estimator),
    )
    stack = ExitStack()
    config.add_cleanup(stack.close)
    stack.enter_context(activate(session))
    recorder = Recorder(config, session)
    config.pluginmanager.register(recorder, "modelcheck-recorder")
    if hasattr(config, "workerinput"):
        return
    options.refuse_standing_changes(config)
    options.open_saved_runs(config)
    config.pluginmanager.register(Collector(config, session, recorder), "modelcheck-collector")
    if config.getoption("cacheclear", False) and (folder := options.path(config, "cache_dir")):
        from pytest_modelcheck.core.cache_folder import trim

        trim(folder, 0)
    if sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI"):
        # A copy of the terminal's descriptor, taken before pytest redirects it for each test.
        session.terminal = stack.enter_context(os.fdopen(os.dup(sys.stdout.fileno()), "w"))


def _cache_dir(config: pytest.Config) -> Path | None:
    if config.option.modelcheck_no_cache:
        return None
    folder, cache = options.path(config, "cache_dir"), getattr(config, "cache", None)
    try:
        if folder := folder or (cache and cache.mkdir("modelcheck")):
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)
    except OSError as error:
        current().alerts.add(
            f"modelcheck cannot use its cache folder {error.filename}: {error.strerror}. No fit is "
            "kept for later runs. Set modelcheck_cache_dir, or pass --modelcheck-no-cache."
        )
        return None
    return folder


def _metrics(config: pytest.Config) -> dict[str, Any]:
    added = reversed(config.hook.pytest_modelcheck_metrics())
    return {name: scoring for metrics in added for name, scoring in metrics.items()}
