"""Fitting the lens and the offset between the clocks beside the extrinsic."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace
from typing import Collection, Sequence

import numpy as np

from lcc_validator.alignment.climb import Guesses, climb, edge_scores
from lcc_validator.alignment.evidence import Evidence
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.neighbours import lengths
from lcc_validator.alignment.score import score_poses
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.frames.motion import STANDING, Twist
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.lens import FisheyeLens
from lcc_validator.geometry.pose import from_vector

ZOOM, BEND, CLOCK = ("zoom",), ("bend", "second_bend"), ("clock",)
LENS = ZOOM + BEND
# One standard deviation before the fit: for the lens a share of the image's radius at its rim, for the clock seconds.
_UNITS = {"zoom": 0.03, "bend": 0.05, "second_bend": 0.02, "clock": 0.05}
_NUDGE, _MOST_UNITS = 0.05, 2.5
_MOTIONS = 7
_WIDEST_RAD = math.radians(60)


@dataclass(frozen=True)
class Sensors:
    """What the extrinsic takes for granted."""

    camera: Camera
    """Of the size of the finest map."""
    offset_s: float = 0.0
    """How much later the images were exposed than was assumed."""

    def applied_to(self, features: Sequence[Features]) -> list[Features]:
        """The features as they would be with this camera, and with each cloud seen from where the exposure was."""
        return [replace(_later(frame, self.offset_s), camera=self.camera) for frame in features]


@dataclass(frozen=True, eq=False)
class Fit:
    """Sensors, and the guess that goes with them."""

    sensors: Sensors
    guess: Guesses

    @property
    def T_camera_lidar(self) -> np.ndarray:
        return self.guess.poses[0]

    def through(self, camera: Camera) -> Fit:
        return Fit(replace(self.sensors, camera=camera), self.guess)


class SensorFitter:
    """Scores one set of edges under any sensors, so that two fits can be compared edge by edge."""

    def __init__(self, evidence: Evidence, features: Sequence[Features], pooled_with: Sensors) -> None:
        self.evidence, self._features, self._pooled_with = evidence, features, pooled_with
        twists = [_motion(frame) for frame in features]
        self._twists = np.array([(*twist.linear_m_s, *twist.angular_rad_s) for twist in twists]).T
        linear, angular = np.split(self._twists[:, evidence.frame], 2)
        # The first three derivatives of each edge's place by the offset: in a turn it moves on an arc.
        rates = [-(linear + np.cross(angular, evidence.xyz, axis=0))]
        for _ in range(2):
            rates.append(-np.cross(angular, rates[-1], axis=0))
        self._rates = np.array(rates, np.float32)

    @property
    def unknowns(self) -> tuple[str, ...]:
        """A clock shows only where the rig moved, and its motion was measured."""
        return LENS + CLOCK if self._rates.any() else LENS

    @property
    def mean_twist(self) -> Twist:
        weights = np.bincount(self.evidence.frame, np.abs(self.evidence.weight), len(self._features))
        return Twist(*np.split(self._twists @ weights / weights.sum(), 2))

    def sample(self, count: int) -> SensorFitter:
        return SensorFitter(self.evidence.sample(count), self._features, self._pooled_with)

    def under(self, sensors: Sensors) -> Evidence:
        atlas = copy.copy(self.evidence.atlas)
        atlas.camera = sensors.camera
        s = sensors.offset_s - self._pooled_with.offset_s
        shift = np.tensordot(np.array([s, s**2 / 2, s**3 / 6], np.float32), self._rates, 1)
        return replace(self.evidence, atlas=atlas, xyz=self.evidence.xyz + shift)

    def scores(self, fit: Fit) -> np.ndarray:
        return edge_scores(self.under(fit.sensors), fit.guess)

    def freed(self, sensors: Sensors, T_camera_lidar: np.ndarray, free: Collection[str]) -> Evidence:
        """The evidence with a nuisance for each of these unknowns, after those that it has."""
        evidence = self.under(sensors)
        for name in free:
            drift = _UNITS[name] * self._rates[0] if name in CLOCK else _lens_drift(evidence, T_camera_lidar, name)
            evidence = evidence.with_nuisance(name, drift)
        return evidence

    def fitted(self, start: Fit, free: Collection[str], levels: Sequence[int] = (2, 1, 0)) -> Fit:
        """Climb with these unknowns free and the others as they start. The lens is linearised anew at each level."""
        fit, known = start, len(self.evidence.drift)
        for level in levels:
            guess = replace(fit.guess, nuisance=np.pad(fit.guess.nuisance, ((0, 0), (0, len(free)))))
            guess = _climb_within_reason(self.freed(fit.sensors, fit.T_camera_lidar, free), level, guess, known)
            steps = {name: _UNITS[name] * value for name, value in zip(free, guess.nuisance[0, known:].tolist())}
            offset_s = fit.sensors.offset_s + steps.pop("clock", 0.0)
            sensors = Sensors(varied(fit.sensors.camera, **steps), offset_s)
            fit = Fit(sensors, replace(guess, nuisance=guess.nuisance[:, :known]))
        return fit

    def scan_offsets(self, given: np.ndarray, found: Fit, offsets_s: Sequence[float]) -> list[Fit]:
        """For each offset a few extrinsics, scored on the coarsest maps. The given one comes first.

        A search that ignored an offset settled on the frames that share one motion. So the others are the extrinsic
        that it found, moved back along each of a few of the motions.
        """
        by_turn = np.argsort(self._twists[5])
        some = by_turn[np.linspace(0, len(by_turn) - 1, _MOTIONS).round().astype(int)]
        twists, fits = [Twist(*np.split(self._twists[:, at], 2)) for at in np.unique(some)], []
        for offset_s in offsets_s:
            sensors, change_s = replace(found.sensors, offset_s=offset_s), offset_s - found.sensors.offset_s
            poses = np.array([given, *(found.T_camera_lidar @ travel(twist, change_s) for twist in twists)])
            scores = score_poses(NumpyBackend(), self.under(sensors), LEVELS - 1, poses)
            fits.append(Fit(sensors, replace(Guesses.at(poses, self.evidence), score=scores)))
        return fits

    def retimed(self, fit: Fit, offset_s: float) -> Fit:
        """With another offset, and the extrinsic that hides the change as well as a steady motion would."""
        pose = fit.T_camera_lidar @ travel(self.mean_twist, offset_s - fit.sensors.offset_s)
        return Fit(replace(fit.sensors, offset_s=offset_s), replace(fit.guess, poses=pose[None]))


def varied(camera: Camera, zoom: float = 0.0, bend: float = 0.0, second_bend: float = 0.0) -> Camera:
    """A camera whose focal length and first two radial terms each move the image's rim out by about these shares."""
    assert camera.size is not None
    lens = camera.lens
    if bend or second_bend:
        rim = max(camera.size) / 2 / camera.fx
        rim = rim if isinstance(lens, FisheyeLens) else min(rim, math.tan(_WIDEST_RAD))
        k1, k2, *rest = lens.coefficients
        lens = replace(lens, coefficients=(k1 + bend / rim**2, k2 + second_bend / rim**4, *rest))
    return replace(camera, fx=camera.fx * (1 + zoom), fy=camera.fy * (1 + zoom), lens=lens)


def travel(twist: Twist, interval_s: float) -> np.ndarray:
    """T_before_after of a steady twist: the inverse of `frames.motion.twist_of`."""
    half_turn = from_vector([*np.degrees(twist.angular_rad_s) * interval_s / 2, 0, 0, 0])
    return half_turn @ from_vector([0, 0, 0, *twist.linear_m_s * interval_s]) @ half_turn


def _climb_within_reason(evidence: Evidence, level: int, start: Guesses, known: int) -> Guesses:
    """Keep the first nuisances plausible: a wild enough sweep imitates a wrong lens, and would clear it."""
    guess = climb(evidence, level, start, 8, 0.03)
    wild = (np.abs(guess.nuisance[0]) > _MOST_UNITS) & (np.arange(len(evidence.drift)) < known)
    if not wild.any():
        return guess
    held = guess.nuisance.clip(-_MOST_UNITS, _MOST_UNITS) * wild
    evidence = replace(evidence, xyz=evidence.at_exposure(held[0]), drift=evidence.drift * ~wild[:, None, None])
    guess = climb(evidence, level, replace(guess, nuisance=guess.nuisance * ~wild), 8, 0.03)
    return replace(guess, nuisance=guess.nuisance + held)


def _motion(frame: Features) -> Twist:
    return STANDING if frame.twist is None or frame.twist.standing else frame.twist


def _later(frame: Features, offset_s: float) -> Features:
    if not offset_s:
        return frame
    back = travel(_motion(frame), -offset_s).astype(np.float32)
    rotation, shift = back[:3, :3], back[:3, 3]
    edges = replace(frame.edges, xyz=rotation @ frame.edges.xyz + shift[:, None])
    return replace(frame, edges=edges, surface=frame.surface @ rotation.T + shift)


def _lens_drift(evidence: Evidence, T_camera_lidar: np.ndarray, name: str) -> np.ndarray:
    """The move of the edges (3, N), away from the optical axis, that looks like one unit of a change of the lens."""
    camera, rotation = evidence.camera, T_camera_lidar[:3, :3].astype(np.float32)
    x, y, z = points = evidence.in_camera(T_camera_lidar[None], np.zeros(0))[0]
    off_axis = np.maximum(np.hypot(x, y), 1e-6)
    outwards = 0.002 * np.stack([x * z / off_axis, y * z / off_axis, -off_axis])
    u, v, seen = camera.project(np, *points)
    moved_u, moved_v, _ = camera.project(np, *(points + outwards))
    wanted_u, wanted_v, _ = varied(camera, **{name: _NUDGE * _UNITS[name]}).project(np, *points)
    with np.errstate(all="ignore"):
        du, dv = moved_u - u, moved_v - v
        drift = outwards * ((wanted_u - u) * du + (wanted_v - v) * dv) / (du * du + dv * dv) / _NUDGE
        return rotation.T @ np.where(seen & (lengths(drift) < lengths(points)), drift, 0)
