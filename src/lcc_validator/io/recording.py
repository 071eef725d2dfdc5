"""Opening a recording of any kind."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.recordings.bag import Bag
from lcc_validator.io.recordings.bag_paths import bag_parts
from lcc_validator.io.recordings.base import RecordedPair, Recording, Selection
from lcc_validator.io.recordings.folder import Folder
from lcc_validator.io.recordings.kitti import OdometrySequence, RawDrive
from lcc_validator.settings import Settings

__all__ = ["KINDS", "RecordedPair", "Recording", "Selection", "open_recording"]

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


def _nearby(path: Path) -> str:
    """A pointer to a KITTI drive or a ROS 2 bag a little further down, where people often stop one level short."""
    patterns = ("*/velodyne_points", "*/*/velodyne_points", "*/velodyne", "sequences/*/velodyne", "*/metadata.yaml")
    found = next((mark.parent for pattern in patterns for mark in sorted(path.glob(pattern))), None)
    return f", though it holds one ({found})" if found else ""
