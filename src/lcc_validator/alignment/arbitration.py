"""Choosing among peaks that the edges cannot tell apart, with a term that is blunter but has one peak only."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.alignment.estimate import BEATEN, BEYOND_CHANCE, Estimate
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.model import MOTION, Hypotheses, Model
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.optimiser import CLOSE, EXACT, distinct, optimise
from lcc_validator.geometry.pose import angle_and_distance, inverted, pose_error, rigid
from lcc_validator.limits import Range

_BLUNT = Range(0.6, 0.12)  # On real drives the term reads within half of this of what 64 beams do.
_SETTLED = Range(0.25, 0.05)  # A round that moves the pose less is the last.
_MOST_ROUNDS = 4  # Of finding the term's samples under a pose, and the pose from them.
_FROM_AFAR = (3, 2, 1, 0)  # The levels through which that pose is fitted.
_SAMPLES = 20_000  # To climb to the edges' peak from there.
_ALONG_TRAVEL_M = (-0.3, 0.0, 0.3)  # The term cannot tell these starts apart.


def arbitrated(found: Estimate, start: Hypotheses) -> Estimate:
    """The estimate without the peaks that such a term rules out, if it has rivals and there are samples for one."""
    frames = found.objective.frames
    poses = (pose for pose, rival in zip(found.peaks.poses[1:], found.rivals) if rival.deficit < BEATEN)
    contested = not found.stands_out or not all(_agree(pose, found.best.pose, frames, _BLUNT) for pose in poses)
    # Frames that do not belong together may still move alike, so only the edges can show that there is a true peak.
    if not contested or found.significance < BEYOND_CHANCE:
        return found
    own = _own_peak(frames, found.best.without(MOTION), start)
    own = _own_peak(frames, start.without(MOTION), start) if own is None else own
    if own is None:
        return found

    # The term hardly sees a shift along the travel, so that is taken from the start.
    travel = _travel(frames)
    ahead_m = (inverted(own.pose)[:3, 3] - inverted(start.pose)[:3, 3]) @ travel
    poses_along = [own.pose @ rigid(np.eye(3), travel * (ahead_m + shift_m)) for shift_m in _ALONG_TRAVEL_M]
    few, near = found.objective.thinned(_SAMPLES), found.best.with_poses(np.array(poses_along))
    near = optimise(few, 0, optimise(few, 1, near, CLOSE), CLOSE)
    peaks = distinct(Hypotheses.joined([near, optimise(few, 0, found.peaks, CLOSE)]))
    left = [index for index, pose in enumerate(peaks.poses) if _agree(pose, own.pose, frames, _BLUNT)]
    if not left:
        return found
    peaks = Hypotheses.joined([optimise(found.objective, 0, peaks[left[:1]], EXACT), peaks[left[1:]]])
    return replace(Estimate.tested(found.objective, peaks), at_rest=found.at_rest)


def _own_peak(frames: FeatureSet, fit: Hypotheses, start: Hypotheses) -> Hypotheses | None:
    """Where the arbitrating terms come to rest by themselves; None if they have no samples, or do not."""
    for _ in range(_MOST_ROUNDS):
        prepared = (kind.prepare(frames, fit) for kind in frames.kinds if kind.arbitrates)
        terms, before = tuple(term for term in prepared if term is not None), fit.pose
        if not terms:
            return None
        for level in _FROM_AFAR:
            fit = optimise(Objective(terms, Model()).held_near(start.pose), level, fit, EXACT)
        if _agree(fit.pose, before, frames, _SETTLED):
            return fit
    return None


def _agree(one: np.ndarray, other: np.ndarray, frames: FeatureSet, within: Range) -> bool:
    """Whether two extrinsics are alike, apart from a shift along the travel."""
    apart_m, travel = inverted(one)[:3, 3] - inverted(other)[:3, 3], _travel(frames)
    across_m = np.linalg.norm(apart_m - travel * (apart_m @ travel))
    return bool(angle_and_distance(pose_error(one, other))[0] <= within.deg and across_m <= within.m)


def _travel(frames: FeatureSet) -> np.ndarray:
    """The unit vector along which the LiDAR mostly went; zero if it stood."""
    velocity = frames.measured_twists[:3].mean(1)
    return velocity / max(float(np.linalg.norm(velocity)), 1e-9)
