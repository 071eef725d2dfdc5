"""What the data show of an axis that they cannot judge: how large its error may be, or that it is clearly off.

Finding one pose among thousands takes a peak that stands out. But the calibration is one pose, named beforehand, and
if the best of a wide search lands beside it, that is seldom chance. bench/null_trials.py measures how seldom.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.alignment.estimate import BEATEN, Estimate
from lcc_validator.alignment.search import polished
from lcc_validator.geometry.pose import AXES, angle_and_distance, pose_error
from lcc_validator.limits import SEARCH_RANGE, Range
from lcc_validator.settings import Settings
from lcc_validator.verdict.judge import clock_std_s, shifts_px
from lcc_validator.verdict.result import Finding, Result
from lcc_validator.verdict.rule import CAP_FLOORS, TOLERANCE_STDS, floors, rule
from lcc_validator.verdict.statistics import MIN_CONTROL, Statistics

# A peak that does not stand out, in standard deviations. On real images that do not belong to their clouds, a third of
# the best peaks reach this significance and an eighth this margin. Hardly one in 300 also lies beside the calibration.
_MIN_SIGNIFICANCE, _MIN_PEAK_MARGIN = 5.5, 1.0
_BESIDE = Range(1.25, 0.5)  # So near it confirms the calibration. The shift allows for a speed that is not known.
_NEAR = Range(3.5, 0.6)  # So near it may tell against it. Most chance peaks lie further off.

_LEAST_FLOORS = 2  # A bound allows so much beyond the reading, since few edges may all err one way.
_WIDEST_BOUND = np.repeat([SEARCH_RANGE.deg / 2, 2 * SEARCH_RANGE.m], 3)  # A wider one says nothing.
_CLEAR_LOSS = 2.0  # In standard deviations, of every peak that the calibration could be taken for.


def with_bounds(result: Result, settings: Settings, *, exact_clock: bool) -> Result:
    """With a bound on each unjudged axis that has one, and each turn that clearly loses judged at the cap."""
    found, given = result.estimate, result.calibration.T_camera_lidar
    if found is None or all(axis.status != "unjudged" for axis in result.axes.values()):
        return result
    if not found.stands_out:
        if not _promising(found) or not _within(_NEAR, pose_error(given, found.best.pose)):
            return result
        found = polished(found)

    statistics, error = Statistics(found.objective, found.best), pose_error(given, found.best.pose)
    std = np.sqrt(np.diag(statistics.covariance(clock_std_s=clock_std_s(found, statistics, exact_clock))))
    floor, beside = floors(settings), _within(_BESIDE, error)
    cap, reach = CAP_FLOORS * floor, np.maximum(TOLERANCE_STDS * std, _LEAST_FLOORS * floor)

    # The truth may lie at any peak that is not beaten. That the best is beside the calibration speaks against far ones.
    rivals = [rival for rival in found.rivals if rival.deficit < BEATEN and not (beside and rival.is_far)]
    bound = np.max([np.abs(error - offset) for offset in (0 * error, *(rival.offset for rival in rivals))], 0) + reach
    bound = np.maximum(bound, (np.abs(error) + cap) * (statistics.controls(cap) < MIN_CONTROL))
    bounded = (bound < _WIDEST_BOUND) & (found.stands_out or beside)
    loses = (np.abs(error) > cap) & (TOLERANCE_STDS * std <= cap) & _clearly_loses(found, error)

    axes, flagged = dict(result.axes), []
    for at, (name, axis) in enumerate(result.axes.items()):
        if axis.status == "unjudged" and loses[at]:
            shift_px = shifts_px(found, result.calibration, error)[at]
            axes[name] = replace(rule(name, error[at], cap[at] / TOLERANCE_STDS, cap[at]), shift_px=shift_px)
            flagged.append(name)
        elif axis.status == "unjudged" and bounded[at]:
            axes[name] = replace(axis, bound=float(bound[at]))
    result = replace(result, axes=axes)
    return result.with_two_causes(_thin_evidence(result, flagged)) if flagged and not found.stands_out else result


def _promising(found: Estimate) -> bool:
    ahead = found.peak_margin is None or found.peak_margin >= _MIN_PEAK_MARGIN
    return found.at_rest and found.significance >= _MIN_SIGNIFICANCE and ahead


def _within(limits: Range, error: np.ndarray) -> bool:
    turn_deg, shift_m = angle_and_distance(error)
    return bool(turn_deg <= limits.deg and shift_m <= limits.m)


def _clearly_loses(found: Estimate, error: np.ndarray) -> np.ndarray:
    """For each axis, whether it is a turn, and no peak about as good as the best is nearer to the calibration on it."""
    loses = np.arange(len(AXES)) < 3
    for rival in found.rivals:
        from_rival = error - rival.offset
        if rival.deficit < _CLEAR_LOSS and angle_and_distance(from_rival)[0] < _NEAR.deg:
            loses &= np.abs(from_rival) >= np.abs(error) / 2
    return loses


def _thin_evidence(result: Result, names: list[str]) -> Finding:
    sizes = " and ".join(f"{name} is {result.axes[name].size} off" for name in names)
    message = (
        f"Either {sizes}, or these few edges line up there by chance: the calibration clearly fits worse, but the data "
        "do not pin a better one, so record more places."
    )
    return Finding("poor_scene", message, "warn", details={"separable": False, "axes": names})
