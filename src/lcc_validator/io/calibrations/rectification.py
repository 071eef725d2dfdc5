"""What a CameraInfo leaves open: whether the images are rectified, and whether the transform holds its R."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lcc_validator.frames.readings import IMAGES, RAW, RECTIFIED, Reading
from lcc_validator.geometry.camera import Camera, Rectification
from lcc_validator.geometry.pose import angle_and_distance, pose_error, rigid
from lcc_validator.io.calibrations.records import Loaded

# Of the image's diagonal. A lens is centred better than this, so a principal point further off is another image's.
_OFF_CENTRE = 0.05
# Readings that lie closer together are one: it is a fifth of the least error that is flagged by default.
_SAME_DEG, _SAME_M = 0.05, 0.01


def is_for_rectified_images(camera: Camera, rectification: Rectification | None) -> bool:
    """Whether P suits the stated image size and K does not, as where a converter has copied both from a data set."""
    if rectification is None or camera.size is None or camera.size != rectification.camera.size:
        return False
    width, height = camera.size
    raw, rectified = (math.hypot(c.cx - width / 2, c.cy - height / 2) for c in (camera, rectification.camera))
    return raw > _OFF_CENTRE * math.hypot(width, height) and rectified < raw / 2


def same_pose(one: np.ndarray, other: np.ndarray) -> bool:
    return bool((angle_and_distance(pose_error(one, other)) < (_SAME_DEG, _SAME_M)).all())


def turn_of(rectification: Rectification | None) -> np.ndarray:
    """From the raw camera's frame to the rectified one's."""
    return np.eye(4) if rectification is None else rigid(rectification.rotation, (0, 0, 0))


def raw_or_rectified(loaded: Loaded) -> list[Reading]:
    """Each reading for both kinds of image, if it describes a rectified camera that differs from the raw one.

    A calibration that describes none gets no second reading. Otherwise any distortion terms would pass on a lens
    that has no distortion.
    """
    likely, unlikely = [], []
    for reading in loaded.readings:
        camera, rectification = reading.calibration.camera, reading.calibration.rectification or loaded.if_rectified
        if rectification is None or (rectification.camera == camera and same_pose(turn_of(rectification), np.eye(4))):
            likely.append(reading)
            continue
        rectified = replace(reading, calibration=replace(reading.calibration, rectification=rectification))
        both = reading.answering(IMAGES, RAW), rectified.answering(IMAGES, RECTIFIED)
        first, second = reversed(both) if is_for_rectified_images(camera, rectification) else both
        likely.append(first)
        unlikely.append(second)
    return likely + unlikely
