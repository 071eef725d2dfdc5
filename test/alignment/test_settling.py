"""A search that ends out of its own range is repeated from there."""

from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.alignment import search as searching
from lcc_validator.alignment.search import search_once
from lcc_validator.geometry.pose import pose_error
from support.verdicts import (
    RIG,
    assert_reads,
    at,
    drive,
    drive_features,
    errors,
    features_of,
    judged,
    moving,
    off_by,
    statuses,
)

ROOM = replace(RIG, scene="room", seed=32)


@pytest.mark.slow
def test_a_peak_on_the_way_from_far_off_is_not_taken_for_the_truth():
    error = np.array([0, 0, 0, 0, 0, 2])
    given = off_by(error, ROOM.calibration)
    features = features_of(moving(*drive(ROOM)), given)

    once = search_once(features, at(features, given.T_camera_lidar), wide=True)

    short_m = np.linalg.norm(pose_error(once.best.pose, ROOM.calibration.T_camera_lidar)[3:])
    assert once.stands_out and short_m > 0.1, "this room no longer makes a false peak: pick another seed"
    assert_reads(errors(judged(features, given)), error)


def test_a_start_within_range_is_searched_once(monkeypatch):
    starts = []

    def recorded(features, start, **options):
        starts.append(start)
        return search_once(features, start, **options)

    monkeypatch.setattr(searching, "search_once", recorded)

    judged(drive_features(), off_by([0, 0, 9, 0, 0.3, 0]))

    assert len(starts) == 1


def test_searches_that_never_come_to_rest_judge_nothing(monkeypatch):
    found = search_once(drive_features(), at(drive_features()), wide=True)
    monkeypatch.setattr(searching, "search_once", lambda *_, **__: found)
    monkeypatch.setattr(searching, "pose_error", lambda *_: np.ones(6))

    result = judged(drive_features())

    assert found.stands_out and statuses(result) == ["unjudged"] * 6
    assert result.T_camera_lidar is None
