"""A second reading of an extrinsic's forward error, from a stereo pair's depth instead of from edges.

Only surfaces that face the camera count: a road or a side wall slides along itself and shows no forward error. On
those, the disparity beyond what the LiDAR predicts is a constant of the stereo rig plus the error's share, which fades
with the square of the depth. So the reading needs both near and far surfaces.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Sequence

import cv2
import numpy as np

from lcc_validator.errors import blaming
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.sweep import heading_rad, sweep_of
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import disturbed, inverted, pose_error
from lcc_validator.verdict.stereo_patches import Patches, View, flat_patches, match

_MAX_FOCAL_PX, _MAX_PIXELS = 900.0, 1e6
_MAX_POINTS, _MAX_PATCHES = 60_000, 1500
_RANGE_M = (1.5, 80.0)
_COS_VIEW = math.cos(math.radians(55))
_COS_FACING = math.cos(math.radians(40))
_COS_FACING_ROUGHLY = math.cos(math.radians(52))  # before the rotation is known
_COS_GRAZING = math.cos(math.radians(60))

_MATCH_NOISE_PX, _SURFACE_NOISE_M = 0.2, 0.03
_OFFSET_PRIOR_PX = 3.0
_UNKNOWN_SPEED_M_S = 8.0
_BLOCKS = 8
_MIN_MATCHES = 40
_MAX_STD_M = 0.1
_CONTROL_M = 0.1
# A LiDAR's range offset, its beams passing into glass, and an error in the baseline all read as a forward error.
_BIAS_M = 0.05


@dataclass(frozen=True, eq=False)
class StereoEvidence:
    """What one stereo frame has to say about any extrinsic near the one that it was gathered with."""

    patches: Patches
    """In the LiDAR's frame, with times counted from the exposure and the known motion taken out."""
    speed_doubt_m_s: float
    """How much forward speed may be left in them."""
    left: View
    right: View


@dataclass(frozen=True)
class StereoReading:
    """The forward (x) error of a candidate, with the sign of `pose_error`. Figures not measured are None."""

    matches: int
    error_m: float | None = None
    std_m: float | None = None
    disparity_offset_px: float | None = None
    control: float | None = None
    """The share of a known forward move that the reading followed, the worse of both ways."""

    @property
    def doubt(self) -> str:
        """Why the reading must not be used; empty if it may."""
        if self.std_m is None or self.control is None:
            return "too few surfaces that face the camera were matched in both images"
        if self.std_m > _MAX_STD_M:
            return "the matched surfaces disagree, or are not both near and far"
        return "" if 0.5 <= self.control <= 1.5 else "the reading does not follow a known move"

    def contradicts(self, error_m: float, tolerance_m: float) -> bool:
        """Whether this reading can be trusted, and differs from another by more than their tolerances together."""
        if self.doubt or self.error_m is None or self.std_m is None:
            return False
        return abs(self.error_m - error_m) > tolerance_m + max(3 * self.std_m, _BIAS_M)


def gather(
    frame: Frame, calibration: Calibration, stereo: tuple[Camera, np.ndarray], twist: Twist | None = None
) -> StereoEvidence:
    """Reduce a frame that has a right image. The calibration only has to be right within 10 degrees and 30 cm.

    `stereo` is the right camera and `T_right_left`; `twist` is the LiDAR's motion, if that is known.
    """
    assert frame.right_image is not None
    T_camera_lidar = calibration.T_camera_lidar
    cloud, xyz = _ahead(frame.cloud, T_camera_lidar)
    late_s, guessed = _lateness(cloud, frame.stamp, T_camera_lidar)
    patches = flat_patches(xyz, late_s)
    facing = np.flatnonzero(-patches.normal[:, 2] > _COS_FACING_ROUGHLY)
    patches = patches.select(_at_most(facing, _MAX_PATCHES)).transformed(inverted(T_camera_lidar))
    speed_doubt_m_s = _UNKNOWN_SPEED_M_S
    if twist is not None:
        patches = patches._replace(
            centre=patches.centre + twist.of_points(patches.centre.T).T * patches.time_s[:, None]
        )
        speed_doubt_m_s = guessed * 0.5 * float(np.linalg.norm(twist.linear_m_s))
    with blaming("right camera"):
        right = _view(frame.right_image, *stereo)
    return StereoEvidence(patches, speed_doubt_m_s, _view(frame.image, calibration.camera, np.eye(4)), right)


def read_forward_error(
    evidence: Sequence[StereoEvidence], candidate: np.ndarray, estimate: np.ndarray | None = None
) -> StereoReading:
    """Measure a candidate T_camera_lidar on frames in recorded order.

    Stereo cannot do without the other five axes: where the candidate's may be wrong, they are taken from `estimate`.
    """
    pose = candidate if estimate is None else estimate
    matches = _Matches.at(evidence, pose)
    if len(matches) < _MIN_MATCHES:
        return StereoReading(len(matches))
    error_m, offset_px, _ = matches.fit().tolist()
    followed = [
        (_Matches.at(evidence, _moved(pose, move_m)).fit()[0] - error_m) / move_m
        for move_m in (_CONTROL_M, -_CONTROL_M)
    ]
    control = float(max(followed, key=lambda share: abs(share - 1)))
    candidate_error_m = float(pose_error(candidate, _moved(pose, -error_m))[3])
    return StereoReading(len(matches), candidate_error_m, matches.std_m(), offset_px, control)


@dataclass(frozen=True, eq=False)
class _Matches:
    """Matched patches. The unknowns are the forward error, the rig's offset and the speed left in the sweep."""

    excess_px: np.ndarray
    disparity_px: np.ndarray
    nearer_per_m: np.ndarray
    """The share by which a surface is nearer than the LiDAR says, for each metre of forward error."""
    drift_m: np.ndarray
    """The forward error that one standard deviation of the left-over speed adds."""
    frame: np.ndarray
    bearing: np.ndarray

    def __len__(self) -> int:
        return len(self.frame)

    @classmethod
    def at(cls, evidence: Sequence[StereoEvidence], T_camera_lidar: np.ndarray) -> _Matches:
        columns = [np.empty((6, 0))]
        for number, frame in enumerate(evidence):
            patches = _facing(frame.patches.transformed(T_camera_lidar))
            if len(patches.centre):
                nearer_per_m = patches.normal[:, 2] / (patches.normal * patches.centre).sum(axis=1)
                drift_m, bearing = patches.time_s * frame.speed_doubt_m_s, patches.centre[:, 0] / patches.centre[:, 2]
                measured = match(patches, frame.left, frame.right)
                columns.append(np.array([*measured, nearer_per_m, drift_m, np.full_like(bearing, number), bearing]))
        table = np.hstack(columns)
        return cls(*table[:, np.isfinite(table).all(axis=0)])

    def fit(self, used: np.ndarray | bool = True) -> np.ndarray:
        return self._solve(used)[0]

    def std_m(self) -> float:
        """A block jackknife over stretches of time and another over strips of the image; the larger counts.

        A standing rig's frames all agree, and so may a drive's strips, where one car fills them in turn.
        """
        variances = [self._solve(True)[1]]
        for values in (self.frame, self.bearing):
            block = np.searchsorted(np.quantile(values, np.arange(1, _BLOCKS) / _BLOCKS), values)
            errors_m = [self.fit(block != number)[0] for number in np.unique(block)]
            variances.append(float(np.var(errors_m)) * (len(errors_m) - 1))
        return math.sqrt(max(variances))

    def _solve(self, used: np.ndarray | bool) -> tuple[np.ndarray, float]:
        """Gauss-Newton under a Cauchy loss that tightens; also the error's variance if all matches were independent."""
        noise_px = np.hypot(_MATCH_NOISE_PX, _SURFACE_NOISE_M * self.disparity_px * self.nearer_per_m)
        prior, unknowns = np.diag([1.0, _OFFSET_PRIOR_PX**-2, 1.0]), np.zeros(3)
        for width in np.maximum(30 * 0.5 ** np.arange(12), 2):
            left = np.maximum(1 - self.nearer_per_m * (unknowns[0] + self.drift_m * unknowns[2]), 0.5)
            residual_px = self.excess_px - self.disparity_px * (1 / left - 1) - unknowns[1]
            slope = self.disparity_px * self.nearer_per_m / left**2
            jacobian = np.array([slope, np.ones_like(slope), slope * self.drift_m])
            weighted = jacobian * used / (noise_px**2 + (residual_px / width) ** 2)
            covariance = np.linalg.inv(weighted @ jacobian.T + prior)
            unknowns = unknowns + covariance @ (weighted @ residual_px - prior @ unknowns)
        return unknowns, float(covariance[0, 0])


def _ahead(cloud: Cloud, T_camera_lidar: np.ndarray) -> tuple[Cloud, np.ndarray]:
    """The points in a cone before the camera, and their (3, N) coordinates in its frame."""
    pose = T_camera_lidar.astype(np.float32)
    with np.errstate(all="ignore"):
        points = np.ascontiguousarray(cloud.xyz.T)
        xyz = np.array([points[0] * a + points[1] * b + points[2] * c + d for a, b, c, d in pose[:3]])
        range_m = np.sqrt((xyz * xyz).sum(axis=0))
        kept = np.flatnonzero((xyz[2] > _COS_VIEW * range_m) & (range_m > _RANGE_M[0]) & (range_m < _RANGE_M[1]))
    kept = _at_most(kept, _MAX_POINTS)
    return cloud.select(kept), xyz.take(kept, axis=1).astype(float)


def _at_most(indices: np.ndarray, count: int) -> np.ndarray:
    """Thinned at random to about this many, since a stride could pick whole rings."""
    return indices[np.random.default_rng(0).random(len(indices)) * len(indices) < count]


def _lateness(cloud: Cloud, stamp: float | None, T_camera_lidar: np.ndarray) -> tuple[np.ndarray, bool]:
    """How long after the exposure each point was measured, and whether that is only guessed from its azimuth."""
    sweep, time_s = sweep_of(cloud, stamp, heading_rad(T_camera_lidar))
    exposure_s = sweep.passing_s if sweep.stamped_exposure_s is None else sweep.stamped_exposure_s
    return (time_s - exposure_s) * (not sweep.accumulated), not sweep.has_times


def _view(image: np.ndarray, camera: Camera, T_camera_left: np.ndarray) -> View:
    height, width = image.shape[:2]
    camera, grey = camera.fitted_to((width, height)), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    scale = min(_MAX_FOCAL_PX / camera.fx, math.sqrt(_MAX_PIXELS / grey.size))
    if scale < 1:
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        camera, grey = camera.resized(size), cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    return View(grey, camera, T_camera_left)


def _facing(patches: Patches) -> Patches:
    towards = -(patches.normal * patches.centre).sum(axis=1) / np.linalg.norm(patches.centre, axis=1)
    return patches.select((-patches.normal[:, 2] > _COS_FACING) & (towards > _COS_GRAZING))


def _moved(T_camera_lidar: np.ndarray, forward_m: float) -> np.ndarray:
    return disturbed(T_camera_lidar, [0, 0, 0, forward_m, 0, 0])
