"""One calibration from the user's files and from what the robot publishes, live or in a bag."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from itertools import product, zip_longest
from typing import Any, NamedTuple, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.readings import FRAME, RECTIFIED
from lcc_validator.geometry.lens import Lens
from lcc_validator.io.calibrations import loader
from lcc_validator.io.calibrations.from_tf import calibration_from_tf, camera_frames
from lcc_validator.io.calibrations.intrinsics import Intrinsics, from_camera_info
from lcc_validator.io.calibrations.records import Loaded, Stated
from lcc_validator.io.calibrations.rectification import turn_of
from lcc_validator.io.calibrations.tf_tree import TfTree

_ROUNDED_TERM = 1e-3  # Distortion terms that were copied with three decimals differ by less.


class NotPublished(InputError):
    """The files are sound, but CameraInfo or tf does not give what they leave open."""


class Sensor(NamedTuple):
    topic: str
    frame_id: str


class PublishedRig(ABC):
    """A camera and a LiDAR, with the CameraInfo and tf that come with them."""

    def __init__(self, camera: Sensor, lidar: Sensor, stated: Stated | None = None) -> None:
        self.camera, self.lidar, self.stated = camera, lidar, stated or Stated()

    @abstractmethod
    def camera_info(self, camera: Sensor) -> Any:
        """A camera's CameraInfo message, or None."""

    @abstractmethod
    def tree(self, *, moving: bool) -> TfTree:
        """The links of /tf_static, and with `moving` those of /tf too."""

    def info_topics(self, camera: Sensor) -> Sequence[str]:
        """The topics that may describe a camera, if they are known. The first is that of `camera_info`."""
        return ()

    def assemble(self, file: str, intrinsics_file: str = "", camera: str = "", *, rectified: bool) -> Loaded:
        """The file's calibration, with whichever half it lacks taken from CameraInfo or tf; without a file, both."""
        if not file:
            return self._from_tf(intrinsics_file, camera)
        load = partial(loader.load_contents, file, camera=camera, direction=self.stated.direction)
        contents = load(intrinsics=intrinsics_file)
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
            published = self.intrinsics(self.camera)
            loaded = self._in_either_frame(loader.calibration_of(load(intrinsics=published)), published)
            return replace(loaded, files=contents.files)
        return self.with_rectification(loaded) if rectified else loaded

    def intrinsics(self, camera: Sensor) -> Intrinsics:
        message = self.camera_info(camera)
        if message is None:
            raise InputError(f"no CameraInfo topic belongs to {camera.topic}")
        with blaming(camera.topic):
            intrinsics = from_camera_info(message)
        origin = " on ".join([intrinsics.origin, *self.info_topics(camera)[:1]])
        return replace(intrinsics, frame_id=intrinsics.frame_id or camera.frame_id, origin=origin)

    def through_tf(
        self, camera: Intrinsics, frame: str, left: Intrinsics | None, links: TfTree | None = None
    ) -> Loaded:
        """`links` are those of a file, which count before what is published."""
        camera_frame = camera.frame_id or self.camera.frame_id

        def through(*, moving: bool) -> Loaded:
            published = partial(self.tree, moving=moving)
            tree = links.completed(camera_frame, frame, published) if links else published()
            return calibration_from_tf(camera, tree, frame, camera_frame, left=left, stated=self.stated)

        try:
            return through(moving=False)
        except InputError:  # Only now is /tf worth reading.
            return through(moving=True)

    def with_rectification(self, loaded: Loaded, *, same_lens: bool = False) -> Loaded:
        """Rectified images follow CameraInfo's R and P, which most calibration files leave out."""
        own, message = loaded.calibration, self.camera_info(self.camera)
        try:
            recorded = from_camera_info(message) if message and own.rectification is None else None
        except InputError:
            return loaded
        if recorded is None or not np.allclose(recorded.camera.K, own.camera.K, atol=0.01):
            return loaded
        if same_lens and not _same_lens(recorded.camera.lens, own.camera.lens):
            return loaded
        readings = tuple(
            replace(reading, calibration=replace(reading.calibration, rectification=recorded.rectification))
            for reading in loaded.readings
        )
        origin = f"{loaded.origin}; rectification from CameraInfo"
        return replace(loaded, calibration=readings[0].calibration, origin=origin, alternatives=readings)

    def _from_tf(self, intrinsics_file: str, camera: str, links: TfTree | None = None) -> Loaded:
        own = loader.load_intrinsics(intrinsics_file, camera) if intrinsics_file else None
        try:
            intrinsics = own or self.intrinsics(self.camera)
            is_right = "right" in self.camera.topic and intrinsics.shift_m.any()
            left = self.camera_info(Sensor(self.camera.topic.replace("right", "left"), "")) if is_right else None
            loaded = self.through_tf(intrinsics, self.lidar.frame_id, from_camera_info(left) if left else None, links)
        except InputError as error:
            advice = "" if links else "; name a calibration file with --calibration"
            raise NotPublished(f"{error}{advice}") from error
        return replace(loaded, files=intrinsics.files)

    def _in_either_frame(self, loaded: Loaded, published: Intrinsics) -> Loaded:
        """A file's extrinsic that comes without a camera may hold CameraInfo's R already, as tf may."""
        frames, readings = camera_frames(published, "", self.stated.camera_frame_is), []
        for frame_is, reading in product(frames, loaded.readings):
            undone = turn_of(published.rectification).T if frame_is == RECTIFIED else np.eye(4)
            calibration = replace(reading.calibration, T_camera_lidar=undone @ reading.calibration.T_camera_lidar)
            reading = replace(reading, calibration=calibration)
            readings.append(reading.answering(FRAME, frame_is) if len(frames) > 1 else reading)
        return replace(loaded, calibration=readings[0].calibration, alternatives=tuple(readings))


def _same_lens(one: Lens, other: Lens) -> bool:
    terms = zip_longest(one.coefficients, other.coefficients, fillvalue=0.0)
    return type(one) is type(other) and all(abs(a - b) < _ROUNDED_TERM for a, b in terms)
