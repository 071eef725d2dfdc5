"""Which CameraInfo topic belongs to an image, as far as names tell."""

from __future__ import annotations

import re
from typing import Iterable

_RAW = {"raw", "distorted", "unrect", "unrectified"}
_RECTIFIED = {"rect", "rectified", "undist", "undistorted"}
_NEUTRAL = {"camera", "cam", "info", "camerainfo", "caminfo", "image"}


def namespaces(image_topic: str) -> list[str]:
    """The image's own name and those above it, nearest first."""
    parts = image_topic.strip("/").split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]


def says_rectified(topic: str) -> bool:
    return bool(_words(topic) & _RECTIFIED)


def camera_info_topics(image_topic: str, topics: Iterable[str]) -> list[str]:
    """Those of the CameraInfo topics that may be the image's, likeliest first.

    They lie in the nearest namespace that has any, and their names add nothing to the image's but raw or rectified.
    So a `camera_info_raw` counts, but a `depth_camera_info` or a `camera_info_old` does not.
    """
    image = _words(image_topic)
    own, other = (_RECTIFIED, _RAW) if image & _RECTIFIED else (_RAW, _RECTIFIED)
    fitting: dict[str, dict[str, set[str]]] = {}
    for topic in sorted(topics):
        namespace, _, name = topic.strip("/").rpartition("/")
        if _words(name) <= image | _NEUTRAL | _RAW | _RECTIFIED:
            fitting.setdefault(namespace, {})[topic] = _words(name) - _NEUTRAL
    nearest = next((fitting[namespace] for namespace in namespaces(image_topic) if namespace in fitting), {})

    def rank(topic: str) -> tuple[bool, int, int]:
        words = nearest[topic]
        shared = len(words & image - own) + bool(words & own and image & own)
        return bool(words & other), -shared, len(words)

    return sorted(nearest, key=rank)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", name.lower()))
