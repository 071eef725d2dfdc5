"""The flat patches of one scan, and fitting another scan's points onto them."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.sweep import LONGEST_SWEEP_S
from lcc_validator.geometry.least_squares import Residuals, gauss_newton
from lcc_validator.geometry.pose import from_vector, lengths, transformed

# The points that are used.
_NEAREST_M = 1.0  # Nearer returns are off the rig itself.
_VOXELS_PER_RANGE, _VOXEL_M = 7, (0.4, 1.5)  # Indoors the surfaces are smaller, and nearer.

# Planes.
_GRID = (97, 97, 25)  # Voxels along x, y and z. To each side they reach seven times the usual range.
_HALF_GRID = (np.array(_GRID, np.float32) // 2)[:, None]
_CORNERS = 0 * _HALF_GRID, 2 * _HALF_GRID
_MIN_POINTS = 5  # In a voxel, for a plane and some test of it.
_MAX_THICKNESS_SHARE = 0.1  # Of the variance along the plane's shorter side.
_MIN_WIDTH_VOXELS = 0.06  # A single scan line is no plane: it moves with the sensor, and would vote for standing still.
_MIN_GRAZING_RAD = 0.01  # A car's LiDAR sees the road at a steeper angle for 150 m.
_DOWNWARD_RAD, _MIN_SHARE_DOWNWARD = 0.05, 0.1  # Seen from the road itself, hardly a point lies 3 degrees below.

# How far from its plane a point still counts. Each fit starts wide and ends near the range noise.
_ROUGH_SCALES_M, _FINE_SCALES_M = (0.5, 0.3, 0.2, 0.1), (0.2, 0.15, 0.1, 0.06, 0.04)
_TURN_SCALE_M, _SLIDE_SCALE_M = 0.4, 0.2  # About what half a step of each search leaves.
_ON_PLANE_M, _MATCHED_M = 0.1, 0.15  # A few times the range noise.
_DAMPING = 0.05  # A twentieth of one point's pull holds a direction that no surface faces.

# The search.
_TURN_STEP_DEG, _SLIDE_STEP_M = 2.0, 0.3  # Within the reach of the rough and of the fine fit.
_TURNS_TRIED = 4  # The walls of a street vote for neighbouring turns too.
_MIN_SLIDE_COSINE = 0.3  # A surface that faces a direction less than this says nothing about it.
_SHARE_SURE = 0.7  # Of the points. So many matched end the search.

# The evidence for a pose.
_MIN_CLOSENESS = 0.04  # The weight of a point that is 20 cm from its plane.
_OBJECT_VOXELS = 2.0  # The radius of one object: outdoors 3 m, which holds the back of a lorry.
_MOST_WEIGHED = 400  # Points, each against each. More come only from scenes that leave no doubt.
_RIVALS = 3  # Other shifts that are weighed in full.
_PEAK_WIDTH_M = 0.75  # The votes for one shift spread so far to each side, as slanted surfaces still half match.


class Planes:
    """The flat voxels of a scan, for (3, N) points in float32."""

    def __init__(self, xyz: np.ndarray, voxel_m: float) -> None:
        self.voxel_m = voxel_m
        voxels, means, scatter = _moments(xyz, self._voxel(xyz))
        spreads, axes = np.linalg.eigh(scatter)
        thin = spreads[:, 0] < _MAX_THICKNESS_SHARE * spreads[:, 1]
        flat = thin & (spreads[:, 1] > (_MIN_WIDTH_VOXELS * voxel_m) ** 2)
        if _looks_down(xyz):
            flat &= ~_seen_edge_on(axes[:, :, 0].T, means)
        normals = axes[flat, :, 0].T
        planes = np.vstack([normals, (normals * means[:, flat]).sum(0)])
        self._planes = np.hstack([np.zeros((4, 1)), planes]).astype(np.float32)
        self._plane_at = _numbering(voxels[flat])

    def search(self, source: np.ndarray, reach_m: float, reach_rad: float) -> np.ndarray:
        """The pose that lays the source onto the planes, within reach of the identity. Large turns are about z."""
        best, best_share = np.eye(4), -1.0
        for start in self._likely_turns(source[:, ::3], reach_rad):
            pose = self.search_near(source, start, reach_m)
            share = self.share_matched(source, pose)
            if share > best_share:
                best, best_share = pose, share
            if share >= _SHARE_SURE:
                break
        return best

    def search_near(self, source: np.ndarray, start: np.ndarray, reach_m: float) -> np.ndarray:
        """The same from a start whose turn is about right."""
        return self.align(source, self._slide(source, self.align(source, start, _ROUGH_SCALES_M), reach_m))

    def align(self, source: np.ndarray, pose: np.ndarray, scales_m: tuple = _FINE_SCALES_M) -> np.ndarray:
        """Minimise robust point-to-plane distances, with one step for each scale."""

        def distances(pose: np.ndarray, scale_m: float) -> Residuals:
            x, y, z = moved = transformed(pose, source)
            (a, b, c), distance_m, closeness = self._match(moved, scale_m)
            jacobian = np.array([y * c - z * b, z * a - x * c, x * b - y * a, a, b, c])
            jacobian[:3] *= math.radians(1)
            return Residuals(distance_m, jacobian, closeness)

        return gauss_newton(distances, pose, scales_m, damping=_DAMPING)

    def share_matched(self, source: np.ndarray, pose: np.ndarray) -> float:
        """How many of the points in flat voxels lie on the plane, in the direction where that share is lowest."""
        normals, _, closeness = self._match(transformed(pose, source), _MATCHED_M)
        root = np.linalg.inv(np.linalg.cholesky(normals @ normals.T + np.eye(3)))
        return float(np.linalg.eigvalsh(root @ (normals * closeness) @ normals.T @ root.T)[0])

    def support(self, source: np.ndarray, pose: np.ndarray) -> float:
        """How many objects hold the pose in the direction that is pinned least. A bare corridor has none."""
        moved = transformed(pose, source)
        return self._support(moved, self._loosest(moved))

    def rival(self, source: np.ndarray, pose: np.ndarray, reach_m: float) -> tuple[float, np.ndarray]:
        """The support and pose of the best other shift in that direction: that of traffic, or of the next post."""
        moved = transformed(pose, source)
        loosest = self._loosest(moved)
        shifts_m = _shifts_m(reach_m) - loosest @ pose[:3, 3]
        votes, rivals, peak_m = self._votes(moved, loosest, shifts_m), [], 0.0
        for _ in range(_RIVALS):
            votes[np.abs(shifts_m - peak_m) < _PEAK_WIDTH_M] = 0
            if not votes.any():
                break
            peak_m = shifts_m[votes.argmax()]
            # The peak lies anywhere within its step, and the pose that it is compared with has been fitted.
            for shift_m in peak_m + _SLIDE_STEP_M * np.array([-1, 0, 1]) / 3:
                rivals.append((self._support(moved + loosest[:, None] * float(shift_m), loosest), shift_m))
        support, shift_m = max(rivals, default=(0.0, 0.0))
        return support, from_vector([0, 0, 0, *loosest * shift_m]) @ pose

    def _support(self, xyz: np.ndarray, direction: np.ndarray) -> float:
        """An object has one vote at most. Vehicles beside the rig have the most points, but the world more objects."""
        normals, _, closeness = self._match(xyz, _ON_PLANE_M)
        cosines = np.abs(direction @ normals)
        facing = np.flatnonzero((cosines > _MIN_SLIDE_COSINE) & (closeness > _MIN_CLOSENESS))
        facing = facing[:: len(facing) // _MOST_WEIGHED + 1]
        votes = (closeness * cosines**2)[facing]
        squared_m2 = sum(np.subtract.outer(row, row) ** 2 for row in xyz[:, facing])
        votes_of_object = (squared_m2 < (_OBJECT_VOXELS * self.voxel_m) ** 2) @ votes
        return float((votes / np.maximum(votes_of_object, 1)).sum())

    def _likely_turns(self, source: np.ndarray, reach_rad: float) -> list[np.ndarray]:
        steps = int(math.degrees(reach_rad) / _TURN_STEP_DEG) + 1
        turns = np.array([from_vector([0, 0, step * _TURN_STEP_DEG, 0, 0, 0]) for step in range(-steps, steps + 1)])
        normals, _, closeness = self._match(np.hstack(list(transformed(turns, source))), _TURN_SCALE_M)
        votes = (closeness * (1 - normals[2] ** 2)).reshape(len(turns), -1).sum(1)
        return list(turns[np.argsort(-votes, kind="stable")[:_TURNS_TRIED]])

    def _slide(self, source: np.ndarray, pose: np.ndarray, reach_m: float) -> np.ndarray:
        """The best shift along the direction that is pinned least: down a street, small steps cannot find it."""
        moved = transformed(pose, source)
        loosest, shifts_m = self._loosest(moved), _shifts_m(reach_m)
        best_m = shifts_m[self._votes(moved, loosest, shifts_m).argmax()]
        return from_vector([0, 0, 0, *loosest * best_m]) @ pose

    def _votes(self, xyz: np.ndarray, direction: np.ndarray, shifts_m: np.ndarray) -> np.ndarray:
        """For each shift along a direction, how many points it lays on surfaces that face that direction."""
        # Points that lie on a surface along that direction have nothing to say.
        normals, _, closeness = self._match(xyz, _ON_PLANE_M)
        xyz = xyz.compress((closeness < 0.5) | (np.abs(direction @ normals) > _MIN_SLIDE_COSINE), 1)
        slid = xyz[:, None] + np.outer(direction, shifts_m.astype(np.float32))[:, :, None]
        normals, _, closeness = self._match(slid.reshape(3, -1), _SLIDE_SCALE_M)
        return (closeness * (direction @ normals) ** 2).reshape(slid.shape[1:]).sum(1)

    def _loosest(self, xyz: np.ndarray) -> np.ndarray:
        """The direction that the fewest matched surfaces face."""
        normals, _, closeness = self._match(xyz, _ON_PLANE_M)
        return np.linalg.eigh((normals * closeness) @ normals.T)[1][:, 0]

    def _match(self, xyz: np.ndarray, scale_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's plane normal, its distance from the plane, and a weight; all zero outside flat voxels."""
        plane = self._plane_at.take(self._voxel(xyz))
        a, b, c, offset_m = planes = self._planes.take(plane, 1)
        distance_m = a * xyz[0] + b * xyz[1] + c * xyz[2] - offset_m
        return planes[:3], distance_m, (plane > 0) / (1 + (distance_m / scale_m) ** 2) ** 2

    def _voxel(self, xyz: np.ndarray) -> np.ndarray:
        cells = xyz / self.voxel_m + _HALF_GRID
        x, y, z = np.minimum(np.maximum(cells, _CORNERS[0], out=cells), _CORNERS[1], out=cells).astype(np.int32)
        return (x * _GRID[1] + y) * _GRID[2] + z


def _moments(xyz: np.ndarray, voxel: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The M voxels that hold enough points for a plane, with their points' means (3, M) and scatter (M, 3, 3)."""
    counts = np.bincount(voxel)
    voxels = np.flatnonzero(counts >= _MIN_POINTS)
    member, xyz = _numbering(voxels).take(voxel).astype(np.intp), xyz.astype(float)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(member, values, len(voxels) + 1)[1:] / counts[voxels]

    means, scatter = np.array(list(map(mean, xyz))), np.empty((len(voxels), 3, 3))
    for one, other in combinations_with_replacement(range(3), 2):
        scatter[:, one, other] = scatter[:, other, one] = mean(xyz[one] * xyz[other]) - means[one] * means[other]
    return voxels, means, scatter


def _numbering(voxels: np.ndarray) -> np.ndarray:
    """For every voxel of the grid its number among these, counting from 1, or else 0."""
    numbers = np.zeros(math.prod(_GRID), np.int32)
    numbers[voxels] = np.arange(1, len(voxels) + 1)
    return numbers


def sampled(cloud: Cloud, count: int) -> Cloud:
    """Some of the returns beyond the rig's own body, with times from the middle of the sweep if these are usable."""
    cloud = thinned(replace(cloud, intensity=None, ring=None), count).returns()
    cloud = cloud.select(np.flatnonzero(np.abs(cloud.xyz) @ np.ones(3, np.float32) > _NEAREST_M))
    time_s = cloud.time_s
    if time_s is None or not len(cloud) or not time_s.max() - time_s.min() < LONGEST_SWEEP_S:
        return replace(cloud, time_s=None)
    return replace(cloud, time_s=time_s - (time_s.max() + time_s.min()) / 2)


def spread(cloud: Cloud, voxel_m: float) -> Cloud:
    """Points spread evenly in space, so that the ground next to the rig does not outvote everything else."""
    x, y, z = np.floor(cloud.xyz.T / voxel_m).clip(-2000, 2000).astype(np.int64)
    # Sorting each voxel's number together with the point's is several times quicker than sorting indices.
    voxel, point = np.divmod(np.sort((x + (y << 12) + (z << 24)) * len(x) + np.arange(len(x))), max(len(x), 1))
    return cloud.select(np.sort(point[np.diff(voxel, prepend=voxel[:1] - 1) > 0]))


def usual_range_m(cloud: Cloud) -> float:
    return float(np.median(np.linalg.norm(cloud.xyz[::8], axis=1)))


def voxel_for(cloud: Cloud) -> float:
    return float(np.clip(usual_range_m(cloud) / _VOXELS_PER_RANGE, *_VOXEL_M))


def _seen_edge_on(normals: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """One scan line across a bush is flat too, but that is the laser's own plane, which moves with the sensor."""
    return np.abs((normals * centres).sum(0)) < _MIN_GRAZING_RAD * lengths(centres)


def _looks_down(xyz: np.ndarray) -> bool:
    """Whether the origin is above the ground. That of a vehicle's frame is on it, and sees the real road edge on."""
    return bool(np.mean(xyz[2] < -_DOWNWARD_RAD * lengths(xyz)) > _MIN_SHARE_DOWNWARD)


def _shifts_m(reach_m: float) -> np.ndarray:
    return np.linspace(-reach_m, reach_m, 2 * math.ceil(reach_m / _SLIDE_STEP_M) + 1)
