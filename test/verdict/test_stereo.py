from dataclasses import replace

import numpy as np
import pytest

from lcc_validator import check_frames
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import perturbed
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict import stereo as stereo_reading
from lcc_validator.verdict.stereo import StereoReading, read_forward_error
from support.verdicts import at, features_of, statuses

RIG = Rig("room", motion="turns", size=(640, 360), baseline_m=0.3)
TRUTH = RIG.calibration.T_camera_lidar


@pytest.fixture(scope="module")
def frames():
    return list(RIG.frames(5, period_s=0.9))


def in_stereo(frames, rig=RIG, *, right_camera=None, odometry=True):
    stereo, poses = (right_camera or rig.right_camera, rig.T_right_left), rig.trajectory(5)
    return [replace(frame, stereo=stereo, twist=poses.twist_at(frame.stamp) if odometry else None) for frame in frames]


def read(frames, candidate, rig=RIG, *, estimate=None):
    features = features_of(frames, Calibration(rig.calibration.camera, candidate))
    return read_forward_error(features, at(features, candidate if estimate is None else estimate), candidate)


def forward(extrinsic, error_m):
    return perturbed(extrinsic, [0, 0, 0, error_m, 0, 0])


@pytest.mark.parametrize("error_m", [0, -0.1, 0.25])
def test_a_forward_error_is_read_from_an_unrectified_pair(frames, error_m):
    candidate = forward(TRUTH, error_m)
    reading = read(in_stereo(frames), candidate)
    assert not reading.doubt
    assert reading.error_m == pytest.approx(error_m, abs=0.025)
    assert abs(reading.error_m - error_m) < 3 * reading.std_m < 0.075


def test_the_other_axes_come_from_the_estimate_but_the_reading_does_not(frames):
    candidate = perturbed(TRUTH, [2, -4, 5, 0.25, 0.1, -0.1])
    reading = read(in_stereo(frames), candidate, estimate=forward(TRUTH, 0.2))
    assert reading.error_m == pytest.approx(0.25, abs=0.025)
    assert reading.contradicts(0.05, 0.05) and not reading.contradicts(0.22, 0.05)


def test_the_rigs_own_offset_is_not_taken_for_an_error(frames):
    shifted = replace(RIG.right_camera, cx=RIG.right_camera.cx - 0.8)
    reading = read(in_stereo(frames, right_camera=shifted), TRUTH)
    assert reading.disparity_offset_px == pytest.approx(-0.8, abs=0.1)
    assert abs(reading.error_m) < 0.025


def test_bare_shuffled_points_without_odometry_still_serve(frames):
    rng = np.random.default_rng(0)
    bare = [replace(frame, cloud=Cloud(rng.permutation(frame.cloud.xyz))) for frame in frames]
    reading = read(in_stereo(bare, odometry=False), TRUTH)
    assert not reading.doubt and abs(reading.error_m) < 0.05


def test_a_fisheye_pair():
    rig = replace(RIG, lens="fisheye190", size=(960, 400), baseline_m=0.4)
    reading = read(in_stereo(rig.frames(3, period_s=1.5), rig), forward(TRUTH, 0.2), rig)
    assert not reading.doubt and reading.error_m == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("fault", ["none given", "black", "empty", "same image", "mismatched"])
def test_useless_data_is_doubted_and_contradicts_nothing(frames, fault):
    spoil = {
        "none given": lambda frame, other: replace(frame, right_image=None),
        "black": lambda frame, other: replace(frame, right_image=frame.image * 0),
        "empty": lambda frame, other: replace(frame, cloud=Cloud(np.full((3, 3), np.nan, np.float32))),
        "same image": lambda frame, other: replace(frame, right_image=frame.image),
        "mismatched": lambda frame, other: replace(frame, cloud=other.cloud, stamp=other.stamp),
    }[fault]
    spoilt = map(spoil, frames, frames[2:] + frames[:2])
    reading = read(in_stereo(spoilt), TRUTH)
    assert reading.doubt and not reading.contradicts(5.0, 0.05)


def test_a_reading_that_ignores_the_control_is_doubted():
    assert "known move" in StereoReading(500, 0.0, 0.01, 0.0, control=0.3).doubt


@pytest.mark.parametrize(
    ("error_m", "control", "status"), [(0.07, 1.0, "pass"), (0.2, 1.0, "unjudged"), (0.2, 0.1, "pass")]
)
def test_it_unjudges_x_only_where_it_holds_and_disagrees(frames, monkeypatch, error_m, control, status):
    reading = StereoReading(500, error_m, 0.01, 0.0, control)
    monkeypatch.setattr(stereo_reading, "read_forward_error", lambda *_: reading)

    result = check_frames(in_stereo(frames), RIG.calibration)

    assert statuses(result) == ["pass"] * 3 + [status] + ["pass"] * 2
    assert result.evidence["stereo"]["error_m"] == error_m


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["baseline", "same image"])
def test_a_wrong_stereo_rig_makes_no_axis_fail(frames, fault):
    longer = replace(RIG, baseline_m=1.1 * RIG.baseline_m)
    same = [replace(frame, right_image=frame.image) for frame in frames]

    result = check_frames(in_stereo(frames, longer) if fault == "baseline" else in_stereo(same), RIG.calibration)

    assert set(statuses(result)) <= {"pass", "unjudged"} and statuses(result).count("pass") >= 5


def test_a_right_image_of_another_size_is_refused(frames):
    with pytest.raises(InputError, match="right camera: the image is 320x180"):
        read(in_stereo([replace(frames[0], right_image=frames[0].image[::2, ::2])]), TRUTH)


def test_on_a_real_drive_the_reference_stands_and_a_moved_one_does_not(shared_data):
    with open_recording(shared_data / "kitti_drive") as recording:
        calibration, stereo = recording.calibration(), recording.stereo()
        pairs = [pair for pair in recording.pairs if pair.right_image]
        features = features_of([replace(f, stereo=stereo) for f in recording.frames(pairs, stereo=True)], calibration)
    poses = (forward(calibration.T_camera_lidar, m) for m in (0, 0.25))
    reference, moved = (read_forward_error(features, at(features, pose), pose) for pose in poses)
    assert not reference.doubt and not reference.contradicts(0, 0.05)
    assert moved.contradicts(0, 0.05)
    assert moved.error_m - reference.error_m == pytest.approx(0.25, abs=0.05)
