"""Which way a bare matrix maps, as far as its file's name and its numbers tell."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from lcc_validator.frames.readings import CAMERA_TO_LIDAR, LIDAR_TO_CAMERA

_CAMERA, _LIDAR = "(?:cam|image|img)[a-z]*", "(?:lidar|velo|laser|livox|ouster)[a-z]*"
_TO = r"[\W_\d]*?(?:to|2)[\W_]*"
# Not T_lidar_camera and the like, which people read both ways.
_NAMES = {CAMERA_TO_LIDAR: _CAMERA + _TO + _LIDAR, LIDAR_TO_CAMERA: _LIDAR + _TO + _CAMERA}
# Of the angle between the top of the image and the LiDAR's z axis. A steeper bracket than 45 degrees is rare.
_UPRIGHT_COSINE = math.cos(math.radians(50))


class Direction(NamedTuple):
    likeliest: str
    why: str
    settled: bool = False
    """Whether the other direction is ruled out, so that data are not asked."""
    presumed: bool = False
    """Whether it may be relied on where there are no data."""


def direction_of(matrix: np.ndarray, file_name: str, *, livox_layout: bool) -> Direction:
    named = [way for way, pattern in _NAMES.items() if re.search(pattern, file_name.lower())]
    # A camera's y axis points down, and a LiDAR's z axis up.
    cosines = {LIDAR_TO_CAMERA: -matrix[1, 2], CAMERA_TO_LIDAR: -matrix[2, 1]}
    upright = [way for way, cosine in cosines.items() if cosine > _UPRIGHT_COSINE]
    if len(named) == 1 and (named[0] in upright or not upright):
        return Direction(named[0], "as the file's name says", settled=True, presumed=True)
    if len(upright) == 1:
        usual = upright[0] == LIDAR_TO_CAMERA and not named
        return Direction(upright[0], "as only then is the camera upright", presumed=usual)
    if livox_layout and file_name == "extrinsic.txt":
        return Direction(LIDAR_TO_CAMERA, "as that tool writes it", presumed=True)
    return Direction(LIDAR_TO_CAMERA, "though neither its name nor its numbers say so")
