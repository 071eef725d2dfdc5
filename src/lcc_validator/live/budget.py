"""How much of a core the monitor's work may take."""

from __future__ import annotations

import math
from enum import IntEnum


class Work(IntEnum):
    """The most pressing comes first."""

    FRAMES = 0
    TRACKING = 1
    FULL_CHECKS = 2


# For each kind together with those before it: the share of a core, and the CPU seconds that they may run ahead of it.
_LIMITS = {Work.FRAMES: (0.3, 1.0), Work.TRACKING: (0.4, 2.0), Work.FULL_CHECKS: (0.43, 5.0)}
_URGENT_S = 5.0  # CPU seconds more, for the first frames and solutions after a start or a knock.


class CpuBudget:
    """Holds work to a share of one core on average. A kind of work waits for those before it, and for no other."""

    def __init__(self) -> None:
        self._paid_off_at = dict.fromkeys(Work, -math.inf)

    def spend(self, work: Work, cpu_s: float, now: float) -> None:
        """Book work that has just ended."""
        for kind, (share, _) in _LIMITS.items():
            if kind >= work:
                self._paid_off_at[kind] = max(self._paid_off_at[kind], now - cpu_s) + cpu_s / share

    def affordable_at(self, work: Work, *, urgent: bool = False) -> float:
        """The time before which no more may start."""
        share, ahead_s = _LIMITS[work]
        return self._paid_off_at[work] - (ahead_s + _URGENT_S * urgent) / share

    def next_frame_at(self, cpu_s: float, now: float, *, urgent: bool) -> float:
        """Book a frame. A debt is paid off by taking fewer for a while, since a pause would leave a knock unseen."""
        self.spend(Work.FRAMES, cpu_s, now)
        return min(self.affordable_at(Work.FRAMES, urgent=urgent), now + cpu_s / _LIMITS[Work.FRAMES][0])
