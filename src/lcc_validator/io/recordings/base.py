"""What every kind of recording offers."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Iterator, TypeVar

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.frames.records import Frame
from lcc_validator.frames.repeats import CAMERA, LIDAR
from lcc_validator.frames.source import PairSource, StoredPair
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import T_BODY_OPTICAL
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.loader import load_intrinsics
from lcc_validator.io.calibrations.records import Chain, Loaded, time_offset_note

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

    def __post_init__(self) -> None:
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
        loaded = self._load_calibration()
        self._used(*loaded.files)
        self.calibration_source, self.chain = loaded.source, loaded.chain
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

    def trajectory(self) -> Trajectory | None:
        """The LiDAR's recorded poses, if there are any."""
        return None

    def trajectories(self) -> list[Trajectory | None]:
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
