"""When the live window is checked, how a bump is noticed, and what is published.

A long window judges finely but would take half its length to outvote the frames from before a bump. So the newest few
frames are also solved by themselves, and when they disagree with the rest, the rest is dropped.
"""

from __future__ import annotations

import math
import statistics
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from lcc_validator import pipeline
from lcc_validator.alignment.estimate import Sensors
from lcc_validator.alignment.feature_set import Extractor
from lcc_validator.alignment.features import Extraction
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.limits import MOST_FRAMES, SEARCH_RANGE
from lcc_validator.live.window import Window
from lcc_validator.settings import Settings
from lcc_validator.verdict.changes import LOST_SHARE, RECENT_FRAMES, solved_alone
from lcc_validator.verdict.findings.mirrored import MIRRORED
from lcc_validator.verdict.findings.scale import CLOUD_SCALE
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import none_judged

# Noticing a bump.
_CONFIRMATIONS = 2  # One odd view must not empty the window, so a change has to show this many times running.
_USUAL_SOLUTIONS = 15  # Over so many, about four seconds, that usual significance is taken.
_YOUNG_FRAMES = 8  # A window that was just started or cut is cheap to solve, and gains much with each frame.

# Seconds between the frames taken, and between solutions. Together they come to under half a core.
_FRAME_PERIOD_S, _YOUNG_FRAME_PERIOD_S, _IDLE_FRAME_PERIOD_S = 0.28, 0.18, 1.0
_TRACK_PERIOD_S, _YOUNG_PERIOD_S, _SEARCH_PERIOD_S = 1.5, 0.35, 2.5
# Tracking sees no rival peaks and no new fault, so the full check is repeated; less often while it finds nothing.
_CHECK_PERIOD_S, _FRUITLESS_CHECK_PERIOD_S = 15.0, 30.0

_FIRST_FRAMES = "the first frames"
_NOT_SOLVED = {"on_request": "a call of the check service", "off": "monitor_mode to be turned on"}


class Monitor:
    """Takes frames as they come and returns a report whenever the mode calls for one."""

    def __init__(self, calibration: Calibration, settings: Settings, mask: np.ndarray | None = None) -> None:
        self.calibration, self.settings, self._how = calibration, settings, Extraction(mask=mask)
        self.window = Window(Extractor(calibration, self._how, pipeline.TERMS))
        self._sensors: Sensors | None = None
        """The lens, clock and pose of the last estimate that stood out."""
        self._tracking = False
        self._alarms: set[str] = set()
        self._checked: tuple[object, float, Result] | None = None
        """The last full check, with the symptoms that led to it and its time."""
        self._solved_at, self._added, self._suspicions = -math.inf, 0, 0
        self._usual_significance: deque[float] = deque(maxlen=_USUAL_SOLUTIONS)

    @property
    def frame_period_s(self) -> float:
        if self._young or self._suspicions:
            return _YOUNG_FRAME_PERIOD_S
        return _FRAME_PERIOD_S if self.settings.monitor_mode == "continuous" else _IDLE_FRAME_PERIOD_S

    def add(self, frame: Frame, time_s: float) -> dict[str, Any] | None:
        self.window.add(frame, time_s, self.settings)
        self._added += 1
        if self._cut_if_changed(_CONFIRMATIONS) and self.settings.monitor_mode == "continuous":
            self._solved_at = -math.inf
        if len(self.window) < RECENT_FRAMES or self._suspicions or time_s - self._solved_at <= self._solve_period_s():
            return None
        self._solved_at = time_s
        return self._report(self._solved())

    def move_to(self, calibration: Calibration, settings: Settings) -> None:
        """Go on with the same frames under another extrinsic, time offset or tolerance."""
        later_s, self.settings = settings.time_offset - self.settings.time_offset, settings
        if later_s or not np.array_equal(calibration.T_camera_lidar, self.calibration.T_camera_lidar):
            self.calibration, self.window = calibration, self.window.moved_to(calibration, later_s)
            if later_s:  # The clock that was fitted went with the old offset.
                self._sensors, self._tracking, self._checked = None, False, None
            elif self._checked:
                self._checked = None, *self._checked[1:]

    def check(self) -> dict[str, Any]:
        """A report now, from a full check."""
        if not len(self.window):
            return self._report(self._unsolved(), _FIRST_FRAMES)
        return self._report(self._checked_since_any_change())

    def refine(self) -> Refinement:
        """The window's correction of the calibration, light enough to be sent to another process."""
        if len(self.window):
            self._checked_since_any_change()
        refinement = pipeline.refine(self.window, self.calibration, self._options)
        return replace(refinement, before=replace(refinement.before, estimate=None))

    def waiting(self) -> dict[str, Any]:
        """The report for as long as nothing has been solved."""
        return self._report(self._unsolved(), _NOT_SOLVED.get(self.settings.monitor_mode, _FIRST_FRAMES))

    @property
    def _young(self) -> bool:
        return self._added <= _YOUNG_FRAMES

    @property
    def _options(self) -> pipeline.Options:
        return pipeline.Options(self.settings, extraction=self._how, max_frames=MOST_FRAMES)

    def _solved(self) -> Result:
        """A quick solution, or a full check where one is due. No alarm is raised on tracking alone."""
        result = self._follow(wide=False) if self._tracking else None
        if result is None or result.T_camera_lidar is None or result.alarms - self._alarms:
            result = self._follow(wide=True)
        symptoms = result.T_camera_lidar is None, result.alarms, self.settings
        if self._check_is_due(result, symptoms):
            return self._check(symptoms)
        if self._checked and self._checked[0] == symptoms and _out_of_range(self._checked[2]):
            return self._checked[2]  # The window's own features, and so a quick solution, cannot show that estimate.
        return self._remembered(result)

    def _check_is_due(self, quick: Result, symptoms: object) -> bool:
        """It never stands in the way of a fresh alarm, unless the lens and the clock have not been tested at all."""
        if self._checked is None:
            return bool(quick.alarms or (quick.estimate and quick.estimate.unproven_zoom)) or not self._young
        known_symptoms, checked_at, _ = self._checked
        period_s = _FRUITLESS_CHECK_PERIOD_S if quick.T_camera_lidar is None else _CHECK_PERIOD_S
        new_trouble = symptoms != known_symptoms and quick.verdict != "pass"
        return not self._young and (new_trouble or self.window.newest_s > checked_at + period_s)

    def _check(self, symptoms: object = None) -> Result:
        result = pipeline.check(self.window, self.calibration, self._options)
        if result.evidence["frames"] < len(self.window):  # It found a change that the newest frames alone did not show.
            self.window = self.window.newest(result.evidence["frames"])
        self._checked = symptoms, self.window.newest_s, replace(result, estimate=None)
        return self._remembered(result)

    def _checked_since_any_change(self) -> Result:
        result = self._check()
        return self._check() if self._cut_if_changed(confirmations=1) else result

    def _follow(self, *, wide: bool) -> Result:
        return pipeline.follow(self.window, self.calibration, self._options, self._sensors, wide=wide)

    def _remembered(self, result: Result) -> Result:
        self._alarms, self._tracking = result.alarms, False
        if result.estimate and result.T_camera_lidar is not None and not _out_of_range(result):
            self._sensors, self._tracking = result.estimate.sensors, True
        return result

    def _cut_if_changed(self, confirmations: int) -> bool:
        """Drop all but the newest frames if these no longer agree with the estimate, and say whether it did."""
        disagree = self._tracking and len(self.window) > RECENT_FRAMES and self._recent_frames_disagree()
        self._suspicions = self._suspicions + 1 if disagree else 0
        if self._suspicions < confirmations:
            return False
        self.window, self._added = self.window.newest(RECENT_FRAMES), RECENT_FRAMES
        self._tracking, self._suspicions = False, 0
        self._usual_significance.clear()
        return True

    def _recent_frames_disagree(self) -> bool:
        assert self._sensors is not None
        frames = self._options.reader(self.window.newest(RECENT_FRAMES)).near(self.calibration)
        recent = solved_alone(frames, self._sensors.fit, self.calibration, self.settings)
        significance, usual = recent.evidence.get("significance", 0.0), self._usual_significance
        if recent.alarms or (usual and significance < LOST_SHARE * statistics.median(usual)):
            return True
        usual.append(significance)
        return False

    def _unsolved(self) -> Result:
        return Result(self.calibration, none_judged("nothing has been solved yet", ""))

    def _solve_period_s(self) -> float:
        if self.settings.monitor_mode != "continuous":
            return self.settings.monitor_period_sec if self.settings.monitor_mode == "periodic" else math.inf
        if self._young:
            return _YOUNG_PERIOD_S
        return _TRACK_PERIOD_S if self._tracking else _SEARCH_PERIOD_S

    def _report(self, result: Result, waiting_for: str = "") -> dict[str, Any]:
        window = {"frames": len(self.window), "span_s": self.window.span_s}
        return {**result.to_json(), "window": window, "waiting_for": waiting_for or _wanted(result)}


def _out_of_range(result: Result) -> bool:
    """Nor do the window's own features show an estimate that was made on flipped or scaled data."""
    corrected = any(finding.code in (MIRRORED, CLOUD_SCALE) for finding in result.findings)
    return corrected or not SEARCH_RANGE.covers(result.turn_deg, 0.0)


def _wanted(result: Result) -> str:
    """What the first unjudged axis needs, in the words of its advice."""
    advice = next((axis.advice for axis in result.axes.values() if axis.status == "unjudged"), "")
    return advice.split(". ")[0].rstrip(".").replace("Record ", "", 1)
