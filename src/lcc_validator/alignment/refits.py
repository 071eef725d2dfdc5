"""Fitting a model again with other unknowns free, and comparing two fits."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.estimate import Estimate
from lcc_validator.alignment.model import (
    CLOCK,
    LENS,
    Hypotheses,
    Unknown,
)
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.optimiser import CLOSE, optimise
from lcc_validator.compute.forks import in_parallel
from lcc_validator.frames.motion import Twist
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import pose_error

SCAN_SAMPLES, SCREEN_SAMPLES, TEST_SAMPLES = 4_000, 8_000, 30_000  # To pick starts, to fit them, to compare fits.
_FROM_AFAR, FROM_NEAR = (2, 1, 0), (1, 0)  # The levels through which a fit goes.
_PLAUSIBLE_STDS = 2.5  # The motion stays this near its prior: a wild sweep imitates a wrong lens, and would clear it.
PROMISING = 4.5  # The significance of a coarse match that is worth following: about what chance reaches.

# In standard deviations: the gain that proves a fault or hints at one, and the loss that a simpler cause is forgiven.
CLEAR_GAIN, HINTING_GAIN, SMALL_LOSS = 3.5, 3.0, 2.0


@dataclass(frozen=True, eq=False)
class Suspects:
    """What is given, and what may have been meant instead."""

    given: Hypotheses
    mistaken_cameras: Sequence[Camera]
    floors: np.ndarray
    """The least tolerance of each axis."""
    exact_clock: bool = False
    conventions: bool = True
    """Whether the extrinsic may have been meant in another convention, which takes long to find out."""

    def at(self, found: Estimate) -> Suspects:
        """For a given extrinsic that is of no use: with an estimate's in its place."""
        return replace(self, given=self.given.with_poses(found.best.poses))

    def distance(self, fit: Hypotheses) -> np.ndarray:
        """From the given extrinsic, on each axis in floors."""
        return np.abs(pose_error(fit.pose, self.given.pose)) / self.floors


def for_comparison(found: Estimate) -> tuple[Objective, Hypotheses]:
    """The best peak, fitted just as its alternative will be."""
    objective = found.objective.searchable.thinned(TEST_SAMPLES).holding((*LENS, CLOCK))
    return objective, refitted(objective, found.best, (), (0,))


def best_refit(
    objective: Objective, starts: Sequence[Hypotheses], free: Sequence[Unknown], levels: Sequence[int] = _FROM_AFAR
) -> Hypotheses:
    fits = in_parallel(lambda start: refitted(objective, start, free, levels), starts)
    return max(fits, key=lambda fit: fit.score[0])


def refitted(
    objective: Objective, fit: Hypotheses, free: Sequence[Unknown], levels: Sequence[int] = _FROM_AFAR
) -> Hypotheses:
    """Optimised with these unknowns free beside the pose and the motion."""
    motion = objective.model
    for level in levels:
        freed = objective.freeing(free, fit)
        fit = optimise(freed, level, fit, CLOSE)
        stds = motion.from_prior(fit)[0, 6:]
        wild = [(unknown, std) for unknown, std in zip(motion.unknowns, stds) if abs(std) > _PLAUSIBLE_STDS]
        for unknown, std in wild:
            fit = fit.with_value(unknown, unknown.prior_mean + math.copysign(_PLAUSIBLE_STDS, std) * unknown.prior_std)
        if wild:
            fit = optimise(freed.holding(dict(wild)), level, fit, CLOSE)
    return fit


def retimed(objective: Objective, fit: Hypotheses, offset_s: float) -> Hypotheses:
    """With another offset, and the extrinsic that hides the change as well as a steady motion would."""
    pose = fit.pose @ mean_twist(objective).travel(offset_s - fit.value(CLOCK))
    return fit.with_poses(pose[None]).with_value(CLOCK, offset_s)


def mean_twist(objective: Objective) -> Twist:
    """The measured motion, weighted by the samples of the leading term."""
    leading, twists = objective.terms[0], objective.frames.measured_twists
    weights = np.bincount(leading.points.frame, np.abs(leading.weight), twists.shape[1])
    return Twist(*np.split(twists @ weights / weights.sum(), 2))


def gain_over(objective: Objective, better: Hypotheses, worse: Hypotheses) -> float:
    return divide(objective, better).significance(objective.scores(better) - objective.scores(worse))


def apart_rad(objective: Objective, one: Hypotheses, other: Hypotheses) -> float:
    """How far apart two fits put the samples, on average."""
    apart_px = objective.apart_px(one, other)[0]
    return float(apart_px.mean()) / one.camera.fx if len(apart_px) else math.inf
