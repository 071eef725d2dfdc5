"""Results for other programs: CSV for spreadsheets, and JUnit XML for CI servers."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any, Sequence
from xml.etree import ElementTree

from lcc_validator.geometry.pose import AXES, UNITS
from lcc_validator.io.outputs import Kind
from lcc_validator.report.result_file import Record, figure, gist, judged_axes, within

_FIGURES = ("error", "std", "tolerance")
_NOT_PRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# A spreadsheet set to split at semicolons starts a new cell there.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[=+\-@])')
_JUNIT_ELEMENTS = {"fail": "failure", "warn": "failure", "error": "error", "inconclusive": "skipped"}


def printable(text: str) -> str:
    """With control characters, and a file name's bytes that are not UTF-8, written out as escapes."""
    return _NOT_PRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _is_our_csv(path: Path) -> bool:
    return _starts_with(path, csv_bytes([]))


def _is_our_junit(path: Path) -> bool:
    return _starts_with(path, junit_bytes([]).partition(b" tests=")[0])


CSV = Kind(_is_our_csv, "exists and is not the CSV of a check")
JUNIT = Kind(_is_our_junit, "exists and is not the JUnit XML of a check")


def csv_bytes(records: Sequence[Record]) -> bytes:
    """A row for each record. The byte order mark is what makes Excel read UTF-8."""
    header = ["robot", "recording", "recorded_at", "verdict", "summary"]
    for name, unit in zip(AXES, UNITS):
        header += [f"{name}_status", *(f"{name}_{key}_{unit}" for key in _FIGURES)]
    text = io.StringIO()
    csv.writer(text).writerows([header, *map(_csv_row, records)])
    return text.getvalue().encode("utf-8-sig")


def junit_bytes(records: Sequence[Record]) -> bytes:
    """A test case for each record, of the class of its robot."""
    counts = Counter(_JUNIT_ELEMENTS.get(record["verdict"]) for record in records)
    totals = {"tests": len(records), "failures": counts["failure"], "errors": counts["error"]}
    attributes = {"name": "lcc check", **{key: str(count) for key, count in totals.items()}}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(root, "testsuite", attributes, skipped=str(counts["skipped"]))
    for record in records:
        names = {"classname": printable(record["robot"]) or "lcc", "name": printable(record["recording"])}
        case, verdict = ElementTree.SubElement(suite, "testcase", names), record["verdict"]
        if verdict in _JUNIT_ELEMENTS:
            ElementTree.SubElement(case, _JUNIT_ELEMENTS[verdict], message=printable(f"{verdict}: {gist(record)}"))
        ElementTree.SubElement(case, "system-out").text = "\n".join(map(printable, _details(record)))
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _starts_with(path: Path, head: bytes) -> bool:
    with open(path, "rb") as file:
        return file.read(len(head)) == head


def _csv_row(record: Record) -> list[Any]:
    texts = [record["robot"], record["recording"], record["recorded_at"] or "", record["verdict"], gist(record)]
    row: list[Any] = [_FORMULA_START.sub(r"\1'", printable(text)) for text in texts]
    judged = judged_axes(record)
    for name in AXES:
        if name in judged:
            row += [judged[name]["status"], *(f"{judged[name][key]:.4f}" for key in _FIGURES)]
        else:
            row += ["unjudged" if name in record.get("asked", ()) else "", "", "", ""]
    return row


def _details(record: Record) -> list[str]:
    lines, judged = [], judged_axes(record)
    for name in record.get("asked", ()):
        axis = record["axes"][name]
        error, tolerance = figure(axis["error"], axis["unit"], "+"), figure(axis["tolerance"], axis["unit"])
        doubt = "; ".join(filter(None, (within(axis), axis.get("reason"))))
        lines.append(f"{name}: {axis['status']}: {f'{error}, tolerance {tolerance}' if name in judged else doubt}")
    return lines + [f"{finding['code']}: {finding['message']}" for finding in record.get("findings", ())]
