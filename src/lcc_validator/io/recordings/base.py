"""What every kind of recording offers."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Iterable, Iterator, TypeVar

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.pairing import Message, Pair
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.repeats import CAMERA, LIDAR
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import T_BODY_OPTICAL
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.loader import load_intrinsics
from lcc_validator.io.calibrations.records import Loaded, time_offset_note

T = TypeVar("T")

_MAX_CAUSES = 20
# A fault that the first so many frames all share lies in the set-up, and the rest need not be tried.
_MAX_SAME_FAULTS = 10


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
    use_file_time_offset: bool = True
    """Whether a `time_offset` setting of zero gives way to the calibration's own."""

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
        self.time_offset_s = 0.0
        """What was added to its image stamps: the setting, or else the calibration's own."""
        self.files: list[Path] = []
        """The input files behind the selection. `calibration` and `stereo` add theirs."""
        self.calibration_source = ""
        """Where `calibration` took it from: a file's full path, or `tf`."""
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

    @property
    def topics(self) -> dict[str, str]:
        """Each sensor's."""
        return {CAMERA: self.image_topic, LIDAR: self.cloud_topic}

    @property
    def fresh_pairs(self) -> list[RecordedPair]:
        """The pairs in which neither sensor repeats itself. The first is always one."""
        return [pair for pair in self.pairs if not pair.repeats]

    def spread(self, count: int) -> list[RecordedPair]:
        """At most this many fresh pairs, evenly spaced from the first to the last."""
        pairs = self.fresh_pairs
        return [pairs[round(place)] for place in np.linspace(0, len(pairs) - 1, min(count, len(pairs))).tolist()]

    def frame(self, pair: RecordedPair, *, stereo: bool = False) -> Frame | None:
        """Decode a pair, on any thread. One that is damaged is counted in `skipped` and gives None."""
        try:
            return pair.frame(stereo=stereo)
        except InputError as error:
            self.skip(str(error))
            return None

    def frames(self, pairs: Iterable[RecordedPair] | None = None, *, stereo: bool = False) -> Iterator[Frame]:
        """Decode these pairs, or all, one at a time. It is an error if not one of them can be decoded."""
        return self.results(lambda pair: pair.frame(stereo=stereo), self.pairs if pairs is None else pairs)

    def results(self, work: Callable[[RecordedPair], T], pairs: Iterable[RecordedPair]) -> Iterator[T]:
        """The work's result for each pair. Pairs that it refuses are skipped, unless it refuses all."""
        faults: Counter[str] = Counter()
        succeeded = False
        for pair in pairs:
            try:
                result = work(pair)
            except InputError as error:
                self.skip(str(error))
                faults[str(error)] += 1
                if not succeeded and faults[str(error)] == _MAX_SAME_FAULTS:
                    raise
            else:
                succeeded = True
                yield result
        if faults and not succeeded:
            raise InputError(faults.most_common(1)[0][0])

    def skip(self, cause: str) -> None:
        """Count a frame that is left out."""
        with self._skip_lock:
            self.skipped[cause if cause in self.skipped or len(self.skipped) < _MAX_CAUSES else "other causes"] += 1

    def calibration(self) -> Calibration:
        """The selection's calibration, else the recording's own, as stored: `for_images` is still to be applied."""
        loaded = self._load_calibration()
        self._used(*loaded.files)
        self.calibration_source = loaded.source
        own_s = loaded.calibration.time_offset_s
        notes = [loaded.origin, *([self._time_offset_note(own_s)] if own_s else [])]
        self.notes += [note for note in notes if note not in self.notes]
        return loaded.calibration.under_time_offset(self.time_offset_s)

    def camera_alone(self) -> Calibration:
        """For want of an extrinsic: the camera, looking forward from the LiDAR's origin."""
        file = self.selection.intrinsics_file or self.selection.calibration_file
        intrinsics = load_intrinsics(file, self.selection.camera) if file else self._published_intrinsics()
        self._used(*intrinsics.files)
        self.notes.append(f"no extrinsic is given, so the mounting is searched for; the camera is {intrinsics.origin}")
        return intrinsics.with_extrinsic(T_BODY_OPTICAL.T)

    def lists_folder(self, folder: Path) -> bool:
        """Whether a picture or cloud written into this folder would become part of the recording."""
        return False

    def stereo(self) -> tuple[Camera, np.ndarray] | None:
        """The camera of the right images and `T_right_left`, for the images as they are, if there are any."""
        return None

    def trajectory(self) -> Trajectory | None:
        """The LiDAR's recorded poses, if there are any."""
        return None

    def trajectories(self) -> list[Trajectory | None]:
        """For each of `clouds`, the poses that go with it."""
        return [self.trajectory()] * len(self.clouds)

    def _published_intrinsics(self) -> Intrinsics:
        raise InputError(f"{self.path}: it does not describe its camera; name a file with --intrinsics")

    @abstractmethod
    def _load_calibration(self) -> Loaded: ...

    def _time_offset_note(self, own_s: float) -> str:
        if all(pair.stamp is None for pair in self.pairs):
            return f"the calibration's time offset of {own_s:+g} s is not used, as the pairs are not made by stamp"
        return time_offset_note(own_s, self.time_offset_s)

    def _used(self, *paths: Path) -> None:
        self.files = list(dict.fromkeys([*self.files, *paths]))
