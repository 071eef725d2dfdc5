"""What the scans around a frame add to it: the LiDAR's motion and, where one scan is sparse, more points."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Mapping, Sequence

import cv2
import numpy as np

from lcc_validator.compute.forks import in_parallel
from lcc_validator.errors import InputError
from lcc_validator.frames.accumulation import merged
from lcc_validator.frames.directions import cells_all_around
from lcc_validator.frames.maps import local_map
from lcc_validator.frames.motion import STANDING, Twist
from lcc_validator.frames.pairing import Message
from lcc_validator.frames.planes import sampled, usual_range_m
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.scan_matching import can_match, stood_still, twist_at

# Coverage. Cells are wide because a spinning LiDAR's columns fall differently on every turn while its rings stay put.
_COLUMN_RAD, _ROW_RAD = math.radians(1.0), math.radians(0.25)
_MIN_SHARE_NEW = 0.25  # Of the cells that a scan covers. A spinning LiDAR's next scan adds next to none.
_DENSE_POINTS = 300_000  # A scan of more has been merged already.

_SPARSE_ROWS = 2.5  # Between rings: 0.6 deg. LiDARs of 16 and 32 beams have more, and most of 40 or 64 have less.

# Maps.
_FEW_POINTS = 2_000  # Enough for the usual range. A scan without a tenth of them has nothing to lay others onto.
_FEWEST_FOR_MAP = 4  # Scans. Fewer fill little of the gaps.
_MAP_SWEEPS, _MAP_PATTERNS = 6, 18  # Scans beside the frame's own: of a spinning LiDAR, and of a non-repeating one.
_STEPS_PER_RANGE = 12  # Between sweeps that are merged, the rig should cover the usual range in so many steps.
_LEAST_STEP_SHARE = 0.2  # Of such a step. With less, the rings fall where they fell before.
_MOST_KEPT_MAPS = 50  # Each takes some 5 MB.
_LONGEST_STEP_S = 0.5  # Over more, the motion does not foretell a pose well enough to find it.

# Merging while standing.
_MAX_SCANS, _MAX_POINTS = 60, 1_200_000  # Six seconds of a Livox, by when its view is filled.
_SCANS_PER_MATCH = 5  # Matching every scan, to see that the rig still stands, would take longer than all the rest.


@dataclass(frozen=True, eq=False)
class Scans:
    """A LiDAR's clouds in their order, whether or not they have an image. Use it on any thread."""

    clouds: Sequence[Message[Cloud]]
    _maps: dict[int, Cloud | None] = field(default_factory=dict)

    @cached_property
    def non_repeating(self) -> bool:
        """Whether the LiDAR looks in new directions with every scan."""
        fresh = [index for index in range(len(self.clouds)) if not self._repeats(index)]
        if len(fresh) < 2:
            return False
        # In a pool, one of these places may be where two recordings meet.
        places = {len(fresh) // 2, max(len(fresh) // 2 - 1, 1)}
        pairs = ((self.cloud(fresh[at - 1]), self.cloud(fresh[at])) for at in places)
        return all(first is not None and second is not None and fills_in(first, second) for first, second in pairs)

    @cached_property
    def sparse(self) -> bool:
        """Whether merging scans pays."""
        if len(self.clouds) < _FEWEST_FOR_MAP:
            return False
        cloud = self.cloud(len(self.clouds) // 2) or self.cloud(0)
        return cloud is not None and (has_few_rings(cloud) or self.non_repeating)

    def completed(self, frame: Frame, index: int) -> Frame:
        """The frame whose cloud is the one at this index, with its twist and with any scans that may be merged."""
        twist = frame.twist or twist_at(frame.cloud, self.neighbours(index))
        return self.filled_in(replace(frame, twist=twist), index)

    def filled_in(self, frame: Frame, index: int) -> Frame:
        """The same for a frame whose twist has been looked for already."""
        if frame.twist is not None and not frame.twist.standing:
            if index in self._maps:
                return replace(frame, local_map=self._maps[index])
            return replace(frame, local_map=self._map(index, frame.cloud, frame.twist)) if self.sparse else frame
        if not self.non_repeating:
            return frame
        scans = self._while_standing(index, frame.cloud)
        return replace(frame, cloud=merged(scans), twist=STANDING if len(scans) > 1 else frame.twist)

    def keep_maps(self, twists: Mapping[int, Twist | None]) -> None:
        """Make the maps around these scans now, so that several cameras need not each make them."""

        def map_around(index: int) -> Cloud | None:
            cloud, twist = self.cloud(index), twists[index]
            return None if cloud is None or twist is None or twist.standing else self._map(index, cloud, twist)

        wanted = [index for index in twists if index not in self._maps][: _MOST_KEPT_MAPS - len(self._maps)]
        if self.sparse:
            self._maps.update(zip(wanted, in_parallel(map_around, wanted)))

    def neighbours(self, index: int) -> list[Cloud]:
        """The scans before and after, if they are near enough in time to be matched with this one."""
        beside = [other for other in (index - 1, index + 1) if 0 <= other < len(self.clouds)]
        close = [other for other in beside if can_match(self.clouds[other].stamp - self.clouds[index].stamp)]
        return [scan for scan in map(self.cloud, close) if scan is not None]

    def _map(self, index: int, cloud: Cloud, twist: Twist) -> Cloud | None:
        """Half of the scans from each side or, at an end of the recording and live, more from the other."""
        sample, sweeps = sampled(cloud, _FEW_POINTS), not self.non_repeating
        if len(sample) < _FEW_POINTS // 10 or not (sweeps or sample.time_s is not None):
            return None
        step_s = usual_range_m(sample) / _STEPS_PER_RANGE / max(math.hypot(*twist.linear_m_s), 1e-6) if sweeps else 0
        if _LEAST_STEP_SHARE * step_s > _LONGEST_STEP_S:
            return None
        count = _MAP_SWEEPS if sweeps else _MAP_PATTERNS
        before, after = (self._chain(index, way, min(step_s, _LONGEST_STEP_S), count) for way in (-1, 1))
        sides = before[: max(count // 2, count - len(after))], after[: max(count // 2, count - len(before))]
        scans = [[scan for scan in map(self.cloud, side) if scan is not None] for side in sides]
        return local_map(cloud, twist, scans, sweeps=sweeps)

    def _chain(self, index: int, way: int, step_s: float, count: int) -> list[int]:
        """Scans on one side, about a step apart, up to a gap in the recording."""
        chain = [index]
        for other in range(index + way, len(self.clouds) if way > 0 else -1, way):
            period_s, since_s = (
                way * (self.clouds[other].stamp - self.clouds[at].stamp) for at in (other - way, chain[-1])
            )
            if len(chain) > count or period_s <= 0 or not can_match(period_s):
                break
            chain += [other] * bool(since_s + period_s / 2 >= step_s)
        return chain[1:]

    def _while_standing(self, index: int, cloud: Cloud) -> list[Cloud]:
        """A scan, and those around it that were taken from the same pose."""
        reach = min(_MAX_SCANS, _MAX_POINTS // max(len(cloud), 1)) // 2
        scans = [cloud]
        for way in (1, -1):
            unchecked: list[Cloud] = []
            for step in range(1, reach + 1):
                scan = self.cloud(index + way * step)
                unchecked += [] if scan is None else [scan]
                if unchecked and (scan is None or step % _SCANS_PER_MATCH == 0 or step == reach):
                    if not stood_still(cloud, unchecked[-1]):
                        break
                    scans, unchecked = scans + unchecked, []
        return scans

    def cloud(self, index: int) -> Cloud | None:
        """A cloud that only helps, so it does no harm if it is missing or damaged. A repeat would read as standing."""
        if not 0 <= index < len(self.clouds) or self._repeats(index):
            return None
        try:
            return self.clouds[index].decode()
        except InputError:
            return None

    def _repeats(self, index: int) -> bool:
        return index > 0 and self.clouds[index].repeats(self.clouds[index - 1])


def fills_in(first: Cloud, second: Cloud) -> bool:
    """Whether these sparse scans would cover more when merged, as a Livox's do."""
    if len(first) > _DENSE_POINTS:
        return False
    # A laser that sits beside the LiDAR's origin seems to rise and fall a little with the range.
    before, after = cv2.dilate(_covered(first).view(np.uint8), np.ones((3, 1), np.uint8)) > 0, _covered(second)
    return bool(np.count_nonzero(after & ~before) > _MIN_SHARE_NEW * np.count_nonzero(after))


def has_few_rings(cloud: Cloud) -> bool:
    """Whether wide gaps lie between the directions that it covers, from one up to the next."""
    if len(cloud) > _DENSE_POINTS:
        return False
    column, row = np.nonzero(_covered(cloud).T)
    gaps = np.diff(row)[np.diff(column) == 0]
    return bool(len(gaps) and np.median(gaps) > _SPARSE_ROWS)


def _covered(cloud: Cloud) -> np.ndarray:
    covered = np.zeros((round(math.pi / _ROW_RAD) + 1, round(2 * math.pi / _COLUMN_RAD) + 1), bool)
    covered[cells_all_around(Cloud(cloud.xyz).returns().xyz.T, _ROW_RAD, _COLUMN_RAD)] = True
    return covered
