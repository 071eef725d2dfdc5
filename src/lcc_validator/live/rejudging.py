"""A verdict on another extrinsic than the one that it was solved for. The estimate is the data's, and stays."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lcc_validator.geometry.pose import AXES, pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.result import VERDICTS, Axis, with_two_causes
from lcc_validator.verdict.rule import floors, rule
from lcc_validator.verdict.statistics import MIN_CONTROL

_NEW_OFFSET = "a solution with this time_offset"


def rejudged(report: dict[str, Any], T_camera_lidar: np.ndarray, settings: Settings) -> dict[str, Any]:
    """The report as it would be for this extrinsic. It takes no time, so it can follow a slider."""
    if np.allclose(report["candidate"], T_camera_lidar, rtol=0, atol=1e-9):
        return report
    # A finding that offers another extrinsic says how the old one came about.
    findings = [finding for finding in report["findings"] if not _is_about_the_extrinsic(finding, report)]
    axes = {name: Axis("unjudged", axis["unit"], **_why(axis)) for name, axis in report["axes"].items()}
    if report["estimate"] is not None:
        errors = pose_error(T_camera_lidar, np.array(report["estimate"]))
        axes = {name: _axis(name, report, *values) for name, *values in zip(AXES, errors, floors(settings))}
    alarms = {name for name, axis in axes.items() if axis.status in ("warn", "fail")}
    findings = [each for each in findings if each.get("separable") is not False or alarms.intersection(each["axes"])]
    for name in with_two_causes(findings):
        axes[name] = axes[name].at_worst_warning()
    statuses = [axes[name].status.replace("unjudged", "inconclusive") for name in report["asked"]]
    verdict = max([*statuses, *(finding["verdict"] for finding in findings)], key=VERDICTS.index)
    changes = {"axes": {name: asdict(axis) for name, axis in axes.items()}, "findings": findings, "verdict": verdict}
    return {**report, **changes, "candidate": T_camera_lidar.tolist()}


def under_another_offset(report: dict[str, Any]) -> dict[str, Any]:
    """The readings stay in sight until the window is solved again, but they pass nothing."""
    return {**report, "verdict": max(report["verdict"], "inconclusive", key=VERDICTS.index), "waiting_for": _NEW_OFFSET}


def _is_about_the_extrinsic(finding: dict[str, Any], report: dict[str, Any]) -> bool:
    return "T_camera_lidar" in finding and not np.allclose(finding["T_camera_lidar"], report["candidate"])


def _why(axis: dict[str, Any]) -> dict[str, Any]:
    return {key: axis[key] for key in ("reason", "advice", "progress")}


def _axis(name: str, report: dict[str, Any], error: float, floor: float) -> Axis:
    """Without `bound` and `shift_px`, which only the frames can give."""
    old = report["axes"][name]
    if old["status"] == "unjudged" and report["evidence"].get("controls", {}).get(name, 0) < MIN_CONTROL:
        return Axis("unjudged", old["unit"], float(error), old["std"], old["tolerance"], **_why(old))
    new = rule(name, error, old["std"], floor)
    return replace(new, **_why(old)) if new.status == old["status"] == "unjudged" else new
