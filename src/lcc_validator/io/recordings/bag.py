"""One camera and one LiDAR of a ROS 1 or ROS 2 bag, as a recording."""

from __future__ import annotations

import math
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.odometry import Odometry
from lcc_validator.frames.scans import Scans
from lcc_validator.frames.source import StoredPair
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import angle_and_distance, pose_error
from lcc_validator.io.calibrations.assembly import Sensor
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.recordings import bag_topics
from lcc_validator.io.recordings.bag_index import BagIndex
from lcc_validator.io.recordings.bag_rig import BagRig
from lcc_validator.io.recordings.bag_store import BagStore
from lcc_validator.io.recordings.base import Recording, Selection
from lcc_validator.io.recordings.stamped_pairing import StampedPairing
from lcc_validator.settings import Settings

# The two cameras of a stereo pair are triggered together.
_STEREO_SLOP_S = 0.002
# Degrees and metres. Rounding to three decimals of a radian and a metre stays within this.
_SAME_EXTRINSIC = (0.06, 0.002)


def open_bag(path: Path, parts: Sequence[Path], settings: Settings, selection: Selection) -> Bag:
    """A bag with one camera and one LiDAR, or with those that the selection names."""
    with ExitStack() as on_failure:
        store = BagStore(path, parts)
        on_failure.callback(store.close)
        with blaming(path):
            topics = bag_topics.one_pair(store.types, selection)
        bag = Bag(BagIndex(store, topics, selection), topics, settings, selection)
        on_failure.pop_all()
        return bag


class Bag(Recording):
    """Closing it closes the index's store, for all that share it."""

    def __init__(self, index: BagIndex, topics: bag_topics.Topics, settings: Settings, selection: Selection) -> None:
        super().__init__(index.store.path, selection)
        self._index = index
        self.image_topic, self.cloud_topic, self._right_topic = topics
        self.rectified = settings.images_rectified(self.image_topic)
        self.time_offset_s = settings.time_offset
        for cause in index.damage(*topics):
            self.skip(cause)
        self._pair(settings)
        self._used(*index.files)
        camera, lidar = self._sensor(self.image_topic), self._sensor(self.cloud_topic)
        self._rig = BagRig(index.store, camera, lidar, index.window_ns(margin_s=1.0), self.notes, selection)

    def __getstate__(self) -> dict[str, Any]:
        """For another process, which takes a lock of its own."""
        return {name: value for name, value in vars(self).items() if name != "_skip_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _skip_lock=threading.Lock())

    def close(self) -> None:
        self._index.store.close()

    def stereo(self) -> tuple[Camera, np.ndarray] | None:
        if not any(pair.right_image for pair in self.pairs):
            return None
        return self._stereo

    @cached_property
    def _stereo(self) -> tuple[Camera, np.ndarray] | None:
        return self._rig.stereo(self._sensor(self._right_topic), rectified=self.rectified)

    def trajectory(self) -> Trajectory | None:
        return self._rig.trajectory([cloud.stamp for cloud in self.clouds])

    @property
    def _odometry(self) -> Odometry:
        """The cameras on one LiDAR share its motion."""
        shared = self._index.odometry
        if self.cloud_topic not in shared:
            shared[self.cloud_topic] = Odometry(Scans(self.clouds), self.trajectories())
        return shared[self.cloud_topic]

    def work_ahead_on_clouds(self, most_frames: int) -> None:
        """Find the motion and the maps that a check of so many frames is sure to need, for all cameras to share."""
        odometry, pairs = self._odometry, self.spread(most_frames + 1)
        if len(pairs) <= most_frames and not odometry.scans.non_repeating:  # Otherwise each camera picks its own.
            odometry.scans.keep_maps(odometry.twists([pair.cloud_index for pair in pairs]))

    def _load_calibration(self) -> Loaded:
        loaded = self._rig.calibration(rectified=self.rectified)
        if loaded.source != "tf" and (note := self._against_tf(loaded)) and note not in self.notes:
            self.notes.append(note)
        return loaded

    def _against_tf(self, loaded: Loaded) -> str:
        """A file may pass while the robot has never been given it."""
        try:
            published = self._rig.assemble("", self.selection.intrinsics_file, rectified=self.rectified)
        except InputError:
            return ""
        # Where either may be read in several ways, the two that lie nearest count.
        poses = (
            [reading.calibration.for_images(rectified=self.rectified).T_camera_lidar for reading in each.readings]
            for each in (published, loaded)
        )
        sizes = (angle_and_distance(pose_error(*both)) for both in product(*poses))
        angle_deg, distance_m = apart = min(sizes, key=lambda size: float((size / _SAME_EXTRINSIC).max()))
        if (apart <= _SAME_EXTRINSIC).all():
            return ""
        size = f"{angle_deg:.2f} deg and {100 * distance_m:.1f} cm"
        return f"the bag's tf differs from {loaded.source} by {size}: the robot was not running this calibration"

    def _published_intrinsics(self) -> Intrinsics:
        return self._rig.intrinsics(self._rig.camera)

    def _sensor(self, topic: str) -> Sensor:
        return Sensor(topic, self._index.frame_ids[topic])

    def _pair(self, settings: Settings) -> None:
        self.clouds = [cloud for _, cloud in self._index.messages(self.cloud_topic)]
        both = self._index.messages(self.image_topic, self.cloud_topic)
        pairing = StampedPairing(settings)
        pairs = pairing.pairs((topic == self.image_topic, message) for topic, message in both)
        chosen = list(islice(enumerate(pairs), 0, None, min(self.selection.every, sys.maxsize)))
        if failure := pairing.failure():
            raise InputError(next(iter(self.skipped), None) or f"{self.path}: {failure}")
        self.notes += pairing.remarks()
        places = {cloud: index for index, cloud in enumerate(self.clouds)}
        self.pairs = [
            StoredPair(**vars(pair), name=f"{number:06d}", cloud_index=places[pair.clouds[0]])
            for number, pair in chosen
        ]
        self._add_right_images()

    def _add_right_images(self) -> None:
        images = {image.stamp: image for _, image in self._index.messages(self._right_topic)}
        stamps = np.array([*sorted(images), math.inf])
        for index, pair in enumerate(self.pairs if images else ()):
            stamp = float(stamps[np.searchsorted(stamps, pair.image.stamp - _STEREO_SLOP_S)])
            if stamp <= pair.image.stamp + _STEREO_SLOP_S:
                self.pairs[index] = replace(pair, right_image=images[stamp].decode)
