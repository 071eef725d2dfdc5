"""A start that can be trusted, from many that cannot, or from none."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

import numpy as np

from lcc_validator.alignment.evidence import Atlas
from lcc_validator.alignment.features import Features
from lcc_validator.alignment.mountings import likely_mountings
from lcc_validator.alignment.search import estimate
from lcc_validator.alignment.survey import Foothold, Replay, foothold, in_view
from lcc_validator.compute.backend import Backend
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import disturbed, pose_error
from lcc_validator.verdict.findings.case import convincing

_PROMISING, _FOLLOWED = 5.0, 2
# A foothold this good is no accident, so the rarer mountings need not be tried.
_BEYOND_CHANCE = 12.0
# Where the camera may be, ahead of and above the LiDAR.
_POSITIONS_M = ((0.0, 0.0), (0.6, -0.35))
_SAME_START = np.array([1.5] * 3 + [0.1] * 3)
_SAME_SEARCH = np.array([5.0] * 3 + [0.3] * 3)


def find_mounting(replay: Replay, camera: Camera, backend: Backend | None = None) -> np.ndarray | None:
    """T_camera_lidar from the data alone; None unless one mounting stands out from all others.

    The camera may look along any heading, upright or rolled by quarter turns, and be tilted against the LiDAR. It
    should be within a metre of the cloud's origin.
    """
    features, holds = replay.all_around(camera), []
    for mountings in likely_mountings(features):
        starts = [disturbed(pose, (0, 0, 0, -ahead, 0, -up)) for pose in mountings for ahead, up in _POSITIONS_M]
        holds += footholds(features, starts)
        if any(hold.significance >= _BEYOND_CHANCE for hold in holds):
            break
    for hold in worth_following(holds):
        start = hold.T_camera_lidar
        found = estimate(replay.features(Calibration(camera, start)), start, backend=backend)
        if found is not None and convincing(found):
            return found.T_camera_lidar
    return None


def footholds(features: Sequence[Features], starts: Iterable[np.ndarray]) -> list[Foothold]:
    """The peak near each start, on features with edges all around. Of starts that are much the same, one is tried."""
    atlas, tried, holds = Atlas(features), [], []
    for start in starts:
        if _is_new(start, tried, _SAME_START):
            tried.append(start)
            holds.append(foothold(in_view(features, start, atlas), start))
    return holds


def worth_following(holds: Iterable[Foothold]) -> Iterator[Foothold]:
    """The best few that promise more than chance, and that one search would not both cover."""
    followed: list[np.ndarray] = []
    for hold in sorted(holds, key=lambda hold: -hold.significance):
        if hold.significance < _PROMISING or len(followed) == _FOLLOWED:
            return
        if _is_new(hold.T_camera_lidar, followed, _SAME_SEARCH):
            followed.append(hold.T_camera_lidar)
            yield hold


def _is_new(pose: np.ndarray, others: Iterable[np.ndarray], within: np.ndarray) -> bool:
    return all((np.abs(pose_error(pose, other)) > within).any() for other in others)
