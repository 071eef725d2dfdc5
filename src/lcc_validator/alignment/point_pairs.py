"""A starting extrinsic from a few points of the cloud and the pixels that show them."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Iterator, Sequence

import cv2
import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.least_squares import Residuals, gauss_newton
from lcc_validator.geometry.pose import from_vector, pose_error, rigid
from lcc_validator.limits import SEARCH_RANGE

MIN_PAIRS, MAX_PAIRS = 4, 10_000  # Three fit several poses; more than this were not picked by hand.

# Agreement.
_USUAL_MISS_RAD, _WIDEST_MISS_RAD = math.radians(0.2), math.radians(1.5)  # How well a pair is picked; and at worst.
_LEAST_SHARE_AGREEING = 0.6  # With fewer, the wrong pairs might be the ones that agree.
_LOOSENESS = (3, 3, 2, 1, 1, 1)  # In widest misses, for each round of the fit.

# Starts.
_SUBSETS, _POLISHED = 60, 6  # With 40 % wrong pairs, one subset of five in 13 is free of them.
_PINHOLE_COSINE = math.cos(math.radians(80))  # Wider rays blow up on a pinhole's plane.

# Whether the pose is pinned.
_LOOSEST_DEG, _LOOSEST_M = 3.0, 0.4  # One std, so that the truth lies about within the search range.
_LEAST_SPREAD_SHARE = 0.01  # Of the points' extent, across it. With less they lie on a line.


@dataclass(frozen=True, eq=False)
class PairFit:
    """The extrinsic that the pairs give."""

    T_camera_lidar: np.ndarray
    inliers: np.ndarray
    """For each pair, whether it agrees. The others were left out."""
    error_px: float
    """The root mean square miss of those that agree, as it would be at the image's centre."""


def pose_from_pairs(camera: Camera, xyz: np.ndarray | Sequence, pixels: np.ndarray | Sequence) -> PairFit:
    """Solve for T_camera_lidar from (N, 3) points in metres and their (N, 2) pixels, for any lens.

    Four pairs are enough, and from six on a wrong one is left out. Pairs that disagree or pin no pose are refused.
    """
    points, rays = _checked(camera, xyz, pixels)
    cost = partial(_cost, points=points, rays=rays)
    starts = sorted(_starts(points, rays), key=cost)[:_POLISHED]
    poses = sorted((gauss_newton(partial(_agreeing, points, rays), pose, _LOOSENESS) for pose in starts), key=cost)
    misses = _misses_rad(poses[0], points, rays) if poses else np.full(len(points), np.inf)
    inliers = misses < _WIDEST_MISS_RAD
    if not inliers.all() and inliers.sum() < max(MIN_PAIRS + 1, _LEAST_SHARE_AGREEING * len(points)):
        raise InputError(
            f"too few of the {len(points)} pairs agree on one extrinsic; check their order and the lens, or add more"
        )
    miss_rad = math.sqrt(np.mean(misses[inliers] ** 2))
    if not _pins(poses, points[inliers], rays[inliers], max(miss_rad, _USUAL_MISS_RAD)):
        raise InputError("the pairs do not pin the extrinsic; pick points spread over the image, both near and far")
    return PairFit(poses[0], inliers, miss_rad * camera.fx)


def _checked(camera: Camera, xyz: Any, pixels: Any) -> tuple[np.ndarray, np.ndarray]:
    try:
        points, places = np.array(xyz, float), np.array(pixels, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the pairs must be arrays of numbers: {error}") from error
    if points.shape[1:] != (3,) or places.shape != (len(points), 2):
        raise InputError(f"pairs need points (N, 3) and pixels (N, 2), not {points.shape} and {places.shape}")
    if not MIN_PAIRS <= len(points) <= MAX_PAIRS:
        raise InputError(f"from {MIN_PAIRS} to {MAX_PAIRS} pairs are needed, not {len(points)}")
    if not (np.isfinite(points).all() and np.isfinite(places).all()):
        raise InputError("a pair holds a value that is not a finite number")
    rays = camera.rays(*places.T)
    outside = ~np.isfinite(rays).all(1) | ((places < -0.5) | (places > (camera.size or np.inf))).any(1)
    if outside.any():
        raise InputError("the pixel ({:g}, {:g}) lies outside the camera's image".format(*places[outside][0]))
    offsets = points - points.mean(0)
    spread_m = np.linalg.svd(offsets, compute_uv=False)
    if len(np.unique(points, axis=0)) < MIN_PAIRS or spread_m[1] <= _LEAST_SPREAD_SHARE * spread_m[0]:
        raise InputError("the points repeat or lie on one line, so they do not pin the extrinsic")
    return points, rays


def _starts(points: np.ndarray, rays: np.ndarray) -> Iterator[np.ndarray]:
    """EPnP on all pairs and on subsets, some of which are free of outliers. It fails on a plane, where P3P does not."""
    rng, count = np.random.default_rng(0), len(points)
    subsets = [rng.permutation(count) for _ in range(_SUBSETS)]
    solvers = (cv2.SOLVEPNP_EPNP, 5), (cv2.SOLVEPNP_AP3P, 4)
    tries = [(cv2.SOLVEPNP_EPNP, np.arange(count))]
    tries += [(solver, subset[:size]) for (solver, size), subset in itertools.product(solvers, subsets)]
    poses = (_solved(solver, points[at], rays[at]) for solver, at in tries)
    return (pose for pose in poses if pose is not None)


def _solved(solver: int, points: np.ndarray, rays: np.ndarray) -> np.ndarray | None:
    """OpenCV needs a pinhole, so one is turned to face the rays: a fisheye's may point behind the camera."""
    facing = np.linalg.svd(rays.sum(0)[None])[2][[1, 2, 0]]
    facing[2] *= math.copysign(1, facing[2] @ rays.sum(0))
    facing[0] *= np.linalg.det(facing)
    turned = rays @ facing.T
    if turned[:, 2].min() < _PINHOLE_COSINE:
        return None
    flat = np.ascontiguousarray(turned[:, None, :2] / turned[:, None, 2:])
    try:
        solved, turn, shift = cv2.solvePnP(points[:, None], flat, np.eye(3), np.zeros(4), flags=solver)
    except cv2.error:
        return None
    if not solved or not np.isfinite(np.append(turn, shift)).all():
        return None
    return rigid(facing.T, (0, 0, 0)) @ rigid(cv2.Rodrigues(turn)[0], shift)


def _residuals(pose: np.ndarray, points: np.ndarray, rays: np.ndarray) -> np.ndarray:
    seen = points @ pose[:3, :3].T + pose[:3, 3]
    return seen / np.maximum(np.linalg.norm(seen, axis=1, keepdims=True), 1e-9) - rays


def _misses_rad(pose: np.ndarray, points: np.ndarray, rays: np.ndarray) -> np.ndarray:
    return np.linalg.norm(_residuals(pose, points, rays), axis=1)


def _cost(pose: np.ndarray, points: np.ndarray, rays: np.ndarray) -> float:
    return float(np.sum(np.minimum(_misses_rad(pose, points, rays), _WIDEST_MISS_RAD) ** 2))


def _jacobian(pose: np.ndarray, points: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """(3 N, 6): the change of the residuals for each degree and metre."""
    nudged = [_residuals(from_vector(step) @ pose, points, rays).ravel() for step in 1e-5 * np.eye(6)]
    return (np.array(nudged) - _residuals(pose, points, rays).ravel()).T / 1e-5


def _agreeing(points: np.ndarray, rays: np.ndarray, pose: np.ndarray, looseness: float) -> Residuals:
    near = _misses_rad(pose, points, rays) < looseness * _WIDEST_MISS_RAD
    weights = np.repeat(near & (near.sum() >= MIN_PAIRS), 3)
    return Residuals(_residuals(pose, points, rays).ravel(), _jacobian(pose, points, rays).T, weights)


def _pins(poses: list[np.ndarray], points: np.ndarray, rays: np.ndarray, miss_rad: float) -> bool:
    """Whether the best pose is neither loose nor rivalled by a quite different one, as a small flat target's is."""
    _, stiffness, axes = np.linalg.svd(_jacobian(poses[0], points, rays), full_matrices=False)
    std = miss_rad * np.linalg.norm(axes.T / np.maximum(stiffness, 1e-12), axis=1)
    enough = _cost(poses[0], points, rays) + (3 * miss_rad) ** 2
    far = (pose for pose in poses[1:] if np.linalg.norm(pose_error(pose, poses[0])[:3]) > SEARCH_RANGE.deg)
    rivalled = any(_cost(pose, points, rays) < enough for pose in far)
    return bool(std[:3].max() < _LOOSEST_DEG and std[3:].max() < _LOOSEST_M and not rivalled)
