"""The overlay's topics."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import numpy as np
import rospy
from sensor_msgs.msg import CompressedImage, PointCloud2, PointField
from std_msgs.msg import Header, String

from lcc_validator.io.jpeg_encoder import JpegEncoder
from lcc_validator.io.json_text import json_text
from lcc_validator.io.pcd import color_fields
from lcc_validator.ros.large_messages import PicturePublisher

_COLOURED_FIELDS = [PointField(name, 4 * index, PointField.FLOAT32, 1) for index, name in enumerate([*"xyz", "rgb"])]


class Outputs:
    """Each queue holds one picture, so a slow subscriber misses frames instead of falling behind."""

    def __init__(self, fused_topic: str, info_topic: str, cloud_topic: str) -> None:
        self._encoder = JpegEncoder()
        self._raw = PicturePublisher(fused_topic)
        self._jpeg = rospy.Publisher(f"{self._raw.resolved_name}/compressed", CompressedImage, queue_size=1)
        self._info = rospy.Publisher(info_topic, String, queue_size=10, tcp_nodelay=True)
        self._cloud = rospy.Publisher(cloud_topic, PointCloud2, queue_size=1)

    @property
    def cloud_wanted(self) -> bool:
        return bool(self._cloud.get_num_connections())

    @property
    def picture_wanted(self) -> bool:
        return bool(self._raw.get_num_connections() or self._jpeg.get_num_connections())

    def picture_messages(self, picture: np.ndarray, header: Header, jpeg_quality: int) -> list[Callable[[], None]]:
        """The overlay for each transport that has a subscriber, as the call that publishes it."""
        messages: list[Callable[[], None]] = []
        if self._raw.get_num_connections():
            messages.append(partial(self._raw.publish_picture, header, picture))
        if self._jpeg.get_num_connections():
            jpeg = self._encoder.encode(picture, jpeg_quality)
            messages.append(partial(self._jpeg.publish, CompressedImage(header, "bgr8; jpeg compressed bgr8", jpeg)))
        return messages

    def publish(self, picture_messages: list[Callable[[], None]], info: dict[str, Any]) -> None:
        for publish in picture_messages:
            publish()
        self._info.publish(json_text(info))

    def publish_cloud(self, xyz: np.ndarray, colours_bgr: np.ndarray, header: Header) -> None:
        rows = np.column_stack([xyz, color_fields(colours_bgr)["rgb"]])
        step = 4 * len(_COLOURED_FIELDS)
        cloud = PointCloud2(header, 1, len(rows), _COLOURED_FIELDS, False, step, rows.nbytes, rows.tobytes(), True)
        self._cloud.publish(cloud)
