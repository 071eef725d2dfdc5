"""Choosing a bag's cameras and LiDARs from its topics and their types."""

from __future__ import annotations

import posixpath
import re
from typing import Collection, Mapping, NamedTuple, Sequence

from lcc_validator.errors import InputError
from lcc_validator.io.recordings.base import Selection
from lcc_validator.io.ros1_wire import CLOUD_TYPES, IMAGE_TYPES, PACKET_ADVICE, PACKET_TYPES

# Depth cameras, Ouster's panoramas and our own outputs have the types of a camera and a LiDAR without being one.
_NO_SENSOR = re.compile(r"depth|disparity|/(range|signal|reflec|nearir)_image|/validator/", re.IGNORECASE)
# What image_proc makes of one camera. The earliest stage is judged, as least has been done to it.
_STAGES = ("image_raw", "image_color", "image_mono", "image_rect_color", "image_rect")


class Topics(NamedTuple):
    """One camera and one LiDAR."""

    image: str
    cloud: str
    right_image: str
    """Empty where no second camera assists."""


def one_pair(types: Mapping[str, str], selection: Selection) -> Topics:
    cloud, image = cloud_topic(types, selection.cloud_topic), image_topic(types, selection.image_topic)
    return Topics(image, cloud, right_image_topic(types, image, selection.right_image_topic))


def all_pairs(types: Mapping[str, str], selection: Selection) -> list[Topics]:
    """Every camera with every LiDAR, or those that the selection lists with commas between."""

    def names(wanted: str, accepted: Collection[str]) -> Sequence[str]:
        return wanted.replace(",", " ").split() or _sensors(types, accepted) or [""]

    clouds = [cloud_topic(types, name) for name in names(selection.cloud_topic, CLOUD_TYPES)]
    images = [image_topic(types, name) for name in names(selection.image_topic, IMAGE_TYPES)]
    rights = {image: right_image_topic(types, image, selection.right_image_topic) for image in images}
    if not selection.image_topic and selection.right_image_topic and len(images) > 1:
        images = [image for image in images if image != rights[image]]
    return list(dict.fromkeys(Topics(image, cloud, rights[image]) for image in images for cloud in clouds))


def pair_names(pairs: Sequence[Topics]) -> dict[str, Topics]:
    """A pair goes by its image topic, with its cloud topic where there are several."""
    one_lidar = len({pair.cloud for pair in pairs}) == 1
    return {pair.image if one_lidar else f"{pair.image} + {pair.cloud}": pair for pair in pairs}


def sensor_topics(types: Mapping[str, str]) -> list[str]:
    """One topic for each camera and each LiDAR."""
    return [*_sensors(types, IMAGE_TYPES), *_sensors(types, CLOUD_TYPES)]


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
    distinct = _sensors(types, accepted)
    if len(distinct) > 1:
        raise InputError(f"there are several {kind} topics; choose one with {flag}: {', '.join(distinct)}")
    return distinct[0]


def _sensors(types: Mapping[str, str], accepted: Collection[str]) -> list[str]:
    """One topic for each sensor of a kind."""
    choices = sorted(topic for topic, name in types.items() if name in accepted)
    sensors = [topic for topic in choices if not _NO_SENSOR.search(topic)] or choices
    companions = {name for topic in sensors for name in (topic + "/compressed", _second_camera(topic))}
    distinct = {re.sub("/compressed$", "", topic): topic for topic in sensors if topic not in companions}
    return [topic for base, topic in distinct.items() if distinct.keys().isdisjoint(_earlier_stages(base))]


def _earlier_stages(topic: str) -> list[str]:
    namespace, stage = posixpath.split(topic)
    return [posixpath.join(namespace, name) for name in _STAGES[: _STAGES.index(stage)]] if stage in _STAGES else []


def _second_camera(topic: str) -> str:
    """/right_camera only assists /camera. Of a left and a right camera, though, a calibration may be for either."""
    return "/right_" + topic.lstrip("/")


def _same(topic: str, name: str) -> bool:
    return topic.strip("/") == name.strip("/")
