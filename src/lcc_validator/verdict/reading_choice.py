"""Choosing among the readings that an input allows. The likeliest stands unless another wins clearly."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.alignment.sifting import start_of
from lcc_validator.frames.readings import IMAGES, RAW, Reading
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import floors

# Of the error on the axes that another reading mends. A mount that has moved seldom comes so near it by chance.
_SHARE_LEFT = 1 / 3
_NEARER = 0.8  # Of the pixels by which the likeliest reading misses the fit. A true error may add to both.
_KEPT_SHARE = 0.9  # Of the significance, which was reached with the lens fitted freely.
_SAMPLES = 2_000  # Enough for a median.


def in_trouble(result: Result) -> bool:
    """Whether anything is amiss that another reading could mend."""
    return result.T_camera_lidar is None or bool(result.alarms) or _lens_is_wrong(result)


def nearer_to_estimate(result: Result, other: Calibration, settings: Settings) -> bool:
    """Whether another reading, for the images as they are, may mend a result that has an estimate."""
    found, given = result.estimate, result.calibration
    assert found is not None
    if other.camera == given.camera:
        return _mends(result, pose_error(other.T_camera_lidar, found.best.pose), settings)
    few, frames = found.objective.searchable.thinned(_SAMPLES), found.objective.frames

    def missed_px(calibration: Calibration) -> float:
        start = start_of(frames, given, calibration)
        apart_px = few.apart_px(found.best, found.best.with_camera(start.camera).with_poses(start.poses))[0]
        return float(np.median(apart_px)) if len(apart_px) else np.inf

    return missed_px(other) < _NEARER * missed_px(given)


def wins(trial: Result, result: Result, settings: Settings) -> bool:
    """Whether the check under another reading is clearly better than that under the likeliest."""
    if trial.estimate is None or _lens_is_wrong(trial) or _faults(trial) - _faults(result):
        return False
    if trial.T_camera_lidar is None:  # On thin data, it may still bound what the other flags.
        bounded = any(axis.bound for axis in trial.axes.values())
        return result.T_camera_lidar is None and bool(result.alarms) and bounded and not trial.alarms
    if result.T_camera_lidar is None:
        return trial.estimate.convinces([trial.calibration.T_camera_lidar])
    if trial.evidence["significance"] < _KEPT_SHARE * result.evidence["significance"]:
        return False
    error = pose_error(trial.calibration.T_camera_lidar, trial.T_camera_lidar)
    return _lens_is_wrong(result) or _mends(result, error, settings)


def as_likeliest(result: Result, reading: Reading, others: list[Reading]) -> Result:
    """With the reading, and a note on it unless it is just what anybody would assume."""
    if not reading.answers or reading.answers == {IMAGES: RAW}:
        return replace(result, reading=reading)
    note = f"Reading: {reading.in_words()}."
    if others and result.alarms:
        note += f" The input allows others, such as {others[0].flags(reading)}, but none fits clearly better."
    return replace(result, reading=reading).with_notes(note)


def as_chosen(result: Result, reading: Reading, likeliest: Reading) -> Result:
    note = (
        f"Reading: {reading.in_words()}. The input leaves that open, and the data fit clearly better than if "
        f"{likeliest.in_words(reading)}. If your software takes that other reading, check with "
        f"{likeliest.flags(reading)}."
    )
    return replace(result, reading=reading).with_notes(note)


def _mends(result: Result, error: np.ndarray, settings: Settings) -> bool:
    """Whether, with this error in place of the result's, some alarms go for good and none is added."""
    assert result.estimate is not None
    tolerance = np.array([axis.tolerance or floor for axis, floor in zip(result.axes.values(), floors(settings))])
    before = np.abs(pose_error(result.calibration.T_camera_lidar, result.estimate.best.pose)) / tolerance
    after = np.abs(error) / tolerance
    mended = np.array([name in result.alarms for name in AXES]) & (after <= 1)
    if not mended.any() or ((after > 1) & (before <= 1)).any():
        return False
    return bool(np.linalg.norm(after[mended]) < _SHARE_LEFT * np.linalg.norm(before[mended]))


def _lens_is_wrong(result: Result) -> bool:
    return any(finding.code == "lens_mismatch" and finding.calibration for finding in result.findings)


def _faults(result: Result) -> set[str]:
    return {finding.code for finding in result.findings if finding.verdict == "fail"}
