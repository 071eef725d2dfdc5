"""The calibration and mask that the node has in use."""

from __future__ import annotations

import re
import threading
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import rospy

from lcc_validator.errors import InputError
from lcc_validator.frames.pairing import Pair
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.io.calibrations.assembly import NotPublished
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.document import full_path
from lcc_validator.io.mask import read_mask
from lcc_validator.overlay.renderer import View
from lcc_validator.ros.published_rig import LiveRig
from lcc_validator.settings import NO_NUDGE, Settings

_RETRY_S = 0.3
# For so many retries, a calibration file for rectified images may still be joined by CameraInfo's R and P.
_RECTIFICATION_RETRIES = 10
# The readers' messages name `lcc` flags.
_PARAMETER_FOR_FLAG = {"--calibration": "calibration_file", "--intrinsics": "intrinsics_file", "--camera": "camera"}


class Rig:
    """Holds the current `View`. A change that fails raises `InputError` and leaves everything as it was."""

    def __init__(self, image_topic: str, cloud_topic: str, settings: Settings) -> None:
        self.settings, self._mask = settings, _mask_of(settings)
        self.view: View | None = None
        """None while CameraInfo or tf is awaited."""
        self.reloads = 0
        self._published = LiveRig(image_topic, cloud_topic)
        self._lock = threading.RLock()
        self._loaded: Loaded | None = None
        self._preview: tuple[View, float] | None = None
        self._retried_at, self._retries_left, self._waiting_for = 0.0, _RECTIFICATION_RETRIES, ""
        try:
            self.reload()
        except NotPublished:
            rospy.loginfo("waiting for CameraInfo or tf to complete the calibration")

    def reload(self) -> str:
        """Read the calibration as the parameters and the robot give it now, and say where it is from."""
        file, intrinsics, camera = (
            str(rospy.get_param(f"~{name}", "")) for name in ("calibration_file", "intrinsics_file", "camera")
        )
        with self._lock:
            try:
                loaded = self._published.assemble(file, intrinsics, camera, rectified=self.rectified)
            except InputError as error:
                message = re.sub(r"--\w+", lambda flag: _PARAMETER_FOR_FLAG.get(flag[0], flag[0]), str(error))
                raise (NotPublished if isinstance(error, NotPublished) else InputError)(message) from error
            self._published.rest()
            news, self._loaded = self._loaded is None or self._loaded.origin != loaded.origin, loaded
            self.reloads += 1
            self._refresh()
            if news:
                self._say_projection()
        return f"loaded {loaded.origin}"

    def view_for(self, pair: Pair) -> View:
        """The view, completed from CameraInfo and tf if need be: only a pair tells which two frames to look up."""
        with self._lock:
            published = self._published
            published.camera = published.camera._replace(frame_id=pair.image.header.frame_id)
            published.lidar = published.lidar._replace(frame_id=pair.clouds[0].header.frame_id)
            if self._incomplete() and time.monotonic() - self._retried_at > _RETRY_S:
                self._retry()
            if self.view is None:
                raise InputError(f"no calibration yet: {self._waiting_for}")
            return self.view

    def configure(self, settings: Settings) -> None:
        with self._lock:
            if settings.image_mask != self.settings.image_mask:
                self._mask = _mask_of(settings)
            before, self.settings = self.settings, settings
            self._refresh()
            if settings.image_is_rectified != before.image_is_rectified and self._loaded:
                self._retries_left = _RECTIFICATION_RETRIES
                self._say_projection()

    def save(self, T_camera_lidar: np.ndarray | None = None) -> str:
        """Write a new file with an extrinsic for the images in use, by default the nudged one, and return its path."""
        with self._lock:
            if self.view is None or self._loaded is None:
                raise InputError("there is no calibration yet")
            wanted = self.view.nudged.T_camera_lidar if T_camera_lidar is None else T_camera_lidar
            calibration = self._loaded.calibration.with_extrinsic(wanted, rectified=self.rectified)
            source = full_path(next(iter(self._loaded.files), "calibration"))
        folder = full_path(Path(rospy.get_param("~save_directory", "") or source.parent))
        target = folder / f"{source.stem}_{datetime.now():%Y%m%d-%H%M%S-%f}.yaml"
        write_calibration(target, calibration, overwrite=False)
        return str(target)

    def preview(self, T_camera_lidar: np.ndarray) -> None:
        """Have the overlay drawn with another extrinsic for a while, or until anything is changed."""
        with self._lock:
            assert self.view is not None
            calibration = replace(self.view.calibration, T_camera_lidar=T_camera_lidar)
            view = replace(self.view, calibration=calibration, settings=replace(self.settings, **NO_NUDGE))
            self._preview = view, time.monotonic() + self.settings.refine_preview_sec

    @property
    def previewed(self) -> View | None:
        preview = self._preview
        return preview[0] if preview and time.monotonic() < preview[1] else None

    @property
    def rectified(self) -> bool:
        return self.settings.images_rectified(self._published.camera.topic)

    def _incomplete(self) -> bool:
        if self._loaded is None:
            return True
        return self.rectified and self._loaded.calibration.rectification is None and self._retries_left > 0

    def _retry(self) -> None:
        self._retried_at, self._retries_left = time.monotonic(), self._retries_left - 1
        if self._loaded is not None and self._published.camera_info(self._published.camera) is None:
            return
        try:
            self.reload()
            self._retries_left = 0
        except InputError as error:
            self._waiting_for = str(error)

    def _refresh(self) -> None:
        self._preview = None
        if self._loaded is not None:
            self.view = View(self._loaded.calibration.for_images(rectified=self.rectified), self.settings, self._mask)

    def _say_projection(self) -> None:
        assert self._loaded is not None
        lens = self._loaded.calibration.camera.lens
        how = "rectified: no distortion is applied" if self.rectified else f"raw: {lens.model}"
        rospy.loginfo("%s; images on %s are taken as %s", self._loaded.origin, self._published.camera.topic, how)


def _mask_of(settings: Settings) -> np.ndarray | None:
    return read_mask(full_path(Path(settings.image_mask))) if settings.image_mask else None
