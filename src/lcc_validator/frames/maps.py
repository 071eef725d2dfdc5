"""A map in place of a scan: the scans around one, laid onto it by the rig's motion.

Sixteen beams leave gaps of two degrees, and one scan of a Livox is a loose net. But as the rig moves on, the beams fall
on new places of the same things.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Sequence

import cv2
import numpy as np

from lcc_validator.frames.accumulation import merged, thinned
from lcc_validator.frames.directions import cells_all_around, nearness_picture
from lcc_validator.frames.motion import Twist, twist_of
from lcc_validator.frames.planes import Planes, sampled, spread, voxel_for
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import inverted, lengths, transformed

# Laying scans onto one another.
_PLANE_POINTS, _POSE_POINTS = 8_000, 1_500  # Of each scan. Twice as many read real drives no better.
_MAP_PLANE_POINTS = 50_000  # As many of a whole map.
_FROM_MOTION_M = (0.3, 0.2, 0.15, 0.1, 0.06)  # How far from its plane a point counts: first by what the motion misses,
_FROM_NEAR_M = (0.1, 0.06, 0.04)  # and in the end by the range noise.
_ROUNDS = 3  # The planes are found anew so many times as the map grows. One sparse scan has few.
_MIN_SHARE_MATCHED = 0.3  # See `Planes.share_matched`. Traffic and foliage may leave two points in three unmatched.

# Other traffic.
_OWN_BODY_M = 1.0  # Nearer returns are off the rig itself, and travel with it.
_CELL_RAD = math.radians(0.5)
_BEAMS_AROUND = np.ones((9, 3), np.uint8)  # In cells: the rings above and below, even of 16 beams.
_CLEARANCE_M, _CLEARANCE_SHARE = 0.2, 0.03  # A point stands clear of what those beams hit by more than a pose errs.


@dataclass
class _Placed:
    """A scan with its pose in the map, and the few of its points (3, N) that find that pose."""

    cloud: Cloud
    twist: Twist
    pose: np.ndarray
    for_planes: np.ndarray
    for_pose: np.ndarray


def local_map(cloud: Cloud, twist: Twist, sides: Sequence[Sequence[Cloud]], *, sweeps: bool) -> Cloud | None:
    """A scan together with those on each side of it, nearest first; None if none of them fits.

    Successive `sweeps` of a spinning LiDAR are bent alike by the motion, so they are merged as they are, and the map is
    bent as the scan itself is. Other patterns are deskewed to the middle of the scan.
    """
    voxel_m = voxel_for(sampled(cloud, _PLANE_POINTS))

    def placed(scan: Cloud, twist: Twist, pose: np.ndarray) -> _Placed:
        few = _points(sampled(scan, _PLANE_POINTS), twist, sweeps)
        return _Placed(scan, twist, pose, few, thinned(spread(Cloud(few.T), voxel_m / 2), _POSE_POINTS).xyz.T)

    middle = placed(cloud, twist, np.eye(4))
    scans, ends, waiting = [middle], [middle] * len(sides), [list(side) for side in sides]
    per_round = math.ceil(max(map(len, sides)) / _ROUNDS)
    while any(waiting):
        planes = _planes(scans, voxel_m)
        for way, side in enumerate(waiting):
            batch, waiting[way] = side[:per_round], side[per_round:]
            for scan in batch:
                last, interval_s = ends[way], scan.stamp - ends[way].cloud.stamp
                new = placed(scan, last.twist, last.pose @ last.twist.travel(interval_s))
                new.pose = planes.align(new.for_pose, new.pose, _FROM_MOTION_M)
                if planes.share_matched(new.for_pose, new.pose) < _MIN_SHARE_MATCHED:
                    waiting[way] = []
                    break
                new.twist = twist_of(inverted(last.pose) @ new.pose, interval_s)
                scans.append(new)
                ends[way] = new
    if len(scans) == 1:
        return None

    planes = _planes(scans, voxel_m)
    for each in scans:
        each.pose = planes.align(each.for_pose, each.pose, _FROM_NEAR_M)
    own, *others = (_moved(each, inverted(middle.pose) @ each.pose, sweeps) for each in scans)
    added = merged(others)
    return merged([own, added.select(np.flatnonzero(~_seen_through(added, own)))])


def twist_to(scan: Cloud, middle: Cloud, local_map: Cloud, near: Twist) -> Twist | None:
    """The twist that leads from the middle scan of a map of sweeps to another, more exactly than two scans show it."""
    surfaces, interval_s = sampled(local_map, _MAP_PLANE_POINTS), scan.stamp - middle.stamp
    planes = Planes(surfaces.xyz.T, voxel_for(surfaces))
    points = spread(sampled(scan, _PLANE_POINTS), planes.voxel_m / 2).xyz.T
    pose = planes.align(points, near.travel(interval_s))
    return twist_of(pose, interval_s) if planes.share_matched(points, pose) >= _MIN_SHARE_MATCHED else None


def _planes(scans: Sequence[_Placed], voxel_m: float) -> Planes:
    return Planes(np.hstack([transformed(each.pose, each.for_planes) for each in scans]), voxel_m)


def _points(cloud: Cloud, twist: Twist, sweeps: bool) -> np.ndarray:
    xyz = np.ascontiguousarray(cloud.xyz.T)
    if sweeps or cloud.time_s is None:
        return xyz
    return twist.deskewed(xyz, cloud.time_s - np.float32(cloud.middle_stamp - cloud.stamp))


def _moved(scan: _Placed, pose: np.ndarray, sweeps: bool) -> Cloud:
    cloud = scan.cloud.returns(beyond_m=_OWN_BODY_M)
    xyz = transformed(pose, _points(cloud, scan.twist, sweeps))
    return Cloud(xyz.T, cloud.intensity, stamp=cloud.stamp)


def _seen_through(points: Cloud, scan: Cloud) -> np.ndarray:
    """For each point, whether all the scan's beams around it went further. What was there has moved on."""
    nearness = nearness_picture(
        (round(math.pi / _CELL_RAD) + 1, round(2 * math.pi / _CELL_RAD) + 1), *_directions(scan)
    )
    row, column, range_m = _directions(points)
    around = cv2.dilate(nearness, _BEAMS_AROUND)[row, column]
    return (around > 0) & ((range_m * (1 + _CLEARANCE_SHARE) + _CLEARANCE_M) * around < 1)


def _directions(cloud: Cloud) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (*cells_all_around(cloud.xyz.T, _CELL_RAD, _CELL_RAD), lengths(cloud.xyz.T))
