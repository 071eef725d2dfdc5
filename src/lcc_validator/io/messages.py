"""Sensor messages as light records whose payload is a view of the bytes that they came in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

import numpy as np


@dataclass(frozen=True)
class Header:
    seq: int
    secs: int
    nsecs: int
    frame_id: str

    @property
    def stamp(self) -> float:
        return self.secs + self.nsecs * 1e-9


@dataclass(frozen=True, eq=False)
class RawImage:
    """sensor_msgs/Image."""

    header: Header
    height: int
    width: int
    encoding: str
    is_bigendian: bool
    step: int
    data: memoryview


@dataclass(frozen=True, eq=False)
class CompressedImage:
    """sensor_msgs/CompressedImage."""

    header: Header
    format: str
    data: memoryview


@dataclass(frozen=True)
class PointField:
    name: str
    offset: int
    datatype: int
    count: int = 1


@dataclass(frozen=True, eq=False)
class PointCloud2:
    """sensor_msgs/PointCloud2."""

    header: Header
    height: int
    width: int
    fields: tuple[PointField, ...]
    is_bigendian: bool
    point_step: int
    row_step: int
    data: memoryview


@dataclass(frozen=True, eq=False)
class LivoxCloud:
    """CustomMsg of either Livox driver."""

    header: Header
    timebase_ns: int
    points: np.ndarray
    """Records of `LIVOX_POINT`."""


LIVOX_POINT = np.dtype(
    [
        ("offset_time", "<u4"),
        ("x", "<f4"),
        ("y", "<f4"),
        ("z", "<f4"),
        ("reflectivity", "u1"),
        ("tag", "u1"),
        ("line", "u1"),
    ]
)

ImageMessage = Union[RawImage, CompressedImage]
CloudMessage = Union[PointCloud2, LivoxCloud]


def payload(message: ImageMessage | CloudMessage) -> np.ndarray:
    """A view of the pixels or points as they came, without the stamp."""
    return message.points if isinstance(message, LivoxCloud) else np.asarray(message.data, np.uint8)
