"""One calibration from the user's files and from what the robot publishes, live or in a bag."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.calibrations import loader
from lcc_validator.io.calibrations.from_tf import calibration_from_tf
from lcc_validator.io.calibrations.intrinsics import Intrinsics, from_camera_info
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.calibrations.tf_tree import TfTree


class NotPublished(InputError):
    """The files are sound, but CameraInfo or tf does not give what they leave open."""


class Sensor(NamedTuple):
    topic: str
    frame_id: str


class PublishedRig(ABC):
    """A camera and a LiDAR, with the CameraInfo and tf that come with them."""

    def __init__(self, camera: Sensor, lidar: Sensor) -> None:
        self.camera, self.lidar = camera, lidar

    @abstractmethod
    def camera_info(self, camera: Sensor) -> Any:
        """A camera's CameraInfo message, or None."""

    @abstractmethod
    def tree(self, *, moving: bool) -> TfTree:
        """The links of /tf_static, and with `moving` those of /tf too."""

    def assemble(self, file: str, intrinsics_file: str = "", camera: str = "", *, rectified: bool) -> Loaded:
        """The file's calibration, with whichever half it lacks taken from CameraInfo or tf; without a file, both."""
        if not file:
            return self._from_tf(intrinsics_file, camera)
        contents = loader.load_contents(file, intrinsics=intrinsics_file, camera=camera)
        if contents.links:
            loaded = self._from_tf(intrinsics_file, camera, contents.links)
            return replace(loaded, files=tuple(dict.fromkeys(contents.files + loaded.files)))
        try:
            loaded = loader.calibration_of(contents)
        except loader.MissingExtrinsic:
            return replace(self._from_tf(intrinsics_file or file, camera), files=contents.files)
        except loader.MissingIntrinsics as error:
            if self.camera_info(self.camera) is None:
                raise NotPublished(f"{error} (no CameraInfo belongs to {self.camera.topic})") from error
            loaded = loader.load_calibration(file, intrinsics=self.intrinsics(self.camera), camera=camera)
            return replace(loaded, files=contents.files)
        return self._with_rectification(loaded) if rectified else loaded

    def intrinsics(self, camera: Sensor) -> Intrinsics:
        message = self.camera_info(camera)
        if message is None:
            raise InputError(f"no CameraInfo topic belongs to {camera.topic}")
        with blaming(camera.topic):
            intrinsics = from_camera_info(message)
        return replace(intrinsics, frame_id=intrinsics.frame_id or camera.frame_id)

    def through_tf(
        self, camera: Intrinsics, frame: str, left: Intrinsics | None, links: TfTree | None = None
    ) -> Loaded:
        """`links` are those of a file, which count before what is published."""
        camera_frame = camera.frame_id or self.camera.frame_id
        if links:
            links = links.completed(camera_frame, frame, lambda: self.tree(moving=False))
            return calibration_from_tf(camera, links, frame, camera_frame, left=left)
        try:
            return calibration_from_tf(camera, self.tree(moving=False), frame, camera_frame, left=left)
        except InputError:  # Only now is /tf worth reading.
            return calibration_from_tf(camera, self.tree(moving=True), frame, camera_frame, left=left)

    def _from_tf(self, intrinsics_file: str, camera: str, links: TfTree | None = None) -> Loaded:
        own = loader.load_intrinsics(intrinsics_file, camera) if intrinsics_file else None
        try:
            intrinsics = own or self.intrinsics(self.camera)
            is_right = "right" in self.camera.topic and intrinsics.shift_m.any()
            left = self.camera_info(Sensor(self.camera.topic.replace("right", "left"), "")) if is_right else None
            loaded = self.through_tf(intrinsics, self.lidar.frame_id, from_camera_info(left) if left else None, links)
        except InputError as error:
            if links:
                raise
            raise NotPublished(f"{error}; name a calibration file with --calibration") from error
        return replace(loaded, files=intrinsics.files)

    def _with_rectification(self, loaded: Loaded) -> Loaded:
        """Rectified images follow CameraInfo's R and P, which most calibration files leave out."""
        calibration, message = loaded.calibration, self.camera_info(self.camera)
        try:
            recorded = from_camera_info(message) if message and calibration.rectification is None else None
        except InputError:
            return loaded
        if recorded is None or not np.allclose(recorded.camera.K, calibration.camera.K, atol=0.01):
            return loaded
        calibration = replace(calibration, rectification=recorded.rectification)
        return replace(loaded, calibration=calibration, origin=f"{loaded.origin}; rectification from CameraInfo")


def camera_info_topics(image_topic: str) -> Sequence[str]:
    """Where a camera's CameraInfo may be: in the image's namespace or one above it, nearest first."""
    parts = image_topic.strip("/").split("/")
    return ["/".join([*parts[:depth], "camera_info"]) for depth in reversed(range(len(parts)))]
