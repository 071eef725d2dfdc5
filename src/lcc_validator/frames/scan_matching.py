"""The LiDAR's motion from its own scans, which owes nothing to the camera or the calibration."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.motion import Twist, twist_of
from lcc_validator.frames.planes import Planes
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.sweep import LONGEST_SWEEP_S

# Which scans can be matched.
_INTERVAL_S = (1e-3, 0.35)  # Less is one scan twice; more is beyond what the search below covers in its time.
_FASTEST_M_S, _FASTEST_RAD_S = 35.0, 1.6  # A motorway, and a robot that turns on the spot.
_HARDEST_M_S2, _SPEED_NOISE_M_S = 6.0, 0.4  # By more than these allow, the speeds before and after cannot differ.

# The points that are used.
_TARGET_POINTS, _SOURCE_POINTS = 16_000, 1_500  # Planes need many points, and the pose few.
_NEAREST_M = 1.0  # Nearer returns are off the rig itself.
_VOXELS_PER_RANGE, _VOXEL_M = 7, (0.4, 1.5)  # Indoors the surfaces are smaller, and nearer.

# Deskewing by turns with matching.
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 6  # The first rounds change little and then much, so they cannot show it settled.
_SETTLED_M_S, _SETTLED_RAD_S = 0.15, 0.01  # About the noise of one match.

_STILL_TEST_S = 0.2  # Over so long, `Twist.standing` allows 2 cm and 0.15 degrees.


def can_match(interval_s: float) -> bool:
    """Whether scans that are this far apart in time can give a twist."""
    return _INTERVAL_S[0] < abs(interval_s) <= _INTERVAL_S[1]


def twist_at(cloud: Cloud, neighbours: Sequence[Cloud]) -> Twist | None:
    """The twist during a stamped scan, from the one before it, the one after it, or best both.

    None where they are too far apart in time, the scene does not pin the motion, or the two disagree.
    """
    sources = [_sample(other, 4 * _SOURCE_POINTS) for other in neighbours if can_match(other.stamp - cloud.stamp)]
    if not sources:
        return None
    target = _sample(cloud, _TARGET_POINTS)
    if min(map(len, [target, *sources])) < _SOURCE_POINTS / 3:
        return None
    usual_range_m = np.median(np.linalg.norm(target.xyz[::8], axis=1))
    voxel_m = float(np.clip(usual_range_m / _VOXELS_PER_RANGE, *_VOXEL_M))
    twists = _matched(target, [_spread(source, voxel_m / 2) for source in sources], voxel_m)
    allowed_m_s = _SPEED_NOISE_M_S + _HARDEST_M_S2 * max(abs(source.stamp - cloud.stamp) for source in sources)
    if not twists or np.linalg.norm(twists[0].linear_m_s - twists[-1].linear_m_s) > allowed_m_s:
        return None
    return _mean(twists)


def stood_still(first: Cloud, later: Cloud) -> bool:
    """Whether two scans were taken from one pose, however long apart."""
    twist = twist_at(Cloud(first.xyz, stamp=0.0), [Cloud(later.xyz, stamp=_STILL_TEST_S)])
    return twist is not None and twist.standing


def _matched(target: Cloud, sources: Sequence[Cloud], voxel_m: float) -> list[Twist]:
    """A twist from each source whose match with the target pins it."""
    intervals_s = [source.stamp - target.stamp for source in sources]
    planes, points = Planes(_deskewed(target, None), voxel_m), [_deskewed(source, None) for source in sources]
    poses = [planes.search(xyz, _FASTEST_M_S * abs(s), _FASTEST_RAD_S * abs(s)) for xyz, s in zip(points, intervals_s)]
    twists = list(map(twist_of, poses, intervals_s))
    # The motion bends the very scans that show it, and a Livox's surfaces are not even flat until that is undone.
    rounds, settled = 0, target.time_s is None
    while not settled and not (before := _mean(twists)).standing:
        if rounds == _MOST_ROUNDS:
            return []
        planes, points = Planes(_deskewed(target, before), voxel_m), list(map(_deskewed, sources, twists))
        poses = list(map(planes.align, points, poses))
        twists, rounds = list(map(twist_of, poses, intervals_s)), rounds + 1
        settled = rounds >= _FEWEST_ROUNDS and _alike(before, _mean(twists))
    return [twist for twist, xyz, pose in zip(twists, points, poses) if planes.pins(xyz, pose)]


def _alike(one: Twist, other: Twist) -> bool:
    change = one.linear_m_s - other.linear_m_s, one.angular_rad_s - other.angular_rad_s
    return bool((np.linalg.norm(change, axis=1) < (_SETTLED_M_S, _SETTLED_RAD_S)).all())


def _mean(twists: Sequence[Twist]) -> Twist:
    return Twist(*np.mean([(twist.linear_m_s, twist.angular_rad_s) for twist in twists], axis=0))


def _sample(cloud: Cloud, count: int) -> Cloud:
    """Some of the returns beyond the rig's own body, with times from the middle of the sweep if these are usable."""
    cloud = thinned(replace(cloud, intensity=None, ring=None), count).returns()
    cloud = cloud.select(np.flatnonzero(np.abs(cloud.xyz) @ np.ones(3, np.float32) > _NEAREST_M))
    time_s = cloud.time_s
    if time_s is None or not len(cloud) or not time_s.max() - time_s.min() < LONGEST_SWEEP_S:
        return replace(cloud, time_s=None)
    return replace(cloud, time_s=time_s - (time_s.max() + time_s.min()) / 2)


def _spread(cloud: Cloud, voxel_m: float) -> Cloud:
    """Points spread evenly in space, so that the ground next to the rig does not outvote everything else."""
    key = np.floor(cloud.xyz / voxel_m).clip(-2000, 2000).astype(np.int64) @ np.array([1, 1 << 12, 1 << 24])
    return thinned(cloud.select(np.sort(np.unique(key, return_index=True)[1])), _SOURCE_POINTS)


def _deskewed(cloud: Cloud, twist: Twist | None) -> np.ndarray:
    xyz = np.ascontiguousarray(cloud.xyz.T, float)
    return xyz if twist is None or cloud.time_s is None else twist.deskewed(xyz, cloud.time_s)
