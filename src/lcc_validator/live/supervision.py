"""Keeps the solver's process running and fed, and decides which verdict stands."""

from __future__ import annotations

import math
import threading
import time
from typing import Any, Callable, NamedTuple

import numpy as np

from lcc_validator.child_process import ChildDied, ChildProcess
from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.pairing import Pair
from lcc_validator.frames.records import Cloud, Timing
from lcc_validator.frames.scans import fills_in, has_few_rings
from lcc_validator.io.json_text import json_text
from lcc_validator.live.host import Host, Inputs
from lcc_validator.live.monitor import Monitor
from lcc_validator.live.odometry import MAX_LAG_S, Motion
from lcc_validator.live.pose_inbox import PoseInbox
from lcc_validator.live.rejudging import rejudged, under_another_offset
from lcc_validator.live.rig import Rig, as_judged
from lcc_validator.live.solver_process import start_solver
from lcc_validator.live.throttle import CpuBudget
from lcc_validator.live.verdict_text import refinement_summary, summary
from lcc_validator.overlay.renderer import View
from lcc_validator.verdict.findings.frozen import frozen_now, while_frozen
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import Finding

# Without frames, this is how soon the solver follows a slider or a reload.
_POLL_S = 0.1
# A solver that fails at once must not be restarted in a busy loop.
_RESTART_S = 0.5
_CHANGED_MEANWHILE = "the calibration or the clock changed meanwhile; try again"
# The share of a core that the solver gets, and the CPU seconds that it may run ahead of that after a bump.
_CPU_SHARE, _CPU_BURST_S = 0.45, 2.0
_LAP_MARGIN_S = 2.0  # The node may have missed this much of a bag's start.
_OTHER_PAIRS_S = 0.25  # A time offset that changes by about this pairs other clouds, so the window's frames are void.
_AT_REST_S = 0.7  # Without a frame or a move of a slider.
_NO_FRAME_YET = "not known before the first frame"


class _Subject(NamedTuple):
    """All that a window of frames depends on. When any of it changes, the window is cleared."""

    camera: Any
    mask_id: int
    pairing: tuple[Any, ...]
    clock_jumps: int
    enabled: bool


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
        self._take_twist = take_twist
        self.timing = Timing()
        """As the last verdict that could tell has found it."""
        self._rig, self._inputs, self._host, self._send = rig, inputs, host, send
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)
        self._poses = PoseInbox(host)
        self.motion_origin = _NO_FRAME_YET
        """Where the newest frame's motion came from, in words."""
        self._turn = threading.RLock()  # at the solver
        self._telling = threading.RLock()  # of the verdict
        self._solver: ChildProcess | None = None
        self._offered = threading.Event()
        self._pair: Pair | None = None
        self._subject: _Subject | None = None
        self._view: View | None = None
        self._published: tuple[_Subject | None, dict[str, Any]] | None = None
        self._budget = CpuBudget(_CPU_SHARE, _CPU_BURST_S)
        self._due_at = 0.0  # when the next frame is wanted
        self._stamp = 0.0  # of the newest cloud
        self._leaps = 0  # gaps in the frames that were longer than the window, and clocks that were set back
        self._earliest, self._jumps = math.inf, 0  # the least stamp since, and the pairer's count
        self._tuned_at, self._solver_offset_s = -math.inf, 0.0
        self._sent: dict[str, Any] = {}
        self._fed_at: float | None = None
        self._sparse: bool | None = None
        self._frozen: list[Finding] = []
        self._logged: tuple[Any, ...] = ()
        self._outdated = self._closed = False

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
        stamp, before = pair.clouds[0].stamp, self._stamp
        # A bag that loops goes back to where it has been. A clock that is set back goes further.
        if before and not self._earliest - _LAP_MARGIN_S <= stamp <= before + self._rig.settings.window_sec:
            self._leaps, self._earliest = self._leaps + 1, stamp
        self._stamp, self._earliest = stamp, min(self._earliest, stamp)
        self._note_frozen(frozen_now(pair.repeats, self._inputs.topics))
        if pair.image.arrival >= self._due_at and pair is not self._pair and not pair.repeats:
            self._pair = pair
            self._offered.set()

    def report(self) -> dict[str, Any] | None:
        """The verdict that stands, unless the monitor is off.

        One that is out of date is withdrawn here, since the monitor's own thread may be waiting for a stuck solver.
        """
        with self._telling:
            view = self._rig.view
            if self._published is None or view is None or view.settings.monitor_mode == "off":
                return None
            subject = self._subject_of(view)
            if self._published[0] != subject or self._expired(view):
                self._withdraw(view, subject)
            return self._sent

    def follow_sliders(self) -> None:
        """Give the verdict that stands for the calibration as it is now, without waiting for the solver."""
        with self._telling:
            self._tuned_at = time.monotonic()
            if self.report() is not None and self._published is not None:
                about, report = self._published
                self._publish(report, about, only_news=True)

    def idle_s(self) -> float:
        """How long ago the newest frame joined the window; zero while it is empty."""
        fed_at = self._fed_at
        return 0.0 if fed_at is None else time.monotonic() - fed_at

    def check(self) -> str:
        """Solve the window now, publish the verdict and return it in a line."""
        with self._turn:
            if not self._publish(self._solved(self._ask("check")), self._subject, requested=True):
                raise InputError(_CHANGED_MEANWHILE)
            return summary(self._sent)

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
        with self._turn:
            refinement: Refinement = self._ask("refine")
            view, new = self._rig.view, refinement.calibration
            if view is None or view is not self._view or self._subject_of(view) != self._subject:
                raise InputError(_CHANGED_MEANWHILE)
        if new is None or new.camera != view.calibration.camera:
            raise InputError(refinement_summary(refinement))
        return refinement, view

    def _ask(self, method: str) -> Any:
        """A `Solver` method's result for the window as it stands."""
        with self._turn:
            try:
                self._follow_rig()
                if self._solver is None:
                    raise InputError("there is no calibration yet" if self._view is None else "monitor_mode is off")
                return self._solver.call(method)
            except (OSError, ChildDied) as error:
                self._drop_solver()
                raise InputError("the monitor's process ended and is being restarted; try again") from error

    def _run(self) -> None:
        while not self._ending():
            offered = self._offered.wait(_POLL_S)
            with self._turn:
                try:
                    self._follow_rig()
                    if offered and self._pair is not None and self._solver is not None:
                        self._feed(self._solver, self._pair)
                    elif self._solver is not None and self._paused_and_outdated():
                        self._outdated = False
                        self._publish(self._solved(self._solver.call("check")), self._subject)
                except InputError as error:
                    self._host.debug(f"the monitor skips a frame: {error}")
                    self._say_why_waiting(f"a frame that it can use: {error}")
                except Exception as error:  # Were this thread to end, its last verdict would stand for good.
                    if not self._ending():
                        self._host.warn(f"the monitor stopped ({error!r}) and is restarted with an empty window")
                        self._drop_solver()
                        time.sleep(_RESTART_S)
            if offered:
                self._offered.clear()

    def _listen(self) -> None:
        """Subscribe to tf and odometry while the monitor is on. A slow master holds up only this thread."""
        while not self._ending():
            try:
                self._poses.listen(self._rig.settings.monitor_mode != "off", time.monotonic())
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
            self._poses.clear()
        offset_before_s, self._solver_offset_s = self._solver_offset_s, view.settings.time_offset
        if subject != self._subject:
            self._subject, self._sparse, self._fed_at, self._outdated = subject, None, None, False
            self.motion_origin = _NO_FRAME_YET
            self._withdraw(view, subject)
            if not subject.enabled:
                self._stop_solver()
                return
            self._solver = self._solver or start_solver()
            self._solver.call("reset", as_judged(view), view.settings, view.mask)
        elif view is not before and self._solver is not None:
            self._solver.call("move_to", as_judged(view), view.settings)
            moved = before is not None and not np.array_equal(view.nudged.T_camera_lidar, before.nudged.T_camera_lidar)
            self._outdated |= offset_before_s != self._solver_offset_s or (moved and not self._sent.get("estimate"))

    def _at_rest_s(self) -> float:
        """Since the last frame or move of a slider."""
        return min(self.idle_s(), time.monotonic() - self._tuned_at)

    def _expired(self, view: View) -> bool:
        """Somebody who moves the sliders over a paused bag keeps its verdict alive."""
        return self._at_rest_s() > view.settings.window_sec

    def _paused_and_outdated(self) -> bool:
        """Whether the window is worth solving again although no frame comes."""
        return self._outdated and self._at_rest_s() > _AT_REST_S and self._rig.settings.monitor_mode == "continuous"

    def _say_why_waiting(self, what: str) -> None:
        with self._telling:
            if self._published is not None and not self._published[1]["window"]["frames"]:
                about, report = self._published
                self._publish({**report, "waiting_for": what}, about, only_news=True)

    def _solved(self, report: dict[str, Any]) -> dict[str, Any]:
        """A report as it comes from the solver."""
        if "timing" in report["evidence"] and report["evidence"]["timing"]["sweep_share"] is not None:
            self.timing = Timing(**report["evidence"]["timing"])
        return {**report, "time_offset": self._solver_offset_s}

    def _feed(self, solver: ChildProcess, pair: Pair) -> None:
        cpu_before_s, arrival = solver.cpu_s, pair.image.arrival
        clouds, index = self._clouds_around(pair)
        trajectory, self.motion_origin, _ = self._motion_of(solver, clouds[index])
        stamp = pair.exposure(self._solver_offset_s)
        report, period_s = solver.call("add", pair.image.decode(), stamp, clouds, index, arrival, trajectory)
        self._take_twist(clouds[index].middle_stamp, solver.call("twist"))
        self._fed_at = now = time.monotonic()
        affordable_at = self._budget.spend(solver.cpu_s - cpu_before_s, now)
        self._due_at = max(arrival + period_s, affordable_at)
        if report is not None:
            self._outdated = False
            self._publish(self._solved(report), self._subject)

    def _motion_of(self, solver: ChildProcess, cloud: Cloud) -> Motion:
        """Hand over what has come of tf and odometry, and wait a little for poses that lag behind the cloud."""
        stamp, give_up_at = cloud.middle_stamp, time.monotonic() + MAX_LAG_S
        while True:
            motion: Motion = solver.call("motion", self._poses.take(), cloud.frame_id, stamp)
            if not motion.late or time.monotonic() >= give_up_at:
                return motion
            time.sleep(_POLL_S)

    def _clouds_around(self, pair: Pair) -> tuple[list[Cloud], int]:
        """The neighbours show the motion. A LiDAR whose scans are sparse brings all it has, to be merged."""
        with self._inputs.lock:
            messages = self._inputs.pairer.clouds_around(pair.clouds[0])
        index = messages.index(pair.clouds[0])
        if self._sparse is None and index:
            before, cloud = messages[index - 1].decode(), messages[index].decode()
            self._sparse = has_few_rings(cloud) or fills_in(before, cloud)
        first = 0 if self._sparse else max(index - 1, 0)
        return [message.decode() for message in messages[first : index + 2]], index - first

    def _note_frozen(self, frozen: list[Finding]) -> None:
        """Say at once that a sensor froze or recovered. No frame reaches the solver meanwhile, so it would not."""
        if [finding.message for finding in frozen] != [finding.message for finding in self._frozen]:
            with self._telling:
                self._frozen = frozen
                if self._published is not None:
                    about, report = self._published
                    self._publish(report, about)

    def _withdraw(self, view: View, about: _Subject) -> None:
        """Say, once, that there is no verdict."""
        with self._telling:
            if self._published is None or self._published[0] != about or self._published[1]["window"]["frames"]:
                self._publish(Monitor(view.nudged, view.settings).waiting(), about)

    def _publish(
        self, report: dict[str, Any], about: _Subject | None, *, requested: bool = False, only_news: bool = False
    ) -> bool:
        """Unless it is about something that has changed while it was being solved."""
        with self._telling:
            view = self._rig.view
            if view is None or self._subject_of(view) != about:
                return False
            shown = rejudged(report, view.nudged.T_camera_lidar, view.settings)
            if report.get("time_offset", view.settings.time_offset) != view.settings.time_offset:
                shown = under_another_offset(shown)
            shown = {**while_frozen(shown, self._frozen), "nudge": view.nudge_by_axis}
            if only_news and all(self._sent.get(key) == value for key, value in shown.items()):
                return True
            shown.update(timestamp=self._stamp, requested=requested)
            if self._published is not None and _statuses(shown) != self._logged:
                log = self._host.warn if shown["verdict"] in ("warn", "fail") else self._host.info
                log(summary(shown))
            self._published, self._sent, self._logged = (about, report), shown, _statuses(shown)
            self._send(json_text(shown))
            return True

    def _subject_of(self, view: View) -> _Subject:
        settings, calibration = view.settings, view.calibration
        return _Subject(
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


def _statuses(report: dict[str, Any]) -> tuple[Any, ...]:
    return report["verdict"], [name for name, axis in report["axes"].items() if axis["status"] in ("warn", "fail")]
