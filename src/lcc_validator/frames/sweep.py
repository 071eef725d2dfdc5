"""When each point of a scan was measured."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lcc_validator.frames.records import Cloud

_USUAL_S_PER_RAD = -0.1 / (2 * math.pi)  # Nearly every spinning LiDAR turns clockwise, and most at 10 Hz.
GUESSED_SWEEP_SHARE = 0.7  # Of that motion, what a cloud without times usually holds: some are deskewed, some at 20 Hz.
LONGEST_SWEEP_S = 0.3  # The slowest turn at 5 Hz. Points that span more have been merged from several sweeps.
_AHEAD_RAD = math.radians(10)  # The points this near the heading tell when it was passed.
_MIN_AHEAD = 10  # Points, for a line through them.
_MAX_SCATTER_SHARE = 0.1  # Of the spread of all times, about that line. A rosette scatters by all of it.


@dataclass(frozen=True)
class Sweep:
    """What is known of a scan's timing."""

    has_times: bool
    """The driver gave each point a time. Otherwise times are guessed from azimuth, up to a factor."""
    heading_rad: float
    passing_s: float
    """When the sweep passed `heading_rad`."""
    s_per_rad: float
    """Zero for a pattern that does not sweep."""
    accumulated: bool = False
    """Many sweeps were merged, which is only done while standing."""

    def passing(self, heading_rad: float) -> float:
        """When the sweep passed a heading near its own."""
        return self.passing_s + self.s_per_rad * math.remainder(heading_rad - self.heading_rad, 2 * math.pi)

    def times_of(self, xyz: np.ndarray) -> np.ndarray:
        """When it passed points (3, N) near its heading, such as those of a map."""
        return (self.passing_s + self.s_per_rad * azimuth_from(xyz[0], xyz[1], self.heading_rad)).astype(np.float32)


def sweep_of(cloud: Cloud, heading_rad: float) -> tuple[Sweep, np.ndarray]:
    """A scan's timing, and a time for each of its points, which must all be real returns."""
    azimuth = azimuth_from(cloud.xyz[:, 0], cloud.xyz[:, 1], heading_rad)
    time_s = cloud.time_s
    if time_s is None or not len(cloud) or not np.isfinite(time_s).all() or time_s.min() == time_s.max():
        return Sweep(False, heading_rad, 0.0, _USUAL_S_PER_RAD), azimuth * np.float32(_USUAL_S_PER_RAD)
    accumulated = bool(time_s.max() - time_s.min() > LONGEST_SWEEP_S)
    return Sweep(True, heading_rad, *_passing(azimuth, time_s), accumulated), time_s


def _passing(azimuth: np.ndarray, time_s: np.ndarray) -> tuple[float, float]:
    """When azimuth zero was passed and how quickly, or the middle of the scan where time does not follow azimuth."""
    ahead = np.flatnonzero(np.abs(azimuth) < _AHEAD_RAD)
    if len(ahead) > _MIN_AHEAD:  # The overlay asks on every frame, for which np.polyfit is too slow.
        both = np.array([azimuth[ahead], time_s[ahead]], float)
        middle = both.sum(axis=1) / len(ahead)
        angle, delay_s = both - middle[:, None]
        if angle.any():
            slope = (angle @ delay_s) / (angle @ angle)
            scatter_s = np.linalg.norm(delay_s - slope * angle) / math.sqrt(len(ahead))
            if scatter_s < _MAX_SCATTER_SHARE * time_s.std():
                return float(middle[1] - slope * middle[0]), float(slope)
    return float(np.median(time_s)), 0.0


def heading_rad(T_camera_lidar: np.ndarray) -> float:
    """The azimuth of the camera's axis in the LiDAR's frame."""
    return math.atan2(T_camera_lidar[2, 1], T_camera_lidar[2, 0])


def azimuth_from(x: np.ndarray, y: np.ndarray, heading_rad: float) -> np.ndarray:
    """Angles about the LiDAR's z axis, counted from a heading, between -pi and pi."""
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    return np.arctan2(y * cos - x * sin, x * cos + y * sin)
