"""One live image and the clouds around it, as a recording."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence, TypeVar

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.pairing import Message
from lcc_validator.frames.records import Cloud
from lcc_validator.io.calibrations.records import Loaded
from lcc_validator.io.recordings.base import RecordedPair, Recording, Selection
from lcc_validator.limits import MAX_POINTS

T = TypeVar("T")


class Moment(Recording):
    """So a live frame gets its motion and its accumulated scans just as a recorded one does."""

    def __init__(self, image: np.ndarray, stamp: float | None, clouds: Sequence[Cloud], index: int) -> None:
        """`clouds[index]` belongs to the image; see `Frame.stamp` for `stamp`."""
        super().__init__(Path("the live stream"), Selection())
        self.clouds = [_held(cloud, cloud.stamp) for cloud in clouds]
        own = self.clouds[index]
        self.pairs = [RecordedPair(_held(image, own.stamp), (own,), stamp, MAX_POINTS, name="now", cloud_index=index)]

    def _load_calibration(self) -> Loaded:
        raise InputError("a live frame holds no calibration")


def _held(value: T, stamp: float) -> Message[T]:
    return Message(stamp, stamp, lambda: value)
