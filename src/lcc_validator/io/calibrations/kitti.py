"""KITTI's calibration files: the raw set's pair, and the single file of the odometry, object and tracking sets."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Rectification
from lcc_validator.geometry.pose import rigid
from lcc_validator.io.calibration_file import rotation, transform
from lcc_validator.io.calibrations.camera_files import pinhole
from lcc_validator.io.calibrations.intrinsics import Intrinsics, split_projection
from lcc_validator.io.calibrations.records import Contents, Format, Source
from lcc_validator.io.document import as_size, numbers, parse, read_text

_LEFT_COLOUR_CAMERA = "2"


def _choice(source: Source) -> tuple[str, bool]:
    """The camera's number, and whether its unrectified images are meant."""
    match = re.fullmatch(r"(?:image_|cam|p)?0?([0-3])(_raw)?", source.camera.lower() or _LEFT_COLOUR_CAMERA)
    if not match:
        raise InputError(f"KITTI has no camera {source.camera!r}; choose 0 to 3, with _raw for unrectified images")
    return match[1], bool(match[2])


def _rectified(
    document: dict[str, Any], key: str, T_rectified_lidar: np.ndarray, size: tuple[int, int] | None = None
) -> tuple[np.ndarray, Intrinsics]:
    """Every P projects points of camera 0, so its last column belongs to the extrinsic."""
    camera, shift_m = split_projection(document.get(key), key, size)
    return rigid(np.eye(3), shift_m) @ T_rectified_lidar, Intrinsics(camera)


def _turn(document: dict[str, Any], key: str) -> np.ndarray:
    return rigid(rotation(document.get(key), key), (0, 0, 0))


def _pose(document: dict[str, Any], suffix: str = "") -> np.ndarray:
    R, T = f"R{suffix}", f"T{suffix}"
    return rigid(rotation(document.get(R), R), numbers(document.get(T), T, 3))


def _size(document: dict[str, Any], key: str) -> tuple[int, int] | None:
    return as_size(numbers(document.get(key), key, 2))


def _other_half(path: Path) -> dict[str, Any]:
    with blaming(f"the other half of the calibration, {path}"):
        return parse(read_text(path))


def _raw_set(source: Source) -> Contents:
    if source.has("P_rect_00"):
        other = source.path.with_name("calib_velo_to_cam.txt")
        cameras, lidar = source.document, _other_half(other)
    elif source.has("delta_f") or "velo_to_cam" in source.path.name:
        other = source.path.with_name("calib_cam_to_cam.txt")
        cameras, lidar = _other_half(other), source.document
    else:
        raise InputError("this KITTI file relates the IMU to the LiDAR, not a camera; give calib_velo_to_cam.txt")
    n, raw = _choice(source)
    T_rectified_lidar = _turn(cameras, "R_rect_00") @ _pose(lidar)
    T_camera_lidar, intrinsics = _rectified(cameras, f"P_rect_0{n}", T_rectified_lidar, _size(cameras, f"S_rect_0{n}"))
    remark = f"camera {n}, rectified: LiDAR to camera 0, then R_rect_00 and the shift in P_rect_0{n}"
    if raw:
        rectification = Rectification(_turn(cameras, f"R_rect_0{n}")[:3, :3], intrinsics.camera)
        camera = pinhole(cameras, f"K_0{n}", f"D_0{n}", _size(cameras, f"S_0{n}")).camera
        T_camera_lidar, intrinsics = _pose(cameras, f"_0{n}") @ _pose(lidar), Intrinsics(camera, rectification)
        remark = f"camera {n}, unrectified: LiDAR to camera 0, then R_0{n} and T_0{n}"
    return Contents(T_camera_lidar, intrinsics, remark, (other,))


def _benchmark(source: Source) -> Contents:
    document, (n, raw) = source.document, _choice(source)
    if raw:
        raise InputError("only KITTI's raw set has the calibration of the unrectified images")
    for key, turn_key in (("Tr_velo_to_cam", "R0_rect"), ("Tr_velo_cam", "R_rect"), ("Tr", "")):
        if key in document:
            turn = _turn(document, turn_key) if turn_key else np.eye(4)
            steps = f"{turn_key} and the shift" if turn_key else "the shift"
            remark = f"camera {n}, rectified: {key} maps LiDAR to camera 0, then {steps} in P{n}"
            return Contents(*_rectified(document, f"P{n}", turn @ transform(document[key], key)), remark)
    _, intrinsics = _rectified(document, f"P{n}", np.eye(4))
    return Contents(None, intrinsics, "it has no Tr line; take calib.txt from KITTI's separate calibration archive")


FORMATS = (
    Format(
        "KITTI raw",
        lambda source: source.has("P_rect_00") or (source.has("calib_time", "delta_f") and source.has("R")),
        _raw_set,
    ),
    Format("KITTI odometry, object or tracking", lambda source: source.has("P0", "P2"), _benchmark),
)
