from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import from_vector, inverted
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.io.calibrations.info_topics import camera_info_topics
from lcc_validator.io.recording import Selection, open_recording
from support.bags import CALIBRATION, SIZE, T_CAMERA_LIDAR, K, picture, rig, sensors, write_bag
from support.messages import EPOCH_S, Messages

ROS1 = Messages()
MOUNT = (EPOCH_S, "/tf_static", ROS1.tf("lidar", "optical", inverted(T_CAMERA_LIDAR)))
INFO = (EPOCH_S, "/camera/camera_info", ROS1.camera_info(K, SIZE))


@pytest.fixture
def recorded(tmp_path):
    def record(events, messages=ROS1, **selection):
        path = write_bag(tmp_path / "a.bag", messages, events, "sqlite3")
        return cleanup.enter_context(open_recording(path, selection=Selection(**selection)))

    with ExitStack() as cleanup:
        yield record


def test_a_fixed_link_on_tf_serves(recorded):
    recording = recorded([INFO, (EPOCH_S, "/tf", MOUNT[2]), *sensors(ROS1)])
    assert np.allclose(recording.calibration().T_camera_lidar, T_CAMERA_LIDAR)
    assert "lidar > optical" in recording.notes[0] and recording.trajectory() is None


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([INFO], "no link between lidar and optical"),
        ([MOUNT], "no CameraInfo topic belongs to /camera/image_raw"),
        ([MOUNT, (EPOCH_S, "/cam/camera_info", ROS1.camera_info(K, SIZE, frame="rear"))], "no CameraInfo topic"),
        ([MOUNT, (*INFO[:2], ROS1.camera_info(0 * K, SIZE))], "uncalibrated"),
    ],
)
def test_a_missing_half_is_named(recorded, events, cause):
    with pytest.raises(InputError, match=f"a.bag: .*{cause}.*--calibration"):
        recorded(events + sensors(ROS1)).calibration()


def test_camera_info_elsewhere_is_found_by_its_frame_and_binning_and_roi_apply(recorded):
    full = np.array([[160.0, 0, 136], [0, 160, 84], [0, 0, 1]])
    info = ROS1.camera_info(full, (300, 200), binning=2, roi=(40, 20, 128, 192))
    recording = recorded([MOUNT, (EPOCH_S, "/sensor/info", info), *sensors(ROS1)])
    assert recording.calibration().camera == CALIBRATION.camera


@pytest.mark.parametrize(
    ("image", "topics", "expected"),
    [
        ("/zed/left/image_raw_color", ["camera_info", "camera_info_raw"], ["camera_info_raw", "camera_info"]),
        ("/zed/left/image_rect_color", ["camera_info_raw", "camera_info"], ["camera_info", "camera_info_raw"]),
        ("/zed/left/image_color", ["raw_camera_info", "camera_info"], ["camera_info", "raw_camera_info"]),
        ("/zed/left/image_rect", ["camera_info", "camera_info_rect"], ["camera_info_rect", "camera_info"]),
        ("/zed/left/image_raw/compressed", ["camera_info_rect", "camera_info"], ["camera_info", "camera_info_rect"]),
        ("/zed/left/image_raw", ["camera_info", "image_raw/camera_info"], ["image_raw/camera_info"]),
        ("/zed/left/color_image", ["depth_info", "color_info", "camera_info_old"], ["color_info"]),
    ],
)
def test_names_tell_which_camera_info_is_the_images(image, topics, expected):
    found = camera_info_topics(image, ["/zed/camera_info", *(f"/zed/left/{name}" for name in topics)])
    assert found == [f"/zed/left/{name}" for name in expected]


def test_a_stated_camera_info_is_the_only_reading_and_must_exist(recorded):
    other = (EPOCH_S, "/camera/camera_info_raw", ROS1.camera_info(K * [1.1, 1, 1], SIZE))
    recording = recorded([INFO, other, MOUNT, *sensors(ROS1)], camera_info_topic="camera/camera_info")
    (reading,) = recording.readings(recording.calibration())
    assert reading.calibration.camera == CALIBRATION.camera and "on /camera/camera_info;" in recording.notes[0]
    misnamed = open_recording(recording.path, selection=Selection(camera_info_topic="/info"))
    with misnamed, pytest.raises(InputError, match="/info is not among the CameraInfo topics: /camera/camera_info, "):
        misnamed.calibration()


def test_the_images_size_rules_a_camera_info_out(recorded):
    larger = (EPOCH_S, "/camera/camera_info_raw", ROS1.camera_info(K * [[2], [2], [1]], (192, 128)))
    assert recorded([INFO, larger, MOUNT, *sensors(ROS1)]).calibration().camera == CALIBRATION.camera


@pytest.mark.parametrize(("ruled_out_by", "count"), [("nothing", 2), ("a twin", 1), ("the user", 1), ("a file", 1)])
def test_images_may_be_rectified_only_where_the_input_allows_it(recorded, tmp_path, ruled_out_by, count):
    events = [(*INFO[:2], ROS1.camera_info(K, SIZE, (-0.2, 0.05, 0, 0, 0))), MOUNT, *sensors(ROS1)]
    events += [(EPOCH_S, "/camera/image_rect", ROS1.image(picture(0)))] * (ruled_out_by == "a twin")
    other_lens = replace(CALIBRATION.camera, lens=make_lens("plumb_bob", (0.1, 0, 0, 0)))
    write_calibration(tmp_path / "c.yaml", replace(CALIBRATION, camera=other_lens))
    file = str(tmp_path / "c.yaml") * (ruled_out_by == "a file")
    allowed = ruled_out_by != "the user"
    recording = recorded(events, image_topic="/camera/image_raw", calibration_file=file, may_be_rectified=allowed)
    assert len(recording.readings(recording.calibration())) == count and not recording.rectified


def test_a_file_with_one_half_takes_the_other_from_the_bag(recorded, tmp_path):
    (tmp_path / "files").mkdir()
    extrinsic, camera = tmp_path / "files/extrinsic.txt", tmp_path / "camera.yaml"
    np.savetxt(extrinsic, T_CAMERA_LIDAR @ from_vector([0, 0, 0, 1, 0, 0]), delimiter=",")
    recording = recorded([INFO, MOUNT, *sensors(ROS1)], calibration_file=str(extrinsic))
    assert recording.calibration().camera == CALIBRATION.camera and extrinsic in recording.files
    assert np.allclose(recording.calibration().T_camera_lidar, np.loadtxt(extrinsic, delimiter=","))
    camera.write_text(
        "image_width: 96\nimage_height: 64\ncamera_matrix: [90, 0, 48, 0, 90, 32, 0, 0, 1]\n"
        "distortion_model: plumb_bob\ndistortion_coefficients: [0, 0, 0, 0, 0]\n"
    )
    with open_recording(recording.path, selection=Selection(calibration_file=str(camera))) as recording:
        assert recording.calibration().camera.fx == 90 and camera in recording.files
        assert np.allclose(recording.calibration().T_camera_lidar, T_CAMERA_LIDAR)


def test_rectified_images_take_the_projection_that_the_file_lacks(recorded, tmp_path):
    D, P = (-0.2, 0.05, 0, 0, 0), np.array([[70.0, 0, 48, 0], [0, 70, 32, 0], [0, 0, 1, 0]])
    camera = replace(CALIBRATION.camera, lens=make_lens("plumb_bob", D))
    write_calibration(tmp_path / "c.yaml", replace(CALIBRATION, camera=camera))
    events = [(*INFO[:2], ROS1.camera_info(K, SIZE, D, P)), *sensors(ROS1, image_topic="/camera/image_rect_color")]
    recording = recorded(events, calibration_file=str(tmp_path / "c.yaml"))
    assert recording.rectified and recording.calibration().for_images(rectified=True).camera.fx == 70


@pytest.mark.parametrize("baseline_in", ["P", "tf", "neither"])
def test_a_stereo_partner_is_found_by_name(recorded, baseline_in):
    P = np.column_stack([K, [-80 * 0.3 * (baseline_in == "P"), 0, 0]])
    frame = "right_optical" if baseline_in == "tf" else "optical"
    events = [
        MOUNT,
        (EPOCH_S, "/tf_static", ROS1.tf("optical", "right_optical", from_vector([0, 0, 0, 0.3, 0, 0]))),
        (EPOCH_S, "/left/camera_info", INFO[2]),
        (EPOCH_S, "/right/camera_info", ROS1.camera_info(K, SIZE, P=P, frame=frame)),
        (EPOCH_S + 0.3, "/right/image_raw", ROS1.image(picture(77), stamp=EPOCH_S + 0.21, frame=frame)),
    ]
    recording = recorded(events + sensors(ROS1, image_topic="/left/image_raw"), image_topic="/left/image_raw")
    assert [bool(pair.right_image) for pair in recording.pairs] == [False, False, True, False, False]
    assert recording.frame(recording.pairs[2], stereo=True).right_image[0, 0, 0] == 77
    if baseline_in == "neither":
        assert recording.stereo() is None and "no stereo pair" in recording.notes[0]
    else:
        assert np.allclose(recording.stereo()[1], from_vector([0, 0, 0, -0.3, 0, 0]))


@pytest.mark.parametrize("ros", [1, 2])
@pytest.mark.parametrize("topic", ["/odom", "/tf"])
def test_the_lidars_poses_come_from_odometry_or_tf(recorded, ros, topic):
    messages, stamps = Messages(ros), EPOCH_S + np.arange(11) / 20
    poses = [from_vector([0, 0, 3 * n, n, 0, 0]) for n in range(11)]
    make = messages.tf if topic == "/tf" else messages.odometry
    motion = [(at, topic, make("odom", "base", pose, at)) for at, pose in zip(stamps, poses)]
    trajectory = recorded(rig(messages) + motion + sensors(messages), messages).trajectory()
    assert np.allclose(trajectory.stamps - EPOCH_S, stamps - EPOCH_S, atol=1e-6)
    assert np.allclose(trajectory.T_world_lidar, np.array(poses) @ from_vector([0, 0, 90, 1, 0, 2]))


@pytest.mark.parametrize(("child", "clock_s", "cause"), [("wheels", 0, "does not tie"), ("base", -99, "another clock")])
def test_odometry_that_cannot_serve_is_left_with_a_note(recorded, child, clock_s, cause):
    motion = [
        (EPOCH_S + n, "/odom", ROS1.odometry("odom", child, from_vector([0, 0, 0, n, 0, 0]), EPOCH_S + n + clock_s))
        for n in range(2)
    ]
    recording = recorded(rig(ROS1) + motion + sensors(ROS1))
    assert recording.trajectory() is None and cause in recording.notes[0]
