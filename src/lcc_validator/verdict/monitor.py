"""When the live window is solved, and what is published of it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from lcc_validator.alignment.features import Features
from lcc_validator.alignment.survey import Replay
from lcc_validator.geometry.camera import Calibration
from lcc_validator.settings import Settings
from lcc_validator.verdict.causes import Causes
from lcc_validator.verdict.refinement import Refinement, refined
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import none_judged
from lcc_validator.verdict.window import RECENT_FRAMES, Window

# Seconds between the frames taken, and between solutions. A young window is cheap to solve and gains much with each
# frame, and it is what a bump leaves.
_FRAME_PERIOD_S, _YOUNG_FRAME_PERIOD_S, _IDLE_FRAME_PERIOD_S = 0.28, 0.18, 1.0
_TRACK_PERIOD_S, _YOUNG_PERIOD_S, _SEARCH_PERIOD_S = 1.5, 0.35, 2.5
_FIRST_FRAMES = "the first frames"
_NOT_SOLVED = {"on_request": "a call of the check service", "off": "monitor_mode to be turned on"}


class Monitor:
    """Takes frames as they come and returns a report whenever the mode calls for one."""

    def __init__(self, calibration: Calibration, settings: Settings, replay: Replay | None = None) -> None:
        """With a `replay` of some recent frames, slips that turn the view elsewhere are found too."""
        self.window, self._causes = Window(calibration, settings), Causes(replay)
        self._solved_at = -math.inf

    @property
    def frame_period_s(self) -> float:
        window = self.window
        if window.young or window.in_doubt:
            return _YOUNG_FRAME_PERIOD_S
        return _FRAME_PERIOD_S if window.settings.monitor_mode == "continuous" else _IDLE_FRAME_PERIOD_S

    def add(self, features: Features, time_s: float) -> dict[str, Any] | None:
        window = self.window
        window.add(features, time_s)
        if window.cut_if_changed() and window.settings.monitor_mode == "continuous":
            self._solved_at = -math.inf
        if len(window) < RECENT_FRAMES or window.in_doubt or time_s - self._solved_at <= self._solve_period_s():
            return None
        self._solved_at = time_s
        return self._report(self._causes.added_to(window.solve(), window))

    def check(self) -> dict[str, Any]:
        """A report now, from a full search."""
        return self._report(self._searched()) if len(self.window) else self._report(self._unsolved(), _FIRST_FRAMES)

    def refine(self) -> Refinement:
        """The window's correction of the calibration, light enough to be sent to another process."""
        refinement = refined(self._searched() if len(self.window) else self._unsolved(), self.window.settings)
        return replace(refinement, before=replace(refinement.before, estimate=None))

    def waiting(self) -> dict[str, Any]:
        """The report for as long as nothing has been solved."""
        what = _NOT_SOLVED.get(self.window.settings.monitor_mode, _FIRST_FRAMES)
        return self._report(self._unsolved(), what)

    def _searched(self) -> Result:
        window = self.window
        result = window.solve(search=True)
        return self._causes.sought(window.solve(search=True) if window.cut_if_changed(at_once=True) else result, window)

    def _unsolved(self) -> Result:
        return Result(self.window.calibration, none_judged("nothing has been solved yet", ""))

    def _solve_period_s(self) -> float:
        window, settings = self.window, self.window.settings
        if settings.monitor_mode != "continuous":
            return settings.monitor_period_sec if settings.monitor_mode == "periodic" else math.inf
        if window.young:
            return _YOUNG_PERIOD_S
        return _TRACK_PERIOD_S if window.tracking else _SEARCH_PERIOD_S

    def _report(self, result: Result, waiting_for: str = "") -> dict[str, Any]:
        window = {"frames": len(self.window), "span_s": self.window.span_s}
        return {**result.to_json(), "window": window, "waiting_for": waiting_for or _wanted(result)}


def _wanted(result: Result) -> str:
    """What the first unjudged axis needs, in the words of its advice."""
    advice = next((axis.advice for axis in result.axes.values() if axis.status == "unjudged"), "")
    return advice.split(". ")[0].rstrip(".").replace("Record ", "", 1)
