"""The model: all that is unknown beside the pose, each with its prior, and hypotheses about it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Iterable, Mapping, NamedTuple, Sequence

import numpy as np

from lcc_validator.frames.sweep import GUESSED_SWEEP_SHARE
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.lens import PinholeLens
from lcc_validator.geometry.pose import perturbed, pose_error


class Unknown(NamedTuple):
    """One number that is fitted, and what is believed of it beforehand."""

    name: str
    prior_std: float
    prior_mean: float = 0.0


# The motion. Where it was not measured, one twist is fitted for all such frames; its prior is what a road vehicle does.
SPEED_X, SPEED_Y = Unknown("speed_x_m_s", 8.0), Unknown("speed_y_m_s", 8.0)
TURN_RATE = Unknown("turn_rate_rad_s", 0.15)
# The sweep: the share of its motion that is left in the cloud. It is 0 where the driver has deskewed it.
GUESSED_SWEEP = Unknown("guessed_sweep_share", 0.5, GUESSED_SWEEP_SHARE)  # Of times guessed from azimuth.
SWEEP = Unknown("sweep_share", 0.75, prior_mean=1.0)  # It also takes up a shutter that rolls along with the sweep.
# A rolling shutter: the time from the first row or column to the last. Most take 10 to 30 ms.
ROW_READOUT, COLUMN_READOUT = Unknown("row_readout_s", 0.015), Unknown("column_readout_s", 0.015)
TIMING = (SWEEP, ROW_READOUT, COLUMN_READOUT)
"""These move the points by a few pixels, so a search needs them only for its last steps."""
MOTION = (SPEED_X, SPEED_Y, TURN_RATE, GUESSED_SWEEP, *TIMING)

# How much later the images were exposed than was assumed: half a frame at 10 Hz.
CLOCK = Unknown("clock_s", 0.05)

# The lens: the focal length and two radial terms, each as the share by which it moves the image's rim outwards.
ZOOM, BEND, SECOND_BEND = Unknown("zoom", 0.03), Unknown("bend", 0.05), Unknown("second_bend", 0.02)
ASPECT = Unknown("aspect", 0.03)  # The share by which fy alone is longer.
CENTRE = (Unknown("centre_u_rad", 0.015), Unknown("centre_v_rad", 0.015))  # The principal point, in focal lengths.
LENS = (ZOOM, BEND, SECOND_BEND, ASPECT, *CENTRE)
USUAL_LENS_FLAWS = (ZOOM._replace(prior_std=0.003), BEND._replace(prior_std=0.003))
"""What a good calibration leaves: a pixel or two at the rim. In a distant scene that looks like 10 cm along x."""
LEAST_LENS_SHARE = 0.007  # Of the image's radius: the least flaw that is a fault. At 7 m it looks like the floor of x.
_WIDEST_RIM_RAD = math.radians(60)  # Beyond it a pinhole's radius explodes, and so would the unit of its terms.

SCORE_PER_LOG_LIKELIHOOD = 2.0  # Roughly. The uncertainty is measured, so it holds whatever this is.
_POSITION_PRIOR_M = 0.4  # A little more than the range that is searched.


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """K states of the model, with their scores. Properties of one state are those of the first."""

    camera: Camera
    """At the size of the finest map, before the lens's unknowns change it."""
    poses: np.ndarray
    """(K, 4, 4): T_camera_lidar."""
    score: np.ndarray
    values: Mapping[str, np.ndarray] = field(default_factory=dict)
    """(K,) for each unknown that may differ from what the calibration and the stamps say."""

    @staticmethod
    def at(camera: Camera, T_camera_lidar: np.ndarray) -> Hypotheses:
        return Hypotheses(camera, T_camera_lidar[None], np.zeros(1))

    @staticmethod
    def joined(parts: Sequence[Hypotheses]) -> Hypotheses:
        """Of one camera, and with values for the same unknowns."""
        values = {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values}
        poses, score = np.concatenate([part.poses for part in parts]), np.concatenate([part.score for part in parts])
        return Hypotheses(parts[0].camera, poses, score, values)

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, which: slice | np.ndarray | list[int]) -> Hypotheses:
        values = {name: column[which] for name, column in self.values.items()}
        return Hypotheses(self.camera, self.poses[which], self.score[which], values)

    @property
    def pose(self) -> np.ndarray:
        return self.poses[0]

    @property
    def fitted_camera(self) -> Camera:
        return _varied(self.camera, *map(self.value, LENS))

    def column(self, unknown: Unknown) -> np.ndarray:
        return self.values.get(unknown.name, np.zeros(len(self)))

    def value(self, unknown: Unknown) -> float:
        return float(self.column(unknown)[0])

    def best_first(self) -> Hypotheses:
        return self[np.argsort(-self.score, kind="stable")]

    def with_poses(self, poses: np.ndarray) -> Hypotheses:
        """The first hypothesis, once for each of these poses."""
        return replace(self[[0] * len(poses)], poses=poses)

    def with_value(self, unknown: Unknown, value: float | np.ndarray) -> Hypotheses:
        return replace(self, values={**self.values, unknown.name: np.full(len(self), value, float)})

    def with_camera(self, camera: Camera) -> Hypotheses:
        """With just this camera, whatever was fitted of the lens."""
        return replace(self.without(LENS), camera=camera)

    def without(self, unknowns: Iterable[Unknown]) -> Hypotheses:
        names = {unknown.name for unknown in unknowns}
        return replace(self, values={name: column for name, column in self.values.items() if name not in names})

    def project(self, points: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, ...]:
        """u, v and whether the lens sees it, each (K, N), for points (3, K, N) in the camera's frame."""
        if len(self) == 1 or not any(np.ptp(self.column(unknown)) for unknown in LENS if unknown.name in self.values):
            return self.fitted_camera.project(np, *points)
        each = [self[[k]].fitted_camera.project(np, *(values[k] for values in points)) for k in range(len(self))]
        return tuple(map(np.stack, zip(*each)))


@dataclass(frozen=True, eq=False)
class Model:
    """What a fit may change: the pose and these unknowns. Any others are held as a hypothesis has them.

    A step has P = 6 + M numbers: degrees and metres along `geometry.pose.AXES`, then each unknown's change in standard
    deviations of its prior.
    """

    unknowns: tuple[Unknown, ...] = ()
    position_prior: np.ndarray | None = None
    """An extrinsic to whose position the pose is held loosely."""

    @property
    def size(self) -> int:
        return 6 + len(self.unknowns)

    @property
    def prior_curvature(self) -> np.ndarray:
        """(P, P), in units of the score."""
        position = 0.0 if self.position_prior is None else _POSITION_PRIOR_M**-2
        return SCORE_PER_LOG_LIKELIHOOD * np.diag([0.0] * 3 + [position] * 3 + [1.0] * len(self.unknowns))

    def freeing(self, unknowns: Iterable[Unknown], around: Hypotheses) -> Model:
        """With more unknowns. Faults come in all sizes, so their priors say only how far one fit may move them."""
        freed = tuple(unknown._replace(prior_mean=around.value(unknown)) for unknown in unknowns)
        return replace(self, unknowns=self.holding(freed).unknowns + freed)

    def holding(self, unknowns: Iterable[Unknown]) -> Model:
        names = {unknown.name for unknown in unknowns}
        return replace(self, unknowns=tuple(unknown for unknown in self.unknowns if unknown.name not in names))

    def completed(self, hypotheses: Hypotheses) -> Hypotheses:
        """With each unknown that they have no value for at the mean of its prior."""
        means = {unknown.name: np.full(len(hypotheses), unknown.prior_mean) for unknown in self.unknowns}
        return replace(hypotheses, values={**means, **hypotheses.values})

    def from_prior(self, hypotheses: Hypotheses) -> np.ndarray:
        """(K, P): the steps that lead from the prior's mean to the hypotheses."""
        steps, hypotheses = np.zeros((len(hypotheses), self.size)), self.completed(hypotheses)
        if self.position_prior is not None:
            steps[:, :6] = [pose_error(pose, self.position_prior) for pose in hypotheses.poses]
        for at, unknown in enumerate(self.unknowns, 6):
            steps[:, at] = (hypotheses.column(unknown) - unknown.prior_mean) / unknown.prior_std
        return steps

    def moved(self, hypotheses: Hypotheses, steps: np.ndarray) -> Hypotheses:
        """After steps (K, P)."""
        moved = self.completed(hypotheses)
        for at, unknown in enumerate(self.unknowns, 6):
            moved = moved.with_value(unknown, moved.column(unknown) + unknown.prior_std * steps[:, at])
        return replace(moved, poses=np.array([perturbed(pose, step[:6]) for pose, step in zip(moved.poses, steps)]))


@lru_cache(maxsize=32)
def _varied(camera: Camera, zoom: float, bend: float, second_bend: float, aspect: float, *centre: float) -> Camera:
    assert camera.size is not None
    lens = camera.lens
    if bend or second_bend:
        rim = max(camera.size) / 2 / camera.fx
        lens = lens.bent(
            bend, second_bend, min(rim, math.tan(_WIDEST_RIM_RAD)) if isinstance(lens, PinholeLens) else rim
        )
    fx, fy = camera.fx * (1 + zoom), camera.fy * (1 + zoom) * (1 + aspect)
    return replace(camera, fx=fx, fy=fy, cx=camera.cx + fx * centre[0], cy=camera.cy + fy * centre[1], lens=lens)
