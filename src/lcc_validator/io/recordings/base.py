"""What every kind of recording offers."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence, TypeVar

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.readings import ANSWERS, Reading
from lcc_validator.frames.records import Frame
from lcc_validator.frames.repeats import CAMERA, LIDAR
from lcc_validator.frames.source import PairSource, StoredPair
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import T_BODY_OPTICAL, inverted
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.loader import load_intrinsics
from lcc_validator.io.calibrations.records import Chain, Loaded, Stated, time_offset_note
from lcc_validator.io.calibrations.rectification import raw_or_rectified
from lcc_validator.settings import Settings

T = TypeVar("T")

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
    camera_info_topic: str = ""
    direction: str = ""
    """Of a bare matrix: `lidar-to-camera` or `camera-to-lidar`."""
    camera_frame_is: str = ""
    """`raw`, or `rectified` if the transform holds CameraInfo's R already."""
    baseline_in: str = ""
    """`P`, or `tf` if that holds a right camera's baseline already."""
    may_be_rectified: bool = True
    """Whether images that are not said to be rectified may be so all the same."""

    @property
    def stated(self) -> Stated:
        return Stated(self.direction, self.camera_info_topic, self.camera_frame_is, self.baseline_in)

    def under(self, settings: Settings) -> Selection:
        """Images that the settings say are raw are read in no other way."""
        return replace(self, may_be_rectified=False) if settings.image_is_rectified == "false" else self

    def __post_init__(self) -> None:
        for question, answers in ANSWERS.items():
            if getattr(self, question) not in ("", *answers):
                raise InputError(f"{question} must be {' or '.join(answers)}")
        if not (0 <= self.start_s < math.inf and self.duration_s > 0 and self.every >= 1):
            raise InputError("--start must be 0 or more, --duration more than 0, and --every 1 or more")


class Recording(PairSource):
    """An open recording, indexed but not decoded, with at least one pair. Close it, or use it in a `with`."""

    def __init__(self, path: Path, selection: Selection) -> None:
        super().__init__(f"{path}: ")
        self.path = path
        self.selection = selection
        self.image_topic = ""
        self.cloud_topic = ""
        self.timed = True
        """False for a folder without times, whose stamps are all zero."""
        self.time_offset_s = 0.0
        """What was added to its image stamps: the setting, or else the calibration's own."""
        self.files: list[Path] = []
        """The input files behind the selection. `calibration` and `stereo` add theirs."""
        self.calibration_source = ""
        """Where `calibration` took it from: a file's full path, or `tf`."""
        self.chain: Chain | None = None
        """The links that `calibration` took it from, if it did."""
        self.notes: list[str] = []
        """Sentences for the user on what was chosen or noticed."""
        self._readings: list[Reading] = []
        self._said_rectified: bool | None = None

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.pairs)

    def close(self) -> None:
        """Release any open files."""

    @property
    def duration_s(self) -> float:
        """From the first selected pair to the last."""
        return self.pairs[-1].clouds[0].arrival - self.pairs[0].clouds[0].arrival

    @property
    def topics(self) -> dict[str, str]:
        return {CAMERA: self.image_topic, LIDAR: self.cloud_topic}

    def frames(self, pairs: Iterable[StoredPair] | None = None, *, stereo: bool = False) -> Iterator[Frame]:
        """Decode these pairs, or all, one at a time. It is an error if not one of them can be decoded."""
        return self.results(lambda pair: pair.frame(stereo=stereo), self.pairs if pairs is None else pairs)

    def results(self, work: Callable[[StoredPair], T], pairs: Iterable[StoredPair]) -> Iterator[T]:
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

    def calibration(self) -> Calibration:
        """The selection's calibration, else the recording's own, as stored: `for_images` is still to be applied."""
        self._said_rectified = self.rectified if self._said_rectified is None else self._said_rectified
        self._take_images_as(rectified=self._said_rectified, stereo=True)
        loaded = self._load_calibration()
        self._used(*loaded.files)
        self.calibration_source, self.chain = loaded.source, loaded.chain
        own_s = loaded.calibration.time_offset_s
        notes = [loaded.origin, *([self._time_offset_note(own_s)] if own_s else [])]
        self.notes += [note for note in notes if note not in self.notes]
        may_be_rectified = self.selection.may_be_rectified and not (self.rectified or loaded.known_raw)
        self._readings = [
            replace(reading, calibration=reading.calibration.under_time_offset(self.time_offset_s))
            for reading in self._of_the_right_size(raw_or_rectified(loaded) if may_be_rectified else loaded.readings)
        ]
        self.read_as(self._readings[0])
        return self._readings[0].calibration

    def readings(self, stored: Calibration) -> list[Reading]:
        if not self._readings or stored.camera != self._readings[0].calibration.camera:
            return super().readings(stored)
        first, *others = self._readings
        # What the caller has changed of the extrinsic, as a falsification does, is changed in every reading.
        change = stored.T_camera_lidar @ inverted(first.calibration.T_camera_lidar)
        return [replace(first, calibration=stored)] + [
            replace(
                other, calibration=replace(other.calibration, T_camera_lidar=change @ other.calibration.T_camera_lidar)
            )
            for other in others
        ]

    def read_as(self, reading: Reading) -> None:
        if self._readings:
            # The right camera is known only in the likeliest reading.
            likeliest = reading.answers == self._readings[0].answers
            self._take_images_as(rectified=reading.rectified(bool(self._said_rectified)), stereo=likeliest)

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

    def trajectory(self) -> Trajectory | None:
        """The LiDAR's recorded poses, if there are any."""
        return None

    def trajectories(self) -> list[Trajectory | None]:
        return [self.trajectory()] * len(self.clouds)

    def _take_images_as(self, *, rectified: bool, stereo: bool) -> None:
        self.rectified, self.uses_stereo = rectified, stereo

    def _of_the_right_size(self, readings: Sequence[Reading]) -> Sequence[Reading]:
        """Where they are for images of several sizes, the images decide."""
        cameras = (each.calibration.for_images(rectified=each.rectified(self.rectified)).camera for each in readings)
        sizes = [camera.size for camera in cameras]
        frame = self.frame(self.pairs[0]) if len(set(sizes)) > 1 else None
        return [each for each, size in zip(readings, sizes) if frame and size in (None, frame.size)] or readings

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
