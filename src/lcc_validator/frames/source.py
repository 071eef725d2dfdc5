"""Where a check gets its frames: a recording, a list and the live window are all a `FrameSource`."""

from __future__ import annotations

import copy
import threading
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Callable, Generator, Iterable, Iterator, Mapping, Sequence, TypeVar

import numpy as np

from lcc_validator.compute.forks import in_parallel
from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.corrections import Correction
from lcc_validator.frames.motion import Trajectory, Twist
from lcc_validator.frames.odometry import Odometry
from lcc_validator.frames.pairing import Message, Pair
from lcc_validator.frames.readings import Reading
from lcc_validator.frames.records import Cloud, Following, Frame, StereoRig
from lcc_validator.frames.repeats import CAMERA, LIDAR, Freeze, RepeatCounter, Versions, freezes_in, same_values
from lcc_validator.frames.scan_matching import can_match
from lcc_validator.frames.scans import Scans
from lcc_validator.frames.views import Thumbnail, informative
from lcc_validator.geometry.camera import Calibration
from lcc_validator.progress import counted

T = TypeVar("T")

# Picking frames.
_LOOKED_AT_PER_FRAME = 2  # Enough to choose from, at the price of decoding each image.
_PER_VIEW, _PER_MERGED_VIEW = 12, 3  # More frames of one view only average noise, and a merged scan has done that.
_TRACKED_FRAMES = 12  # Corners that are followed from so many images tell the peaks of the edges apart.
_STEREO_FRAMES = 16  # From about here on, stereo's error is the rig's bias and not noise.
_MANY_FRAMES = 30  # Half of fewer seldom pin every axis.
_NEWEST_FRAMES = 4  # The fewest that give a verdict by themselves.

_PAIRED_ANEW_FROM_PERIODS = 0.75  # A lesser offset is bridged by the motion, as well as by reading all frames again.

_STRETCH_PAIRS = 50  # Testing twists against one another takes the square of their number.

_MAX_CAUSES = 20  # Of damage. Each file may be one, and the list is printed.


class FrameSource(ABC):
    """Frames that can be read, and read again, without holding them all at once."""

    rectified = False
    """Whether the images are undistorted already: the argument for `Calibration.for_images`."""
    exact_clock: bool = False
    """Whether the clock is ruled out as the cause of an error: the argument for `Settings.vouches_for_clock`."""

    @abstractmethod
    def reduced(self, reduce: Callable[[Frame], T], most: int) -> Iterable[T]:
        """`reduce` of at most so many frames, in their order, each with its twist. It runs `in_parallel`."""

    def first_look(self, most: int) -> FrameSource | None:
        """About half of the frames that `reduced` would give, the newest among them; None unless those are many."""
        return None

    def knowing(self, results: Mapping[str, Any]) -> FrameSource:
        """With the results that `reduced` has given for a `first_look`, by the frames' names, to be given again."""
        return self

    def readings(self, stored: Calibration) -> list[Reading]:
        """This calibration, and then any other way in which the input that it came from may be read."""
        return [Reading(stored)]

    def read_as(self, reading: Reading) -> None:  # noqa: B027
        """Make `rectified` that of one of the `readings`."""

    def corrected(self, correction: Correction) -> FrameSource:
        """With the same done to each image and each cloud."""
        return _Corrected(self, correction)

    def some_cloud(self) -> Cloud | None:
        """One that shows what they are like."""
        return next(iter(self.reduced(lambda frame: frame.cloud, 1)), None)

    def freezes(self) -> list[Freeze]:
        """Where a sensor repeated its data. Those frames are left out of `reduced`."""
        return []

    def paired_anew(self, offset_s: float, so_far_s: float = 0.0) -> FrameSource | None:
        """With the clouds that belong to images exposed so much later; None if those paired so far will do."""
        return None

    def between(self, first_stamp: float, last_stamp: float) -> FrameSource | None:
        """The frames whose clouds have these stamps or lie between them, if the source can pick them."""
        return None

    @property
    def first_stamp(self) -> float | None:
        """That of the first frame's cloud, if `reduced` may leave it out."""
        return None

    def motion_notes(self) -> list[str]:
        """Sentences for the user on recorded poses that were not used, once `reduced` has run."""
        return []


class _Corrected(FrameSource):
    def __init__(self, source: FrameSource, correction: Correction) -> None:
        self._source, self._correction = source, correction
        self.rectified, self.exact_clock = source.rectified, source.exact_clock

    def reduced(self, reduce: Callable[[Frame], T], most: int) -> Iterable[T]:
        return self._source.reduced(lambda frame: reduce(self._correction.of_frame(frame)), most)

    def freezes(self) -> list[Freeze]:
        return self._source.freezes()


@dataclass(frozen=True, eq=False)
class StoredPair(Pair):
    """A pair among others. Nothing is read until `frame`, `cloud` or a `decode` is called, on any thread."""

    name: str = ""
    cloud_index: int = 0
    """Where its newest cloud stands in `PairSource.clouds`."""
    right_image: Callable[[], np.ndarray] | None = None
    twist: Twist | None = None
    paired_later_s: float = 0.0

    def frame(self, *, stereo: bool = False) -> Frame:
        right_image = self.right_image() if stereo and self.right_image else None
        frame = replace(super().frame(), name=self.name, right_image=right_image)
        return replace(frame, twist=self.twist, paired_later_s=self.paired_later_s)


class PairSource(FrameSource):
    """A source whose pairs are all known beforehand, so that the most informative can be picked."""

    def __init__(self, label: str) -> None:
        self.label = label
        """Names the source in a message."""
        self.pairs: list[StoredPair] = []
        """In recorded order."""
        self.clouds: list[Message[Cloud]] = []
        """Every cloud, paired or not."""
        self.skipped: Counter[str] = Counter()
        """How many frames could not be decoded, by cause."""
        self.uses_stereo = True
        """False where the right camera's calibration does not go with the way in which the left one is read."""
        self._corrected_odometry: Odometry | None = None
        self._damaged: dict[str, str] = {}
        self._skip_lock = threading.Lock()
        self._thumbnails: dict[Message[np.ndarray], Thumbnail | None] = {}
        self._picked: list[StoredPair] | None = None
        self._known: Mapping[str, Any] = {}

    def stereo(self) -> StereoRig | None:
        """The camera of the right images and `T_right_left`, for the images as they are, if there are any."""
        return None

    def trajectories(self) -> Sequence[Trajectory | None]:
        """For each of `clouds` the recorded poses that go with it, if there are any."""
        return ()

    def freezes(self) -> list[Freeze]:
        return freezes_in([(pair.clouds[0].arrival, pair.repeats) for pair in self.pairs], self.topics)

    @property
    def topics(self) -> dict[str, str]:
        """Each sensor's, if they have any."""
        return {}

    def spread(self, count: int) -> list[StoredPair]:
        """At most this many pairs in which neither sensor repeats itself, evenly spaced from the first to the last."""
        return evenly_spaced([pair for pair in self.pairs if not pair.repeats], count)

    def reduced(self, reduce: Callable[[Frame], T], most: int) -> Iterator[T]:
        scans, stereo = self._motion.scans, self.stereo() if self.uses_stereo else None
        pairs = self._picked or self._informative(most)
        # A first look may turn out to be all, so the frames that it has get the costly extras.
        first = self._picked or _first_look(pairs) or pairs
        stereo_pairs = evenly_spaced([pair for pair in first if stereo and pair.right_image], _STEREO_FRAMES)
        followed = self._with_next(first) if scans.sparse and not scans.non_repeating else {}
        twists = self._motion.twists([pair.cloud_index for pair in pairs if pair.twist is None])

        def read(pair: StoredPair) -> T | None:
            frame = self.frame(replace(pair, clouds=pair.clouds[:1]))
            if frame is None:
                return None
            if pair.right_image and pair in stereo_pairs:
                frame = replace(frame, right_image=self._unless_damaged(pair, pair.right_image), stereo=stereo)
            frame = replace(frame, twist=frame.twist or twists[pair.cloud_index])
            with blaming(f"{self.label}frame {pair.name}"):
                frame = scans.filled_in(frame, pair.cloud_index)
                if pair in followed and frame.local_map is not None:
                    frame = replace(frame, following=self._following(frame, followed[pair]))
                return reduce(frame)

        all_damaged = bool(self.pairs) and self._picked is None
        fresh = self._each("reading frames", read, [pair for pair in pairs if pair.name not in self._known])
        with closing(fresh):
            for pair in pairs:
                result = self._known[pair.name] if pair.name in self._known else next(fresh)
                if result is not None:
                    all_damaged = False
                    yield result
        if all_damaged:
            raise InputError(next(iter(self.skipped)))

    def first_look(self, most: int) -> PairSource | None:
        picked, other = _first_look(self._informative(most)), copy.copy(self)
        other._picked = picked
        return other if picked else None

    def knowing(self, results: Mapping[str, Any]) -> PairSource:
        other = copy.copy(self)
        other._known = results
        return other

    def corrected(self, correction: Correction) -> PairSource:
        """Clouds are corrected as they are decoded, so that the motion and the maps come from the right ones."""
        other, clouds = copy.copy(self), {cloud: _mapped(cloud, correction.of_cloud) for cloud in self.clouds}
        other.clouds = list(clouds.values())
        other.pairs = [
            replace(
                pair,
                image=_mapped(pair.image, correction.of_image),
                clouds=tuple(clouds.get(cloud) or _mapped(cloud, correction.of_cloud) for cloud in pair.clouds),
                right_image=None if correction.flips else pair.right_image,
            )
            for pair in self.pairs
        ]
        if correction.moves_points:
            other._corrected_odometry = Odometry(Scans(other.clouds), self.trajectories())
        return other

    def some_cloud(self) -> Cloud | None:
        return Scans(self.clouds).cloud(len(self.clouds) // 2) or Scans(self.clouds).cloud(0)

    def paired_anew(self, offset_s: float, so_far_s: float = 0.0) -> PairSource | None:
        stamps = np.array([cloud.stamp for cloud in self.clouds])
        period_s = float(np.median(np.abs(np.diff(stamps)))) if len(stamps) > 1 else 0.0
        if not 0 < _PAIRED_ANEW_FROM_PERIODS * period_s < abs(offset_s - so_far_s):
            return None
        twists, pairs = {pair.cloud_index: pair.twist for pair in self.pairs}, []
        for pair in self.pairs:
            # The nearest in number, and not in time: the parts of a pool may have the same stamps.
            index = pair.cloud_index + round(offset_s / period_s)
            later_s = stamps[index] - stamps[pair.cloud_index] if 0 <= index < len(stamps) else np.inf
            if abs(later_s - offset_s) < period_s and not self.clouds[index].repeats(self.clouds[index - 1]):
                pair = replace(pair, clouds=(self.clouds[index],), cloud_index=index)
                pairs.append(replace(pair, twist=twists.get(index), paired_later_s=float(later_s)))
        return self._with_pairs(pairs)

    def between(self, first_stamp: float, last_stamp: float) -> PairSource | None:
        return self._with_pairs([pair for pair in self.pairs if first_stamp <= pair.clouds[0].stamp <= last_stamp])

    @property
    def first_stamp(self) -> float | None:
        return self.pairs[0].clouds[0].stamp

    def _with_pairs(self, pairs: list[StoredPair]) -> PairSource | None:
        other = copy.copy(self)
        other.pairs = pairs
        return other if any(not pair.repeats for pair in pairs) else None

    def motion_notes(self) -> list[str]:
        return self._motion.notes

    def with_twists(self) -> Iterator[StoredPair]:
        """Every pair, with its twist where that can be found. They are found a stretch at a time."""
        for first in range(0, len(self.pairs), _STRETCH_PAIRS):
            pairs = self.pairs[first : first + _STRETCH_PAIRS]
            twists = self._motion.twists([pair.cloud_index for pair in pairs if pair.twist is None])
            yield from (replace(pair, twist=pair.twist or twists[pair.cloud_index]) for pair in pairs)

    @cached_property
    def _odometry(self) -> Odometry:
        """It goes by `clouds` alone, so it holds however they are paired."""
        return Odometry(Scans(self.clouds), self.trajectories())

    @property
    def _motion(self) -> Odometry:
        return self._corrected_odometry or self._odometry

    def frame(self, pair: StoredPair, *, stereo: bool = False) -> Frame | None:
        """Decode a pair, on any thread. One that is damaged is counted in `skipped` and gives None."""
        return self._unless_damaged(pair, lambda: pair.frame(stereo=stereo))

    def skip(self, cause: str) -> None:
        """Count a frame that is left out."""
        with self._skip_lock:
            self.skipped[cause if cause in self.skipped or len(self.skipped) < _MAX_CAUSES else "other causes"] += 1

    def _with_next(self, pairs: list[StoredPair]) -> dict[StoredPair, StoredPair]:
        """A few of these pairs, each with the one after it."""
        after = {one: other for one, other in zip(self.pairs, self.pairs[1:]) if not other.repeats}
        return {pair: after[pair] for pair in evenly_spaced([pair for pair in pairs if pair in after], _TRACKED_FRAMES)}

    def _following(self, frame: Frame, pair: StoredPair) -> Following | None:
        cloud_s = pair.clouds[0].stamp - frame.cloud.stamp
        following = self.frame(replace(pair, clouds=pair.clouds[:1])) if cloud_s > 0 and can_match(cloud_s) else None
        if following is None or following.size != frame.size:
            return None
        interval_s = cloud_s if following.stamp is None or frame.stamp is None else following.stamp - frame.stamp
        return Following(following.image, following.cloud, interval_s)

    def _informative(self, most: int) -> list[StoredPair]:
        def thumbnail(pair: StoredPair) -> Thumbnail | None:
            return self._unless_damaged(pair, lambda: Thumbnail.of(pair.image.decode()))

        pairs, merging = self.spread(_LOOKED_AT_PER_FRAME * most), self._motion.scans.non_repeating
        if len(pairs) <= most and not merging:
            return pairs
        fresh = [pair for pair in pairs if pair.image not in self._thumbnails]
        thumbnails = list(self._each("picking frames", thumbnail, fresh))
        self._thumbnails.update(zip((pair.image for pair in fresh), thumbnails))
        seen = {pair: small for pair in pairs if (small := self._thumbnails[pair.image])}
        chosen = informative(list(seen.values()), most, _PER_MERGED_VIEW if merging else _PER_VIEW)
        return [pair for index, pair in enumerate(seen) if index in chosen]

    def _unless_damaged(self, pair: StoredPair, decode: Callable[[], T]) -> T | None:
        try:
            return decode()
        except InputError as error:
            self._count_damage(pair, str(error))
            return None

    def _each(self, stage: str, read: Callable[[StoredPair], T], pairs: list[StoredPair]) -> Generator[T, None, None]:
        """Read pairs in parallel. The damage that a fork meets comes back with its result."""
        outcomes = in_parallel(lambda pair: (read(pair), self._damaged.get(pair.name)), pairs)
        for index, (result, damage) in enumerate(counted(stage, outcomes, len(pairs))):
            if damage is not None:
                self._count_damage(pairs[index], damage)
            yield result

    def _count_damage(self, pair: StoredPair, cause: str) -> None:
        if pair.name not in self._damaged:  # However often it is read, it counts once.
            self._damaged[pair.name] = cause
            self.skip(cause)


class FrameList(PairSource):
    """Frames in memory, in their order."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        super().__init__("")
        self._stereo: StereoRig | None = None
        images, clouds = Versions(same_values), Versions(same_values)
        camera, lidar = RepeatCounter(CAMERA), RepeatCounter(LIDAR)
        for index, frame in enumerate(frames):
            stamp, self._stereo = frame.cloud.stamp, self._stereo or frame.stereo
            image = Message.of(frame.image, stamp, images.of(frame.image))
            cloud = Message.of(frame.cloud, stamp, clouds.of(frame.cloud.xyz))
            repeats = camera.add(image.version, stamp) + lidar.add(cloud.version, stamp)
            right_image = None if frame.right_image is None else Message.of(frame.right_image, stamp).decode
            pair = StoredPair(image, (cloud,), frame.stamp, len(frame.cloud), repeats, frame.name or str(index), index)
            self.pairs.append(replace(pair, right_image=right_image, twist=frame.twist))
            self.clouds.append(cloud)
        one_stamp = len({cloud.stamp for cloud in self.clouds}) <= 1
        self.exact_clock = one_stamp and all(pair.stamp is None for pair in self.pairs)

    def stereo(self) -> StereoRig | None:
        return self._stereo


def _first_look(pairs: list[StoredPair]) -> list[StoredPair]:
    """Every second pair and all of the newest, which show whether the mount has just moved. None of a few."""
    return [*pairs[:-_NEWEST_FRAMES:2], *pairs[-_NEWEST_FRAMES:]] if len(pairs) >= _MANY_FRAMES else []


def _mapped(message: Message[T], change: Callable[[T], T]) -> Message[T]:
    return replace(message, decode=lambda: change(message.decode()))


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    """At most so many, from the first to the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(most, len(items))).tolist()]
