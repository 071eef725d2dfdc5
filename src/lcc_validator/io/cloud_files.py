"""Point cloud files: PCD, PLY and KITTI's .bin."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.records import Cloud
from lcc_validator.io import pcd, ply
from lcc_validator.io.bin_layout import Layout, layout_of
from lcc_validator.io.point_fields import check_point_count, cloud_from_records

CLOUD_SUFFIXES = (".pcd", ".ply", ".bin")
_KITTI_POINT, _NUSCENES_POINT = Layout(4, 4), Layout(4, 5)
_RINGS_TESTED = 1000  # So many are not all whole numbers by chance.
_BIN_FIELDS = ("x", "y", "z", "intensity", "ring")


def read_cloud(path: Path, stamp: float | None = None) -> Cloud:
    """The cloud in a file, whose suffix tells the format. The points' own times are counted from `stamp`."""
    with blaming(path):
        suffix = _suffix(path)
        if suffix == ".bin":
            return cloud_from_records(_read_bin(path), stamp)
        with open(path, "rb") as file:
            return cloud_from_records(pcd.read(file) if suffix == ".pcd" else ply.read(file), stamp)


def layout_notes(path: Path) -> list[str]:
    """A sentence if this is a `.bin` file whose points are not as its name suggests."""
    with suppress(InputError, OSError):  # It is counted as damaged if it gets used.
        if path.suffix.lower() == ".bin" and (layout := _bin_layout(path)) != _usual_layout(path):
            return [f"by its numbers, {path.name} has {layout} a point; x, y, z and any intensity come first"]
    return []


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


def _usual_layout(path: Path) -> Layout:
    return _NUSCENES_POINT if path.name.lower().endswith(".pcd.bin") else _KITTI_POINT


def _bin_layout(path: Path) -> Layout:
    status = path.stat()
    return _layout_of_version(path, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=64)  # A scan is read again for each of its neighbours, and this takes longer than reading it.
def _layout_of_version(path: Path, size: int, changed_ns: int) -> Layout:
    content = np.memmap(str(path), np.uint8, "r") if size else np.zeros(0, np.uint8)
    return layout_of(np.asarray(content), _usual_layout(path))


def _read_bin(path: Path) -> np.ndarray:
    layout = _bin_layout(path)
    size, point_bytes = path.stat().st_size, layout.float_bytes * layout.columns
    check_point_count(size // point_bytes)
    if size % point_bytes:
        raise InputError(f"{size} bytes are not a whole number of points of {layout}")
    names = list(_BIN_FIELDS[: layout.columns])
    point = np.dtype({"names": names, "formats": [f"<f{layout.float_bytes}"] * len(names), "itemsize": point_bytes})
    points = np.fromfile(str(path), point)
    if "ring" in names and not np.array_equal(points["ring"][:_RINGS_TESTED].round(), points["ring"][:_RINGS_TESTED]):
        return points[names[:-1]]  # The fifth is a time or a range, then.
    return points
