"""What the node is waiting for and what is wrong with its inputs, for the log and the diagnostics."""

from __future__ import annotations

import time
from enum import IntEnum
from typing import Any, Iterator, NamedTuple, Sequence

from lcc_validator.frames.pairing import Pair, Pairer, Stream
from lcc_validator.frames.repeats import Repeat
from lcc_validator.io.ros1_wire import CLOUD_TYPES, IMAGE_TYPES
from lcc_validator.live.host import Host, Inputs
from lcc_validator.live.verdict_text import reading, summary
from lcc_validator.overlay.pipeline import describe_nudge
from lcc_validator.settings import PARAMETERS
from lcc_validator.verdict.findings.frozen import frozen_now

# Even a sensor at 1 Hz sends within this time. A problem with one message is reported for as long.
_PATIENCE_S = 2.0
# A lasting problem is logged again this often, so that it neither floods the log nor scrolls out of sight.
_REPEAT_S = 30.0
# A monitor that has taken no frame for this long is starved or stuck, and would miss a bump.
_IDLE_S = 10.0
# Complaints about messages that start with the same this many characters count as one problem.
_SAME_COMPLAINT_CHARACTERS = 40


class Level(IntEnum):
    """Numbered as ROS's diagnostics are."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


VERDICT_LEVELS = {"pass": Level.OK, "warn": Level.WARN, "fail": Level.ERROR, "inconclusive": Level.STALE}


class Problem(NamedTuple):
    kind: str
    """Stays the same while the problem lasts, although the figures in its text change."""
    level: Level
    text: str


class Status(NamedTuple):
    """One entry of the diagnostics."""

    name: str
    level: Level
    message: str
    values: dict[str, str]


class Health:
    """The threads that handle frames leave facts here, and another asks what they add up to.

    Every `now` is a reading of `time.monotonic`.
    """

    def __init__(self, host: Host, own_topics: Sequence[str] = ()) -> None:
        self._own_topics = tuple(own_topics)
        self._host = host
        self._started = self._paired_at = self._shown_at = time.monotonic()
        self._passing: dict[str, tuple[float, Problem]] = {}
        self._logged_at: dict[str, float] = {}
        self._info: dict[str, Any] = {}
        self._backend = ""
        self._pairs = self._bad_messages = 0
        self._arrival_gap_s: float | None = None
        self._repeats: tuple[Repeat, ...] = ()

    def start_waiting(self) -> None:
        """The node is about to subscribe, so a sensor's silence counts from now."""
        self._started = self._paired_at = time.monotonic()

    def say_backend(self, reason: str) -> None:
        self._backend = reason
        self._host.info(reason)

    def bad_message(self, text: str) -> None:
        self._bad_messages += 1
        problem = Problem(f"input {text[:_SAME_COMPLAINT_CHARACTERS]}", Level.ERROR, text)
        self._passing["input"] = time.monotonic(), problem

    def paired(self, pair: Pair) -> None:
        self._paired_at, self._pairs = time.monotonic(), self._pairs + 1
        self._arrival_gap_s = pair.arrival_gap_s if pair.stamp is None else None
        self._repeats = pair.repeats

    def shown(self, info: dict[str, Any]) -> None:
        self._info, self._shown_at = info, time.monotonic()
        if info["valid_projections"]:
            return
        if info["total_points"]:
            text = "no point lands in the image; E_0 must map LiDAR points to the camera's optical frame (z forward)"
        else:
            text = "the cloud has no point within min_distance and max_distance"
        self._passing["view"] = time.monotonic(), Problem("view", Level.WARN, text)

    def overlay_status(self, inputs: Inputs, dropped_pairs: int, now: float) -> Status:
        """The way from the sensors to the overlay, with its worst problem first. It also logs those that are due."""
        pairer = inputs.pairer
        with inputs.lock:
            rates_hz = _rate_hz(pairer.images, now), _rate_hz(pairer.clouds, now)
        problems = sorted(self._problems(inputs, rates_hz, now), key=lambda problem: -problem.level)
        self._log(problems, now)
        overlay_rate_hz = self._info.get("processing_fps", 0) if self._showing(now) else 0
        values = {
            "image_rate_hz": f"{rates_hz[0]:.1f}",
            "cloud_rate_hz": f"{rates_hz[1]:.1f}",
            "overlay_rate_hz": f"{overlay_rate_hz:.1f}",
            "processing_time_ms": f"{self._info.get('processing_time_ms', 0):.1f}",
            "sync_mode": pairer.settings.sync_mode,
            "pairs": str(self._pairs),
            "dropped_pairs": str(dropped_pairs),
            "bad_messages": str(self._bad_messages),
            "clock_jumps": str(pairer.jumps),
            "backend": self._backend,
            "nudge": describe_nudge(pairer.settings) or "none",
        }
        if problems:
            return Status("overlay", problems[0].level, " | ".join(problem.text for problem in problems), values)
        return Status("overlay", Level.OK, "running" if self._pairs else "starting", values)

    def verdict_status(self, report: dict[str, Any], idle_s: float, now: float, motion_origin: str = "") -> Status:
        """The monitor's report, whose newest frame is `idle_s` old. A pass is only OK while frames keep coming."""
        level = VERDICT_LEVELS[report["verdict"]]
        fresh = self._showing(now) and idle_s < _IDLE_S
        if level == Level.OK and not fresh:
            level = Level.STALE
        readings = {name: reading(axis) for name, axis in report["axes"].items()}
        values = {"verdict": report["verdict"], **readings, "motion": motion_origin}
        return Status("calibration", level, summary(report), values)

    def _showing(self, now: float) -> bool:
        return now - self._shown_at < _PATIENCE_S

    def _problems(self, inputs: Inputs, rates_hz: tuple[float, float], now: float) -> Iterator[Problem]:
        yield from (problem for at, problem in list(self._passing.values()) if now - at < _PATIENCE_S)
        yield from self._silent_sensors(inputs, now)
        if all(rates_hz):
            yield from self._pairing_problems(inputs.pairer, rates_hz, now)
        if now - self._paired_at < _PATIENCE_S:
            for frozen in frozen_now(self._repeats, inputs.topics):
                yield Problem(f"frozen {frozen.details['sensor']}", Level.ERROR, frozen.message)
        settings = inputs.pairer.settings
        if any(settings.nudge):
            yield Problem("nudge", Level.WARN, f"the extrinsic is nudged: {describe_nudge(settings)}")

    def _silent_sensors(self, inputs: Inputs, now: float) -> Iterator[Problem]:
        sensors = (
            (inputs.pairer.images, "image_topic", inputs.image_topic, IMAGE_TYPES),
            (inputs.pairer.clouds, "cloud_topic", inputs.cloud_topic, CLOUD_TYPES),
        )
        for stream, setting, topic, types in sensors:
            heard_at = stream.newest.arrival if stream.newest else self._started
            if now - heard_at > _PATIENCE_S:
                published = [name for name, type_name in self._host.published_topics() if type_name in types]
                inputs_only = [name for name in published if name == topic or not self._is_output(name)]
                yield _silence(setting, topic, inputs_only)

    def _is_output(self, topic: str) -> bool:
        """Of this node, under whatever name, or of another camera's."""
        return topic.startswith(self._own_topics) or "/fused_image" in topic or topic.endswith("/colored_cloud")

    def _pairing_problems(self, pairer: Pairer, rates_hz: tuple[float, float], now: float) -> Iterator[Problem]:
        gap_s = self._arrival_gap_s or 0
        if now - self._paired_at > _PATIENCE_S:
            yield Problem("clocks", Level.ERROR, _clock_advice(pairer, rates_hz))
        elif gap_s > pairer.settings.latest_pair_time_threshold:
            text = f"image and cloud arrived {gap_s:.2f} s apart, more than latest_pair_time_threshold"
            yield Problem("arrival", Level.WARN, text)

    def _log(self, problems: list[Problem], now: float) -> None:
        earlier, self._logged_at = self._logged_at, {}
        for problem in problems:
            due = problem.kind not in earlier or now - earlier[problem.kind] >= _REPEAT_S
            self._logged_at[problem.kind] = now if due else earlier[problem.kind]
            if due:
                self._host.warn(problem.text)


def _rate_hz(stream: Stream[Any], now: float) -> float:
    alive = stream.newest is not None and now - stream.newest.arrival <= _PATIENCE_S
    return 1 / stream.period_s if alive and stream.period_s else 0.0


def _silence(setting: str, topic: str, published: list[str]) -> Problem:
    """`published` has the topics whose type would suit this sensor."""
    others = sorted(name for name in published if name != topic)
    if topic in published:
        advice = "it has a publisher: is the driver stalled or the bag paused?"
    elif others:
        advice = f"set {setting} to one of {', '.join(others)}"
    else:
        advice = f"start the driver or play a bag, or set {setting}"
    return Problem(f"{setting} {advice}", Level.WARN, f"no message on {topic}; {advice}")


def _clock_advice(pairer: Pairer, rates_hz: tuple[float, float]) -> str:
    image, cloud, settings = pairer.images.newest, pairer.clouds.newest, pairer.settings
    assert image is not None and cloud is not None
    lead_s = (image.stamp - image.arrival) - (cloud.stamp - cloud.arrival)
    advice = "set sync_mode to latest_pair"
    if abs(lead_s + settings.time_offset) < 1 / min(rates_hz):
        advice = "raise sync_slop"
    elif PARAMETERS["time_offset"].objection(-lead_s) is None:
        advice += f", or time_offset to about {-lead_s:.2f}"
    return (
        f"images ({rates_hz[0]:.1f} Hz) and clouds ({rates_hz[1]:.1f} Hz) do not pair within {settings.sync_slop:g} s: "
        f"image stamps are {abs(lead_s):.2f} s {'ahead of' if lead_s > 0 else 'behind'} cloud stamps; {advice}"
    )
