"""A start that can be trusted, from many that cannot, or from none."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

import numpy as np

from lcc_validator.alignment.atlas import Atlas
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.mountings import likely_mountings
from lcc_validator.alignment.survey import Foothold, Replay, foothold, in_view
from lcc_validator.compute.backend import Backend
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import disturbed, pose_error
from lcc_validator.verdict.findings.case import convincing
from lcc_validator.verdict.findings.quality import shows_nothing
from lcc_validator.verdict.settling import settled_estimate

_PROMISING, _CLEAR_LEAD, _MOUNTINGS_FOLLOWED = 5.0, 3.0, 4
# Where the camera may be, ahead of and above the LiDAR.
_POSITIONS_M = ((0.0, 0.0), (0.6, -0.35))
_SAME_START = np.array([1.5] * 3 + [0.1] * 3)
_SAME_SEARCH = np.array([5.0] * 3 + [0.3] * 3)
_SAME_VIEW = np.array([10.0] * 3 + [np.inf] * 3)


def find_mounting(replay: Replay, camera: Camera, backend: Backend | None = None) -> np.ndarray | None:
    """T_camera_lidar from the data alone; None unless one mounting stands out from all others.

    The camera may look along any heading, upright or rolled by quarter turns, and be tilted against the LiDAR. It
    should be within a metre of the cloud's origin.
    """
    features, holds, leader = replay.all_around(camera), [], None
    if shows_nothing(features):
        return None
    for mountings in likely_mountings(features):
        starts = [disturbed(pose, (0, 0, 0, -ahead, 0, -up)) for pose in mountings for ahead, up in _POSITIONS_M]
        holds += footholds(features, starts)
        leader = _clear_leader(holds)
        if leader:
            break
    confirmed = []
    for hold in [leader] if leader else worth_following(holds, _MOUNTINGS_FOLLOWED):
        start = hold.T_camera_lidar
        found = settled_estimate(replay.features(Calibration(camera, start)), start, backend)
        if found is not None and convincing(found, [start] if leader else []):
            confirmed.append(found.T_camera_lidar)
    # A symmetric place confirms several.
    rivalled = any(beyond_one_search(pose, confirmed[:1]) for pose in confirmed)
    return confirmed[0] if confirmed and not rivalled else None


def footholds(features: Sequence[Features], starts: Iterable[np.ndarray]) -> list[Foothold]:
    """The peak near each start, on features with edges all around. Of starts that are much the same, one is tried."""
    tried: list[np.ndarray] = []
    atlas, holds = Atlas(features), []
    for start in starts:
        if _is_new(start, tried, _SAME_START):
            tried.append(start)
            holds.append(foothold(in_view(features, start, atlas), start))
    return holds


def worth_following(holds: Iterable[Foothold], most: int = 2) -> Iterator[Foothold]:
    """The best few that promise more than chance, and that one search would not both cover."""
    followed: list[np.ndarray] = []
    for hold in sorted(holds, key=lambda hold: -hold.significance):
        if hold.significance < _PROMISING or len(followed) == most:
            return
        if beyond_one_search(hold.T_camera_lidar, followed):
            followed.append(hold.T_camera_lidar)
            yield hold


def beyond_one_search(pose: np.ndarray, searched: Iterable[np.ndarray]) -> bool:
    """Whether searches from some extrinsics may have missed a peak near another."""
    return _is_new(pose, searched, _SAME_SEARCH)


def _clear_leader(holds: Sequence[Foothold]) -> Foothold | None:
    """The best foothold, if it is well ahead of all that look elsewhere. Those of chance come in crowds."""
    best = max(holds, key=lambda hold: hold.significance)
    others = [hold.significance for hold in holds if _is_new(hold.T_camera_lidar, [best.T_camera_lidar], _SAME_VIEW)]
    return best if best.significance >= max([_PROMISING, *others]) + _CLEAR_LEAD else None


def _is_new(pose: np.ndarray, others: Iterable[np.ndarray], within: np.ndarray) -> bool:
    return all((np.abs(pose_error(pose, other)) > within).any() for other in others)
