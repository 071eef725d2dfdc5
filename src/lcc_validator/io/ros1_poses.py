"""Serialised tf and odometry messages of ROS 1, parsed without ROS."""

from __future__ import annotations

import struct

from lcc_validator.io.calibrations.tf_tree import LinkSample
from lcc_validator.io.ros1_wire import Cursor

ODOMETRY_TYPE = "nav_msgs/Odometry"

_SEQUENCE_AND_STAMP, _POSE = struct.Struct("<3I"), struct.Struct("<7d")


def tf_samples(buffer: bytes) -> list[LinkSample]:
    """The transforms of a TFMessage."""
    cursor = Cursor(buffer)
    return [_sample(cursor) for _ in range(cursor.number())]


def odometry_sample(buffer: bytes) -> LinkSample:
    """The pose of an Odometry message, which starts as a TransformStamped does."""
    return _sample(Cursor(buffer))


def _sample(cursor: Cursor) -> LinkSample:
    _, secs, nsecs = _SEQUENCE_AND_STAMP.unpack(cursor.take(_SEQUENCE_AND_STAMP.size))
    parent, child = cursor.text(), cursor.text()
    return LinkSample(parent, child, secs + nsecs * 1e-9, _POSE.unpack(cursor.take(_POSE.size)))
