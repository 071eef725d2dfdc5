"""Findings for the live verdict. They cost more than a solution, so they are sought now and then, and kept."""

from __future__ import annotations

from dataclasses import replace

from lcc_validator.alignment.survey import Replay
from lcc_validator.verdict.findings.diagnosis import diagnose, was_read_anew
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.window import Window, alarms

_KEPT_S = 30.0


class Causes:
    """The last diagnosis of a window, which stands for as long as the same axes are flagged."""

    def __init__(self, replay: Replay | None) -> None:
        self._replay = replay
        self._last: tuple[object, float, Result] | None = None

    def sought(self, result: Result, window: Window) -> Result:
        """A result of this window with its findings."""
        diagnosed = diagnose(result, window.features, window.settings, replay=self._replay)
        self._last = _symptoms(result, window), window.newest_s, replace(diagnosed, estimate=None)
        return diagnosed

    def added_to(self, result: Result, window: Window) -> Result:
        """As `sought`, but from memory if it can be, and never in the way of a fresh alarm."""
        sound = result.verdict == "pass" and not (result.estimate and result.estimate.focal_error)
        if sound or window.young:
            return result
        if (
            self._last is None
            or self._last[0] != _symptoms(result, window)
            or window.newest_s > self._last[1] + _KEPT_S
        ):
            return self.sought(result, window)
        diagnosed = self._last[2]
        return diagnosed if was_read_anew(diagnosed) else replace(result, findings=diagnosed.findings)


def _symptoms(result: Result, window: Window) -> object:
    return result.T_camera_lidar is None, alarms(result), window.cuts, window.settings
