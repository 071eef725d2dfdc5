"""Finding the extrinsic that the terms favour, and its rivals."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from functools import lru_cache
from typing import Callable, NamedTuple, Sequence, TypeVar

import numpy as np

from lcc_validator.alignment.arbitration import arbitrated
from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.estimate import Estimate, Sensors
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.model import MOTION, SPEED_X, SPEED_Y, USUAL_LENS_FLAWS, Hypotheses
from lcc_validator.alignment.objective import LinearisedScore, Objective
from lcc_validator.alignment.optimiser import BRIEF, CLOSE, EXACT, GLANCING, ROUGH, distinct, optimise
from lcc_validator.compute.forks import in_parallel
from lcc_validator.geometry.pose import angle_and_distance, perturbed, pose_error
from lcc_validator.limits import SEARCH_RANGE

T = TypeVar("T")
R = TypeVar("R")


class _Stage(NamedTuple):
    level: int
    hypotheses: int
    samples: int


# The grid of rotations.
_GRID_REACH_DEG = SEARCH_RANGE.turn_deg_at(6.5)  # Most edges lie further away than 6.5 m.
_GRID_STEP_PX, _GRID_STEP_DEG = 1.7, (1.0, 2.0)  # Just under the width of a peak of the coarsest map, within bounds.
_ROLL_STEPS = 1.5  # Roll moves the pixels of all but a fisheye's rim less than pitch and yaw do.
_GRID_SAMPLES = 4_000  # The coarsest maps have few pixels, so more tell no more.
_POSES_PER_PART = 1_000  # For one core to score: more than a coarse match has in all.

# From coarse maps to fine, ever fewer hypotheses are optimised on ever more samples, at about the same cost each time.
_FUNNEL = _Stage(3, 32, 4_000), _Stage(2, 20, 6_000), _Stage(1, 8, 10_000)
_COARSE_FUNNEL = _Stage(3, 4, 4_000), _Stage(2, 2, 4_000), _Stage(1, 1, 4_000)
_FINALISTS, _FINALIST_SAMPLES, _FINAL_SAMPLES = 5, 20_000, 100_000
_RESTART_M = (0.15, 0.35)  # The grid tries no shifts, so the best peak is also approached from these.

MIN_SAMPLES = 50  # Fewer cannot fill the blocks of the statistics.
_VIEW_MARGIN_RAD = 0.05  # The last steps move no sample by more, so those further out cannot come into view.
_MOST_SEARCHES = 4  # Each covers the range once more, and no mount is further off than that.

# A rig whose speed is not measured. Vehicles do not slide sideways, and such a slide looks much like a shift along x.
_SIDESLIP = 0.1  # Of the prior of the speed.
_MANY_FRAMES, _CLEAR_TRAVEL_M_S = 6, 2.4  # These show that it is a vehicle, and which way it goes.
_LOOKS_ALONG_COSINE = 0.85  # The camera has to look about that way too.

COARSE_REACH_DEG = 6.0
"""How far off the start of a coarse match may be."""
_COARSE_TEST_SAMPLES = 12_000  # Enough to rank starts by significance.


def search(frames: FeatureSet, start: Hypotheses) -> Estimate | None:
    """The estimate within the search range of a start, whose lens and clock are held. None if next to nothing is seen.

    From a metre away a search can stop where only the distant edges line up, and that peak beats all the rivals that it
    saw. So it is repeated from its own result while that stands out but lies out of range.
    """
    for _ in range(_MOST_SEARCHES):
        found = search_once(frames, start, wide=True)
        found = found and arbitrated(found, start)
        if found is None or not found.stands_out:
            return found
        if SEARCH_RANGE.covers(*angle_and_distance(pose_error(found.peaks.pose, start.pose))):
            return found
        start = start.with_poses(found.best.poses)
    return found and replace(found, at_rest=False)


def search_once(frames: FeatureSet, start: Hypotheses, *, wide: bool) -> Estimate | None:
    """Unless `wide`, the start is an earlier estimate, which is followed by a degree or so at little cost."""
    start = start.without(MOTION)
    objective = Objective.for_search(frames, start)
    if len(objective) < MIN_SAMPLES:
        return None
    held = objective.held_near(start.pose)
    near_start = optimise(held.thinned(_FUNNEL[-1].samples), _FUNNEL[-1].level, start, CLOSE)
    peaks = _grid_peaks(objective, start, _GRID_REACH_DEG) if wide else start
    for stage in _FUNNEL:
        peaks = optimise(held.thinned(stage.samples), stage.level, peaks[: stage.hypotheses], ROUGH)
        peaks = distinct(peaks, stage.level)
    peaks = distinct(Hypotheses.joined([peaks, near_start]))

    best = start.with_poses(peaks.poses[:1])
    objective = Objective.for_search(frames, best) if wide else objective
    in_view = objective.pixels(best, _VIEW_MARGIN_RAD * frames.camera.fx)[2]
    objective = objective.select(in_view & objective.unoccluded(best))
    if len(objective) < MIN_SAMPLES:
        return None
    restarts = [_restarts(objective.held_near(start.pose), peaks[:1])] if wide else []
    finalists = Hypotheses.joined([peaks[:_FINALISTS], near_start, *restarts])
    return _finished(objective.thinned(_FINAL_SAMPLES), finalists, start.pose)


def with_sensors_free(found: Estimate, sensors: Sensors) -> Estimate:
    """An estimate that was made with a choice of lens and clock, optimised again with what that fitted left free."""
    if sensors.free:
        objective = found.objective.freeing(sensors.free, found.best)
        found = replace(Estimate.tested(objective, _with_best_optimised(objective, found.peaks)), at_rest=found.at_rest)
    return replace(found, sensors=sensors._replace(fit=found.best))


def polished(found: Estimate) -> Estimate:
    """With the terms that hold only near the truth, and any lens's flaws. Neither bears on whether it stands out."""
    frames, fitted = found.objective.frames, {unknown.name for unknown in found.objective.model.unknowns}
    kinds = (kind for kind in frames.kinds if not (kind.searchable or kind.arbitrates))
    prepared = (kind.prepare(frames, found.best) for kind in kinds)
    sharp = replace(found.objective, terms=tuple(term.sharpest() for term in found.objective.terms))
    objective = sharp if len(sharp) >= MIN_SAMPLES else found.objective
    objective = objective.adding(term for term in prepared if term is not None)
    objective = objective.freeing((flaw for flaw in USUAL_LENS_FLAWS if flaw.name not in fitted), found.best)
    return replace(found, objective=objective, peaks=_with_best_optimised(objective, found.peaks))


def _with_best_optimised(objective: Objective, peaks: Hypotheses) -> Hypotheses:
    return Hypotheses.joined([optimise(objective, 0, peaks[:1], EXACT), objective.model.completed(peaks[1:])])


class CoarseMatch(NamedTuple):
    """The best peak near a start."""

    peak: Hypotheses
    significance: float
    """It ranks starts and proves nothing: chance alone reaches 5 or so."""


def within_coarse_reach(frames: FeatureSet, start: Hypotheses) -> Objective:
    """Of the samples that a coarse match from this start could bring into the image."""
    objective = Objective.for_search(frames, start)
    return objective.select(objective.pixels(start, math.radians(COARSE_REACH_DEG) * frames.camera.fx)[2])


def coarse_matches(frames: FeatureSet, starts: Sequence[Hypotheses]) -> list[CoarseMatch]:
    """Each on the samples within its reach."""
    return side_by_side(frames, lambda start: coarse_match(within_coarse_reach(frames, start), start), starts)


def side_by_side(frames: FeatureSet, search: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Searches that score grids on these frames, on several cores. A fork cannot use its parent's GPU."""
    return list(map(search, items) if frames.scorer.on_gpu else in_parallel(search, items))


def coarse_match(objective: Objective, start: Hypotheses) -> CoarseMatch:
    """A search at a twentieth of the cost, for sifting many starts."""
    if len(objective) < MIN_SAMPLES:
        return CoarseMatch(start, 0.0)
    peaks, held = _grid_peaks(objective, start, COARSE_REACH_DEG), objective.held_near(start.pose)
    for stage in _COARSE_FUNNEL:
        peaks = optimise(held.thinned(stage.samples), stage.level, peaks[: stage.hypotheses], GLANCING).best_first()
    tested = objective.thinned(_COARSE_TEST_SAMPLES)
    return CoarseMatch(peaks, divide(tested, peaks).significance(tested.scores(peaks)))


def _grid_peaks(objective: Objective, start: Hypotheses, reach_deg: float) -> Hypotheses:
    """The local maxima of the coarsest score over rotations, best first."""
    step_deg = np.clip(math.degrees(_GRID_STEP_PX * 2 ** (LEVELS - 1) / start.camera.fx), *_GRID_STEP_DEG)
    inside, turns = _rotation_grid(float(step_deg), reach_deg)
    poses, scores = turns @ start.pose, np.full(inside.shape, -np.inf)
    few, parts = objective.thinned(_GRID_SAMPLES), np.array_split(poses, math.ceil(len(poses) / _POSES_PER_PART))
    scores[inside] = np.concatenate(
        side_by_side(few.frames, lambda part: few.score_poses(start, part, LEVELS - 1), parts)
    )
    padded = np.pad(scores, 1, constant_values=-np.inf)
    around = [np.roll(padded, shift, axis)[1:-1, 1:-1, 1:-1] for axis in range(3) for shift in (-1, 1)]
    peaks = np.flatnonzero((scores >= np.max(around, axis=0))[inside])
    return start.with_poses(poses[peaks[np.argsort(-scores[inside][peaks], kind="stable")]])


@lru_cache(maxsize=8)
def _rotation_grid(step_deg: float, reach_deg: float) -> tuple[np.ndarray, np.ndarray]:
    """Which cells of a grid of roll, pitch and yaw lie within reach, and their rotations (K, 4, 4)."""
    steps_deg = _ROLL_STEPS * step_deg, step_deg, step_deg
    ticks = [step * np.arange(-(reach_deg // step), reach_deg // step + 1) for step in steps_deg]
    inside = np.linalg.norm(np.meshgrid(*ticks, indexing="ij"), axis=0) <= reach_deg
    turns = np.eye(4)
    for axis, angles, at in zip(np.eye(6), ticks, np.nonzero(inside)):
        turns = np.array([perturbed(np.eye(4), angle * axis) for angle in angles])[at] @ turns
    return inside, turns


def _restarts(objective: Objective, best: Hypotheses) -> Hypotheses:
    """The best few peaks reached from shifted positions, each with the turn that hides its shift best."""
    metric = LinearisedScore(objective.thinned(_GRID_SAMPLES), 0, best).metric()[0]
    shifts = np.array([sign * size * axis for sign, size, axis in itertools.product((1, -1), _RESTART_M, np.eye(3))])
    turns = -np.linalg.solve(metric[:3, :3], metric[:3, 3:6] @ shifts.T).T
    starts = best.with_poses(np.array([perturbed(best.pose, step) for step in np.hstack([turns, shifts])]))
    peaks = optimise(objective.thinned(_FUNNEL[1].samples), 1, starts, CLOSE)
    return distinct(peaks, 1)[: _FINALISTS - 1]


def _finished(objective: Objective, finalists: Hypotheses, start: np.ndarray) -> Estimate:
    def optimised(level: int, peaks: Hypotheses) -> Hypotheses:
        few = objective.held_near(start).thinned(_FINALIST_SAMPLES)
        return distinct(optimise(few, level, peaks, BRIEF if level else ROUGH))

    peaks = optimised(1, distinct(finalists))
    facing = np.abs(peaks.pose[2, :2])
    across, along = (SPEED_X, SPEED_Y) if facing[1] > facing[0] else (SPEED_Y, SPEED_X)
    travels = objective.frames.unmeasured >= _MANY_FRAMES and abs(peaks.value(along)) > _CLEAR_TRAVEL_M_S
    if travels and facing.max() > _LOOKS_ALONG_COSINE:
        peaks = peaks.with_value(across, _SIDESLIP * peaks.column(across))
        objective = objective.freeing([across._replace(prior_std=_SIDESLIP * across.prior_std)], peaks.without(MOTION))
        peaks = optimised(1, peaks)
    peaks = optimised(0, peaks)
    # The last steps are free of the position prior, fit the timing too, and linearise anew on the way.
    objective = objective.adding([])
    peaks = Hypotheses.joined([optimise(objective, 0, peaks[:1], CLOSE), objective.model.completed(peaks[1:])])
    return Estimate.tested(objective, _with_best_optimised(objective, peaks))
