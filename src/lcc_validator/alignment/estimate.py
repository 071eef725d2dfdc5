"""An estimate, and the test of whether its peak is more than chance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, NamedTuple

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.model import LEAST_LENS_SHARE, ZOOM, Hypotheses, Unknown
from lcc_validator.alignment.objective import Objective
from lcc_validator.geometry.pose import AXES, angle_and_distance, perturbed, pose_error

# In standard deviations. The best of a wide search over unrelated data mostly has a significance of 4 to 7 and a peak
# margin below 2. On one sparse frame a false peak has reached a margin of 2.8.
MIN_SIGNIFICANCE, MIN_PEAK_MARGIN = 6.5, 3.25
BEYOND_CHANCE = 11.0  # The best of many searches gets further than one does: on unrelated data, to about 10.

_FAR_RIVAL_DEG = 2.0  # A peak this far away pairs the edges up in quite another way.
_FORETOLD_DEG = 2.5  # A chance peak lies anywhere in the range, and hardly one in a hundred this near a given pose.
_RIVAL_SAMPLES = 40_000  # More would not change a statistic that counts cells.


BEATEN = 3.0  # A rival that loses by less may be the truth.


class Rival(NamedTuple):
    """Another peak of the score."""

    offset: np.ndarray
    """From the best, along `geometry.pose.AXES`."""
    deficit: float
    """By how many standard deviations it scores lower, cell by cell."""
    shortfall: float
    """By how much its own significance is lower. Unlike the deficit, that is small if it shares most of its matches."""

    @property
    def is_far(self) -> bool:
        return bool(angle_and_distance(self.offset)[0] > _FAR_RIVAL_DEG)


class Sensors(NamedTuple):
    """A choice of lens and clock."""

    fit: Hypotheses
    free: tuple[Unknown, ...] = ()
    """What had to be fitted. It stays free, so that its uncertainty reaches the axes."""
    proven: bool = True
    """False for a focal length that fits better, on evidence too slight to call it a fault."""
    on_time_s: float = 0.0
    """The value of the clock's unknown at which the stamps are right. It is not zero for a deskewed cloud."""
    on_time_tested: bool = False
    """Whether changes of the motion have confirmed that, and not only the look of the sweep."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """The peaks of the score, best first, with the samples that are in view at the best."""

    objective: Objective
    peaks: Hypotheses
    significance: float
    """How many standard deviations better than chance the searchable terms score at the best."""
    rivals: list[Rival]
    sensors: Sensors
    """What the search took the lens and the clock to be, with its best peak."""
    at_rest: bool = True
    """False where searches that started from one another's results kept moving on."""

    @staticmethod
    def tested(objective: Objective, peaks: Hypotheses) -> Estimate:
        few = objective.thinned(_RIVAL_SAMPLES)
        significance_of = divide(few, peaks).significance
        best, *others = (few.scores(peaks[[index]]) for index in range(len(peaks)))
        top = significance_of(best)
        rivals = [
            Rival(pose_error(pose, peaks.pose), significance_of(best - scores), top - significance_of(scores))
            for pose, scores in zip(peaks.poses[1:], others)
        ]
        if len(few) < len(objective):
            top = divide(objective, peaks).significance(objective.scores(peaks))
        return Estimate(objective, peaks, top, rivals, Sensors(peaks[:1]))

    @property
    def best(self) -> Hypotheses:
        return self.peaks[:1]

    @property
    def unproven_zoom(self) -> float:
        """The change of the focal length that the axes are read with, if it matters and was not found to be a fault."""
        chosen = self.sensors.fit.value(ZOOM) if self.sensors.proven else 0.0
        zoom = self.best.value(ZOOM) - chosen
        return zoom if abs(zoom) >= LEAST_LENS_SHARE else 0.0

    @property
    def far_rivals(self) -> list[Rival]:
        return [rival for rival in self.rivals if rival.is_far]

    @property
    def peak_margin(self) -> float | None:
        """How far it is ahead of the far rivals, as the mean of both measures; None if the search met none."""
        far = self.far_rivals
        if not far:
            return None
        return (min(rival.deficit for rival in far) + min(rival.shortfall for rival in far)) / 2

    @property
    def stands_out(self) -> bool:
        """Whether the peak is more than the best of many chance alignments, which come in crowds of near equals."""
        if self.peak_margin is None:
            return self.at_rest and self.significance >= BEYOND_CHANCE
        return self.at_rest and self.significance >= MIN_SIGNIFICANCE and self.peak_margin >= MIN_PEAK_MARGIN

    def convinces(self, foretold: Iterable[np.ndarray]) -> bool:
        """Whether it holds up although it was picked from many tries, some of which expected these extrinsics."""
        turns_deg = (angle_and_distance(pose_error(pose, self.peaks.pose))[0] for pose in foretold)
        return self.stands_out and (self.significance >= BEYOND_CHANCE or any(deg < _FORETOLD_DEG for deg in turns_deg))


def score_curves(found: Estimate, reach_deg: float = 2.0, reach_m: float = 0.4, steps: int = 41) -> dict[str, tuple]:
    """For each axis: errors around the estimate, and the score at each with the other five held."""
    errors = np.outer(np.repeat([reach_deg, reach_m], 3), np.linspace(-1, 1, steps))
    poses = [perturbed(found.best.pose, size * axis) for axis, sizes in zip(np.eye(6), errors) for size in sizes]
    scores = found.objective.searchable.thinned(_RIVAL_SAMPLES).score_poses(found.best, np.array(poses), 0)
    return dict(zip(AXES, zip(errors, scores.reshape(errors.shape))))
