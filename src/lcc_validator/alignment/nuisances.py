"""Moving each edge to where it was at the exposure, and the unknowns that are fitted beside the pose."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.alignment.neighbours import lengths
from lcc_validator.frames.motion import STANDING, Twist
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.camera import Camera

_X, _Y, _Z, _NONE = *np.eye(3), np.zeros(3)
# Where the motion is not known it is fitted, as one twist for all such frames; a unit is what a road vehicle does.
_UNIT_TWISTS = {"speed_x": Twist(8 * _X, _NONE), "speed_y": Twist(8 * _Y, _NONE), "turn_rate": Twist(_NONE, 0.15 * _Z)}
_SPEEDS = ("speed_x", "speed_y")
# In those units: how speeds differ from frame to frame, what is clearly travel, and how much of it is ever sideways.
_SPEED_SPREAD, _CLEAR_TRAVEL, _SIDESLIP = 0.4, 0.3, 0.1
_MANY_FRAMES, _LOOKS_ALONG = 6, 0.85
# Times guessed from azimuth hold up to a factor: 1 as a rule, 0.5 at 20 Hz, 0 for a cloud that is already deskewed.
_USUAL_FACTOR, _FACTOR_UNIT = 0.7, 0.5
_SAME_STAMP_S = 1e-6


@dataclass(frozen=True)
class Nuisances:
    """Unknowns beside the pose. Each is scaled so that, before the fit, it is 0 with a standard deviation of 1."""

    names: tuple[str, ...]
    exposure_assumed: bool
    """In some frame that may have been moving, the exposure was taken to be when the sweep passed the camera's axis."""
    unmeasured: int
    """How many frames have no measured motion."""

    def scatter_m(self, xyz: np.ndarray, drift: np.ndarray) -> np.ndarray | float:
        """How far edges lie, across the line of sight, from where one speed for all unmeasured frames puts them."""
        if self.unmeasured < 2:
            return 0.0
        rays = xyz / lengths(xyz)
        across = [lengths(np.cross(rays, drift[self.names.index(name)], axis=0)) for name in _SPEEDS]
        return _SPEED_SPREAD * np.hypot(*across) / 2**0.5

    def narrowing(self, fitted: np.ndarray, T_camera_lidar: np.ndarray) -> np.ndarray:
        """A factor for each unknown's unit, given a first fit.

        Speed across the view looks much like a shift along the camera's axis. But vehicles do not slide sideways, so
        it is held near zero once many frames show travel along an axis of the LiDAR that the camera looks along too.
        """
        scale = np.ones(len(self.names), np.float32)
        facing = np.abs(T_camera_lidar[2, :2])
        if self.unmeasured >= _MANY_FRAMES and facing.max() > _LOOKS_ALONG:
            across, along = (self.names.index(_SPEEDS[axis]) for axis in facing.argsort())
            scale[across] = _SIDESLIP if abs(fitted[along]) > _CLEAR_TRAVEL else 1
        return scale


def nuisances_of(
    features: Sequence[Features], views: np.ndarray, T_camera_lidar: np.ndarray
) -> tuple[Nuisances, np.ndarray, np.ndarray]:
    """The sweep's unknowns, all edges (3, N) with the known motion taken out, and their drift (M, 3, N) for each."""
    points, drifts, assumed = [], [], False
    for frame, repeated in zip(features, np.bincount(views)[views] > 1):
        standing = frame.sweep.accumulated or (repeated if frame.twist is None else frame.twist.standing)
        twist = STANDING if standing else frame.twist
        exposure_s = _stamped_exposure_s(frame)
        if exposure_s is None:
            exposure_s, assumed = frame.sweep.passing(heading_rad(T_camera_lidar)), assumed or not standing
        xyz, drift = _at_exposure(frame, twist, frame.edge_time_s - np.float32(exposure_s))
        points.append(xyz)
        drifts.append(drift)
    unmeasured = [drift for drift in drifts if "turn_rate" in drift]
    for drift in unmeasured:  # Turns go both ways, so their mean over many frames is small.
        drift["turn_rate"] /= len(unmeasured) ** 0.5
    names = tuple(sorted({name for drift in drifts for name in drift}))
    columns = [
        np.array([drift.get(name, 0 * xyz) for name in names], np.float32).reshape(len(names), *xyz.shape)
        for xyz, drift in zip(points, drifts)
    ]
    return Nuisances(names, assumed, len(unmeasured)), np.concatenate(points, 1), np.concatenate(columns, 2)


def _stamped_exposure_s(frame: Features) -> float | None:
    exposure_s = frame.sweep.stamped_exposure_s
    # Converters copy one stamp to both messages. With no motion to go by, such a stamp is worth no more than none.
    copied = exposure_s is not None and abs(exposure_s) < _SAME_STAMP_S
    return None if copied and frame.twist is None else exposure_s


def _at_exposure(frame: Features, twist: Twist | None, late_s: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    xyz = frame.edges.xyz
    if twist is STANDING:
        return xyz, {}
    if twist is None:
        return xyz, {name: unit.of_points(xyz) * late_s for name, unit in _UNIT_TWISTS.items()}
    travel = twist.of_points(xyz) * late_s
    travel += 0.5 * late_s * np.cross(twist.angular_rad_s.astype(np.float32), travel, axis=0)  # The path is an arc.
    if frame.sweep.has_times:
        return xyz + travel, {}
    return xyz + _USUAL_FACTOR * travel, {"sweep_factor": _FACTOR_UNIT * travel}


def zoom_drift(camera: Camera, T_camera_lidar: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """The move of (3, N) points that looks like a longer focal length, for each unit of its relative change."""
    pose = T_camera_lidar.astype(np.float32)
    x, y, z = points = pose[:3, :3] @ xyz + pose[:3, 3:]
    off_axis = np.maximum(np.sqrt(x * x + y * y), 1e-6)
    outwards = 0.002 * np.stack([x * z / off_axis, y * z / off_axis, -off_axis])
    (u, v, seen), (u1, v1, _) = camera.project(np, *points), camera.project(np, *(points + outwards))
    with np.errstate(all="ignore"):
        steps = np.hypot(u - camera.cx, v - camera.cy) / np.hypot(u1 - u, v1 - v)
        return pose[:3, :3].T @ (outwards * np.where(seen & (steps < 5_000), steps, 0))
