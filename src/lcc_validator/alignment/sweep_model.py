"""Moving each edge to where it was at the exposure, and the unknowns that this leaves to the fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.frames.motion import STANDING, Twist
from lcc_validator.frames.sweep import heading_rad

_X, _Y, _Z, _NONE = *np.eye(3), np.zeros(3)
# Where the motion is not known it is fitted, as one twist for all such frames; a unit is what a road vehicle does.
_UNIT_TWISTS = {"speed_x": Twist(8 * _X, _NONE), "speed_y": Twist(8 * _Y, _NONE), "turn_rate": Twist(_NONE, 0.15 * _Z)}
# Times guessed from azimuth hold up to a factor: 1 as a rule, 0.5 at 20 Hz, 0 for a cloud that is already deskewed.
_USUAL_FACTOR, _FACTOR_UNIT = 0.7, 0.5
_MANY_FRAMES, _CLEAR_TRAVEL, _SIDESLIP = 6, 0.4, 0.1
_SAME_STAMP_S = 1e-6


@dataclass(frozen=True)
class SweepModel:
    """The unknowns of the sweep. Each is scaled so that, before the fit, it is 0 with a standard deviation of 1."""

    unknowns: tuple[str, ...]
    exposure_assumed: bool
    """In some frame that may have been moving, the exposure was taken to be when the sweep passed the camera's axis."""
    unmeasured: int
    """How many frames have no measured motion."""

    def narrowing(self, motion: np.ndarray) -> np.ndarray:
        """A factor for each unknown's unit, given a first fit.

        Vehicles do not slide sideways. Once many frames show travel along one of the LiDAR's axes, the speed along the
        other is held near zero, for it looks much like a shift along the camera's axis.
        """
        scale = np.ones(len(self.unknowns))
        if self.unmeasured >= _MANY_FRAMES:
            lesser, greater = sorted(map(self.unknowns.index, ("speed_x", "speed_y")), key=lambda at: abs(motion[at]))
            if abs(motion[greater]) > max(_CLEAR_TRAVEL, 1.5 * abs(motion[lesser])):
                scale[lesser] = _SIDESLIP
        return scale


def sweep_model(
    features: Sequence[Features], views: np.ndarray, T_camera_lidar: np.ndarray
) -> tuple[SweepModel, np.ndarray, np.ndarray]:
    """The model, all edges (3, N) with the known motion taken out, and their drift (M, 3, N) for each unknown."""
    repeated = np.bincount(views)[views] > 1
    points, drifts, assumed = [], [], False
    for frame, still in zip(features, repeated):
        standing = frame.sweep.accumulated or (still if frame.twist is None else frame.twist.standing)
        twist = STANDING if standing else frame.twist
        stamped_s = _stamped_exposure_s(frame, twist)
        late_s = frame.edge_time_s - np.float32(frame.sweep.passing(heading_rad(T_camera_lidar)) if stamped_s is None else stamped_s)
        xyz, drift = _at_exposure(frame, twist, late_s)
        points.append(xyz)
        drifts.append(drift)
        assumed |= stamped_s is None and twist is not STANDING
    unmeasured = [drift for drift in drifts if "turn_rate" in drift]
    for drift in unmeasured:  # Turns go both ways, so their mean over many frames is small.
        drift["turn_rate"] /= len(unmeasured) ** 0.5
    unknowns = tuple(sorted({name for drift in drifts for name in drift}))
    columns = [
        np.array([drift.get(name, np.zeros_like(xyz)) for name in unknowns], np.float32).reshape(len(unknowns), *xyz.shape)
        for xyz, drift in zip(points, drifts)
    ]
    return SweepModel(unknowns, assumed, len(unmeasured)), np.concatenate(points, 1), np.concatenate(columns, 2)


def _stamped_exposure_s(frame: Features, twist: Twist | None) -> float | None:
    exposure_s = frame.sweep.stamped_exposure_s
    # Converters copy one stamp to both messages. With no motion to go by, such a stamp is worth no more than none.
    copied = exposure_s is not None and abs(exposure_s) < _SAME_STAMP_S
    return None if copied and twist is None else exposure_s


def _at_exposure(frame: Features, twist: Twist | None, late_s: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    xyz = frame.edges.xyz
    if twist is STANDING:
        return xyz, {}
    if twist is None:
        return xyz, {name: unit.of_points(xyz) * late_s for name, unit in _UNIT_TWISTS.items()}
    travel = twist.of_points(xyz) * late_s
    if frame.sweep.has_times:
        return xyz + travel, {}
    return xyz + _USUAL_FACTOR * travel, {"sweep_factor": _FACTOR_UNIT * travel}
