"""How much of a core the monitor's work may take."""

from __future__ import annotations

import math
import statistics
from collections import deque
from enum import Enum
from typing import NamedTuple


class Work(Enum):
    FRAMES = "frames"
    TRACKING = "tracking"
    FULL_CHECKS = "full checks"


class _Limit(NamedTuple):
    counted: tuple[Work, ...]
    share: float
    """Of a core, for all that is counted."""
    ahead_s: float
    """The CPU seconds by which it may run ahead of that."""
    longest_rest: float
    """As a multiple of the work's usual cost. A debt is paid off at this pace, since a pause would hide a knock."""


# Tracking gets what the frames leave. At their longest rests the two take 0.27 and 0.09, which pays a debt off.
_LIMITS = {
    Work.FRAMES: _Limit((Work.FRAMES,), 0.3, 2.0, 2.7),
    Work.TRACKING: _Limit((Work.FRAMES, Work.TRACKING), 0.39, 2.0, 10.0),
    Work.FULL_CHECKS: _Limit((Work.FULL_CHECKS,), 0.04, 8.0, math.inf),
}
_URGENT_S = 5.0  # CPU seconds more ahead, for the first frames and solutions after a start or a knock.
_URGENT_REST = 1.0  # Of those solutions, even beyond that: until one finds the pose, no knock can be seen.
_USUAL_OF = {Work.FRAMES: 15, Work.TRACKING: 1, Work.FULL_CHECKS: 1}  # The few frames that are fitted cost far more.


class CpuBudget:
    """Holds work to 0.43 of a core on average. No full check holds up the frames or the tracking."""

    def __init__(self) -> None:
        self._paid_off_at, self._ended_at = dict.fromkeys(Work, -math.inf), dict.fromkeys(Work, -math.inf)
        self._costs_s: dict[Work, deque[float]] = {work: deque(maxlen=count) for work, count in _USUAL_OF.items()}

    def spend(self, work: Work, cpu_s: float, now: float) -> None:
        """Book work that has just ended."""
        for kind, limit in _LIMITS.items():
            if work in limit.counted:
                self._paid_off_at[kind] = max(self._paid_off_at[kind], now - cpu_s) + cpu_s / limit.share
        self._costs_s[work].append(cpu_s)
        self._ended_at[work] = now

    def affordable_at(self, work: Work, *, urgent: bool = False) -> float:
        """The time before which no more may start."""
        limit = _LIMITS[work]
        within_share_at = self._paid_off_at[work] - (limit.ahead_s + _URGENT_S * urgent) / limit.share
        if not any(self._costs_s[work]):
            return -math.inf
        rest = min(limit.longest_rest, _URGENT_REST) if urgent and work is Work.TRACKING else limit.longest_rest
        return min(within_share_at, self._ended_at[work] + rest * statistics.median(self._costs_s[work]))
