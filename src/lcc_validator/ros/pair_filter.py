"""A message_filters filter around the ROS-free pairer.

The stock approximate synchroniser takes the first partner within the slop instead of the nearest, holds its lock
during the callback, and starves when a bag loops.
"""

from __future__ import annotations

import threading
import time
from functools import lru_cache, partial
from typing import Any, Callable

import message_filters
import numpy as np
import rospy

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.pairing import Message, Pair, Pairer
from lcc_validator.frames.repeats import CAMERA, LIDAR, Versions, same_values
from lcc_validator.io import ros1_wire
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.messages import payload
from lcc_validator.ros.large_messages import SensorSubscriber
from lcc_validator.settings import Settings


class PairFilter(message_filters.SimpleFilter):
    """Subscribes to both sensors and signals each `Pair`. Callbacks run under its lock, so they must only store."""

    def __init__(
        self, image_topic: str, cloud_topic: str, settings: Settings, on_bad_message: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.image_topic, self.cloud_topic = rospy.resolve_name(image_topic), rospy.resolve_name(cloud_topic)
        self.topics = {CAMERA: self.image_topic, LIDAR: self.cloud_topic}
        self.pairer = Pairer(settings)
        self.lock = threading.Condition()
        self._on_bad_message = on_bad_message

    def subscribe(self) -> None:
        """Start listening."""
        images = self.image_topic, ros1_wire.IMAGE_TYPES, decode_image, self.pairer.add_image, Versions(same_values)
        clouds = self.cloud_topic, ros1_wire.CLOUD_TYPES, decode_cloud, self.pairer.add_cloud, Versions(same_values)
        SensorSubscriber(self.image_topic, partial(self._receive, *images))
        SensorSubscriber(self.cloud_topic, partial(self._receive, *clouds), bytes_after_data=1)  # `is_dense`
        threading.Thread(target=self._keep_deadlines, name="pairing", daemon=True).start()

    def configure(self, settings: Settings) -> None:
        with self.lock:
            self.pairer.configure(settings)

    def _receive(
        self,
        topic: str,
        types: tuple[str, ...],
        decode: Callable[[Any], Any],
        add: Callable[[Message[Any]], list[Pair]],
        versions: Versions[np.ndarray],
        type_name: str,
        serialised: memoryview,
    ) -> None:
        arrival = time.monotonic()
        try:
            with blaming(topic):
                record = ros1_wire.parse(type_name, serialised)
                if type_name not in types:
                    raise InputError(f"its type is {type_name}, not {' or '.join(types)}")
        except InputError as error:
            self._on_bad_message(str(error))
            return
        decode_once = lru_cache(maxsize=1)(partial(_decoded, topic, decode, record))
        header, version = record.header, versions.of(payload(record))
        with self.lock:
            self._signal(add(Message(header.stamp, arrival, decode_once, len(serialised), header, version)))
            if self.pairer.deadline is not None:
                self.lock.notify()

    def _keep_deadlines(self) -> None:
        """Release a pair whose nearer partner never comes."""
        with self.lock:
            while True:
                deadline = self.pairer.deadline
                self.lock.wait(None if deadline is None else deadline - time.monotonic())
                if self.pairer.deadline is not None:
                    self._signal(self.pairer.poll(time.monotonic()))

    def _signal(self, pairs: list[Pair]) -> None:
        for pair in pairs:
            self.signalMessage(pair)


def _decoded(topic: str, decode: Callable[[Any], Any], record: Any) -> Any:
    with blaming(topic):
        return decode(record)
