"""The calibration that a running robot uses: CameraInfo and tf."""

from __future__ import annotations

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import rigid
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.records import Chain, Loaded
from lcc_validator.io.calibrations.tf_tree import TfTree

# How closely, as a share of the baseline, a frame must lie where the left camera is to be taken for it.
_BASELINE_MATCH = 0.2
# The cosine within which two frames' axes count as parallel: about 5 degrees.
_PARALLEL = 0.996


def calibration_from_tf(
    intrinsics: Intrinsics, tree: TfTree, lidar_frame: str, camera_frame: str = "", *, left: Intrinsics | None = None
) -> Loaded:
    """Join a camera and tf. `left` is the left camera where this one is a stereo pair's right."""
    camera_frame = camera_frame or intrinsics.frame_id
    for sensor, frame in (("cloud", lidar_frame), ("camera", camera_frame)):
        if not frame.strip("/"):
            raise InputError(f"the {sensor} has no frame_id to look up in tf")
    if lidar_frame.lstrip("/") == camera_frame.lstrip("/"):
        route = f"none, as cloud and camera share the frame {camera_frame}"
    else:
        route = tree.describe(camera_frame, lidar_frame)
    T_camera_frame, remark = _stereo_step(intrinsics, tree, camera_frame, left)
    calibration = intrinsics.with_extrinsic(T_camera_frame @ tree.lookup(camera_frame, lidar_frame))
    origin = f"intrinsics from {intrinsics.origin}; LiDAR to camera from {tree.name}: {route}{remark}"
    return Loaded(calibration, origin, source=tree.name, chain=Chain(tree, camera_frame, lidar_frame))


def _stereo_step(right: Intrinsics, tree: TfTree, frame: str, left: Intrinsics | None) -> tuple[np.ndarray, str]:
    """From the frame that the camera names to its own optical frame, and what to say about it.

    By ROS's convention a right camera names the left one's frame and has the baseline in P. Some drivers fill in P
    and name the right camera's own frame as well, where the baseline would count twice.
    """
    baseline_m = float(np.linalg.norm(right.shift_m))
    if not baseline_m or right.rectification is None:
        return np.eye(4), ""
    sibling = _left_frame(right.shift_m, tree, frame)
    if sibling or (left and left.frame_id and left.frame_id.lstrip("/") != frame.lstrip("/")):
        return np.eye(4), f"; P's baseline of {baseline_m:.4f} m is not added, as {frame} is the right camera's own"
    turn = right.rectification.rotation
    left_turn = left.rectification.rotation if left and left.rectification else turn
    remark = f"; {frame} is taken for the left camera's and P's baseline of {baseline_m:.4f} m is added"
    if left is None and not np.allclose(turn, np.eye(3), atol=1e-4):
        remark += ", assuming that the two cameras are parallel"
    return rigid(turn.T @ left_turn, turn.T @ right.shift_m), remark


def _left_frame(shift_m: np.ndarray, tree: TfTree, frame: str) -> str:
    """A frame with the same axes one baseline to the left, if tf has one."""
    for other in tree.fixed_to(frame)[1:]:
        try:
            T_frame_other = tree.lookup(frame, other)
        except InputError:  # A broken link elsewhere on the robot is no concern of this camera.
            continue
        in_place = np.linalg.norm(T_frame_other[:3, 3] - shift_m) < _BASELINE_MATCH * np.linalg.norm(shift_m)
        if in_place and T_frame_other.diagonal().min() > _PARALLEL:
            return other
    return ""
