"""Choosing the lens and the clock offset: faults that no extrinsic mends, and that a fitted one would absorb.

Both are fitted at once, since either can pass for the other. Then each is taken away again, and it is a fault only if
the fit without it is clearly worse, by an amount that matters.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.clock_selection import (
    clock_on_time_s,
    clock_shows,
    clock_tested,
    offset_matters,
    other_offsets,
    suggested_clock_s,
)
from lcc_validator.alignment.estimate import Estimate, Sensors
from lcc_validator.alignment.feature_set import FeatureReader, FeatureSet
from lcc_validator.alignment.late_frames import offset_by_pairing
from lcc_validator.alignment.lens_selection import centre_tested, lens_share, lens_tested, other_lenses
from lcc_validator.alignment.model import (
    ASPECT,
    BEND,
    CLOCK,
    LEAST_LENS_SHARE,
    MOTION,
    SECOND_BEND,
    ZOOM,
    Hypotheses,
    Unknown,
)
from lcc_validator.alignment.objective import Objective
from lcc_validator.alignment.refits import (
    FROM_NEAR,
    SCREEN_SAMPLES,
    TEST_SAMPLES,
    Suspects,
    best_refit,
    refitted,
    retimed,
)
from lcc_validator.alignment.search import MIN_SAMPLES, search, with_sensors_free, within_coarse_reach
from lcc_validator.compute.forks import in_parallel
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import angle_and_distance, pose_error, rigid

_NEARLY_AS_GOOD = 0.7  # Of the best score. Over a long offset the motion changes, and only some frames line up.
_MUCH_NEARER = 0.2  # Of the best fit's distance from the given extrinsic.
_SUSPICIOUS_M = 0.25  # Few mounts are further off, while the false peaks of wrong pairs mostly are.
_KEPT_SHARE = 0.8  # Of the significance, which a new pairing must keep. It loses the frames at one end.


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
    objective = within_coarse_reach(frames, given).thinned(TEST_SAMPLES)
    if len(objective) < MIN_SAMPLES:
        return None
    few, near = objective.thinned(SCREEN_SAMPLES), doubtful.best.without(MOTION) if doubtful else given
    starts = other_lenses(objective, given, suspects) + other_offsets(few, near, suspects)
    found = search(frames, best_refit(few, starts, _testable(objective, suspects, widely=True))) if starts else None
    return found if found is not None and found.convinces([given.pose]) else None


def estimate_paired_anew(
    found: Estimate, reader: FeatureReader, given: Calibration, suspects: Suspects
) -> tuple[FeatureReader, Estimate] | None:
    """The frames paired anew by the clock offset that the data suggest, and their estimate, if that holds up."""
    frames, clock_s = found.objective.frames, suggested_clock_s(found, suspects) if found.stands_out else 0.0
    shift_m = angle_and_distance(pose_error(suspects.given.pose, found.best.pose))[1]
    suspicious = not found.stands_out or shift_m > _SUSPICIOUS_M or CLOCK in found.sensors.free
    if suspicious and clock_shows(found.objective, suspects) and not frames[0].paired_later_s:
        clock_s = offset_by_pairing(frames, reader, given) or clock_s
    # A time offset that is set counts too, since a folder's frames are paired by name.
    so_far_s, lag_s = frames[0].paired_later_s, float(np.median(frames.lags_s(heading_rad(suspects.given.pose))))
    source = reader.source.paired_anew(so_far_s + clock_s - lag_s, so_far_s)
    if source is None:
        return None
    reader = replace(reader, source=source)
    again = search(reader.near(given), suspects.given.with_value(CLOCK, clock_s))
    if again is None or not again.convinces([suspects.given.pose]):
        return None
    again = with_best_sensors(again, suspects)
    as_good = again.significance >= _KEPT_SHARE * found.significance
    return (reader, again) if again.stands_out and as_good else None


def _selected(found: Estimate, suspects: Suspects) -> Sensors | None:
    """None where the estimate was made with the given ones, and these do."""
    given, objective, as_given = suspects.given, found.objective.thinned(TEST_SAMPLES), _as_given(found, suspects)
    # Two faults rarely cancel, so a pose that agrees with the given one needs no far starts and no rare faults.
    widely = not as_given or bool(suspects.distance(found.best).max() > 1)
    few, unknowns, starts = objective.thinned(SCREEN_SAMPLES), _testable(objective, suspects, widely), [found.best]
    if widely:
        # These faults mislead the position most, so other lenses are tried from the given one.
        turned = rigid(found.peaks.pose[:3, :3] @ given.pose[:3, :3].T, (0, 0, 0)) @ given.pose
        starts += other_lenses(few, given.with_poses(turned[None]), suspects)
        starts += other_offsets(few, found.best, suspects)
    best = _likeliest(list(in_parallel(lambda start: refitted(few, start, unknowns), starts)), suspects)
    lens_matters = lens_share(few, best) >= LEAST_LENS_SHARE
    if not (widely or lens_matters or offset_matters(best) or clock_on_time_s(few, best)):
        return None
    best = refitted(objective, best, unknowns, FROM_NEAR)
    sensors = Sensors(best, unknowns, on_time_s=clock_on_time_s(objective, best))
    plain = retimed(objective, found.best.with_camera(given.camera), sensors.on_time_s)
    sensors = lens_tested(objective, clock_tested(objective, sensors, plain), plain, suspects)
    sensors = centre_tested(objective, sensors, suspects)
    unchanged = not sensors.free and sensors.fit.camera == given.camera and not sensors.fit.value(CLOCK)
    return None if as_given and unchanged else sensors


def _as_given(found: Estimate, suspects: Suspects) -> bool:
    return found.best.fitted_camera == suspects.given.camera and not found.best.value(CLOCK)


def _testable(objective: Objective, suspects: Suspects, widely: bool) -> tuple[Unknown, ...]:
    return (ZOOM, BEND, SECOND_BEND, *[ASPECT] * widely, *[CLOCK] * clock_shows(objective, suspects))


def _likeliest(fits: Sequence[Hypotheses], suspects: Suspects) -> Hypotheses:
    """The best fit. But where that needs an offset and another extrinsic too, one that needs only the offset."""

    def distance(fit: Hypotheses) -> float:
        return float(np.linalg.norm(suspects.distance(fit)))

    best = max(fits, key=lambda fit: fit.score[0])
    nearly_as_good = [fit for fit in fits if fit.score[0] >= _NEARLY_AS_GOOD * abs(best.score[0])]
    nearest = min(nearly_as_good, key=distance, default=best)
    return nearest if offset_matters(best) and distance(nearest) < _MUCH_NEARER * distance(best) else best
