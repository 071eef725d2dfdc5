"""Judging a calibration against the estimate that the data give."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.alignment.search import Estimate, estimate
from lcc_validator.compute.backend import Backend
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES, disturbed, pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import Axis, Result
from lcc_validator.verdict.rule import CAP_FLOORS, floors, none_judged, rule, tolerance_of
from lcc_validator.verdict.settling import settled_estimate
from lcc_validator.verdict.stereo import StereoEvidence, read_forward_error
from lcc_validator.verdict.uncertainty import MIN_CONTROL, Scrutiny

_NO_EDGES = (
    "the LiDAR has too few edges in the camera's view",
    "Record objects with clear outlines in front of both sensors, and check which way the transform maps.",
)
_NO_AGREEMENT = (
    "no extrinsic within 10 deg and 30 cm lines the edges up clearly better than others do",
    "Record more views with poles, corners and markings in good light. If these have them, the calibration is far off, "
    "or the images and clouds do not belong together.",
)
_NO_CONTROL = "a known error on it did not show on held-out evidence"
_ASSUMED_EXPOSURE = (
    "The exposure was taken to be when the sweep passed the camera's axis. If it was not and the rig moved, each 10 ms "
    "reads as 1 cm along the direction of travel for each m/s: record while standing, or with per-point times."
)


def judge(
    features: Sequence[Features],
    calibration: Calibration,
    settings: Settings | None = None,
    *,
    asked: tuple[str, ...] = AXES,
    previous: np.ndarray | None = None,
    backend: Backend | None = None,
) -> Result:
    """The verdict on a calibration. With a `previous` trusted estimate, that is tracked instead of searching widely."""
    if not features:
        found = None
    elif previous is None:
        found = settled_estimate(features, calibration.T_camera_lidar, backend)
    else:
        found = estimate(features, previous, wide=False)
    result = assess(found, calibration, settings)
    return replace(result, asked=asked, evidence={"frames": len(features), **result.evidence})


def assess(found: Estimate | None, calibration: Calibration, settings: Settings | None = None) -> Result:
    """Test an estimate, and judge a calibration against it if it holds up."""
    if found is None:
        return Result(calibration, none_judged(*_NO_EDGES))
    scrutiny, settings = Scrutiny(found), settings or Settings()
    if not scrutiny.stands_out:
        return Result(calibration, none_judged(*_NO_AGREEMENT), evidence=scrutiny.summary(), estimate=found)

    covariance, floor = scrutiny.covariance(), floors(settings)
    tolerance = tolerance_of(np.sqrt(np.diag(covariance)), floor)
    controls = scrutiny.controls(np.clip(2 * tolerance, CAP_FLOORS * floor, 2 * CAP_FLOORS * floor))
    evidence = {**scrutiny.summary(), "controls": dict(zip(AXES, controls.tolist()))}
    result = Result(
        calibration, {}, T_camera_lidar=found.T_camera_lidar, covariance=covariance, evidence=evidence, estimate=found
    )
    axes = axes_of(result, calibration.T_camera_lidar, settings)
    shifted = any(axes[name].status in ("warn", "fail") for name in AXES[3:])
    notes = (_ASSUMED_EXPOSURE,) if shifted and found.evidence.nuisances.exposure_assumed else ()
    return replace(result, axes=axes, notes=notes)


def axes_of(result: Result, T_camera_lidar: np.ndarray, settings: Settings) -> dict[str, Axis]:
    """Judge any extrinsic against a result's estimate, which has held up."""
    found = result.estimate
    assert found is not None and result.covariance is not None
    error, std = pose_error(T_camera_lidar, found.T_camera_lidar), np.sqrt(np.diag(result.covariance))
    floor, shifts_px, axes = floors(settings), _shifts_px(found, result.calibration, error), {}
    for at, name in enumerate(AXES):
        doubt = "" if result.evidence["controls"][name] >= MIN_CONTROL else _NO_CONTROL
        axes[name] = replace(rule(name, error[at], std[at], floor[at], doubt), shift_px=shifts_px[at])
    return axes


def with_stereo(result: Result, evidence: Sequence[StereoEvidence]) -> Result:
    """Add stereo depth's reading of x, and leave x unjudged where that holds its control and contradicts the edges."""
    if not evidence or result.T_camera_lidar is None:
        return result
    reading, x = (
        read_forward_error(evidence, result.calibration.T_camera_lidar, result.T_camera_lidar),
        result.axes["x"],
    )
    assert x.error is not None and x.tolerance is not None
    note = f"Stereo depth gives no reading of x: {reading.doubt}."
    if not reading.doubt and reading.error_m is not None and reading.std_m is not None:
        note = f"Stereo depth reads x as {100 * reading.error_m:+.1f} cm (std {100 * reading.std_m:.1f} cm)."
    if x.status != "unjudged" and reading.contradicts(x.error, x.tolerance):
        reason = f"edges read {100 * x.error:+.1f} cm, which stereo depth contradicts"
        x = replace(x, status="unjudged", reason=reason, advice="Check the stereo baseline, and record while standing.")
    facts = {**result.evidence, "stereo": {**asdict(reading), "doubt": reading.doubt}}
    return replace(result, axes={**result.axes, "x": x}, notes=(*result.notes, note), evidence=facts)


def _shifts_px(found: Estimate, calibration: Calibration, error: np.ndarray) -> list[float]:
    """The median shift of the edges, in pixels of the full image, under each axis's error alone."""
    evidence, shifts = found.evidence.sample(2_000), []
    u, v, seen = evidence.pixels(found.T_camera_lidar, np.inf)
    for alone in np.diag(error):
        moved_u, moved_v, still_seen = evidence.pixels(disturbed(found.T_camera_lidar, alone), np.inf)
        both = seen & still_seen
        shifts.append(float(np.median(np.hypot((moved_u - u)[both], (moved_v - v)[both]))) if both.any() else 0.0)
    return [shift * calibration.camera.fx / evidence.camera.fx for shift in shifts]
