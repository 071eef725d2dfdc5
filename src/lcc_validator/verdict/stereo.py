"""What stereo depth reads of x by itself, which must not contradict the reading of all the terms together."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from lcc_validator.alignment.estimate import Estimate
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.model import TIMING, Hypotheses, Model
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.optimiser import CLOSE, optimise
from lcc_validator.alignment.terms.stereo import DEPTH_BIAS, DISPARITY_OFFSET, StereoTerm
from lcc_validator.geometry.pose import perturbed, pose_error
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.statistics import Statistics

_MAX_STD_M = 0.1  # A reading that is looser could contradict nothing within the search range.
_CONTROL_M = 0.1  # The least error that fails.
_FOLLOWED_SHARE = (0.5, 1.5)  # Of that move. Chance matches follow none of it.


@dataclass(frozen=True)
class StereoReading:
    """The forward (x) error of a candidate, with the sign of `pose_error`. Figures not measured are None."""

    matches: int
    error_m: float | None = None
    std_m: float | None = None
    disparity_offset_px: float | None = None
    control: float | None = None
    """The share of a known forward move that the reading followed, the worse of both ways."""

    @property
    def doubt(self) -> str:
        """Why the reading must not be used; empty if it may."""
        if self.std_m is None or self.control is None:
            return "too few surfaces that face the camera were matched in both images"
        if self.std_m > _MAX_STD_M:
            return "the matched surfaces disagree, or are not both near and far"
        follows = _FOLLOWED_SHARE[0] <= self.control <= _FOLLOWED_SHARE[1]
        return "" if follows else "the reading does not follow a known move"

    def contradicts(self, error_m: float, tolerance_m: float) -> bool:
        """Whether this reading can be trusted, and differs from another by more than their tolerances together."""
        if self.doubt or self.error_m is None or self.std_m is None:
            return False
        return abs(self.error_m - error_m) > tolerance_m + max(3 * self.std_m, DEPTH_BIAS.prior_std)


def with_stereo_reading(result: Result, found: Estimate) -> Result:
    """Say what stereo depth reads, if there are right images, and leave x unjudged where that contradicts it."""
    frames, x = found.objective.frames, result.axes["x"]
    if not any(frame.kept.get(StereoTerm) for frame in frames) or found.sensors.fit.fitted_camera != frames.camera:
        return result
    assert x.error is not None and x.tolerance is not None
    reading = read_forward_error(frames, found.sensors.fit, result.calibration.T_camera_lidar)
    note = f"Stereo depth gives no reading of x: {reading.doubt}."
    if not reading.doubt and reading.error_m is not None and reading.std_m is not None:
        note = f"Stereo depth reads x as {100 * reading.error_m:+.1f} cm (std {100 * reading.std_m:.1f} cm)."
    if x.status != "unjudged" and reading.contradicts(x.error, x.tolerance):
        reason = f"edges read {100 * x.error:+.1f} cm, which stereo depth contradicts"
        x = replace(x, status="unjudged", reason=reason, advice="Check the stereo baseline, and record while standing.")
    evidence = {**result.evidence, "stereo": {**asdict(reading), "doubt": reading.doubt}}
    return replace(result, axes={**result.axes, "x": x}, notes=(*result.notes, note), evidence=evidence)


def read_forward_error(frames: FeatureSet, near: Hypotheses, candidate: np.ndarray) -> StereoReading:
    """Measure a candidate T_camera_lidar. Stereo cannot do without the other five axes, which come from `near`."""
    objective, fit = _alone(frames, near)
    if not len(objective):
        return StereoReading(0)
    followed = []
    for move_m in (_CONTROL_M, -_CONTROL_M):
        _, refit = _alone(frames, near.with_poses(perturbed(near.pose, [0, 0, 0, move_m, 0, 0])[None]))
        followed.append(float(1 - pose_error(refit.pose, fit.pose)[3] / move_m))
    control = max(followed, key=lambda share: abs(share - 1))
    error_m, variance = float(pose_error(candidate, fit.pose)[3]), Statistics(objective, fit).noise[3, 3]
    return StereoReading(len(objective), error_m, math.sqrt(variance), fit.value(DISPARITY_OFFSET), control)


def _alone(frames: FeatureSet, near: Hypotheses) -> tuple[Objective, Hypotheses]:
    """The fit of the stereo term without the others. Its bias is held at zero, as nothing tells it from x."""
    term, fit = StereoTerm.prepare(frames, near), near.without(StereoTerm.unknowns)
    objective = Objective((), Model()).adding([term] if term else []).holding([DEPTH_BIAS, *TIMING])
    for level in reversed(range(LEVELS)) if term else ():
        fit = optimise(objective, level, fit, CLOSE)
    return objective, fit
