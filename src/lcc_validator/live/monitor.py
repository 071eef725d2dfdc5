"""When the live window is solved, what a knock does to it, and what is published.

A long window judges finely but would take half its length to outvote the frames from before a knock. So a lookout
tests each frame as it comes, and when it finds a knock, the older frames are dropped. Solutions run meanwhile.
"""

from __future__ import annotations

import math
import time
from dataclasses import replace
from functools import partial
from typing import Any, Callable, Dict, NamedTuple

import numpy as np

from lcc_validator import pipeline
from lcc_validator.alignment.feature_set import Extractor, FeatureSet
from lcc_validator.alignment.features import Extraction
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.limits import MOST_FRAMES
from lcc_validator.live.background import Job
from lcc_validator.live.budget import CpuBudget, Work
from lcc_validator.live.lookout import Lookout
from lcc_validator.live.solving import Memory, Solution, Solving, refinement_of, report_of
from lcc_validator.live.window import Window
from lcc_validator.settings import Settings
from lcc_validator.verdict.changes import RECENT_FRAMES
from lcc_validator.verdict.knocks import Knock, judge_knock
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import none_judged

Report = Dict[str, Any]

_YOUNG_FRAMES = 8  # A window that was just started or cut is cheap to solve, and gains much with each frame.

_GRACE_FRAMES = 8  # A pose that was lost is looked for in so many more, in case a dull stretch hid a knock.

# Seconds between the frames taken, and between solutions.
_FRAME_PERIOD_S, _YOUNG_FRAME_PERIOD_S, _IDLE_FRAME_PERIOD_S = 0.28, 0.18, 1.0
_TRACK_PERIOD_S, _GROWING_PERIOD_S, _YOUNG_PERIOD_S, _SEARCH_PERIOD_S = 3.0, 1.2, 0.7, 2.5

CHANGED_MEANWHILE = "the calibration, the clock or the mount changed meanwhile; try again"
_FIRST_FRAMES = "the first frames"
_NOT_SOLVED = {"on_request": "a call of the check service", "off": "monitor_mode to be turned on"}


class Machine(NamedTuple):
    """Where solutions run, and at what cost. By default that is at once, and for nothing."""

    start: Callable[[Callable[[], Solution]], Job[Solution]] = Job
    budget: CpuBudget | None = None
    clock: Callable[[], float] = time.monotonic
    cpu_clock: Callable[[], float] = time.process_time


class Monitor:
    """Takes frames as they come and returns a report whenever the mode calls for one."""

    def __init__(
        self,
        calibration: Calibration,
        settings: Settings,
        mask: np.ndarray | None = None,
        machine: Machine | None = None,
    ) -> None:
        self.calibration, self.settings, self._how = calibration, settings, Extraction(mask=mask)
        self.window = Window(Extractor(calibration, self._how, pipeline.TERMS))
        self._machine, self._memory, self._lookout = machine or Machine(), Memory(), Lookout()
        self._job: Job[Solution] | None = None
        self._work: Work | None = None
        """What the job is booked as. One that was requested is not."""
        self._request: Callable[[Solving], Solution] | None = None
        """What a caller of a service is waiting for."""
        self._answer: Report | Refinement | InputError | None = InputError(CHANGED_MEANWHILE)
        self._solved_at, self._added, self._undecided = -math.inf, 0, True
        self._grace = 0

    @property
    def hurried(self) -> bool:
        """Whether the next frames matter more than most."""
        return self._young or self._suspicious

    @property
    def frame_period_s(self) -> float:
        if self.hurried:
            return _YOUNG_FRAME_PERIOD_S
        return _FRAME_PERIOD_S if self.settings.monitor_mode == "continuous" else _IDLE_FRAME_PERIOD_S

    @property
    def solving(self) -> bool:
        """Whether `poll` has something to come."""
        return self._job is not None

    def add(self, frame: Frame, time_s: float) -> Report | None:
        self.window.add(frame, time_s, self.settings)
        self._added += 1
        if report := self._look_out():
            return report if self.settings.monitor_mode == "continuous" else None
        report = self.poll()
        if self._solution_is_due(time_s):
            self._solved_at = time_s
            self._start(partial(Solving.follow, young=self._young), Work.TRACKING)
        return self.poll() or report

    def poll(self) -> Report | None:
        """That of a solution that has ended. One that was requested goes to `answer` instead."""
        job = self._job
        if job is None or not job.done:
            return None
        self._job, request, self._request = None, self._request, None
        try:
            solution = job.result()
        except InputError as error:
            if request is None:
                raise
            self._answer = error
            return None
        finally:
            self._book(job)
        self._take(solution)
        if request:
            self._answer = solution.refinement or solution.report
            return None
        if solution.due and self._affords(Work.FULL_CHECKS, urgent=solution.due.decides or not self._memory.checked):
            self._start(partial(Solving.look_into, symptoms=solution.due.symptoms), Work.FULL_CHECKS)
            return self.poll() or (None if solution.due.decides else solution.report)
        return solution.report

    def request(self, *, refinement: bool) -> None:
        """Start a full check now, or a refinement."""
        self._request, self._answer = None, None
        self.cancel()
        if len(self.window):
            self._request = Solving.refine if refinement else Solving.check
            self._start(self._request, None)
        elif refinement:
            self._answer = refinement_of(self.window, self.calibration, self._options)
        else:
            self._answer = report_of(self._unsolved(), self.window, _FIRST_FRAMES)

    def answer(self) -> Report | Refinement | None:
        """To the last request, once there is one."""
        if self._request:
            self.poll()
        if isinstance(self._answer, InputError):
            raise self._answer
        return self._answer

    def cancel(self) -> None:
        """End the solution that is running."""
        if job := self._job:
            job.cancel()
            self._book(job)
            self._job = None
            self._solve_soon()

    def move_to(self, calibration: Calibration, settings: Settings) -> None:
        """Go on with the same frames under another extrinsic, time offset or tolerance."""
        later_s, other_settings = settings.time_offset - self.settings.time_offset, settings != self.settings
        moved = later_s or not np.array_equal(calibration.T_camera_lidar, self.calibration.T_camera_lidar)
        self.settings = settings
        if moved:
            self.calibration, self.window = calibration, self.window.moved_to(calibration, later_s)
            if later_s:  # The clock that was fitted went with the old offset.
                self._memory = Memory(alarms=self._memory.alarms)
            elif checked := self._memory.checked:
                self._memory = replace(self._memory, checked=checked._replace(symptoms=None))
        if moved or other_settings:
            self.cancel()
            if self._request:
                self._start(self._request, None)

    def waiting(self) -> Report:
        """The report for as long as nothing has been solved."""
        return report_of(self._unsolved(), self.window, _NOT_SOLVED.get(self.settings.monitor_mode, _FIRST_FRAMES))

    @property
    def _young(self) -> bool:
        return self._added <= _YOUNG_FRAMES

    @property
    def _suspicious(self) -> bool:
        return self._memory.tracking and self._lookout.suspicious

    @property
    def _growing(self) -> bool:
        """Whether a few more frames may well decide what is open."""
        return self._undecided and self._added <= self.settings.window_frames

    @property
    def _options(self) -> pipeline.Options:
        return pipeline.Options(self.settings, extraction=self._how, max_frames=MOST_FRAMES)

    def _look_out(self) -> Report | None:
        """Test the newest frame, and give the report on a knock."""
        memory = self._memory
        self._grace = max(self._grace - 1, 0)
        if not (memory.sensors and (memory.tracking or self._grace)):
            return None
        if knock := self._lookout.look(self._newest, memory.sensors, memory.tolerances):
            candidate = self._options.candidate(self.window, self.calibration)
            result = judge_knock(knock, memory.alarms, candidate, self.settings)
            if any(result.axes[name].status != "unjudged" for name in knock.moved):
                return self._after(knock, result)
        if memory.tracking and self._lookout.baffled:
            self._solve_soon()
            if self._lookout.give_up():
                self._memory, self._grace = replace(memory, tracking=False), _GRACE_FRAMES
                self._drop_older_than(RECENT_FRAMES, None)
        return None

    def _after(self, knock: Knock, result: Result) -> Report:
        """Track the new pose. Causes that were proven before, such as a wrong lens, stand until the next solution."""
        memory = self._memory
        assert memory.sensors is not None
        sensors, knocked = memory.sensors._replace(fit=knock.fit), (memory.knocked | knock.moved) & result.alarms
        self._memory = replace(memory, sensors=sensors, tracking=True, alarms=result.alarms, knocked=knocked)
        self._lookout.after_knock()
        report = report_of(result.with_findings(*memory.causes), self.window.newest(knock.frames))
        self._drop_older_than(knock.frames, report)
        self._undecided = result.verdict == "inconclusive"
        if not self._undecided and self.settings.monitor_mode == "continuous":  # Then there is no hurry.
            self._solved_at, self._added = self.window.newest_s, _YOUNG_FRAMES + 1
        return report

    def _drop_older_than(self, frames: int, report: Report | None) -> None:
        """Keep so many. A check that was requested gets this report in its place."""
        self.cancel()
        self._cut_to(self.window.newest(frames))
        if self._request:
            self._answer = report if report and self._request is Solving.check else InputError(CHANGED_MEANWHILE)
            self._request = None

    def _newest(self, count: int) -> FeatureSet:
        return replace(self._options, max_frames=count).reader(self.window.newest(count)).near(self.calibration)

    def _cut_to(self, window: Window) -> None:
        self.window, self._added = window, len(window)
        self._solve_soon()

    def _solve_soon(self) -> None:
        if self.settings.monitor_mode == "continuous":
            self._solved_at = -math.inf

    def _take(self, solution: Solution) -> None:
        self._memory = solution.memory
        self._undecided = solution.report is None or solution.report["verdict"] == "inconclusive"
        if solution.cut_at_s is not None:
            self._cut_to(self.window.since(solution.cut_at_s))
        if solution.agreements:
            self._lookout = Lookout(solution.agreements)

    def _solution_is_due(self, time_s: float) -> bool:
        if self._job or len(self.window) < RECENT_FRAMES or self._suspicious:
            return False
        urgent = self._young or self._growing
        return time_s - self._solved_at > self._solve_period_s() and self._affords(Work.TRACKING, urgent=urgent)

    def _solve_period_s(self) -> float:
        if self.settings.monitor_mode != "continuous":
            return self.settings.monitor_period_sec if self.settings.monitor_mode == "periodic" else math.inf
        if self._young:
            return _YOUNG_PERIOD_S
        if self._growing:
            return _GROWING_PERIOD_S
        return _TRACK_PERIOD_S if self._memory.tracking else _SEARCH_PERIOD_S

    def _start(self, solve: Callable[[Solving], Solution], work: Work | None) -> None:
        solving = Solving(self.window, self.calibration, self._options, self._memory)
        self._work, self._job = work, self._machine.start(partial(solve, solving))

    def _affords(self, work: Work, *, urgent: bool = False) -> bool:
        budget = self._machine.budget
        return budget is None or self._machine.clock() >= budget.affordable_at(work, urgent=urgent)

    def _book(self, job: Job[Solution]) -> None:
        if self._machine.budget and self._work:
            self._machine.budget.spend(self._work, job.cpu_s, self._machine.clock())

    def _unsolved(self) -> Result:
        return Result(self.calibration, none_judged("nothing has been solved yet", ""))
