"""The overlay's topics."""

from __future__ import annotations

import struct
from typing import Any, BinaryIO

import cv2
import numpy as np
import rospy
from cv_bridge import CvBridge
from sensor_msgs.msg import CompressedImage, Image, PointCloud2, PointField
from std_msgs.msg import Header, String

from lcc_validator.io.json_text import json_text
from lcc_validator.io.pcd import color_fields

_COLOURED_FIELDS = [PointField(name, 4 * index, PointField.FLOAT32, 1) for index, name in enumerate([*"xyz", "rgb"])]


class _DirectImage(Image):
    """An Image that writes its pixels straight into rospy's buffer; the generated code packs a copy of them first."""

    def __init__(self, header: Header, picture: np.ndarray, bridge: CvBridge) -> None:
        row = bridge.cv2_to_imgmsg(picture[:1])  # Given all the rows, it would copy them too.
        super().__init__(header, len(picture), row.width, "bgr8", row.is_bigendian, row.step, b"")
        self._pixels = picture.reshape(-1).data

    def serialize(self, buff: BinaryIO) -> None:
        super().serialize(buff)
        buff.seek(-4, 1)  # The message ends with the length of `data`.
        buff.write(struct.pack("<I", len(self._pixels)))
        buff.write(self._pixels)


class Outputs:
    """Each queue holds one picture, so a slow subscriber misses frames instead of falling behind."""

    def __init__(self, fused_topic: str, info_topic: str, cloud_topic: str) -> None:
        self._bridge = CvBridge()
        self._raw = rospy.Publisher(fused_topic, Image, queue_size=1, tcp_nodelay=True)
        self._jpeg = rospy.Publisher(f"{self._raw.resolved_name}/compressed", CompressedImage, queue_size=1)
        self._info = rospy.Publisher(info_topic, String, queue_size=10, tcp_nodelay=True)
        self._cloud = rospy.Publisher(cloud_topic, PointCloud2, queue_size=1)

    @property
    def cloud_wanted(self) -> bool:
        return bool(self._cloud.get_num_connections())

    @property
    def picture_wanted(self) -> bool:
        return bool(self._raw.get_num_connections() or self._jpeg.get_num_connections())

    def picture_messages(self, picture: np.ndarray, header: Header, jpeg_quality: int) -> list[tuple[Any, Any]]:
        """The overlay for each transport that has a subscriber, with its publisher."""
        messages: list[tuple[Any, Any]] = []
        if self._raw.get_num_connections():
            messages.append((self._raw, _DirectImage(header, picture, self._bridge)))
        if self._jpeg.get_num_connections():
            jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])[1].tobytes()
            messages.append((self._jpeg, CompressedImage(header, "bgr8; jpeg compressed bgr8", jpeg)))
        return messages

    def publish(self, picture_messages: list[tuple[Any, Any]], info: dict[str, Any]) -> None:
        for publisher, message in picture_messages:
            publisher.publish(message)
        self._info.publish(json_text(info))

    def publish_cloud(self, xyz: np.ndarray, colours_bgr: np.ndarray, header: Header) -> None:
        rows = np.column_stack([xyz, color_fields(colours_bgr)["rgb"]])
        step = 4 * len(_COLOURED_FIELDS)
        cloud = PointCloud2(header, 1, len(rows), _COLOURED_FIELDS, False, step, rows.nbytes, rows.tobytes(), True)
        self._cloud.publish(cloud)
