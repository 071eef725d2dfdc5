"""The page on a whole batch."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from lcc_validator.geometry.pose import AXES
from lcc_validator.report import plots
from lcc_validator.report.pages import render
from lcc_validator.report.result_file import WORST_FIRST, Record, severity


@dataclass(frozen=True)
class _Row:
    record: Record
    name: str
    page: str


@dataclass(frozen=True)
class _Robot:
    name: str
    rows: list[_Row]
    """Oldest first."""
    worst: Record
    trends: list[plots.Trend]


def index_page(records: Sequence[Record], pages: Sequence[str], facts: Mapping[str, Any]) -> bytes:
    """Each robot's error over time, worst robot first. `pages` has the link for each record, or an empty one."""
    by_robot: dict[str, list[_Row]] = {}
    for record, name, page in zip(records, short_names(records), pages):
        by_robot.setdefault(record["robot"], []).append(_Row(record, name, page))
    others = sorted(by_robot.pop("", []), key=lambda row: severity(row.record))
    robots = sorted((_robot(*named) for named in by_robot.items()), key=lambda robot: severity(robot.worst))
    verdict = min(records, key=severity)["verdict"]
    recordings = f"the recordings in {_shared_folder(records)}"
    source = f"{', '.join(facts['manifests'])} and {recordings}" if facts["manifests"] else recordings
    return render(
        "fleet.html",
        source=source,
        robots=robots,
        others=others,
        counts=tally(records),
        verdict=verdict,
        axes=AXES,
        facts=facts,
    )


def tally(records: Sequence[Record]) -> dict[str, int]:
    return {verdict: sum(record["verdict"] == verdict for record in records) for verdict in WORST_FIRST}


def short_names(records: Sequence[Record]) -> list[str]:
    """The recordings' paths, without the folders that all share."""
    shared = _shared_folder(records)
    return [str(Path(record["recording"]).relative_to(shared)) for record in records]


def _shared_folder(records: Sequence[Record]) -> str:
    return os.path.commonpath([Path(record["recording"]).parent for record in records])


def _robot(name: str, rows: list[_Row]) -> _Robot:
    """A recording without a time, as a corrupt one is, stays behind the one that is listed before it."""
    times, time = [], ""
    for row in rows:
        time = row.record["recorded_at"] or time
        times.append(time)
    rows = [row for _, row in sorted(zip(times, rows), key=lambda timed: timed[0])]
    records = [row.record for row in rows]
    return _Robot(name, rows, min(records, key=severity), plots.trends(records))
