"""Climbing to the nearest peak of the score by Newton's method, from several starts at once."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lcc_validator.alignment.evidence import Evidence
from lcc_validator.alignment.neighbours import lengths
from lcc_validator.compute.threads import in_threads
from lcc_validator.geometry.pose import T_BODY_OPTICAL, disturbed, pose_error

# What one unit of score is worth in log likelihood, roughly. The uncertainty holds whatever the value.
PRIOR_WEIGHT = 2.0
_TETHER_M = 0.4
_DAMPING = np.array([1e-3] * 3 + [3.0] * 3)
_FAR_OUTSIDE_PX = np.float32(-1e4)


@dataclass(frozen=True, eq=False)
class Guesses:
    """K extrinsics (K, 4, 4), each with its nuisances (K, M) and its score."""

    poses: np.ndarray
    nuisance: np.ndarray
    score: np.ndarray

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, which: slice | np.ndarray | list[int]) -> Guesses:
        return Guesses(self.poses[which], self.nuisance[which], self.score[which])

    @staticmethod
    def at(poses: np.ndarray, evidence: Evidence) -> Guesses:
        return Guesses(poses, np.zeros((len(poses), len(evidence.drift))), np.zeros(len(poses)))

    @staticmethod
    def joined(parts: list[Guesses]) -> Guesses:
        return Guesses(*(np.concatenate(columns) for columns in zip(*((g.poses, g.nuisance, g.score) for g in parts))))

    def moved(self, steps: np.ndarray, score: np.ndarray | None = None) -> Guesses:
        """After steps (K, 6 + M): along `geometry.pose.AXES`, then in the nuisances."""
        poses = np.array([disturbed(pose, step[:6]) for pose, step in zip(self.poses, steps)])
        return Guesses(poses, self.nuisance + steps[:, 6:], self.score if score is None else score)

    def best_first(self) -> Guesses:
        return self[np.argsort(-self.score, kind="stable")]


class Landscape:
    """The score around some guesses, with each edge's pixel taken as linear in the step."""

    def __init__(self, evidence: Evidence, level: int, around: Guesses, tether: np.ndarray | None = None) -> None:
        self.evidence, self.around = evidence, around
        strayed = np.zeros((len(around), 6)) if tether is None else [pose_error(pose, tether) for pose in around.poses]
        self._from_prior = np.hstack([strayed, around.nuisance])
        self._start, self._width, scale, self._last_u, self._last_v = evidence.pages(level)
        u, v, du, dv = linearised(evidence, around)
        self._u, self._v, self.du, self.dv = u * scale, v * scale, du * scale, dv * scale
        self.prior = PRIOR_WEIGHT * np.diag(
            [0.0] * 3 + [0.0 if tether is None else _TETHER_M**-2] * 3 + [1.0] * len(evidence.drift)
        )
        inside = (self._u > 0) & (self._u < self._last_u) & (self._v > 0) & (self._v < self._last_v)
        share = np.abs(evidence.weight) * inside
        share = (share / np.maximum(share.sum(1, keepdims=True), 1e-12))[:, None]
        self.metric = (_outer(self.du * share, self.du) + _outer(self.dv * share, self.dv)).astype(float)
        """(K, P, P): a step's mean squared shift in pixels of the maps."""
        self.metric += np.diag(np.append(_DAMPING, [0.05] * len(evidence.drift)))

    def edge_scores(self, steps: np.ndarray) -> np.ndarray:
        """(K, N) after steps (K, P). Around a single guess, K may be any number."""
        rows, fu, fv = self._patches(steps)
        return _spline([_spline(row, fu)[0] for row in rows], fv)[0] * self.evidence.weight

    def edge_terms(self, steps: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each edge's score with its derivatives by u, v, uu, uv and vv."""
        rows, fu, fv = self._patches(steps)
        values, slopes, bends = zip(*(_spline(row, fu) for row in rows))
        (value, by_v, by_vv), (by_u, by_uv, _) = _spline(values, fv), _spline(slopes, fv)
        return tuple(term * self.evidence.weight for term in (value, by_u, by_v, _spline(bends, fv)[0], by_uv, by_vv))

    def expansion(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The score (K,), its gradient (K, P) and its downward curvature (K, P, P), prior included."""
        value, *terms = self.edge_terms(steps)
        gradient, curvature = summed(self.du, self.dv, *terms)
        unknowns = steps + self._from_prior
        pull = unknowns @ self.prior
        return value.sum(1, dtype=float) - 0.5 * (pull * unknowns).sum(1), gradient - pull, curvature + self.prior

    def _patches(self, steps: np.ndarray) -> tuple[list[list[np.ndarray]], np.ndarray, np.ndarray]:
        """The three by three pixels around each edge, and its offset from the middle one."""
        step = steps.astype(np.float32)[:, None]
        u = np.minimum(np.maximum(self._u + (step @ self.du)[:, 0], 1), self._last_u)
        v = np.minimum(np.maximum(self._v + (step @ self.dv)[:, 0], 1), self._last_v)
        column, row = np.rint(u), np.rint(v)
        corner = (row.astype(np.intp) - 1) * self._width + column.astype(np.intp) + (self._start - 1)
        values = self.evidence.atlas.values
        lines = corner, corner + self._width, corner + 2 * self._width
        return (
            [[values[shift:].take(line).astype(np.float32) for shift in range(3)] for line in lines],
            u - column,
            v - row,
        )


def edge_scores(evidence: Evidence, guess: Guesses) -> np.ndarray:
    """Each edge's score at one guess, on the finest maps."""
    return Landscape(evidence, 0, guess).edge_scores(np.zeros((1, 6 + len(evidence.drift))))[0]


def summed(du: np.ndarray, dv: np.ndarray, *terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient (K, P) and downward curvature (K, P, P) of the edges' summed scores."""
    by_u, by_v, by_uu, by_uv, by_vv = (term[:, None] for term in terms)
    half = _outer(du * (0.5 * by_uu) + dv * by_uv, du) + _outer(dv * (0.5 * by_vv), dv)
    curvature = half + half.transpose(0, 2, 1)
    return (_outer(du, by_u) + _outer(dv, by_v))[:, :, 0].astype(float), -curvature.astype(float)


def climb(
    evidence: Evidence,
    level: int,
    starts: Guesses,
    rounds: int = 8,
    settled_px: float = 0.05,
    tether: np.ndarray | None = None,
) -> Guesses:
    """The peak above each start, in the same order. They are held loosely to the position of a `tether` extrinsic."""
    together = max(30_000 // max(len(evidence), 1), 1)
    groups = [starts[first : first + together] for first in range(0, len(starts), together)]
    peaks = in_threads(lambda group: _climb(Landscape(evidence, level, group, tether), rounds, settled_px), groups)
    return Guesses.joined(list(peaks))


def _climb(landscape: Landscape, rounds: int, settled_px: float) -> Guesses:
    whiten = np.linalg.inv(np.linalg.cholesky(landscape.metric))
    steps, reach_px = np.zeros(landscape.metric.shape[:2]), np.ones(len(whiten))
    score, gradient, curvature = landscape.expansion(steps)
    for _ in range(rounds):
        stride, length_px = _newton_step(gradient, curvature, whiten, reach_px)
        if length_px.max() < settled_px:
            break
        tried = landscape.expansion(steps + stride)
        better = tried[0] > score
        steps[better] += stride[better]
        score[better], gradient[better], curvature[better] = (part[better] for part in tried)
        reach_px = np.where(better, np.minimum(2 * reach_px, 1.5), length_px / 3)
    return landscape.around.moved(steps, score)


def _newton_step(
    gradient: np.ndarray, curvature: np.ndarray, whiten: np.ndarray, reach_px: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Uphill even on a saddle, and along no principal direction further than the reach."""
    bends, axes = np.linalg.eigh(whiten @ curvature @ whiten.transpose(0, 2, 1))
    basis = axes.transpose(0, 2, 1) @ whiten
    slopes = (basis @ gradient[:, :, None])[:, :, 0]
    least = np.linalg.norm(slopes, axis=1, keepdims=True) / np.maximum(reach_px[:, None], 1e-9)
    along = slopes / np.maximum(np.hypot(np.maximum(bends, 0), 0.7 * least), 1e-12)
    return (along[:, None] @ basis)[:, 0], np.linalg.norm(along, axis=1)


def _spline(three: list[np.ndarray] | tuple[np.ndarray, ...], offset: np.ndarray) -> tuple[np.ndarray, ...]:
    """A quadratic B-spline's value, slope and bend. Linear interpolation would pull peaks to whole pixels."""
    before, middle, after = three
    slope, bend = (after - before) * 0.5, before + after - middle - middle
    gained = bend * offset
    return middle + bend * 0.125 + (slope + gained * 0.5) * offset, slope + gained, bend


def _outer(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left @ right.transpose(0, 2, 1)


def linearised(evidence: Evidence, around: Guesses) -> tuple[np.ndarray, ...]:
    """Pixels (K, N) and their derivatives (K, P, N), by finite differences so that any lens will do."""
    x, y, z = points = evidence.in_camera(around.poses, around.nuisance).transpose(1, 0, 2)
    project, nudge = evidence.camera.project, 1e-3 * np.maximum(lengths(points), 0.1)
    u, v, seen = project(np, x, y, z)
    with np.errstate(all="ignore"):
        seen = seen & (np.abs(u) + np.abs(v) < 1e4)
        nudged = project(np, x + nudge, y, z), project(np, x, y + nudge, z), project(np, x, y, z + nudge)
        by_point = [
            [np.where(seen, (moved[axis] - at) / nudge, 0) for moved in nudged] for axis, at in enumerate((u, v))
        ]
    drifts = [around.poses[:, :3, :3].astype(np.float32) @ drift for drift in evidence.drift]
    derivatives = []
    for by_x, by_y, by_z in by_point:
        turns = [math.radians(1) * term for term in (y * by_z - z * by_y, z * by_x - x * by_z, x * by_y - y * by_x)]
        along_body = [sign * triple[axis] for triple in (turns, (by_x, by_y, by_z)) for axis, sign in _BODY_AXES]
        swept = [by_x * drift[:, 0] + by_y * drift[:, 1] + by_z * drift[:, 2] for drift in drifts]
        derivatives.append(np.stack(along_body + swept, axis=1))
    return np.where(seen, u, _FAR_OUTSIDE_PX), np.where(seen, v, _FAR_OUTSIDE_PX), *derivatives


_BODY_AXES = [(int(np.abs(row).argmax()), float(row.sum())) for row in T_BODY_OPTICAL[:3, :3]]
