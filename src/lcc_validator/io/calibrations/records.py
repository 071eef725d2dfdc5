"""What the readers of calibrations take and give."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Callable

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.readings import Reading
from lcc_validator.geometry.camera import Calibration, Rectification
from lcc_validator.io.calibrations.direction import Direction
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.calibrations.tf_tree import TfTree
from lcc_validator.io.document import lookup, parse, read_bytes, text_of

AS_WRITTEN = "maps LiDAR to camera and is used as written"
INVERTED = "maps camera to LiDAR and is inverted"


@dataclass(frozen=True)
class Stated:
    """What the user has said of conventions that an input may leave open. The answers are in `frames.readings`."""

    direction: str = ""
    camera_info_topic: str = ""
    camera_frame_is: str = ""
    baseline_in: str = ""


@dataclass(frozen=True)
class Source:
    """A file to read, and the camera that the user wants where it holds several."""

    path: Path
    content: bytes
    camera: str = ""
    direction: str = ""
    """Of a bare matrix, if the user has stated it."""

    @staticmethod
    def read(path: Path, camera: str = "") -> Source:
        return Source(path, read_bytes(path), camera)

    @cached_property
    def text(self) -> str:
        return text_of(self.content)

    @cached_property
    def document(self) -> dict[str, Any]:
        """The keys and values, without the wrapping of a ROS 2 parameter file."""
        # KITTI's tracking set leaves out the colon after these keys.
        document = parse(re.sub(r"(?m)^(R_rect|Tr_velo_cam|Tr_imu_velo) (?=[-\d])", r"\1: ", self.text))
        parameters = lookup(document, next(iter(document)), "ros__parameters")
        return parameters if isinstance(parameters, dict) else document

    def has(self, *keys: str) -> bool:
        """Whether any of the keys stands at the top level."""
        return any(key in self.document for key in keys)


@dataclass(frozen=True, eq=False)
class Contents:
    """What a file holds: an extrinsic, intrinsics or both."""

    T_camera_lidar: np.ndarray | None = None
    intrinsics: Intrinsics | None = None
    remark: str = ""
    """Which direction was applied, or why the file gives no extrinsic."""
    files: tuple[Path, ...] = ()
    """The files that were read."""
    camera_name: str = ""
    """The name by which a separate file of intrinsics belongs to this one, where the tool has such names."""
    camera_only: bool = False
    """Whether the format never has an extrinsic, so that its absence is no fault."""
    borrowed_intrinsics: bool = False
    """Whether the camera comes from elsewhere than the first file."""
    time_offset_s: float = 0.0
    """What is to be added to image stamps."""
    links: TfTree | None = None
    """A robot's frames, where the file holds those, so that the extrinsic depends on which two are meant."""
    lens_fault: str = ""
    """Why the file's camera cannot be used, where its extrinsic can."""
    direction: Direction | None = None
    """Where the file does not say which way it maps: the way that `T_camera_lidar` assumes."""


@dataclass(frozen=True)
class Format:
    """One kind of file: how to tell it by its content, and how to read it."""

    name: str
    matches: Callable[[Source], Any]
    read: Callable[[Source], Contents]
    companion: Format | None = None
    """The format in which the same tool keeps its intrinsics."""


@dataclass(frozen=True, eq=False)
class Chain:
    """The links from which an extrinsic was put together, and the frames at its ends."""

    links: TfTree
    camera_frame: str
    lidar_frame: str


@dataclass(frozen=True, eq=False)
class Loaded:
    """A calibration, and a sentence for the user on where it is from and which conventions were applied."""

    calibration: Calibration
    origin: str
    files: tuple[Path, ...] = ()
    """The files that were read, which no output may overwrite."""
    source: str = "tf"
    """Where the extrinsic is from, in short."""
    chain: Chain | None = None
    """If it is from tf, or from a file of frames."""
    alternatives: tuple[Reading, ...] = ()
    """All readings, if the input may leave a convention open. The first is that of `calibration`."""
    known_raw: bool = False
    """Whether the input rules out that the images are rectified."""
    if_rectified: Rectification | None = None
    """CameraInfo's, for a file that has the same camera but leaves this out."""

    @property
    def readings(self) -> tuple[Reading, ...]:
        """Likeliest first."""
        return self.alternatives or (Reading(self.calibration),)

    def refuse_if_ambiguous(self) -> None:
        """For a use without data, which could tell the readings apart."""
        likeliest, *others = self.readings
        if others:
            choices = likeliest.flags(others[0]), others[0].flags(likeliest)
            raise InputError(f"it does not say whether {likeliest.in_words(others[0])}; give {' or '.join(choices)}")


def time_offset_note(own_s: float, in_use_s: float) -> str:
    """What the user is told of a calibration that has a time offset of its own."""
    if own_s == in_use_s:
        return f"the calibration's time offset is applied: {own_s:+g} s is added to image stamps"
    return f"time_offset is {in_use_s:+g} s, in place of the calibration's {own_s:+g} s"
