"""Choosing a bag's camera and LiDAR from its topics and their types."""

from __future__ import annotations

import re
from typing import Collection, Mapping

from lcc_validator.errors import InputError
from lcc_validator.io.ros1_wire import CLOUD_TYPES, IMAGE_TYPES, PACKET_ADVICE, PACKET_TYPES

# Depth cameras, Ouster's panoramas and our own outputs have the types of a camera and a LiDAR without being one.
_NO_SENSOR = re.compile(r"depth|disparity|/(range|signal|reflec|nearir)_image|/validator/", re.IGNORECASE)


def image_topic(types: Mapping[str, str], wanted: str, flag: str = "--image-topic") -> str:
    return _choose(types, wanted, IMAGE_TYPES, "image", flag)


def cloud_topic(types: Mapping[str, str], wanted: str) -> str:
    packets = [topic for topic, name in types.items() if name in PACKET_TYPES]
    has_clouds = any(name in CLOUD_TYPES for name in types.values())
    if named := [topic for topic in packets if not has_clouds or _same(topic, wanted)]:
        raise InputError(f"raw LiDAR packets ({', '.join(named)}) are not points; {PACKET_ADVICE}")
    return _choose(types, wanted, CLOUD_TYPES, "point cloud", "--cloud-topic")


def right_image_topic(types: Mapping[str, str], left: str, wanted: str) -> str:
    """The second camera of a stereo pair, found by its name; empty if there is none."""
    if wanted:
        return image_topic(types, wanted, "--right-image-topic")
    names = (left.replace("left", "right"), _second_camera(left))
    return next((name for name in names if name != left and types.get(name) in IMAGE_TYPES), "")


def _choose(types: Mapping[str, str], wanted: str, accepted: Collection[str], kind: str, flag: str) -> str:
    choices = sorted(topic for topic, name in types.items() if name in accepted)
    if not choices:
        held = ", ".join(sorted(set(types.values()))) or "no messages"
        raise InputError(f"there is no {kind} topic; the bag holds {held}")
    if wanted:
        # As with image_transport, a camera's base topic also names its compressed one.
        found = [topic for name in (wanted, wanted + "/compressed") for topic in choices if _same(topic, name)]
        if not found:
            raise InputError(f"{flag} {wanted} is not among the {kind} topics: {', '.join(choices)}")
        return found[0]
    sensors = [topic for topic in choices if not _NO_SENSOR.search(topic)] or choices
    companions = {name for topic in sensors for name in (topic + "/compressed", _second_camera(topic))}
    distinct = [topic for topic in sensors if topic not in companions]
    if len(distinct) > 1:
        raise InputError(f"there are several {kind} topics; choose one with {flag}: {', '.join(distinct)}")
    return distinct[0]


def _second_camera(topic: str) -> str:
    """/right_camera only assists /camera. Of a left and a right camera, though, a calibration may be for either."""
    return "/right_" + topic.lstrip("/")


def _same(topic: str, name: str) -> bool:
    return topic.strip("/") == name.strip("/")
