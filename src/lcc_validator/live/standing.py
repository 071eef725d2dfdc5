"""The verdict that stands, and publishing it."""

from __future__ import annotations

import threading
from typing import Any, Callable, NamedTuple

from lcc_validator.io.json_text import json_text
from lcc_validator.live.host import Host
from lcc_validator.live.monitor import Monitor, Report
from lcc_validator.live.rejudging import rejudged, under_another_offset
from lcc_validator.live.rig import Rig
from lcc_validator.live.verdict_text import summary
from lcc_validator.overlay.renderer import View
from lcc_validator.verdict.findings.frozen import while_frozen
from lcc_validator.verdict.result import Finding


class Subject(NamedTuple):
    """All that a window of frames depends on. When any of it changes, the window is cleared."""

    camera: Any
    mask_id: int
    pairing: tuple[Any, ...]
    clock_jumps: int
    enabled: bool


class StandingVerdict:
    """Use it on any thread. None of it waits for the solver."""

    def __init__(
        self, rig: Rig, host: Host, send: Callable[[str], None], subject_of: Callable[[View], Subject]
    ) -> None:
        self._rig, self._host, self._send, self._subject_of = rig, host, send, subject_of
        self.stamp = 0.0
        """Of the newest cloud."""
        self.sent: Report = {}
        self._lock = threading.RLock()
        self._published: tuple[Subject | None, Report] | None = None
        self._frozen: list[Finding] = []
        self._logged: tuple[Any, ...] = ()

    def report(self, expired: Callable[[View], bool]) -> Report | None:
        """Unless the monitor is off. One that is out of date is withdrawn first."""
        with self._lock:
            view = self._rig.view
            if self._published is None or view is None or view.settings.monitor_mode == "off":
                return None
            subject = self._subject_of(view)
            if self._published[0] != subject or expired(view):
                self.withdraw(view, subject)
            return self.sent

    def publish(
        self, report: Report, about: Subject | None, *, requested: bool = False, only_news: bool = False
    ) -> bool:
        """Unless it is about something that has changed while it was being solved."""
        with self._lock:
            view = self._rig.view
            if view is None or self._subject_of(view) != about:
                return False
            shown = rejudged(report, view.nudged.T_camera_lidar, view.settings)
            if report.get("time_offset", view.settings.time_offset) != view.settings.time_offset:
                shown = under_another_offset(shown)
            shown = {**while_frozen(shown, self._frozen), "nudge": view.nudge_by_axis}
            if only_news and all(self.sent.get(key) == value for key, value in shown.items()):
                return True
            shown.update(timestamp=self.stamp, requested=requested)
            if self._published is not None and _statuses(shown) != self._logged:
                log = self._host.warn if shown["verdict"] in ("warn", "fail") else self._host.info
                log(summary(shown))
            self._published, self.sent, self._logged = (about, report), shown, _statuses(shown)
            self._send(json_text(shown))
            return True

    def publish_again(self, *, only_news: bool) -> None:
        """For the calibration and the sensors as they are now."""
        with self._lock:
            if self._published is not None:
                about, report = self._published
                self.publish(report, about, only_news=only_news)

    def withdraw(self, view: View, about: Subject) -> None:
        """Say, once, that there is no verdict."""
        with self._lock:
            if self._published is None or self._published[0] != about or self._published[1]["window"]["frames"]:
                self.publish(Monitor(view.nudged, view.settings).waiting(), about)

    def say_why_waiting(self, what: str) -> None:
        with self._lock:
            if self._published is not None and not self._published[1]["window"]["frames"]:
                about, report = self._published
                self.publish({**report, "waiting_for": what}, about, only_news=True)

    def note_frozen(self, frozen: list[Finding]) -> None:
        """Say at once that a sensor froze or recovered. No frame reaches the solver meanwhile, so it would not."""
        if [finding.message for finding in frozen] != [finding.message for finding in self._frozen]:
            with self._lock:
                self._frozen = frozen
                self.publish_again(only_news=False)


def _statuses(report: Report) -> tuple[Any, ...]:
    return report["verdict"], [name for name, axis in report["axes"].items() if axis["status"] in ("warn", "fail")]
