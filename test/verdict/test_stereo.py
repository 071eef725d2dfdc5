from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import disturbed
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.stereo import StereoReading, gather, read_forward_error

RIG = Rig("room", motion="turns", size=(640, 360), baseline_m=0.3)
TRUTH = RIG.calibration.T_camera_lidar


@pytest.fixture(scope="module")
def frames():
    return list(RIG.frames(5, period_s=0.9))


def evidence_of(frames, rig=RIG, *, extrinsic=None, right_camera=None, odometry=True):
    calibration = rig.calibration if extrinsic is None else Calibration(rig.calibration.camera, extrinsic)
    stereo, poses = (right_camera or rig.right_camera, rig.T_right_left), rig.trajectory(5)
    return [gather(frame, calibration, stereo, poses.twist_at(frame.stamp) if odometry else None) for frame in frames]


def forward(extrinsic, error_m):
    return disturbed(extrinsic, [0, 0, 0, error_m, 0, 0])


@pytest.mark.parametrize("error_m", [0, -0.1, 0.25])
def test_a_forward_error_is_read_from_an_unrectified_pair(frames, error_m):
    candidate = forward(TRUTH, error_m)
    reading = read_forward_error(evidence_of(frames, extrinsic=candidate), candidate)
    assert not reading.doubt
    assert reading.error_m == pytest.approx(error_m, abs=0.025)
    assert abs(reading.error_m - error_m) < 3 * reading.std_m < 0.075


def test_the_other_axes_come_from_the_estimate_but_the_reading_does_not(frames):
    candidate = disturbed(TRUTH, [2, -4, 5, 0.25, 0.1, -0.1])
    reading = read_forward_error(evidence_of(frames, extrinsic=candidate), candidate, forward(TRUTH, 0.2))
    assert reading.error_m == pytest.approx(0.25, abs=0.025)
    assert reading.contradicts(0.05, 0.05) and not reading.contradicts(0.22, 0.05)


def test_the_rigs_own_offset_is_not_taken_for_an_error(frames):
    shifted = replace(RIG.right_camera, cx=RIG.right_camera.cx - 0.8)
    reading = read_forward_error(evidence_of(frames, right_camera=shifted), TRUTH)
    assert reading.disparity_offset_px == pytest.approx(-0.8, abs=0.1)
    assert abs(reading.error_m) < 0.025


def test_bare_shuffled_points_without_odometry_still_serve(frames):
    rng = np.random.default_rng(0)
    bare = [replace(frame, cloud=Cloud(rng.permutation(frame.cloud.xyz))) for frame in frames]
    reading = read_forward_error(evidence_of(bare, odometry=False), TRUTH)
    assert not reading.doubt and abs(reading.error_m) < 0.05


def test_a_fisheye_pair():
    rig = replace(RIG, lens="fisheye190", size=(960, 400), baseline_m=0.4)
    reading = read_forward_error(evidence_of(rig.frames(3, period_s=1.5), rig), forward(TRUTH, 0.2))
    assert not reading.doubt and reading.error_m == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("fault", ["none given", "black", "empty", "same image", "mismatched"])
def test_useless_data_is_doubted_and_contradicts_nothing(frames, fault):
    spoil = {
        "none given": lambda frame, other: None,
        "black": lambda frame, other: replace(frame, right_image=frame.image * 0),
        "empty": lambda frame, other: replace(frame, cloud=Cloud(np.full((3, 3), np.nan, np.float32))),
        "same image": lambda frame, other: replace(frame, right_image=frame.image),
        "mismatched": lambda frame, other: replace(frame, cloud=other.cloud, stamp=other.stamp),
    }[fault]
    spoilt = filter(None, map(spoil, frames, frames[2:] + frames[:2]))
    reading = read_forward_error(evidence_of(spoilt), TRUTH)
    assert reading.doubt and not reading.contradicts(5.0, 0.05)


def test_a_reading_that_ignores_the_control_is_doubted():
    assert "known move" in StereoReading(500, 0.0, 0.01, 0.0, control=0.3).doubt


def test_a_right_image_of_another_size_is_refused(frames):
    with pytest.raises(InputError, match="right camera: the image is 320x180"):
        evidence_of([replace(frames[0], right_image=frames[0].image[::2, ::2])])


def test_on_a_real_drive_the_reference_stands_and_a_moved_one_does_not(shared_data):
    with open_recording(shared_data / "kitti_drive") as recording:
        calibration, stereo = recording.calibration(), recording.stereo()
        pairs = [pair for pair in recording.pairs if pair.right_image]
        evidence = [gather(frame, calibration, stereo) for frame in recording.frames(pairs, stereo=True)]
    reference, moved = (read_forward_error(evidence, forward(calibration.T_camera_lidar, m)) for m in (0, 0.25))
    assert not reference.doubt and not reference.contradicts(0, 0.05)
    assert moved.contradicts(0, 0.05)
    assert moved.error_m - reference.error_m == pytest.approx(0.25, abs=0.05)
