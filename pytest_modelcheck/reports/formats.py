"""The report formats that are written to a file.

A format is a module in this package with `render(run: Run) -> str`, and a line in `FORMATS`. That
line gives it the option `--modelcheck-NAME=PATH` and the ini key `modelcheck_NAME`.
"""

import importlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pytest_modelcheck.core.run import Run


class Format(NamedTuple):
    name: str
    module: str
    """It is imported only when the report is written, so that pytest starts no slower."""
    description: str
    charts: bool = False
    """Whether it draws charts, which gates compute only on demand."""
    history: bool = False
    """Whether it shows the past of baselines, which is read from git only on demand."""

    def render(self, run: Run) -> str:
        text: str = importlib.import_module(f"{__package__}.{self.module}").render(run)
        return text


FORMATS = (
    Format("json", "json_file", "a JSON report"),
    Format("html", "html", "a self-contained HTML report", charts=True, history=True),
    Format("markdown", "markdown", "a Markdown report for a pull-request comment", history=True),
)
