"""Noticing a sensor that sends the same data again under new stamps, as a driver does when its device hangs."""

from __future__ import annotations

from itertools import count
from typing import Callable, Generic, Mapping, NamedTuple, Sequence, TypeVar

import numpy as np

T = TypeVar("T")

CAMERA, LIDAR = "camera", "lidar"
FROZEN_S = 0.5
"""Drivers that publish faster than their device measures repeat for less than this, down to a device of 2 Hz."""

# A single repeat is a hiccup, however slow the sensor.
_FROZEN_REPEATS = 2
_FROZEN_SHARE = 0.2  # In a short recording, repeats that fill this share of it are a freeze, however brief.
# Noise shows in any sample, so the whole is compared only if values this far apart agree. A prime suits any layout.
_SAMPLE_STEP = 1009
# One series for all sensors and recordings, or where two pooled recordings meet, their numbers could.
_NUMBERS = count()


def same_values(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two arrays hold the same bytes, so that a NaN equals itself."""
    if one.shape != other.shape or one.flat[::_SAMPLE_STEP].tobytes() != other.flat[::_SAMPLE_STEP].tobytes():
        return False
    return np.array_equal(np.ascontiguousarray(one).view(np.uint8), np.ascontiguousarray(other).view(np.uint8))


class Versions(Generic[T]):
    """Numbers one sensor's data in their order, so that a repeat keeps the number of what it repeats."""

    def __init__(self, same: Callable[[T, T], bool]) -> None:
        self._same, self._number = same, 0
        self._last: T | None = None

    def of(self, data: T) -> int:
        last, self._last = self._last, data
        if last is None or not self._same(last, data):
            self._number = next(_NUMBERS)
        return self._number


class Repeat(NamedTuple):
    """A sensor's data in a frame are those of the frames before it."""

    sensor: str
    since_s: float
    """When these data first came."""
    span_s: float
    frames: int
    """How many frames have repeated them, this one included."""

    def frozen(self, least_span_s: float = FROZEN_S) -> bool:
        return self.frames >= _FROZEN_REPEATS and self.span_s >= least_span_s


class RepeatCounter:
    """Follows one sensor from frame to frame."""

    def __init__(self, sensor: str) -> None:
        self._version: int | None = None
        self._run = Repeat(sensor, 0.0, 0.0, 0)

    def add(self, version: int | None, time_s: float) -> tuple[Repeat, ...]:
        """Take the next frame's data, and give nothing if they are new or their version is unknown."""
        run, repeated, self._version = self._run, version is not None and version == self._version, version
        if repeated:
            self._run = run._replace(span_s=time_s - run.since_s, frames=run.frames + 1)
        else:
            self._run = Repeat(run.sensor, time_s, 0.0, 0)
        return self.current

    @property
    def current(self) -> tuple[Repeat, ...]:
        """What `add` gave last."""
        return (self._run,) if self._run.frames else ()


class Freeze(NamedTuple):
    """A sensor's repeats in a whole recording."""

    topic: str
    last: Repeat
    """The newest that counts as frozen."""
    at_s: float | None
    """When that run began, from the first frame; None for frames without times."""
    lasting: bool
    repeats: int
    frames: int


def freezes_in(frames: Sequence[tuple[float, Sequence[Repeat]]], topics: Mapping[str, str]) -> list[Freeze]:
    """One for each sensor that froze among frames that are given by their time and their repeats."""
    if not frames:
        return []
    (start_s, _), (end_s, last_repeats) = frames[0], frames[-1]
    least_span_s = min(FROZEN_S, _FROZEN_SHARE * (end_s - start_s))
    freezes = []
    for sensor in (CAMERA, LIDAR):
        repeats = [repeat for _, some in frames for repeat in some if repeat.sensor == sensor]
        last = next((repeat for repeat in reversed(repeats) if repeat.frozen(least_span_s)), None)
        if last is not None:
            at_s = max(last.since_s - start_s, 0.0) if end_s > start_s else None
            freezes.append(Freeze(topics.get(sensor, ""), last, at_s, last in last_repeats, len(repeats), len(frames)))
    return freezes
