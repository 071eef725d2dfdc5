"""The page on a whole batch."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from lcc_validator.geometry.pose import AXES
from lcc_validator.report import plots
from lcc_validator.report.pages import render
from lcc_validator.report.result_file import WORST_FIRST, Record, camera_records, severity
from lcc_validator.report.states import CameraState

_ROWS_SHOWN = 30  # Of one camera's history. The chart has all of it.


@dataclass(frozen=True)
class _Camera:
    state: CameraState
    rows: list[Record]
    trends: list[plots.Trend]


def index_page(records: Sequence[Record], states: Sequence[CameraState], facts: Mapping[str, Any]) -> bytes:
    """Each camera's present state and its error over time, worst first. A record's `page` is the link to its report."""
    unnamed = [own for record in records if not record["robot"] for own in camera_records(record)]
    present = [*(state.now for state in states), *unnamed]
    recordings = f"the recordings in {_shared_folder(records)}"
    return render(
        "fleet.html",
        source=f"{', '.join(facts['manifests'])} and {recordings}" if facts["manifests"] else recordings,
        cameras=[_camera(state) for state in states],
        robots={state.robot for state in states},
        others=sorted(unnamed, key=severity),
        names=short_names([*records, *(record for state in states for record in state.records)]),
        recordings=len({record["recording"] for record in records}),
        counts=tally(present),
        verdict=min(present, key=severity)["verdict"],
        axes=AXES,
        facts=facts,
    )


def tally(records: Sequence[Record]) -> dict[str, int]:
    return {verdict: sum(record["verdict"] == verdict for record in records) for verdict in WORST_FIRST}


def short_names(records: Sequence[Record]) -> dict[str, str]:
    """For each recording's path, that without the folders that all share."""
    shared = _shared_folder(records)
    return {record["recording"]: str(Path(record["recording"]).relative_to(shared)) for record in records}


def _shared_folder(records: Iterable[Record]) -> str:
    return os.path.commonpath([Path(record["recording"]).parent for record in records])


def _camera(state: CameraState) -> _Camera:
    shown = {*map(id, (*state.listed, *state.dated[-_ROWS_SHOWN:]))}
    rows = [record for record in state.records if id(record) in shown]
    return _Camera(state, rows, plots.trends(state.dated or state.records))
