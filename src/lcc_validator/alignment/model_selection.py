"""Choosing the lens and the clock offset: faults that no extrinsic mends, and that a fitted one would absorb.

Both are fitted at once, since either can pass for the other. Then each is taken away again, and it is a fault only if
the fit without it is clearly worse, by an amount that matters.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.blocks import divide
from lcc_validator.alignment.estimate import Estimate, Sensors
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.model import (
    ASPECT,
    BEND,
    CENTRE,
    CLOCK,
    GUESSED_SWEEP,
    LEAST_LENS_SHARE,
    LENS,
    MOTION,
    SECOND_BEND,
    SWEEP,
    ZOOM,
    Hypotheses,
    Unknown,
)
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.optimiser import CLOSE, optimise
from lcc_validator.alignment.search import MIN_SAMPLES, coarse_match, search, with_sensors_free, within_coarse_reach
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.pose import perturbed, pose_error, rigid
from lcc_validator.limits import LONGEST_OFFSET_S

_SCAN_SAMPLES, _SCREEN_SAMPLES, _TEST_SAMPLES = 4_000, 8_000, 30_000  # To pick starts, to fit them, to compare fits.
_FROM_AFAR, _FROM_NEAR = (2, 1, 0), (1, 0)  # The levels through which a fit goes.
_PLAUSIBLE_STDS = 2.5  # The motion stays this near its prior: a wild sweep imitates a wrong lens, and would clear it.

# In standard deviations: the gain that proves a fault or hints at one, and the loss that a simpler cause is forgiven.
_CLEAR_GAIN, _HINTING_GAIN, _SMALL_LOSS = 3.5, 3.0, 2.0

# No real lens or clock is perfect, and enough data prove any flaw. These are the least that count as a fault.
_LEAST_LENS_SHARE_IN_ONE_VIEW = 0.02  # In one view the quirks of a few objects do not cancel.
_LEAST_OFFSET_S = 0.005  # At 10 m/s, the floor of a shift.
_LEAST_SMEAR_RAD = math.radians(0.05)  # The mean misalignment that an offset leaves under the best extrinsic.
_SAME_FIT_RAD = math.radians(0.08)  # A simpler cause stands if it fits as nearly as a good real lens does.
_SHARE_LEFT = 0.2  # A known mistake stands if it leaves only this share of the misfit, as the lens meant has flaws too.
_DESKEWED_BELOW = {SWEEP: 0.4, GUESSED_SWEEP: 0.25}  # About halfway to the least share that a raw sweep has.
_WIDEST_CENTRE_DEG = 2.0  # A principal point that is taken for the image's middle is seldom further off than this.

# Starts for faults that are too large for the optimiser to reach.
_OFFSETS_S = (LONGEST_OFFSET_S * np.sinh(2 * np.linspace(-1, 1, 101)) / np.sinh(2)).tolist()  # 11 ms apart near zero.
_MOTIONS_TRIED = 7  # From the sharpest left turn to the sharpest right.
_OTHER_LENSES = {ZOOM: (-0.2, -0.13, -0.06, 0.06, 0.14, 0.25), BEND: (-0.2, -0.1, 0.1, 0.2), ASPECT: (-0.07, 0.07)}
_LENSES_FOLLOWED, _PROMISING = 2, 4.5  # The best few, if their significance is about what chance reaches or more.
_NEARLY_AS_GOOD = 0.7  # Of the best score. Over a long offset the motion changes, and only some frames line up.


@dataclass(frozen=True, eq=False)
class Suspects:
    """What is given, and what may have been meant instead."""

    given: Hypotheses
    mistaken_cameras: Sequence[Camera]
    floors: np.ndarray
    """The least tolerance of each axis."""
    exact_clock: bool = False

    def at(self, found: Estimate) -> Suspects:
        """For a given extrinsic that is of no use: with an estimate's in its place."""
        return replace(self, given=self.given.with_poses(found.best.poses))

    def distance(self, fit: Hypotheses) -> np.ndarray:
        """From the given extrinsic, on each axis in floors."""
        return np.abs(pose_error(fit.pose, self.given.pose)) / self.floors


def with_best_sensors(found: Estimate, suspects: Suspects) -> Estimate:
    """From an estimate that stands out, the one with the lens and clock that the data ask for."""
    sensors = _selected(found, suspects)
    if sensors is None:
        return found
    # A fault may have hidden the true peak and its rivals from the search, which a mere hint of one cannot have.
    nearby = _as_given(found, suspects) and not sensors.proven and not sensors.fit.value(CLOCK)
    if nearby:
        rivals = sensors.fit.with_poses(found.peaks.poses[1:])
        again: Estimate | None = replace(found, peaks=Hypotheses.joined([sensors.fit, rivals]))
    else:
        again = search(found.objective.frames, sensors.fit)
    again = again and with_sensors_free(again, sensors)
    # If the choice does not hold up, the first estimate stands. Unless that rested on another lens or clock too.
    return again if again and (again.stands_out or not _as_given(found, suspects)) else found


def search_with_other_sensors(frames: FeatureSet, doubtful: Estimate | None, suspects: Suspects) -> Estimate | None:
    """Where no extrinsic stands out, not even the best that was found: one that does with another lens or offset."""
    given = suspects.given
    objective = within_coarse_reach(frames, given).thinned(_TEST_SAMPLES)
    if len(objective) < MIN_SAMPLES:
        return None
    few, near = objective.thinned(_SCREEN_SAMPLES), doubtful.best.without(MOTION) if doubtful else given
    starts = _other_lenses(objective, given, suspects) + _other_offsets(few, near, suspects)
    found = search(frames, _best(few, starts, _testable(objective, suspects, widely=True))) if starts else None
    return found if found is not None and found.convinces([given.pose]) else None


def promising_offset(doubtful: Estimate, suspects: Suspects) -> float:
    """Where nothing stands out: the clock offset with which the given extrinsic fits best, if better than by chance."""
    objective = within_coarse_reach(doubtful.objective.frames, suspects.given).thinned(_SCREEN_SAMPLES)
    starts = _other_offsets(objective, suspects.given, suspects) if len(objective) >= MIN_SAMPLES else []
    return starts[0].value(CLOCK) if starts and coarse_match(objective, starts[0]).significance >= _PROMISING else 0.0


def rules_out_offset(found: Estimate, offset_s: float) -> bool:
    """Whether the data contradict a further clock offset, even with the extrinsic that hides it best."""
    objective, best = _for_comparison(found)
    retimed = _refitted(objective, _retimed(objective, best, best.value(CLOCK) + offset_s), (), _FROM_NEAR)
    return _clearly_smeared(objective, retimed, best)


def centre_explains_turn(found: Estimate, given: np.ndarray, floors: np.ndarray) -> np.ndarray | None:
    """The shift of the principal point, in focal lengths, that explains an error of pitch or yaw about as well."""
    if not _may_be_the_centre(found.best, given, floors):
        return None
    objective, best = _for_comparison(found)
    other = _centre_for_turn(objective, best, given)
    return np.array(list(map(other.value, CENTRE))) if _gain(objective, best, other) < _SMALL_LOSS else None


def _for_comparison(found: Estimate) -> tuple[Objective, Hypotheses]:
    """The best peak, fitted just as its alternative will be."""
    objective = found.objective.searchable.thinned(_TEST_SAMPLES).holding((*LENS, CLOCK))
    return objective, _refitted(objective, found.best, (), (0,))


def is_deskewed(fit: Hypotheses) -> bool:
    """Whether the fit leaves next to nothing of the sweep's motion in the clouds."""
    return any(abs(fit.value(share)) < limit for share, limit in _DESKEWED_BELOW.items() if share.name in fit.values)


def mean_twist(objective: Objective) -> Twist:
    """The measured motion, weighted by the samples of the leading term."""
    leading, twists = objective.terms[0], objective.frames.measured_twists
    weights = np.bincount(leading.points.frame, np.abs(leading.weight), twists.shape[1])
    return Twist(*np.split(twists @ weights / weights.sum(), 2))


def _selected(found: Estimate, suspects: Suspects) -> Sensors | None:
    """None where the estimate was made with the given ones, and these do."""
    given, objective, as_given = suspects.given, found.objective.thinned(_TEST_SAMPLES), _as_given(found, suspects)
    # Two faults rarely cancel, so a pose that agrees with the given one needs no far starts and no rare faults.
    widely = not as_given or bool(suspects.distance(found.best).max() > 1)
    few, unknowns, starts = objective.thinned(_SCREEN_SAMPLES), _testable(objective, suspects, widely), [found.best]
    if widely:
        # These faults mislead the position most, so other lenses are tried from the given one.
        turned = rigid(found.peaks.pose[:3, :3] @ given.pose[:3, :3].T, (0, 0, 0)) @ given.pose
        starts += _other_lenses(few, given.with_poses(turned[None]), suspects)
        starts += _other_offsets(few, found.best, suspects)
    best = _likeliest([_refitted(few, start, unknowns) for start in starts], suspects)
    lens_matters = _lens_share(few, best) >= LEAST_LENS_SHARE
    if not (widely or lens_matters or _offset_matters(best) or _on_time_s(few, best)):
        return None
    best = _refitted(objective, best, unknowns, _FROM_NEAR)
    sensors = Sensors(best, unknowns, on_time_s=_on_time_s(objective, best))
    plain = _retimed(objective, found.best.with_camera(given.camera), sensors.on_time_s)
    sensors = _lens_tested(objective, _clock_tested(objective, sensors, plain), plain, suspects)
    sensors = _centre_tested(objective, sensors, suspects)
    unchanged = not sensors.free and sensors.fit.camera == given.camera and not sensors.fit.value(CLOCK)
    return None if as_given and unchanged else sensors


def _on_time_s(objective: Objective, fit: Hypotheses) -> float:
    """A driver that deskews a cloud moves all its points to the stamp, whatever times they keep."""
    return objective.frames.offset_to_stamps_s(heading_rad(fit.pose)) if is_deskewed(fit) else 0.0


def _as_given(found: Estimate, suspects: Suspects) -> bool:
    return found.best.fitted_camera == suspects.given.camera and not found.best.value(CLOCK)


def _clock_tested(objective: Objective, sensors: Sensors, plain: Hypotheses) -> Sensors:
    lens = tuple(unknown for unknown in sensors.free if unknown != CLOCK)
    if CLOCK not in sensors.free and not sensors.on_time_s:
        return sensors

    def punctual(on_time_s: float) -> Sensors:
        starts = [_retimed(objective, start, on_time_s) for start in (sensors.fit, plain)]
        return sensors._replace(fit=_best(objective, starts, lens), free=lens, on_time_s=on_time_s)

    def holds(choice: Sensors) -> bool:
        late = CLOCK in sensors.free and _offset_matters(sensors.fit, choice.on_time_s)
        return not (late and _clearly_smeared(objective, choice.fit, sensors.fit))

    if holds(first := punctual(sensors.on_time_s)):
        return first
    # Guessed point times show poorly whether a cloud is deskewed, so the clock may overrule them.
    other_s = objective.frames.offset_to_stamps_s(heading_rad(plain.pose)) - sensors.on_time_s
    guessed = GUESSED_SWEEP.name in sensors.fit.values and abs(other_s - sensors.on_time_s) > _LEAST_OFFSET_S
    return second._replace(on_time_tested=True) if guessed and holds(second := punctual(other_s)) else sensors


def _centre_tested(objective: Objective, sensors: Sensors, suspects: Suspects) -> Sensors:
    """A principal point is fitted only where that beats the turn which it would otherwise be taken for."""
    if not _may_be_the_centre(sensors.fit, suspects.given.pose, suspects.floors):
        return sensors
    other = _centre_for_turn(objective, sensors.fit, suspects.given.pose)
    if _gain(objective, other, sensors.fit) < _CLEAR_GAIN:
        return sensors
    free = (*sensors.free, *CENTRE)
    return sensors._replace(fit=_refitted(objective, other, free, _FROM_NEAR), free=free, proven=True)


def _may_be_the_centre(fit: Hypotheses, given: np.ndarray, floors: np.ndarray) -> bool:
    turn_deg = np.abs(pose_error(given, fit.pose)[:3])
    return bool((turn_deg[1:] > floors[1:3]).any() and turn_deg.max() <= _WIDEST_CENTRE_DEG)


def _centre_for_turn(objective: Objective, fit: Hypotheses, given: np.ndarray) -> Hypotheses:
    """The fit with the given pitch and yaw, and the principal point that makes up for them."""
    turned = fit.with_poses(perturbed(fit.pose, [0, *pose_error(given, fit.pose)[1:3], 0, 0, 0])[None])
    (u, v, in_view), (turned_u, turned_v, _) = objective.pixels(fit), objective.pixels(turned)
    for unknown, shift_px in zip(CENTRE, (u - turned_u, v - turned_v)):
        turned = turned.with_value(unknown, fit.value(unknown) + np.nanmean(shift_px[in_view]) / fit.fitted_camera.fx)
    return _refitted(objective, turned, (), _FROM_NEAR)


def _lens_tested(objective: Objective, sensors: Sensors, plain: Hypotheses, suspects: Suspects) -> Sensors:
    """The simplest lens that the data accept: as given, a known mistake, other focal lengths, or other distortion."""
    best, given, clock = sensors.fit, suspects.given.camera, (CLOCK,) * (CLOCK in sensors.free)

    def choice(starts: Sequence[Hypotheses], *lens: Unknown) -> Sensors:
        return sensors._replace(fit=_best(objective, starts, (*lens, *clock)), free=(*lens, *clock))

    as_given = choice([best.with_camera(given), _retimed(objective, plain, best.value(CLOCK))])
    if _gain(objective, best, as_given.fit) < _SMALL_LOSS:
        return as_given
    zoom = best.fitted_camera.fx / given.fx
    zoom_alone = best.with_camera(given).with_value(ZOOM, zoom - 1)
    zoomed = choice([zoom_alone, as_given.fit], ZOOM)
    focal_lengths = [zoomed]
    if ASPECT in sensors.free:
        stretched = zoom_alone.with_value(ASPECT, best.fitted_camera.fy / given.fy / zoom - 1)
        focal_lengths.append(choice([stretched], ZOOM, ASPECT))
    mistaken = [choice([best.with_camera(camera)]) for camera in suspects.mistaken_cameras]

    def as_good(simpler: Hypotheses, within_rad: float) -> bool:
        return _gain(objective, best, simpler) < _SMALL_LOSS or _apart_rad(objective, best, simpler) < within_rad

    nearly_all_rad = max(_SAME_FIT_RAD, _SHARE_LEFT * _apart_rad(objective, best, as_given.fit))
    accepted = [each for each in mistaken if as_good(each.fit, nearly_all_rad)]
    accepted += [each for each in focal_lengths if as_good(each.fit, _SAME_FIT_RAD)]
    one_view = len(np.unique(objective.frames.views[objective.frame])) == 1
    least_share = _LEAST_LENS_SHARE_IN_ONE_VIEW if one_view else LEAST_LENS_SHARE
    for each in (*accepted, sensors):
        if _lens_share(objective, each.fit) >= least_share and _gain(objective, each.fit, as_given.fit) >= _CLEAR_GAIN:
            return each
    # Short of proof, a focal length that fits better is still used: otherwise the pose would absorb its error.
    hinted = _gain(objective, zoomed.fit, as_given.fit) >= _HINTING_GAIN
    return zoomed._replace(proven=False) if hinted and abs(zoomed.fit.value(ZOOM)) >= LEAST_LENS_SHARE else as_given


def _testable(objective: Objective, suspects: Suspects, widely: bool) -> tuple[Unknown, ...]:
    """A clock shows only where the rig moved, and its motion was measured."""
    clock_shows = not suspects.exact_clock and objective.frames.measured_twists[:, objective.frame].any()
    return (ZOOM, BEND, SECOND_BEND, *[ASPECT] * widely, *[CLOCK] * bool(clock_shows))


def _other_offsets(objective: Objective, found: Hypotheses, suspects: Suspects) -> list[Hypotheses]:
    """The best offset with the given extrinsic, and with any. In turns the optimiser reaches only the nearest peak.

    A search that ignored an offset settled on the frames that share one motion. So the other extrinsics are the one
    that it found, moved back along each of a few of the motions.
    """
    if CLOCK not in _testable(objective, suspects, widely=True):
        return []
    twists, few, found = objective.frames.measured_twists, objective.thinned(_SCAN_SAMPLES), found.without(MOTION)
    by_turn = np.argsort(twists[5])[np.linspace(0, twists.shape[1] - 1, _MOTIONS_TRIED).round().astype(int)]
    motions, tried = [Twist(*np.split(twists[:, at], 2)) for at in np.unique(by_turn)], []
    for offset_s in _OFFSETS_S:
        moved_back = [found.pose @ motion.travel(offset_s - found.value(CLOCK)) for motion in motions]
        batch = found.with_poses(np.array([suspects.given.pose, *moved_back])).with_value(CLOCK, offset_s)
        tried.append(replace(batch, score=few.score_poses(batch, batch.poses, LEVELS - 1)))
    with_given = max((batch[:1] for batch in tried), key=lambda fit: fit.score[0])
    with_any = Hypotheses.joined(tried).best_first()[:1]
    return [with_given, with_any] if with_any.score[0] > with_given.score[0] else [with_given]


def _other_lenses(objective: Objective, start: Hypotheses, suspects: Suspects) -> list[Hypotheses]:
    starts = [start.with_camera(camera) for camera in suspects.mistaken_cameras]
    starts += [start.with_value(unknown, value) for unknown, values in _OTHER_LENSES.items() for value in values]
    matches = sorted((coarse_match(objective, start) for start in starts), key=lambda match: -match.significance)
    return [match.peak.without(MOTION) for match in matches[:_LENSES_FOLLOWED] if match.significance >= _PROMISING]


def _likeliest(fits: Sequence[Hypotheses], suspects: Suspects) -> Hypotheses:
    """The best fit. But where that needs an offset and another extrinsic too, one that needs only the offset."""

    def distance(fit: Hypotheses) -> float:
        return float(np.linalg.norm(suspects.distance(fit)))

    best = max(fits, key=lambda fit: fit.score[0])
    nearly_as_good = [fit for fit in fits if fit.score[0] >= _NEARLY_AS_GOOD * abs(best.score[0])]
    nearest = min(nearly_as_good, key=distance, default=best)
    return nearest if _offset_matters(best) and distance(nearest) < _SHARE_LEFT * distance(best) else best


def _best(objective: Objective, starts: Sequence[Hypotheses], free: Sequence[Unknown]) -> Hypotheses:
    return max((_refitted(objective, start, free) for start in starts), key=lambda fit: fit.score[0])


def _refitted(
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


def _retimed(objective: Objective, fit: Hypotheses, offset_s: float) -> Hypotheses:
    """With another offset, and the extrinsic that hides the change as well as a steady motion would."""
    pose = fit.pose @ mean_twist(objective).travel(offset_s - fit.value(CLOCK))
    return fit.with_poses(pose[None]).with_value(CLOCK, offset_s)


def _gain(objective: Objective, better: Hypotheses, worse: Hypotheses) -> float:
    return divide(objective, better).significance(objective.scores(better) - objective.scores(worse))


def _apart_rad(objective: Objective, one: Hypotheses, other: Hypotheses) -> float:
    """How far apart two fits put the samples, on average."""
    apart_px = objective.apart_px(one, other)[0]
    return float(apart_px.mean()) / one.camera.fx if len(apart_px) else math.inf


def _clearly_smeared(objective: Objective, worse: Hypotheses, better: Hypotheses) -> bool:
    least_rad = _LEAST_SMEAR_RAD + np.linalg.norm(objective.frames.missed_motion(better)[3:])
    return _gain(objective, better, worse) >= _CLEAR_GAIN and bool(_apart_rad(objective, better, worse) >= least_rad)


def _offset_matters(fit: Hypotheses, on_time_s: float = 0.0) -> bool:
    return abs(fit.value(CLOCK) - on_time_s) >= _LEAST_OFFSET_S


def _lens_share(objective: Objective, fit: Hypotheses) -> float:
    """How far the fitted lens moves the outer samples, as a share of their distance from the centre."""
    shift_px, u, v = objective.apart_px(fit, fit.with_camera(objective.frames.camera))
    radius_px = np.hypot(u - fit.camera.cx, v - fit.camera.cy)
    return float(np.quantile(shift_px, 0.9) / np.quantile(radius_px, 0.9)) if len(u) else 0.0
