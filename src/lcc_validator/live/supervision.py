"""Keeps the solver's process running and fed, and up to date with the calibration and the clock."""

from __future__ import annotations

import math
import threading
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

import numpy as np

from lcc_validator.child_process import ChildDied, ChildProcess
from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.pairing import Pair
from lcc_validator.frames.records import Timing
from lcc_validator.live.feeding import Feeder
from lcc_validator.live.host import Host, Inputs
from lcc_validator.live.monitor import CHANGED_MEANWHILE, Report
from lcc_validator.live.rig import Rig, as_judged
from lcc_validator.live.solver_process import start_solver
from lcc_validator.live.standing import StandingVerdict, Subject
from lcc_validator.live.verdict_text import refinement_summary, summary
from lcc_validator.overlay.renderer import View
from lcc_validator.verdict.findings.frozen import frozen_now
from lcc_validator.verdict.refinement import Refinement

# Without frames, this is how soon the solver follows a slider or a reload, and a solution that has ended is fetched.
_POLL_S = 0.1
# A solver that fails at once must not be restarted in a busy loop.
_RESTART_S = 0.5
_LAP_MARGIN_S = 2.0  # The node may have missed this much of a bag's start.
_OTHER_PAIRS_S = 0.25  # A time offset that changes by about this pairs other clouds, so the window's frames are void.
_AT_REST_S = 0.7  # Without a frame or a move of a slider.


class LiveMonitor:
    """Use it in a `with`, which runs its thread and ends its process."""

    def __init__(
        self,
        rig: Rig,
        inputs: Inputs,
        host: Host,
        send: Callable[[str], None],
        take_twist: Callable[[float, Twist | None], None] = lambda stamp, twist: None,
    ) -> None:
        """`send` publishes a verdict, which it is given as JSON. `take_twist` hears of each frame's stamp and twist."""
        self.timing = Timing()
        """As the last verdict that could tell has found it."""
        self._rig, self._inputs, self._host = rig, inputs, host
        self._feeder = Feeder(inputs, host, take_twist)
        self._verdict = StandingVerdict(rig, host, send, self._subject_of)
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)
        self._turn = threading.RLock()  # at the solver
        self._asking = threading.Lock()  # It has one request at a time.
        self._solver: ChildProcess | None = None
        self._subject: Subject | None = None
        self._view: View | None = None
        self._leaps = 0  # gaps in the frames that were longer than the window, and clocks that were set back
        self._earliest, self._jumps = math.inf, 0  # the least stamp since, and the pairer's count
        self._tuned_at, self._solver_offset_s = -math.inf, 0.0
        self._solving = self._outdated = self._closed = False

    def __enter__(self) -> LiveMonitor:
        self._thread.start()
        threading.Thread(target=self._listen, name="poses", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if solver := self._solver:
            solver.kill()
        self._thread.join()  # It may have been starting another.
        self._stop_solver()

    def offer(self, pair: Pair) -> None:
        """A pair that the monitor takes if it is due one."""
        stamp, before = pair.clouds[0].stamp, self._verdict.stamp
        # A bag that loops goes back to where it has been. A clock that is set back goes further.
        if before and not self._earliest - _LAP_MARGIN_S <= stamp <= before + self._rig.settings.window_sec:
            self._leaps, self._earliest = self._leaps + 1, stamp
        self._verdict.stamp, self._earliest = stamp, min(self._earliest, stamp)
        self._verdict.note_frozen(frozen_now(pair.repeats, self._inputs.topics))
        if not pair.repeats:
            self._feeder.offer(pair)

    def report(self) -> Report | None:
        """The verdict that stands, unless the monitor is off.

        One that is out of date is withdrawn here, since the monitor's own thread may be waiting for a stuck solver.
        """
        return self._verdict.report(self._expired)

    def follow_sliders(self) -> None:
        """Give the verdict that stands for the calibration as it is now, without waiting for the solver."""
        self._tuned_at = time.monotonic()
        if self.report() is not None:
            self._verdict.publish_again(only_news=True)

    def idle_s(self) -> float:
        return self._feeder.idle_s()

    @property
    def motion_origin(self) -> str:
        return self._feeder.motion_origin

    def check(self) -> str:
        """Solve the window now, publish the verdict and return it in a line."""
        with self._answer_to("check") as report:
            if not self._publish(report, requested=True):
                raise InputError(CHANGED_MEANWHILE)
            return summary(self._verdict.sent)

    def refine(self) -> str:
        """Refine on the window, save the result as a new file, show it for a while, and say what came of it."""
        try:
            refinement, _ = self.refinement()
        except InputError as error:
            raise InputError(f"nothing is saved: {error}") from error
        assert refinement.calibration is not None
        return f"{self._rig.save_refined(refinement.calibration, refinement.doubts)}: {refinement_summary(refinement)}"

    def refinement(self) -> tuple[Refinement, View]:
        """One that has a new extrinsic for the same camera, and the view that it is about."""
        with self._answer_to("refine") as refinement:
            view, new = self._rig.view, refinement.calibration
            if view is None or view is not self._view or self._subject_of(view) != self._subject:
                raise InputError(CHANGED_MEANWHILE)
        if new is None or new.camera != view.calibration.camera:
            raise InputError(refinement_summary(refinement))
        return refinement, view

    @contextmanager
    def _answer_to(self, method: str) -> Iterator[Any]:
        """The solver's, for the window as it stands, and the turn with it. Until it comes, frames go on being fed."""
        with self._asking:
            self._ask("request", method)
            while True:
                with self._turn:
                    if (answer := self._ask("answer")) is not None:
                        yield answer
                        return
                time.sleep(_POLL_S)

    def _ask(self, method: str, *arguments: Any) -> Any:
        with self._turn:
            try:
                self._follow_rig()
                if self._solver is None:
                    raise InputError("there is no calibration yet" if self._view is None else "monitor_mode is off")
                return self._solver.call(method, *arguments)
            except (OSError, ChildDied) as error:
                self._drop_solver()
                raise InputError("the monitor's process ended and is being restarted; try again") from error

    def _run(self) -> None:
        while not self._ending():
            pair = self._feeder.due_pair(_POLL_S)
            with self._turn:
                try:
                    self._follow_rig()
                    if self._solver is not None and (report := self._next_report(self._solver, pair)):
                        self._publish(report)
                except InputError as error:
                    self._host.debug(f"the monitor skips a frame: {error}")
                    self._verdict.say_why_waiting(f"a frame that it can use: {error}")
                except Exception as error:  # Were this thread to end, its last verdict would stand for good.
                    if not self._ending():
                        self._host.warn(f"the monitor stopped ({error!r}) and is restarted with an empty window")
                        self._drop_solver()
                        time.sleep(_RESTART_S)

    def _next_report(self, solver: ChildProcess, pair: Pair | None) -> Report | None:
        report = None
        if pair is not None:
            report, _, _, self._solving = self._feeder.feed(solver, pair, self._solver_offset_s)
        elif self._solving:
            report, self._solving = solver.call("poll")
        elif self._paused_and_outdated() and not self._asking.locked():
            self._outdated, report = False, solver.call("check")
        return report

    def _listen(self) -> None:
        """Subscribe to tf and odometry while the monitor is on. A slow master holds up only this thread."""
        while not self._ending():
            try:
                self._feeder.poses.listen(self._rig.settings.monitor_mode != "off", time.monotonic())
            except Exception as error:  # The master is away or half-way through an answer.
                self._host.debug(f"odometry is not looked for this time: {error}")
            time.sleep(_POLL_S)

    def _ending(self) -> bool:
        return self._closed or self._host.shutting_down

    def _follow_rig(self) -> None:
        """Bring the solver up to date with the calibration, the settings and the clock."""
        view = self._rig.view
        if view is None:
            return
        if self._expired(view):
            self._leaps += 1
        subject, before, self._view = self._subject_of(view), self._view, view
        jumps, self._jumps = self._jumps, self._inputs.pairer.jumps
        if self._subject is None or subject.clock_jumps != self._subject.clock_jumps or jumps != self._jumps:
            self._feeder.poses.clear()
        offset_before_s, self._solver_offset_s = self._solver_offset_s, view.settings.time_offset
        if subject != self._subject:
            self._subject, self._outdated = subject, False
            self._feeder.start_afresh()
            self._verdict.withdraw(view, subject)
            if not subject.enabled:
                self._stop_solver()
                return
            self._solver = self._solver or start_solver()
            self._solver.call("reset", as_judged(view), view.settings, view.mask)
        elif view is not before and self._solver is not None:
            self._solver.call("move_to", as_judged(view), view.settings)
            moved = before is not None and not np.array_equal(view.nudged.T_camera_lidar, before.nudged.T_camera_lidar)
            unsolved = moved and not self._verdict.sent.get("estimate")
            # A solution that was running has been ended.
            self._outdated |= offset_before_s != self._solver_offset_s or unsolved or self._solving

    def _at_rest_s(self) -> float:
        """Since the last frame or move of a slider."""
        return min(self.idle_s(), time.monotonic() - self._tuned_at)

    def _expired(self, view: View) -> bool:
        """Somebody who moves the sliders over a paused bag keeps its verdict alive."""
        return self._at_rest_s() > view.settings.window_sec

    def _paused_and_outdated(self) -> bool:
        """Whether the window is worth solving again although no frame comes."""
        return self._outdated and self._at_rest_s() > _AT_REST_S and self._rig.settings.monitor_mode == "continuous"

    def _publish(self, report: Report, *, requested: bool = False) -> bool:
        """A report as it comes from the solver."""
        if "timing" in report["evidence"] and report["evidence"]["timing"]["sweep_share"] is not None:
            self.timing = Timing(**report["evidence"]["timing"])
        self._outdated, report = False, {**report, "time_offset": self._solver_offset_s}
        return self._verdict.publish(report, self._subject, requested=requested)

    def _subject_of(self, view: View) -> Subject:
        settings, calibration = view.settings, view.calibration
        return Subject(
            calibration.camera,
            id(view.mask),
            (settings.sync_mode, round(settings.time_offset / _OTHER_PAIRS_S)),
            self._leaps,
            settings.monitor_mode != "off",
        )

    def _stop_solver(self) -> None:
        if self._solver is not None:
            self._solver.close()
        self._solver = None

    def _drop_solver(self) -> None:
        self._stop_solver()
        self._subject = None
