"""Whether the lens is not the given one: the lenses worth trying, and the simplest that the data accept."""

from __future__ import annotations

import math
from functools import partial
from typing import Sequence

import numpy as np

from lcc_validator.alignment.estimate import Estimate, Sensors
from lcc_validator.alignment.model import (
    ASPECT,
    BEND,
    CENTRE,
    CLOCK,
    LEAST_LENS_SHARE,
    MOTION,
    ZOOM,
    Hypotheses,
    Unknown,
)
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.refits import (
    CLEAR_GAIN,
    FROM_NEAR,
    HINTING_GAIN,
    PROMISING,
    SMALL_LOSS,
    Suspects,
    apart_rad,
    best_refit,
    for_comparison,
    gain_over,
    refitted,
    retimed,
)
from lcc_validator.alignment.search import coarse_match, side_by_side
from lcc_validator.geometry.pose import perturbed, pose_error
from lcc_validator.geometry.wide_lenses import EquirectangularLens

_LEAST_LENS_SHARE_IN_ONE_VIEW = 0.02  # In one view the quirks of a few objects do not cancel.
_SAME_FIT_RAD = math.radians(0.08)  # A simpler cause stands if it fits as nearly as a good real lens does.
_SHARE_LEFT = 0.2  # A known mistake stands if it leaves only this share of the misfit, as the lens meant has flaws too.
_WIDEST_CENTRE_DEG = 2.0  # A principal point that is taken for the image's middle is seldom further off than this.

# Starts for faults that are too large for the optimiser to reach. Each is within reach of the next.
_OTHER_LENSES = {ZOOM: (-0.2, -0.13, -0.06, 0.06, 0.14, 0.25), BEND: (-0.2, -0.1, 0.1, 0.2), ASPECT: (-0.07, 0.07)}
_LENSES_FOLLOWED = 2  # Each costs a fit.


def other_lenses(objective: Objective, start: Hypotheses, suspects: Suspects) -> list[Hypotheses]:
    starts = [start.with_camera(camera) for camera in suspects.mistaken_cameras]
    starts += [start.with_value(unknown, value) for unknown, values in _OTHER_LENSES.items() for value in values]
    matches = side_by_side(objective.frames, partial(coarse_match, objective), starts)
    matches.sort(key=lambda match: -match.significance)
    return [match.peak.without(MOTION) for match in matches[:_LENSES_FOLLOWED] if match.significance >= PROMISING]


def lens_tested(objective: Objective, sensors: Sensors, plain: Hypotheses, suspects: Suspects) -> Sensors:
    """The simplest lens that the data accept: as given, a known mistake, other focal lengths, or other distortion."""
    best, given, clock = sensors.fit, suspects.given.camera, (CLOCK,) * (CLOCK in sensors.free)

    def choice(starts: Sequence[Hypotheses], *lens: Unknown) -> Sensors:
        return sensors._replace(fit=best_refit(objective, starts, (*lens, *clock)), free=(*lens, *clock))

    as_given = choice([best.with_camera(given), retimed(objective, plain, best.value(CLOCK))])
    if gain_over(objective, best, as_given.fit) < SMALL_LOSS:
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
        return gain_over(objective, best, simpler) < SMALL_LOSS or apart_rad(objective, best, simpler) < within_rad

    nearly_all_rad = max(_SAME_FIT_RAD, _SHARE_LEFT * apart_rad(objective, best, as_given.fit))
    accepted = [each for each in mistaken if as_good(each.fit, nearly_all_rad)]
    accepted += [each for each in focal_lengths if as_good(each.fit, _SAME_FIT_RAD)]
    one_view = len(np.unique(objective.frames.views[objective.frame])) == 1
    least_share = _LEAST_LENS_SHARE_IN_ONE_VIEW if one_view else LEAST_LENS_SHARE
    for each in (*accepted, sensors):
        if (
            lens_share(objective, each.fit) >= least_share
            and gain_over(objective, each.fit, as_given.fit) >= CLEAR_GAIN
        ):
            return each
    # Short of proof, a focal length that fits better is still used: otherwise the pose would absorb its error.
    hinted = gain_over(objective, zoomed.fit, as_given.fit) >= HINTING_GAIN
    return zoomed._replace(proven=False) if hinted and abs(zoomed.fit.value(ZOOM)) >= LEAST_LENS_SHARE else as_given


def centre_tested(objective: Objective, sensors: Sensors, suspects: Suspects) -> Sensors:
    """A principal point is fitted only where that beats the turn which it would otherwise be taken for."""
    if not _may_be_the_centre(sensors.fit, suspects.given.pose, suspects.floors):
        return sensors
    other = _centre_for_turn(objective, sensors.fit, suspects.given.pose, suspects.floors)
    if gain_over(objective, other, sensors.fit) < CLEAR_GAIN:
        return sensors
    free = (*sensors.free, *CENTRE)
    return sensors._replace(fit=refitted(objective, other, free, FROM_NEAR), free=free, proven=True)


def centre_explains_turn(found: Estimate, given: np.ndarray, floors: np.ndarray) -> np.ndarray | None:
    """The shift of the principal point, in focal lengths, that explains an error of pitch or yaw about as well."""
    if not _may_be_the_centre(found.best, given, floors):
        return None
    objective, best = for_comparison(found)
    other = _centre_for_turn(objective, best, given, floors)
    return np.array(list(map(other.value, CENTRE))) if gain_over(objective, best, other) < SMALL_LOSS else None


def lens_share(objective: Objective, fit: Hypotheses) -> float:
    """How far the fitted lens moves the outer samples, as a share of their distance from the centre."""
    shift_px, u, v = objective.apart_px(fit, fit.with_camera(objective.frames.camera))
    radius_px = np.hypot(u - fit.camera.cx, v - fit.camera.cy)
    return float(np.quantile(shift_px, 0.9) / np.quantile(radius_px, 0.9)) if len(u) else 0.0


def _may_be_the_centre(fit: Hypotheses, given: np.ndarray, floors: np.ndarray) -> bool:
    if isinstance(fit.camera.lens, EquirectangularLens):  # Its centre is the image's by definition.
        return False
    turn_deg = np.abs(pose_error(given, fit.pose)[:3])
    return bool((turn_deg[1:] > floors[1:3]).any() and turn_deg.max() <= _WIDEST_CENTRE_DEG)


def _centre_for_turn(objective: Objective, fit: Hypotheses, given: np.ndarray, floors: np.ndarray) -> Hypotheses:
    """The best fit that has the given pitch, yaw or both, and the principal point that makes up for it."""
    error = pose_error(given, fit.pose)
    turns = [error * np.eye(6)[axis] for axis in (1, 2) if abs(error[axis]) > floors[axis]] or [0 * error]
    turns += [np.sum(turns, axis=0)] * (len(turns) > 1)
    return best_refit(objective, [_with_centre_moved(objective, fit, turn) for turn in turns], (), FROM_NEAR)


def _with_centre_moved(objective: Objective, fit: Hypotheses, turn: np.ndarray) -> Hypotheses:
    turned = fit.with_poses(perturbed(fit.pose, turn)[None])
    (u, v, in_view), (turned_u, turned_v, _) = objective.pixels(fit), objective.pixels(turned)
    for unknown, shift_px in zip(CENTRE, (u - turned_u, v - turned_v)):
        turned = turned.with_value(unknown, fit.value(unknown) + np.nanmean(shift_px[in_view]) / fit.fitted_camera.fx)
    return turned
