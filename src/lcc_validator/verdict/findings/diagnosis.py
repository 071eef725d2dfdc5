"""Adding the cause to a verdict."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.alignment.search import Estimate
from lcc_validator.alignment.sensor_fit import Sensors
from lcc_validator.alignment.survey import Replay
from lcc_validator.compute.backend import Backend
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.findings.case import BEYOND_CHANCE, Case, convincing
from lcc_validator.verdict.findings.clock import clock_finding, with_steady_motion, with_unsteady_motion
from lcc_validator.verdict.findings.lens import lens_finding, lens_notes, with_flat_scene
from lcc_validator.verdict.findings.quality import quality_findings, shows_nothing
from lcc_validator.verdict.findings.sensor_faults import Faults, examine, rescue
from lcc_validator.verdict.findings.slips import accounts, slips_undone
from lcc_validator.verdict.first_guess import beyond_one_search, footholds, worth_following
from lcc_validator.verdict.judge import assess
from lcc_validator.verdict.result import Finding, Result
from lcc_validator.verdict.rule import unjudged

# Past this turn, the six components of an error no longer describe six separate faults.
_FAR_OFF_DEG = 30.0
_SLIPPED = "the transform is so far off that one axis alone means nothing"


@dataclass(frozen=True, eq=False)
class _Reading:
    """An estimate that holds up, and what it was made with."""

    case: Case
    found: Estimate
    sensors: Sensors


def diagnose(
    result: Result,
    features: Sequence[Features],
    settings: Settings | None = None,
    *,
    stored: Calibration | None = None,
    rectified: bool = False,
    replay: Replay | None = None,
    backend: Backend | None = None,
) -> Result:
    """A judged result with its findings. Where one of them corrects a fault, the axes are read anew without it.

    `stored.for_images(rectified=rectified)` is the calibration that was judged. Without a `replay` only the features
    are used, which is enough for all but the slips that turn the view elsewhere.
    """
    if not features:
        return result
    case = Case(
        stored or result.calibration, rectified and stored is not None, features, settings or Settings(), backend
    )
    reading = _first_reading(case, result, replay)
    if reading is not None:
        explained = _explained(case, result, reading)
        result, features = (result, features) if explained is None else (explained, reading.case.features)
    return replace(result, findings=(*result.findings, *quality_findings(result, features)))


def corrected(result: Result) -> Calibration:
    """The judged calibration with every slip and lens fault that was found put right, and not otherwise refined."""
    return [result.calibration, *(finding.calibration for finding in result.findings if finding.calibration)][-1]


def was_read_anew(result: Result) -> bool:
    """Whether the estimate rests on a correction, so that it does not go with the calibration and stamps as given."""
    return any(finding.calibration or finding.details.get("separable") for finding in result.findings)


def _first_reading(case: Case, result: Result, replay: Replay | None) -> _Reading | None:
    if result.estimate is not None and result.T_camera_lidar is not None:
        return _Reading(case, result.estimate, case.sensors)
    if shows_nothing(case.features):
        return None
    return _with_other_sensors(case, result.estimate) or (_with_slips_undone(case, replay) if replay else None)


def _with_other_sensors(case: Case, doubtful: Estimate | None) -> _Reading | None:
    rescued = rescue(case, doubtful)
    return _Reading(case, *rescued) if rescued else None


def _with_slips_undone(case: Case, replay: Replay) -> _Reading | None:
    """Each account is sifted on a few frames. The best are searched on all frames, like any calibration."""
    undone = (case.with_extrinsic(account.T_camera_lidar) for account in accounts(case.stored.T_camera_lidar))
    starts = [other.calibration.T_camera_lidar for other in undone]
    starts = [start for start in starts if beyond_one_search(start, [case.calibration.T_camera_lidar])]
    holds = footholds(replay.all_around(case.calibration.camera), starts) if starts else []
    for hold in worth_following(holds):
        moved = case.with_extrinsic(case.as_stored(hold.T_camera_lidar))
        moved = replace(moved, features=replay.features(moved.calibration))
        found = moved.search(moved.sensors, hold.T_camera_lidar)
        if found is not None and convincing(found, starts):
            return _Reading(moved, found, moved.sensors)
        if hold.significance >= BEYOND_CHANCE:
            return _with_other_sensors(moved, found)
    return None


def _explained(case: Case, judged: Result, reading: _Reading) -> Result | None:
    """The result that a reading gives; None if, in the end, it does not hold."""
    faults = examine(reading.case, reading.found, reading.sensors, widely=judged.verdict != "pass")
    result = _judged_anew(case, judged, reading, faults)
    pose, covariance = result.T_camera_lidar, result.covariance
    if pose is None or covariance is None:
        return None
    result = replace(result, notes=(*result.notes, *lens_notes(result)))
    result = with_unsteady_motion(reading.case, result, faults.fit.sensors.offset_s)
    case, slips = slips_undone(case, pose, np.sqrt(np.diag(covariance)))
    if slips:
        result = _far_off(result)
    elif reading.case.features is not case.features:
        return None
    case = replace(case, features=reading.case.features)
    result = replace(result, findings=(*slips, *_sensor_findings(case, faults)))
    if not result.findings:
        result = with_flat_scene(result)
    return result if slips or faults.fit.sensors.offset_s else with_steady_motion(case, result, faults)


def _judged_anew(case: Case, judged: Result, reading: _Reading, faults: Faults) -> Result:
    stands = faults.fit.sensors == reading.sensors
    if stands and reading.found is judged.estimate:
        return judged
    result = assess(reading.found if stands else faults.read_anew(reading.case), case.calibration, case.settings)
    return replace(result, asked=judged.asked, evidence={**judged.evidence, **result.evidence})


def _sensor_findings(case: Case, faults: Faults) -> list[Finding]:
    sensors, findings = faults.fit.sensors, []
    if sensors.camera != case.sensors.camera:
        findings.append(lens_finding(case, faults.fitter.under(sensors), faults.fit.T_camera_lidar, faults.mistake))
    if sensors.offset_s:
        findings.append(clock_finding(case, sensors.offset_s))
    return findings


def _far_off(result: Result) -> Result:
    assert result.T_camera_lidar is not None
    if np.linalg.norm(pose_error(result.calibration.T_camera_lidar, result.T_camera_lidar)[:3]) < _FAR_OFF_DEG:
        return result
    mild = {name: axis for name, axis in result.axes.items() if axis.status in ("pass", "warn")}
    axes = {
        name: replace(unjudged(name, axis, _SLIPPED), advice="Check the corrected one.") for name, axis in mild.items()
    }
    return replace(result, axes={**result.axes, **axes})
