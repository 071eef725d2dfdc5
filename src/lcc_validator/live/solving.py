"""One solution of the live window: tracking where that will do, and a full check where something calls for one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lcc_validator import pipeline
from lcc_validator.alignment.estimate import Sensors
from lcc_validator.geometry.camera import Calibration
from lcc_validator.limits import SEARCH_RANGE
from lcc_validator.live.lookout import USUAL_FRAMES, tolerances_of
from lcc_validator.live.window import Window
from lcc_validator.verdict.changes import RECENT_FRAMES, solved_alone
from lcc_validator.verdict.findings.mirrored import MIRRORED
from lcc_validator.verdict.findings.scale import CLOUD_SCALE
from lcc_validator.verdict.knocks import Agreement, agreement_of, blamed_on_the_mount, clear_alarms, withheld
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import Finding, Result

_CONFIRMATIONS = 2  # One odd view must not empty the window, so a change has to show before the newest frame too.
# Tracking sees no rival peaks and no new fault, so the full check is repeated; sooner while it finds nothing.
_CHECK_PERIOD_S, _FRUITLESS_CHECK_PERIOD_S = 60.0, 30.0


class Checked(NamedTuple):
    """A full check, with the symptoms that led to it and its time."""

    symptoms: object
    time_s: float
    result: Result


class DueCheck(NamedTuple):
    """A full check that tracking calls for."""

    symptoms: object
    decides: bool
    """Whether the verdict of the tracking should wait for it."""


@dataclass(frozen=True)
class Memory:
    """What one solution leaves to the next."""

    sensors: Sensors | None = None
    """The lens, clock and pose of the last estimate that stood out."""
    tracking: bool = False
    """Whether the window's frames still have that pose."""
    alarms: set[str] = field(default_factory=set)
    tolerances: np.ndarray = field(default_factory=lambda: np.full(6, np.inf))
    causes: tuple[Finding, ...] = ()
    """The faults of the lens and the clock that were proven. No knock changes them."""
    knocked: set[str] = field(default_factory=set)
    """The axes that are flagged since a knock that the lookout saw."""
    checked: Checked | None = None


class Solution(NamedTuple):
    """It is light enough to be sent from another process."""

    memory: Memory
    report: dict[str, Any] | None
    """None where the verdict that stands is the better one."""
    agreements: list[Agreement]
    """Of the newest frames with a pose that was not tracked before."""
    cut_at_s: float | None
    """The time of the first frame after a change, if it found one."""
    due: DueCheck | None = None
    refinement: Refinement | None = None


class Solving:
    """It is used once, and leaves the window that it is given as it is."""

    def __init__(self, window: Window, calibration: Calibration, options: pipeline.Options, memory: Memory) -> None:
        self._given, self._calibration, self._options = window, calibration, options
        self._window, self._memory, self._was_tracking = window, memory, memory.tracking

    def follow(self, *, young: bool) -> Solution:
        """A `young` window has just been started or cut. No new alarm is raised on tracking alone."""
        young = young or self._cut_if_changed(_CONFIRMATIONS)
        memory = self._memory
        result = self._follow(wide=False) if memory.tracking else None
        if young and result and result.T_camera_lidar is None:  # Too few frames do not undo what the lookout found.
            return Solution(memory, None, [], None)
        if young and result and memory.checked:  # Nor do they raise a mere warning on an axis that it saw unmoved.
            result = withheld(
                result, {name for name in result.alarms - memory.alarms if result.axes[name].status == "warn"}
            )
        if result is None or result.T_camera_lidar is None or result.alarms - memory.alarms:
            result = self._follow(wide=True)
        symptoms = result.T_camera_lidar is None, result.alarms, self._options.settings
        due = self._due_check(result, symptoms, young=young)
        if memory.checked and memory.checked.symptoms == symptoms and _out_of_range(memory.checked.result):
            # Its own features cannot show that estimate.
            return self._solution(memory.checked.result)._replace(due=due)
        return self._solution(self._remembered(result))._replace(due=due)

    def look_into(self, symptoms: object) -> Solution:
        """The full check that tracking has called for."""
        return self._solution(self._check(symptoms))

    def check(self) -> Solution:
        result = self._check()
        return self._solution(self._check() if self._cut_if_changed(confirmations=1) else result)

    def refine(self) -> Solution:
        solution = self.check()
        return solution._replace(refinement=refinement_of(self._window, self._calibration, self._options))

    def _due_check(self, quick: Result, symptoms: object, *, young: bool) -> DueCheck | None:
        """It never stands in the way of a fresh alarm, unless the lens and the clock have not been tested at all."""
        checked = self._memory.checked
        if checked is None:
            doubtful = bool(quick.alarms or (quick.estimate and quick.estimate.unproven_zoom))
            return DueCheck(symptoms, doubtful) if doubtful or not young else None
        period_s = _FRUITLESS_CHECK_PERIOD_S if quick.T_camera_lidar is None else _CHECK_PERIOD_S
        new_trouble = symptoms != checked.symptoms and quick.verdict != "pass"
        thin = checked.result.verdict != "pass" and len(self._window) >= 2 * checked.result.evidence["frames"]
        if young or not (new_trouble or thin or self._window.newest_s > checked.time_s + period_s):
            return None
        return DueCheck(symptoms, decides=bool(quick.alarms - self._memory.alarms))

    def _check(self, symptoms: object = None) -> Result:
        result = pipeline.check(self._window, self._calibration, self._options)
        if result.evidence["frames"] < len(self._window):  # It found a change that the newest frames did not show.
            self._window = self._window.newest(result.evidence["frames"])
        checked = Checked(symptoms, self._window.newest_s, replace(result, estimate=None))
        self._memory = replace(self._memory, checked=checked)
        return self._remembered(result)

    def _follow(self, *, wide: bool) -> Result:
        return pipeline.follow(self._window, self._calibration, self._options, self._memory.sensors, wide=wide)

    def _remembered(self, result: Result) -> Result:
        self._memory = replace(
            self._memory, alarms=result.alarms, knocked=self._memory.knocked & result.alarms, tracking=False
        )
        if result.estimate and result.T_camera_lidar is not None and not _out_of_range(result):
            sensors, tolerances = result.estimate.sensors, tolerances_of(result)
            causes = tuple(filter(_is_proven_cause, result.findings))
            self._memory = replace(self._memory, sensors=sensors, tolerances=tolerances, causes=causes, tracking=True)
        return result

    def _cut_if_changed(self, confirmations: int) -> bool:
        """Drop all but the newest frames if these have another pose by themselves, and say whether it did."""
        if not (self._memory.tracking and len(self._window) > RECENT_FRAMES):
            return False
        if not all(self._disagree(self._window.newest(RECENT_FRAMES, without)) for without in range(confirmations)):
            return False
        self._window, self._memory = self._window.newest(RECENT_FRAMES), replace(self._memory, tracking=False)
        return True

    def _disagree(self, recent: Window) -> bool:
        assert self._memory.sensors is not None
        frames = self._options.reader(recent).near(self._calibration)
        return bool(
            clear_alarms(solved_alone(frames, self._memory.sensors.fit, self._calibration, self._options.settings))
        )

    def _solution(self, result: Result) -> Solution:
        window, memory, usual = self._window, self._memory, []
        cut_at_s = window.oldest_s if len(window) < len(self._given) else None
        if memory.tracking and memory.sensors and (cut_at_s is not None or not self._was_tracking):
            newest = self._options.reader(window.newest(USUAL_FRAMES)).near(self._calibration)
            usual = [agreement_of(newest.part(slice(at, at + 1)), memory.sensors.fit) for at in range(len(newest))]
        result = blamed_on_the_mount(result, memory.knocked, self._options.settings)
        return Solution(memory, report_of(result, window), usual, cut_at_s)


def refinement_of(window: Window, calibration: Calibration, options: pipeline.Options) -> Refinement:
    """The window's correction of the calibration, light enough to be sent to another process."""
    refinement = pipeline.refine(window, calibration, options)
    return replace(refinement, before=replace(refinement.before, estimate=None))


def report_of(result: Result, window: Window, waiting_for: str = "") -> dict[str, Any]:
    """What the node publishes."""
    frames = {"frames": len(window), "span_s": window.newest_s - window.oldest_s}
    return {**result.to_json(), "window": frames, "waiting_for": waiting_for or _wanted(result)}


def _is_proven_cause(finding: Finding) -> bool:
    return finding.code in ("lens_mismatch", "time_offset") and finding.details.get("separable", True)


def _out_of_range(result: Result) -> bool:
    """Nor do the window's own features show an estimate that was made on flipped or scaled data."""
    corrected = any(finding.code in (MIRRORED, CLOUD_SCALE) for finding in result.findings)
    return corrected or not SEARCH_RANGE.covers(result.turn_deg, 0.0)


def _wanted(result: Result) -> str:
    """What the first unjudged axis needs, in the words of its advice."""
    advice = next((axis.advice for axis in result.axes.values() if axis.status == "unjudged"), "")
    return advice.split(". ")[0].rstrip(".").replace("Record ", "", 1)
