"""PointCloud2 in any layout, and Livox CustomMsg, as a `Cloud`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.io.messages import LivoxCloud, PointCloud2
from lcc_validator.io.point_fields import KNOWN_NAMES, check_point_count, cloud_from_records

_DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8"}


def decode_cloud(message: object, *, times: bool = True) -> Cloud:
    """The cloud of a parsed message, as views of its bytes where the layout allows.

    Per-point time is the one field that must be computed; `times=False` leaves it out.
    """
    if isinstance(message, LivoxCloud):
        return _livox_cloud(message, times)
    if not isinstance(message, PointCloud2):
        raise InputError("the message is an image, not a point cloud")
    header = message.header
    if message.height * message.width == 0:
        return Cloud(np.empty((0, 3), np.float32), stamp=header.stamp, frame_id=header.frame_id)
    return cloud_from_records(_records(message), header.stamp, header.frame_id, times=times)


def _records(message: PointCloud2) -> np.ndarray:
    """The points as a flat structured array, which is a view unless the rows are padded."""
    height, width, step = message.height, message.width, message.point_step
    check_point_count(height * width)
    dtype, size = _point_type(message), len(message.data)
    # Filters often leave row_step stale or zero, so it counts only where the size of the data bears it out.
    if size == height * width * step or (height == 1 and size == message.row_step > width * step):
        return np.ndarray((height * width,), dtype, message.data)
    if message.row_step > width * step and size == height * message.row_step:
        rows = np.frombuffer(message.data, np.uint8).reshape(height, -1)
        return np.ndarray((height * width,), dtype, np.ascontiguousarray(rows[:, : width * step]))
    raise InputError(f"the cloud claims {width}x{height} points of {step} bytes but holds {size} bytes")


def _point_type(message: PointCloud2) -> np.dtype:
    fields = {field.name.lower(): field for field in reversed(message.fields) if field.name.lower() in KNOWN_NAMES}
    if not {"x", "y", "z"} <= set(fields):
        names = [field.name for field in message.fields]
        raise InputError(f"the cloud needs the fields x, y and z but has {names!s:.300}")
    if message.point_step > len(message.data):
        raise InputError(f"the cloud claims points of {message.point_step} bytes but holds {len(message.data)} bytes")
    formats = []
    for name, field in fields.items():
        if field.datatype not in _DATATYPES:
            raise InputError(f"the field {name} has the unknown datatype {field.datatype}")
        formats.append(np.dtype((">" if message.is_bigendian else "<") + _DATATYPES[field.datatype]))
        if field.offset + formats[-1].itemsize > message.point_step:
            raise InputError(f"the field {name} at byte {field.offset} lies outside a point of {message.point_step}")
    offsets = [field.offset for field in fields.values()]
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": message.point_step})


def _livox_cloud(message: LivoxCloud, times: bool) -> Cloud:
    check_point_count(len(message.points))
    header = message.header
    cloud = cloud_from_records(message.points, header.stamp, header.frame_id, times=times)
    # The drivers stamp the header with the timebase. A far gap means that someone restamped it with another clock.
    lead_s = (message.timebase_ns - header.secs * 10**9 - header.nsecs) * 1e-9
    if cloud.time_s is not None and 1e-6 < abs(lead_s) < 1:
        return replace(cloud, time_s=cloud.time_s + np.float32(lead_s))
    return cloud
