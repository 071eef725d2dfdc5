"""The largest inputs and errors that are dealt with. It imports nothing heavy, so it can come before OpenCV."""

from __future__ import annotations

import math
import os
from typing import NamedTuple

MAX_POINTS = 50_000_000
MAX_PIXELS = 200_000_000
MAX_FRAMES, MOST_FRAMES = 50, 200  # By default, and on request. Each holds some megabytes until the check ends.
LONGEST_OFFSET_S = 1.0  # Between the clocks, either way. Stamps that differ by more are on different clocks.


class Range(NamedTuple):
    """The size of a turn and of a shift."""

    deg: float
    m: float

    def __str__(self) -> str:
        return f"{self.deg:g} deg and {100 * self.m:g} cm"

    def covers(self, deg: float, m: float) -> bool:
        """Whether an error that was measured, and so may itself be off by four and one floors, lies within it."""
        return bool(deg <= self.deg + 1.0 and m <= self.m + 0.05)

    def turn_deg_at(self, range_m: float) -> float:
        """The turn that the two together look like, on something so far away."""
        return self.deg + math.degrees(self.m / range_m)


SEARCH_RANGE = Range(10.0, 0.3)
"""How far off a calibration may be for one search to find the truth: about what a tape and the eye achieve."""


def limit_opencv() -> None:
    """Have OpenCV refuse a picture of any format by its header. It reads this setting once, when it is imported."""
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
