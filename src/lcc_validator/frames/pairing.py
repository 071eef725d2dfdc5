"""Deciding which cloud belongs to which image, live or from a recording."""

from __future__ import annotations

import statistics
from collections import deque
from dataclasses import dataclass
from itertools import chain
from typing import Any, Callable, Generic, TypeVar

import numpy as np

from lcc_validator.frames.accumulation import accumulate
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.repeats import CAMERA, LIDAR, Repeat, RepeatCounter
from lcc_validator.settings import Settings

T = TypeVar("T")

# Messages wait for a partner within these bounds, so a silent topic costs little memory.
_MAX_WAITING = 64
_MAX_WAITING_BYTES = 128 << 20
_MIN_WAITING = 8
# Earlier clouds are kept beyond what accumulation needs while they are this few and small; see `clouds_around`.
_MAX_SPARE, _SPARE_BYTES = 20, 10 << 20
_SAME_STAMP_S = 1e-6  # A stamp in seconds since 1970 is rounded to a quarter of this.
_RHYTHM_STEPS = 9  # Enough for a median that one dropped message does not move.
# The next image is given up on when it is half a period late.
_OVERDUE_PERIODS = 1.5


@dataclass(frozen=True, eq=False)
class Message(Generic[T]):
    """A sensor message that is decoded only if it gets used."""

    stamp: float
    arrival: float
    """Seconds on a clock that both sensors share: wall time when live, the recorder's in a bag."""
    decode: Callable[[], T]
    size_bytes: int = 0
    header: Any = None
    """Whatever the source wants back with the pair."""
    version: int | None = None
    """Messages of one sensor with equal versions hold the same data; see `repeats.Versions`."""

    @staticmethod
    def of(data: T, stamp: float, version: int | None = None) -> Message[T]:
        """For data that are decoded already."""
        return Message(stamp, stamp, lambda: data, version=version)

    def repeats(self, earlier: Message[T] | None) -> bool:
        return earlier is not None and self.version is not None and self.version == earlier.version


@dataclass(frozen=True, eq=False)
class Pair:
    """An image with its cloud, and with the earlier clouds that accumulation may add."""

    image: Message[np.ndarray]
    clouds: tuple[Message[Cloud], ...]
    """Newest first."""
    stamp: float | None
    """See `Frame.stamp`."""
    max_points: int
    repeats: tuple[Repeat, ...] = ()
    """The sensors that only repeat what they gave the pair before. With any, the pair is no evidence."""

    @property
    def arrival_gap_s(self) -> float:
        return abs(self.image.arrival - self.clouds[0].arrival)

    def exposure(self, time_offset_s: float) -> float | None:
        """`stamp`, under an offset that may have been set since the pair was made."""
        return None if self.stamp is None else self.image.stamp + time_offset_s

    def cloud(self, twist: Twist | None = None, newest: Cloud | None = None) -> Cloud:
        """`newest` saves decoding that one again."""
        earlier = (message.decode() for message in self.clouds[1:])
        return accumulate(
            chain([self.clouds[0].decode() if newest is None else newest], earlier), self.max_points, twist
        )

    def frame(self) -> Frame:
        return Frame(self.image.decode(), self.cloud(), self.stamp)


class Stream(Generic[T]):
    """One sensor's unpaired messages and its rhythm."""

    def __init__(self, sensor: str) -> None:
        self.waiting: deque[Message[T]] = deque()
        self.newest: Message[T] | None = None
        self.just_jumped = False
        self.count = 0
        self._stamp_steps: deque[float] = deque(maxlen=_RHYTHM_STEPS)
        self._arrival_steps: deque[float] = deque(maxlen=_RHYTHM_STEPS)
        self._repeats = RepeatCounter(sensor)
        self._paired: Message[T] | None = None

    def add(self, message: Message[T], tolerance_s: float) -> None:
        self.count += 1
        self.just_jumped = self.newest is not None and message.stamp < self.newest.stamp - tolerance_s
        if self.just_jumped:
            self.waiting.clear()
        elif self.newest is not None:
            self._stamp_steps.append(abs(message.stamp - self.newest.stamp))
            self._arrival_steps.append(message.arrival - self.newest.arrival)
        if self.waiting and self.waiting[-1].stamp == message.stamp:  # With frozen stamps the oldest would be paired.
            self.waiting.pop()
        self.newest = message
        self.waiting.append(message)
        while len(self.waiting) > _MAX_WAITING or (
            len(self.waiting) > _MIN_WAITING and sum(held.size_bytes for held in self.waiting) > _MAX_WAITING_BYTES
        ):
            self.waiting.popleft()

    def drop_through(self, message: Message[T]) -> None:
        while self.waiting.popleft() is not message:
            pass

    def repeats_in(self, paired: Message[T]) -> tuple[Repeat, ...]:
        """Call it for each pair. In the mode `latest` one message serves several, which is no fault of the sensor."""
        again, self._paired = paired is self._paired, paired
        return self._repeats.current if again else self._repeats.add(paired.version, paired.arrival)

    @property
    def period_s(self) -> float | None:
        """The usual time between arrivals."""
        return statistics.median(self._arrival_steps) if self._arrival_steps else None

    def may_bring_nearer(self, stamp: float, gap_s: float) -> bool:
        """Whether a message still to come could lie nearer to `stamp` than `gap_s`."""
        assert self.newest is not None
        soonest_s = 0.75 * min(self._stamp_steps) if len(self._stamp_steps) >= 2 else 0.0
        return self.newest.stamp + soonest_s < stamp + gap_s - _SAME_STAMP_S


class Pairer:
    """Pairs images with clouds by `settings.sync_mode`. Not thread-safe.

    `approximate` pairs an image and a cloud when each is the other's nearest by stamp. `latest` pairs every new
    message with the newest of the other kind, and `latest_pair` waits until both are new.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.images: Stream[np.ndarray] = Stream(CAMERA)
        self.clouds: Stream[Cloud] = Stream(LIDAR)
        self.jumps = 0
        """How often either sensor's stamps have gone back."""
        self.deadline: float | None = None
        """The arrival time at which `poll` will stop waiting for a nearer partner, if it is waiting."""
        self._history: deque[Message[Cloud]] = deque()
        self._last_cloud_stamp: float | None = None

    def configure(self, settings: Settings) -> None:
        """Change the settings. What one mode left unpaired is stale for another."""
        if settings.sync_mode != self.settings.sync_mode:
            self.images.waiting.clear()
            self.clouds.waiting.clear()
        self.settings = settings

    def add_image(self, image: Message[np.ndarray]) -> list[Pair]:
        """Take an image and return the pairs that are now decided, oldest first."""
        return self._add(self.images, self.clouds, image)

    def add_cloud(self, cloud: Message[Cloud]) -> list[Pair]:
        """Take a cloud and return the pairs that are now decided, oldest first."""
        if self._history and cloud.stamp < self._history[-1].stamp:
            self._history.clear()
        self._history.append(cloud)
        reach = self.settings.accumulation_frames if self.settings.enable_accumulation else 0
        spare = min(_SPARE_BYTES // max(cloud.size_bytes, 1), _MAX_SPARE) if cloud.size_bytes else 0
        while len(self._history) > len(self.clouds.waiting) + max(reach, spare, 1) + 1:
            self._history.popleft()
        return self._add(self.clouds, self.images, cloud)

    def poll(self, now: float) -> list[Pair]:
        """The pairs decided by this time; infinity flushes the end of a recording."""
        self.deadline = None
        pairs = []
        while self.settings.sync_mode == "approximate" and (match := self._oldest_match()) is not None:
            image, cloud = match
            deadline = self._wait_until(image, cloud)
            if now < deadline:
                self.deadline = deadline
                break
            self.images.drop_through(image)
            self.clouds.drop_through(cloud)
            self._last_cloud_stamp = cloud.stamp
            pairs.append(self._pair(image, cloud, self._exposure(image)))
        return pairs

    def clouds_around(self, cloud: Message[Cloud]) -> list[Message[Cloud]]:
        """A cloud among the recent ones, paired or not, oldest first. They show how the rig moves; repeats do not."""
        recent = list(self._history) if cloud in self._history else [cloud]
        return [scan for before, scan in zip([None, *recent], recent) if scan is cloud or not scan.repeats(before)]

    def _add(self, stream: Stream[T], other: Stream[Any], message: Message[T]) -> list[Pair]:
        stream.add(message, self.settings.sync_slop)
        by_stamp = self.settings.sync_mode == "approximate"
        if stream.just_jumped:
            self.jumps += 1
            self._last_cloud_stamp = None
            if not by_stamp and not other.just_jumped:
                other.waiting.clear()
        return self.poll(message.arrival) if by_stamp else self._by_arrival()

    def _exposure(self, image: Message[np.ndarray]) -> float:
        return image.stamp + self.settings.time_offset

    def _oldest_match(self) -> tuple[Message[np.ndarray], Message[Cloud]] | None:
        images, clouds = self.images.waiting, self.clouds.waiting
        if not images or not clouds:
            return None
        exposures = np.array([self._exposure(image) for image in images])
        gaps = np.abs(exposures[:, None] - [cloud.stamp for cloud in clouds])
        nearest_cloud = gaps.argmin(axis=1)
        for column, row in enumerate(gaps.argmin(axis=0).tolist()):
            gap_s, last = gaps[row, column], self._last_cloud_stamp
            belongs_to_last = last is not None and abs(exposures[row] - last) < gap_s - _SAME_STAMP_S
            if nearest_cloud[row] == column and gap_s <= self.settings.sync_slop and not belongs_to_last:
                return images[row], clouds[column]
        return None

    def _wait_until(self, image: Message[np.ndarray], cloud: Message[Cloud]) -> float:
        exposure = self._exposure(image)
        gap_s = abs(exposure - cloud.stamp)
        period_s = self.images.period_s or self.settings.sync_slop
        if self.images.may_bring_nearer(cloud.stamp - self.settings.time_offset, gap_s):
            return max(image.arrival + _OVERDUE_PERIODS * period_s, cloud.arrival + period_s)
        if self.clouds.may_bring_nearer(exposure, gap_s):
            return max(image.arrival, cloud.arrival) + period_s
        return -np.inf

    def _by_arrival(self) -> list[Pair]:
        images, clouds = self.images.waiting, self.clouds.waiting
        for waiting in (images, clouds):
            while len(waiting) > 1:
                waiting.popleft()
        if not images or not clouds:
            return []
        pair = self._pair(images[0], clouds[0], None)
        if self.settings.sync_mode == "latest_pair":
            images.clear()
            clouds.clear()
        return [pair]

    def _pair(self, image: Message[np.ndarray], cloud: Message[Cloud], stamp: float | None) -> Pair:
        settings, clouds = self.settings, [cloud]
        if settings.enable_accumulation and cloud in self._history:
            earlier = list(self._history)[: self._history.index(cloud)]
            oldest = cloud.stamp - settings.accumulation_time_sec - _SAME_STAMP_S
            clouds += [scan for scan in reversed(earlier) if scan.stamp >= oldest][: settings.accumulation_frames - 1]
        repeats = self.images.repeats_in(image) + self.clouds.repeats_in(cloud)
        return Pair(image, tuple(clouds), stamp, settings.accumulation_max_points, repeats)
