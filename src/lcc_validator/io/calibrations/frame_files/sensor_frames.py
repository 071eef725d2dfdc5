"""Which of a robot's frames are its cameras' and its LiDAR's, where no recording names them."""

from __future__ import annotations

import re
from typing import Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import T_BODY_OPTICAL
from lcc_validator.io.calibrations.records import Chain
from lcc_validator.io.calibrations.tf_tree import TfTree

_LIDAR = re.compile(r"lidar|velo|vlp|ouster|\bos\d?_|livox|hesai|pandar|laser", re.IGNORECASE)
_NO_LIDAR = re.compile(r"imu|cam|optical", re.IGNORECASE)
_NO_CAMERA = re.compile(r"imu|gyro|accel|depth", re.IGNORECASE)
_HOUSING = re.compile(r"_(base_link|base|mount|mount_link)$")
_ROUNDED_TURN = 2e-3  # People write 1.57 for a right angle.


def is_optical_turn(T_parent_child: np.ndarray) -> bool:
    """Whether a link turns body axes into optical ones, and no further."""
    return bool(np.allclose(T_parent_child[:3, :3], T_BODY_OPTICAL[:3, :3], atol=_ROUNDED_TURN))


def is_lidar_name(frame: str) -> bool:
    return bool(_LIDAR.search(frame) and not _NO_LIDAR.search(frame))


def camera_frames(tree: TfTree, wanted: str = "") -> list[str]:
    """The frame of that name, or else the optical ones whose name holds it. A `camera_link` has other axes."""
    optical = [
        child
        for parent, child in tree.links
        if ("optical" in child.lower() or is_optical_turn(tree.pose(parent, child))) and not _NO_CAMERA.search(child)
    ]
    picked = [frame for frame in optical if wanted.strip("/") in frame]
    exact = [frame for frame in tree.frames if frame == wanted.strip("/")]
    return exact if exact and (exact[0] in picked or not picked) else picked


def lidar_frames(tree: TfTree, wanted: str = "") -> list[str]:
    """The frame of that name, or else those that are named after a LiDAR and are not merely its housing."""
    if wanted:
        return [frame for frame in tree.frames if frame == wanted.strip("/")]
    named = [frame for frame in tree.frames if is_lidar_name(frame)]
    return [frame for frame in named if not _HOUSING.search(frame)]


def chain_in(tree: TfTree, camera: str = "", lidar: str = "") -> Chain:
    """From the one LiDAR to the one camera that go by these names, or that there are."""
    camera_frame = _only_one(camera_frames(tree, camera), "the camera's optical frame", "--camera")
    lidar_frame = _only_one(lidar_frames(tree, lidar), "the LiDAR's frame", "--lidar-frame, in lcc convert or lcc diff")
    return Chain(tree, camera_frame, lidar_frame)


def _only_one(frames: Sequence[str], sensor: str, flag: str) -> str:
    if len(frames) != 1:
        found = f"may be any of {', '.join(frames[:12])}" if frames else "is not among its frames, or not by its name"
        raise InputError(f"{sensor} {found}; name it with {flag}")
    return frames[0]
