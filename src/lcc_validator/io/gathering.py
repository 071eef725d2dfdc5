"""Picking the frames of a recording that are worth judging, and finding their features."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Callable, Iterable, Iterator, Sequence, TypeVar

import numpy as np

from lcc_validator.alignment.atlas import shelved
from lcc_validator.alignment.features import Extraction, Features, extract
from lcc_validator.compute.threads import in_threads
from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.accumulation import merged
from lcc_validator.frames.coverage import fills_in
from lcc_validator.frames.motion import STANDING, Twist
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.scan_matching import MAX_INTERVAL_S, stood_still, twist_at
from lcc_validator.frames.stillness import Glance, glance, informative
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.recording import RecordedPair, Recording
from lcc_validator.verdict import stereo
from lcc_validator.verdict.stereo import StereoEvidence

T = TypeVar("T")
Progress = Callable[[Iterator[T], int], Iterable[T]]
"""Wraps an iterator of known length, as a progress bar does."""

MAX_FRAMES, MOST_FRAMES = 50, 200
_STEREO_FRAMES = 16
_LOOKED_AT_PER_FRAME = 2
_PER_VIEW, _PER_ACCUMULATED_VIEW = 12, 3
_MAX_SCANS, _MAX_ACCUMULATED_POINTS = 60, 1_200_000


def gather(
    recording: Recording,
    calibration: Calibration,
    how: Extraction | None = None,
    max_frames: int = MAX_FRAMES,
    progress: Progress = lambda items, count: items,
) -> list[Features]:
    """The features of the most informative frames, in recorded order. The calibration is for the images as they are."""
    if not 1 <= max_frames <= MOST_FRAMES:
        raise InputError(f"the number of frames must lie between 1 and {MOST_FRAMES}, not {max_frames}")
    source = _Source(recording, calibration, how)
    pairs = recording.fresh_pairs
    if len(pairs) > max_frames or source.fills_in:
        pairs = recording.spread(_LOOKED_AT_PER_FRAME * max_frames)
        seen = [(pair, look) for pair, look in zip(pairs, in_threads(source.glance, pairs)) if look]
        per_view = _PER_ACCUMULATED_VIEW if source.fills_in else _PER_VIEW
        pairs = [seen[index][0] for index in informative([look for _, look in seen], max_frames, per_view)]
    features = shelved(filter(None, progress(in_threads(source.features, pairs), len(pairs))), len(pairs))
    if not features:
        raise InputError(next(iter(recording.skipped)))
    return features


def gather_stereo(recording: Recording, calibration: Calibration, features: Sequence[Features]) -> list[StereoEvidence]:
    """Stereo evidence from some of the gathered frames; none where they have no right images."""
    right, twists = recording.stereo(), {frame.name: frame.twist for frame in features}
    pairs = [pair for pair in recording.fresh_pairs if pair.right_image]
    pairs = [pair for pair in pairs if pair.name in twists] or pairs
    if right is None or not pairs:
        return []

    def evidence(pair: RecordedPair) -> StereoEvidence | None:
        frame = recording.frame(replace(pair, clouds=pair.clouds[:1]), stereo=True)
        with blaming(f"{recording.path}: frame {pair.name}"):
            return None if frame is None else stereo.gather(frame, calibration, right, twists.get(pair.name))

    return [found for found in in_threads(evidence, pairs[:: math.ceil(len(pairs) / _STEREO_FRAMES)]) if found]


class _Source:
    """Reads one recording, on any thread."""

    def __init__(self, recording: Recording, calibration: Calibration, how: Extraction | None) -> None:
        self.recording, self.calibration, self.how = recording, calibration, how
        self.trajectories = recording.trajectories()
        fresh = [index for index in range(len(recording.clouds)) if not self._repeats(index)]
        # In a pool, one of these places may be where two recordings meet.
        middle = {len(fresh) // 2, max(len(fresh) // 2 - 1, 1)}
        self.fills_in = len(fresh) > 1 and all(self._fills_in(fresh[at - 1], fresh[at]) for at in middle)

    def glance(self, pair: RecordedPair) -> Glance | None:
        try:
            return glance(pair.image.decode())
        except InputError as error:
            self.recording.skip(str(error))
            return None

    def features(self, pair: RecordedPair) -> Features | None:
        frame = self.recording.frame(replace(pair, clouds=pair.clouds[:1]))
        if frame is None:
            return None
        twist = self._twist(pair.cloud_index, frame.cloud)
        if self.fills_in and (twist is None or twist.standing):
            scans = self._while_standing(pair.cloud_index, frame.cloud)
            frame, twist = replace(frame, cloud=merged(scans)), STANDING if len(scans) > 1 else twist
        with blaming(f"{self.recording.path}: frame {pair.name}"):
            return extract(frame, self.calibration, twist, self.how)

    def _fills_in(self, *indices: int) -> bool:
        earlier, later = map(self._cloud, indices)
        return earlier is not None and later is not None and fills_in(earlier, later)

    def _twist(self, index: int, cloud: Cloud) -> Twist | None:
        """From recorded poses where there are any, else from the scans before and after."""
        if not self.recording.timed:
            return None
        middle_s = (
            0.0 if cloud.time_s is None or not len(cloud) else float(np.median(np.nan_to_num(cloud.time_s[::50])))
        )
        trajectory = self.trajectories[index]
        twist = trajectory.twist_at(cloud.stamp + middle_s) if trajectory else None
        if twist is not None:
            return twist
        beside = [other for other in (index - 1, index + 1) if 0 <= other < len(self.recording.clouds)]
        close = [other for other in beside if abs(self.recording.clouds[other].stamp - cloud.stamp) <= MAX_INTERVAL_S]
        return twist_at(cloud, [scan for scan in map(self._cloud, close) if scan is not None])

    def _while_standing(self, index: int, cloud: Cloud) -> list[Cloud]:
        """A scan, and those around it that were taken from the same pose."""
        reach = min(_MAX_SCANS, _MAX_ACCUMULATED_POINTS // max(len(cloud), 1)) // 2
        scans = [cloud]
        for way in (1, -1):
            unchecked: list[Cloud] = []
            for step in range(1, reach + 1):
                scan = self._cloud(index + way * step)
                unchecked += [] if scan is None else [scan]
                # Matching every scan would take longer than all the rest.
                if unchecked and (scan is None or step % 5 == 0 or step == reach):
                    if not stood_still(cloud, unchecked[-1]):
                        break
                    scans, unchecked = scans + unchecked, []
        return scans

    def _cloud(self, index: int) -> Cloud | None:
        """A cloud that only helps, so it does no harm if it is missing or damaged. A repeat would read as standing."""
        if not 0 <= index < len(self.recording.clouds) or self._repeats(index):
            return None
        try:
            return self.recording.clouds[index].decode()
        except InputError:
            return None

    def _repeats(self, index: int) -> bool:
        return index > 0 and self.recording.clouds[index].repeats(self.recording.clouds[index - 1])
