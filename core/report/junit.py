"""A run as JUnit XML, which continuous integration shows as one test case for each row."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from core.data.journal import write_atomically
from core.runs.run import Run, attempts
from core.runs.suite import row_change, row_verdict

_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(runs: Sequence[Run], path: Path) -> None:
    """Write a test case for each row: a failure if any repeat fails, and an error if lost."""
    root = ElementTree.Element("testsuites", name="summlab")
    for run in runs:
        for system in (*run.rows, *run.failures):
            suite = _add(root, "testsuite", name=system or "summlab")
            for index, given in enumerate(run.inputs):
                case = _add(suite, "testcase", classname=suite.attrib["name"], name=given["id"])
                if system in run.failures:
                    _add(case, "error", message=run.failures[system])
                else:
                    _add_outcome(case, run, run.rows[system][index])
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _add_outcome(case: ElementTree.Element, run: Run, row: dict) -> None:
    if problem := run.problem(row):
        _add(case, "error", message=problem)
    elif (verdict := row_verdict(run, row)) != "passes":
        faults = dict.fromkeys(fault for attempt in attempts(row) for fault in run.faults(attempt))
        kind = row_change(run, row) or verdict
        failure = _add(case, "failure", message=" ".join(faults), type=kind)
        details = "\n".join([*faults, str(row.get("prediction") or "")])
        failure.text = _ILLEGAL_IN_XML.sub(" ", details)


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    texts = {name: _ILLEGAL_IN_XML.sub(" ", str(value)) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, texts)
