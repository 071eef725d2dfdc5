"""Judging a calibration against the estimate that the data give."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from lcc_validator.alignment.blocks import Blocks, divide
from lcc_validator.alignment.clock_selection import USUAL_RANGE_M, timing_of
from lcc_validator.alignment.estimate import Estimate
from lcc_validator.alignment.model import CLOCK, COLUMN_READOUT, GUESSED_SWEEP, ROW_READOUT, SWEEP
from lcc_validator.frames.sweep import heading_rad
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, perturbed, pose_error
from lcc_validator.limits import SEARCH_RANGE
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import Axis, Result
from lcc_validator.verdict.rule import CAP_FLOORS, TOLERANCE_STDS, floors, none_judged, rule, tolerance_of
from lcc_validator.verdict.statistics import MIN_CONTROL, Statistics
from lcc_validator.verdict.stereo import with_stereo_reading

_SHIFT_SAMPLES = 2_000  # Enough for a median.
_USUAL_CLOCK_STD_S = 0.002  # Half an exposure: stamps are for its start, its middle or its end.
_PINNED_SHARE = 0.5  # Of the prior's standard deviation.
_NO_EDGES = (
    "the LiDAR has too few edges in the camera's view",
    "Record objects with clear outlines in front of both sensors, and check which way the transform maps.",
)
_NO_AGREEMENT = (
    f"no extrinsic within {SEARCH_RANGE} lines the edges up clearly better than others do",
    "Record more places with poles, corners and markings in good light.",
)
_NO_CONTROL = "a known error on it did not show on held-out evidence"
_ASSUMED_EXPOSURE = (
    "The exposure was taken to be when the sweep passed the camera's axis. If it was not and the rig moved, each 10 ms "
    "reads as 1 cm along the direction of travel for each m/s: record while standing, or with per-point times."
)


def judge(found: Estimate | None, calibration: Calibration, settings: Settings, *, exact_clock: bool = True) -> Result:
    """Test an estimate, and judge a calibration against it if it holds up."""
    if found is None:
        return Result(calibration, none_judged(*_NO_EDGES))
    if not found.stands_out:
        evidence = _counts(found, divide(found.objective, found.best))
        return Result(calibration, none_judged(*_NO_AGREEMENT), evidence=evidence, estimate=found)

    statistics = Statistics(found.objective, found.best)
    evidence = {**_counts(found, statistics.blocks), "fitted": _pinned(found, statistics)}
    evidence["timing"] = timing_of(found)._asdict()
    covariance = statistics.covariance(found.rivals, clock_std_s(found, statistics, exact_clock))
    cap = CAP_FLOORS * floors(settings)
    failing = 2 * tolerance_of(np.sqrt(np.diag(covariance)), floors(settings))
    evidence["controls"] = dict(zip(AXES, statistics.controls(failing.clip(cap, 2 * cap)).tolist()))
    result = Result(calibration, {}, T_camera_lidar=found.best.pose, covariance=covariance, evidence=evidence)
    result = replace(result, estimate=found)
    result = replace(result, axes=axes_of(result, calibration.T_camera_lidar, settings))
    if result.alarms & set(AXES[3:]) and found.objective.frames.exposure_assumed and not found.sensors.on_time_s:
        result = replace(result, notes=(_ASSUMED_EXPOSURE,))
    return with_stereo_reading(result, found)


def axes_of(result: Result, T_camera_lidar: np.ndarray, settings: Settings) -> dict[str, Axis]:
    """Judge any extrinsic against a result's estimate, which has held up."""
    found = result.estimate
    assert found is not None and result.covariance is not None
    error, std = pose_error(T_camera_lidar, found.best.pose), np.sqrt(np.diag(result.covariance))
    floor, moves_px, axes = floors(settings), shifts_px(found, result.calibration, error), {}
    for at, name in enumerate(AXES):
        doubt = "" if result.evidence["controls"][name] >= MIN_CONTROL else _NO_CONTROL
        axes[name] = replace(rule(name, error[at], std[at], floor[at], doubt), shift_px=moves_px[at])
    return axes


def clock_std_s(found: Estimate, statistics: Statistics, exact_clock: bool) -> float:
    """How far the moment of the exposure may be from where it is taken to be, beyond the noise of a fit."""
    frames = found.objective.frames
    if CLOCK in found.sensors.free:
        # The offset is read from how the frames' motions differ, so what each frame's motion misses misleads it.
        missed = np.linalg.norm(frames.missed_motion(found.best).reshape(2, 3), axis=1)
        spread = np.linalg.norm(frames.measured_twists.std(1).reshape(2, 3), axis=1)
        by_m = np.array([1, USUAL_RANGE_M])
        return float(missed @ by_m / max(spread @ by_m, 1e-9))
    doubts_s = [] if exact_clock else [_USUAL_CLOCK_STD_S]
    for unknown, std in statistics.stds().items():
        value = abs(found.best.value(unknown))
        if unknown in (ROW_READOUT, COLUMN_READOUT) and not exact_clock:
            # A stamp may be for the first line or for the middle one, and the tolerance is to cover both.
            doubts_s.append(np.hypot(value, std) / 2 / TOLERANCE_STDS)
        # So is it to cover the other reading of the sweep, deskewed or not, unless the data rule that out.
        other_share = float(bool(found.sensors.on_time_s))
        undecided = not found.sensors.on_time_tested and abs(value - other_share) < TOLERANCE_STDS * std
        if unknown in (SWEEP, GUESSED_SWEEP) and undecided:
            doubts_s.append(frames.offset_to_stamps_s(heading_rad(found.best.pose)) / TOLERANCE_STDS)
    return float(np.linalg.norm(doubts_s))


def _pinned(found: Estimate, statistics: Statistics) -> dict[str, dict[str, float]]:
    """The unknowns beside the pose of which the data tell more than was known beforehand."""
    stds = {unknown: std for unknown, std in statistics.stds().items() if std < _PINNED_SHARE * unknown.prior_std}
    return {unknown.name: {"value": found.best.value(unknown), "std": std} for unknown, std in stds.items()}


def _counts(found: Estimate, blocks: Blocks) -> dict[str, Any]:
    objective = found.objective
    return {
        "views": len(np.unique(objective.frames.views[objective.frame])),
        "edges": len(objective.searchable),
        "blocks": blocks.count,
        "significance": found.significance,
        "lead": found.peak_margin,
    }


def shifts_px(found: Estimate, calibration: Calibration, error: np.ndarray) -> list[float]:
    """The median shift of the samples, in pixels of the full image, under each axis's error alone."""
    few, best, shifts = found.objective.searchable.thinned(_SHIFT_SAMPLES), found.best, []
    for alone in np.diag(error):
        shift_px = few.apart_px(best, best.with_poses(perturbed(best.pose, alone)[None]))[0]
        shifts.append(float(np.median(shift_px)) if len(shift_px) else 0.0)
    return [shift * calibration.camera.fx / found.objective.frames.camera.fx for shift in shifts]
