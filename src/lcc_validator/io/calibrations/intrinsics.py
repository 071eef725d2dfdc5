"""A camera without a LiDAR: sensor_msgs/CameraInfo, as a message of any ROS or as a file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Calibration, Camera, Rectification
from lcc_validator.geometry.lens import Lens
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.io.calibration_file import rotation
from lcc_validator.io.document import as_size, image_size, lookup, matrix, number, numbers

_ROI_KEYS = ("x_offset", "y_offset", "width", "height")


@dataclass(frozen=True, eq=False)
class Intrinsics:
    """All that is known of a camera by itself."""

    camera: Camera
    rectification: Rectification | None = None
    shift_m: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """What P's last column adds to a point before projecting it: minus the baseline, for a pair's right camera."""
    frame_id: str = ""
    origin: str = ""
    """Where the numbers are from, for the user."""
    files: tuple[Path, ...] = ()
    """The files that were read for it."""

    def with_extrinsic(self, T_camera_lidar: np.ndarray, time_offset_s: float = 0.0) -> Calibration:
        """The calibration for a transform into this camera's own optical frame."""
        return Calibration(self.camera, T_camera_lidar, self.rectification, time_offset_s)


def from_camera_info(message: Any) -> Intrinsics:
    """The camera of the images that a CameraInfo accompanies, binned and cropped as they are."""
    # ROS 2 spells the matrices in lower case.
    fields = {key: np.ravel(getattr(message, key if hasattr(message, key) else key.lower())).tolist() for key in "KDRP"}
    fields.update({key: int(getattr(message, key)) for key in ("width", "height", "binning_x", "binning_y")})
    fields["roi"] = {key: int(getattr(message.roi, key)) for key in _ROI_KEYS}
    fields.update(distortion_model=message.distortion_model, header={"frame_id": message.header.frame_id})
    with blaming("CameraInfo"):
        return from_fields(fields)


def from_fields(fields: dict[str, Any]) -> Intrinsics:
    """The same from the message's fields by name, as `rostopic echo` prints them."""
    K, D, R, P = (fields.get(key, fields.get(key.lower())) for key in "KDRP")
    K = matrix(K, "the camera matrix K", (3, 3))
    if K[0, 0] == 0:
        raise InputError("the camera is uncalibrated (K is zero); calibrate it, or give its intrinsics in a file")
    size = image_size(fields, "width", "height")
    # Melodic's calibrator names a fisheye under a key of its own.
    model = str(fields.get("distortion_model") or ("equidistant" if fields.get("camera_model") == "fisheye" else ""))
    camera = Camera.from_matrix(K, _lens(model, numbers(D, "the distortion D")), size)
    intrinsics = Intrinsics(camera, frame_id=str(lookup(fields, "header", "frame_id") or ""), origin="CameraInfo")
    if P is not None and numbers(P, "P").any():
        rectified, shift_m = split_projection(P, "the projection matrix P", size)
        turn = rotation(R, "the rectification R") if R is not None and numbers(R, "R").any() else np.eye(3)
        intrinsics = replace(intrinsics, rectification=Rectification(turn, rectified), shift_m=shift_m)
    return _as_published(intrinsics, fields)


def split_projection(value: Any, name: str, size: tuple[int, int] | None) -> tuple[Camera, np.ndarray]:
    """A 3x4 projection matrix as an undistorted camera, and the shift in metres that is applied before it."""
    P = matrix(value, name, (3, 4))
    with blaming(name):
        camera = Camera.from_matrix(P[:, :3], make_lens("plumb_bob", ()), size)
    return camera, np.linalg.solve(camera.K, P[:, 3])


def from_focal_lengths(values: Sequence[float] | np.ndarray, lens: Lens, size: tuple[int, int] | None) -> Intrinsics:
    """The camera of fx, fy, cx and cy."""
    fx, fy, cx, cy = values
    return Intrinsics(Camera.from_matrix(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), lens, size))


def _lens(model: str, coefficients: np.ndarray) -> Lens:
    if not model and len(coefficients) == 4 and coefficients.any():
        raise InputError("distortion_model is not given, and four coefficients fit both plumb_bob and equidistant")
    # ACFR's calibrator knows two models, and calls the other one fisheye.
    return make_lens("plumb_bob" if model in ("", "non-fisheye") else model, coefficients)


def _as_published(full: Intrinsics, fields: dict[str, Any]) -> Intrinsics:
    """Apply the region of interest and then the binning, as ROS's image_geometry does."""
    bx, by = (max(int(number(fields.get(key, 0), key)), 1) for key in ("binning_x", "binning_y"))
    x, y, width, height = (int(number(lookup(fields, "roi", key) or 0, f"roi.{key}")) for key in _ROI_KEYS)
    sensor = full.camera.size
    window = as_size((width, height)) or sensor
    if (x, y, bx, by) == (0, 0, 1, 1) and window == sensor:
        return full
    if sensor and window and (x + window[0] > sensor[0] or y + window[1] > sensor[1]):
        raise InputError(
            f"the region of interest, {window[0]}x{window[1]} at ({x}, {y}), leaves the {sensor[0]}x{sensor[1]} image"
        )
    size = as_size((window[0] // bx, window[1] // by)) if window else None

    def reduced(c: Camera) -> Camera:
        return Camera(c.fx / bx, c.fy / by, (c.cx - x) / bx, (c.cy - y) / by, c.skew / bx, c.lens, size)

    rectification = full.rectification and replace(full.rectification, camera=reduced(full.rectification.camera))
    origin = f"{full.origin} (binning {bx}x{by}, region of interest from ({x}, {y}))"
    return replace(full, camera=reduced(full.camera), rectification=rectification, origin=origin)
