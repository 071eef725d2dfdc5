"""Whether the mount moved while the frames were taken.

A long run of frames would outvote the few after a knock. So a stretch is solved by itself, from the estimate of the
whole, and compared with it. The live window does that with its newest frames, and a recording with its least fitting.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.clock_selection import error_per_s, likeliest_offset
from lcc_validator.alignment.estimate import Estimate
from lcc_validator.alignment.feature_set import FeatureReader, FeatureSet
from lcc_validator.alignment.model import MOTION, Hypotheses
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.optimiser import CLOSE, optimise
from lcc_validator.alignment.refits import CLEAR_GAIN, mean_twist
from lcc_validator.alignment.search import polished, search, search_once, with_sensors_free
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.judge import judge
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import floors
from lcc_validator.verdict.statistics import Statistics

RECENT_FRAMES = 4  # The fewest that give a verdict by themselves on most rigs.
_FEWEST_FRAMES = 3  # In a stretch. One or two odd frames are a pothole, or a lorry that fills the view.
_SAMPLES = 40_000  # Enough to tell which of two poses each of 50 frames favours.
_POOR_SHARE = 0.75  # Of the usual agreement. Scenes differ by less, and an error of two floors costs more.
LOST_SHARE = 0.5  # Frames that agree less than this share of the usual have lost the estimate.
_NEXT_TO = 1 / 3  # Of the distance between the two poses.
_LEAST_FLOORS = 2  # A smaller move would not fail, and real scenes can differ by nearly as much beyond their noise.
_SURE_OFFSET_S = 0.01  # So much of a clock offset may hide in an estimate that agrees with the calibration.
_CLOSER_LOOK_FRAMES, _MOST_LOOKS = 10, 4  # Each look narrows the time of a change ninefold: hours to a frame.


@dataclass(frozen=True, eq=False)
class Change:
    """The last change among some frames."""

    first: int
    """The number of the first frame after it."""
    before: Estimate
    after: Estimate | None
    """None where the frames after it fit no pose at all."""


def solved_alone(frames: FeatureSet, usual: Hypotheses, calibration: Calibration, settings: Settings) -> Result:
    """The verdict of some frames on an estimate that was made from others."""
    return judge(search_once(frames, usual, wide=False), replace(calibration, T_camera_lidar=usual.pose), settings)


def find_change(whole: Estimate, calibration: Calibration, settings: Settings) -> Change | None:
    """From the best peak of all the frames, whether or not that stands out."""
    frames, objective = whole.objective.frames, whole.objective.searchable.thinned(_SAMPLES)
    if len(frames) < 2 * _FEWEST_FRAMES:
        return None
    by_frame = agreement(objective, whole.best)
    usual = usual_agreement(by_frame)
    poorest, newest = _best_run(_POOR_SHARE * usual - by_frame), slice(len(frames) - RECENT_FRAMES, len(frames))
    for stretch in [poorest] * (poorest.stop - poorest.start >= _FEWEST_FRAMES and poorest != newest) + [newest]:
        lost = by_frame[stretch].mean() < LOST_SHARE * usual
        alone = (
            search(frames.part(stretch), whole.best)
            if lost
            else search_once(frames.part(stretch), whole.best, wide=False)
        )
        if alone and alone.stands_out:
            change = _confirmed(whole, alone.best, calibration, settings)
            if change:
                return change
        elif whole.stands_out and stretch.stop == len(frames) and by_frame[stretch].mean() < LOST_SHARE**2 * usual:
            return Change(stretch.start, whole, None)
    return None


def first_stamp_after(change: Change, frames: FeatureSet, reader: FeatureReader, calibration: Calibration) -> float:
    """That of the first frame after a change, among all that the source has and not only those that were judged."""
    last_before, first_after = frames[change.first - 1].stamp, frames[change.first].stamp
    for _ in range(_MOST_LOOKS):
        source = reader.source.between(last_before, first_after)
        if change.after is None or source is None or last_before >= first_after:
            break
        closer = replace(reader, source=source, most=_CLOSER_LOOK_FRAMES).near(calibration)
        if len(closer) <= 2:
            break
        gains = _gains(Objective.for_search(closer, change.before.best), change.after.best, change.before.best)
        first = 1 + int(np.argmin(np.cumsum(gains)[:-1]))
        last_before, first_after = closer[first - 1].stamp, closer[first].stamp
    return first_after


def _confirmed(whole: Estimate, other: Hypotheses, calibration: Calibration, settings: Settings) -> Change | None:
    """The change, if some run of frames clearly has another pose than the frames beside it."""
    frames, objective = whole.objective.frames, whole.objective.searchable.thinned(_SAMPLES)
    if (np.abs(pose_error(other.pose, whole.best.pose)) < floors(settings)).all():
        return None
    run, count = _best_run(_gains(objective, other, whole.best)), len(frames)
    if count - run.stop < _FEWEST_FRAMES:
        stretches = (slice(0, run.start), whole.best), (slice(run.start, count), other)
    else:
        stretches = (run, other), (slice(run.stop, count), whole.best)
    if min(stretch.stop - stretch.start for stretch, _ in stretches) < _FEWEST_FRAMES:
        return None
    before, after = (search_once(frames.part(stretch), start, wide=False) for stretch, start in stretches)
    if before is None or after is None or not _differ(before, after, calibration, settings):
        return None
    # A mount that moved lines up as well as before at its new pose. In thickening fog no pose does.
    usual, now = (agreement(own.objective, own.best).mean() for own in (before, after))
    if now < LOST_SHARE * usual:
        return Change(stretches[1][0].start, whole, None)
    return Change(stretches[1][0].start, before, with_sensors_free(after, whole.sensors))


def _differ(before: Estimate, after: Estimate, calibration: Calibration, settings: Settings) -> bool:
    """Whether two stretches lie further apart than noise explains, or a clock offset with their different motions."""
    if not (before.stands_out and after.stands_out):
        return False
    before, after = polished(before), polished(after)
    if any(_gain_over(own, other.best, settings) < CLEAR_GAIN for own, other in ((before, after), (after, before))):
        return False
    variance = np.diag(np.add(*(Statistics(own.objective, own.best).covariance(own.rivals) for own in (before, after))))
    offset_s = min(
        abs(likeliest_offset(own, calibration.T_camera_lidar, floors(settings))[0]) for own in (before, after)
    )
    rates = [error_per_s(own.best.pose, mean_twist(own.objective)) for own in (before, after)]
    by_motion = np.abs(rates[1] - rates[0])
    # An offset does not show on traffic that keeps pace with the rig, and that may fill the view of one stretch.
    by_clock = _SURE_OFFSET_S * by_motion + offset_s * np.max([by_motion, *np.abs(rates)], axis=0)
    apart = np.abs(pose_error(after.best.pose, before.best.pose)) - by_clock
    return bool((apart > np.hypot(3 * np.sqrt(variance), _LEAST_FLOORS * floors(settings))).any())


def _gain_over(own: Estimate, other: Hypotheses, settings: Settings) -> float:
    """How clearly a stretch favours its own pose over another.

    The other pose goes with the timing that was fitted beside it, and any lesser peak of this stretch that lies next
    to it speaks for it: a few frames may well rank two peaks the wrong way round.
    """
    tries = [own.best.with_poses(other.poses), own.objective.model.completed(other)]
    peak = optimise(own.objective, 0, tries[-1], CLOSE)
    climbed, apart = (np.linalg.norm(pose_error(fit.pose, other.pose) / floors(settings)) for fit in (peak, own.best))
    if climbed < _NEXT_TO * apart:
        tries.append(peak)
    gains = own.objective.scores(own.best) - max(map(own.objective.scores, tries), key=np.sum)
    return divide(own.objective, own.best).significance(gains)


def agreement(objective: Objective, fit: Hypotheses) -> np.ndarray:
    """Each frame's mean score."""
    weights = np.concatenate([np.abs(term.weight) for term in objective.terms])
    return _by_frame(objective, objective.scores(fit)) / np.maximum(_by_frame(objective, weights), 1e-9)


def usual_agreement(by_frame: np.ndarray) -> float:
    """That of the frames which agree. Up to half of them may be from another mount."""
    return float(np.quantile(by_frame, 0.75))


def _gains(objective: Objective, one: Hypotheses, other: Hypotheses) -> np.ndarray:
    """How much each frame favours one pose over another. The motion is what both have in common."""
    one, other = one.without(MOTION), other.without(MOTION)
    return agreement(objective, one) - agreement(objective, other)


def _by_frame(objective: Objective, values: np.ndarray) -> np.ndarray:
    return np.bincount(objective.frame, values, len(objective.frames))


def _best_run(values: np.ndarray) -> slice:
    """The run of successive values whose sum is greatest."""
    sums = np.append(0, np.cumsum(values))
    start, stop = divmod(int(np.triu(sums - sums[:, None]).argmax()), len(sums))
    return slice(start, stop)
