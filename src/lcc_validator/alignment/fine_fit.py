"""The last step of a refinement: a Huber point-to-line fit at the images' full resolution.

The search reads each edge from a map that is blurred alike in all directions. But a beam pins an edge only between two
samples, so how well it does depends on which way the edge runs, and here each match is weighed by just that.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lcc_validator.alignment.cloud_edges import LINE, OUTLINE, SHADE, Edges
from lcc_validator.alignment.image_edges import FULL_SCALE
from lcc_validator.alignment.model import Hypotheses, Model
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.geometry.least_squares import Residuals, gauss_newton
from lcc_validator.geometry.pose import T_BODY_OPTICAL, lengths, perturbed

_MAX_EDGES, _FEWEST_MATCHES = 40_000, 200  # More add time and no accuracy; fewer do not beat the search.

# Standard deviations of an edge's place.
_IMAGE_PX, _RANGE_M = 0.15, 0.02  # Of a crest in the image, and of a LiDAR's range.
_AIMS_RAD = np.radians([0.01, 0.02, 0.035, 0.06, 0.1])  # Of the beam's aim. The data choose one.
# By kind of edge, in gaps. A line's place is inferred from points some way off, and its neighbours' errors agree.
_SPREAD_GAPS = np.array([1.0, 0.7, 6.0]) / math.sqrt(12)

# Which way an edge of the cloud runs, from the line through the edges next to it.
_NEIGHBOURS, _FEWEST = 7, 3  # Few enough to stay on one straight piece; two always lie on a line.
# In typical gaps between points: how far a neighbour may be, and how far off one counts that faces the other way, as
# the far side of a pole does. A step in range counts this share of an equal step across the line of sight.
_REACH, _FACING, _DEPTH_SHARE = 25.0, 2.5, 0.15
_MOST_WIDTH_PER_LENGTH = 0.4  # A staircase of points along a slanted line is narrower.

# Matching.
_CLUTTER_PX = 10.0  # How far apart edges of one direction lie by chance.
_GATE, _HUBER = 2.5, 1.3  # In standard deviations: how far off a match may be, and where Huber's loss turns linear.
_ALONG_STDS = 10  # How far along the image's edge a match may lie.
_LEAST_COSINE, _LEAST_COSINE_OFF_LINES = 0.8, 0.5  # Between the normals. Off a line, the cloud's is only a guess.
# The gate starts wider by the search's own error, and narrows. In half as many steps, x keeps 1 cm of its start.
_SLACKS_RAD = math.radians(0.1) * 0.85 ** np.arange(30)

# The fit.
_GROWTH_RAD, _GROWING = math.radians(0.05), (OUTLINE, SHADE)  # Wide beams and bright paint make things grow: its prior.
_MATCH_WORTH = 0.1  # About ten matches along one line tell as much as one by itself would.
_FINE_GAPS = 0.2  # The quantile of the gaps from which on a level edge's points err together.
_OVERSHOOT = 1.3  # Matches that lie near by chance hold the fit back, so each step goes a little further.
_HELD = 1e12  # The weight of an axis that is to stay: a millionth of a degree or metre.


class _Matches(NamedTuple):
    normal: np.ndarray
    residual_px: np.ndarray
    weight: np.ndarray


def fine_fit(term: EdgeTerm, model: Model, start: Hypotheses, held: np.ndarray) -> np.ndarray | None:
    """The best extrinsic near one hypothesis, with the `held` axes left as they are.

    None where the features have no edge pixels, or too few of these match.
    """
    if any(frame.edge_pixels is None for frame in term.points.frames):
        return None
    edges = _Projected(term.sharpest().thinned(_MAX_EDGES), model, start)
    from_prior = np.append(model.from_prior(start)[0], np.zeros(len(_GROWING)))
    prior_weight = np.append(held * _HELD, np.ones(len(from_prior) - 6))
    matched = []

    def residuals(step: np.ndarray, slack_rad: float) -> Residuals:
        normal, residual_px, weight = edges.matches(step, slack_rad)
        matched.append(np.count_nonzero(weight))
        jacobian = np.hstack([(edges.jacobian * normal[:, None]).sum(0), np.eye(len(step))])
        return Residuals(np.append(residual_px, from_prior + step), jacobian, np.append(weight, prior_weight))

    step = gauss_newton(residuals, 0 * from_prior, _SLACKS_RAD, after=lambda step, change: step + _OVERSHOOT * change)
    return perturbed(start.pose, step[:6]) if min(matched) >= _FEWEST_MATCHES else None


class _Projected:
    """The cloud's edges in the full images, each pixel taken as linear in the step. Vectors are (2, N)."""

    def __init__(self, term: EdgeTerm, model: Model, start: Hypotheses) -> None:
        frames = term.points.frames
        self._images = [frame.edge_pixels for frame in frames if frame.edge_pixels]
        bounds = np.searchsorted(term.points.frame, np.arange(len(frames) + 1))
        self._frames = list(map(slice, bounds, bounds[1:]))
        edges = Edges.joined([frame.edges for frame in frames]).select(term.edge)
        scale = np.divide(self._images[0].size, frames.camera.size)[:, None]  # type: ignore[arg-type]
        u, v, du, dv = term.pixels_and_jacobians(model, start)
        self._uv, jacobian = (np.concatenate([u, v]) + 0.5) * scale - 0.5, np.concatenate([du, dv]) * scale[..., None]

        def in_image(shift_m: np.ndarray) -> np.ndarray:
            return (jacobian[:, 3:6] * ((T_BODY_OPTICAL @ start.pose)[:3, :3] @ shift_m)).sum(1)

        range_m = lengths(edges.xyz)
        per_rad = in_image(edges.crossing * (range_m / np.maximum(lengths(edges.crossing), 1e-9)))
        self._px_per_rad, self._signed = np.hypot(*per_rad), edges.kind == SHADE
        self._normal, self._on_line = _normals(in_image(self._directions(term)), per_rad)
        self._spreads = per_rad * edges.gap_rad * _SPREAD_GAPS[edges.kind], in_image(edges.xyz / range_m * _RANGE_M)
        scatter_rad = term.points.scatter_m() / range_m
        self._variance = _IMAGE_PX**2 + (scatter_rad * self._px_per_rad) ** 2
        crowding = np.maximum(edges.gap_rad / np.quantile(edges.gap_rad, _FINE_GAPS), 1)
        self._worth = _MATCH_WORTH * FULL_SCALE * np.abs(term.weight) / crowding
        growth = [self._normal * (edges.kind == kind) * _GROWTH_RAD * self._px_per_rad for kind in _GROWING]
        self.jacobian = np.concatenate([jacobian, np.stack(growth, 1)], 1)
        """(2, P, N): by the six axes, the other unknowns, and the growths."""

    def matches(self, step: np.ndarray, slack_rad: float) -> _Matches:
        """For each edge the nearest line in the image that runs its way. The weight is zero where there is none."""
        uv, along_column = self._uv + step @ self.jacobian, np.abs(self._normal[1]) > np.abs(self._normal[0])
        found = [image.near(uv[:, at], along_column[at]) for image, at in zip(self._images, self._frames)]
        pixel, gradient = (np.concatenate(parts, -1) for parts in zip(*found))
        normal, offset = gradient / np.hypot(*gradient), uv[:, None] - pixel
        cosine, residual_px = _dot(normal, self._normal), (normal * offset).sum(0)
        variance = self._variance + sum(_dot(normal, spread) ** 2 for spread in self._spreads)
        widest = variance + (_AIMS_RAD[-1] * self._px_per_rad) ** 2
        least = np.where(self._on_line, _LEAST_COSINE, _LEAST_COSINE_OFF_LINES)
        alike = np.where(self._signed, cosine, np.abs(cosine)) > least
        alike &= (offset**2).sum(0) < _ALONG_STDS**2 * widest
        squared = np.where(alike, residual_px**2, np.inf)
        best = (squared / widest).argmin(0), np.arange(len(least))
        variance = self._likeliest_variance(squared[best], variance[best]) + (slack_rad * self._px_per_rad) ** 2
        misses = np.sqrt(squared[best] / variance)
        huber = (misses < _GATE) * _HUBER / np.maximum(misses, _HUBER)
        return _Matches(normal[:, best[0], best[1]], residual_px[best], self._worth * huber / variance)

    def _likeliest_variance(self, squared_px: np.ndarray, least: np.ndarray) -> np.ndarray:
        """With the error of aim that best explains the residuals as a mix of true matches and chance ones."""
        variances = least + (_AIMS_RAD[:, None] * self._px_per_rad) ** 2
        odds = _CLUTTER_PX * np.exp(-0.5 * squared_px / variances) / np.sqrt(2 * math.pi * variances)
        return variances[(np.log1p(odds) @ self._worth).argmax()]

    def _directions(self, term: EdgeTerm) -> np.ndarray:
        features = term.points.frames
        firsts = np.cumsum([0] + [len(frame.edges) for frame in features])
        parts = zip(features, self._frames, firsts)
        return np.concatenate([directions(frame.edges, term.edge[at] - first) for frame, at, first in parts], 1)


def directions(edges: Edges, at: np.ndarray) -> np.ndarray:
    """Unit vectors (3, N) along some of one scan's edges, across the line of sight; zero where they form no line."""
    from scipy.spatial import cKDTree  # Its import takes a fifth as long as a whole check, which never needs it.

    if len(edges) < _NEIGHBOURS or not len(at):
        return np.zeros((3, len(at)), np.float32)
    range_m, gap_rad = lengths(edges.xyz), np.median(edges.gap_rad)
    rays = edges.xyz / range_m
    facing = edges.crossing * ((edges.kind != LINE) / np.maximum(lengths(edges.crossing), 1e-9))
    depth = np.log(range_m) * _DEPTH_SHARE
    places = np.vstack([rays / gap_rad, depth / gap_rad, _FACING * facing, _REACH * edges.kind])
    distance, neighbour = cKDTree(places.T).query(places.T[at], _NEIGHBOURS)
    close = (distance < _REACH)[..., None]
    points = rays.T[neighbour]
    offsets = (points - (points * close).sum(1, keepdims=True) / close.sum(1, keepdims=True)) * close
    spreads, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    straight = (close.sum((1, 2)) >= _FEWEST) & (spreads[:, 1] < _MOST_WIDTH_PER_LENGTH**2 * spreads[:, 2])
    return (axes[:, :, 2].T * straight).astype(np.float32)


def _normals(along: np.ndarray, crossing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors over each edge, square to its line where it has one, and whether it has."""
    square = np.stack([-along[1], along[0]])
    side = np.sign((square * crossing).sum(0))
    normal = np.where(side, square * side, crossing)
    return normal / np.maximum(np.hypot(*normal), 1e-12), side != 0


def _dot(candidates: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return candidates[0] * vectors[0] + candidates[1] * vectors[1]
