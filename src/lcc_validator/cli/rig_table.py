"""A rig's results as text for the terminal."""

from __future__ import annotations

import sys
from contextlib import contextmanager
from typing import Iterator, Mapping

from lcc_validator.cli.data import described
from lcc_validator.cli.result_table import MEANINGS, joined, remarks_on
from lcc_validator.geometry.pose import AXES
from lcc_validator.io.recorded_rig import RecordedRig
from lcc_validator.report.result_file import Record, figure
from lcc_validator.verdict.result import Axis, Result

_MARKS = {"warn": "?", "fail": "!"}
_KEY = "! fails, ? warns, - is unjudged"


@contextmanager
def described_rig(rig: RecordedRig) -> Iterator[None]:
    """As `described`, for each pair. What is noticed later is printed once, however many pairs share it."""
    if rig.only is not None:
        with described(rig.only):
            yield
        return
    recordings = dict(rig.recordings)
    for recording in recordings.values():
        with described(recording):
            told = {name: len(each.notes) for name, each in recordings.items()}
    yield
    later = [note for name, each in recordings.items() for note in each.notes[told[name] :]]
    for note in dict.fromkeys([*rig.notes, *later]):
        print(note)
    for name, recording in recordings.items():
        for cause, count in recording.skipped.items():
            print(f"{name}: skipped {count} frame{'s' * (count != 1)}: {cause}", file=sys.stderr)


def rig_table(results: Mapping[str, Result], record: Record) -> str:
    """A row of errors for each camera, what there is to say of each, which sensor has moved, and last the verdict."""
    cameras = record["cameras"]
    width = max(map(len, ["camera", *cameras]))

    def row(name: str, cells: list[str], verdict: str) -> str:
        return f"{name:<{width}} {''.join(f'{cell:>12}' for cell in cells)}  {verdict}"

    rows, remarks = [row("camera", [f"{name} " for name in AXES], "verdict")], []
    for name, own in cameras.items():
        cells = [_cell(axis) for axis in results[name].axes.values()] if name in results else ["- "] * len(AXES)
        rows.append(row(name, cells, own["verdict"]))
        remarks += [f"{name}: {text}" for text in (remarks_on(results[name]) if name in results else [own["error"]])]
    rows += [_KEY] * any(own["verdict"] != "pass" for own in cameras.values())
    remarks += [moved["message"] for moved in record["moved"]]
    return joined(rows, remarks, _verdict_line(record))


def _cell(axis: Axis) -> str:
    return figure(None if axis.status == "unjudged" else axis.error, axis.unit, "+") + _MARKS.get(axis.status, " ")


def _verdict_line(record: Record) -> str:
    verdict, cameras = record["verdict"], record["cameras"]
    worst = [name for name, own in cameras.items() if own["verdict"] == verdict]
    which = "every camera" if len(worst) == len(cameras) else ", ".join(worst)
    lidars = [moved["sensor"] for moved in record["moved"] if moved["kind"] == "lidar"]
    cause = f"; the LiDAR {', '.join(lidars)} has moved" if lidars else ""
    return f"{verdict.upper()}: {MEANINGS.get(verdict, 'there is no result')} for {which}{cause}"
