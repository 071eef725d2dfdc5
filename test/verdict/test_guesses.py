"""Inputs that allow two readings, and data that a driver has flipped or scaled, on real street scenes."""

import itertools
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator import Selection, Settings, check, check_frames, refine, refine_frames
from lcc_validator.cli.main import main
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import AXES, from_vector, inverted, perturbed, pose_error, rigid
from lcc_validator.io.calibrations.loader import load_calibration
from lcc_validator.io.recording import open_recording
from lcc_validator.verdict.findings.scale import likely_scales, with_scale_as_cause
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import floors, rule
from support.bags import CALIBRATION, write_bag
from support.messages import EPOCH_S, Messages
from support.verdicts import assert_reads

pytestmark = pytest.mark.slow

ROS1 = Messages()
SIZE = (1242, 375)
D = np.array([-0.12, 0.03, 0, 0, 0])
R = from_vector([0.3, -0.2, 0.85, 0, 0, 0])


@pytest.fixture(scope="module")
def scenes(shared_data):
    """Few, and only what lies ahead, to be quick."""
    with open_recording(shared_data / "kitti_scenes") as recording:
        frames = recording.frames(recording.spread(4))
        ahead = [replace(frame, cloud=frame.cloud.select(frame.cloud.xyz[:, 0] > 3)) for frame in frames]
        return ahead, recording.calibration()


def info(K, *, D=(0,) * 5, R=None, P=None):
    message = ROS1.camera_info(K, SIZE, D, P)
    return message if R is None else replace(message, R=R[:3, :3].ravel())


def recorded(path, frames, T_camera_lidar, infos, image_topic="/camera/image_raw"):
    events = [(EPOCH_S, topic, message) for topic, message in infos.items()]
    events.append((EPOCH_S, "/tf_static", ROS1.tf("lidar", "optical", inverted(T_camera_lidar))))
    for number, frame in enumerate(frames):
        at, columns = EPOCH_S + 10 * number, [*frame.cloud.xyz.T, frame.cloud.intensity]
        points = np.rec.fromarrays(columns, names="x,y,z,intensity").view(np.ndarray)
        events += [(at, "/points", ROS1.cloud(points, at)), (at, image_topic, ROS1.image(frame.image, stamp=at))]
    return write_bag(path / "a.bag", ROS1, events)


def distorted(frames, K):
    pixels = np.mgrid[: SIZE[1], : SIZE[0]][::-1].reshape(2, -1).T.astype(np.float32)
    sources = cv2.undistortPoints(pixels[:, None], K, D, P=K).reshape(SIZE[1], SIZE[0], 2)
    return [replace(frame, image=cv2.remap(frame.image, sources, None, cv2.INTER_LINEAR)) for frame in frames]


def with_points(frames, factors):
    return [replace(frame, cloud=replace(frame.cloud, xyz=frame.cloud.xyz * np.float32(factors))) for frame in frames]


def assert_right(result):
    assert not result.alarms and not any(finding.verdict != "pass" for finding in result.findings)
    assert {result.axes[name].status for name in ("roll", "pitch", "yaw", "y")} == {"pass"}


def test_kitti2bag_s_images_are_rectified_and_its_tf_holds_r_and_the_baseline(shared_data, scenes, tmp_path, capsys):
    (frames, reference), folder = scenes, shared_data / "formats/kitti_raw/2011_09_26"
    raw = load_calibration(folder, camera="2_raw").calibration
    P = np.column_stack([reference.camera.K, (44.85728, 0.2163791, 0.002745884)])
    message = info(raw.camera.K, D=raw.camera.lens.coefficients, R=raw.rectification.rotation, P=P)
    bag = recorded(tmp_path, frames, reference.T_camera_lidar, {"/camera/camera_info": message})

    assert main(["check", str(bag), "--axes", "roll,pitch,yaw,y", "--json", str(tmp_path / "result.json")]) == 0

    result, printed = json.loads((tmp_path / "result.json").read_text()), capsys.readouterr().out
    assert result["reading"] == {"camera_frame_is": "rectified", "baseline_in": "tf", "images": "rectified"}
    assert "/camera/image_raw (rectified)" in printed and "holds CameraInfo's R already" in printed
    np.testing.assert_allclose(result["candidate"], reference.T_camera_lidar, atol=1e-6)


def test_a_zed_s_raw_images_get_the_raw_camera_info(scenes, tmp_path, capsys):
    frames, reference = scenes
    K = reference.camera.K
    infos = {
        "/left/camera_info": info(K + [[-20, 0, 15], [0, -20, 5], [0, 0, 0]]),
        "/left/camera_info_raw": info(K, D=D),
    }
    bag = recorded(tmp_path, distorted(frames, K), reference.T_camera_lidar, infos, "/left/image_raw_color")

    assert main(["check", str(bag), "--axes", "roll,pitch,yaw"]) == 0
    assert "CameraInfo on /left/camera_info_raw" in capsys.readouterr().out


@pytest.mark.newest
def test_where_names_do_not_tell_the_data_choose_the_camera_info(scenes, tmp_path):
    frames, reference = scenes
    K = reference.camera.K
    infos = {"/left/camera_info": info(K), "/left/camera_info_raw": info(K, D=D)}
    bag = recorded(tmp_path, distorted(frames, K), reference.T_camera_lidar, infos, "/left/image")

    result = check(bag)

    assert_right(result)
    assert result.reading.answers == {"camera_info_topic": "/left/camera_info_raw", "images": "raw"}


@pytest.mark.newest
def test_rectified_images_under_a_raw_name_are_told_by_the_data(scenes, tmp_path):
    frames, reference = scenes
    infos = {"/camera/camera_info": info(reference.camera.K, D=D)}

    result = check(recorded(tmp_path, frames, reference.T_camera_lidar, infos))

    assert_right(result)
    assert result.reading.answers == {"images": "rectified"} and "--no-image-is-rectified" in result.notes[-1]


@pytest.mark.newest
def test_r_in_tf_is_told_by_the_data_and_a_true_error_beside_it_is_refined(scenes, tmp_path):
    frames, reference = scenes
    knocked = perturbed(reference.T_camera_lidar, [0, 0, 1.5, 0, 0, 0])
    bag = recorded(tmp_path, frames, knocked, {"/camera_info": info(reference.camera.K, R=R)}, "/image_rect")

    refinement = refine(bag)

    before = refinement.before
    assert before.reading.answers == {"camera_frame_is": "rectified"} and before.alarms == {"yaw"}
    mended = knocked @ inverted(before.calibration.T_camera_lidar) @ refinement.for_images.T_camera_lidar
    assert_reads(pose_error(mended, reference.T_camera_lidar), np.zeros(6), deg=0.2, m=0.05)


@pytest.mark.parametrize(("share_of_r", "stated"), [(-0.5, ""), (0.0, "raw")])
def test_another_reading_excuses_no_error_that_it_only_lessens_or_that_is_stated_away(
    scenes, tmp_path, share_of_r, stated
):
    frames, reference = scenes
    wrong = from_vector(share_of_r * np.array([0.3, -0.2, 0.85, 0, 0, 0])) @ reference.T_camera_lidar
    bag = recorded(tmp_path, frames, wrong, {"/camera_info": info(reference.camera.K, R=R)}, "/image_rect")

    result = check(bag, selection=Selection(camera_frame_is=stated))

    assert "roll" in result.alarms and result.reading.answers.get("camera_frame_is", "raw") == "raw"


@pytest.mark.newest
def test_a_right_camera_s_baseline_in_tf_is_told_by_the_data(scenes, tmp_path):
    frames, reference = scenes
    K = reference.camera.K
    infos = {"/camera/camera_info": info(K, P=K @ rigid(np.eye(3), (-0.2, 0, 0))[:3])}

    result = check(recorded(tmp_path, frames, reference.T_camera_lidar, infos))

    assert_right(result)
    assert result.reading.answers == {"baseline_in": "tf"}


@pytest.mark.newest
def test_a_bare_matrix_whose_numbers_mislead_is_turned_round_by_the_data(scenes, tmp_path):
    frames, reference = scenes
    on_its_side = np.array([[0, 0, 1, 0], [0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]]) @ from_vector(
        [90, 0, 0, 0, 0, 0]
    )
    turn = np.float32(on_its_side[:3, :3].T)
    frames = [replace(frame, cloud=replace(frame.cloud, xyz=frame.cloud.xyz @ turn)) for frame in frames]
    bag = recorded(tmp_path, frames, np.eye(4), {"/camera/camera_info": info(reference.camera.K)})
    np.savetxt(tmp_path / "m.txt", on_its_side @ inverted(reference.T_camera_lidar))

    result = check(bag, tmp_path / "m.txt")

    assert result.reading.answers == {"direction": "camera-to-lidar"} and "fit clearly better" in result.notes[-1]
    assert not result.alarms


@pytest.mark.parametrize("scale", [0.5, 1000])
def test_a_scaled_cloud_is_named_and_its_scale_is_not_refined_into_the_pose(scenes, tmp_path, scale):
    frames, reference = scenes
    turned = perturbed(reference.T_camera_lidar, [1, 0, 0, 0, 0, 0])

    refinement = refine(
        recorded(tmp_path, with_points(frames, scale), turned, {"/camera_info": info(reference.camera.K)})
    )

    (finding,) = (finding for finding in refinement.before.findings if finding.code == "cloud_scale")
    assert finding.details["scale"] == scale and refinement.needs_more
    assert "fail" not in [refinement.before.axes[name].status for name in "xyz"]
    assert_reads(pose_error(refinement.calibration.T_camera_lidar, reference.T_camera_lidar), np.zeros(6), 0.2, 0.04)


def scale_named(given, estimate):
    """With the spread that a dozen street scenes leave."""
    error, std = pose_error(given, estimate), np.array([0.03, 0.04, 0.04, 0.015, 0.01, 0.006])
    axes = {name: rule(name, *figures) for name, *figures in zip(AXES, error, std, floors(Settings()))}
    result = Result(
        replace(CALIBRATION, T_camera_lidar=given), axes, T_camera_lidar=estimate, covariance=np.diag(std**2)
    )
    return [finding.details["scale"] for finding in with_scale_as_cause(result).findings]


def test_a_usual_factor_is_named_and_a_plain_shift_is_no_scale(scenes):
    truth = scenes[1].T_camera_lidar
    for scale in (0.25, 0.5, 2, 1 / 0.3048, 4):
        assert scale_named(truth, rigid(truth[:3, :3], scale * truth[:3, 3])) == [scale]
    for axis, size_m in itertools.product(np.eye(6)[3:], np.arange(-0.4, 0.4, 0.01)):
        assert not scale_named(perturbed(truth, size_m * axis), truth)


def test_real_scans_are_in_metres_even_far_from_their_origin_or_with_marks_for_no_return(shared_data):
    for folder in sorted(path.parent for path in shared_data.glob("*/images")):
        with open_recording(folder) as recording:
            xyz = recording.some_cloud().xyz
        marked = np.vstack([xyz, np.full((2 * len(xyz), 3), 6e4, np.float32)])
        assert not any(likely_scales(Cloud(each)) for each in (xyz, xyz + np.float32(5e5), marked)), folder
        assert 1000 in likely_scales(Cloud(1000 * xyz)) and 100 in likely_scales(Cloud(100 * xyz)), folder


@pytest.mark.newest
@pytest.mark.parametrize(("fault", "sensor"), [("left to right", "camera"), ("y axis is reversed", "lidar")])
def test_mirrored_data_fail_and_nothing_is_refined(scenes, fault, sensor):
    frames, reference = scenes
    flipped = [replace(frame, image=cv2.flip(frame.image, 1)) for frame in frames]

    refinement = refine_frames(flipped if sensor == "camera" else with_points(frames, (1, -1, 1)), reference)

    (finding,) = (finding for finding in refinement.before.findings if finding.code == "mirrored")
    assert refinement.before.verdict == "fail" and finding.details == {"sensor": sensor} and fault in finding.message
    assert refinement.calibration is reference and refinement.doubts and not refinement.changed


@pytest.mark.newest
def test_an_image_that_is_turned_half_round_has_two_causes(scenes):
    frames, reference = scenes

    result = check_frames([replace(frame, image=cv2.flip(frame.image, -1)) for frame in frames], reference)

    (finding,) = (finding for finding in result.findings if finding.verdict == "fail")
    assert (finding.code, finding.details["separable"]) == ("mirrored", False) and "LiDAR is mounted" in finding.message
    assert {axis.status for axis in result.axes.values()} == {"unjudged"}
