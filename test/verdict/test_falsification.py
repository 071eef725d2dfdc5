from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Rectification
from lcc_validator.geometry.pose import AXES, from_vector, pose_error
from lcc_validator.settings import Settings
from lcc_validator.verdict.falsification import KNOWN_BAD, decide, declared_error, known_bad
from support.results import BLANK, result

DECLARED = {"yaw": 5.0, "x": 0.25}


@pytest.mark.parametrize(
    ("candidate", "wrong", "verdict", "words"),
    [
        ({}, DECLARED, "pass", "fails on yaw and x"),
        ({}, {**DECLARED, "unjudged": ["x"]}, "pass", "x could not be judged"),
        ({}, {"unjudged": ["yaw", "x"]}, "inconclusive", "yaw and x could not be judged"),
        ({}, {"roll": 3, "unjudged": ["yaw", "x"]}, "inconclusive", "could not be judged"),
        ({}, {"yaw": 0.4, "x": 0.08}, "inconclusive", "does not clearly fail"),
        ({}, {}, "fail", "passes on yaw and x"),
        ({}, {"yaw": 5}, "fail", "passes on x"),
        ({"x": -0.25}, {"yaw": 5}, "fail", "the candidate fails"),
        ({"z": 0.07}, DECLARED, "inconclusive", "warning; the known-bad fails"),
        ({"unjudged": AXES}, {"unjudged": AXES}, "inconclusive", "cannot be judged"),
    ],
)
def test_the_decision(candidate, wrong, verdict, words):
    decision = decide(result(**candidate), result(**wrong), DECLARED)
    assert decision.verdict == verdict and words in decision.reason


@pytest.mark.parametrize("rectified", [False, True])
def test_the_known_bad_is_off_by_just_what_was_declared(rectified):
    turn = from_vector([2, -3, 1, 0, 0, 0])[:3, :3]
    stored = replace(BLANK.calibration, rectification=Rectification(turn, BLANK.calibration.camera))
    pair = known_bad(stored, DECLARED, rectified=rectified), stored
    poses = (calibration.for_images(rectified=rectified).T_camera_lidar for calibration in pair)
    assert np.allclose(pose_error(*poses), [0, 0, 5, 0.25, 0, 0])


def test_a_declaration_is_read_as_typed():
    assert declared_error(KNOWN_BAD, Settings()) == declared_error("Yaw = +5 deg, x=25cm", Settings()) == DECLARED


@pytest.mark.parametrize("text", ["", "5", "yaw=0,5", "tilt=3", "yaw=1,yaw=2", "x=5deg", "x=25", "yaw=0.3", "yaw=nan"])
def test_a_declaration_that_cannot_serve_is_refused(text):
    with pytest.raises(InputError):
        declared_error(text, Settings())
