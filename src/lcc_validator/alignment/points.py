"""LiDAR points of many frames, and where the model puts them at the exposure. Every term's samples are such points."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Mapping, Sequence

import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.model import (
    CLOCK,
    COLUMN_READOUT,
    GUESSED_SWEEP,
    ROW_READOUT,
    SPEED_X,
    SPEED_Y,
    SWEEP,
    TURN_RATE,
    Hypotheses,
    Model,
    Unknown,
)
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.pose import T_BODY_OPTICAL, lengths, transformed

_X, _Y, _Z, _NONE = *np.eye(3), np.zeros(3)
_UNIT_TWISTS = {SPEED_X: Twist(_X, _NONE), SPEED_Y: Twist(_Y, _NONE), TURN_RATE: Twist(_NONE, _Z)}
_SPEED_SPREAD_M_S = 3.2  # How much speeds differ among the frames for which one speed is fitted.
_BODY_AXES = [(int(np.abs(row).argmax()), float(row.sum())) for row in T_BODY_OPTICAL[:3, :3]]
"""For forward, left and up: the optical axis along which it lies, and its sign."""


@dataclass(frozen=True, eq=False)
class Points:
    """N points, in the order of their frames. The last axis of each array counts them."""

    frames: FeatureSet
    frame: np.ndarray
    xyz: np.ndarray
    """(3, N) in the LiDAR's frame at the exposure, as far as the motion and the points' times are known."""
    shifts: Mapping[Unknown, np.ndarray]
    """For each unknown of the motion that matters here, how far (3, N) one unit of it moves the points."""
    clock_s: float
    """The clock offset that both are for. Over a long one a turning rig would point the shifts the wrong way."""

    @staticmethod
    def of(frames: FeatureSet, measured: Sequence[tuple[np.ndarray, np.ndarray]], near: Hypotheses) -> Points:
        """From each frame's points (3, N) as measured, with their times on the clock of its sweep."""
        heading, clock_s, parts = heading_rad(near.pose), near.value(CLOCK), []
        for frame, twist, lag_s, (xyz, time_s) in zip(frames, frames.twists, frames.lags_s(heading), measured):
            in_sweep_s = time_s - np.float32(frame.sweep.passing(heading))
            parts.append(_at_exposure(frame, twist, xyz, np.float32(lag_s - clock_s), in_sweep_s))
        shifts = {
            unknown: np.concatenate([shifts.get(unknown, 0 * xyz) for xyz, shifts in parts], 1)
            for unknown in sorted({unknown for _, shifts in parts for unknown in shifts})
        }
        if TURN_RATE in shifts:  # Turns go both ways, so their mean over many frames is small.
            mean_turn_rate = TURN_RATE._replace(prior_std=TURN_RATE.prior_std / frames.unmeasured**0.5)
            shifts[mean_turn_rate] = shifts.pop(TURN_RATE)
        frame_numbers = np.repeat(np.arange(len(frames)), [xyz.shape[1] for xyz, _ in parts])
        points = Points(frames, frame_numbers, np.concatenate([xyz for xyz, _ in parts], 1), shifts, clock_s)
        return replace(points, shifts={**shifts, **points._shutter_shifts(near)})

    def take(self, at: np.ndarray, axis: int) -> Points:
        """Some of them, as an array gives some of its values."""
        shifts = {unknown: shift.take(at, axis) for unknown, shift in self.shifts.items()}
        return replace(self, frame=self.frame.take(at), xyz=self.xyz.take(at, axis), shifts=shifts)

    def scatter_m(self) -> np.ndarray | float:
        """How far points lie, across the line of sight, from where one speed for all unmeasured frames puts them."""
        if self.frames.unmeasured < 2:
            return 0.0
        rays = self.xyz / lengths(self.xyz)
        across = [lengths(np.cross(rays, self.shifts[speed], axis=0)) for speed in (SPEED_X, SPEED_Y)]
        return _SPEED_SPREAD_M_S * np.hypot(*across) / math.sqrt(2)

    def at_exposure(self, hypotheses: Hypotheses) -> np.ndarray:
        """(K, 3, N) in the LiDAR's frame; K is 1 where the hypotheses do not move them."""
        xyz, later_s = self.xyz[None], hypotheses.column(CLOCK) - self.clock_s
        if later_s.any():
            xyz = self._twists().deskewed(xyz, -_per_hypothesis(later_s))
        for unknown, shift in self.shifts.items():
            if unknown.name in hypotheses.values:
                xyz = xyz + _per_hypothesis(hypotheses.column(unknown) - unknown.prior_mean) * shift
        return xyz

    def in_camera(self, hypotheses: Hypotheses) -> np.ndarray:
        """(3, K, N) in the optical frame."""
        return transformed(hypotheses.poses, self.at_exposure(hypotheses)).transpose(1, 0, 2)

    def pixels(self, hypothesis: Hypotheses, margin_px: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where they land under one hypothesis, and whether that is within a margin around the image."""
        assert hypothesis.camera.size is not None
        u, v, seen = hypothesis.fitted_camera.project(np, *self.in_camera(hypothesis[:1])[:, 0])
        with np.errstate(invalid="ignore"):
            for values, side in zip((u, v), hypothesis.camera.size):
                seen = seen & (values > -margin_px) & (values < side + margin_px)
        return u, v, seen

    def jacobians(
        self, model: Model, around: Hypotheses, in_camera: np.ndarray, by_point: Sequence[Sequence[np.ndarray]]
    ) -> tuple[np.ndarray, ...]:
        """The chain rule, from some quantities' derivatives (3, K, N) by the points `in_camera`.

        Gives each quantity's derivatives (K, P, N) by a step. They are zero for unknowns that do not move the points.
        """
        x, y, z = in_camera
        shifts = {unknown.name: shift for unknown, shift in self.shifts.items()}
        if any(unknown.name == CLOCK.name for unknown in model.unknowns):
            shifts[CLOCK.name] = -self._twists().velocity_at(self.at_exposure(around))
        rotations = around.poses[:, :3, :3].astype(np.float32)
        moves = {
            at: (rotations * np.float32(unknown.prior_std) @ shifts[unknown.name]).transpose(1, 0, 2)
            for at, unknown in enumerate(model.unknowns, 6)
            if unknown.name in shifts
        }
        jacobians = tuple(np.zeros((len(around), model.size, len(self.frame)), np.float32) for _ in by_point)
        for jacobian, (by_x, by_y, by_z) in zip(jacobians, by_point):
            by_turn = y * by_z - z * by_y, z * by_x - x * by_z, x * by_y - y * by_x
            for at, (axis, sign) in enumerate(_BODY_AXES):
                jacobian[:, at] = by_turn[axis] * (sign * math.radians(1))
                jacobian[:, 3 + at] = (by_x, by_y, by_z)[axis] * sign
            for at, (dx, dy, dz) in moves.items():
                jacobian[:, at] = by_x * dx + by_y * dy + by_z * dz
        return jacobians

    def _shutter_shifts(self, near: Hypotheses) -> dict[Unknown, np.ndarray]:
        """A line that is exposed later sees the scene as a later clock would. The stamp is the middle line's."""
        if not self.frames.moving.any():
            return {}
        assert near.camera.size is not None
        u, v, _ = self.pixels(near)
        lines = {COLUMN_READOUT: u / near.camera.size[0], ROW_READOUT: v / near.camera.size[1]}
        if any(frame.sweep.s_per_rad for frame in self.frames):  # Along the sweep, it is the sweep's share over again.
            upright = abs(near.pose[1, 2]) > abs(near.pose[0, 2])
            del lines[COLUMN_READOUT if upright else ROW_READOUT]
        velocity = self._twists().velocity_at(self.xyz)
        return {unknown: -velocity * (np.nan_to_num(line).clip(0, 1) - 0.5) for unknown, line in lines.items()}

    def _twists(self) -> Twist:
        return Twist(*np.split(self.frames.measured_twists.take(self.frame, 1), 2))


def _at_exposure(
    frame: Features, twist: Twist | None, xyz: np.ndarray, lag_s: np.float32, in_sweep_s: np.ndarray
) -> tuple[np.ndarray, dict[Unknown, np.ndarray]]:
    """Points were measured `in_sweep_s` after the sweep passed the camera's axis, `lag_s` after the exposure."""
    if twist is None:
        return xyz, {unknown: unit.velocity_at(xyz) * (lag_s + in_sweep_s) for unknown, unit in _UNIT_TWISTS.items()}
    if twist.standing:
        return xyz, {}
    share = SWEEP if frame.sweep.has_times else GUESSED_SWEEP
    deskewed = twist.deskewed(xyz, lag_s + share.prior_mean * in_sweep_s)
    return deskewed, {share: twist.velocity_at(deskewed) * in_sweep_s}


def _per_hypothesis(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None, None]
