"""The LiDAR's motion from its own scans, which owes nothing to the camera or the calibration."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.motion import Twist, twist_of
from lcc_validator.frames.planes import Planes
from lcc_validator.frames.records import Cloud

MAX_INTERVAL_S = 0.35
_FASTEST_M_S, _FASTEST_RAD_S = 35.0, 1.6
_HARDEST_M_S2, _SPEED_NOISE_M_S = 6.0, 0.4
_TARGET_POINTS, _SOURCE_POINTS = 16_000, 1_500
_NEAREST_M = 1.0
_LONGEST_SWEEP_S = 0.3
# Rounds of undoing the motion, and the change in m/s and rad/s below which it has settled.
_FEWEST_ROUNDS, _MOST_ROUNDS, _SETTLED = 3, 6, (0.15, 0.01)


def twist_at(cloud: Cloud, neighbours: Sequence[Cloud]) -> Twist | None:
    """The twist during a stamped scan, from the one before it, the one after it, or best both.

    None where they are too far apart in time, the scene does not pin the motion, or the two disagree.
    """
    others = [other for other in neighbours if 1e-3 < abs(other.stamp - cloud.stamp) <= MAX_INTERVAL_S]
    target, sources = _sample(cloud, _TARGET_POINTS), [_sample(other, 4 * _SOURCE_POINTS) for other in others]
    if not others or min(map(len, [target, *sources])) < _SOURCE_POINTS / 3:
        return None
    # Indoors the surfaces are smaller, and nearer.
    voxel_m = float(np.clip(np.median(np.linalg.norm(target.xyz[::8], axis=1)) / 7, 0.4, 1.5))
    sources = [_spread(source, voxel_m / 2) for source in sources]
    intervals_s = [source.stamp - cloud.stamp for source in sources]
    planes, points = Planes(_deskewed(target, None), voxel_m), [_deskewed(source, None) for source in sources]
    poses = [planes.search(xyz, _FASTEST_M_S * abs(s), _FASTEST_RAD_S * abs(s)) for xyz, s in zip(points, intervals_s)]
    # The motion bends the very scans that show it, and a Livox's surfaces are not even flat until that is undone.
    for number in range(1, 1 + _MOST_ROUNDS * (target.time_s is not None)):
        twists = list(map(twist_of, poses, intervals_s))
        if _mean(twists).standing:
            break
        planes, points = Planes(_deskewed(target, _mean(twists)), voxel_m), list(map(_deskewed, sources, twists))
        poses = [planes.align(xyz, pose) for xyz, pose in zip(points, poses)]
        if number >= _FEWEST_ROUNDS and _settled(_mean(twists), _mean(list(map(twist_of, poses, intervals_s)))):
            break
        if number == _MOST_ROUNDS:
            return None
    twists = [twist_of(pose, s) for xyz, pose, s in zip(points, poses, intervals_s) if planes.pins(xyz, pose)]
    allowed_m_s = _SPEED_NOISE_M_S + _HARDEST_M_S2 * max(map(abs, intervals_s))
    if not twists or np.linalg.norm(twists[0].linear_m_s - twists[-1].linear_m_s) > allowed_m_s:
        return None
    return _mean(twists)


def stood_still(first: Cloud, later: Cloud) -> bool:
    """Whether two scans were taken within about 2 cm and 0.15 degrees of each other, however long apart."""
    twist = twist_at(Cloud(first.xyz, stamp=0.0), [Cloud(later.xyz, stamp=0.2)])
    return twist is not None and twist.standing


def _settled(before: Twist, after: Twist) -> bool:
    change = after.linear_m_s - before.linear_m_s, after.angular_rad_s - before.angular_rad_s
    return bool((np.linalg.norm(change, axis=1) < _SETTLED).all())


def _mean(twists: Sequence[Twist]) -> Twist:
    return Twist(*np.mean([(twist.linear_m_s, twist.angular_rad_s) for twist in twists], axis=0))


def _sample(cloud: Cloud, count: int) -> Cloud:
    """Some of the returns beyond the rig's own body, with times from the middle of the sweep if these are usable."""
    cloud = thinned(replace(cloud, intensity=None, ring=None), count).returns()
    cloud = cloud.select(np.flatnonzero(np.abs(cloud.xyz) @ np.ones(3, np.float32) > _NEAREST_M))
    time_s = cloud.time_s
    if time_s is None or not len(cloud) or not time_s.max() - time_s.min() < _LONGEST_SWEEP_S:
        return replace(cloud, time_s=None)
    return replace(cloud, time_s=time_s - (time_s.max() + time_s.min()) / 2)


def _spread(cloud: Cloud, voxel_m: float) -> Cloud:
    """Points spread evenly in space, so that the ground next to the rig does not outvote everything else."""
    key = np.floor(cloud.xyz / voxel_m).clip(-2000, 2000).astype(np.int64) @ np.array([1, 1 << 12, 1 << 24])
    return thinned(cloud.select(np.sort(np.unique(key, return_index=True)[1])), _SOURCE_POINTS)


def _deskewed(cloud: Cloud, twist: Twist | None) -> np.ndarray:
    xyz = np.ascontiguousarray(cloud.xyz.T, float)
    return xyz if twist is None or cloud.time_s is None else xyz + twist.of_points(xyz) * cloud.time_s
