"""Opening a recording of any kind."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Callable, Iterator, Sequence

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.calibrations.assembly import NotPublished
from lcc_validator.io.calibrations.loader import MissingExtrinsic, time_offset_of
from lcc_validator.io.lookups import present
from lcc_validator.io.recordings.bag import open_bag
from lcc_validator.io.recordings.bag_paths import bag_parts
from lcc_validator.io.recordings.base import Recording, Selection
from lcc_validator.io.recordings.folder import OWN_CALIBRATION, Folder
from lcc_validator.io.recordings.kitti import OdometrySequence, RawDrive
from lcc_validator.io.recordings.pool import Pool
from lcc_validator.settings import Settings

__all__ = [
    "KINDS",
    "Recording",
    "Selection",
    "calibration_or_camera",
    "holds_frames",
    "open_pooled",
    "open_recording",
    "parts_of_bag",
]

KINDS = "a ROS 1 or ROS 2 bag, a folder of split bags, a KITTI drive, or a folder with images/ and clouds/"
_Opener = Callable[[Path, Settings, Selection], Recording]
_FOLDER_KINDS: list[tuple[tuple[str, ...], _Opener]] = [
    (("images", "clouds"), Folder),
    (("velodyne_points",), RawDrive),
    (("velodyne", "times.txt"), OdometrySequence),
]
_FRAME_FOLDERS = ("image", "right_images", "clouds", "velodyne")


def open_recording(path: Path | str, settings: Settings | None = None, selection: Selection | None = None) -> Recording:
    """Index a recording and pair its images with its clouds, decoding none of them."""
    path, settings, selection = Path(path).expanduser(), settings or Settings(), selection or Selection()
    parts, selection = parts_of_bag(path), selection.under(settings)
    kind = None if parts else _folder_kind(path)
    file = selection.calibration_file or (path / OWN_CALIBRATION if kind is Folder else "")
    if selection.use_file_time_offset and not settings.time_offset:
        settings = replace(settings, time_offset=time_offset_of(file, selection.camera))
    recording = kind(path, settings, selection) if kind else open_bag(path, parts, settings, selection)
    recording.time_offset_s = settings.time_offset
    return recording


def parts_of_bag(path: Path) -> list[Path]:
    """Nothing for a recording of another kind. What is no recording is refused."""
    with blaming(path):
        path.stat()
        if _folder_kind(path):
            return []
        if parts := bag_parts(path):
            return parts
        raise InputError(f"not a recording{_nearby(path)}; DATA is {KINDS}")


def holds_frames(folder: Path) -> bool:
    """Whether a folder is where a recording keeps its frames, as in `images` or in KITTI's `image_02/data`."""
    folder = folder.resolve()
    sensor = folder.parent if folder.name == "data" else folder
    return sensor.name.startswith(_FRAME_FOLDERS) and _folder_kind(sensor.parent) is not None


@contextmanager
def open_pooled(
    paths: Sequence[Path | str], settings: Settings | None = None, selection: Selection | None = None
) -> Iterator[Recording]:
    """One recording, or several of one rig as one."""
    if not paths:
        raise InputError("no recording is named")
    with ExitStack() as closing:
        parts = [closing.enter_context(open_recording(path, settings, selection)) for path in paths]
        yield Pool(parts) if parts[1:] else parts[0]


def calibration_or_camera(recording: Recording) -> tuple[Calibration, bool]:
    """The calibration and True, or where no extrinsic is given at all, `Recording.camera_alone` and False."""
    try:
        return recording.calibration(), True
    except (MissingExtrinsic, NotPublished) as error:
        try:
            return recording.camera_alone(), False
        except InputError:
            raise error from None


def _folder_kind(path: Path) -> _Opener | None:
    kinds = _FOLDER_KINDS if path.is_dir() else []
    return next((kind for marks, kind in kinds if len(present(path, *marks)) == len(marks)), None)


def _nearby(path: Path) -> str:
    """A pointer to a KITTI drive or a ROS 2 bag a little further down, where people often stop one level short."""
    patterns = ("*/velodyne_points", "*/*/velodyne_points", "*/velodyne", "sequences/*/velodyne", "*/metadata.yaml")
    found = next((mark.parent for pattern in patterns for mark in sorted(path.glob(pattern))), None)
    return f", though it holds one ({found})" if found else ""
