"""Says what the node is waiting for, in the log and on the diagnostics topic. Runs on wall time, which never pauses."""

from __future__ import annotations

import threading
import time
from typing import Any, Callable, Iterator, NamedTuple

import rospy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from lcc_validator.frames.pairing import Pair, Pairer, Stream
from lcc_validator.frames.repeats import Repeat
from lcc_validator.frames.throttle import Throttle
from lcc_validator.io.ros1_wire import CLOUD_TYPES, IMAGE_TYPES
from lcc_validator.overlay.pipeline import describe_nudge
from lcc_validator.ros.pair_filter import PairFilter
from lcc_validator.ros.verdict_text import reading, summary
from lcc_validator.settings import PARAMETERS
from lcc_validator.verdict.findings.frozen import frozen_now

_PERIOD_S = 0.5
_PATIENCE_S = 2.0
_REPEAT_S = 30.0
# A monitor that has taken no frame for this long is starved or stuck, and would miss a bump.
_IDLE_S = 10.0
_LEVELS = {
    "pass": DiagnosticStatus.OK,
    "warn": DiagnosticStatus.WARN,
    "fail": DiagnosticStatus.ERROR,
    "inconclusive": DiagnosticStatus.STALE,
}


class Problem(NamedTuple):
    kind: str
    level: int
    text: str


class Health:
    """Other threads leave facts here; a thread of its own reports them."""

    def __init__(self) -> None:
        self.verdict: Callable[[], dict[str, Any] | None] = lambda: None
        """Gives the monitor's latest report."""
        self.verdict_idle_s: Callable[[], float] = lambda: 0.0
        self._publisher = rospy.Publisher("diagnostics", DiagnosticArray, queue_size=2)
        self._started = self._paired_at = self._shown_at = time.monotonic()
        self._passing: dict[str, tuple[float, Problem]] = {}
        self._logged_at: dict[str, float] = {}
        self._info: dict[str, Any] = {}
        self._backend = ""
        self._pairs = self._bad_messages = 0
        self._arrival_gap_s: float | None = None
        self._repeats: tuple[Repeat, ...] = ()

    def watch(self, inputs: PairFilter, throttle: Throttle) -> None:
        """Start reporting."""
        self._started = self._paired_at = time.monotonic()
        inputs.registerCallback(self._paired)
        threading.Thread(target=self._run, args=(inputs, throttle), name="health", daemon=True).start()

    def say_backend(self, reason: str) -> None:
        self._backend = reason
        rospy.loginfo("%s", reason)

    def bad_message(self, text: str) -> None:
        self._bad_messages += 1
        self._passing["input"] = time.monotonic(), Problem(f"input {text[:40]}", DiagnosticStatus.ERROR, text)

    def shown(self, info: dict[str, Any]) -> None:
        self._info, self._shown_at = info, time.monotonic()
        if not info["valid_projections"]:
            text = "no point lands in the image; E_0 must map LiDAR points to the camera's optical frame (z forward)"
            text = text if info["total_points"] else "the cloud has no point within min_distance and max_distance"
            self._passing["view"] = time.monotonic(), Problem("view", DiagnosticStatus.WARN, text)

    def _paired(self, pair: Pair) -> None:
        self._paired_at, self._pairs = time.monotonic(), self._pairs + 1
        self._arrival_gap_s = pair.arrival_gap_s if pair.stamp is None else None
        self._repeats = pair.repeats

    def _run(self, inputs: PairFilter, throttle: Throttle) -> None:
        while not rospy.is_shutdown():
            time.sleep(_PERIOD_S)
            try:
                self._report(inputs, throttle)
            except Exception as error:  # The master is away or half-way through an answer, or the node is ending.
                rospy.logdebug("no diagnostics this time: %s", error)

    def _report(self, inputs: PairFilter, throttle: Throttle) -> None:
        now, pairer = time.monotonic(), inputs.pairer
        with inputs.lock:
            rates = _rate_hz(pairer.images, now), _rate_hz(pairer.clouds, now)
        problems = sorted(self._problems(inputs, rates, now), key=lambda problem: -problem.level)
        self._log(problems, now)
        showing = now - self._shown_at < _PATIENCE_S
        values = {
            "image_rate_hz": f"{rates[0]:.1f}",
            "cloud_rate_hz": f"{rates[1]:.1f}",
            "overlay_rate_hz": f"{self._info.get('processing_fps', 0) * showing:.1f}",
            "processing_time_ms": f"{self._info.get('processing_time_ms', 0):.1f}",
            "sync_mode": pairer.settings.sync_mode,
            "pairs": self._pairs,
            "dropped_pairs": throttle.dropped,
            "bad_messages": self._bad_messages,
            "clock_jumps": pairer.jumps,
            "backend": self._backend,
            "nudge": describe_nudge(pairer.settings) or "none",
        }
        status = DiagnosticStatus(
            level=problems[0].level if problems else DiagnosticStatus.OK,
            name=f"{rospy.get_name()[1:]}: overlay",
            message=" | ".join(problem.text for problem in problems) or ("running" if self._pairs else "starting"),
            hardware_id=inputs.image_topic,
            values=[KeyValue(key, str(value)) for key, value in values.items()],
        )
        report, fresh = self.verdict(), showing and self.verdict_idle_s() < _IDLE_S
        statuses = [status] if report is None else [status, _verdict_status(report, inputs, fresh)]
        self._publisher.publish(DiagnosticArray(rospy.Header(stamp=rospy.Time.now()), statuses))

    def _problems(self, inputs: PairFilter, rates: tuple[float, float], now: float) -> Iterator[Problem]:
        pairer, settings = inputs.pairer, inputs.pairer.settings
        yield from (problem for at, problem in list(self._passing.values()) if now - at < _PATIENCE_S)
        sensors = (
            (pairer.images, "image_topic", inputs.image_topic, IMAGE_TYPES),
            (pairer.clouds, "cloud_topic", inputs.cloud_topic, CLOUD_TYPES),
        )
        for stream, setting, topic, types in sensors:
            if now - (stream.newest.arrival if stream.newest else self._started) > _PATIENCE_S:
                yield _silence(setting, topic, types)
        if all(rates) and now - self._paired_at > _PATIENCE_S:
            yield Problem("clocks", DiagnosticStatus.ERROR, _clock_advice(pairer, rates))
        elif all(rates) and (self._arrival_gap_s or 0) > settings.latest_pair_time_threshold:
            text = f"image and cloud arrived {self._arrival_gap_s:.2f} s apart, more than latest_pair_time_threshold"
            yield Problem("arrival", DiagnosticStatus.WARN, text)
        for frozen in frozen_now(self._repeats, inputs.topics) if now - self._paired_at < _PATIENCE_S else ():
            yield Problem(f"frozen {frozen.details['sensor']}", DiagnosticStatus.ERROR, frozen.message)
        if any(settings.nudge):
            yield Problem("nudge", DiagnosticStatus.WARN, f"the extrinsic is nudged: {describe_nudge(settings)}")

    def _log(self, problems: list[Problem], now: float) -> None:
        earlier, self._logged_at = self._logged_at, {}
        for problem in problems:
            due = problem.kind not in earlier or now - earlier[problem.kind] >= _REPEAT_S
            self._logged_at[problem.kind] = now if due else earlier[problem.kind]
            if due:
                rospy.logwarn("%s", problem.text)


def _verdict_status(report: dict[str, Any], inputs: PairFilter, fresh: bool) -> DiagnosticStatus:
    level = _LEVELS[report["verdict"]]
    return DiagnosticStatus(
        level=level if fresh or level != DiagnosticStatus.OK else DiagnosticStatus.STALE,
        name=f"{rospy.get_name()[1:]}: calibration",
        message=summary(report),
        hardware_id=inputs.image_topic,
        values=[KeyValue("verdict", report["verdict"])]
        + [KeyValue(name, reading(axis)) for name, axis in report["axes"].items()],
    )


def _rate_hz(stream: Stream[Any], now: float) -> float:
    alive = stream.newest is not None and now - stream.newest.arrival <= _PATIENCE_S
    return 1 / stream.period_s if alive and stream.period_s else 0.0


def _silence(setting: str, topic: str, types: tuple[str, ...]) -> Problem:
    published = [name for name, type_name in rospy.get_published_topics() if type_name in types]
    others = sorted(name for name in published if name != topic and "/fused_image" not in name)
    if topic in published:
        advice = "it has a publisher: is the driver stalled or the bag paused?"
    elif others:
        advice = f"set {setting} to one of {', '.join(others)}"
    else:
        advice = f"start the driver or play a bag, or set {setting}"
    return Problem(f"{setting} {advice}", DiagnosticStatus.WARN, f"no message on {topic}; {advice}")


def _clock_advice(pairer: Pairer, rates: tuple[float, float]) -> str:
    image, cloud, settings = pairer.images.newest, pairer.clouds.newest, pairer.settings
    assert image is not None and cloud is not None
    lead_s = (image.stamp - image.arrival) - (cloud.stamp - cloud.arrival)
    advice = "set sync_mode to latest_pair"
    if abs(lead_s + settings.time_offset) < 1 / min(rates):
        advice = "raise sync_slop"
    elif PARAMETERS["time_offset"].objection(-lead_s) is None:
        advice += f", or time_offset to about {-lead_s:.2f}"
    return (
        f"images ({rates[0]:.1f} Hz) and clouds ({rates[1]:.1f} Hz) do not pair within {settings.sync_slop:g} s: "
        f"image stamps are {abs(lead_s):.2f} s {'ahead of' if lead_s > 0 else 'behind'} cloud stamps; {advice}"
    )
