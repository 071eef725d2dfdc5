import shlex
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from lcc_validator.cli.main import main
from lcc_validator.geometry.camera import Calibration, Camera, Rectification
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_rpy, from_vector, inverted, rigid, to_rpy
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.io.calibrations.loader import load_calibration, load_intrinsics

T = from_vector([2, -3, 25, 0.1, -0.2, 1e-05]) @ T_BODY_OPTICAL.T
TERMS = (-0.1, 0.02, 1e-05, 0.002)


def rig(model="plumb_bob", terms=TERMS, size=(1280, 720), rectification=None):
    return Calibration(Camera(800.5, 810.25, 640.1, 360.2, 0, make_lens(model, terms), size), T, rectification)


@pytest.fixture
def convert(tmp_path, capsys):
    def run(*arguments, calibration=None, code=0):
        write_calibration(tmp_path / "in.yaml", calibration or rig())
        assert main(["convert", str(tmp_path / "in.yaml"), *map(str, arguments)]) == code
        return capsys.readouterr()

    return run


def pose(turn, translation):
    return rigid(turn.apply(np.eye(3)).T, translation)


def published(command):
    """Parent, child and pose, by static_transform_publisher's order of arguments."""
    *values, parent, child = shlex.split(command)[3:]
    values = np.array(values, float)
    return parent, child, pose(Rotation.from_quat(values[3:]), values[:3])


@pytest.mark.parametrize("target", ["lcc", "fast_livo2"])
@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
def test_round_trip(convert, tmp_path, target, model):
    printed = convert("--to", target, "--output", tmp_path / "out", calibration=rig(model))
    back = load_calibration(tmp_path / "out").calibration
    assert back.camera == rig(model).camera
    assert np.array_equal(back.T_camera_lidar, T)
    assert (printed.out, "E_0 maps LiDAR to camera" in printed.err) == ("", True)


def test_fast_livo2_s_numbers_are_numbers_to_rosparam(convert):
    document = yaml.safe_load(convert("--to", "fast-livo2").out)
    assert document["extrin_calib"] == {"Rcl": T[:3, :3].ravel().tolist(), "Pcl": T[:3, 3].tolist()}
    assert document["cam_d2"] == 1e-05


def test_a_lens_that_fast_livo2_cannot_hold_is_not_cut_short(convert):
    text = convert("--to", "fast_livo2", calibration=rig(terms=(*TERMS, 0.3))).out
    assert list(yaml.safe_load(text)) == ["extrin_calib"]
    assert "only four distortion coefficients" in text


def test_camera_info_round_trip(convert, tmp_path):
    rectification = Rectification(from_vector([1, 2, 3, 0, 0, 0])[:3, :3], rig(terms=()).camera)
    calibration = rig("rational_polynomial", TERMS * 2, rectification=rectification)
    convert("--to", "camera_info", "--camera-name", "no: 1 #", "-o", tmp_path / "out", calibration=calibration)
    back = load_intrinsics(tmp_path / "out")
    assert (back.camera, back.rectification.camera) == (calibration.camera, rectification.camera)
    assert np.array_equal(back.rectification.rotation, rectification.rotation)
    assert yaml.safe_load((tmp_path / "out").read_text())["camera_name"] == "no: 1 #"


def test_camera_info_needs_a_size(convert):
    assert "--image-size" in convert("--to", "camera_info", calibration=rig(size=None), code=2).err
    document = yaml.safe_load(
        convert("--to", "camera_info", "--image-size", "1280x720", calibration=rig(size=None)).out
    )
    assert (document["image_width"], document["distortion_coefficients"]["data"]) == (1280, [*TERMS, 0])
    assert "640x360" in convert("--to", "camera_info", "--image-size", "640x360", code=2).err


@pytest.mark.parametrize(
    ("arguments", "frames", "expected"),
    [
        ([], ("lidar", "camera_optical_frame"), inverted(T)),
        (["--parent", "camera", "--camera-frame", "eye"], ("eye", "lidar"), T),
        (["--camera-link"], ("lidar", "camera_link"), inverted(T) @ T_BODY_OPTICAL.T),
        (
            ["--camera-link", "body", "--optical-pose", "0 0.015 0 -0.5 0.5 -0.5 0.5"],
            ("lidar", "body"),
            inverted(T) @ inverted(from_vector([0, 0, 0, 0, 0.015, 0]) @ T_BODY_OPTICAL),
        ),
    ],
)
def test_tf_and_urdf_give_the_child_s_pose_in_the_parent(convert, arguments, frames, expected):
    parent, child, T_parent_child = published(convert("--to", "static_transform_publisher", *arguments).out)
    assert (parent, child) == frames
    assert np.allclose(T_parent_child, expected, atol=1e-8)

    joint = ElementTree.fromstring(convert("--to", "urdf", *arguments).out)
    xyz, rpy = (np.array(joint.find("origin").get(key).split(), float) for key in ("xyz", "rpy"))
    assert (joint.find("parent").get("link"), joint.find("child").get("link")) == frames
    assert np.allclose(pose(Rotation.from_euler("xyz", rpy), xyz), expected, atol=1e-8)


def test_the_ros_2_command_names_the_same_numbers(convert):
    words = shlex.split(convert("--to", "ros2_tf").out)[4:]
    assert words[::2] == ["--x", "--y", "--z", "--qx", "--qy", "--qz", "--qw", "--frame-id", "--child-frame-id"]
    assert words[1::2] == shlex.split(convert("--to", "tf").out)[3:]


@pytest.mark.parametrize("pitch", [0.3, np.pi / 2, -np.pi / 2, np.pi / 2 - 1e-9])
def test_roll_pitch_yaw_hold_at_a_right_angle_of_pitch(pitch):
    transform = from_rpy((0.7, pitch, -2.0), (0, 0, 0))
    assert np.allclose(from_rpy(to_rpy(transform), (0, 0, 0)), transform, atol=1e-12)


def test_frame_names_stay_text(convert):
    name = """a b; $(echo c) `d` "<e>" & 'f'"""
    command = convert("--to", "tf", "--lidar-frame", name).out
    printed = subprocess.check_output(["sh", "-c", command.replace("rosrun", "printf '%s\\n'", 1)], text=True)
    assert printed.splitlines()[-2] == name
    assert ElementTree.fromstring(convert("--to", "urdf", "--lidar-frame", name).out)[0].get("link") == name
    for unusable in ("a\nb", "", "__ns:=x", "camera_optical_frame"):
        assert convert("--to", "tf", "--lidar-frame", unusable, code=2).out == ""


def test_an_input_is_never_overwritten(convert, tmp_path):
    (tmp_path / "alias.yaml").symlink_to("in.yaml")
    assert "is an input" in convert("--to", "urdf", "-o", tmp_path / "alias.yaml", code=2).err
    assert load_calibration(tmp_path / "alias.yaml").calibration.camera == rig().camera


def test_an_extrinsic_alone_converts_where_no_camera_is_needed(tmp_path, capsys):
    np.savetxt(str(tmp_path / "extrinsic.txt"), T, delimiter=",")
    assert main(["convert", str(tmp_path / "extrinsic.txt"), "--to", "tf"]) == 0
    assert np.allclose(published(capsys.readouterr().out)[2], inverted(T), atol=1e-8)
    assert main(["convert", str(tmp_path / "extrinsic.txt"), "--to", "lcc", "-o", str(tmp_path / "out")]) == 2
    assert not (tmp_path / "out").exists()
