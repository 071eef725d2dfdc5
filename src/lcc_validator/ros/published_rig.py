"""CameraInfo and tf as the running robot publishes them."""

from __future__ import annotations

import threading
import time
from copy import deepcopy
from typing import Any

import rospy
from sensor_msgs.msg import CameraInfo

from lcc_validator.errors import InputError
from lcc_validator.io.calibrations.assembly import Sensor
from lcc_validator.io.calibrations.info_topics import camera_info_topics, namespaces
from lcc_validator.io.calibrations.tf_tree import TfTree
from lcc_validator.io.ros1_poses import tf_samples
from lcc_validator.live.host import RunningRig

# A link on /tf has to be watched for a while before it can count as fixed.
_WATCH_S = 1.0


class LiveRig(RunningRig):
    """Subscribes to a topic when it is first asked about, so a complete calibration file costs no traffic."""

    def __init__(self, image_topic: str, cloud_topic: str) -> None:
        super().__init__(Sensor(image_topic, ""), Sensor(cloud_topic, ""))
        self._lock = threading.Lock()
        self._subscribers: dict[str, rospy.Subscriber] = {}
        self._infos: dict[str, CameraInfo] = {}
        self._info_topics: dict[str, list[str]] = {}
        self._static, self._all = TfTree(history=False), TfTree(history=False)
        self._moving_since: float | None = None

    def camera_info(self, camera: Sensor) -> Any:
        given = rospy.get_param("~camera_info_topic", "") if camera.topic == self.camera.topic else ""
        usual = [f"/{namespace}/camera_info".replace("//", "/") for namespace in namespaces(camera.topic)]
        published = [name for name, kind in rospy.get_published_topics() if kind == CameraInfo._type]
        # The likeliest topic that exists is the camera's, even while another is quicker to deliver.
        likely = camera_info_topics(camera.topic, {*published, *self._infos.copy()})[:1]
        topics = [rospy.resolve_name(given)] if given else likely
        for topic in topics if given else topics + usual:
            self._subscribe(topic, CameraInfo, lambda message, topic=topic: self._infos.update({topic: message}))
        self._info_topics[camera.topic] = topics
        return self._infos.get(topics[0]) if topics else None

    def info_topics(self, camera: Sensor) -> list[str]:
        return self._info_topics.get(camera.topic, [])

    def tree(self, *, moving: bool) -> TfTree:
        # rospy gives all subscribers of a topic the type that the first asked for, and the monitor takes tf as bytes.
        self._subscribe("/tf_static", rospy.AnyMsg, self._add_static)
        if moving:
            self._subscribe("/tf", rospy.AnyMsg, self._add_moving)
        with self._lock:
            if moving and self._moving_since and time.monotonic() - self._moving_since < _WATCH_S:
                raise InputError("watching /tf for the transform")
            return deepcopy(self._all if moving else self._static)

    def rest(self) -> None:
        """Stop reading /tf, which can be busy, unless the calibration came from there."""
        if "/tf" in self._subscribers and not self._needs_moving_links():
            self._subscribers.pop("/tf").unregister()

    def _needs_moving_links(self) -> bool:
        with self._lock:
            return len(self._static.fixed_to(self.lidar.frame_id)) < len(self._all.fixed_to(self.lidar.frame_id))

    def _subscribe(self, topic: str, kind: type, callback: Any) -> None:
        if topic not in self._subscribers:
            self._subscribers[topic] = rospy.Subscriber(topic, kind, callback)

    def _add_static(self, raw: rospy.AnyMsg) -> None:
        with self._lock:
            for sample in tf_samples(raw._buff):
                self._static.add_sample(sample, static=True)
                self._all.add_sample(sample, static=True)

    def _add_moving(self, raw: rospy.AnyMsg) -> None:
        with self._lock:
            self._moving_since = self._moving_since or time.monotonic()
            for sample in tf_samples(raw._buff):
                self._all.add_sample(sample, static=False)
