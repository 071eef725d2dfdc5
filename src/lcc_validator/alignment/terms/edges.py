"""Edges: where the cloud has an outline, paint or a crease, the image should have a gradient."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Sequence

import numpy as np

from lcc_validator.alignment.cloud_edges import SLOPE, Edges
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.image_edges import FULL_SCALE, LEVELS
from lcc_validator.alignment.model import CLOCK, LENS, Hypotheses, Model
from lcc_validator.alignment.points import Points
from lcc_validator.alignment.pyramids import Layout
from lcc_validator.alignment.terms.base import Derivatives, Linearised, Term
from lcc_validator.compute.backend import Array, Backend
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.frames.motion import STANDING
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.pose import lengths, transformed
from lcc_validator.geometry.projection import Projector
from lcc_validator.geometry.visibility import hidden

# Which map an edge reads.
_PIXEL_PER_GAP = 0.3  # Its pixels are at least this share of the interval in which the edge lies: one std of that.
_POSITION_NOISE_M = 0.01  # Of a LiDAR's point, across the beam. It blurs near edges.
_PRIORITY_PER_LEVEL = 0.7  # Edges that read blurred maps pin the pose less, and are the first to be thinned out.

# Finite differences, so that any lens will do. Each moves a pixel far more than float32 rounds it.
_POINT_STEP, _CROSSING_STEP = 1e-3, 5e-3  # Shares of the range.
_LENS_STEP = 0.05  # Standard deviations of the prior.
_FAR_OUTSIDE_PX = np.float32(1e4)  # Where points that the lens does not see are sent; maps are zero there.

_MOST_SCORED = 1 << 20  # Pairs of pose and edge at once. Their arrays then take under 100 MB of a GPU's memory.


@dataclass(frozen=True, eq=False)
class EdgeTerm(Term):
    """The edges of all frames. A weight is negative where a signed map is to be read the other way."""

    plane: np.ndarray
    """Which of a level's four maps it reads; see `image_edges.edge_maps`. Odd ones hold level edges."""
    finest_level: np.ndarray
    edge: np.ndarray
    """Its index among the edges of all the frames."""

    searchable = True

    @classmethod
    def prepare(cls, frames: FeatureSet, near: Hypotheses) -> EdgeTerm:
        edges = Edges.joined([frame.edges for frame in frames])
        points = Points.of(frames, [(frame.edges.xyz, frame.edge_time_s) for frame in frames], near)
        du, dv = _crossing_in_image(replace(edges, xyz=points.at_exposure(near[:1])[0]), near)
        vertical, signed = np.abs(dv) > np.abs(du), edges.signed
        sign = np.where(signed & (np.where(vertical, dv, du) < 0), -1, 1)
        # A view counts once, however long the rig stood before it.
        weight = (edges.weight * sign / frames.repeats[points.frame] / FULL_SCALE).astype(np.float32)
        noise_rad = np.hypot(_POSITION_NOISE_M, points.scatter_m()) / lengths(points.xyz)
        pixel_px = np.maximum(np.hypot(edges.gap_rad * _PIXEL_PER_GAP, noise_rad) * frames.camera.fx, 1)
        finest_level = np.minimum(np.round(np.log2(pixel_px)), LEVELS - 1).astype(np.intp)
        return cls(points, weight, 2 * signed + vertical, finest_level, np.arange(len(edges)))

    @property
    def priority(self) -> np.ndarray:
        return np.abs(self.weight) * _PRIORITY_PER_LEVEL**self.finest_level

    @property
    def kind(self) -> np.ndarray:
        """Paint against outlines."""
        return self.plane > 1

    def sharpest(self) -> EdgeTerm:
        return self.select(np.concatenate([frame.edges.kind for frame in self.points.frames])[self.edge] != SLOPE)

    def linearised(self, model: Model, around: Hypotheses, level: int) -> Linearised:
        return _MapReader(self, level, *self.pixels_and_jacobians(model, around))

    def scores(self, hypothesis: Hypotheses) -> np.ndarray:
        u, v, _ = _projected(hypothesis, self.points.in_camera(hypothesis))
        no_jacobian = np.zeros((1, 0, len(self)), np.float32)
        return _MapReader(self, 0, u, v, no_jacobian, no_jacobian).scores(np.zeros((1, 0)))[0]

    def score_poses(self, hypothesis: Hypotheses, poses: np.ndarray, level: int, backend: Backend) -> np.ndarray:
        """From the nearest pixel of each edge's map, on either back end."""
        xp, camera = backend.xp, hypothesis.fitted_camera
        maps, first = self.points.frames.pyramids.from_level(level)
        points = np.vstack([self.points.at_exposure(hypothesis[:1])[0], np.ones(len(self), np.float32)])
        rows = np.ascontiguousarray(poses[:, :3].transpose(1, 0, 2), np.float32)
        start, width, *more = self.layout(level)
        whole = np.int32 if len(maps) < 2**31 else np.int64
        values, nearest = backend.resident(maps), backend.fuse(_nearest_pixel)
        points, rows, weight, *layout = backend.upload(
            points, rows, self.weight, (start - first).astype(whole), width.astype(whole), *more, 0 * self.weight
        )

        def score_batch(batch: slice) -> Array:
            at = nearest(*camera.project(xp, *(xp.matmul(rows[axis, batch], points) for axis in range(3))), *layout)
            return xp.matmul(values.take(at).astype(np.float32), weight)

        step = max(min(backend.block_size, _MOST_SCORED) // max(len(self), 1), 1)
        with np.errstate(invalid="ignore"):
            batches = [score_batch(slice(first, first + step)) for first in range(0, len(poses), step)]
        return backend.download(xp.concatenate(batches))[0]

    def unoccluded(self, hypothesis: Hypotheses) -> np.ndarray:
        frames, camera = self.points.frames, hypothesis.fitted_camera
        projector, clear = Projector(NumpyBackend(), camera), []
        for frame, twist, lag_s in zip(frames, frames.twists, frames.lags_s(heading_rad(hypothesis.pose))):
            pose = hypothesis.pose @ (twist or STANDING).travel(lag_s - hypothesis.value(CLOCK))
            projection = projector.project(np.concatenate([frame.edges.xyz.T, frame.surface]), pose)
            covered = projection.source[hidden(projector.backend, camera, projection)]
            clear.append(np.ones(len(frame.edges), bool))
            clear[-1][covered[covered < len(frame.edges)]] = False
        return np.concatenate(clear)[self.edge]

    def layout(self, level: int) -> Layout:
        frames = self.points.frames
        return frames.pyramids.layout(frames.rows[self.points.frame], self.plane, np.maximum(self.finest_level, level))

    def pixels_and_jacobians(self, model: Model, around: Hypotheses) -> tuple[np.ndarray, ...]:
        """u and v (K, N) on the finest map, and their derivatives (K, P, N) by a step."""
        points = self.points.in_camera(around)
        u, v, seen = _projected(around, points)

        def slopes(hypotheses: Hypotheses, moved: Sequence[np.ndarray], step: np.ndarray | float) -> list[np.ndarray]:
            new_u, new_v, _ = hypotheses.project(moved)
            with np.errstate(all="ignore"):
                return [np.where(seen, (new - old) / step, 0) for new, old in ((new_u, u), (new_v, v))]

        step_m = _POINT_STEP * np.maximum(lengths(points), 0.1)
        x, y, z = points
        by_point = [
            slopes(around, moved, step_m) for moved in ((x + step_m, y, z), (x, y + step_m, z), (x, y, z + step_m))
        ]
        du, dv = self.points.jacobians(model, around, points, list(zip(*by_point)))
        for at, unknown in enumerate(model.unknowns, 6):
            if any(unknown.name == of_lens.name for of_lens in LENS):
                other_lens = around.with_value(unknown, around.column(unknown) + _LENS_STEP * unknown.prior_std)
                du[:, at], dv[:, at] = slopes(other_lens, (x, y, z), _LENS_STEP)
        return u, v, du, dv


class _MapReader(Linearised):
    """Reads each edge's map through a quadratic B-spline. Linear interpolation would pull peaks to whole pixels."""

    def __init__(self, term: EdgeTerm, level: int, *pixels_and_jacobians: np.ndarray) -> None:
        self._maps, self._signed_weight = term.points.frames.pyramids.values, term.weight
        start, self._width, scale, self._last_u, self._last_v = term.layout(level)
        self._before_start, self._first = start - 1, np.ones_like(scale)  # NumPy compares with a scalar more slowly.
        self._u, self._v, du, dv = (values * scale for values in pixels_and_jacobians)
        inside = (self._u > 0) & (self._u < self._last_u) & (self._v > 0) & (self._v < self._last_v)
        self.jacobians, self.weight = (du, dv), np.abs(term.weight) * inside

    def scores(self, steps: np.ndarray) -> np.ndarray:
        rows, offset_u, offset_v = self._patches(steps)
        return _spline([_spline(row, offset_u)[0] for row in rows], offset_v)[0] * self._signed_weight

    def derivatives(self, steps: np.ndarray) -> Derivatives:
        rows, offset_u, offset_v = self._patches(steps)
        values, slopes, bends = zip(*(_spline(row, offset_u) for row in rows))
        value, by_v, by_vv = _spline(values, offset_v)
        by_u, by_uv, _ = _spline(slopes, offset_v)
        by_uu, weight = _spline(bends, offset_v)[0], self._signed_weight
        second = (by_uu * weight, by_uv * weight), (by_vv * weight,)
        return Derivatives(value * weight, (by_u * weight, by_v * weight), second)

    def _patches(self, steps: np.ndarray) -> tuple[list[list[np.ndarray]], np.ndarray, np.ndarray]:
        """The three by three pixels around each edge, and its offset from the middle one."""
        step, (du, dv) = steps.astype(np.float32)[:, None], self.jacobians
        u = np.minimum(np.maximum(self._u + (step @ du)[:, 0], self._first), self._last_u)
        v = np.minimum(np.maximum(self._v + (step @ dv)[:, 0], self._first), self._last_v)
        column, row = np.rint(u), np.rint(v)
        middle = row.astype(np.intp) * self._width + column.astype(np.intp) + self._before_start
        lines = middle - self._width, middle, middle + self._width
        rows = [[self._maps[shift:].take(line).astype(np.float32) for shift in range(3)] for line in lines]
        return rows, u - column, v - row


def _nearest_pixel(xp: Any, u: Array, v: Array, seen: Array, *layout: Array) -> Array:
    """Its index among the maps. What the lens does not see gets the first, which lies in a margin and so is zero."""
    start, width, scale, last_u, last_v, zero = layout
    column, row = (
        xp.minimum(xp.maximum(pixel * scale + 0.5, zero), last).astype(np.int32)
        for pixel, last in ((u, last_u), (v, last_v))
    )
    return (row * width + column + start) * seen


def _spline(three: Sequence[np.ndarray], offset: np.ndarray) -> tuple[np.ndarray, ...]:
    """Value, slope and bend."""
    before, middle, after = three
    slope, bend = (after - before) * 0.5, before + after - middle - middle
    gained = bend * offset
    return middle + bend * 0.125 + (slope + gained * 0.5) * offset, slope + gained, bend


def _projected(hypotheses: Hypotheses, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    u, v, seen = hypotheses.project(points)
    with np.errstate(all="ignore"):
        seen = seen & (np.abs(u) + np.abs(v) < _FAR_OUTSIDE_PX)
    return np.where(seen, u, -_FAR_OUTSIDE_PX), np.where(seen, v, -_FAR_OUTSIDE_PX), seen


def _crossing_in_image(edges: Edges, near: Hypotheses) -> tuple[np.ndarray, np.ndarray]:
    step = edges.crossing * (_CROSSING_STEP * lengths(edges.xyz) / np.maximum(lengths(edges.crossing), 1e-9))
    u, v, _ = near.fitted_camera.project(np, *transformed(near.pose, edges.xyz))
    beyond_u, beyond_v, _ = near.fitted_camera.project(np, *transformed(near.pose, edges.xyz + step))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(beyond_u - u), np.nan_to_num(beyond_v - v)
