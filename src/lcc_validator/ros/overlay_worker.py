"""The loop that turns pairs into overlays."""

from __future__ import annotations

import time
import traceback
from typing import Any

import rospy
from std_msgs.msg import Header

from lcc_validator.errors import InputError
from lcc_validator.frames.pairing import Message, Pair
from lcc_validator.frames.records import Frame
from lcc_validator.live.health import Health
from lcc_validator.live.motion_watch import MotionWatch
from lcc_validator.live.rig import Rig
from lcc_validator.live.supervision import LiveMonitor
from lcc_validator.live.throttle import Throttle
from lcc_validator.live.tuning import Tuning
from lcc_validator.live.verdict_text import PREVIEW, verdict_lines
from lcc_validator.overlay.annotation import Line
from lcc_validator.overlay.pipeline import OverlayPipeline
from lcc_validator.overlay.renderer import View
from lcc_validator.ros.outputs import Outputs

_POLL_S = 0.03
# After this long without a pair the bag is taken to be paused, and the last frame follows the sliders.
_PAUSED_S = 1.0


class OverlayWorker:
    """Takes the newest pair whenever it is free."""

    def __init__(
        self,
        rig: Rig,
        throttle: Throttle,
        outputs: Outputs,
        health: Health,
        monitor: LiveMonitor,
        motion: MotionWatch,
        tuning: Tuning,
    ) -> None:
        self._rig, self._throttle, self._outputs, self._health = rig, throttle, outputs, health
        self._monitor, self._motion, self._tuning = monitor, motion, tuning
        self._footer: list[Line] = []
        self._pipeline = OverlayPipeline(rig.settings.backend, health.say_backend, wait=False)
        self._last: tuple[Pair, Frame] | None = None

    def run(self) -> None:
        """Work until ROS shuts down."""
        shown, paired_at = self._rig.view, 0.0
        while not rospy.is_shutdown():
            pair, view = self._throttle.take(_POLL_S), self._rig.previewed or self._rig.view
            if self._rig.settings.backend != self._pipeline.wanted_backend:
                self._pipeline = OverlayPipeline(self._rig.settings.backend, self._health.say_backend, wait=False)
            if pair is not None:
                paired_at = time.monotonic()
            elif self._last and time.monotonic() - paired_at > _PAUSED_S and self._has_news(view, shown):
                pair = self._last[0]
            else:
                continue
            shown = view
            self._attempt(pair)

    def _has_news(self, view: View | None, shown: View | None) -> bool:
        """For a paused bag: other settings, or something else to read beneath the picture."""
        return view is not shown or (self._outputs.picture_wanted and self._footer_lines() != self._footer)

    def _footer_lines(self) -> list[Line]:
        view = self._rig.view
        if self._rig.previewed:
            return [PREVIEW]
        shown = view is not None and view.settings.show_verdict
        return [*(verdict_lines(self._monitor.report(), view) if shown else ()), *self._tuning.notice]

    def _attempt(self, pair: Pair) -> None:
        """One bad frame must not end the node."""
        try:
            self._show(pair, self._rig.view_for(pair))
        except InputError as error:
            self._health.bad_message(str(error))
        except Exception as error:
            if not rospy.is_shutdown():
                rospy.logdebug("%s", traceback.format_exc())
                self._health.bad_message(f"a frame failed with {error!r}; the debug log has the traceback")

    def _show(self, pair: Pair, view: View) -> None:
        started, outputs = time.perf_counter(), self._outputs
        footer = self._footer = self._footer_lines()
        frame, preview = self._decode(pair, view), self._rig.previewed
        shown = preview or view
        overlay = self._pipeline.process(frame, shown, started=started, draw=outputs.picture_wanted, footer=footer)
        picture, header = overlay.picture, _header_of(pair.image)
        messages = [] if picture is None else outputs.picture_messages(picture, header, view.settings.jpeg_quality)
        info = self._pipeline.finish(overlay, pair.image.stamp)
        info.update(cloud_timestamp=pair.clouds[0].stamp, preview=preview is not None)
        outputs.publish(messages, info)
        self._health.shown(info)
        self._monitor.offer(pair)  # Only now, so that its work falls into the gap before the next frame.
        if outputs.cloud_wanted:
            outputs.publish_cloud(*self._pipeline.coloured_cloud(frame, shown), _header_of(pair.clouds[0]))

    def _decode(self, pair: Pair, view: View) -> Frame:
        """Where only the image is new, the cloud stays the same object, so its projection can be reused."""
        last = self._last
        same_clouds = last is not None and (last[0].clouds, last[0].max_points) == (pair.clouds, pair.max_points)
        if last and same_clouds:
            cloud, twist = last[1].cloud, last[1].twist
        else:
            newest = pair.clouds[0].decode()
            twist = self._motion.twist_of(newest) if view.settings.correct_motion else None
            cloud = pair.cloud(twist, newest)
        stamp = pair.exposure(view.settings.time_offset)
        frame = Frame(pair.image.decode(), cloud, stamp, twist=twist, timing=self._monitor.timing)
        self._last = pair, frame
        return frame


def _header_of(message: Message[Any]) -> Header:
    source = message.header
    return Header(source.seq, rospy.Time(source.secs, source.nsecs), source.frame_id)
