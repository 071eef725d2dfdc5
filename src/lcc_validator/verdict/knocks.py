"""Naming a knock from the first two frames after it.

So few frames cannot pin six axes among all poses. But the pose before the knock is known, and so is how well frames
agreed with it, and a knock is mostly a turn alone or a shift alone. So both are fitted from that pose, and the better
one is believed if it clearly beats the old pose, and brings each frame back near the usual agreement.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.estimate import MIN_SIGNIFICANCE, Estimate, Sensors
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.model import Hypotheses, Model
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.optimiser import BRIEF, CLOSE, optimise
from lcc_validator.alignment.search import MIN_SAMPLES, with_sensors_free
from lcc_validator.geometry.pose import AXES, perturbed, pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.changes import LOST_SHARE, agreement
from lcc_validator.verdict.findings.clock import with_clock_as_cause
from lcc_validator.verdict.judge import judge
from lcc_validator.verdict.result import Axis, Candidate, Finding, Result
from lcc_validator.verdict.rule import floors, rule

FEWEST_FRAMES = 2  # One odd frame is a pothole, or a lorry that fills the view.

# The fits.
_GRID_LEVEL, _GRID_STEP_PX = 2, 2.0  # A step is about the width of a peak of that map.
_TURN_REACH_DEG, _ROLL_STEPS = 3.5, 1.5  # Roll moves the pixels less than pitch and yaw do.
_SHIFT_REACH_M, _SHIFT_STEP_M = 0.3, 0.075  # A step moves an edge at 7 m as far as a step of the turns does.
_STARTS = 4  # The best of each grid.
_GRID_SAMPLES, _FIT_SAMPLES, _TEST_SAMPLES = 2_000, 4_000, 10_000
_HELD = 1e8  # A prior so stiff that no edges can move the axis.
_TURNS, _SHIFTS = np.arange(6) < 3, np.arange(6) >= 3

# What makes a knock of the better fit.
_CLEAR_AXIS = 2.5  # Standard deviations by which it must beat itself without an axis, for that axis to be named.
_CLEAR_SHIFT = 2.0  # And by which a shift must beat the best turn, since mounts turn far more easily than they slide.
_SURE_SHIFT = 5.0  # And the old pose: where the speed is misread for a moment, the clouds seem to slide.
_CHANCE_GAIN = 1.15  # By so much, six free axes raise the score of two frames that were not knocked.
_LEAST_TOLERANCES = 1.5  # Two real frames misread an axis by up to one tolerance of a whole window.


class Agreement(NamedTuple):
    """How well a frame fits a pose."""

    score: float
    """The mean over its edges."""
    significance: float


class Knock(NamedTuple):
    """A move of the mount that the newest frames show."""

    frames: int
    """How many of them were taken after it."""
    fit: Hypotheses
    """The old one, moved along only the axes that clearly did."""
    moved: set[str]
    """Those axes."""
    estimate: Estimate
    """From those frames, with all six axes free."""


class _Foretold(Estimate):
    """A peak that was held to the usual agreement, where a search would have held it to its rivals."""

    @property
    def stands_out(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class _Partial(Model):
    """Only some axes of the pose may leave `position_prior`."""

    free: np.ndarray | None = None

    @property
    def prior_curvature(self) -> np.ndarray:
        assert self.free is not None
        return np.asarray(super().prior_curvature + np.diag([*_HELD * ~self.free, *[0] * len(self.unknowns)]))


def agreement_of(frame: FeatureSet, fit: Hypotheses) -> Agreement:
    """Of a single frame. It takes a few milliseconds."""
    objective = _in_view(frame, fit).thinned(_FIT_SAMPLES)
    if len(objective) < MIN_SAMPLES:
        return Agreement(0.0, 0.0)
    return Agreement(float(agreement(objective, fit)[0]), divide(objective, fit).significance(objective.scores(fit)))


def find_knock(frames: FeatureSet, before: Sensors, usual: float, tolerances: np.ndarray) -> Knock | None:
    """The frames before these had the `usual` score, and these tolerances: infinite on an unjudged axis."""
    old, objective = before.fit, _in_view(frames, before.fit)
    if len(objective) < MIN_SAMPLES or _merely_poor(objective.thinned(_GRID_SAMPLES), old, usual):
        return None
    step_deg = math.degrees(_GRID_STEP_PX * 2**_GRID_LEVEL / old.camera.fx)
    turned = _best_move(objective, old, _TURNS, _grid(_TURN_REACH_DEG, step_deg, turns=True))
    shifted = _best_move(objective, old, _SHIFTS, _grid(_SHIFT_REACH_M, _SHIFT_STEP_M, turns=False))

    objective = objective.thinned(_TEST_SAMPLES)
    best = max([turned, shifted], key=lambda fit: objective.scores(fit).sum())
    unmoved = best.with_poses(old.poses)  # With the same motion, where that had to be fitted.
    now, then = agreement(objective, best), agreement(objective, unmoved)
    since = len(list(itertools.takewhile(bool, (now > then)[::-1])))
    if since < FEWEST_FRAMES or now[-since:].min() < LOST_SHARE * usual:
        return None

    objective = objective.select(objective.frame >= len(frames) - since)
    move = _clear_move(objective, best, unmoved, turned, tolerances)
    if not move.any():
        return None

    objective = objective if since == len(frames) else _in_view(frames.part(slice(-since, None)), best)
    free = with_sensors_free(Estimate.tested(objective, optimise(objective, 0, best, CLOSE)), before)
    estimate = _Foretold(*(getattr(free, field.name) for field in fields(free)))
    return Knock(since, old.with_poses(perturbed(old.pose, move)[None]), set(itertools.compress(AXES, move)), estimate)


def judge_knock(knock: Knock, flagged: set[str], candidate: Candidate, settings: Settings) -> Result:
    """The verdict of the frames since, on the axes where the free fit and the sparing one tell the same.

    No axis is flagged unless it has moved and is clearly off, or was `flagged` before.
    """
    result = judge(knock.estimate, candidate.calibration, settings, exact_clock=candidate.exact_clock)
    result = with_clock_as_cause(result, knock.estimate, settings, exact_clock=candidate.exact_clock)
    errors = dict(zip(AXES, pose_error(candidate.calibration.T_camera_lidar, knock.fit.pose)))
    expected = {name for name, axis in result.axes.items() if abs(errors[name]) > (axis.tolerance or 0)}
    believed = (knock.moved & clear_alarms(result)) | (flagged - knock.moved)
    disputed = (result.alarms ^ expected) | (result.alarms - believed)
    return withheld(replace(result, evidence={"frames": knock.frames, **result.evidence}), disputed)


def clear_alarms(result: Result) -> set[str]:
    """Those that are further off than a few frames may misread an axis."""
    axes = {name: result.axes[name] for name in result.alarms}
    return {name for name, axis in axes.items() if abs(axis.error or 0) > _LEAST_TOLERANCES * (axis.tolerance or 0)}


def blamed_on_the_mount(result: Result, knocked: set[str], settings: Settings) -> Result:
    """Without the lens or the cloud's unit as a second cause of errors that were seen to come about with a knock."""

    def ruled_out(finding: Finding) -> bool:
        two_causes = finding.details.get("separable") is False and finding.code != "time_offset"
        return two_causes and result.T_camera_lidar is not None and knocked >= set(finding.details["axes"])

    findings, axes = tuple(itertools.filterfalse(ruled_out, result.findings)), dict(result.axes)
    doubted = {name for finding in findings for name in finding.details.get("axes", ())}
    for (name, axis), floor in zip(result.axes.items(), floors(settings)):
        if name in (knocked & result.alarms) - doubted and axis.error is not None and axis.std is not None:
            axes[name] = (
                replace(axis, status="fail") if rule(name, axis.error, axis.std, floor).status == "fail" else axis
            )
    return replace(result, axes=axes, findings=findings)


def withheld(result: Result, names: set[str]) -> Result:
    """With these axes unjudged until more frames have come, and without second causes that then explain no alarm."""

    def waiting(axis: Axis) -> Axis:
        reason, advice = "the mount has just moved, and the frames since are few", "Record more frames since the move."
        return axis if axis.status == "unjudged" else replace(axis, status="unjudged", reason=reason, advice=advice)

    axes = {name: waiting(axis) if name in names else axis for name, axis in result.axes.items()}
    left = result.alarms - names
    stand = [each for each in result.findings if each.details.get("separable", True) or left & {*each.details["axes"]}]
    return replace(result, axes=axes, findings=tuple(stand))


def _merely_poor(objective: Objective, old: Hypotheses, usual: float) -> bool:
    """Whether the frames still have their peak at the old pose, which spares the fits in a dull street."""
    then = agreement(objective, old)
    if then.min() < LOST_SHARE * usual:
        return False
    nearby = optimise(objective.held_near(old.pose), 1, old, BRIEF)
    return bool(agreement(objective, nearby).sum() < _CHANCE_GAIN * then.sum())


def _clear_move(
    objective: Objective, best: Hypotheses, unmoved: Hypotheses, turn: Hypotheses, tolerances: np.ndarray
) -> np.ndarray:
    """From the old pose to the best, on the axes that the frames leave no doubt of; zero on the others."""
    significance, scores = divide(objective, best).significance, objective.scores(best)

    def lead_over(rival: Hypotheses) -> float:
        return significance(scores - objective.scores(rival))

    move = pose_error(best.pose, unmoved.pose)
    plausible = turn is best or (lead_over(turn) >= _CLEAR_SHIFT and lead_over(unmoved) >= _SURE_SHIFT)
    if significance(scores) < MIN_SIGNIFICANCE or not plausible:
        return np.zeros(len(AXES))
    clear = [
        abs(along.sum()) > _LEAST_TOLERANCES * tolerance
        and lead_over(best.with_poses(perturbed(unmoved.pose, move - along)[None])) >= _CLEAR_AXIS
        for along, tolerance in zip(np.diag(move), tolerances)
    ]
    return np.where(clear, move, 0.0)


def _in_view(frames: FeatureSet, fit: Hypotheses) -> Objective:
    objective = Objective.for_search(frames, fit)
    return objective.select(objective.pixels(fit)[2])


def _best_move(objective: Objective, old: Hypotheses, free: np.ndarray, moves: np.ndarray) -> Hypotheses:
    """The best fit that differs from the old one on the free axes alone, from the best of some moves (K, 4, 4)."""
    few, poses = objective.thinned(_GRID_SAMPLES), moves @ old.pose
    starts = poses[np.argsort(-few.score_poses(old, poses, _GRID_LEVEL))[:_STARTS]]
    model = _Partial(objective.model.unknowns, old.pose, free)
    peaks = optimise(replace(few, model=model), 1, old.with_poses(np.vstack([starts, old.poses])), BRIEF)
    return optimise(replace(objective.thinned(_FIT_SAMPLES), model=model), 0, peaks.best_first()[:1], CLOSE)


@lru_cache(maxsize=4)
def _grid(reach: float, step: float, *, turns: bool) -> np.ndarray:
    """Turns or shifts (K, 4, 4) within a reach."""
    steps = (_ROLL_STEPS * step if turns else step), step, step
    ticks = [each * np.arange(-(reach // each), reach // each + 1) for each in steps]
    moves = np.zeros((math.prod(map(len, ticks)), len(AXES)))
    moves[:, _TURNS if turns else _SHIFTS] = list(itertools.product(*ticks))
    return np.array([perturbed(np.eye(4), move) for move in moves if np.linalg.norm(move) <= reach])
