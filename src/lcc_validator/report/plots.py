"""Where the marks of each plot go, from 0 to 1 across and up. The templates draw them as SVG."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Sequence

import numpy as np

from lcc_validator.alignment.estimate import score_curves
from lcc_validator.geometry.pose import AXES
from lcc_validator.report.evidence import epoch_s
from lcc_validator.report.result_file import Record, judged_axes
from lcc_validator.verdict.result import Result

_LEAST_REACH = {"deg": 2.0, "m": 0.4}
# A greater error is marked at the edge of a plot, whose scale would otherwise flatten all the rest.
_MOST_REACH = {"deg": 12.0, "m": 1.0}
_HEADROOM = 1.15


@dataclass(frozen=True)
class Curve:
    """The score along one axis, from `-reach` to `reach` around the estimate."""

    points: list[tuple[float, float]]
    reach: float


@dataclass(frozen=True)
class Trend:
    """Three axes' errors over a robot's recordings, from `-reach` to `reach`."""

    unit: str
    reach: float
    tolerance: float
    """The tightest of any recording."""
    lines: dict[str, list[tuple[float, float, Record]]]
    ends: tuple[str, str]


def curves(result: Result) -> dict[str, Curve]:
    """None where no extrinsic stands out: the best of many chance alignments is a peak too, and would be believed."""
    if result.T_camera_lidar is None or result.estimate is None:
        return {}
    reach = dict(_LEAST_REACH)
    for axis in result.axes.values():
        if axis.status != "unjudged" and axis.error and abs(axis.error) < _MOST_REACH[axis.unit]:
            reach[axis.unit] = max(reach[axis.unit], _round_up(_HEADROOM * abs(axis.error)))
    found = score_curves(result.estimate, reach["deg"], reach["m"], steps=121)
    scores = np.array([values for _, values in found.values()])
    low = min(scores.min(), 0.0)
    heights = (scores - low) / max(scores.max() - low, 1e-9)
    across = np.linspace(0, 1, scores.shape[1]).tolist()
    return {
        name: Curve(list(zip(across, row)), reach[result.axes[name].unit]) for name, row in zip(found, heights.tolist())
    }


def trends(records: Sequence[Record]) -> list[Trend]:
    """Rotation and translation over records in their order; on a scale of time if each has one."""
    records = [record for record in records if judged_axes(record)]
    if len(records) < 2:
        return []
    times = [record["recorded_at"] for record in records]
    if all(times) and times[0] != times[-1]:
        places, ends = [epoch_s(time) for time in times], (times[0], times[-1])
    else:
        places, ends = [float(place) for place in range(len(records))], ("first listed", "last listed")
    across = [(place - places[0]) / (places[-1] - places[0]) for place in places]
    return [trend for names in (AXES[:3], AXES[3:]) if (trend := _trend(records, across, names, ends))]


def _trend(records: list[Record], across: list[float], names: Sequence[str], ends: tuple[str, str]) -> Trend | None:
    marks = {name: [(x, record) for x, record in zip(across, records) if name in judged_axes(record)] for name in names}
    axes = [record["axes"][name] for name in names for _, record in marks[name]]
    if not axes:
        return None
    unit, tolerance = axes[0]["unit"], min(axis["tolerance"] for axis in axes)
    sizes = [abs(axis["error"]) for axis in axes if abs(axis["error"]) < _MOST_REACH[unit]]
    reach = _round_up(max([2 * tolerance, *(_HEADROOM * size for size in sizes)]))

    def height(record: Record, name: str) -> float:
        return float(np.clip(0.5 + record["axes"][name]["error"] / (2 * reach), 0, 1))

    lines = {name: [(x, height(record, name), record) for x, record in marks[name]] for name in names}
    return Trend(unit, reach, tolerance, lines, ends)


def _round_up(value: float) -> float:
    decade = 10.0 ** math.floor(math.log10(value))
    return next(step * decade for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * decade >= value * (1 - 1e-9))
