"""A start that can be trusted, from many that cannot, or from none."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, Iterator, Sequence

import numpy as np

from lcc_validator.alignment.estimate import BEYOND_CHANCE, Estimate
from lcc_validator.alignment.feature_set import FeatureReader, FeatureSet
from lcc_validator.alignment.model import MOTION, Hypotheses
from lcc_validator.alignment.model_selection import search_with_other_sensors
from lcc_validator.alignment.mountings import likely_mountings
from lcc_validator.alignment.refits import Suspects
from lcc_validator.alignment.search import CoarseMatch, coarse_matches, search
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import perturbed, pose_error
from lcc_validator.limits import SEARCH_RANGE
from lcc_validator.progress import stage

# The significance of coarse matches, in standard deviations.
_PROMISING = 5.0  # About what chance reaches.
_CLEAR_MARGIN = 3.0  # Matches of chance come in crowds of near equals, so one that leads by this much is not one.
_MOUNTINGS_FOLLOWED, _STARTS_FOLLOWED = 4, 2  # Each costs a whole check, and only mountings must be tested for rivals.

# Where the camera is tried, in metres ahead of and above the LiDAR: beside it, and behind a car's windscreen.
_POSITIONS_M = ((0.0, 0.0), (0.6, -0.35))

# Degrees and metres on each axis within which two extrinsics...
_SAME_START = np.repeat([1.5, 0.1], 3)  # ...lead a coarse match to one peak;
_SAME_SEARCH = np.repeat([SEARCH_RANGE.deg / 2, SEARCH_RANGE.m], 3)  # ...are both well covered by one search;
_SAME_VIEW = np.repeat([SEARCH_RANGE.deg, np.inf], 3)  # ...look at the same things.


def find_mounting(reader: FeatureReader, camera: Camera) -> np.ndarray | None:
    """T_camera_lidar from the data alone; None unless one mounting stands out from all others.

    The camera may look along any heading, upright or rolled by quarter turns, and be tilted against the LiDAR. It
    should be within a metre of the cloud's origin.
    """
    frames, matches, leader = reader.all_around(camera), [], None
    if frames.blank:
        return None
    for mountings in likely_mountings(frames):
        starts = [perturbed(pose, (0, 0, 0, -ahead, 0, -up)) for pose in mountings for ahead, up in _POSITIONS_M]
        matches += _coarse_matches(frames, starts)
        leader = _clear_leader(matches)
        if leader:
            break
    confirmed = []
    for match in [leader] if leader else _worth_following(matches, _MOUNTINGS_FOLLOWED):
        start = match.peak.pose
        found = search(reader.near(Calibration(camera, start)), match.peak)
        if found is not None and found.convinces([start] if leader else []):
            confirmed.append(found.peaks.pose)
    # A symmetric place confirms several.
    rivalled = any(beyond_one_search(pose, confirmed[:1]) for pose in confirmed)
    return confirmed[0] if confirmed and not rivalled else None


def search_from_others(
    reader: FeatureReader, given: Calibration, starts: Sequence[np.ndarray], suspects: Suspects
) -> Estimate | None:
    """A convincing estimate near one of many extrinsics. Each is sifted on a few frames, and the best are searched."""
    matches = _coarse_matches(reader.all_around(given.camera), starts) if starts else []
    for match in _worth_following(matches, _STARTS_FOLLOWED):
        frames = reader.near(Calibration(given.camera, match.peak.pose))
        found = search(frames, match.peak)
        if found is not None and found.convinces(starts):
            return found
        if match.significance >= BEYOND_CHANCE:
            return search_with_other_sensors(frames, found, replace(suspects, given=match.peak.without(MOTION)))
    return None


def _coarse_matches(frames: FeatureSet, starts: Iterable[np.ndarray]) -> list[CoarseMatch]:
    """The peak near each start, on frames with edges all around. Of starts that are much the same, one is tried."""
    stage("trying other mountings")
    tried: list[np.ndarray] = []
    for pose in starts:
        if _is_new(pose, tried, _SAME_START):
            tried.append(pose)
    return coarse_matches(frames, [Hypotheses.at(frames.camera, pose) for pose in tried])


def _worth_following(matches: Iterable[CoarseMatch], most: int) -> Iterator[CoarseMatch]:
    """The best few that promise more than chance, and that one search would not both cover."""
    followed: list[np.ndarray] = []
    for match in sorted(matches, key=lambda match: -match.significance):
        if match.significance < _PROMISING or len(followed) == most:
            return
        if beyond_one_search(match.peak.pose, followed):
            followed.append(match.peak.pose)
            yield match


def beyond_one_search(pose: np.ndarray, searched: Iterable[np.ndarray]) -> bool:
    """Whether searches from some extrinsics may have missed a peak near another."""
    return _is_new(pose, searched, _SAME_SEARCH)


def _clear_leader(matches: Sequence[CoarseMatch]) -> CoarseMatch | None:
    """The best match, if it is well ahead of all that look elsewhere."""
    best = max(matches, key=lambda match: match.significance)
    others = [match.significance for match in matches if _is_new(match.peak.pose, [best.peak.pose], _SAME_VIEW)]
    return best if best.significance >= max([_PROMISING, *others]) + _CLEAR_MARGIN else None


def _is_new(pose: np.ndarray, others: Iterable[np.ndarray], within: np.ndarray) -> bool:
    return all((np.abs(pose_error(pose, other)) > within).any() for other in others)
