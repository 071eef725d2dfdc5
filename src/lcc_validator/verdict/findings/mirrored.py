"""The finding for an image that is flipped, or a cloud that is left-handed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.frames.corrections import Correction
from lcc_validator.geometry.pose import AXES, angle_and_distance, pose_error
from lcc_validator.verdict.result import Finding, Result
from lcc_validator.verdict.rule import unjudged

MIRRORED = "mirrored"

HALF_TURN = Correction(flip_columns=True, flip_rows=True)
_LEFT_HANDED = {
    "its x axis is reversed": ((-1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "its y axis is reversed": ((1, 0, 0), (0, -1, 0), (0, 0, 1)),
    "its z axis is reversed": ((1, 0, 0), (0, 1, 0), (0, 0, -1)),
    "x and y are swapped": ((0, 1, 0), (1, 0, 0), (0, 0, 1)),
    "y and z are swapped": ((1, 0, 0), (0, 0, 1), (0, 1, 0)),
}
MIRRORS = {
    Correction(flip_columns=True): "The images are mirrored left to right",
    Correction(flip_rows=True): "The images are mirrored top to bottom",
    **{Correction(reflection=by): f"The cloud is left-handed: {how}" for how, by in _LEFT_HANDED.items()},
}

_ABOUT_HALF_A_TURN_DEG = 15.0  # Turning an image moves the principal point, which looks like a few degrees.
_AS_GOOD_FLOORS = 1.0  # By which one explanation may leave more than another, and be as likely.


def looks_upside_down(result: Result) -> bool:
    """Whether the estimate is the calibration, turned half round the camera's axis."""
    if result.T_camera_lidar is None:
        return False
    turned = np.diag([-1, -1, 1, 1]) @ result.calibration.T_camera_lidar
    return bool(angle_and_distance(pose_error(turned, result.T_camera_lidar))[0] < _ABOUT_HALF_A_TURN_DEG)


def with_mirror(corrected: Result, correction: Correction) -> Result:
    """For a result on data that were corrected so."""
    sensor, other = ("camera", "a left-handed cloud") if correction.flips else ("lidar", "a mirrored image")
    message = (
        f"{MIRRORS[correction]} ({other} would look much the same, so see whether writing in the images reads "
        "correctly). No extrinsic mends that: set the driver right. The axes are read with it undone."
    )
    return corrected.with_findings(Finding(MIRRORED, message, "fail", details={"sensor": sensor}))


def with_half_turn(turned: Result, plain: Result, floors: np.ndarray) -> Result:
    """From the results with the images turned by 180 degrees and as they are: both causes, unless one fits worse."""
    conventions = [finding for finding in plain.findings if "left_deg" in finding.details]
    by_turning = _floors_left(turned, turned.calibration.T_camera_lidar, floors)
    by_convention = _floors_left(plain, plain.corrected.T_camera_lidar, floors) if conventions else np.inf
    if by_convention + _AS_GOOD_FLOORS < by_turning:
        return plain
    message = (
        "Either the driver turns the images by 180 deg, or the camera or the LiDAR is mounted the other way up than "
        "the calibration says: see how they are mounted. If the images are to stay so, calibrate the camera on them, "
        "and run lcc refine with --intrinsics alone."
    )
    details = {"sensor": "camera", "separable": False, "axes": list(AXES)}
    reason, advice = "the image is upside down for this calibration", "Put that right first."
    axes = {name: replace(unjudged(name, axis, reason), advice=advice) for name, axis in turned.axes.items()}
    alike = conventions if by_convention < by_turning + _AS_GOOD_FLOORS else []
    return replace(turned, axes=axes).with_findings(Finding(MIRRORED, message, "fail", details=details), *alike)


def _floors_left(result: Result, T_camera_lidar: np.ndarray, floors: np.ndarray) -> float:
    assert result.T_camera_lidar is not None
    return float(np.abs(pose_error(T_camera_lidar, result.T_camera_lidar) / floors).max())
