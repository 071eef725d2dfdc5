"""Whether half of the frames are enough, as they are where the others could only repeat a pass."""

from __future__ import annotations

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.estimate import BEYOND_CHANCE
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.optimiser import ROUGH, optimise
from lcc_validator.alignment.search import MIN_SAMPLES
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.changes import agreement, usual_agreement
from lcc_validator.verdict.rule import TOLERANCE_STDS, floors
from lcc_validator.verdict.statistics import Statistics

_SAMPLES = 40_000  # With more, the spread is that of the places and no longer falls.
_LEAST_AGREEMENT = 1 / 3  # Of the usual. The poorest frame of a real drive has 0.4 to 0.5.
_LEAST_SIGNIFICANCE = 2 * BEYOND_CHANCE  # So far ahead, no rival is left for more frames to beat.


def looks_right(frames: FeatureSet, calibration: Calibration, settings: Settings) -> bool:
    """Whether a check of these frames promises a pass that more frames would not change. It is no verdict itself.

    The peak beside the calibration must lie within the floors, and so must its noise, which is all that more frames
    would lessen. And every frame must agree with it, or something may have happened to those in between.
    """
    given = Hypotheses.at(frames.camera, calibration.T_camera_lidar)
    objective = Objective.for_search(frames, given).thinned(_SAMPLES)
    objective = objective.select(objective.pixels(given)[2])
    if len(objective) < MIN_SAMPLES:
        return False
    peak, floor = optimise(objective, 0, optimise(objective, 1, given, ROUGH), ROUGH), floors(settings)
    if (np.abs(pose_error(given.pose, peak.pose)) > floor).any():
        return False
    by_frame = agreement(objective, peak)
    if by_frame.min() < _LEAST_AGREEMENT * usual_agreement(by_frame):
        return False
    if divide(objective, peak).significance(objective.scores(peak)) < _LEAST_SIGNIFICANCE:
        return False
    return bool((TOLERANCE_STDS * np.sqrt(np.diag(Statistics(objective, peak).noise)[:6]) <= floor).all())
