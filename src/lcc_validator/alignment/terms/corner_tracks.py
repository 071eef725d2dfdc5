"""Following corners from one image to the next, and the flat patch of the LiDAR's map that each one lies on."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import inverted, transformed

# Corners.
_MOST_CORNERS, _LEAST_QUALITY, _CORNER_SPACING_PX = 1500, 0.003, 7  # Asphalt and leaves count too.

# Their patches.
_PATCH_POINTS = 100  # The normals of smaller patches are so noisy that they hold the pose wherever it starts.
_PATCH_RAD = math.radians(3.5)  # The furthest that they lie from the corner.
_PATCH_THICKNESS_M, _LEAST_WIDTH = 0.06, 3.0  # One std, which a clipped hedge meets; and in such thicknesses.
_NEAREST_M = 1.0  # Nearer points are off the rig itself.

# Lucas and Kanade's tracker, which starts where the LiDAR's motion puts a corner.
_WINDOW_PX, _PYRAMID_LEVELS = (15, 15), 2  # It reaches some 30 px from there.
_SET_OFF_PX = 3  # Each start is this wrong on purpose, or a tracker that does not move would confirm any pose.
_ROUND_TRIP_PX = 0.7  # Tracked back, a corner must return this near.


class Tracks(NamedTuple):
    """The last axis of each array counts them. Points and normals are in the LiDAR's frame."""

    first_px: np.ndarray
    second_px: np.ndarray
    centre: np.ndarray
    normal: np.ndarray


def tracked(
    greys: tuple[np.ndarray, np.ndarray],
    surface: np.ndarray,
    camera: Camera,
    pose: np.ndarray,
    step: np.ndarray,
    usable: np.ndarray | None,
) -> Tracks:
    """Corners on a surface (3, N), under an extrinsic that is about right. `step` is the LiDAR's T_second_first.

    Corners are taken only from `usable` pixels: one on the robot itself stands still, whatever lies behind it.
    """
    from scipy.spatial import cKDTree  # Its import takes a fifth as long as a whole check, which seldom needs it.

    in_camera = transformed(pose, surface)
    u, v, seen = camera.project(np, *in_camera)
    seen &= (in_camera[2] > _NEAREST_M) & np.isfinite(u) & np.isfinite(v)
    mask = None if usable is None else usable.view(np.uint8)
    corners = cv2.goodFeaturesToTrack(greys[0], _MOST_CORNERS, _LEAST_QUALITY, _CORNER_SPACING_PX, mask=mask)
    if corners is None or seen.sum() < _PATCH_POINTS:
        return no_tracks()
    first = corners.reshape(-1, 2)
    apart_px, nearest = cKDTree(np.column_stack([u[seen], v[seen]])).query(first, _PATCH_POINTS)
    points = surface.T[seen][nearest].astype(float)
    centre = points.mean(1)
    offsets = points - centre[:, None]
    spreads, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / _PATCH_POINTS)
    flat = (spreads[:, 0] < _PATCH_THICKNESS_M**2) & (spreads[:, 1] > _LEAST_WIDTH**2 * spreads[:, 0])
    flat &= apart_px[:, -1] < _PATCH_RAD * camera.fx
    if not flat.any():
        return no_tracks()
    first, centre, normal = first[flat], centre[flat].T, axes[flat, :, 0].T

    lifted = on_planes(camera.rays(*first.T).T, transformed(pose, centre), pose[:3, :3] @ normal)
    with np.errstate(invalid="ignore"):  # A ray along its plane meets it nowhere.
        expected = np.column_stack(camera.project(np, *transformed(pose @ step @ inverted(pose), lifted))[:2])
    second, found = _followed(*greys, first, np.nan_to_num(expected).clip(-1e4, 1e4) + _SET_OFF_PX)
    back, found_back = _followed(*greys[::-1], second, first + _SET_OFF_PX)
    sure = found & found_back & (np.linalg.norm(back - first, axis=1) < _ROUND_TRIP_PX)
    return Tracks(first[sure].T, second[sure].T, centre[:, sure], normal[:, sure])


def no_tracks() -> Tracks:
    return Tracks(*(np.zeros((rows, 0)) for rows in (2, 2, 3, 3)))


def on_planes(rays: np.ndarray, centre: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Where rays from the origin meet planes, all (3, N)."""
    with np.errstate(all="ignore"):
        return rays * ((centre * normal).sum(0) / (rays * normal).sum(0))


def _followed(one: np.ndarray, other: np.ndarray, at: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    found_at, status, _ = cv2.calcOpticalFlowPyrLK(
        one,
        other,
        at.astype(np.float32),
        near.astype(np.float32),
        winSize=_WINDOW_PX,
        maxLevel=_PYRAMID_LEVELS,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return found_at.reshape(-1, 2), status.ravel() > 0
