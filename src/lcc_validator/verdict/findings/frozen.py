"""The finding for a sensor that repeats its data under new stamps."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, Sequence

from lcc_validator.frames.repeats import CAMERA, LIDAR, Freeze, Repeat
from lcc_validator.verdict.result import VERDICTS, Finding

_CODE = "sensor_frozen"
_NAMES = {CAMERA: "camera", LIDAR: "LiDAR"}
_DATA = {CAMERA: "image", LIDAR: "cloud"}
_ADVICE = "Restart its driver; if it is a simulator without noise that stands still, give it noise or move the rig."


def frozen_now(repeats: Iterable[Repeat], topics: Mapping[str, str]) -> list[Finding]:
    """A finding for each sensor that is frozen in the newest live frame. `topics` has each sensor's."""
    findings = []
    for sensor in (repeat.sensor for repeat in repeats if repeat.frozen()):
        topic = topics.get(sensor, "")
        message = f"{_named(sensor, topic)} repeats the same {_DATA[sensor]} under new stamps. {_ADVICE}"
        details = {"sensor": sensor, "topic": topic, "lasting": True}
        findings.append(Finding(_CODE, message, "inconclusive", details=details))
    return findings


def while_frozen(report: dict[str, Any], frozen: Sequence[Finding]) -> dict[str, Any]:
    """A live report, which rests on the frames from before these sensors froze, as it is to be published."""
    if not frozen:
        return report
    sensors = " and the ".join(_NAMES[finding.details["sensor"]] for finding in frozen)
    return {
        **report,
        "verdict": max(report["verdict"], *(finding.verdict for finding in frozen), key=VERDICTS.index),
        "findings": [*(finding.to_json() for finding in frozen), *report["findings"]],
        "waiting_for": f"new data from the {sensors}",
    }


def frozen_finding(freeze: Freeze) -> Finding:
    """For a recording. If the freeze lasts to the end, nothing is known of the mount since, so it cannot pass."""
    sensor, lasting = freeze.last.sensor, freeze.lasting
    message = (
        f"{_named(sensor, freeze.topic)} repeats the same {_DATA[sensor]} in {freeze.repeats} of {freeze.frames} "
        f"frames{_when(freeze)}, and those are no evidence. "
        + (_ADVICE if lasting else "It recovered, but check its driver.")
    )
    details = {"sensor": sensor, "topic": freeze.topic, "lasting": lasting, "at_s": freeze.at_s}
    return Finding(_CODE, message, "inconclusive" if lasting else "pass", details={**details, "frames": freeze.repeats})


def _named(sensor: str, topic: str) -> str:
    return f"The {_NAMES[sensor]}" + (f" ({topic})" if topic else "")


def _when(freeze: Freeze) -> str:
    if freeze.at_s is None:
        return ", up to the last" if freeze.lasting else ""
    if freeze.lasting:
        return f", from {freeze.at_s:.1f} s to the end"
    return f", last from {freeze.at_s:.1f} s to {freeze.at_s + freeze.last.span_s:.1f} s"
