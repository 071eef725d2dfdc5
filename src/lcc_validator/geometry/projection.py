"""Projecting a whole cloud into an image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.geometry.camera import Camera

_NEAR_PLANE_M = 0.05
_ANY_RETURN_M = (1e-6, 1e6)
_NOT_ZERO_M = 1e-9  # For a point straight above the LiDAR, or straight behind the camera.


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


class Skew(NamedTuple):
    """How far the LiDAR moved between two points of one sweep: for each second, or for each radian of azimuth."""

    linear: np.ndarray
    angular: np.ndarray
    origin: float
    """The time or the azimuth of the points that need no moving."""
    by_time: bool


class Projector:
    """Projects clouds through one camera, whose size must be known."""

    def __init__(self, backend: Backend, camera: Camera) -> None:
        assert camera.size is not None
        self.backend, self.camera = backend, camera
        self._width, self._height = camera.size
        self._cos_view = math.cos(_view_angle_rad(camera))

    def project(
        self,
        xyz: Array,
        T_camera_lidar: np.ndarray,
        range_gate_m: tuple[float, float] | None = None,
        skew: Skew | None = None,
        time_s: Array | None = None,
    ) -> Projection:
        """Project (N, 3) float32 points of the back end. NaN and zero points never pass the gate.

        A skew is taken out of those near the view. If it goes by time, it needs each point's.
        """
        xp, step = self.backend.xp, self.backend.block_size
        near_m, far_m = range_gate_m or _ANY_RETURN_M
        gate_m = max(near_m, _ANY_RETURN_M[0]), far_m
        # Most of a spinning LiDAR's points lie outside the cone around the image, and that test is the cheapest.
        forward = T_camera_lidar[2] + [0, 0, 0, np.linalg.norm(T_camera_lidar[:3, 3])]  # The shift allows for parallax.
        cone, pose = np.array([*gate_m, self._cos_view, *forward], np.float32), T_camera_lidar[:3].astype(np.float32)
        with np.errstate(all="ignore"):
            *near_view, totals = zip(*(self._preselect(xyz, at, cone) for at in _blocks(len(xyz), step)))
            columns = [_joined(xp, parts) for parts in near_view]
            near = ([column[at] for column in columns] for at in _blocks(len(columns[0]), step))
            blocks = [self._land(pose, seen, at, *self._deskewed(skew, time_s, at, *xyz)) for seen, at, *xyz in near]
        seen, pixel, depth_m, source = (_joined(xp, parts) for parts in zip(*blocks))
        return Projection(seen, pixel, depth_m, source, sum(totals[1:], totals[0]))

    def _preselect(self, xyz: Array, at: slice, cone: np.ndarray) -> list[Array]:
        xp = self.backend.xp
        x, y, z = xp.ascontiguousarray(xyz[at].T)
        gated, in_cone = self.backend.fuse(_in_cone)(x, y, z, *cone)
        seen, index, x, y, z = self.backend.cull(in_cone, x, y, z)
        return [seen, index + at.start if at.start else index, x, y, z, xp.count_nonzero(gated)]

    def _deskewed(self, skew: Skew | None, time_s: Array | None, source: Array, *xyz: Array) -> Sequence[Array]:
        if skew is None:
            return xyz
        rates = np.array([*skew.linear, *skew.angular], np.float32)
        if time_s is not None and skew.by_time:
            return self.backend.fuse(_moved_by_time)(*xyz, time_s[source], np.float32(skew.origin), *rates)
        heading = np.array([math.cos(skew.origin), math.sin(skew.origin)], np.float32)
        return self.backend.fuse(_moved_by_azimuth)(*xyz, *heading, *rates)

    def _land(self, pose: np.ndarray, seen: Array, source: Array, *xyz: Array) -> tuple[Array, ...]:
        backend = self.backend
        seen, u, v, depth_m = backend.fuse(self._in_image)(seen, *xyz, *pose.ravel())
        seen, _, u, v, depth_m, source = backend.cull(seen, u, v, depth_m, source)
        return (seen, *backend.fuse(_pixel_and_depth)(seen, u, v, depth_m, np.int32(self._width)), source)

    def _in_image(self, xp: Any, wanted: Array, x: Array, y: Array, z: Array, *pose: Array) -> tuple[Array, ...]:
        """Whether a point lands on a pixel, coordinates whose whole part is that pixel, and the point's depth."""
        optical = [_along(pose[row : row + 4], x, y, z) for row in (0, 4, 8)]
        u, v, seen = self.camera.project(xp, *optical)
        u, v, depth_m = u + 0.5, v + 0.5, self.camera.lens.depth(xp, *optical)
        inside = (u >= 0.0) & (u < float(self._width)) & (v >= 0.0) & (v < float(self._height))
        return wanted & seen & inside & (depth_m > _NEAR_PLANE_M), u, v, depth_m


def _in_cone(xp: Any, x: Array, y: Array, z: Array, *cone: Array) -> tuple[Array, Array]:
    """Whether a point passes the range gate, and whether it also lies in the cone around the image."""
    near_m, far_m, cos_view, *forward = cone
    range_m = xp.sqrt(x * x + y * y + z * z)
    gated = (range_m >= near_m) & (range_m <= far_m)
    return gated, gated & (_along(forward, x, y, z) >= range_m * cos_view)


def _moved_by_time(
    xp: Any, x: Array, y: Array, z: Array, time_s: Array, origin_s: Array, *rates: Array
) -> Sequence[Array]:
    return _moved(x, y, z, time_s - origin_s, rates)


def _moved_by_azimuth(xp: Any, x: Array, y: Array, z: Array, cos: Array, sin: Array, *rates: Array) -> Sequence[Array]:
    """The azimuth is found from its half, in a quarter of the time that NumPy's arctan2 takes."""
    ahead, left = x * cos + y * sin, y * cos - x * sin
    return _moved(x, y, z, xp.arctan(left / (xp.sqrt(ahead * ahead + left * left) + ahead + _NOT_ZERO_M)) * 2.0, rates)


def _moved(x: Array, y: Array, z: Array, by: Array, rates: Sequence[Array]) -> tuple[Array, ...]:
    """By the velocity that a point has halfway, where the turn about z, which is most of a rig's, has taken it."""
    vx, vy, vz, a, b, c = rates
    dx, dy, half_turn = (z * b - y * c + vx) * by, (x * c - z * a + vy) * by, by * c * 0.5
    return x + dx - dy * half_turn, y + dy + dx * half_turn, z + (y * a - x * b + vz) * by


def _pixel_and_depth(xp: Any, seen: Array, u: Array, v: Array, depth_m: Array, width: Array) -> tuple[Array, Array]:
    pixel = (v.astype(np.int32) * width + u.astype(np.int32)) * seen
    return pixel.astype(np.intp), xp.where(seen, depth_m, np.float32(1))


def _blocks(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def _joined(xp: Any, parts: Sequence[Array]) -> Array:
    return xp.concatenate(parts) if len(parts) > 1 else parts[0]


def _along(row: Sequence[Array], x: Array, y: Array, z: Array) -> Array:
    return x * row[0] + y * row[1] + z * row[2] + row[3]


def _view_angle_rad(camera: Camera) -> float:
    """An off-axis angle that no pixel exceeds."""
    assert camera.size is not None
    u, v = np.meshgrid(*(np.linspace(-1, side, 9) for side in camera.size))
    forward = camera.rays(u, v)[..., 2]
    widest = camera.lens.max_angle_rad if np.isnan(forward).any() else math.acos(forward.min())
    return min(widest + math.radians(1), math.pi)
