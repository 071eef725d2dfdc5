"""Serialised ROS 1 sensor messages, parsed without ROS and without copying their payload."""

from __future__ import annotations

import struct
from typing import Any, Callable, Dict, Union

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.io.messages import (
    LIVOX_POINT,
    CloudMessage,
    CompressedImage,
    Header,
    ImageMessage,
    LivoxCloud,
    PointCloud2,
    PointField,
    RawImage,
)

_MAX_FIELDS = 1024


class Cursor:
    """Reads the values of a message in order, and refuses to read past its end."""

    def __init__(self, buffer: Any) -> None:
        self.buffer = memoryview(buffer)
        self.position = 0

    def take(self, size: int) -> memoryview:
        start, self.position = self.position, self.position + size
        if self.position > len(self.buffer):
            raise InputError(f"the message is cut short: it has {len(self.buffer)} bytes and needs {self.position}")
        return self.buffer[start : self.position]

    def number(self, code: str = "I") -> int:
        return int(struct.unpack("<" + code, self.take(struct.calcsize(code)))[0])

    def blob(self) -> memoryview:
        return self.take(self.number())

    def text(self) -> str:
        return str(self.blob(), "utf-8", "replace").rstrip("\0")

    def header(self) -> Header:
        return Header(self.number(), self.number(), self.number(), self.text())

    def livox_points(self, count: int) -> np.ndarray:
        points = np.frombuffer(self.take(count * LIVOX_POINT.itemsize), LIVOX_POINT)
        if self.position != len(self.buffer):
            raise InputError(f"the message is longer than its {count} points: this is not the Livox drivers' layout")
        return points


def parse(type_name: str, buffer: Any) -> ImageMessage | CloudMessage:
    """The record of a serialised message of one of `IMAGE_TYPES` or `CLOUD_TYPES`. It keeps `buffer` alive."""
    return read_message(type_name, Cursor(buffer))


def read_message(type_name: str, cursor: Cursor) -> ImageMessage | CloudMessage:
    """`parse` for any serialisation that keeps the order of the fields."""
    if type_name in PACKET_TYPES:
        raise InputError(f"{type_name} holds raw LiDAR packets; {PACKET_ADVICE}")
    if type_name not in _READERS:
        raise InputError(f"the type {type_name} is none of {', '.join(_READERS)}")
    return _READERS[type_name](cursor)


def _image(cursor: Cursor) -> RawImage:
    header, height, width, encoding = cursor.header(), cursor.number(), cursor.number(), cursor.text()
    return RawImage(header, height, width, encoding, bool(cursor.number("B")), cursor.number(), cursor.blob())


def _compressed_image(cursor: Cursor) -> CompressedImage:
    return CompressedImage(cursor.header(), cursor.text(), cursor.blob())


def _point_cloud(cursor: Cursor) -> PointCloud2:
    header, height, width, count = cursor.header(), cursor.number(), cursor.number(), cursor.number()
    if count > _MAX_FIELDS:
        raise InputError(f"the cloud claims {count} fields; the limit is {_MAX_FIELDS}")
    fields = tuple(
        PointField(cursor.text(), cursor.number(), cursor.number("B"), cursor.number()) for _ in range(count)
    )
    is_bigendian, point_step, row_step = bool(cursor.number("B")), cursor.number(), cursor.number()
    return PointCloud2(header, height, width, fields, is_bigendian, point_step, row_step, cursor.blob())


def _livox_cloud(cursor: Cursor) -> LivoxCloud:
    header, timebase_ns = cursor.header(), cursor.number("Q")
    cursor.take(8)  # point_num, which the array's own length repeats; lidar_id; rsvd
    return LivoxCloud(header, timebase_ns, cursor.livox_points(cursor.number()))


_Readers = Dict[str, Callable[[Cursor], Union[ImageMessage, CloudMessage]]]
_IMAGE_READERS: _Readers = {"sensor_msgs/Image": _image, "sensor_msgs/CompressedImage": _compressed_image}
_CLOUD_READERS: _Readers = {
    "sensor_msgs/PointCloud2": _point_cloud,
    "livox_ros_driver/CustomMsg": _livox_cloud,
    "livox_ros_driver2/CustomMsg": _livox_cloud,
    "livox_interfaces/CustomMsg": _livox_cloud,
}
_READERS = {**_IMAGE_READERS, **_CLOUD_READERS}

IMAGE_TYPES = tuple(_IMAGE_READERS)
CLOUD_TYPES = tuple(_CLOUD_READERS)
PACKET_TYPES = (
    "ouster_ros/PacketMsg",
    "ouster_sensor_msgs/PacketMsg",
    "velodyne_msgs/VelodyneScan",
    "pandar_msgs/PandarScan",
    "hesai_lidar/PandarScan",
    "hesai_ros_driver/UdpFrame",
    "rslidar_msgs/rslidarScan",
    "rslidar_msg/RslidarPacket",
)
PACKET_ADVICE = "replay them through the LiDAR's driver and use the PointCloud2 that it publishes"
