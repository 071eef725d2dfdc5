"""A ROS 1 or ROS 2 bag as a recording."""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.pairing import Message
from lcc_validator.frames.repeats import Versions, same_values
from lcc_validator.frames.source import StoredPair
from lcc_validator.geometry.camera import Camera
from lcc_validator.io.calibrations.assembly import Sensor
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.image_message import decode_image
from lcc_validator.io.messages import payload
from lcc_validator.io.recordings import bag_topics
from lcc_validator.io.recordings.bag_part import UNREADABLE, Place
from lcc_validator.io.recordings.bag_paths import files_of
from lcc_validator.io.recordings.bag_rig import BagRig
from lcc_validator.io.recordings.bag_store import BagStore
from lcc_validator.io.recordings.base import Recording, Selection
from lcc_validator.io.recordings.stamped_pairing import StampedPairing
from lcc_validator.io.ros1_wire import read_message
from lcc_validator.settings import Settings

# The two cameras of a stereo pair are triggered together.
_STEREO_SLOP_S = 0.002
_LAST_NS = 2**63 - 1


class Bag(Recording):
    """Opening reads through the sensors' messages once for their stamps, and keeps only where each is stored."""

    def __init__(self, path: Path, parts: Sequence[Path], settings: Settings, selection: Selection) -> None:
        super().__init__(path, selection)
        self._store = BagStore(path, parts)
        self._frame_ids: dict[str, str] = {}
        self._right_images: dict[float, Place] = {}
        try:
            self._choose_topics()
            self.rectified = settings.images_rectified(self.image_topic)
            self._index(settings)
        except BaseException:
            self.close()
            raise
        self._used(*(file for part in parts for file in files_of(part)))
        camera, lidar = self._sensor(self.image_topic), self._sensor(self.cloud_topic)
        self._rig = BagRig(self._store, camera, lidar, self._window_ns(margin_s=1.0), self.notes, selection)

    def close(self) -> None:
        self._store.close()

    def stereo(self) -> tuple[Camera, np.ndarray] | None:
        if not any(pair.right_image for pair in self.pairs):
            return None
        return self._rig.stereo(self._sensor(self._right_topic), rectified=self.rectified)

    def trajectory(self) -> Trajectory | None:
        return self._rig.trajectory([cloud.stamp for cloud in self.clouds])

    def _load_calibration(self) -> Loaded:
        return self._rig.calibration(rectified=self.rectified)

    def _published_intrinsics(self) -> Intrinsics:
        return self._rig.intrinsics(self._rig.camera)

    def _sensor(self, topic: str) -> Sensor:
        return Sensor(topic, self._frame_ids[topic])

    def _choose_topics(self) -> None:
        types, selection = self._store.types, self.selection
        with blaming(self.path):
            self.cloud_topic = bag_topics.cloud_topic(types, selection.cloud_topic)
            self.image_topic = bag_topics.image_topic(types, selection.image_topic)
            self._right_topic = bag_topics.right_image_topic(types, self.image_topic, selection.right_image_topic)

    def _window_ns(self, margin_s: float = 0.0) -> tuple[int, int]:
        def at(elapsed_s: float) -> int:
            return min(self._store.start_ns + round(min(elapsed_s * 1e9, _LAST_NS)), _LAST_NS)

        start_s = self.selection.start_s
        return at(start_s - margin_s), at(start_s + self.selection.duration_s + margin_s)

    def _index(self, settings: Settings) -> None:
        pairing = StampedPairing(settings)
        chosen = list(islice(enumerate(pairing.pairs(self._scan())), 0, None, min(self.selection.every, sys.maxsize)))
        if failure := pairing.failure():
            raise InputError(next(iter(self.skipped), None) or f"{self.path}: {failure}")
        self.notes += pairing.remarks()
        places = {cloud: index for index, cloud in enumerate(self.clouds)}
        self.pairs = [
            StoredPair(**vars(pair), name=f"{number:06d}", cloud_index=places[pair.clouds[0]])
            for number, pair in chosen
        ]
        if self._right_images:
            self._add_right_images()

    def _scan(self) -> Iterator[tuple[bool, Message[Any]]]:
        topics = {self.image_topic, self.cloud_topic, self._right_topic}
        images, clouds = Versions(same_values), Versions(same_values)
        for place, data in self._store.messages(topics, *self._window_ns(), self._skip_stretch):
            try:
                header = self._store.cursor(data).header()
            except InputError as error:
                self.skip(f"{place.part}: {place.topic}: {error}")
                continue
            self._frame_ids.setdefault(place.topic, header.frame_id)
            arrival = place.time_ns * 1e-9
            if place.topic == self.image_topic:
                decode = partial(self._decode, decode_image, place)
                yield True, Message(header.stamp, arrival, decode, version=self._version(images, place, data))
            elif place.topic == self.cloud_topic:
                decode = partial(self._decode, decode_cloud, place)
                cloud = Message(header.stamp, arrival, decode, version=self._version(clouds, place, data))
                self.clouds.append(cloud)
                yield False, cloud
            else:
                self._right_images[header.stamp] = place

    def _version(self, versions: Versions[np.ndarray], place: Place, data: bytes) -> int | None:
        try:
            return versions.of(payload(read_message(self._store.types[place.topic], self._store.cursor(data))))
        except InputError:  # It is counted as damaged if it gets used.
            return None

    def _skip_stretch(self, error: InputError) -> None:
        self.skip(f"{error}".replace(UNREADABLE, "a damaged stretch, of one frame or more"))

    def _add_right_images(self) -> None:
        stamps = np.array([*sorted(self._right_images), math.inf])
        for index, pair in enumerate(self.pairs):
            stamp = float(stamps[np.searchsorted(stamps, pair.image.stamp - _STEREO_SLOP_S)])
            if stamp <= pair.image.stamp + _STEREO_SLOP_S:
                right_image = partial(self._decode, decode_image, self._right_images[stamp])
                self.pairs[index] = replace(pair, right_image=right_image)
        self._right_images.clear()

    def _decode(self, decode: Callable[[object], Any], place: Place) -> Any:
        data = self._store.fetch(place)
        with blaming(f"{place.part}: {place.topic}"):
            return decode(read_message(self._store.types[place.topic], self._store.cursor(data)))
