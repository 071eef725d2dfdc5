"""Whether the clocks are apart: the offsets worth trying, and the tests that one must pass."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lcc_validator.alignment.estimate import Estimate, Sensors
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.model import (
    CLOCK,
    GUESSED_SWEEP,
    MOTION,
    SWEEP,
    Hypotheses,
)
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.refits import (
    CLEAR_GAIN,
    FROM_NEAR,
    SCAN_SAMPLES,
    Suspects,
    apart_rad,
    best_refit,
    for_comparison,
    gain_over,
    mean_twist,
    refitted,
    retimed,
)
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Timing
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.pose import pose_error
from lcc_validator.limits import LONGEST_OFFSET_S

# No real clock is perfect, and enough data prove any flaw. These are the least that count as a fault.
_LEAST_OFFSET_S = 0.005  # At 10 m/s, the floor of a shift.
_LEAST_SMEAR_RAD = math.radians(0.05)  # The mean misalignment that an offset leaves under the best extrinsic.

# Starts for offsets that are too large for the optimiser to reach.
_OFFSETS_S = (LONGEST_OFFSET_S * np.sinh(2 * np.linspace(-1, 1, 101)) / np.sinh(2)).tolist()  # 11 ms apart near zero.
_MOTIONS_TRIED = 7  # From the sharpest left turn to the sharpest right.

_DESKEWED_BELOW = {SWEEP: 0.4, GUESSED_SWEEP: 0.25}  # About halfway to the least share that a raw sweep has.
USUAL_RANGE_M = 15.0  # Of an edge. It weighs a turn against a shift.
_OFFSET_MARGIN = 1.2  # An offset that is worked out from an error is only as right as the speed.
_GROSS_M = 0.3  # A mount is so seldom further off that such a shift counts as two faults.
_PROBE_S = 0.01  # Of a finite difference.


def clock_shows(objective: Objective, suspects: Suspects) -> bool:
    """It does only where the rig moved, and its motion was measured."""
    return not suspects.exact_clock and bool(objective.frames.moving[objective.frame].any())


def other_offsets(objective: Objective, found: Hypotheses, suspects: Suspects) -> list[Hypotheses]:
    """The best offset with the given extrinsic, and with any. In turns the optimiser reaches only the nearest peak.

    A search that ignored an offset settled on the frames that share one motion. So the other extrinsics are the one
    that it found, moved back along each of a few of the motions.
    """
    if not clock_shows(objective, suspects):
        return []
    twists, few, found = objective.frames.measured_twists, objective.thinned(SCAN_SAMPLES), found.without(MOTION)
    by_turn = np.argsort(twists[5])[np.linspace(0, twists.shape[1] - 1, _MOTIONS_TRIED).round().astype(int)]
    motions, tried = [Twist(*np.split(twists[:, at], 2)) for at in np.unique(by_turn)], []
    for offset_s in _OFFSETS_S:
        moved_back = [found.pose @ motion.travel(offset_s - found.value(CLOCK)) for motion in motions]
        batch = found.with_poses(np.array([suspects.given.pose, *moved_back])).with_value(CLOCK, offset_s)
        tried.append(replace(batch, score=few.score_poses(batch, batch.poses, LEVELS - 1)))
    with_given = max((batch[:1] for batch in tried), key=lambda fit: fit.score[0])
    with_any = Hypotheses.joined(tried).best_first()[:1]
    return [with_given, with_any] if with_any.score[0] > with_given.score[0] else [with_given]


def clock_tested(objective: Objective, sensors: Sensors, plain: Hypotheses) -> Sensors:
    lens = tuple(unknown for unknown in sensors.free if unknown != CLOCK)
    if CLOCK not in sensors.free and not sensors.on_time_s:
        return sensors

    def punctual(on_time_s: float) -> Sensors:
        starts = [retimed(objective, start, on_time_s) for start in (sensors.fit, plain)]
        return sensors._replace(fit=best_refit(objective, starts, lens), free=lens, on_time_s=on_time_s)

    def holds(choice: Sensors) -> bool:
        late = CLOCK in sensors.free and offset_matters(sensors.fit, choice.on_time_s)
        return not (late and _clearly_smeared(objective, choice.fit, sensors.fit))

    if holds(first := punctual(sensors.on_time_s)):
        return first
    # Guessed point times show poorly whether a cloud is deskewed, so the clock may overrule them.
    other_s = objective.frames.offset_to_stamps_s(heading_rad(plain.pose)) - sensors.on_time_s
    guessed = GUESSED_SWEEP.name in sensors.fit.values and abs(other_s - sensors.on_time_s) > _LEAST_OFFSET_S
    return second._replace(on_time_tested=True) if guessed and holds(second := punctual(other_s)) else sensors


def clock_on_time_s(objective: Objective, fit: Hypotheses) -> float:
    """A driver that deskews a cloud moves all its points to the stamp, whatever times they keep."""
    return objective.frames.offset_to_stamps_s(heading_rad(fit.pose)) if is_deskewed(fit) else 0.0


def timing_of(found: Estimate) -> Timing:
    """Without an offset that was fitted: an overlay is to show what `time_offset` as it is set makes of the points."""
    fit = found.best
    share = next((fit.value(share) for share in _DESKEWED_BELOW if share.name in fit.values), None)
    on_time_s = found.sensors.on_time_s if found.sensors.on_time_tested else clock_on_time_s(found.objective, fit)
    return Timing(0.0 if is_deskewed(fit) else share, on_time_s, all(found.objective.frames.by_stamps))


def is_deskewed(fit: Hypotheses) -> bool:
    """Whether the fit leaves next to nothing of the sweep's motion in the clouds."""
    return any(abs(fit.value(share)) < limit for share, limit in _DESKEWED_BELOW.items() if share.name in fit.values)


def suggested_clock_s(found: Estimate, suspects: Suspects) -> float:
    """The offset that was fitted, or one that would explain the given extrinsic's error and is not ruled out."""
    unproven_s = 0.0 if suspects.exact_clock else likeliest_offset(found, suspects.given.pose, suspects.floors)[0]
    return found.best.value(CLOCK) + (unproven_s if unproven_s and not rules_out_offset(found, unproven_s) else 0.0)


def likeliest_offset(found: Estimate, given: np.ndarray, tolerance: np.ndarray) -> tuple[float, np.ndarray]:
    """The offset that leaves the fewest axes of an extrinsic out of tolerance, and the error that it explains.

    It is zero unless it leaves fewer than none does: one that mends an axis and spoils another needs a second fault.
    """
    twist, pose = mean_twist(found.objective), found.best.pose
    per_s, error = error_per_s(pose, twist) / tolerance, pose_error(given, pose) / tolerance

    def explained(offset_s: float) -> np.ndarray:
        return pose_error(pose @ twist.travel(offset_s), pose)

    def left(offset_s: float) -> np.ndarray:
        return error - explained(offset_s) / tolerance

    def refined(offset_s: float) -> float:
        agreeing = per_s * (np.abs(left(offset_s)) <= 2)
        return offset_s + float(agreeing @ left(offset_s) / max(agreeing @ agreeing, 1e-12))

    reachable = (np.abs(error) > 1) & (np.abs(error) < _OFFSET_MARGIN * LONGEST_OFFSET_S * np.abs(per_s))
    offsets_s = [0.0, *map(refined, error[reachable] / per_s[reachable])]
    # An axis that is about at its tolerance anyway is not spoilt by being pushed just over it.
    limits = np.where(np.abs(error) > 1, 1, np.maximum(1, np.abs(error) + 0.5))

    def faults(offset_s: float) -> int:
        excess = np.abs(left(offset_s))
        return int(np.sum(excess > limits) + np.sum((excess * tolerance)[3:] > _GROSS_M))

    def plausible(offset_s: float) -> bool:
        return bool(((np.abs(left(offset_s)) - np.abs(error)) * tolerance)[3:].max() < _GROSS_M)

    best_s = min(filter(plausible, offsets_s), key=faults)
    return float(best_s), explained(best_s)


def rules_out_offset(found: Estimate, offset_s: float) -> bool:
    """Whether the data contradict a further clock offset, even with the extrinsic that hides it best."""
    objective, best = for_comparison(found)
    other = refitted(objective, retimed(objective, best, best.value(CLOCK) + offset_s), (), FROM_NEAR)
    return _clearly_smeared(objective, other, best)


def error_per_s(T_camera_lidar: np.ndarray, twist: Twist) -> np.ndarray:
    """The error along the axes that each second of clock offset looks like."""
    return pose_error(T_camera_lidar @ twist.travel(_PROBE_S), T_camera_lidar) / _PROBE_S


def offset_matters(fit: Hypotheses, on_time_s: float = 0.0) -> bool:
    return abs(fit.value(CLOCK) - on_time_s) >= _LEAST_OFFSET_S


def _clearly_smeared(objective: Objective, worse: Hypotheses, better: Hypotheses) -> bool:
    """Noise in the twists smears the samples under any offset, the true one too. So the smear must exceed that."""
    frames, apart_s = objective.frames, abs(worse.value(CLOCK) - better.value(CLOCK))
    noise_m, noise_rad = np.linalg.norm(
        (frames.missed_motion(better) + apart_s * frames.twist_noise).reshape(2, 3), axis=1
    )
    least_rad = _LEAST_SMEAR_RAD + noise_rad + noise_m / USUAL_RANGE_M
    return gain_over(objective, better, worse) >= CLEAR_GAIN and bool(apart_rad(objective, better, worse) >= least_rad)
