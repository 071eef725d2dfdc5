"""Projecting a whole cloud into an image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.geometry.camera import Camera

_NEAR_PLANE_M = 0.05
_ANY_RETURN_M = (1e-6, 1e6)


@dataclass(frozen=True, eq=False)
class Projection:
    """Where points land, in arrays of one length. Entries that are not `seen` hold harmless values."""

    seen: Array
    pixel: Array
    """Row times width plus column, of the nearest pixel."""
    depth_m: Array
    source: Array
    """Each entry's index in the cloud."""
    total: Array
    """How many points passed the range gate, in view or not."""


class Projector:
    """Projects clouds through one camera, whose size must be known."""

    def __init__(self, backend: Backend, camera: Camera) -> None:
        assert camera.size is not None
        self.backend, self.camera = backend, camera
        self._width, self._height = camera.size
        self._cos_view = math.cos(_view_angle_rad(camera))
        self._to_image = backend.fuse(self._image_coordinates)

    def project(
        self, xyz: Array, T_camera_lidar: np.ndarray, range_gate_m: tuple[float, float] | None = None
    ) -> Projection:
        """Project (N, 3) float32 points of the back end. NaN and zero points never pass the gate."""
        xp, step = self.backend.xp, self.backend.block_size
        near_m, far_m = range_gate_m or _ANY_RETURN_M
        gate_m = max(near_m, _ANY_RETURN_M[0]), far_m
        pose = T_camera_lidar[:3].tolist()
        with np.errstate(all="ignore"):
            *near_view, totals = zip(*(self._preselect(xyz, at, pose, gate_m) for at in _blocks(len(xyz), step)))
            columns = [_joined(xp, parts) for parts in near_view]
            blocks = [self._land(pose, *(column[at] for column in columns)) for at in _blocks(len(columns[0]), step)]
        seen, pixel, depth_m, source = (_joined(xp, parts) for parts in zip(*blocks))
        return Projection(seen, pixel, depth_m, source, sum(totals))

    def _preselect(self, xyz: Array, at: slice, pose: list[list[float]], gate_m: tuple[float, float]) -> list[Array]:
        """Most of a spinning LiDAR's points lie outside the cone around the image, and that test is the cheapest."""
        xp = self.backend.xp
        x, y, z = xp.ascontiguousarray(xyz[at].T)
        range_m = xp.sqrt(x * x + y * y + z * z)
        gated = (range_m >= gate_m[0]) & (range_m <= gate_m[1])
        parallax_m = math.sqrt(sum(row[3] ** 2 for row in pose))
        in_cone = gated & (_along([*pose[2][:3], pose[2][3] + parallax_m], x, y, z) >= self._cos_view * range_m)
        seen, index, x, y, z = self.backend.cull(in_cone, x, y, z)
        return [seen, index + at.start, x, y, z, xp.count_nonzero(gated)]

    def _land(self, pose: list[list[float]], seen: Array, source: Array, *xyz: Array) -> tuple[Array, ...]:
        xp = self.backend.xp
        optical = [_along(row, *xyz) for row in pose]
        u, v, inside = self._to_image(*optical)
        depth_m = self.camera.lens.depth(xp, *optical)
        seen, _, u, v, depth_m, source = self.backend.cull(
            seen & inside & (depth_m > _NEAR_PLANE_M), u, v, depth_m, source
        )
        pixel = ((v.astype(np.int32) * self._width + u.astype(np.int32)) * seen).astype(np.intp)
        return seen, pixel, xp.where(seen, depth_m, np.float32(1)), source

    def _image_coordinates(self, xp: Any, x: Array, y: Array, z: Array) -> tuple[Array, Array, Array]:
        """Coordinates whose whole part is the pixel, and whether that pixel exists."""
        u, v, seen = self.camera.project(xp, x, y, z)
        u, v = u + 0.5, v + 0.5
        return u, v, seen & (u >= 0.0) & (u < float(self._width)) & (v >= 0.0) & (v < float(self._height))


def _blocks(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def _joined(xp: Any, parts: Sequence[Array]) -> Array:
    return xp.concatenate(parts) if len(parts) > 1 else parts[0]


def _along(row: list[float], x: Array, y: Array, z: Array) -> Array:
    return x * row[0] + y * row[1] + z * row[2] + row[3]


def _view_angle_rad(camera: Camera) -> float:
    """An off-axis angle that no pixel exceeds."""
    assert camera.size is not None
    u, v = np.meshgrid(*(np.linspace(-1, side, 9) for side in camera.size))
    forward = camera.rays(u, v)[..., 2]
    widest = camera.lens.max_angle_rad if np.isnan(forward).any() else math.acos(forward.min())
    return widest + math.radians(1)
