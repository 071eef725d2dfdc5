"""The LiDAR's motion from its own scans, which owes nothing to the camera or the calibration."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.motion import Twist, twist_of
from lcc_validator.frames.planes import Planes, sampled, spread, voxel_for
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.sweep import sweep_of

# Which scans can be matched.
_INTERVAL_S = (1e-3, 0.35)  # Less is one scan twice; more is beyond what the search below covers in its time.
_FASTEST_M_S, _FASTEST_RAD_S = 45.0, 1.6  # A motorway's fast lane, and a robot that turns on the spot.
_HARDEST_M_S2, _SPEED_NOISE_M_S = 6.0, 0.4  # By more than these allow, the speeds before and after cannot differ.

# The points that are used.
_FEWEST_POINTS = 500  # A scan of fewer has hardly a plane.
_DRAWN_PER_SOURCE_POINT = 4  # So many are drawn for each that is left once they are spread evenly.

# Deskewing by turns with matching.
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 6  # The first rounds change little and then much, so they cannot show it settled.
_SETTLED_M_S, _SETTLED_RAD_S = 0.15, 0.01  # About the noise of one match.

_CLEAR_LEAD = 1.5  # Times a rival's support. Traffic and chance together seldom reach two thirds of the world's.
_STILL_TEST_S = 0.2  # Over so long, `Twist.standing` allows 2 cm and 0.15 degrees.


class _Effort(NamedTuple):
    """Planes need many points, and the pose few."""

    target_points: int
    source_points: int
    min_share: float
    """Of the points that must match; see `Planes.share_matched`."""
    min_support: float
    """In objects: more than the few vehicles in sight that keep one speed. See `Planes.support`."""


# Where most points and many objects match, no rival need be looked for.
_QUICK = _Effort(16_000, 1_500, min_share=0.6, min_support=6)
# Enough points to make planes of signs, gantries and trees. Traffic and foliage may leave two in three unmatched.
_THOROUGH = _Effort(64_000, 6_000, min_share=1 / 3, min_support=5)


class _Match(NamedTuple):
    """A neighbouring scan's points (3, N), and the pose that lays them onto a scan's planes."""

    planes: Planes
    xyz: np.ndarray
    pose: np.ndarray
    interval_s: float

    @property
    def twist(self) -> Twist:
        return twist_of(self.pose, self.interval_s)

    @property
    def share(self) -> float:
        return self.planes.share_matched(self.xyz, self.pose)

    @property
    def support(self) -> float:
        return self.planes.support(self.xyz, self.pose)

    @property
    def rival(self) -> tuple[float, np.ndarray]:
        return self.planes.rival(self.xyz, self.pose, _FASTEST_M_S * abs(self.interval_s))

    def holds(self, effort: _Effort, min_lead: float = 0.0) -> bool:
        """Whether the scans agree under this pose, and so many times better than under any other."""
        support = self.support
        if support < effort.min_support or self.share < effort.min_share:
            return False
        return not min_lead or support >= min_lead * self.rival[0]

    def or_its_rival(self) -> _Match:
        """The search goes by points, so it may have followed traffic."""
        support, pose = self.rival
        return self._replace(pose=self.planes.align(self.xyz, pose)) if support > self.support else self


def can_match(interval_s: float) -> bool:
    """Whether scans that are this far apart in time can give a twist."""
    return _INTERVAL_S[0] < abs(interval_s) <= _INTERVAL_S[1]


def can_follow(one: Twist, other: Twist, interval_s: float) -> bool:
    """Whether a rig can get from one velocity to the other in this time. A robot's turn rate can change at once."""
    return bool(np.linalg.norm(one.linear_m_s - other.linear_m_s) <= _greatest_change_m_s(interval_s))


def twist_at(cloud: Cloud, neighbours: Sequence[Cloud]) -> Twist | None:
    """The twist during a stamped scan, from the one before it, the one after it, or best both.

    None where they are too far apart in time, the scene does not pin the motion, or the two disagree.
    """
    return quick_twist(cloud, neighbours) or thorough_twist(cloud, neighbours)


def quick_twist(cloud: Cloud, neighbours: Sequence[Cloud]) -> Twist | None:
    """From few points, which serves where most of the scene stands still and faces every way."""
    matches = _matches(cloud, neighbours, _QUICK)
    return _agreed(matches) if all(match.holds(_QUICK) for match in matches) else None


def thorough_twist(cloud: Cloud, neighbours: Sequence[Cloud]) -> Twist | None:
    """From many points, at several times the cost. It must clearly beat every other speed."""
    matches = _matches(cloud, neighbours, _THOROUGH)
    return _agreed([match for match in matches if match.holds(_THOROUGH, _CLEAR_LEAD)])


def carried_twist(cloud: Cloud, neighbours: Sequence[Cloud], known: Twist, age_s: float) -> Twist | None:
    """From many points, starting at the twist of so long before or after. That decides between equal rivals."""
    matches = _matches(cloud, neighbours, _THOROUGH, known, age_s)
    near = [match for match in matches if can_follow(known, match.twist, abs(age_s) + abs(match.interval_s) / 2)]
    return _agreed([match for match in near if match.holds(_THOROUGH, 1 / _CLEAR_LEAD)])


def stood_still(first: Cloud, later: Cloud) -> bool:
    """Whether two scans were taken from one pose, however long apart."""
    twist = twist_at(Cloud(first.xyz, stamp=0.0), [Cloud(later.xyz, stamp=_STILL_TEST_S)])
    return twist is not None and twist.standing


def _matches(
    cloud: Cloud, neighbours: Sequence[Cloud], effort: _Effort, known: Twist | None = None, age_s: float = 0.0
) -> list[_Match]:
    """The best pose for each neighbour that is near enough in time, whether or not it is any good."""
    drawn = _DRAWN_PER_SOURCE_POINT * effort.source_points
    sources = [sampled(other, drawn) for other in neighbours if can_match(other.stamp - cloud.stamp)]
    sources = [source for source in sources if len(source) >= _FEWEST_POINTS]
    if not sources or len(target := sampled(cloud, effort.target_points)) < _FEWEST_POINTS:
        return []
    voxel_m = voxel_for(target)
    sources = [thinned(spread(source, voxel_m / 2), effort.source_points) for source in sources]
    planes = Planes(_deskewed(target, known), voxel_m)
    points = [(_deskewed(source, known), source.stamp - target.stamp) for source in sources]
    matches = [_searched(planes, xyz, interval_s, known, age_s) for xyz, interval_s in points]
    if effort is _THOROUGH and known is None:
        matches = [match.or_its_rival() for match in matches]
    if _agreed(matches) is None:
        # The search often finds one side only, and that side then tells where to look for the other.
        best = max(matches, key=lambda match: match.support)
        matches = [
            match if match is best else _searched(planes, match.xyz, match.interval_s, best.twist, match.interval_s)
            for match in matches
        ]
    if target.time_s is None:
        return matches
    # A spinning LiDAR's scans are all bent alike, so they match about right even before they are deskewed.
    nearly_right = known is not None or bool(sweep_of(target, 0.0)[0].s_per_rad)
    return _with_deskewing(target, sources, matches, 1 if nearly_right else _FEWEST_ROUNDS)


def _searched(planes: Planes, xyz: np.ndarray, interval_s: float, known: Twist | None, age_s: float) -> _Match:
    span_s = abs(interval_s)
    if known is None:
        pose = planes.search(xyz, _FASTEST_M_S * span_s, _FASTEST_RAD_S * span_s)
    else:
        pose = planes.search_near(xyz, known.travel(interval_s), _greatest_change_m_s(age_s) * span_s)
    return _Match(planes, xyz, pose, interval_s)


def _with_deskewing(target: Cloud, sources: Sequence[Cloud], raw: list[_Match], fewest_rounds: int) -> list[_Match]:
    """The motion bends the very scans that show it, and a Livox's surfaces are not even flat until that is undone."""
    matches = raw
    for rounds in range(1, _MOST_ROUNDS + 1):
        before = _mean(matches)
        if before.standing:
            return matches
        planes = Planes(_deskewed(target, before), raw[0].planes.voxel_m)
        points = [_deskewed(source, match.twist) for source, match in zip(sources, matches)]
        matches = [
            _Match(planes, xyz, planes.align(xyz, match.pose), match.interval_s) for xyz, match in zip(points, matches)
        ]
        if rounds >= fewest_rounds and _alike(before, _mean(matches)):
            return matches
    return []


def _agreed(matches: Sequence[_Match]) -> Twist | None:
    if not matches:
        return None
    interval_s = max(abs(match.interval_s) for match in matches)
    return _mean(matches) if can_follow(matches[0].twist, matches[-1].twist, interval_s) else None


def _greatest_change_m_s(interval_s: float) -> float:
    return _SPEED_NOISE_M_S + _HARDEST_M_S2 * abs(interval_s)


def _alike(one: Twist, other: Twist) -> bool:
    change = one.linear_m_s - other.linear_m_s, one.angular_rad_s - other.angular_rad_s
    return bool((np.linalg.norm(change, axis=1) < (_SETTLED_M_S, _SETTLED_RAD_S)).all())


def _mean(matches: Sequence[_Match]) -> Twist:
    twists = [match.twist for match in matches]
    return Twist(*np.mean([(twist.linear_m_s, twist.angular_rad_s) for twist in twists], axis=0))


def _deskewed(cloud: Cloud, twist: Twist | None) -> np.ndarray:
    xyz = np.ascontiguousarray(cloud.xyz.T, np.float32)
    return xyz if twist is None or cloud.time_s is None else twist.deskewed(xyz, cloud.time_s)
