"""How the rig moved."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lcc_validator.geometry.pose import from_vector, inverted, to_vector

_WINDOW_S = 0.05
_MAX_POSE_GAP_S = 1.1
# Below these, a sweep is bent by less than a centimetre and a tenth of a degree.
_STANDING_M_S, _STANDING_RAD_S = 0.1, 0.015


@dataclass(frozen=True, eq=False)
class Twist:
    """The LiDAR's velocity in its own frame."""

    linear_m_s: np.ndarray
    angular_rad_s: np.ndarray

    @property
    def standing(self) -> bool:
        speed_m_s, turn_rad_s = np.linalg.norm([self.linear_m_s, self.angular_rad_s], axis=1)
        return bool(speed_m_s < _STANDING_M_S and turn_rad_s < _STANDING_RAD_S)

    def of_points(self, xyz: np.ndarray) -> np.ndarray:
        """What to add to (3, N) points, for each second that they were measured late, to undo the motion."""
        return (self.linear_m_s[:, None] + np.cross(self.angular_rad_s, xyz, axis=0)).astype(np.float32)


STANDING = Twist(np.zeros(3), np.zeros(3))


def twist_of(T_before_after: np.ndarray, interval_s: float) -> Twist:
    """The steady twist that makes this move in this time."""
    turn_deg, shift_m = np.split(to_vector(T_before_after), 2)
    # On an arc, the chord points along the heading that the rig has halfway.
    halfway = from_vector([*turn_deg / 2, 0, 0, 0])[:3, :3]
    return Twist(halfway.T @ shift_m / interval_s, np.radians(turn_deg) / interval_s)


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Recorded poses of the LiDAR in a fixed frame."""

    stamps: np.ndarray
    """(N,) rising seconds on the clouds' clock."""
    T_world_lidar: np.ndarray
    """(N, 4, 4)."""

    def twist_at(self, stamp: float) -> Twist | None:
        """The mean twist over about one sweep around a stamp; None where no poses were recorded near it."""
        if len(self.stamps) < 2 or not self.stamps[0] - 2 * _WINDOW_S <= stamp <= self.stamps[-1] + 2 * _WINDOW_S:
            return None
        before = int(np.clip(np.searchsorted(self.stamps, stamp - _WINDOW_S, "right") - 1, 0, len(self.stamps) - 2))
        after = int(np.clip(np.searchsorted(self.stamps, stamp + _WINDOW_S), before + 1, len(self.stamps) - 1))
        interval_s = float(self.stamps[after] - self.stamps[before])
        if not 0 < interval_s <= _MAX_POSE_GAP_S:
            return None
        return twist_of(inverted(self.T_world_lidar[before]) @ self.T_world_lidar[after], interval_s)
