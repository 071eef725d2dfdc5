"""Stereo depth: where a flat surface faces the cameras, their disparity should be what the LiDAR predicts.

It speaks of x alone. A road or a side wall slides along itself and shows no forward error, and what a turn would show
cannot be told from the stereo rig's own small errors. The disparity beyond the predicted one is a constant of the rig
plus the forward error's share, which fades with the square of the depth. So it needs both near and far surfaces.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.model import SCORE_PER_LOG_LIKELIHOOD, Hypotheses, Model, Unknown
from lcc_validator.alignment.points import Points
from lcc_validator.alignment.terms.base import CauchyLoss, Linearised, Term
from lcc_validator.alignment.terms.stereo_patches import Patches, View, flat_patches, match
from lcc_validator.errors import blaming
from lcc_validator.frames.records import Frame
from lcc_validator.frames.sweep import heading_rad, sweep_of
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import inverted, lengths, transformed

DISPARITY_OFFSET = Unknown("disparity_offset_px", 3.0)  # A stereo calibration that is off by a fifth of a degree.
# A LiDAR's range offset, its beams passing into glass, and an error in the baseline all read as a forward error.
DEPTH_BIAS = Unknown("depth_bias_m", 0.05)

# The points that are used.
_RANGE_M = (1.5, 80.0)  # Nearer ones lie outside the other image, and further ones show no disparity.
_MAX_POINTS, _MAX_PATCHES = 60_000, 1500  # In a frame. More only repeat the same surfaces.
_COS_VIEW = math.cos(math.radians(55))  # The cone in which a surface can face both the camera's axis and its ray.
_COS_FACING = math.cos(math.radians(40))  # Between a surface's normal and the camera's axis.
_COS_FACING_ROUGHLY = math.cos(math.radians(52))  # The same, widened by the search range.
_COS_GRAZING = math.cos(math.radians(60))  # Between the normal and the ray. Flatter views match badly.
MIN_MATCHES = 40  # Fewer lie on one or two objects.

# The score of a match.
_MATCH_NOISE_PX, _SURFACE_NOISE_M = 0.2, 0.03  # One std of a correlation's peak, and of a patch's range.
_CAUCHY_WIDTH = 2.0  # In those stds. Beyond it a match counts ever less.
_MATCH_WORTH = 0.1  # Patches overlap and share their objects, so about ten tell as much as one by itself would.
_NEAREST_SHARE = 0.5  # No error brings a surface nearer than this share of its range, where disparity would explode.


class _StereoFrame(NamedTuple):
    patches: Patches
    """In the LiDAR's frame, as measured."""
    left: View
    right: View


@dataclass(frozen=True, eq=False)
class StereoTerm(Term):
    """The patches that were matched in both images, under the hypothesis that it was prepared for."""

    excess_px: np.ndarray
    """The disparity beyond the predicted one."""
    disparity_px: np.ndarray
    nearer_per_m: np.ndarray
    """The share by which a surface is nearer than predicted, for each metre that the patch's depth was too great."""
    depth_m: np.ndarray

    unknowns = (DISPARITY_OFFSET, DEPTH_BIAS)

    @staticmethod
    def keep(frame: Frame, calibration: Calibration) -> _StereoFrame | None:
        if frame.right_image is None or frame.stereo is None:
            return None
        pose = calibration.T_camera_lidar
        with np.errstate(all="ignore"):
            xyz = transformed(pose, np.ascontiguousarray(frame.cloud.xyz.T))
            range_m = lengths(xyz)
            ahead = np.flatnonzero((xyz[2] > _COS_VIEW * range_m) & (range_m > _RANGE_M[0]) & (range_m < _RANGE_M[1]))
        ahead = _at_most(ahead, _MAX_POINTS)
        time_s = sweep_of(frame.cloud.select(ahead), heading_rad(pose))[1]
        patches = flat_patches(xyz.take(ahead, axis=1).astype(float), time_s)
        facing = _at_most(np.flatnonzero(-patches.normal[:, 2] > _COS_FACING_ROUGHLY), _MAX_PATCHES)
        with blaming("right camera"):
            right = View.of(frame.right_image, *frame.stereo)
        left = View.of(frame.image, calibration.camera, np.eye(4))
        return _StereoFrame(patches.select(facing).transformed(inverted(pose)), left, right)

    @classmethod
    def prepare(cls, frames: FeatureSet, near: Hypotheses) -> StereoTerm | None:
        kept = [frame.kept.get(cls) for frame in frames]
        if not any(kept) or near.fitted_camera != frames.camera:  # A stereo calibration falls with its lens.
            return None
        patches = [stereo.patches if stereo else Patches.none() for stereo in kept]
        measured = [(some.centre.T.astype(np.float32), some.time_s.astype(np.float32)) for some in patches]
        points = Points.of(frames, measured, near)
        centre = points.in_camera(near)[:, 0].T.astype(float)
        normal = np.concatenate([some.normal for some in patches]) @ near.pose[:3, :3].T
        distance_m = (normal * centre).sum(1)
        facing = (-normal[:, 2] > _COS_FACING) & (-distance_m > _COS_GRAZING * lengths(centre.T))
        excess_px, disparity_px = np.full((2, len(centre)), np.nan)
        for number in np.unique(points.frame[facing]):
            at, stereo = facing & (points.frame == number), frames[number].kept[cls]
            excess_px[at], disparity_px[at] = match(centre[at], normal[at], stereo.left, stereo.right)
        weight = _MATCH_WORTH / frames.repeats[points.frame]
        term = cls(points, weight, excess_px, disparity_px, normal[:, 2] / distance_m, centre[:, 2])
        term = term.select(np.isfinite(excess_px + disparity_px))
        return term if len(term) >= MIN_MATCHES else None

    def linearised(self, model: Model, around: Hypotheses, level: int) -> Linearised:
        in_camera = self.points.in_camera(around)
        too_far_m = self.depth_m - in_camera[2] + around.column(DEPTH_BIAS)[:, None]
        share_left = np.maximum(1 - self.nearer_per_m * too_far_m, _NEAREST_SHARE)
        predicted_px = self.disparity_px * (1 / share_left - 1) + around.column(DISPARITY_OFFSET)[:, None]
        px_per_m = self.disparity_px * self.nearer_per_m / share_left**2
        (jacobian,) = self.points.jacobians(model, around, in_camera, [(0 * px_per_m, 0 * px_per_m, px_per_m)])
        jacobian[:, :3] = 0
        by_own = {DISPARITY_OFFSET.name: -1.0, DEPTH_BIAS.name: -px_per_m}
        for at, unknown in enumerate(model.unknowns, 6):
            jacobian[:, at] += by_own.get(unknown.name, 0.0) * unknown.prior_std
        noise_px = np.hypot(_MATCH_NOISE_PX, _SURFACE_NOISE_M * self.disparity_px * self.nearer_per_m)
        width_px = _CAUCHY_WIDTH * noise_px * 2**level
        weight = SCORE_PER_LOG_LIKELIHOOD * _CAUCHY_WIDTH**2 * self.weight
        return CauchyLoss((self.excess_px - predicted_px) / width_px, jacobian / width_px, weight)


def _at_most(indices: np.ndarray, count: int) -> np.ndarray:
    """Thinned at random to about this many, since a stride could pick whole rings."""
    return indices[np.random.default_rng(0).random(len(indices)) * len(indices) < count]
