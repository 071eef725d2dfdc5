"""The finding for a cloud that is not in metres.

A camera cannot see scale. So it shows only in ranges that no LiDAR measures, or in the translation: the sensors seem
further apart by the same factor, which a wrong translation would do too.
"""

from __future__ import annotations

import math

import numpy as np

from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import AXES, T_BODY_OPTICAL, pose_error
from lcc_validator.verdict.result import Axis, Finding, Result

CLOUD_SCALE = "cloud_scale"
SHIFTS = AXES[3:]

_FEET, _INCHES = 1 / 0.3048, 1 / 0.0254
# Drivers that take one model of a LiDAR for another multiply its counts by a step that is two or four times off.
_NAMES = {
    0.001: "are in kilometres",
    0.01: "are a hundredth of the true ones",
    0.1: "are a tenth of the true ones",
    0.25: "are a quarter of the true ones",
    0.5: "are half the true ones",
    2.0: "are twice the true ones",
    _FEET: "are in feet",
    4.0: "are four times the true ones",
    10.0: "are in decimetres",
    _INCHES: "are in inches",
    100.0: "are in centimetres",
    1000.0: "are in millimetres",
}
FAR_SCALES = (_FEET, 10.0)
"""Those that leave the ranges plausible, but may put the camera beyond the search."""
_NEAR_SCALES = (0.1, 0.25, 0.5, 2.0, _FEET, 4.0, 10.0)
_UNITS = (0.001, 0.01, 0.1, _INCHES, 100.0, 1000.0)

# The median range of a scan. Real ones have 5 to 20 m, and a small room 2 m.
_PLAUSIBLE_M, _USUAL_M, _LIKELY_M = (0.8, 150.0), 9.0, (1.2, 60.0)
_SAMPLES, _FEWEST_POINTS = 2_000, 100
_NO_RETURN_SHARE = 0.99  # Of the longest range, which some drivers give to every beam that had no return.

# What a factor may leave of the translation.
_USUAL_ERROR_M = 0.015  # On each axis of a good calibration.
_MOST_STDS = 3.4  # One true factor in a hundred leaves more, in three dimensions.
_FORGIVEN_STDS = 2.0  # By which it may fit worse than a plain shift does, and still be a second cause.
_CLEARLY_OFF_STDS = 2.0  # As in a refinement.
_SHARE_LEFT = 0.25  # Of its length, since any factor fits one that is about zero.


def likely_scales(cloud: Cloud | None) -> list[float]:
    """If its ranges can hardly be metres, the factors that would make them usual ones, likeliest first."""
    if cloud is None:
        return []
    xyz = Cloud(cloud.xyz[:: len(cloud) // _SAMPLES + 1]).returns().xyz.astype(float)
    ranges = np.linalg.norm(xyz, axis=1)
    returned = ranges < _NO_RETURN_SHARE * ranges.max(initial=0)
    if returned.sum() < _FEWEST_POINTS:
        return []
    median = float(np.median(ranges[returned]))
    # A cloud in a map's frame is far from its origin too, but no larger for that.
    far_origin = np.ptp(xyz[returned], axis=0).max() < median / 2
    if _PLAUSIBLE_M[0] < median < _PLAUSIBLE_M[1] or far_origin:
        return []
    likely = (scale for scale in _UNITS if _LIKELY_M[0] < median / scale < _LIKELY_M[1])
    return sorted(likely, key=lambda scale: abs(math.log(median / scale / _USUAL_M)))


def with_unit(result: Result, scale: float, *, sure: bool) -> Result:
    """For a result on clouds that were divided by a scale, since their ranges cannot be metres."""
    message = f"The cloud's ranges {_NAMES[scale]}: have its driver give metres. The axes are read with that put right"
    doubted = [name for name in SHIFTS if name in result.alarms]
    if sure or not doubted:
        return result.with_findings(Finding(CLOUD_SCALE, f"{message}.", "warn", details={"scale": scale}))
    return _with_both_causes(result, scale, f"{message}, but another factor may explain {' and '.join(doubted)}.")


def with_far_scale(result: Result, scale: float) -> Result:
    """For a result on clouds that were divided by a scale, since only then do they line up."""
    message = (
        f"Either the cloud's ranges {_NAMES[scale]}, or the translation is {scale:.3g} times too short: a camera "
        "cannot tell these apart, so compare a range with a tape measure. The axes are read with the cloud put right."
    )
    return _with_both_causes(result, scale, message)


def with_scale_as_cause(result: Result) -> Result:
    """Where a usual factor on the ranges would explain an error of the translation, say both."""
    flagged = [name for name in SHIFTS if name in result.alarms or _would_be_refined(result.axes[name])]
    if not (result.alarms and flagged):
        return result
    scale = min(_NEAR_SCALES, key=lambda scale: _stds_left(result, scale))
    if _stds_left(result, scale) > min(_MOST_STDS, math.hypot(_stds_left_by_one_axis(result), _FORGIVEN_STDS)):
        return result
    sizes = " and ".join(f"{name} is {result.axes[name].size} off" for name in flagged)
    message = (
        f"Either {sizes}, or the cloud's ranges {_NAMES[scale]}: a camera cannot tell these apart, so compare a range, "
        "or the distance between the sensors, with a tape measure."
    )
    return _with_both_causes(result, scale, message)


def _would_be_refined(axis: Axis) -> bool:
    """A refinement of other axes also moves an unjudged one that is clearly off."""
    return axis.status == "unjudged" and abs(axis.error or 0) > _CLEARLY_OFF_STDS * (axis.std or 0)


def _stds_left(result: Result, scale: float) -> float:
    assert result.T_camera_lidar is not None and result.covariance is not None
    given, estimate = result.calibration.T_camera_lidar, result.T_camera_lidar
    # If a sensor has turned as well, it may be either: the camera turns the translation with it, the LiDAR does not.
    turned = given[:3, :3] @ estimate[:3, :3].T @ estimate[:3, 3]
    lefts = [T_BODY_OPTICAL[:3, :3] @ (given[:3, 3] - shift / scale) for shift in (estimate[:3, 3], turned)]
    left = min(lefts, key=np.linalg.norm)
    measured = result.covariance[3:, 3:] / scale**2
    beyond_noise = np.maximum(np.abs(left) - _CLEARLY_OFF_STDS * np.sqrt(np.diag(measured)), 0)
    if np.linalg.norm(beyond_noise) >= _SHARE_LEFT * np.linalg.norm(given[:3, 3]):
        return math.inf
    covariance = measured + _USUAL_ERROR_M**2 * np.eye(3)
    return float(np.sqrt(left @ np.linalg.solve(covariance, left)))


def _stds_left_by_one_axis(result: Result) -> float:
    """What is left if the mount has simply slid along the axis that is furthest off."""
    axes = (result.axes[name] for name in SHIFTS)
    return math.hypot(*sorted(abs(axis.error or 0) / math.hypot(axis.std or 0, _USUAL_ERROR_M) for axis in axes)[:2])


def _with_both_causes(result: Result, scale: float, message: str) -> Result:
    assert result.T_camera_lidar is not None
    explained = sum((each.explains for each in result.findings if each.explains is not None), np.zeros(6))
    error = pose_error(result.calibration.T_camera_lidar, result.T_camera_lidar)
    details = {"scale": scale, "separable": False, "axes": list(SHIFTS)}
    explains = (error - explained) * [name in SHIFTS for name in AXES]
    return result.with_two_causes(Finding(CLOUD_SCALE, message, "warn", details=details, explains=explains))
