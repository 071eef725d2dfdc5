"""Opening a recording of any kind."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Callable, Iterator, Sequence

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.calibrations.assembly import NotPublished
from lcc_validator.io.calibrations.loader import MissingExtrinsic
from lcc_validator.io.recordings.bag import Bag
from lcc_validator.io.recordings.bag_paths import bag_parts
from lcc_validator.io.recordings.base import RecordedPair, Recording, Selection
from lcc_validator.io.recordings.folder import Folder
from lcc_validator.io.recordings.kitti import OdometrySequence, RawDrive
from lcc_validator.io.recordings.pool import Pool
from lcc_validator.settings import Settings

__all__ = ["KINDS", "RecordedPair", "Recording", "Selection", "calibration_or_camera", "open_pooled", "open_recording"]

KINDS = "a ROS 1 or ROS 2 bag, a folder of split bags, a KITTI drive, or a folder with images/ and clouds/"
_FOLDER_KINDS: list[tuple[tuple[str, ...], Callable[[Path, Settings, Selection], Recording]]] = [
    (("images", "clouds"), Folder),
    (("velodyne_points",), RawDrive),
    (("velodyne", "times.txt"), OdometrySequence),
]


def open_recording(path: Path | str, settings: Settings | None = None, selection: Selection | None = None) -> Recording:
    """Index a recording and pair its images with its clouds, decoding none of them."""
    path, settings, selection = Path(path).expanduser(), settings or Settings(), selection or Selection()
    with blaming(path):
        path.stat()
        kind = next((kind for marks, kind in _FOLDER_KINDS if all((path / mark).exists() for mark in marks)), None)
        parts = [] if kind else bag_parts(path)
        if not kind and not parts:
            raise InputError(f"not a recording{_nearby(path)}; DATA is {KINDS}")
    return kind(path, settings, selection) if kind else Bag(path, parts, settings, selection)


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


def _nearby(path: Path) -> str:
    """A pointer to a KITTI drive or a ROS 2 bag a little further down, where people often stop one level short."""
    patterns = ("*/velodyne_points", "*/*/velodyne_points", "*/velodyne", "sequences/*/velodyne", "*/metadata.yaml")
    found = next((mark.parent for pattern in patterns for mark in sorted(path.glob(pattern))), None)
    return f", though it holds one ({found})" if found else ""
