"""A camera, and its calibration against a LiDAR."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lcc_validator.compute.backend import Array
from lcc_validator.errors import InputError
from lcc_validator.geometry.lens import Lens
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import rigid


@dataclass(frozen=True)
class Camera:
    """Intrinsics. Pixel centres lie at whole coordinates, as in OpenCV; `size` is width and height, if known.

    The focal lengths are pixels per radian in the middle of the image. For some wide lenses `K` has others.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    skew: float
    lens: Lens
    size: tuple[int, int] | None = None

    @classmethod
    def from_matrix(cls, K: np.ndarray, lens: Lens, size: tuple[int, int] | None = None) -> Camera:
        """Check a camera matrix from outside."""
        K = np.asarray(K, float)
        if K.shape != (3, 3) or not np.isfinite(K).all():
            raise InputError("the camera matrix must be 3x3 finite numbers")
        if not np.allclose([K[1, 0], *K[2]], [0, 0, 0, 1], atol=1e-6):
            raise InputError("the camera matrix must read fx s cx, 0 fy cy, 0 0 1 (is it transposed, or all zero?)")
        (fx, skew, cx), (_, fy, cy), _ = K.tolist()
        if fx <= 0 or fy <= 0:
            raise InputError(f"the focal lengths must be positive, not {fx:g} and {fy:g}")
        scale = lens.focal_scale
        return cls(fx / scale, fy / scale, cx, cy, skew / scale, lens, size)

    @property
    def K(self) -> np.ndarray:
        """As the lens model is published and stored."""
        fx, fy, skew = (self.lens.focal_scale * value for value in (self.fx, self.fy, self.skew))
        return np.array([[fx, skew, self.cx], [0, fy, self.cy], [0, 0, 1]])

    def project(self, xp: Any, x: Array, y: Array, z: Array) -> tuple[Array, Array, Array]:
        """Pixel coordinates of optical-frame points, and whether the lens sees each (in the image or beside it).

        `xp` is the array module. Coordinates of unseen points mean nothing and may be NaN.
        """
        with np.errstate(all="ignore"):
            xd, yd, seen = self.lens.distort(xp, x, y, z)
            u = xd * self.fx + self.cx
            return u + yd * self.skew if self.skew else u, yd * self.fy + self.cy, seen

    def rays(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Unit rays (..., 3) through pixels; NaN where the lens maps none."""
        yd = (np.asarray(v, float) - self.cy) / self.fy
        return self.lens.rays((np.asarray(u, float) - self.cx - self.skew * yd) / self.fx, yd)

    def fitted_to(self, size: tuple[int, int]) -> Camera:
        """This camera with its size filled in from an image, which is refused if it cannot be this camera's."""
        given = f"the image is {size[0]}x{size[1]}"
        if self.size is not None and self.size != size:
            raise InputError(f"{given} but the calibration is for {self.size[0]}x{self.size[1]}")
        # With no size on record, a principal point far off centre is what gives a rescaled image away.
        if self.size is None and not (0.3 < self.cx / size[0] < 0.7 and 0.26 < self.cy / size[1] < 0.74):
            raise InputError(
                f"{given} but the calibration's principal point suggests about {2 * self.cx:.0f}x{2 * self.cy:.0f}; "
                "if they do belong together, add image_width and image_height to the calibration"
            )
        return replace(self, size=size)

    def scaled(self, scale: float) -> Camera:
        """As `resized`, by a factor."""
        assert self.size is not None
        return self.resized((max(round(self.size[0] * scale), 1), max(round(self.size[1] * scale), 1)))

    def resized(self, size: tuple[int, int]) -> Camera:
        """The camera of the same view after `cv2.resize` to another size."""
        assert self.size is not None
        sx, sy = size[0] / self.size[0], size[1] / self.size[1]
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return Camera(self.fx * sx, self.fy * sy, cx, cy, self.skew * sx, self.lens, size)


@dataclass(frozen=True, eq=False)
class Rectification:
    """How a driver rectifies this camera's images: CameraInfo's R, and the camera that its P describes."""

    rotation: np.ndarray
    camera: Camera


@dataclass(frozen=True, eq=False)
class Calibration:
    """A camera and the transform from LiDAR points to its optical frame."""

    camera: Camera
    T_camera_lidar: np.ndarray
    rectification: Rectification | None = None
    time_offset_s: float = 0.0
    """What its file says to add to image stamps, as the `time_offset` setting does."""

    def for_images(self, *, rectified: bool) -> Calibration:
        """The calibration that projects onto raw or onto rectified images."""
        if not rectified:
            return self
        if self.rectification is None:
            return replace(self, camera=replace(self.camera, lens=make_lens("plumb_bob", ())))
        turn = rigid(self.rectification.rotation, (0, 0, 0))
        return Calibration(self.rectification.camera, turn @ self.T_camera_lidar, None, self.time_offset_s)

    def under_time_offset(self, setting_s: float) -> Calibration:
        """For saving: if it has a time offset, the one that it was judged with takes its place."""
        return replace(self, time_offset_s=setting_s) if self.time_offset_s else self

    def with_extrinsic(self, T_camera_lidar: np.ndarray, *, rectified: bool) -> Calibration:
        """This calibration, changed so that `for_images` gives that extrinsic."""
        turn = replace(self, T_camera_lidar=np.eye(4)).for_images(rectified=rectified).T_camera_lidar
        return replace(self, T_camera_lidar=turn.T @ T_camera_lidar)
