"""The finding for a sensor that repeats its data under new stamps."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, Sequence

from lcc_validator.frames.repeats import CAMERA, FROZEN_S, LIDAR, Repeat
from lcc_validator.verdict.result import VERDICTS, Finding

_CODE = "sensor_frozen"
_NAMES = {CAMERA: "camera", LIDAR: "LiDAR"}
_DATA = {CAMERA: "image", LIDAR: "cloud"}
# In a short recording, repeats that fill this share of it are a freeze, however brief.
_FROZEN_SHARE = 0.2
_ADVICE = "Restart its driver; if it is a simulator without noise that stands still, give it noise or move the rig."


def frozen_now(repeats: Iterable[Repeat], topics: Mapping[str, str]) -> list[Finding]:
    """A finding for each sensor that is frozen in the newest live frame. `topics` has each sensor's."""
    findings = []
    for sensor in (repeat.sensor for repeat in repeats if repeat.frozen()):
        message = f"{_named(sensor, topics)} repeats the same {_DATA[sensor]} under new stamps. {_ADVICE}"
        details = {"sensor": sensor, "topic": topics.get(sensor, ""), "lasting": True}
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


def frozen_in(frames: Sequence[tuple[float, Sequence[Repeat]]], topics: Mapping[str, str]) -> list[Finding]:
    """A finding for each sensor that froze in a recording, whose frames are given by their time and their repeats.

    Where it lasts to the end, nothing is known of the mount since, so the calibration cannot pass.
    """
    if not frames:
        return []
    (start_s, _), (end_s, last_repeats) = frames[0], frames[-1]
    least_span_s = min(FROZEN_S, _FROZEN_SHARE * (end_s - start_s))
    findings = []
    for sensor in (CAMERA, LIDAR):
        repeats = [repeat for _, some in frames for repeat in some if repeat.sensor == sensor]
        frozen = [repeat for repeat in repeats if repeat.frozen(least_span_s)]
        if not frozen:
            continue
        lasting = frozen[-1] in last_repeats
        at_s = max(frozen[-1].since_s - start_s, 0.0) if end_s > start_s else None
        message = (
            f"{_named(sensor, topics)} repeats the same {_DATA[sensor]} in {len(repeats)} of {len(frames)} frames"
            f"{_when(at_s, frozen[-1], lasting)}, and those are no evidence. "
            + (_ADVICE if lasting else "It recovered, but check its driver.")
        )
        details = {"sensor": sensor, "topic": topics.get(sensor, ""), "lasting": lasting}
        details.update(at_s=at_s, frames=len(repeats))
        findings.append(Finding(_CODE, message, "inconclusive" if lasting else "pass", details=details))
    return findings


def _named(sensor: str, topics: Mapping[str, str]) -> str:
    return f"The {_NAMES[sensor]}" + (f" ({topics[sensor]})" if sensor in topics else "")


def _when(at_s: float | None, last: Repeat, lasting: bool) -> str:
    if at_s is None:
        return ", up to the last" if lasting else ""
    return f", from {at_s:.1f} s to the end" if lasting else f", last from {at_s:.1f} s to {at_s + last.span_s:.1f} s"
