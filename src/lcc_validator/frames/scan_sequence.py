"""The motion along a sequence of scans, where each scan's twist helps to find and to test the next."""

from __future__ import annotations

from itertools import groupby
from typing import Callable, NamedTuple, Sequence

import numpy as np

from lcc_validator.compute.forks import in_parallel
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.scan_matching import can_follow, carried_twist, quick_twist, thorough_twist
from lcc_validator.frames.scans import Scans
from lcc_validator.progress import counted

_MEMORY_S = 1.0  # In so long the speed may change by 6 m/s, so an older twist says little.
_PROBE_S = 0.25  # How far from a lone scan another is tried: far enough to see other things, and near enough to bridge.
_MAX_BRIDGE_S = 0.65  # Two scans lost at 5 Hz. Braking that sets in at 10 m/s^3 puts the middle 0.5 m/s off.
_MAX_BRIDGE_TURN_RAD_S = 0.1  # Where the turn rate changes by more, it matters when in the gap it did.

_BEFORE, _AFTER = -1, 1  # The two ways along the sequence, as steps of the index.
_Matcher = Callable[[Cloud, Sequence[Cloud]], "Twist | None"]


class _Run(NamedTuple):
    """Scans that are near enough in time to learn from one another, and the twists that are known among them."""

    indices: list[int]
    known: dict[int, Twist]

    @property
    def gaps(self) -> list[list[int]]:
        return [list(stretch) for known, stretch in groupby(self.indices, self.known.__contains__) if not known]


class ScanSequence:
    """Finds the twists of scans, which are named by their index. It keeps twists, and no clouds."""

    def __init__(self, scans: Scans) -> None:
        self._scans = scans
        self._found: dict[int, Twist] = {}
        self._from_rest: dict[tuple[int, _Matcher], Twist | None] = {}

    def twists(self, indices: Sequence[int]) -> dict[int, Twist]:
        """For those of the scans where one is found. Others are read only if they lie beside these."""
        fresh = [index for index in indices if (index, quick_twist) not in self._from_rest]
        quick = in_parallel(lambda index: self._match(index, quick_twist), fresh)
        for index, twist in zip(fresh, list(counted("matching scans", quick, len(fresh)))):
            self._from_rest[index, quick_twist] = twist
        runs = [
            _Run(run, self._uncontradicted({**self._earlier(run), **self._quick(run)})) for run in self._runs(indices)
        ]

        # A whole drive may be one run, but each gap between the twists that are known can be worked on by itself.
        gaps = [_Run(gap, run.known) for run in runs for gap in run.gaps]
        carried = counted("matching scans closely", in_parallel(self._carried_forward, gaps), len(gaps))
        for gap, twists in zip(gaps, list(carried)):
            gap.known.update(twists)

        found = {index: twist for run in runs if self._is_complete(run) for index, twist in run.known.items()}
        for twists in in_parallel(self._completed, [run for run in runs if run.indices[0] not in found]):
            found.update(twists)
        self._found.update(found)
        return found

    def alone(self, index: int) -> Twist | None:
        """A scan's twist with no help from those of others."""
        return self._matched(index, quick_twist) or self._matched(index, thorough_twist)

    def near(self, index: int, known: Twist, age_s: float) -> Twist | None:
        """A scan's twist, if it can follow from one that held so long before or after."""
        return self._match(index, lambda cloud, neighbours: carried_twist(cloud, neighbours, known, age_s))

    def _carried_forward(self, gap: _Run) -> dict[int, Twist]:
        known = dict(gap.known)
        for index in gap.indices:
            if twist := self._carried(index, known, _BEFORE) or self._matched(index, thorough_twist):
                known[index] = twist
        return known

    def _is_complete(self, run: _Run) -> bool:
        return len(self._uncontradicted(run.known)) == len(run.indices)

    def _completed(self, so_far: _Run) -> dict[int, Twist]:
        """Carry twists backwards, and in from scans beside the run, and bridge the gaps that are left."""
        run, known = so_far
        probes = [probe for index in _missing(run, known) for probe in self._probes(index, run)]
        known = self._uncontradicted({**self._quick(probes), **known})
        for index in reversed(_missing(run, known)):
            if twist := self._carried(index, known, _AFTER) or self._from_probe(index, known, run):
                known[index] = twist

        known = self._uncontradicted(known)
        found = {index: known.get(index) or self._bridged(index, known) for index in run}
        return {index: twist for index, twist in found.items() if twist}

    def _runs(self, indices: Sequence[int]) -> list[list[int]]:
        """The scans in their order, split where one is too long after the last to learn from it."""
        runs: list[list[int]] = []
        for index in sorted(set(indices)):
            if runs and 0 < self._interval_s(runs[-1][-1], index) <= _MEMORY_S:
                runs[-1].append(index)
            else:
                runs.append([index])
        return runs

    def _probes(self, index: int, run: list[int]) -> list[int]:
        """A scan shortly before and one shortly after, on each side where the run has none as near."""
        probes = []
        for way in (_BEFORE, _AFTER):
            probe = index
            while probe + way not in run and 0 <= probe + way < len(self._scans.clouds):
                step_s, total_s = (way * self._interval_s(start, probe + way) for start in (probe, index))
                if step_s <= 0 or total_s > _PROBE_S:
                    break
                probe += way
            probes += [probe] if probe != index else []
        return probes

    def _from_probe(self, index: int, known: dict[int, Twist], run: list[int]) -> Twist | None:
        """From the twist before, if that is a probe's. The run's own have been tried."""
        return None if self._nearest(index, known, _BEFORE) in run else self._carried(index, known, _BEFORE)

    def _carried(self, index: int, known: dict[int, Twist], way: int) -> Twist | None:
        other = self._nearest(index, known, way)
        return None if other is None else self.near(index, known[other], self._interval_s(other, index))

    def _bridged(self, index: int, known: dict[int, Twist]) -> Twist | None:
        """Interpolated across a short gap."""
        first, last = self._nearest(index, known, _BEFORE), self._nearest(index, known, _AFTER)
        if first is None or last is None:
            return None
        before, after, gap_s = known[first], known[last], self._interval_s(first, last)
        turn_change_rad_s = after.angular_rad_s - before.angular_rad_s
        steady = can_follow(before, after, gap_s) and np.linalg.norm(turn_change_rad_s) <= _MAX_BRIDGE_TURN_RAD_S
        if gap_s > _MAX_BRIDGE_S or not steady:
            return None
        share = self._interval_s(first, index) / gap_s
        linear_m_s = before.linear_m_s + share * (after.linear_m_s - before.linear_m_s)
        return Twist(linear_m_s, before.angular_rad_s + share * turn_change_rad_s)

    def _uncontradicted(self, known: dict[int, Twist]) -> dict[int, Twist]:
        """Without the twists that cannot follow from most of those around them."""

        def stands(index: int) -> bool:
            ages_s = {other: abs(self._interval_s(other, index)) for other in known if other != index}
            around = [other for other, age_s in ages_s.items() if age_s <= _MEMORY_S]
            agreeing = sum(can_follow(known[other], known[index], ages_s[other]) for other in around)
            return 2 * agreeing >= len(around)

        return {index: twist for index, twist in known.items() if stands(index)}

    def _nearest(self, index: int, known: dict[int, Twist], way: int) -> int | None:
        """The next scan that way with a twist, if it is recent enough."""
        beyond = (other for other in known if way * (other - index) > 0)
        nearest = min(beyond, key=lambda other: abs(other - index), default=None)
        return nearest if nearest is not None and 0 < way * self._interval_s(index, nearest) <= _MEMORY_S else None

    def _earlier(self, indices: Sequence[int]) -> dict[int, Twist]:
        return {index: self._found[index] for index in indices if index in self._found}

    def _quick(self, indices: Sequence[int]) -> dict[int, Twist]:
        return {index: twist for index in indices if (twist := self._matched(index, quick_twist))}

    def _matched(self, index: int, matcher: _Matcher) -> Twist | None:
        """Remembered. Two threads that ask at once find the same, so no lock is needed."""
        if (index, matcher) not in self._from_rest:
            self._from_rest[index, matcher] = self._match(index, matcher)
        return self._from_rest[index, matcher]

    def _match(self, index: int, matcher: _Matcher) -> Twist | None:
        neighbours = self._scans.neighbours(index)
        cloud = self._scans.cloud(index) if neighbours else None
        return None if cloud is None else matcher(cloud, neighbours)

    def _interval_s(self, start: int, end: int) -> float:
        return self._scans.clouds[end].stamp - self._scans.clouds[start].stamp


def _missing(run: list[int], known: dict[int, Twist]) -> list[int]:
    return [index for index in run if index not in known]
