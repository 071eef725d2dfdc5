"""How the rig moved, and taking that motion out of a scan."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lcc_validator.geometry.pose import from_vector, inverted, to_vector

_HALF_SWEEP_S = 0.05  # At 10 Hz. A twist is the mean over this long to each side of a stamp.
_MAX_POSE_GAP_S = 1.1  # Odometry at 1 Hz still serves.
_STANDING_M_S, _STANDING_RAD_S = 0.1, 0.015  # Below these, a sweep is bent by under 1 cm and 0.1 degrees.
_ARC_TERMS = 3  # Of the series for a point's arc. The next is half a millimetre after 0.3 s of a brisk turn.


@dataclass(frozen=True, eq=False)
class Twist:
    """The LiDAR's velocity in its own frame. For `velocity_at` and `deskewed` there may be one for each point."""

    linear_m_s: np.ndarray
    angular_rad_s: np.ndarray

    @property
    def standing(self) -> bool:
        speed_m_s, turn_rad_s = np.linalg.norm([self.linear_m_s, self.angular_rad_s], axis=1)
        return bool(speed_m_s < _STANDING_M_S and turn_rad_s < _STANDING_RAD_S)

    def velocity_at(self, xyz: np.ndarray) -> np.ndarray:
        """That of points (..., 3, N) that are fixed to the LiDAR."""
        return np.asarray(self.linear_m_s, xyz.dtype).reshape(3, -1) + self._turning(xyz)

    def deskewed(self, xyz: np.ndarray, late_s: np.ndarray) -> np.ndarray:
        """Points (..., 3, N) that were measured so long after some moment, as the LiDAR saw them at that moment."""
        term = self.velocity_at(xyz) * late_s
        moved = xyz + term
        for order in range(2, _ARC_TERMS + 1):
            term = self._turning(term) * (late_s / order)
            moved += term
        return moved

    def travel(self, interval_s: float) -> np.ndarray:
        """T_before_after, if it is kept up for so long: the inverse of `twist_of`."""
        half_turn = from_vector([*np.degrees(self.angular_rad_s) * interval_s / 2, 0, 0, 0])
        return half_turn @ from_vector([0, 0, 0, *np.multiply(self.linear_m_s, interval_s)]) @ half_turn

    def _turning(self, vectors: np.ndarray) -> np.ndarray:
        """The cross product of the angular velocity with vectors (..., 3, N), in a third of NumPy's time."""
        (a, b, c), (x, y, z) = np.asarray(self.angular_rad_s, vectors.dtype), np.moveaxis(vectors, -2, 0)
        return np.stack([b * z - c * y, c * x - a * z, a * y - b * x], -2)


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
        stamps, margin_s = self.stamps, 2 * _HALF_SWEEP_S
        if len(stamps) < 2 or not stamps[0] - margin_s <= stamp <= stamps[-1] + margin_s:
            return None
        before = int(np.clip(np.searchsorted(stamps, stamp - _HALF_SWEEP_S, "right") - 1, 0, len(stamps) - 2))
        after = int(np.clip(np.searchsorted(stamps, stamp + _HALF_SWEEP_S), before + 1, len(stamps) - 1))
        interval_s = float(stamps[after] - stamps[before])
        if not 0 < interval_s <= _MAX_POSE_GAP_S:
            return None
        return twist_of(inverted(self.T_world_lidar[before]) @ self.T_world_lidar[after], interval_s)
