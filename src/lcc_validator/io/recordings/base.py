"""What every kind of recording offers."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Iterable, Iterator

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.pairing import Message, Pair
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.calibration_file import read_calibration

_MAX_CAUSES = 20


@dataclass(frozen=True)
class Selection:
    """Which part of a recording to use, and with which calibration. What is left empty is found in the recording."""

    image_topic: str = ""
    cloud_topic: str = ""
    start_s: float = 0.0
    duration_s: float = math.inf
    every: int = 1
    calibration_file: str = ""
    intrinsics_file: str = ""
    camera: str = ""
    """Which camera, where a calibration file or a KITTI drive has several."""
    right_image_topic: str = ""

    def __post_init__(self) -> None:
        if not (0 <= self.start_s < math.inf and self.duration_s > 0 and self.every >= 1):
            raise InputError("--start must be 0 or more, --duration more than 0, and --every 1 or more")


@dataclass(frozen=True, eq=False)
class RecordedPair(Pair):
    """A pair of a recording. Nothing is read until `frame`, `cloud` or a `decode` is called, on any thread."""

    name: str = ""
    cloud_index: int = 0
    """Where its newest cloud stands in `Recording.clouds`."""
    right_image: Callable[[], np.ndarray] | None = None

    def frame(self, *, stereo: bool = False) -> Frame:
        right_image = self.right_image() if stereo and self.right_image else None
        return replace(super().frame(), name=self.name, right_image=right_image)


class Recording(ABC):
    """An open recording, indexed but not decoded. Close it, or use it in a `with`."""

    def __init__(self, path: Path, selection: Selection) -> None:
        self.path = path
        self.selection = selection
        self.pairs: list[RecordedPair] = []
        """The selected pairs in recorded order; never empty."""
        self.clouds: list[Message[Cloud]] = []
        """Every cloud between `start_s` and the end of `duration_s`, paired or not."""
        self.image_topic = ""
        self.cloud_topic = ""
        self.rectified = False
        """Whether the images are undistorted already: the argument for `Calibration.for_images`."""
        self.timed = True
        """False for a folder without times, whose stamps are all zero."""
        self.files: list[Path] = []
        """The input files behind the selection. `calibration` and `stereo` add theirs."""
        self.notes: list[str] = []
        """Sentences for the user on what was chosen or noticed."""
        self.skipped: Counter[str] = Counter()
        """How many frames could not be decoded, by cause."""
        self._skip_lock = threading.Lock()

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.pairs)

    def close(self) -> None:  # noqa: B027
        """Release any open files."""

    @property
    def duration_s(self) -> float:
        """From the first selected pair to the last."""
        return self.pairs[-1].clouds[0].arrival - self.pairs[0].clouds[0].arrival

    def spread(self, count: int) -> list[RecordedPair]:
        """At most this many pairs, evenly spaced from the first to the last."""
        return [self.pairs[round(place)] for place in np.linspace(0, len(self) - 1, min(count, len(self))).tolist()]

    def frame(self, pair: RecordedPair, *, stereo: bool = False) -> Frame | None:
        """Decode a pair, on any thread. One that is damaged is counted in `skipped` and gives None."""
        try:
            return pair.frame(stereo=stereo)
        except InputError as error:
            self.skip(str(error))
            return None

    def frames(self, pairs: Iterable[RecordedPair] | None = None, *, stereo: bool = False) -> Iterator[Frame]:
        """Decode these pairs, or all, one at a time. It is an error if not one of them can be decoded."""
        decoded = False
        for pair in self.pairs if pairs is None else pairs:
            frame = self.frame(pair, stereo=stereo)
            if frame is not None:
                decoded = True
                yield frame
        if self.skipped and not decoded:
            raise InputError(next(iter(self.skipped)))

    def skip(self, cause: str) -> None:
        """Count a frame that is left out."""
        with self._skip_lock:
            self.skipped[cause if cause in self.skipped or len(self.skipped) < _MAX_CAUSES else "other causes"] += 1

    def calibration(self) -> Calibration:
        """The selection's calibration, else the recording's own, as stored: `for_images` is still to be applied."""
        if not self.selection.calibration_file:
            return self._own_calibration()
        return self._calibration_in(Path(self.selection.calibration_file))

    def stereo(self) -> tuple[Camera, np.ndarray] | None:
        """The camera of the right images and `T_right_left`, if any pair has a right image."""
        return None

    def trajectory(self) -> Trajectory | None:
        """The LiDAR's recorded poses, if there are any."""
        return None

    @abstractmethod
    def _own_calibration(self) -> Calibration: ...

    def _calibration_in(self, path: Path) -> Calibration:
        self._used(path)
        return read_calibration(path)

    def _used(self, *paths: Path) -> None:
        self.files = list(dict.fromkeys([*self.files, *paths]))
