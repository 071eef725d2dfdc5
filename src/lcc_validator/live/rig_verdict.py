"""One verdict for all the cameras of a running robot, from what their own nodes report."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from typing import Any, Mapping

from lcc_validator.live.health import VERDICT_LEVELS, Level, Status
from lcc_validator.live.verdict_text import summary
from lcc_validator.verdict.moved import moved_sensors
from lcc_validator.verdict.result import FORMAT_VERSION, VERDICTS

_SILENT_S = 5.0  # A node reports twice a second. One that has not for so long is gone or stuck.


@dataclass
class _Camera:
    report: dict[str, Any] | None = None
    heard_at: float = -math.inf
    stale: bool = False
    """Whether its node last said that its verdict no longer stands."""


class RigVerdict:
    """Use it on any thread. Cameras go by their image topics, and times are on a monotonic clock."""

    def __init__(self, image_topics: list[str], cloud_topic: str) -> None:
        self._cameras = {topic: _Camera() for topic in image_topics}
        self._cloud_topic = cloud_topic
        self._lock = threading.Lock()

    def take_report(self, camera: str, report: dict[str, Any], now: float) -> None:
        with self._lock:
            self._cameras[camera] = _Camera({**report, "camera": camera, "lidar": self._cloud_topic}, now)

    def take_status(self, camera: str, level: Level | None, now: float) -> None:
        """The level of a camera's `calibration` in the diagnostics; None where its node gives none."""
        with self._lock:
            self._cameras[camera].heard_at, self._cameras[camera].stale = now, level in (None, Level.STALE)

    def report(self, now: float) -> dict[str, Any]:
        """A camera that is silent keeps an alarm that it has raised, but not a pass."""
        with self._lock:
            cameras = {topic: _standing(camera, now) for topic, camera in self._cameras.items()}
        worst = max((own["verdict"] for own in cameras.values()), key=VERDICTS.index)
        witnesses = [own for own in cameras.values() if "axes" in own]
        moved = moved_sensors(witnesses) if len(cameras) > 1 else []
        return {"format_version": FORMAT_VERSION, "verdict": worst, "cameras": cameras, "moved": moved}


def rig_summary(report: Mapping[str, Any]) -> str:
    """One line that starts with the verdict, and names each camera that does not pass."""
    worst_first = sorted(report["cameras"].items(), key=lambda named: -VERDICTS.index(named[1]["verdict"]))
    parts = [f"{topic} {_words(own)}" for topic, own in worst_first if own["verdict"] != "pass"]
    parts += [moved["message"] for moved in report["moved"]]
    return report["verdict"] + (f": {' | '.join(parts)}" if parts else "")


def rig_status(report: Mapping[str, Any]) -> Status:
    values = {"verdict": report["verdict"], **{topic: own["verdict"] for topic, own in report["cameras"].items()}}
    return Status("calibration", VERDICT_LEVELS[report["verdict"]], rig_summary(report), values)


def _standing(camera: _Camera, now: float) -> dict[str, Any]:
    if camera.report is None:
        return {"verdict": "inconclusive", "waiting_for": "its node's first verdict"}
    if camera.report["verdict"] == "pass" and (camera.stale or now - camera.heard_at > _SILENT_S):
        return {"verdict": "inconclusive", "waiting_for": "its node or its sensors, which have gone silent"}
    return camera.report


def _words(report: dict[str, Any]) -> str:
    return summary(report) if "axes" in report else f"inconclusive: waiting for {report['waiting_for']}"
