"""The LiDAR's motion from two of its scans, which owes nothing to the camera or the calibration."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.motion import Twist, twist_of
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import from_vector

MAX_INTERVAL_S = 0.35
_FASTEST_M_S = 35.0
_TARGET_POINTS, _SOURCE_POINTS = 16_000, 1_500
_NEAREST_M = 1.0
_HALF_GRID = np.array([48, 48, 12])[:, None]
_MIN_PLANES = 30
_MIN_SHARE_MATCHED = 0.5
# Along every direction, surfaces worth this many points must face the motion. A bare corridor has none.
_MIN_FACING = 5.0


def twist_between(first: Cloud, second: Cloud) -> Twist | None:
    """The mean twist between two stamped scans; None where they are too far apart or the scene does not pin it."""
    interval_s = second.stamp - first.stamp
    if not 1e-3 < abs(interval_s) <= MAX_INTERVAL_S:
        return None
    target, source = _sample(first, _TARGET_POINTS), _sample(second, 4 * _SOURCE_POINTS)
    if min(target.shape[1], source.shape[1]) < _SOURCE_POINTS / 3:
        return None
    # Indoors the surfaces are smaller, and nearer.
    voxel_m = float(np.clip(np.median(np.linalg.norm(target, axis=0)) / 7, 0.4, 1.5))
    planes = _Planes(target, voxel_m)
    if planes.count < _MIN_PLANES:
        return None
    source = _spread(source, voxel_m / 2)
    pose = planes.align(source, np.eye(4), (0.5, 0.3, 0.2, 0.1))
    pose = planes.slide(source, pose, _FASTEST_M_S * abs(interval_s))
    pose = planes.align(source, pose, (0.2, 0.1, 0.05, 0.04, 0.03))
    return twist_of(pose, interval_s) if planes.pins(source, pose) else None


def stood_still(first: Cloud, later: Cloud) -> bool:
    """Whether two scans were taken within about 2 cm and 0.15 degrees of each other, however long apart."""
    twist = twist_between(replace(first, stamp=0.0), replace(later, stamp=0.2))
    return twist is not None and twist.standing


def _sample(cloud: Cloud, count: int) -> np.ndarray:
    xyz = np.ascontiguousarray(thinned(Cloud(cloud.xyz), count).returns().xyz.T, float)
    return xyz[:, np.linalg.norm(xyz, axis=0) > _NEAREST_M]


def _spread(xyz: np.ndarray, voxel_m: float) -> np.ndarray:
    """Points spread evenly in space, so that the ground next to the rig does not outvote everything else."""
    key = np.array([1, 1 << 12, 1 << 24]) @ np.floor(xyz / voxel_m).clip(-2000, 2000).astype(np.int64)
    kept = np.sort(np.unique(key, return_index=True)[1])
    return thinned(Cloud(xyz.T[kept]), _SOURCE_POINTS).xyz.T


class _Planes:
    """The flat voxels of a scan."""

    def __init__(self, xyz: np.ndarray, voxel_m: float) -> None:
        self.voxel_m = voxel_m
        voxels, member, counts = np.unique(self._voxel(xyz), return_inverse=True, return_counts=True)
        means = np.array([np.bincount(member, row) for row in xyz]) / counts
        offsets = xyz - means.take(member, 1)
        full = np.flatnonzero(counts >= 5)
        scatter = np.array([[np.bincount(member, a * b)[full] for a in offsets] for b in offsets]) / counts[full]
        spreads, axes = np.linalg.eigh(scatter.T)
        # A single scan line is no plane: it moves with the sensor, and would vote for standing still.
        flat = (spreads[:, 0] < 0.1 * spreads[:, 1]) & (spreads[:, 1] > (0.06 * voxel_m) ** 2)
        normals = axes[flat, :, 0].T
        self.count = int(flat.sum())
        self._planes = np.hstack([np.zeros((4, 1)), np.vstack([normals, (normals * means[:, full[flat]]).sum(0)])])
        self._plane_at = np.zeros(int(np.prod(2 * _HALF_GRID + 1)), np.int32)
        self._plane_at[voxels[full[flat]]] = np.arange(1, self.count + 1)

    def align(self, source: np.ndarray, pose: np.ndarray, scales_m: tuple[float, ...]) -> np.ndarray:
        """One robust Gauss-Newton step of point-to-plane distances for each scale."""
        for scale_m in scales_m:
            moved = pose[:3, :3] @ source + pose[:3, 3:]
            normals, distance_m, closeness = self._match(moved, scale_m)
            slopes = np.vstack([np.cross(moved, normals, axis=0) * np.radians(1), normals])
            weighted = slopes * closeness
            pose = from_vector(-np.linalg.solve(weighted @ slopes.T + 0.05 * np.eye(6), weighted @ distance_m)) @ pose
        return pose

    def slide(self, source: np.ndarray, pose: np.ndarray, reach_m: float) -> np.ndarray:
        """The best shift along the direction that is pinned least: down a street, small steps cannot find it."""
        moved = pose[:3, :3] @ source + pose[:3, 3:]
        loosest = self._facing(moved, 0.1)[1][:, 0]
        shifts_m = np.linspace(-reach_m, reach_m, 2 * int(reach_m / 0.25) + 1)
        normals, _, closeness = self._match((moved[:, None] + np.outer(loosest, shifts_m)[:, :, None]).reshape(3, -1), 0.2)
        votes = (closeness * (loosest @ normals) ** 2).reshape(len(shifts_m), -1).sum(1)
        return from_vector([0, 0, 0, *loosest * shifts_m[votes.argmax()]]) @ pose

    def pins(self, source: np.ndarray, pose: np.ndarray) -> bool:
        """Whether the scans agree under this pose, and would not under another."""
        moved = pose[:3, :3] @ source + pose[:3, 3:]
        normals, _, closeness = self._match(moved, 0.1)
        agree = closeness.sum() >= _MIN_SHARE_MATCHED * normals.any(0).sum()
        return bool(agree and self._facing(moved, 0.1)[0][0] >= _MIN_FACING)

    def _facing(self, xyz: np.ndarray, scale_m: float) -> tuple[np.ndarray, np.ndarray]:
        normals, _, closeness = self._match(xyz, scale_m)
        return np.linalg.eigh((normals * closeness) @ normals.T)

    def _match(self, xyz: np.ndarray, scale_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's plane normal, its distance from the plane, and a weight; all zero outside flat voxels."""
        plane = self._plane_at.take(self._voxel(xyz))
        planes = self._planes.take(plane, 1)
        distance_m = (planes[:3] * xyz).sum(0) - planes[3]
        return planes[:3], distance_m, (plane > 0) / (1 + (distance_m / scale_m) ** 2) ** 2

    def _voxel(self, xyz: np.ndarray) -> np.ndarray:
        x, y, z = np.minimum(np.maximum(xyz / self.voxel_m + _HALF_GRID, 0), 2 * _HALF_GRID).astype(np.intp)
        _, across, high = 2 * _HALF_GRID[:, 0] + 1
        return (x * across + y) * high + z
