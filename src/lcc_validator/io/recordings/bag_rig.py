"""What a bag says about the rig: CameraInfo, tf and odometry. Each is read only when it is asked for."""

from __future__ import annotations

import copy
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, Iterator, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.readings import CAMERA_INFO, Reading
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import inverted
from lcc_validator.io.calibrations.assembly import NotPublished, PublishedRig, Sensor
from lcc_validator.io.calibrations.info_topics import camera_info_topics
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.calibrations.rectification import is_for_rectified_images
from lcc_validator.io.calibrations.tf_tree import TfTree, seconds
from lcc_validator.io.pose_sources import TF, PoseSource, first_usable
from lcc_validator.io.recordings.bag_store import TF_TYPES, BagStore
from lcc_validator.io.recordings.base import Selection
from lcc_validator.io.ros1_poses import ODOMETRY_TYPE
from lcc_validator.io.ros1_wire import IMAGE_TYPES

_MIN_BASELINE_M = 0.005
# A left and a right camera may also be two that look out to the sides.
_MIN_AXES_COSINE = 0.9


class BagRig(PublishedRig):
    """`window_ns` bounds what is read of topics that change; `notes` is added to."""

    def __init__(
        self,
        store: BagStore,
        camera: Sensor,
        lidar: Sensor,
        window_ns: tuple[int, int],
        notes: list[str],
        selection: Selection,
    ) -> None:
        super().__init__(camera, lidar, selection.stated)
        self._store, self._window_ns, self._notes = store, window_ns, notes
        self._selection = selection
        self._info_topics: dict[Sensor, list[str]] = {}

    def calibration(self, *, rectified: bool) -> Loaded:
        """The selection's file, with whichever half it lacks taken from CameraInfo or tf; without a file, both."""
        try:
            loaded = self._assembled(rectified=rectified)
        except NotPublished as error:
            raise NotPublished(f"{self._store.path}: {error}") from error
        if rectified:
            return loaded
        known_raw = self._has_rectified_twin()
        loaded = replace(loaded, alternatives=self._by_each_camera_info(loaded), known_raw=known_raw)
        if known_raw or loaded.calibration.rectification is not None:
            return loaded
        return replace(loaded, if_rectified=self.with_rectification(loaded, same_lens=True).calibration.rectification)

    def stereo(self, right: Sensor, *, rectified: bool) -> tuple[Camera, np.ndarray] | None:
        try:
            left_camera, right_camera = self.intrinsics(self.camera), self.intrinsics(right)
            own = self.through_tf(left_camera, left_camera.frame_id, None).calibration
            other = self.through_tf(right_camera, left_camera.frame_id, left_camera).calibration
        except InputError as error:
            self._notes.append(f"the right images are not used: {error}")
            return None
        rectified |= self._selection.may_be_rectified and is_for_rectified_images(own.camera, own.rectification)
        left = own.for_images(rectified=rectified)
        other = other.for_images(rectified=rectified)
        T_right_left = other.T_camera_lidar @ inverted(left.T_camera_lidar)
        if np.linalg.norm(T_right_left[:3, 3]) < _MIN_BASELINE_M or T_right_left[2, 2] < _MIN_AXES_COSINE:
            self._notes.append("the right images are not used: by CameraInfo and tf, the cameras are no stereo pair")
            return None
        return other.camera, T_right_left

    def trajectory(self, cloud_stamps: Sequence[float]) -> Trajectory | None:
        """The LiDAR's poses from tf, else from the first odometry topic that tf ties to it."""

        def overlaps(found: Trajectory) -> bool:
            return bool(found.stamps[0] <= max(cloud_stamps) and found.stamps[-1] >= min(cloud_stamps))

        choice = first_usable(self._pose_sources(), self.tree(moving=True, history=True), self.lidar.frame_id, overlaps)
        notes = [*choice.refusals, *[f"the LiDAR's motion is taken from {choice.source}"] * bool(choice.source)]
        self._notes += [note for note in notes if note not in self._notes]
        return choice.trajectory

    def tree(self, *, moving: bool, history: bool = False) -> TfTree:
        """Static links are latched, so they are gathered from the whole bag, whatever the window."""
        tree, topics = TfTree(history), self._store.topics_of(TF_TYPES)
        static = [topic for topic in topics if topic.endswith("tf_static")]
        for message in self._store.objects(static):
            tree.add(message, static=True)
        for message in self._store.objects(set(topics) - set(static) if moving else (), *self._window_ns):
            tree.add(message, static=False)
        return tree

    def camera_info(self, camera: Sensor) -> Any:
        return next(map(self._first, self.info_topics(camera)), None)

    def info_topics(self, camera: Sensor) -> list[str]:
        """The one that is stated, else those that the names suggest, else the nearest with the image's frame."""
        if camera not in self._info_topics:
            self._info_topics[camera] = self._find_info_topics(camera)
        return self._info_topics[camera]

    def _find_info_topics(self, camera: Sensor) -> list[str]:
        topics, wanted = self._store.topics_of(["sensor_msgs/CameraInfo"]), self.stated.camera_info_topic
        if wanted and camera.topic == self.camera.topic:
            if found := [topic for topic in topics if topic.strip("/") == wanted.strip("/")]:
                return found
            choices = ", ".join(topics) or "there are none"
            raise InputError(f"--camera-info-topic {wanted} is not among the CameraInfo topics: {choices}")
        if named := camera_info_topics(camera.topic, topics):
            return named
        topics.sort(key=lambda topic: -_shared_length(topic, camera.topic))
        in_frame = (topic for topic in topics if self._first(topic).header.frame_id == camera.frame_id)
        return list(islice(in_frame, 1)) if camera.frame_id else []

    def _assembled(self, *, rectified: bool) -> Loaded:
        selection = self._selection
        if self.stated.camera_info_topic:
            with blaming(self._store.path):
                self.info_topics(self.camera)
        files = selection.calibration_file, selection.intrinsics_file
        return self.assemble(*files, selection.camera, rectified=rectified)

    def _by_each_camera_info(self, loaded: Loaded) -> tuple[Reading, ...]:
        """The readings, with those under each other CameraInfo that may be the image's and gives another camera."""
        topics, found = self.info_topics(self.camera), {}
        for topic in topics[1:]:
            rig = copy.copy(self)
            rig._info_topics = {self.camera: [topic]}
            with suppress(InputError):
                other = rig._assembled(rectified=False)
                if other.calibration.camera != loaded.calibration.camera:
                    found[topic] = other
        if not found:
            return loaded.readings
        by_topic = {topics[0]: loaded, **found}.items()
        return tuple(reading.answering(CAMERA_INFO, topic) for topic, each in by_topic for reading in each.readings)

    def _has_rectified_twin(self) -> bool:
        """Nobody rectifies an image twice."""
        base = self.camera.topic.rsplit("/compressed", 1)[0].rpartition("/")[0]
        beside = (topic for topic in self._store.topics_of(IMAGE_TYPES) if topic.startswith(f"{base}/image_rect"))
        return any(topic != self.camera.topic for topic in beside)

    def _pose_sources(self) -> Iterator[PoseSource]:
        """A topic is read only once those before it have been refused."""
        yield TF
        for topic in self._store.topics_of([ODOMETRY_TYPE]):
            poses = TfTree()
            for message in self._store.objects([topic], *self._window_ns):
                stamp = seconds(message.header.stamp)
                poses.add_pose(message.header.frame_id, message.child_frame_id, stamp, message.pose.pose)
            yield PoseSource(topic, poses)

    def _first(self, topic: str) -> Any:
        """The first message in the window; a topic that was latched has its only one before it."""
        return next(self._store.objects([topic], *self._window_ns), None) or next(self._store.objects([topic]))


def _shared_length(one: str, other: str) -> int:
    """Of the start that two names have in common."""
    return next((at for at, (a, b) in enumerate(zip(one, other)) if a != b), min(len(one), len(other)))
