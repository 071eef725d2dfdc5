"""A batch's results as text for the terminal."""

from __future__ import annotations

from typing import Sequence

from lcc_validator.report.index import short_names
from lcc_validator.report.result_file import Record, camera_records, gist, severity
from lcc_validator.report.states import CameraState
from lcc_validator.report.tables import printable


def recordings_table(records: Sequence[Record]) -> str:
    """A row for each camera of each recording, worst first."""
    names, rows = short_names(records), [["robot", "recording", "camera", "verdict", "summary"]]
    for own in sorted((own for record in records for own in camera_records(record)), key=severity):
        rows.append([own["robot"], names[own["recording"]], own.get("camera", ""), own["verdict"], gist(own)])
    return _aligned(rows if any(record["robot"] for record in records) else [row[1:] for row in rows])


def states_table(states: Sequence[CameraState]) -> str:
    """A row for each camera of each robot, as it is now."""
    rows = [["robot", "camera", "now", "recorded", "summary"]]
    for state in states:
        day = (state.now["recorded_at"] or "undated")[: len("2024-03-31")]
        rows.append([state.robot, state.camera, state.now["verdict"], day, state.summary])
    return _aligned(rows)


def _aligned(rows: list[list[str]]) -> str:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)
