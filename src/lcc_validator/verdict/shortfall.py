"""Why the data fall short of a verdict, and about how much more of them would do.

Significance and margin grow with the square root of the number of views, and a standard deviation shrinks with it. So
an axis's progress, the share of the evidence that it needs, is the square of the share that these have reached.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lcc_validator.alignment.estimate import BEYOND_CHANCE, MIN_PEAK_MARGIN, MIN_SIGNIFICANCE, Estimate
from lcc_validator.geometry.pose import angle_and_distance, pose_error
from lcc_validator.limits import SEARCH_RANGE
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import Axis, Result
from lcc_validator.verdict.rule import CAP_FLOORS, TOLERANCE_STDS, floors
from lcc_validator.verdict.statistics import MIN_CONTROL

_PLENTY_OF_EDGES = 12_000  # In view. Three real frames of 64 beams have so many, or a dozen of 16, and that will do.
_TELLING_MARGIN = 2.0  # One chance peak in a hundred is so far ahead.
_FAR_OFF_DEG = 3.5  # Further than thin data misplace a true peak.
_LEAST_PROGRESS, _MOST_PROGRESS = (
    0.1,
    0.9,
)  # A figure from so little is a guess, and a test that failed needs some more.


def with_shortfall(result: Result, settings: Settings) -> Result:
    """With the progress of each unjudged axis, and its advice made particular."""
    found = result.estimate
    if found is None or found.objective.frames.blank:
        return result
    axes = dict(result.axes)
    for (name, axis), floor in zip(result.axes.items(), floors(settings)):
        if axis.status == "unjudged" and found.stands_out:
            axes[name] = _loosely_pinned(axis, CAP_FLOORS * floor, result.evidence["controls"][name], found)
        elif axis.status == "unjudged":
            axes[name] = _without_a_peak(axis, found, result.calibration.T_camera_lidar)
    return replace(result, axes=axes)


def _loosely_pinned(axis: Axis, cap: float, control: float, found: Estimate) -> Axis:
    assert axis.std is not None and axis.error is not None
    room = cap - abs(axis.error) if abs(axis.error) < cap / 2 else cap
    return _needing_more(axis, min(room / (TOLERANCE_STDS * axis.std), control / MIN_CONTROL), found)


def _without_a_peak(axis: Axis, found: Estimate, given: np.ndarray) -> Axis:
    margin, turn_deg = found.peak_margin, angle_and_distance(pose_error(given, found.best.pose))[0]
    reached = found.significance / (BEYOND_CHANCE if margin is None else MIN_SIGNIFICANCE)
    reached = reached if margin is None else min(reached, margin / MIN_PEAK_MARGIN)
    edges = sum(len(term.sharpest()) for term in found.objective.terms)
    if edges >= _PLENTY_OF_EDGES and found.significance < BEYOND_CHANCE and axis.bound is None:
        reason = f"there are plenty of edges, but no extrinsic within {SEARCH_RANGE} lines them up"
        advice = (
            "Check that the images and clouds belong together. If they do, the calibration is far off: try lcc refine."
        )
        return replace(axis, reason=reason, advice=advice, progress=0.0)
    if turn_deg > _FAR_OFF_DEG and found.significance >= MIN_SIGNIFICANCE and (margin or 0) >= _TELLING_MARGIN:
        reason = f"the best fit lies {turn_deg:.0f} deg from the calibration, but is not far enough ahead to be sure"
        advice = "Record more places with poles, corners and markings, and suspect the calibration."
    elif found.significance >= MIN_SIGNIFICANCE and margin is not None:
        apart_deg = angle_and_distance(min(found.far_rivals, key=lambda rival: rival.deficit).offset)[0]
        reason = f"the scene looks alike from two poses {apart_deg:.0f} deg apart, as rows of pillars and hedges do"
        advice = "Record other places, with single objects near and far."
    else:
        reason = f"the LiDAR has only {edges:,} edges in view, too few to tell the best fit from chance"
        advice = "Record more places with poles, corners and markings in good light."
    return _needing_more(replace(axis, reason=reason, advice=advice), reached, found)


def _needing_more(axis: Axis, reached: float, found: Estimate) -> Axis:
    progress, frames = float(np.clip(max(reached, 0) ** 2, _LEAST_PROGRESS, _MOST_PROGRESS)), found.objective.frames
    times, span_s = 1 / progress - 1, frames[-1].stamp - frames[0].stamp
    if frames.moving.mean() > 0.5 and span_s > 0:
        more = f"{math.ceil(times * span_s)} s more of driving"
    else:
        places = math.ceil(times * (frames.views.max() + 1))
        more = f"{places} more place{'s' * (places > 1)}"
    amount = "At least" if progress == _LEAST_PROGRESS else "About"
    return replace(axis, progress=progress, advice=f"{axis.advice} {amount} {more} should do.")
