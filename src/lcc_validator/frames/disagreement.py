"""Whether recorded poses move as the scans do, and what is wrong with them if not."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

import numpy as np

from lcc_validator.frames.motion import Twist

# How far a recorded twist may be from a measured one.
_NOISE_M_S, _SPEED_SHARE = 0.3, 0.05  # Twice the noise of a match; and worn tyres, or a mount that is 3 degrees off.
_NOISE_RAD_S = 0.06  # Wheel odometry knows nothing of a car's pitching and rolling.
_TURN_SHARE = 0.25  # The two are means over different spans of time, and wheels skid in a turn.

_SAME_WAY_DEG = 10.0  # Directions of travel that differ by less leave the speed to blame.


class Comparison(NamedTuple):
    """One scan's twist from the recorded poses, and from matching it."""

    recorded: Twist
    measured: Twist

    @property
    def telling(self) -> bool:
        """Whether either shows a motion. At rest, poses in any frame and of any scale are right."""
        return any(
            _size(twist.linear_m_s) > _NOISE_M_S or _size(twist.angular_rad_s) > _NOISE_RAD_S
            for twist in (self.recorded, self.measured)
        )

    @property
    def agrees(self) -> bool:
        recorded, measured = self.recorded.angular_rad_s, self.measured.angular_rad_s
        return self.same_velocity and _size(recorded - measured) <= _NOISE_RAD_S + _TURN_SHARE * _size(measured)

    @property
    def same_velocity(self) -> bool:
        recorded, measured = self.recorded.linear_m_s, self.measured.linear_m_s
        return _size(recorded - measured) <= _NOISE_M_S + _SPEED_SHARE * _size(measured)


def disagreement(comparisons: Sequence[Comparison]) -> str | None:
    """A sentence with the cause, if most of the comparisons that can tell speak against the recorded poses."""
    telling = [each for each in comparisons if each.telling]
    against = [each for each in telling if not each.agrees]
    if 2 * len(against) <= len(telling):
        return None
    fastest = max(against, key=lambda each: _size(each.measured.linear_m_s))
    return f"the recorded odometry or tf is not used, as {_cause(fastest)}"


def _cause(comparison: Comparison) -> str:
    recorded, measured = comparison
    if comparison.same_velocity:
        rates = (", ".join(str(round(float(rate))) for rate in np.degrees(each.angular_rad_s)) for each in comparison)
        return "it turns at ({}) deg/s about x, y and z where the scans show ({})".format(*rates)
    recorded_m_s, measured_m_s = _size(recorded.linear_m_s), _size(measured.linear_m_s)
    speeds = f"it gives {recorded_m_s:.1f} m/s where the scans show {measured_m_s:.1f}"
    if recorded.standing or measured_m_s <= _NOISE_M_S:
        return f"{speeds} (has it stalled, or is it on another clock?)"
    cosine = recorded.linear_m_s @ measured.linear_m_s / max(recorded_m_s * measured_m_s, 1e-9)
    angle_deg = math.degrees(math.acos(np.clip(cosine, -1, 1)))
    if angle_deg > 180 - _SAME_WAY_DEG:
        return "it runs backwards against the scans (are its poses inverted, or is the LiDAR's frame turned round?)"
    if angle_deg < _SAME_WAY_DEG and abs(recorded_m_s - measured_m_s) > _SPEED_SHARE * measured_m_s:
        return f"{speeds} (is its scale wrong?)"
    return f"its direction of travel is {angle_deg:.0f} deg from that of the scans (is it for another frame?)"


def _size(vector: np.ndarray) -> float:
    return float(np.linalg.norm(vector))
