"""Corner tracks: a corner on one of the LiDAR's surfaces should move through the image as the LiDAR's motion says.

It needs neither edges nor intensity. It is too blunt to improve on a clear peak of the edges, but it has only one peak
itself. So it decides where they leave a choice, as between two hedges, whose tops line up from many poses.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.features import Features, usable_pixels
from lcc_validator.alignment.map_outlines import visible
from lcc_validator.alignment.model import SCORE_PER_LOG_LIKELIHOOD, Hypotheses, Model
from lcc_validator.alignment.points import Points
from lcc_validator.alignment.terms.base import CauchyLoss, Linearised, Term
from lcc_validator.alignment.terms.corner_tracks import Tracks, no_tracks, on_planes, tracked
from lcc_validator.compute.forks import in_parallel
from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.maps import twist_to
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import inverted, transformed

_SURFACE_POINTS = 60_000  # Of the map, ahead of the camera. A patch then spans a few degrees.
_MIN_TRACKS = 200  # Fewer lie on one or two objects.
_TRACK_NOISE_PX, _CAUCHY_WIDTH = 0.5, 2.0  # One std; and in those. Beyond the width a track counts ever less.
_TRACK_WORTH = 0.1  # A frame's tracks share the error of its step, so about ten tell as much as one by itself would.
_STEPS = (0.05, 0.01, 0.05)  # Of the finite differences: in degrees, metres and standard deviations of a prior.
_LOST_PX = 1e3  # The miss of a track that a hypothesis cannot place at all.


class _TrackFrame(NamedTuple):
    greys: tuple[np.ndarray, np.ndarray]
    surface: Cloud
    step: np.ndarray
    """The LiDAR's T_second_first, between the two exposures."""


@dataclass(frozen=True, eq=False)
class TrackTerm(Term):
    """Two samples for each track, one for each coordinate. `points` are the middles of their patches."""

    first_px: np.ndarray
    normal: np.ndarray
    step: np.ndarray
    """(3, 4, N)."""
    coordinate: np.ndarray
    """0 for u and 1 for v."""
    second_px: np.ndarray
    """That coordinate, in the second image."""

    arbitrates = True

    @staticmethod
    def keep(frame: Frame, calibration: Calibration) -> _TrackFrame | None:
        following, local_map = frame.following, frame.local_map
        if following is None or local_map is None or frame.twist is None:
            return None
        twist = twist_to(following.cloud, frame.cloud, local_map, frame.twist)
        if twist is None:
            return None
        ahead = transformed(calibration.T_camera_lidar, local_map.xyz.T)[2] > 0
        surface = thinned(Cloud(local_map.xyz[ahead]), _SURFACE_POINTS)
        first, second = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (frame.image, following.image))
        return _TrackFrame((first, second), surface, inverted(twist.travel(following.interval_s)))

    @classmethod
    def prepare(cls, frames: FeatureSet, near: Hypotheses) -> TrackTerm | None:
        if not any(frame.kept.get(cls) for frame in frames):
            return None
        each = list(in_parallel(lambda frame: cls._tracks(frame, near, frames.mask), frames))
        counts = [tracks.centre.shape[1] for tracks in each]
        if sum(counts) < _MIN_TRACKS:
            return None
        measured = [
            (some.centre.astype(np.float32), frame.sweep.times_of(some.centre)) for frame, some in zip(frames, each)
        ]
        first_px, second_px, _, normal = (np.concatenate(parts, 1) for parts in zip(*each))
        steps = np.stack([frame.kept[cls].step[:3] if frame.kept.get(cls) else np.eye(4)[:3] for frame in frames], -1)
        track, coordinate = np.divmod(np.arange(2 * sum(counts)), 2)
        points = Points.of(frames, measured, near).take(track, -1)
        fields = (
            first_px[:, track],
            normal[:, track],
            steps[..., points.frame],
            coordinate,
            second_px[coordinate, track],
        )
        return cls(points, np.full(len(track), _TRACK_WORTH), *fields)

    def linearised(self, model: Model, around: Hypotheses, level: int) -> Linearised:
        steps = np.repeat(_STEPS, (3, 3, len(model.unknowns)))
        misses_px, jacobians = [], []
        for one in (around[[index]] for index in range(len(around))):
            moved = model.moved(one[[0] * len(steps)], np.diag(steps))
            miss_px = self._miss_px(one)
            slopes = np.array([self._miss_px(moved[[at]]) - miss_px for at in range(len(steps))]) / steps[:, None]
            placed = np.isfinite(slopes).all(0) & (np.abs(np.nan_to_num(miss_px)) < _LOST_PX)
            misses_px.append(np.where(placed, miss_px, _LOST_PX))
            jacobians.append(np.where(placed, slopes, 0))
        width_px, weight = _CAUCHY_WIDTH * _TRACK_NOISE_PX * 2**level, _CAUCHY_WIDTH**2 * self.weight
        return CauchyLoss(
            np.array(misses_px) / width_px, np.array(jacobians) / width_px, SCORE_PER_LOG_LIKELIHOOD * weight
        )

    @classmethod
    def _tracks(cls, frame: Features, near: Hypotheses, mask: np.ndarray | None) -> Tracks:
        kept: _TrackFrame | None = frame.kept.get(cls)
        if kept is None or not len(kept.surface):
            return no_tracks()
        surface = visible(kept.surface, inverted(near.pose)[:3, 3].astype(np.float32), heading_rad(near.pose))
        first, second = (cv2.resize(grey, near.camera.size, interpolation=cv2.INTER_AREA) for grey in kept.greys)
        usable = usable_pixels(mask, near.camera)
        return tracked((first, second), surface.xyz.T, near.fitted_camera, near.pose, kept.step, usable)

    def _miss_px(self, hypothesis: Hypotheses) -> np.ndarray:
        camera, pose = hypothesis.fitted_camera, hypothesis.pose
        centre, normal = self.points.in_camera(hypothesis)[:, 0], pose[:3, :3] @ self.normal
        with np.errstate(all="ignore"):
            first = transformed(inverted(pose), on_planes(camera.rays(*self.first_px).T, centre, normal))
            second = np.einsum("ijn,jn->in", self.step[:, :3], first) + self.step[:, 3]
            u, v, seen = camera.project(np, *transformed(pose, second))
            return np.where(seen, np.where(self.coordinate, v, u) - self.second_px, np.nan)
