"""The calibration and mask that the node has in use."""

from __future__ import annotations

import threading
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import rospy

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import disturbed, inverted
from lcc_validator.io.calibration_file import read_calibration, write_calibration
from lcc_validator.io.document import full_path
from lcc_validator.io.mask import read_mask
from lcc_validator.overlay.renderer import View
from lcc_validator.settings import Settings


class Rig:
    """Holds the current `View`. A change that fails raises `InputError` and leaves everything as it was."""

    def __init__(self, image_topic: str, settings: Settings) -> None:
        self._image_topic = image_topic
        self._lock = threading.RLock()
        self._settings, self._mask = settings, _mask_of(settings)
        self.view: View
        self.reload()

    def reload(self) -> str:
        """Read the file that `~calibration_file` names now, and say what was read."""
        name = rospy.get_param("~calibration_file", "")
        if not name:
            raise InputError("no calibration is given; set calibration_file")
        with self._lock:
            path = full_path(Path(name))
            self._calibration, self.path = read_calibration(path), path
            self._refresh()
            self._say_projection()
        return f"loaded {path}"

    def configure(self, settings: Settings) -> None:
        with self._lock:
            if settings.image_mask != self._settings.image_mask:
                self._mask = _mask_of(settings)
            before, self._settings = self._settings, settings
            self._refresh()
            if settings.image_is_rectified != before.image_is_rectified:
                self._say_projection()

    def save(self) -> str:
        """Write the calibration with the nudge applied as a new file, and return its path."""
        with self._lock:
            in_use, calibration = self.view.calibration.T_camera_lidar, self._calibration
            T_raw_used = calibration.T_camera_lidar @ inverted(in_use)  # undoes any rectification
            nudged = replace(calibration, T_camera_lidar=T_raw_used @ disturbed(in_use, self._settings.nudge))
            folder = full_path(Path(rospy.get_param("~save_directory", "") or self.path.parent))
            target = folder / f"{self.path.stem}_{datetime.now():%Y%m%d-%H%M%S-%f}.yaml"
            write_calibration(target, nudged, overwrite=False)
        return str(target)

    @property
    def rectified(self) -> bool:
        return self._settings.images_rectified(self._image_topic)

    def _refresh(self) -> None:
        self.view = View(self._calibration.for_images(rectified=self.rectified), self._settings, self._mask)

    def _say_projection(self) -> None:
        how = "rectified: no distortion is applied" if self.rectified else f"raw: {self._calibration.camera.lens.model}"
        rospy.loginfo("calibration %s; images on %s are taken as %s", self.path, self._image_topic, how)


def _mask_of(settings: Settings) -> np.ndarray | None:
    return read_mask(full_path(Path(settings.image_mask))) if settings.image_mask else None
