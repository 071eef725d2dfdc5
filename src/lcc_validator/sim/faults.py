"""Faults of what is said about a rig, not of the rig itself: a wrong lens in its calibration, and wrong odometry."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import inverted


def with_lens_error(
    calibration: Calibration,
    *,
    focal: float = 0.0,
    fy: float = 0.0,
    principal_point_px: tuple[float, float] = (0.0, 0.0),
    distortion: float = 0.0,
) -> Calibration:
    """A calibration whose intrinsics are off.

    `focal` is the share by which both focal lengths are too long, and `fy` that by which fy alone is.
    `principal_point_px` is added to cx and cy, and `distortion` to k1.
    """
    if not np.isfinite([focal, fy, *principal_point_px, distortion]).all() or min(focal, fy) <= -1:
        raise InputError("lens errors must be finite, and those of a focal length above -1")
    camera = calibration.camera
    wrong = replace(
        camera,
        fx=camera.fx * (1 + focal),
        fy=camera.fy * (1 + focal) * (1 + fy),
        cx=camera.cx + principal_point_px[0],
        cy=camera.cy + principal_point_px[1],
        lens=camera.lens.bent(distortion, 0.0, camera.lens.focal_scale) if distortion else camera.lens,
    )
    return replace(calibration, camera=wrong)


def backwards(trajectory: Trajectory) -> Trajectory:
    """Odometry that starts at the true pose and has the sign of every velocity wrong, linear and angular."""
    true = trajectory.T_world_lidar
    poses = [true[0]]
    for before, after in zip(true, true[1:]):
        poses.append(poses[-1] @ inverted(after) @ before)
    return Trajectory(trajectory.stamps, np.array(poses))
