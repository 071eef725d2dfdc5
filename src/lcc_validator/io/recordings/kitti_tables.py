"""KITTI's text files of times, poses and points."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import as_rigid, from_vector, rigid
from lcc_validator.io.document import matrix, numbers, parse, read_text
from lcc_validator.io.point_fields import check_point_count
from lcc_validator.io.point_tables import number_table
from lcc_validator.limits import MAX_POINTS

_EARTH_RADIUS_M = 6378137.0


def table(path: Path, columns: int) -> np.ndarray:
    """A file of numbers that are finite even in float32, with so many a line."""
    with blaming(path), open(path, encoding="utf-8-sig", errors="replace") as file:
        rows = number_table(file, columns, MAX_POINTS + 1)
        if not len(rows) or not (np.abs(rows) <= np.finfo(np.float32).max).all():
            raise InputError("it is empty, or holds a value that is not a finite number")
        return rows


def text_cloud(path: Path, stamp: float) -> Cloud:
    """A sweep of an `_extract` drive."""
    rows = table(path, 4).astype(np.float32)
    with blaming(path):
        check_point_count(len(rows))
    return Cloud(rows[:, :3], rows[:, 3], stamp=stamp)


def stamps_by_name(path: Path, names: Sequence[str]) -> dict[str, float]:
    """Epoch seconds of the named frames from a `timestamps.txt`, read as UTC. A lost frame has an empty line."""
    with blaming(path):
        lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").rstrip().splitlines()]
        try:
            dates = np.array([line or "NaT" for line in lines], "datetime64[ns]")
        except ValueError as error:
            raise InputError(f"a line is not a date and time: {error}") from error
        return by_frame_number(np.where(np.isnat(dates), np.nan, dates.astype(np.int64) * 1e-9).tolist(), names)


def by_frame_number(times: Sequence[float], names: Sequence[str]) -> dict[str, float]:
    """Each file's time: the line of its number or, if the lost frames' lines are gone too, of its rank."""
    if not all(name.isdecimal() for name in names):
        raise InputError("a file that it describes is not named by a frame number")
    lines = [int(name) for name in names]
    if max(lines, default=-1) >= len(times):
        if len(times) != len(names):
            raise InputError(f"it has {len(times)} lines, but the frames go up to number {max(lines)}")
        lines = list(range(len(names)))
    return {name: times[line] for name, line in zip(names, lines) if not math.isnan(times[line])}


def imu_poses(files: Sequence[Path]) -> np.ndarray:
    """(N, 4, 4) from OXTS records, east, north and up from the first, by a Mercator projection that is true there."""
    records = np.array([table(path, 30)[0] for path in files])
    latitude, longitude = np.radians(records[:, :2]).T
    scale_m = _EARTH_RADIUS_M * np.cos(latitude[0])
    positions = np.column_stack([scale_m * longitude, scale_m * np.arcsinh(np.tan(latitude)), records[:, 2]])
    poses = []
    for position, (roll, pitch, yaw) in zip(positions - positions[0], np.degrees(records[:, 3:6])):
        heading = from_vector([0, 0, yaw, *position])
        poses.append(heading @ from_vector([0, pitch, 0, 0, 0, 0]) @ from_vector([roll, 0, 0, 0, 0, 0]))
    return np.array(poses)


def imu_to_lidar(path: Path) -> np.ndarray:
    """`T_lidar_imu`."""
    with blaming(path):
        document = parse(read_text(path))
        return as_rigid(rigid(matrix(document.get("R"), "R", (3, 3)), numbers(document.get("T"), "T", 3)))


def camera_poses(path: Path) -> np.ndarray:
    """(N, 4, 4) poses of camera 0."""
    rows = table(path, 12)
    with blaming(path):
        return np.array([as_rigid(row.reshape(3, 4)) for row in rows])
