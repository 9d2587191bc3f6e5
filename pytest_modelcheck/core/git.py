"""Asks git about the repository, without any use of the network."""

import os
import subprocess
from pathlib import Path

_SECONDS = 10


def git(folder: Path, *arguments: str, given: str = "") -> bytes:
    """The command's output, which is empty without git or a repository."""
    # A partial clone would otherwise download the versions that it lacks.
    offline = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    try:
        return subprocess.run(
            ["git", "--literal-pathspecs", *arguments],
            cwd=folder,
            env=os.environ | offline,
            input=os.fsencode(given),
            capture_output=True,
            check=True,
            timeout=_SECONDS,
        ).stdout
    except OSError, subprocess.SubprocessError:
        return b""


def head(folder: Path) -> str:
    return git(folder, "rev-parse", "--verify", "HEAD").decode()[:7]
