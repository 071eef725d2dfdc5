"""Projecting a whole cloud into an image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.geometry.camera import Camera

_NEAR_PLANE_M = 0.05
_ANY_RETURN_M = (1e-6, 1e6)
_NOT_ZERO_M = 1e-9  # For a point straight above the LiDAR, or straight behind the camera.
_BLOCK_POINTS = 65_536  # A CPU's arrays stay in the cache, and each NumPy call has enough to do.


@dataclass(frozen=True, eq=False)
class Projection:
    """Where points land, in arrays of one length. Entries that are not `seen` hold harmless values."""

    seen: Array
    pixel: Array
    """Row times width plus column, of the nearest pixel."""
    depth_m: Array
    source: Array
    """Each entry's index in the cloud; a slice of all of it where the back end does not cull."""
    total: Array
    """How many points passed the range gate, in view or not."""


class Skew(NamedTuple):
    """How far the LiDAR moved between two points of one sweep: for each second, or for each radian of azimuth."""

    linear: np.ndarray
    angular: np.ndarray
    origin: float
    """The time or the azimuth of the points that need no moving."""
    by_time: bool


class _Move(NamedTuple):
    """A formula `(xp, x, y, z, *times, *numbers)` that takes a skew out of points, and its arguments."""

    formula: Callable[..., Sequence[Array]]
    times: tuple[Array, ...]
    numbers: tuple[np.float32, ...]

    @staticmethod
    def of(skew: Skew | None, time_s: Array | None) -> _Move:
        if skew is None:
            return _Move(_unmoved, (), ())
        rates = *skew.linear, *skew.angular
        if time_s is not None and skew.by_time:
            return _Move(_moved_by_time, (time_s,), _numbers(skew.origin, *rates))
        return _Move(_moved_by_azimuth, (), _numbers(math.cos(skew.origin), math.sin(skew.origin), *rates))


class Projector:
    """Projects clouds through one camera, whose size must be known."""

    def __init__(self, backend: Backend, camera: Camera) -> None:
        assert camera.size is not None
        self.backend, self.camera = backend, camera
        self._width, self._height = camera.size
        self._cos_view = math.cos(_view_angle_rad(camera))
        self._chains: dict[Callable[..., Any], Callable[..., Any]] = {}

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
        near_m, far_m = range_gate_m or _ANY_RETURN_M
        gate_m = max(near_m, _ANY_RETURN_M[0]), far_m
        # Most of a spinning LiDAR's points lie outside the cone around the image, and that test is the cheapest.
        forward = T_camera_lidar[2] + [0, 0, 0, np.linalg.norm(T_camera_lidar[:3, 3])]  # The shift allows for parallax.
        cone, pose = _numbers(*gate_m, self._cos_view, *forward), _numbers(*T_camera_lidar[:3].ravel())
        project = self._in_steps if self.backend.culls else self._at_once
        with np.errstate(all="ignore"):
            return project(xyz, cone, _Move.of(skew, time_s), pose)

    def _at_once(self, xyz: Array, cone: Sequence[Array], move: _Move, pose: Sequence[Array]) -> Projection:
        """All the steps as one formula, and so as one kernel of a GPU."""
        formula, cone_end, pose_end = move.formula, len(cone), len(cone) + len(pose)

        def chain(xp: Any, x: Array, y: Array, z: Array, *more: Array) -> tuple[Array, ...]:
            gated, wanted = _in_cone(xp, x, y, z, *more[:cone_end])
            moved = formula(xp, x, y, z, *more[pose_end:])
            seen, u, v, depth_m = self._in_image(xp, *moved, *more[cone_end:pose_end])
            seen = seen & wanted
            return gated, seen, self._pixel(u, v) * seen, xp.where(seen, depth_m, np.float32(1))

        fused = self.backend.fuse(self._chains.setdefault(formula, chain))
        gated, seen, pixel, depth_m = fused(xyz[:, 0], xyz[:, 1], xyz[:, 2], *cone, *pose, *move.times, *move.numbers)
        return Projection(seen, pixel, depth_m, slice(None), self.backend.count(gated))

    def _in_steps(self, xyz: Array, cone: Sequence[Array], move: _Move, pose: Sequence[Array]) -> Projection:
        """In blocks that fit the cache, dropping after each test the points that fail it."""
        totals, *near_view = zip(*(_preselect(xyz, at, cone) for at in _blocks(len(xyz))))
        columns = list(map(_joined, near_view))
        near = ([column[at] for column in columns] for at in _blocks(len(columns[0])))
        pixel, depth_m, source = map(_joined, zip(*(self._land(move, pose, *block) for block in near)))
        return Projection(np.ones(len(pixel), bool), pixel, depth_m, source, np.int64(sum(totals)))

    def _land(self, move: _Move, pose: Sequence[Array], source: Array, *xyz: Array) -> tuple[Array, ...]:
        moved = move.formula(np, *xyz, *(times[source] for times in move.times), *move.numbers)
        _, u, v, depth_m, source = _culled(*self._in_image(np, *moved, *pose), source)
        return self._pixel(u, v), depth_m, source

    def _pixel(self, u: Array, v: Array) -> Array:
        return (v.astype(np.int32) * np.int32(self._width) + u.astype(np.int32)).astype(np.intp)

    def _in_image(self, xp: Any, x: Array, y: Array, z: Array, *pose: Array) -> tuple[Array, ...]:
        """Whether a point lands on a pixel, coordinates whose whole part is that pixel, and the point's depth."""
        optical = [_along(pose[row : row + 4], x, y, z) for row in (0, 4, 8)]
        u, v, seen = self.camera.project(xp, *optical)
        u, v, depth_m = u + 0.5, v + 0.5, self.camera.lens.depth(xp, *optical)
        inside = (u >= 0.0) & (u < float(self._width)) & (v >= 0.0) & (v < float(self._height))
        return seen & inside & (depth_m > _NEAR_PLANE_M), u, v, depth_m


def _preselect(xyz: np.ndarray, at: slice, cone: Sequence[Array]) -> list[Array]:
    """Of a block of points, how many pass the range gate; and the indices and coordinates of those near the view."""
    x, y, z = np.ascontiguousarray(xyz[at].T)
    gated, in_cone = _in_cone(np, x, y, z, *cone)
    index, x, y, z = _culled(in_cone, x, y, z)
    return [np.count_nonzero(gated), index + at.start, x, y, z]


def _culled(wanted: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    kept = np.flatnonzero(wanted)
    return [kept, *(array.take(kept, mode="clip") for array in arrays)]


def _in_cone(xp: Any, x: Array, y: Array, z: Array, *cone: Array) -> tuple[Array, Array]:
    """Whether a point passes the range gate, and whether it also lies in the cone around the image."""
    near_m, far_m, cos_view, *forward = cone
    range_m = xp.sqrt(_dot((x, y, z), x, y, z))
    gated = (range_m >= near_m) & (range_m <= far_m)
    return gated, gated & (_along(forward, x, y, z) >= range_m * cos_view)


def _unmoved(xp: Any, *xyz: Array) -> Sequence[Array]:
    return xyz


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


def _numbers(*values: float) -> tuple[np.float32, ...]:
    """As `Backend.fuse` wants what changes from call to call."""
    return tuple(np.array(values, np.float32))


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK_POINTS) for start in range(0, max(count, 1), _BLOCK_POINTS)]


def _joined(parts: Sequence[Array]) -> Array:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _along(row: Sequence[Array], x: Array, y: Array, z: Array) -> Array:
    """A coordinate of the points, from a row of a pose."""
    total = _dot(row, x, y, z)
    total += row[3]
    return total


def _dot(row: Sequence[Array], x: Array, y: Array, z: Array) -> Array:
    total = x * row[0]  # Adding in place spares a CPU's cache.
    total += y * row[1]
    total += z * row[2]
    return total


def _view_angle_rad(camera: Camera) -> float:
    """An off-axis angle that no pixel exceeds."""
    assert camera.size is not None
    u, v = np.meshgrid(*(np.linspace(-1, side, 9) for side in camera.size))
    forward = camera.rays(u, v)[..., 2]
    widest = camera.lens.max_angle_rad if np.isnan(forward).any() else math.acos(forward.min())
    return min(widest + math.radians(1), math.pi)
