from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.alignment.features import extract
from lcc_validator.alignment.search import estimate
from lcc_validator.verdict import settling
from lcc_validator.verdict.judge import judge
from support.verdicts import RIG, TRUTH, assert_reads, drive, drive_features, errors, off_by, statuses

ROOM = replace(RIG, scene="room", seed=26)


@pytest.fixture
def starts(monkeypatch):
    """Where each search began."""
    begun = []

    def recorded(features, start, **options):
        begun.append(start)
        return estimate(features, start, **options)

    monkeypatch.setattr(settling, "estimate", recorded)
    return begun


def test_a_peak_on_the_way_from_far_off_is_not_taken_for_the_truth():
    """In this room one search stops 17 cm or more short, on a peak that stands out."""
    error = [0, 0, 0, 0, 0, 2]
    given = off_by(error, ROOM.calibration)
    features = [extract(frame, given, twist) for frame, twist in zip(*drive(ROOM))]

    assert_reads(errors(judge(features, given)), np.array(error))


def test_a_start_within_reach_is_searched_once(starts):
    judge(drive_features(), off_by([0, 0, 9, 0, 0.3, 0]))

    assert len(starts) == 1


def test_searches_that_never_come_to_rest_judge_nothing(monkeypatch):
    found = estimate(drive_features(), TRUTH)
    monkeypatch.setattr(settling, "estimate", lambda *_, **__: found)
    monkeypatch.setattr(settling, "pose_error", lambda *_: np.ones(6))

    result = judge(drive_features(), RIG.calibration)

    assert statuses(result) == ["unjudged"] * 6
    assert result.T_camera_lidar is None
