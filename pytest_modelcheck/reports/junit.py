"""Each gate's value, as properties in the JUnit XML that pytest writes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.text import printable
from pytest_modelcheck.reports.cells import gate_name


def properties(
    results: Iterable[GateResult], *, with_test: bool = False
) -> Iterator[tuple[str, object]]:
    seen: Counter[tuple[str, str]] = Counter()
    for result in results:
        stem, test = f"modelcheck.{gate_name(result)}", f" in {result.test}" if with_test else ""
        values: list[tuple[str, object]] = [(result.name, result.value)]
        if result.value is None:
            values = [(check.label, check.value) for check in result.checks]
        if result.warned:
            values.append((f"{result.name}.WARN", printable(result.headline)))
        values += [(f"{result.name}.WARN", printable(text)) for text in result.warnings]
        if change := result.details.get("data_changed"):
            values.append((f"{result.name}.data_changed", printable(str(change))))
        for label, value in values:
            name = printable(f"{stem}.{label}")  # XML cannot hold control characters
            seen[name, test] += 1
            times = seen[name, test]
            yield name + (f".{times}" if times > 1 else "") + printable(test), value


def add_to_suite(path: Path, results: Iterable[GateResult], alerts: Iterable[str]) -> None:
    """Edit the finished file: pytest's own way to add to the suite does not work under xdist."""
    tree = ElementTree.parse(path)
    found = [("modelcheck.WARN", printable(alert)) for alert in alerts]
    for suite in tree.iter("testsuite"):
        if (listed := suite.find("properties")) is None:
            suite.insert(0, listed := ElementTree.Element("properties"))
        for name, value in (*found, *properties(results, with_test=True)):
            ElementTree.SubElement(listed, "property", name=name, value=str(value))
    tree.write(path, encoding="utf-8", xml_declaration=True)
