"""The findings for an offset between the clocks, proven or merely possible."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.alignment.sensor_fit import travel
from lcc_validator.frames.motion import Twist
from lcc_validator.geometry.pose import AXES, pose_error
from lcc_validator.verdict.findings.case import Case
from lcc_validator.verdict.findings.sensor_faults import Faults, offset_is_refuted
from lcc_validator.verdict.judge import axes_of
from lcc_validator.verdict.result import Finding, Result

_LONGEST_OFFSET_S = 0.35
_PROBE_S = 0.01
# How long a vehicle takes to change its motion, and how quickly it does at most, in deg/s^2 and m/s^2 along the axes.
_MANOEUVRE_S, _BRISK_ACCELERATION = 0.7, np.repeat([30.0, 2.0], 3)


def clock_finding(case: Case, offset_s: float) -> Finding:
    """For an offset that changes of speed or heading have told apart from any extrinsic."""
    message = (
        f"{_offset(case, offset_s).capitalize()}, and the axes are read with that corrected: {_remedy(case, offset_s)}."
    )
    return Finding("time_offset", message, "warn", details=_details(case, offset_s, separable=True))


def with_unsteady_motion(case: Case, result: Result, offset_s: float) -> Result:
    """From the sweep to the exposure the motion is taken to be steady. What that misses widens the tolerances."""
    moving = [(frame.twist, _lag_s(frame) + offset_s) for frame in case.features if frame.twist is not None]
    if result.T_camera_lidar is None or result.covariance is None or not any(lag_s for _, lag_s in moving):
        return result
    rates = np.array([_error_per_s(result.T_camera_lidar, twist) for twist, _ in moving])
    acceleration = np.minimum(rates.std(0) / _MANOEUVRE_S, _BRISK_ACCELERATION)
    missed = acceleration * np.mean([lag_s**2 for _, lag_s in moving]) / 2
    result = replace(result, covariance=result.covariance + np.diag(missed**2))
    return replace(result, axes=axes_of(result, result.calibration.T_camera_lidar, case.settings))


def with_steady_motion(case: Case, result: Result, faults: Faults) -> Result:
    """Where an offset would explain an error just as well as the extrinsic does, say both.

    It is a finding if the offset could be all that is wrong, and a note if another axis would fail anyway.
    """
    judged = [at for at, name in enumerate(AXES) if result.axes[name].status != "unjudged"]
    if result.T_camera_lidar is None or not judged:
        return result
    axes, pose = [result.axes[AXES[at]] for at in judged], result.T_camera_lidar
    error, tolerance = np.array([(axis.error, axis.tolerance) for axis in axes]).T
    per_s = _error_per_s(pose, faults.fitter.mean_twist)[judged]
    offset_s = float(np.linalg.lstsq((per_s / tolerance)[:, None], error / tolerance, rcond=None)[0][0])
    before, after = np.abs(error) / tolerance, np.abs(error - offset_s * per_s) / tolerance
    cleared = np.flatnonzero((before > 1) & (after < np.minimum(before / 2, 1)))
    plausible = len(cleared) and abs(offset_s) <= _LONGEST_OFFSET_S and not ((after > 1) & (before <= 1)).any()
    if not plausible or offset_is_refuted(faults, offset_s):
        return result
    sizes = " and ".join(f"{AXES[judged[at]]} is {_size(error[at], axes[at].unit)} off" for at in cleared)
    message = (
        f"Either {sizes}, or {_offset(case, offset_s)} ({_remedy(case, offset_s)}): at so steady a motion the two look "
        "the same, so record while standing or through turns."
    )
    if (after > 2).any():
        return replace(result, notes=(*result.notes, message))
    details = {**_details(case, offset_s, separable=False), "axes": [AXES[judged[at]] for at in cleared]}
    return replace(result, findings=(*result.findings, Finding("time_offset", message, "warn", details=details)))


def _error_per_s(T_camera_lidar: np.ndarray, twist: Twist) -> np.ndarray:
    """The error along the axes that each second of offset looks like."""
    return pose_error(T_camera_lidar @ travel(twist, _PROBE_S), T_camera_lidar) / _PROBE_S


def _lag_s(frame: Features) -> float:
    """From when the sweep passed the camera's axis to the stamped exposure."""
    exposure_s = frame.sweep.stamped_exposure_s
    return 0.0 if exposure_s is None else exposure_s - frame.sweep.passing_s


def _goes_by_stamps(case: Case) -> bool:
    return any(frame.sweep.stamped_exposure_s is not None for frame in case.features)


def _offset(case: Case, offset_s: float) -> str:
    reference = "their stamps say" if _goes_by_stamps(case) else "the sweep passes the camera's axis"
    way = "later" if offset_s > 0 else "earlier"
    return f"the images are exposed {1000 * abs(offset_s):.0f} ms {way} than {reference}"


def _remedy(case: Case, offset_s: float) -> str:
    if _goes_by_stamps(case):
        return f"set time_offset to {case.settings.time_offset + offset_s:.3f}"
    return "time_offset can make up for that only with per-point times and stamps on one clock"


def _details(case: Case, offset_s: float, *, separable: bool) -> dict[str, object]:
    setting = case.settings.time_offset + offset_s if _goes_by_stamps(case) else None
    return {"offset_s": offset_s, "time_offset": setting, "separable": separable}


def _size(error: float, unit: str) -> str:
    return f"{error:+.2f} deg" if unit == "deg" else f"{100 * error:+.0f} cm"
