"""The monitor's report in words, for the overlay, the log and the diagnostics."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np

from lcc_validator.geometry.pose import AXES, pose_error
from lcc_validator.overlay.annotation import AMBER, GREEN, GREY, RED, Line
from lcc_validator.overlay.renderer import View
from lcc_validator.report.result_file import within
from lcc_validator.settings import APPLY
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import with_two_causes

PREVIEW = Line("PREVIEW of the refined calibration", colour=AMBER)
_COLOURS = {"pass": GREEN, "warn": AMBER, "fail": RED, "unjudged": GREY, "inconclusive": GREY}
LINE_CHARACTERS = 44
# What the cloud must do for an error below zero, and for one above.
_REMEDIES = {
    "roll": ("Raise the left", "Lower the left"),
    "pitch": ("Turn down", "Turn up"),
    "yaw": ("Turn left", "Turn right"),
    "x": ("Move forward", "Move back"),
    "y": ("Move left", "Move right"),
    "z": ("Move up", "Move down"),
}


def reading(axis: dict[str, Any]) -> str:
    if axis["status"] == "unjudged":
        progress = f", {axis['progress']:.0%} there" if axis.get("progress") is not None else ""
        return (within(axis) or "unjudged") + progress
    scale, unit, digits = (100, "cm", 1) if axis["unit"] == "m" else (1, "deg", 2)
    return f"{scale * axis['error']:+.{digits}f} {unit}, {axis['status']}"


def summary(report: dict[str, Any]) -> str:
    """One line that starts with the verdict."""
    parts = [f"{name} {reading(axis)}" for name, axis in report["axes"].items() if axis["status"] in ("warn", "fail")]
    parts += [finding["message"] for finding in report["findings"]]
    if report["waiting_for"]:
        parts.append(f"waiting for {report['waiting_for']}")
    return _heading(report) + (f": {'; '.join(parts)}" if parts else "")


def refinement_summary(refinement: Refinement) -> str:
    before, new = refinement.before, refinement.for_images
    if new is not None and new.camera != before.calibration.camera:
        parts = ["the lens is at fault, which `lcc refine` on a bag corrects"]
    else:
        kept = f", with {', '.join(refinement.kept)} kept as given" if refinement.kept else ""
        parts = [("unchanged, as " if new and not refinement.changed else "") + refinement.reason + kept]
    remarks = [*(finding.message for finding in before.findings), *refinement.doubts]
    return "; ".join([*parts, *dict.fromkeys(remarks)])


def verdict_lines(report: dict[str, Any] | None, view: View | None = None) -> list[Line]:
    """The overlay's second panel."""
    if report is None:
        return []
    lines = [Line(f"Calibration: {_heading(report).upper()}", colour=_COLOURS[report["verdict"]])]
    lines += [Line(name, reading(axis), _COLOURS[axis["status"]]) for name, axis in report["axes"].items()]
    lines += [Line(finding["code"], colour=AMBER) for finding in report["findings"]]
    lines += _corrections(report, view) if view else []
    wanted = f"Waiting for {report['waiting_for']}" if report["waiting_for"] else ""
    return lines + [Line(text, colour=GREY) for text in textwrap.wrap(wanted, LINE_CHARACTERS)]


def _corrections(report: dict[str, Any], view: View) -> list[Line]:
    """For each axis that is off by the mount's fault: which way the cloud must go, and where its slider belongs."""
    doubted = with_two_causes(report["findings"])
    off = [name for name, axis in report["axes"].items() if axis["status"] in ("warn", "fail") and name not in doubted]
    if not off or report["estimate"] is None:
        return []
    targets = dict(zip(AXES, pose_error(np.array(report["estimate"]), view.calibration.T_camera_lidar)))
    lines = []
    for name in off:
        axis, slider = report["axes"][name], targets[name] - getattr(view.settings, f"fine_{name}")
        value = f"{slider:+.2f} deg" if axis["unit"] == "deg" else f"{slider:+.3f} m"
        lines.append(Line(f"{_REMEDIES[name][axis['error'] > 0]}: nudge_{name} to {value}"))
    return [*lines, Line(f"Or tick {APPLY.name}")]


def _heading(report: dict[str, Any]) -> str:
    return report["verdict"] + (" (nudged)" if report["nudge"] else "")
