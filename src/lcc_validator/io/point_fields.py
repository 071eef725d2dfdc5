"""From records with whatever fields a driver or a file has to a `Cloud`."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.io.point_times import seconds_after
from lcc_validator.limits import MAX_POINTS

_INTENSITY_NAMES = ("intensity", "reflectivity", "reflectance", "scalar_intensity", "signal", "i")
_RING_NAMES = ("ring", "line", "channel", "laser_id")
_TIME_NAMES = ("time", "t", "timestamp", "offset_time", "time_offset", "time_stamp")
_SPLIT_TIME_NAMES = ("time_sec", "time_nsec")  # Luminar
_MAX_RING = 4096
# So many points stay in the cache while their three coordinates are gathered.
_CACHED_POINTS = 16384
KNOWN_NAMES = frozenset(("x", "y", "z", *_INTENSITY_NAMES, *_RING_NAMES, *_TIME_NAMES, *_SPLIT_TIME_NAMES))


def check_point_count(count: int) -> None:
    """Refuse a cloud beyond the limit, before memory is taken for it."""
    if count > MAX_POINTS:
        raise InputError(f"the cloud claims {count:,} points; the limit is {MAX_POINTS:,}")


def cloud_from_records(records: np.ndarray, stamp: float | None, frame_id: str = "", *, times: bool = True) -> Cloud:
    """The cloud of a structured array, as views of it where its layout allows.

    `stamp` is None where the source has none: the points' times then count from the first of them.
    """
    columns = {name.lower(): records[name] for name in records.dtype.names or ()}
    missing = [axis for axis in "xyz" if axis not in columns]
    if missing:
        raise InputError(f"the cloud has no field {', '.join(missing)}")
    time_s = _times(columns, stamp) if times else None
    xyz = _xyz([columns[axis] for axis in "xyz"])
    return Cloud(xyz, _intensity(columns), _ring(columns), time_s, stamp or 0.0, frame_id)


def _xyz(axes: Sequence[np.ndarray]) -> np.ndarray:
    x, y, z = axes
    first, second, third = (axis.__array_interface__["data"][0] for axis in axes)
    if x.dtype == y.dtype == z.dtype == np.float32 and second - first == third - second > 0:
        return np.lib.stride_tricks.as_strided(x, (len(x), 3), (x.strides[0], second - first), writeable=False)
    planes = np.empty((3, len(x)), np.float32)
    with np.errstate(all="ignore"):
        for start in range(0, len(x), _CACHED_POINTS):
            block = slice(start, start + _CACHED_POINTS)
            planes[0, block], planes[1, block], planes[2, block] = x[block], y[block], z[block]
    return planes.T


def _intensity(columns: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """The first of the candidates that says anything: Ouster's low-rate profile leaves `intensity` at zero."""
    candidates = [columns[name] for name in _INTENSITY_NAMES if name in columns]
    if len(candidates) > 1:
        candidates = [column for column in candidates if column[::61].any()] or candidates
    return _native(candidates[0]) if candidates else None


def _ring(columns: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """None also where a faulty header points at padding, which shows as a number that no laser has."""
    column = next((columns[name] for name in _RING_NAMES if name in columns), None)
    if column is None or (column.size and column[0] > _MAX_RING):
        return None
    if column.dtype.kind == "f" and not (np.clip(column, 0, _MAX_RING) == column).all():
        return None
    return _native(column)


def _times(columns: Mapping[str, np.ndarray], stamp: float | None) -> np.ndarray | None:
    if all(name in columns for name in _SPLIT_TIME_NAMES):
        return seconds_after(stamp, columns["time_sec"] + 1e-9 * columns["time_nsec"], "timestamp")
    return next((seconds_after(stamp, columns[name], name) for name in _TIME_NAMES if name in columns), None)


def _native(column: np.ndarray) -> np.ndarray:
    return column.astype(column.dtype.newbyteorder("="), copy=False)
