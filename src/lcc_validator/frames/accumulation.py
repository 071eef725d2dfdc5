"""Merging recent scans, for LiDARs whose single scan is sparse."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, Sequence

import numpy as np

from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import transformed


def accumulate(newest_first: Iterable[Cloud], max_points: int, twist: Twist | None = None) -> Cloud:
    """Merge scans until the point budget is spent. The newest is always whole; older ones are read only if needed.

    With a twist they are carried along to the newest, as if all had been measured during that one sweep.
    """
    scans: list[Cloud] = []
    room = max_points
    for scan in newest_first:
        scans.append(_carried(thinned(scan, room), scans[0].stamp, twist) if scans else scan)
        room -= len(scans[-1])
        if room <= 0:
            break
    return merged(scans)


def _carried(scan: Cloud, stamp: float, twist: Twist | None) -> Cloud:
    if twist is None or twist.standing:
        return scan
    scan = scan.returns()  # A missing return would no longer be zero.
    return replace(scan, xyz=transformed(twist.travel(scan.stamp - stamp), scan.xyz.T).T, stamp=stamp)


def merged(scans: Sequence[Cloud]) -> Cloud:
    """One cloud with the first scan's stamp, and the fields that every scan has."""
    first = scans[0]
    if len(scans) == 1:
        return first

    def joined(parts: list[np.ndarray | None]) -> np.ndarray | None:
        present = [part for part in parts if part is not None]
        return np.concatenate(present) if len(present) == len(parts) else None

    times = [None if scan.time_s is None else scan.time_s + np.float32(scan.stamp - first.stamp) for scan in scans]
    return Cloud(
        xyz=np.concatenate([scan.xyz.T for scan in scans], 1).T,
        intensity=joined([scan.intensity for scan in scans]),
        ring=joined([scan.ring for scan in scans]),
        time_s=joined(times),
        stamp=first.stamp,
        frame_id=first.frame_id,
    )


def thinned(cloud: Cloud, max_points: int) -> Cloud:
    """At most this many points, spread over the whole scan."""
    if len(cloud) <= max_points:
        return cloud
    # A fixed stride would keep only some lasers of an interleaved scan, so each pick is offset within its stride.
    bounds = np.arange(max_points + 1) * len(cloud) // max_points
    offsets = np.random.default_rng(0).random(max_points) * np.diff(bounds)
    return cloud.select(bounds[:-1] + offsets.astype(np.intp))
