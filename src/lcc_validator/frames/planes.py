"""The flat patches of one scan, and fitting another scan's points onto them."""

from __future__ import annotations

import math

import numpy as np

from lcc_validator.geometry.pose import from_vector

_HALF_GRID = np.array([48, 48, 12])[:, None]
_TURN_STEP_DEG, _SLIDE_STEP_M = 2.0, 0.3
_TURNS_TRIED = 4
_SHARE_GOOD, _SHARE_SURE = 0.6, 0.7
# Along every direction, surfaces worth this many points must face the motion. A bare corridor has none.
_MIN_FACING = 5.0


class Planes:
    """The flat voxels of a scan, for (3, N) points."""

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
        self._planes = np.hstack([np.zeros((4, 1)), np.vstack([normals, (normals * means[:, full[flat]]).sum(0)])])
        self._plane_at = np.zeros(int(np.prod(2 * _HALF_GRID + 1)), np.int32)
        self._plane_at[voxels[full[flat]]] = np.arange(1, flat.sum() + 1)

    def search(self, source: np.ndarray, reach_m: float, reach_rad: float) -> np.ndarray:
        """The pose that lays the source onto the planes, within reach of the identity. Large turns are about z."""
        best, best_share = np.eye(4), -1.0
        for start in self._likely_turns(source[:, ::3], reach_rad):
            pose = self.align(source, self._slide(source, self.align(source, start, (0.5, 0.3, 0.2, 0.1)), reach_m))
            share = self._share_matched(_moved(source, pose))
            if share > best_share:
                best, best_share = pose, share
            if share >= _SHARE_SURE:
                break
        return best

    def align(self, source: np.ndarray, pose: np.ndarray, scales_m: tuple = (0.2, 0.15, 0.1, 0.06, 0.04)) -> np.ndarray:
        """One robust Gauss-Newton step of point-to-plane distances for each scale."""
        for scale_m in scales_m:
            x, y, z = moved = _moved(source, pose)
            (a, b, c), distance_m, closeness = self._match(moved, scale_m)
            slopes = np.array([y * c - z * b, z * a - x * c, x * b - y * a, a, b, c])
            slopes[:3] *= math.radians(1)
            weighted = slopes * closeness
            pose = from_vector(-np.linalg.solve(weighted @ slopes.T + 0.05 * np.eye(6), weighted @ distance_m)) @ pose
        return pose

    def pins(self, source: np.ndarray, pose: np.ndarray) -> bool:
        """Whether the scans agree under this pose, and would not under another."""
        moved = _moved(source, pose)
        return bool(self._share_matched(moved) >= _SHARE_GOOD and self._facing(moved, 0.1)[0][0] >= _MIN_FACING)

    def _likely_turns(self, source: np.ndarray, reach_rad: float) -> list[np.ndarray]:
        steps = int(math.degrees(reach_rad) / _TURN_STEP_DEG) + 1
        turns = np.array([from_vector([0, 0, step * _TURN_STEP_DEG, 0, 0, 0]) for step in range(-steps, steps + 1)])
        normals, _, closeness = self._match(np.hstack(turns[:, :3, :3] @ source), 0.4)
        votes = (closeness * (1 - normals[2] ** 2)).reshape(len(turns), -1).sum(1)
        return list(turns[np.argsort(-votes, kind="stable")[:_TURNS_TRIED]])

    def _slide(self, source: np.ndarray, pose: np.ndarray, reach_m: float) -> np.ndarray:
        """The best shift along the direction that is pinned least: down a street, small steps cannot find it."""
        moved = _moved(source, pose)
        loosest = self._facing(moved, 0.1)[1][:, 0]
        shifts_m = np.linspace(-reach_m, reach_m, 2 * int(reach_m / _SLIDE_STEP_M) + 1)
        # Points that lie on a surface along that direction have nothing to say.
        normals, _, closeness = self._match(moved, 0.1)
        moved = moved[:, (closeness < 0.5) | (np.abs(loosest @ normals) > 0.3)]
        slid = moved[:, None] + np.outer(loosest, shifts_m)[:, :, None]
        normals, _, closeness = self._match(slid.reshape(3, -1), 0.2)
        votes = (closeness * (loosest @ normals) ** 2).reshape(slid.shape[1:]).sum(1)
        return from_vector([0, 0, 0, *loosest * shifts_m[votes.argmax()]]) @ pose

    def _share_matched(self, xyz: np.ndarray) -> float:
        """How many of the points in flat voxels lie on the plane, in the direction where that share is lowest."""
        normals, _, closeness = self._match(xyz, 0.15)
        root = np.linalg.inv(np.linalg.cholesky(normals @ normals.T + np.eye(3)))
        return float(np.linalg.eigvalsh(root @ (normals * closeness) @ normals.T @ root.T)[0])

    def _facing(self, xyz: np.ndarray, scale_m: float) -> tuple[np.ndarray, np.ndarray]:
        normals, _, closeness = self._match(xyz, scale_m)
        counts, directions = np.linalg.eigh((normals * closeness) @ normals.T)
        return counts, directions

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


def _moved(xyz: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return pose[:3, :3] @ xyz + pose[:3, 3:]
