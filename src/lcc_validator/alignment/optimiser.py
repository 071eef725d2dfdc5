"""Newton's method with a trust region, from several hypotheses at once. Lengths are the samples' shift in pixels."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.objective import LinearisedScore, Objective
from lcc_validator.compute.forks import in_parallel
from lcc_validator.geometry.pose import pose_error


class Effort(NamedTuple):
    """When to stop: after so many rounds, or once a step is shorter than this."""

    rounds: int
    settled_px: float


GLANCING = Effort(4, 0.2)  # Enough to rank many starts.
BRIEF = Effort(4, 0.1)  # For peaks that were reached on other samples already.
ROUGH = Effort(6, 0.1)  # Enough for the next finer level to start from.
CLOSE = Effort(8, 0.03)  # Enough to compare two models.
EXACT = Effort(12, 0.003)  # To the very top, so that the start leaves no trace.

_FIRST_REACH_PX, _MOST_REACH_PX = 1.0, 1.5  # A peak of a map is about this wide.
_GROWTH, _SHRINKAGE = 2, 3  # Of the reach, after a step that helped and one that did not.
_LEAST_BEND = 0.7  # Of the slope over the reach. Where the score is flatter than this, the reach sets the step.
_SAME_PEAK = np.repeat([0.1, 0.02], 3)  # Degrees and metres: about a pixel of the finest map.
_BATCH_SAMPLES = 30_000  # Hypotheses times samples whose arrays still fit the cache.
_FEWEST_SHARED = 4  # Batches. Fewer are done sooner than forks are started.


def optimise(objective: Objective, level: int, starts: Hypotheses, effort: Effort) -> Hypotheses:
    """The peak above each start, in the same order."""
    together = max(_BATCH_SAMPLES // max(len(objective), 1), 1)
    batches = [starts[first : first + together] for first in range(0, len(starts), together)]
    each = in_parallel if len(batches) >= _FEWEST_SHARED else map
    peaks = each(lambda batch: _newton(LinearisedScore(objective, level, batch), effort), batches)
    return Hypotheses.joined(list(peaks))


def _newton(linearised: LinearisedScore, effort: Effort) -> Hypotheses:
    whiten = np.linalg.inv(np.linalg.cholesky(linearised.metric()))
    steps, reach_px = np.zeros(whiten.shape[:2]), np.full(len(whiten), _FIRST_REACH_PX)
    score, gradient, curvature = linearised.expansion(steps)
    for rounds_left in reversed(range(effort.rounds)):
        stride, length_px = _step(gradient, curvature, whiten, reach_px)
        if length_px.max() < effort.settled_px:
            break
        tried = linearised.expansion(steps + stride) if rounds_left else (linearised.score(steps + stride),)
        better = tried[0] > score
        steps[better] += stride[better]
        for so_far, now in zip((score, gradient, curvature), tried):
            so_far[better] = now[better]
        reach_px = np.where(better, np.minimum(_GROWTH * reach_px, _MOST_REACH_PX), length_px / _SHRINKAGE)
    return replace(linearised.objective.model.moved(linearised.around, steps), score=score)


def _step(
    gradient: np.ndarray, curvature: np.ndarray, whiten: np.ndarray, reach_px: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A step that leads uphill even on a saddle and stays about within the reach, and its length."""
    bends, axes = np.linalg.eigh(whiten @ curvature @ whiten.transpose(0, 2, 1))
    basis = axes.transpose(0, 2, 1) @ whiten
    slopes = (basis @ gradient[:, :, None])[:, :, 0]
    least_bend = _LEAST_BEND * np.linalg.norm(slopes, axis=1, keepdims=True) / np.maximum(reach_px[:, None], 1e-9)
    along = slopes / np.maximum(np.hypot(np.maximum(bends, 0), least_bend), 1e-12)
    return (along[:, None] @ basis)[:, 0], np.linalg.norm(along, axis=1)


def distinct(peaks: Hypotheses, level: int = 0) -> Hypotheses:
    """Best first, without those that have reached the same peak as a better one."""
    peaks, kept = peaks.best_first(), [0]
    for index, pose in enumerate(peaks.poses):
        if all((np.abs(pose_error(pose, peaks.poses[other])) > 2**level * _SAME_PEAK).any() for other in kept):
            kept.append(index)
    return peaks[kept]
