"""Finding the extrinsic that the edges favour, and its rivals."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.climb import Guesses, Landscape, climb, edge_scores
from lcc_validator.alignment.evidence import Evidence, pool, visible_edges
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.nuisances import zoom_drift
from lcc_validator.alignment.score import score_poses
from lcc_validator.compute.backend import Backend
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.geometry.pose import disturbed, pose_error

MIN_EDGES = 50
# Ten degrees, and the turn that 30 cm looks like at 8 m.
_GRID_REACH_DEG = 12.5
_GRID_STEP_PX = 1.7
_GRID_STEP_DEG = (1.0, 2.0)
_GRID_EDGES = 4_000
# For each level, from coarse to fine: how many guesses are climbed, and on how many edges.
_FUNNEL = ((3, 32, 4_000), (2, 20, 6_000), (1, 8, 10_000))
_RESTART_M = (0.15, 0.35)
_FINALISTS, _FINALIST_EDGES = 4, 20_000
_FINAL_EDGES = 100_000
_FOCAL_UNIT, _CLEAR_FOCAL_ERROR, _CLEAR_GAIN = 0.01, 0.007, 3.0
_SAME_PEAK = np.array([0.1] * 3 + [0.02] * 3)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The peaks of the score, best first, and the edges in view at the best."""

    evidence: Evidence
    peaks: Guesses
    at_rest: bool = True
    """False where searches that started from one another's results kept moving on."""

    @property
    def T_camera_lidar(self) -> np.ndarray:
        return self.peaks.poses[0]

    @property
    def focal_error(self) -> float:
        """By what share the images' focal length exceeds the calibration's; zero unless they clearly differ."""
        fitted = dict(zip(self.evidence.nuisances.names, self.peaks.nuisance[0].tolist()))
        return _FOCAL_UNIT * fitted.get("focal_length", 0.0)


def estimate(
    features: Sequence[Features], start: np.ndarray, *, wide: bool = True, backend: Backend | None = None
) -> Estimate | None:
    """Estimate T_camera_lidar; None where there are hardly any edges in view.

    A wide search covers 10 degrees and 30 cm around the start. Otherwise the start is taken to be an earlier estimate,
    which is followed by up to a degree or so, at a fraction of the cost.
    """
    evidence = pool(features, start)
    if len(evidence) < MIN_EDGES:
        return None
    guesses = Guesses.at(start[None], evidence)
    near_start = climb(evidence.sample(_FUNNEL[-1][2]), 1, guesses, tether=start)
    guesses = _grid_peaks(backend or NumpyBackend(), evidence, start) if wide else guesses
    for level, count, edges in _FUNNEL:
        guesses = _distinct(climb(evidence.sample(edges), level, guesses[:count], 6, 0.1, start), 2**level)
    guesses = _distinct(Guesses.joined([guesses, near_start]))

    best = guesses.poses[0]
    evidence = pool(features, best, evidence.atlas) if wide else evidence
    evidence = evidence.select(visible_edges(features, best) & evidence.pixels(best, 0.05 * evidence.camera.fx)[2])
    if len(evidence) < MIN_EDGES:
        return None
    starts = [guesses[:5], near_start, *([_restarts(evidence, guesses[:1], start)] if wide else [])]
    return _finish(evidence.sample(_FINAL_EDGES), Guesses.joined(starts), start)


def _grid_peaks(backend: Backend, evidence: Evidence, start: np.ndarray) -> Guesses:
    """The local maxima of the coarsest score over rotations, best first."""
    step_deg = np.clip(math.degrees(_GRID_STEP_PX * 2 ** (LEVELS - 1) / evidence.camera.fx), *_GRID_STEP_DEG)
    # Roll moves the pixels of all but a fisheye's rim less than pitch and yaw do.
    steps_deg = 1.5 * step_deg, step_deg, step_deg
    ticks = [step * np.arange(-(_GRID_REACH_DEG // step), _GRID_REACH_DEG // step + 1) for step in steps_deg]
    inside = np.linalg.norm(np.meshgrid(*ticks, indexing="ij"), axis=0) <= _GRID_REACH_DEG
    poses = start
    for axis, angles, at in zip(np.eye(6), ticks, np.nonzero(inside)):
        poses = np.array([disturbed(np.eye(4), angle * axis) for angle in angles])[at] @ poses
    scores = np.full(inside.shape, -np.inf)
    scores[inside] = score_poses(backend, evidence.sample(_GRID_EDGES), LEVELS - 1, poses)
    padded = np.pad(scores, 1, constant_values=-np.inf)
    around = [np.roll(padded, shift, axis)[1:-1, 1:-1, 1:-1] for axis in range(3) for shift in (-1, 1)]
    peaks = np.flatnonzero((scores >= np.max(around, axis=0))[inside])
    return Guesses.at(poses[peaks[np.argsort(-scores[inside][peaks], kind="stable")]], evidence)


def _restarts(evidence: Evidence, best: Guesses, start: np.ndarray) -> Guesses:
    """The best few peaks reached from shifted positions, each with the turn that hides its shift best."""
    metric = Landscape(evidence.sample(_GRID_EDGES), 0, best).metric[0]
    shifts = np.array([sign * size * axis for sign, size, axis in itertools.product((1, -1), _RESTART_M, np.eye(3))])
    turns = -np.linalg.solve(metric[:3, :3], metric[:3, 3:6] @ shifts.T).T
    guesses = best[[0] * len(shifts)].moved(np.hstack([turns, shifts, np.zeros((len(shifts), len(metric) - 6))]))
    return _distinct(climb(evidence.sample(_FUNNEL[1][2]), 1, guesses, 8, 0.1, start), 2)[:_FINALISTS]


def _finish(evidence: Evidence, starts: Guesses, tether: np.ndarray) -> Estimate:
    guesses = _distinct(climb(evidence.sample(_FINALIST_EDGES), 1, _distinct(starts), 4, 0.1, tether))
    scale = evidence.nuisances.narrowing(guesses.nuisance[0], guesses.poses[0])
    if scale.min(initial=1) < 1:
        evidence = replace(evidence, drift=evidence.drift * scale[:, None, None])
        guesses = _distinct(climb(evidence.sample(_FINALIST_EDGES), 1, guesses, 4, 0.1, tether))
    guesses = _distinct(climb(evidence.sample(_FINALIST_EDGES), 0, guesses, 6, 0.1, tether))
    return _with_focal_length(Estimate(evidence, Guesses.joined([_summit(evidence, guesses[:1]), guesses[1:]])))


def _summit(evidence: Evidence, guess: Guesses) -> Guesses:
    """The last climb is free of the tether and goes on to the very top, so that the start leaves no trace."""
    return climb(evidence, 0, climb(evidence, 0, guess, 12, 0.02), 12, 0.003)


def _with_focal_length(found: Estimate) -> Estimate:
    """Free the focal length where the data clearly ask for it: otherwise the pose would absorb its error.

    It is not always free, because a good calibration knows it better than a few scans do.
    """
    drift = _FOCAL_UNIT * zoom_drift(found.evidence.camera, found.T_camera_lidar, found.evidence.xyz)
    freed = found.evidence.with_nuisance("focal_length", drift)
    peaks = replace(found.peaks, nuisance=np.pad(found.peaks.nuisance, ((0, 0), (0, 1))))
    best, few = peaks[:1], freed.sample(_FUNNEL[-1][2])
    for level in (2, 1, 0):
        best = climb(few, level, best)
    if abs(best.nuisance[0, -1]) * _FOCAL_UNIT < _CLEAR_FOCAL_ERROR:
        return found
    best = _summit(freed, best)
    gain = divide(freed, best.poses[0]).significance(edge_scores(freed, best) - edge_scores(freed, peaks[:1]))
    if abs(best.nuisance[0, -1]) * _FOCAL_UNIT < _CLEAR_FOCAL_ERROR or gain < _CLEAR_GAIN:
        return found
    return Estimate(freed, Guesses.joined([best, climb(few, 0, peaks[1:]) if len(peaks) > 1 else peaks[1:]]))


def _distinct(guesses: Guesses, coarseness: float = 1.0) -> Guesses:
    """Best first, without those that have reached the same peak as a better one."""
    guesses, kept = guesses.best_first(), [0]
    for index, pose in enumerate(guesses.poses):
        if all((np.abs(pose_error(pose, guesses.poses[other])) > coarseness * _SAME_PEAK).any() for other in kept):
            kept.append(index)
    return guesses[kept]
