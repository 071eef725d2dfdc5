"""What a bag says about the rig: CameraInfo, tf and odometry. Each is read only when it is asked for."""

from __future__ import annotations

import posixpath
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.motion import Trajectory
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import inverted
from lcc_validator.io.calibrations import loader
from lcc_validator.io.calibrations.from_tf import calibration_from_tf
from lcc_validator.io.calibrations.intrinsics import Intrinsics, from_camera_info
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.calibrations.tf_tree import TfTree, seconds
from lcc_validator.io.recordings.bag_store import TF_TYPES, BagStore
from lcc_validator.io.recordings.base import Selection

_MIN_BASELINE_M = 0.005
# A left and a right camera may also be two that look out to the sides.
_MIN_AXES_COSINE = 0.9


class Sensor(NamedTuple):
    topic: str
    frame_id: str


class BagRig:
    """`window_ns` bounds what is read of topics that change; `notes` is added to."""

    def __init__(
        self, store: BagStore, camera: Sensor, lidar: Sensor, window_ns: tuple[int, int], notes: list[str]
    ) -> None:
        self._store, self._camera, self._lidar = store, camera, lidar
        self._window_ns, self._notes = window_ns, notes

    def calibration(self, selection: Selection, *, rectified: bool) -> Loaded:
        """The selection's file, with whichever half it lacks taken from CameraInfo or tf; without a file, both."""
        file, intrinsics, camera = selection.calibration_file, selection.intrinsics_file, selection.camera
        if not file:
            return self._from_tf(intrinsics, camera)
        try:
            loaded = loader.load_calibration(file, intrinsics=intrinsics, camera=camera)
        except loader.MissingExtrinsic:
            return self._from_tf(intrinsics or file, camera)
        except loader.MissingIntrinsics:
            if self._camera_info(self._camera) is None:
                raise
            return loader.load_calibration(file, intrinsics=self._intrinsics(self._camera), camera=camera)
        return self._with_rectification(loaded) if rectified else loaded

    def stereo(self, right: Sensor, *, rectified: bool) -> tuple[Camera, np.ndarray] | None:
        try:
            left_camera, right_camera = self._intrinsics(self._camera), self._intrinsics(right)
            left = left_camera.with_extrinsic(np.eye(4)).for_images(rectified=rectified)
            other = self._through_tf(right_camera, left_camera.frame_id, left_camera).calibration
        except InputError as error:
            self._notes.append(f"the right images are not used: {error}")
            return None
        other = other.for_images(rectified=rectified)
        T_right_left = other.T_camera_lidar @ inverted(left.T_camera_lidar)
        if np.linalg.norm(T_right_left[:3, 3]) < _MIN_BASELINE_M or T_right_left[2, 2] < _MIN_AXES_COSINE:
            self._notes.append("the right images are not used: by CameraInfo and tf, the cameras are no stereo pair")
            return None
        return other.camera, T_right_left

    def trajectory(self, cloud_stamps: Sequence[float]) -> Trajectory | None:
        """The LiDAR's poses from tf, else from the first odometry topic that tf ties to it."""
        for topic in ("", *self._store.topics_of(["nav_msgs/Odometry"])):
            tree = self._tree(moving=True, history=True)
            for message in self._store.objects([topic], *self._window_ns):
                header = message.header
                tree.add_pose(header.frame_id, message.child_frame_id, seconds(header.stamp), message.pose.pose)
            found = tree.trajectory(self._lidar.frame_id)
            if found and found.stamps[0] <= max(cloud_stamps) and found.stamps[-1] >= min(cloud_stamps):
                self._notes.append(f"the LiDAR's motion is taken from {topic or 'tf'}")
                return found
            if found or topic:
                fault = "it is on another clock than the clouds" if found else "tf does not tie it to the LiDAR"
                self._notes.append(f"the motion in {topic or 'tf'} is not used: {fault}")
        return None

    def _from_tf(self, intrinsics_file: str, camera: str) -> Loaded:
        own = loader.load_intrinsics(intrinsics_file, camera) if intrinsics_file else None
        try:
            intrinsics = own or self._intrinsics(self._camera)
            left = self._camera_info(Sensor(self._camera.topic.replace("right", "left"), ""))
            is_right = "right" in self._camera.topic and left is not None and intrinsics.shift_m.any()
            loaded = self._through_tf(intrinsics, self._lidar.frame_id, from_camera_info(left) if is_right else None)
        except InputError as error:
            raise InputError(f"{self._store.path}: {error}; name a calibration file with --calibration") from error
        return replace(loaded, files=(Path(intrinsics_file).expanduser(),) if own else ())

    def _through_tf(self, camera: Intrinsics, frame: str, left: Intrinsics | None) -> Loaded:
        camera_frame = camera.frame_id or self._camera.frame_id
        try:
            return calibration_from_tf(camera, self._tree(moving=False), frame, camera_frame, left=left)
        except InputError:  # Only now is /tf worth another pass through the bag.
            return calibration_from_tf(camera, self._tree(moving=True), frame, camera_frame, left=left)

    def _tree(self, *, moving: bool, history: bool = False) -> TfTree:
        """Static links are latched, so they are gathered from the whole bag, whatever the window."""
        tree, topics = TfTree(history), self._store.topics_of(TF_TYPES)
        static = [topic for topic in topics if topic.endswith("tf_static")]
        for message in self._store.objects(static):
            tree.add(message, static=True)
        for message in self._store.objects(set(topics) - set(static) if moving else (), *self._window_ns):
            tree.add(message, static=False)
        return tree

    def _with_rectification(self, loaded: Loaded) -> Loaded:
        """Rectified images follow CameraInfo's R and P, which most calibration files leave out."""
        calibration, message = loaded.calibration, self._camera_info(self._camera)
        try:
            recorded = from_camera_info(message) if message and calibration.rectification is None else None
        except InputError:
            return loaded
        if recorded is None or not np.allclose(recorded.camera.K, calibration.camera.K, atol=0.01):
            return loaded
        calibration = replace(calibration, rectification=recorded.rectification)
        return replace(loaded, calibration=calibration, origin=f"{loaded.origin}; rectification from CameraInfo")

    def _intrinsics(self, camera: Sensor) -> Intrinsics:
        message = self._camera_info(camera)
        if message is None:
            raise InputError(f"no CameraInfo topic belongs to {camera.topic}")
        with blaming(camera.topic):
            intrinsics = from_camera_info(message)
        return replace(intrinsics, frame_id=intrinsics.frame_id or camera.frame_id)

    def _camera_info(self, camera: Sensor) -> Any:
        """The message in the image's namespace or the nearest above it, else the nearest with the image's frame."""
        topics = self._store.topics_of(["sensor_msgs/CameraInfo"])
        above = [topic for topic in topics if f"/{camera.topic}".startswith(f"/{topic}".rpartition("camera_info")[0])]
        above = [topic for topic in above if posixpath.basename(topic) == "camera_info"]
        if above:
            return self._first(max(above, key=len))
        topics.sort(key=lambda topic: -len(posixpath.commonprefix([topic, camera.topic])))
        messages = map(self._first, topics if camera.frame_id else ())
        return next((message for message in messages if message.header.frame_id == camera.frame_id), None)

    def _first(self, topic: str) -> Any:
        """The first message in the window; a topic that was latched has its only one before it."""
        return next(self._store.objects([topic], *self._window_ns), None) or next(self._store.objects([topic]))
