"""Point cloud files: PCD, PLY and KITTI's .bin."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.records import Cloud
from lcc_validator.io import pcd, ply
from lcc_validator.io.point_fields import check_point_count, cloud_from_records

CLOUD_SUFFIXES = (".pcd", ".ply", ".bin")
_KITTI_POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])
_NUSCENES_POINT = np.dtype([*_KITTI_POINT.descr, ("ring", "<f4")])


def read_cloud(path: Path, stamp: float | None = None) -> Cloud:
    """The cloud in a file, whose suffix tells the format. The points' own times are counted from `stamp`."""
    with blaming(path):
        suffix = _suffix(path)
        if suffix == ".bin":
            return cloud_from_records(_read_bin(path), stamp)
        with open(path, "rb") as file:
            return cloud_from_records(pcd.read(file) if suffix == ".pcd" else ply.read(file), stamp)


def cloud_bytes(suffix: str, cloud: Cloud, colors_bgr: np.ndarray | None = None) -> bytes:
    """A binary `.pcd` or `.ply` file."""
    module = {".pcd": pcd, ".ply": ply}[suffix]
    fields = dict(zip("xyz", cloud.xyz.T))
    extras = {"intensity": cloud.intensity, "ring": cloud.ring, "time": cloud.time_s}
    fields.update({name: column for name, column in extras.items() if column is not None})
    records = _joined({**fields, **({} if colors_bgr is None else module.color_fields(colors_bgr))})
    return bytes(module.header(records).encode() + records.tobytes())


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in CLOUD_SUFFIXES:
        raise InputError(f"a cloud file ends in one of {', '.join(CLOUD_SUFFIXES)}")
    return path.suffix.lower()


def _joined(fields: dict[str, np.ndarray]) -> np.ndarray:
    # PLY has no 64-bit integers, and few PCD readers do.
    types = ["<f8" if column.itemsize == 8 else column.dtype.newbyteorder("<") for column in fields.values()]
    return np.rec.fromarrays(list(fields.values()), dtype=list(zip(fields, types)))


def _read_bin(path: Path) -> np.ndarray:
    point = _NUSCENES_POINT if path.name.lower().endswith(".pcd.bin") else _KITTI_POINT
    size = path.stat().st_size
    check_point_count(size // point.itemsize)
    if size % point.itemsize:
        raise InputError(f"{size} bytes are not a whole number of points of {point.itemsize // 4} float32 values")
    return np.fromfile(str(path), point)
