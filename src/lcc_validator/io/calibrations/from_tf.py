"""The calibration that a running robot uses: CameraInfo and tf."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import Iterator

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.readings import BASELINE, FRAME, IN_P, IN_TF, RAW, RECTIFIED, Reading
from lcc_validator.geometry.pose import rigid
from lcc_validator.io.calibrations.info_topics import says_rectified
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.records import Chain, Loaded, Stated
from lcc_validator.io.calibrations.rectification import is_for_rectified_images, same_pose, turn_of
from lcc_validator.io.calibrations.tf_tree import TfTree

# How closely, as a share of the baseline, a frame must lie where the left camera is to be taken for it.
_BASELINE_MATCH = 0.2
# The cosine within which two frames' axes count as parallel: about 5 degrees.
_PARALLEL = 0.996


def calibration_from_tf(
    intrinsics: Intrinsics,
    tree: TfTree,
    lidar_frame: str,
    camera_frame: str = "",
    *,
    left: Intrinsics | None = None,
    stated: Stated | None = None,
) -> Loaded:
    """Join a camera and tf. `left` is the left camera where this one is a stereo pair's right."""
    camera_frame, stated = camera_frame or intrinsics.frame_id, stated or Stated()
    for sensor, frame in (("cloud", lidar_frame), ("camera", camera_frame)):
        if not frame.strip("/"):
            raise InputError(f"the {sensor} has no frame_id to look up in tf")
    if lidar_frame.lstrip("/") == camera_frame.lstrip("/"):
        route = f"none, as cloud and camera share the frame {camera_frame}"
    else:
        route = tree.describe(camera_frame, lidar_frame)
    baselines = _baselines(intrinsics, tree, camera_frame, left, stated.baseline_in)
    frames = camera_frames(intrinsics, camera_frame, stated.camera_frame_is, left if IN_P in baselines else None)
    T_frame_lidar, readings = tree.lookup(camera_frame, lidar_frame), []
    for frame_is, baseline_in in product(frames, baselines):
        step = _into_raw_camera(intrinsics, left, frame_is, baseline_in)
        choices = (FRAME, frame_is, frames), (BASELINE, baseline_in, baselines)
        answers = {question: answer for question, answer, possible in choices if len(possible) > 1}
        readings.append(Reading(intrinsics.with_extrinsic(step @ T_frame_lidar), answers))
    remarks = "".join(f"; {remark}" for remark in _remarks(intrinsics, left, camera_frame, frames[0], baselines[0]))
    origin = f"intrinsics from {intrinsics.origin}; LiDAR to camera from {tree.name}: {route}{remarks}"
    loaded = Loaded(readings[0].calibration, origin, source=tree.name, chain=Chain(tree, camera_frame, lidar_frame))
    return replace(loaded, alternatives=tuple(readings))


def camera_frames(intrinsics: Intrinsics, frame: str, stated: str, left: Intrinsics | None = None) -> list[str]:
    """Whose frame a transform may end in, the raw camera's or the rectified one's, likeliest first.

    CameraInfo's definition has the raw one. But image_geometry and RViz project with P straight from that frame, so
    rigs that were set up with them have the rectified one.
    """
    if all(same_pose(turn_of(camera.rectification), np.eye(4)) for camera in (intrinsics, left or intrinsics)):
        return [RAW]
    if stated:
        return [stated]
    rectified = says_rectified(frame) or is_for_rectified_images(intrinsics.camera, intrinsics.rectification)
    return [RECTIFIED, RAW] if rectified else [RAW, RECTIFIED]


def _baselines(right: Intrinsics, tree: TfTree, frame: str, left: Intrinsics | None, stated: str) -> list[str]:
    """Where the baseline may be, likeliest first.

    By ROS's convention a right camera names the left one's frame and has the baseline in P. Some drivers fill in P
    and name the right camera's own frame as well, where the baseline would count twice.
    """
    if not right.shift_m.any() or right.rectification is None:
        return [IN_TF]
    if stated:
        return [stated]
    if _left_frame(right.shift_m, tree, frame):
        return [IN_TF]
    if left and left.frame_id:
        return [IN_P if left.frame_id.lstrip("/") == frame.lstrip("/") else IN_TF]
    # The convention knows only cameras to the right of the first, whose shift is negative.
    return [IN_TF, IN_P] if "right" in frame.lower() or right.shift_m[0] > 0 else [IN_P, IN_TF]


def _into_raw_camera(camera: Intrinsics, left: Intrinsics | None, frame_is: str, baseline_in: str) -> np.ndarray:
    """From the frame that a camera names to its own raw optical frame, by way of the rectified one."""
    if (frame_is, baseline_in) == (RAW, IN_TF):
        return np.eye(4)
    turn = turn_of(camera.rectification)
    left_turn = turn_of(left.rectification) if left and left.rectification else turn
    shift = rigid(np.eye(3), camera.shift_m) if baseline_in == IN_P else np.eye(4)
    return np.asarray(turn.T @ shift @ (left_turn if frame_is == RAW else np.eye(4)))


def _remarks(camera: Intrinsics, left: Intrinsics | None, frame: str, frame_is: str, baseline_in: str) -> Iterator[str]:
    if frame_is == RECTIFIED:
        yield f"{frame} is taken for the rectified camera's frame, which holds R already"
    baseline = f"P's baseline of {np.linalg.norm(camera.shift_m):.4f} m"
    if baseline_in == IN_P:
        guessed = left is None and frame_is == RAW and not same_pose(turn_of(camera.rectification), np.eye(4))
        assumption = ", assuming that the two cameras are parallel" * guessed
        yield f"{frame} is taken for the left camera's and {baseline} is added{assumption}"
    elif camera.shift_m.any():
        yield f"{baseline} is not added, as {frame} is the camera's own"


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
