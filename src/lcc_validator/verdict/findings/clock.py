"""The findings for an offset between the clocks, proven or merely possible, and notes on the rest of the timing."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from lcc_validator.alignment.clock_selection import error_per_s, is_deskewed, likeliest_offset, rules_out_offset
from lcc_validator.alignment.estimate import Estimate
from lcc_validator.alignment.model import CLOCK, COLUMN_READOUT, ROW_READOUT, SPEED_X, SPEED_Y
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.pose import AXES
from lcc_validator.settings import Settings
from lcc_validator.verdict.judge import axes_of
from lcc_validator.verdict.result import Finding, Result

_VOUCHED_M = 0.3  # No mount is further off along the travel than this, so a larger shift casts doubt on any clock.
_CLEAR_TRAVEL_M_S = 2.4  # A fitted speed of so much shows which way the rig went.
_LEVEL_COSINE = 0.7  # Between an axis and the LiDAR's vertical. Along a steeper axis no rig travels.
_CLEAR_READOUT_S, _CLEAR_STDS = 0.005, 3  # A shutter that is quicker, or less sure, is not worth a note.


def clock_finding(found: Estimate, settings: Settings) -> Finding:
    """For an offset that changes of speed or heading have told apart from any extrinsic."""
    offset, remedy, details = _described(found, found.best.value(CLOCK) - found.sensors.on_time_s, settings)
    message = f"{offset.capitalize()}, and the axes are read with that corrected: {remedy}."
    return Finding("time_offset", message, "warn", details={**details, "separable": True})


def with_clock_as_cause(result: Result, found: Estimate, settings: Settings, *, exact_clock: bool) -> Result:
    """Where a clock offset would explain an error just as well as the mount does, say both."""
    error, tolerance = np.array([(axis.error, axis.tolerance) for axis in result.axes.values()]).T
    frames, least_m = found.objective.frames, _VOUCHED_M * exact_clock
    if 2 * frames.unmeasured > len(frames):
        along = _may_travel_along(found) & (np.abs(error) > np.maximum(tolerance, least_m))
        return result.with_two_causes(_with_unknown_motion(result, along, error)) if along.any() else result
    offset_s, explained = likeliest_offset(found, result.calibration.T_camera_lidar, tolerance)
    if not offset_s or np.linalg.norm(explained[3:]) <= least_m or rules_out_offset(found, offset_s):
        return result
    before, after = np.abs(error) / tolerance, np.abs(error - explained) / tolerance
    names = [name for name, was, now in zip(AXES, before, after) if was > 1 and (now <= 1 or now <= 2 < was)]
    fitted_s = found.best.value(CLOCK) - found.sensors.on_time_s
    offset, remedy, details = _described(found, fitted_s + offset_s, settings)
    message = (
        f"Either {_sizes(result, names)}, or {offset} ({remedy}): at so steady a motion the two look the same, so "
        "record while standing or through turns, or vouch for the stamps with clock_is_exact."
    )
    details = {**details, "separable": False, "axes": names}
    result = _widened(result, explained * [name not in names for name in AXES], settings)
    # An offset that was fitted is then not proven to be this size.
    result = replace(result, findings=tuple(other for other in result.findings if other.code != "time_offset"))
    return result.with_two_causes(Finding("time_offset", message, "warn", details=details, explains=explained))


def timing_notes(result: Result, found: Estimate) -> Iterator[str]:
    """What the data show of the sweep and the shutter."""
    if is_deskewed(found.best) or found.sensors.on_time_s:
        yield "The clouds are already corrected for the motion, so all their points are taken to be for their stamp."
    for readout, lines in ((ROW_READOUT, "rows"), (COLUMN_READOUT, "columns")):
        fitted = result.evidence["fitted"].get(readout.name)
        if fitted and abs(fitted["value"]) > max(_CLEAR_READOUT_S, _CLEAR_STDS * fitted["std"]):
            readout_ms = 1000 * abs(fitted["value"])
            yield f"The axes are read with a rolling shutter that takes {readout_ms:.0f} ms over the {lines}."


def _widened(result: Result, maybe_error: np.ndarray, settings: Settings) -> Result:
    """What an offset would add to a reading counts as two standard deviations, so that the tolerance covers it."""
    assert result.covariance is not None
    result = replace(result, covariance=result.covariance + np.diag((maybe_error / 2) ** 2))
    wider = axes_of(result, result.calibration.T_camera_lidar, settings)
    return replace(
        result, axes={name: old if old.status == "unjudged" else wider[name] for name, old in result.axes.items()}
    )


def _may_travel_along(found: Estimate) -> np.ndarray:
    """For each axis, whether it is a shift along which a rig may have gone whose motion was not measured."""
    best = found.best
    velocity = np.array([best.value(SPEED_X), best.value(SPEED_Y), 0.0])
    if np.linalg.norm(velocity) > _CLEAR_TRAVEL_M_S:
        rates = np.abs(error_per_s(best.pose, Twist(velocity, np.zeros(3))))
        return rates > rates.max() / 2
    upwards = np.abs(error_per_s(best.pose, Twist(np.array([0, 0, 1.0]), np.zeros(3))))
    return (upwards < _LEVEL_COSINE) & (np.arange(6) >= 3)


def _with_unknown_motion(result: Result, along: np.ndarray, error: np.ndarray) -> Finding:
    names = [name for name, chosen in zip(AXES, along) if chosen]
    message = (
        f"Either {_sizes(result, names)}, or the rig moved between the sweep and the exposure: its motion is "
        "not known, so record odometry, or record while standing."
    )
    details = {"offset_s": None, "time_offset": None, "separable": False, "axes": names}
    return Finding("time_offset", message, "warn", details=details, explains=error * along)


def _sizes(result: Result, names: list[str]) -> str:
    return " and ".join(f"{name} is {result.axes[name].size} off" for name in names)


def _described(found: Estimate, offset_s: float, settings: Settings) -> tuple[str, str, dict[str, object]]:
    """An offset and its remedy in words, and their figures."""
    frames = found.objective.frames
    exposed = f"the images are exposed {1000 * abs(offset_s):.0f} ms {'later' if offset_s > 0 else 'earlier'} than"
    by_stamps = any(frames.by_stamps) or found.sensors.on_time_s
    exposed += " their stamps say" if by_stamps else " the sweep passes the camera's axis"
    if all(frame.exposure_s is None for frame in frames):
        remedy = "time_offset can make up for that only with stamps on one clock"
        return exposed, remedy, {"offset_s": offset_s, "time_offset": None}
    # Once an offset is set, the stamps count even where they do not now.
    uncounted_s = 0.0 if by_stamps else frames.offset_to_stamps_s(heading_rad(found.best.pose))
    setting = settings.time_offset + offset_s - uncounted_s
    return exposed, f"set time_offset to {setting:.3f}", {"offset_s": offset_s, "time_offset": setting}
