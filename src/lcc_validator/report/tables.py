"""Results for other programs: CSV for spreadsheets, and JUnit XML for CI servers."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence
from xml.etree import ElementTree

from lcc_validator.geometry.pose import AXES, UNITS
from lcc_validator.io.output_kinds import starts_with
from lcc_validator.io.outputs import Kind
from lcc_validator.report.result_file import Record, camera_records, figure, gist, judged_axes, within
from lcc_validator.report.states import CameraState, camera_states

_FIGURES = ("error", "std", "tolerance")
_NOT_PRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# A spreadsheet set to split at semicolons starts a new cell there.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[=+\-@])')
_JUNIT_ELEMENTS = {"fail": "failure", "warn": "failure", "error": "error", "inconclusive": "skipped"}


def printable(text: str) -> str:
    """With control characters, and a file name's bytes that are not UTF-8, written out as escapes."""
    return _NOT_PRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _is_our_csv(path: Path) -> bool:
    return starts_with(path, csv_bytes([]).partition(b",camera")[0])  # Release 0.3.0 wrote no more.


def _is_our_junit(path: Path) -> bool:
    return starts_with(path, junit_bytes([]).partition(b" tests=")[0])


CSV = Kind(_is_our_csv, "exists and is not the CSV of a check")
JUNIT = Kind(_is_our_junit, "exists and is not the JUnit XML of a check")


def csv_bytes(records: Sequence[Record]) -> bytes:
    """A row for each camera of each record. The byte order mark is what makes Excel read UTF-8."""
    header = ["robot", "recording", "recorded_at", "verdict", "summary"]
    for name, unit in zip(AXES, UNITS):
        header += [f"{name}_status", *(f"{name}_{key}_{unit}" for key in _FIGURES)]
    text = io.StringIO()
    csv.writer(text).writerows(
        [[*header, "camera", "lidar"], *(_csv_row(own) for record in records for own in camera_records(record))]
    )
    return text.getvalue().encode("utf-8-sig")


class _Case(NamedTuple):
    classname: str
    name: str
    record: Record
    summary: str
    notes: list[str]


def junit_bytes(records: Sequence[Record], states: Sequence[CameraState] = (), *, latest: bool = False) -> bytes:
    """A test case for each camera of each robot, and of each recording that has no robot.

    A robot's is its worst result or, with `latest`, its present state. Its name stays the same from night to night.
    """
    cases = list(_cases(records, states or camera_states(records), latest))
    counts = Counter(_JUNIT_ELEMENTS.get(case.record["verdict"]) for case in cases)
    totals = {"tests": len(cases), "failures": counts["failure"], "errors": counts["error"]}
    attributes = {"name": "lcc check", **{key: str(count) for key, count in totals.items()}}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(root, "testsuite", attributes, skipped=str(counts["skipped"]))
    for classname, name, record, summary, notes in cases:
        names = {"classname": printable(classname), "name": printable(name)}
        case, verdict = ElementTree.SubElement(suite, "testcase", names), record["verdict"]
        if verdict in _JUNIT_ELEMENTS:
            ElementTree.SubElement(case, _JUNIT_ELEMENTS[verdict], message=printable(f"{verdict}: {summary}"))
        ElementTree.SubElement(case, "system-out").text = "\n".join(map(printable, [*_details(record), *notes]))
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _cases(records: Sequence[Record], states: Sequence[CameraState], latest: bool) -> Iterator[_Case]:
    """In an order that does not depend on the verdicts."""
    for state in sorted(states, key=lambda state: (state.robot, state.camera)):
        record = state.now if latest else state.worst
        history = [f"{own['recorded_at'] or 'undated'}: {own['verdict']}: {own['recording']}" for own in state.listed]
        summary = state.summary if record is state.now else f"{gist(record)}; now {state.now['verdict']}"
        yield _Case(state.robot, state.camera or "camera", record, summary, [*state.remarks, *history])
    unnamed = [record for record in records if not record["robot"]]
    for record in unnamed:
        for name, own in zip(record.get("cameras") or [record.get("camera", "")], camera_records(record)):
            # One recording is tonight's, whatever it is called. Several are told apart by their paths.
            name = " ".join(filter(None, (record["recording"] * (len(records) > 1 or not name), name)))
            yield _Case("lcc", name, own, gist(own), [own["recording"]])


def _csv_row(record: Record) -> list[Any]:
    texts = [record["robot"], record["recording"], record["recorded_at"] or "", record["verdict"], gist(record)]
    row: list[Any] = list(map(_cell, texts))
    judged = judged_axes(record)
    for name in AXES:
        if name in judged:
            row += [judged[name]["status"], *(f"{judged[name][key]:.4f}" for key in _FIGURES)]
        else:
            row += ["unjudged" if name in record.get("asked", ()) else "", "", "", ""]
    return row + [_cell(record.get(sensor, "")) for sensor in ("camera", "lidar")]


def _cell(text: str) -> str:
    return _FORMULA_START.sub(r"\1'", printable(text))


def _details(record: Record) -> list[str]:
    lines, judged = [], judged_axes(record)
    for name in record.get("asked", ()):
        axis = record["axes"][name]
        error, tolerance = figure(axis["error"], axis["unit"], "+"), figure(axis["tolerance"], axis["unit"])
        doubt = "; ".join(filter(None, (within(axis), axis.get("reason"))))
        lines.append(f"{name}: {axis['status']}: {f'{error}, tolerance {tolerance}' if name in judged else doubt}")
    return lines + [f"{finding['code']}: {finding['message']}" for finding in record.get("findings", ())]
