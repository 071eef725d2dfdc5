import json
from dataclasses import replace

import numpy as np
import pytest

from lcc_validator import Cloud, Settings, check_frames, score_curves
from lcc_validator.frames.motion import STANDING
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.judge import judge
from support.verdicts import RIG, assert_reads, drive, drive_features, errors, features_of, judged, off_by, statuses


@pytest.fixture(scope="module")
def at_truth():
    return judged(drive_features())


def test_the_truth_passes_within_its_uncertainty(at_truth):
    assert at_truth.verdict == "pass"
    assert (np.abs(errors(at_truth)) < 3 * np.sqrt(np.diag(at_truth.covariance))).all()
    assert np.linalg.eigvalsh(at_truth.covariance).min() > 0


def test_the_same_input_gives_the_same_json(at_truth):
    again = judged(drive_features())

    assert json.dumps(again.to_json(), allow_nan=False) == json.dumps(at_truth.to_json())


@pytest.mark.parametrize("axis", range(6))
def test_an_error_fails_on_its_own_axis_alone(at_truth, axis):
    error = np.eye(6)[axis] * [1, -1, 1, -0.2, 0.2, -0.2]

    result = judge(at_truth.estimate, off_by(error), Settings())

    assert statuses(result) == ["fail" if index == axis else "pass" for index in range(6)]
    assert_reads(errors(result), error)


def test_the_shift_is_in_pixels_of_the_image(at_truth):
    shift_px = judge(at_truth.estimate, off_by([0, 0, 2, 0, 0, 0]), Settings()).axes["yaw"].shift_px

    assert 0.9 < shift_px / (RIG.calibration.camera.fx * np.radians(2)) < 1.3


def test_tolerances_can_be_set(at_truth):
    lenient = Settings(rotation_tolerance=1.5)

    assert judge(at_truth.estimate, off_by([0, 0, 1, 0, 0, 0]), lenient).axes["yaw"].status == "pass"


def test_the_score_peaks_at_the_estimate_along_every_axis(at_truth):
    for offsets, scores in score_curves(at_truth.estimate, steps=11).values():
        assert offsets[scores.argmax()] == 0


@pytest.mark.parametrize("error", [[0, 0, 25, 0, 0, 0], [0, 0, 180, 0, 0, 0], [0, 0, 0, 0, 2, 0]])
@pytest.mark.slow
def test_an_error_beyond_the_search_never_passes(error):
    frames, twists = drive()

    assert check_frames(frames, off_by(error), twists=twists).verdict in ("fail", "inconclusive")


def unrelated_cases():
    frames = drive()[0]
    wall = Rig("wall", motion="standing", size=RIG.size)
    return {
        "blank wall": list(wall.frames(2)),
        "black image": [replace(frame, image=np.zeros_like(frame.image)) for frame in frames],
        "mismatched": [replace(frame, image=other.image) for frame, other in zip(frames, frames[2:] + frames[:2])],
        "empty clouds": [replace(frame, cloud=Cloud(np.zeros((0, 3), np.float32))) for frame in frames],
        "no returns": [replace(frames[0], cloud=Cloud(np.full((500, 3), np.nan, np.float32)))],
        "no frames": [],
    }


@pytest.mark.slow
def test_data_that_show_nothing_are_inconclusive():
    for name, frames in unrelated_cases().items():
        result = check_frames(frames, RIG.calibration)

        assert statuses(result) == ["unjudged"] * 6, name
        assert result.T_camera_lidar is None and result.axes["x"].advice
        json.dumps(result.to_json(), allow_nan=False)


def test_repeating_a_view_adds_no_certainty():
    rig = replace(RIG, motion="standing")
    frame = replace(rig.frame(), twist=STANDING)

    once, often = (judged(features_of([frame] * count)) for count in (1, 10))

    assert often.evidence["views"] == 1
    np.testing.assert_allclose(np.diag(often.covariance) ** 0.5, np.diag(once.covariance) ** 0.5, rtol=0.25)


@pytest.mark.parametrize("known", ["twist", "times", "nothing"])
def test_a_moving_rig_does_not_fail_with_less_known_of_its_sweep(known):
    frames, twists = drive()
    if known != "times":
        frames = [replace(frame, cloud=replace(frame.cloud, time_s=None)) for frame in frames]

    result = check_frames(frames, RIG.calibration, twists=twists if known == "twist" else ())

    assert set(statuses(result)) <= {"pass", "unjudged"}
    assert statuses(result)[:3] == ["pass"] * 3


def test_an_exposure_off_the_middle_of_the_sweep_is_compensated():
    late = replace(RIG, time_offset_s=0.04)
    frames, twists = drive(late)
    stamped = [replace(frame, stamp=frame.stamp + 0.04) for frame in frames]

    assert check_frames(stamped, late.calibration, twists=twists).verdict == "pass"


@pytest.mark.slow
def test_a_wrong_focal_length_is_not_blamed_on_the_pose():
    frames, twists = drive()
    camera = RIG.calibration.camera
    wrong = replace(RIG.calibration, camera=replace(camera, fx=camera.fx / 1.03, fy=camera.fy / 1.03))

    result = check_frames(frames, wrong, twists=twists)

    assert (result.verdict, [finding.code for finding in result.findings]) == ("warn", ["lens_mismatch"])
    assert result.findings[0].details["focal_change"] == pytest.approx(0.03, abs=0.004)
    assert_reads(errors(result), np.zeros(6), m=0.04)
