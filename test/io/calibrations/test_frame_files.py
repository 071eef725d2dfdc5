"""URDF, xacro, launch files and Autoware's: reading them, and writing one link back."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_rpy, from_vector, inverted
from lcc_validator.io.calibrations.frame_files import read_frame_file
from lcc_validator.io.calibrations.frame_files.launch import launch_text
from lcc_validator.io.calibrations.frame_files.records import Link
from lcc_validator.io.calibrations.loader import extrinsic_of, load_contents
from lcc_validator.io.calibrations.mounts import Mounts
from lcc_validator.io.calibrations.records import Chain
from lcc_validator.io.calibrations.tf_tree import LinkSample, TfTree

T_BASE_LIDAR, T_BASE_CAMERA = from_rpy((0, 0, 0), (0.4, 0, 1.5)), from_rpy((0.01, 0.02, 3.14), (0.5, 0.1, 1.3))
T_CAMERA_LIDAR = inverted(T_BASE_CAMERA @ T_BODY_OPTICAL) @ T_BASE_LIDAR
CHANGE = from_vector([0.3, -0.4, -1, 0.01, 0.02, -0.03])
TURN = "-1.5707963267948966 0 -1.5707963267948966"


def joint(parent, child, origin, kind="fixed"):
    ends = f'<parent link="{parent}"/> <child link="{child}"/>'
    return f'  <joint name="{child}_joint" type="{kind}">\n    {ends}\n    {origin}\n  </joint>\n'


LIDAR_JOINT = joint("base", "lidar", '<origin xyz="0.4 0 1.5"/>')
OPTICAL_JOINT = joint("left_link", "left_optical", f'<origin rpy="{TURN}"/>')
ORIGIN = "<origin rpy='0.01 0.02 3.14'  xyz = '0.5 0.1 1.3' />"
URDF = f"""<?xml version="1.0"?>
<robot name="Käfer"> <!-- <joint name="old"/> -->
{LIDAR_JOINT}{joint("base", "left_link", ORIGIN)}{OPTICAL_JOINT}  <transmission><joint name="wheel"/></transmission>
</robot>
"""
LAUNCH = f"""<launch>
  <arg name="height" default="1.3"/> <arg name="old" default="false"/>
  <node pkg="tf2_ros" type="static_transform_publisher" name="a" args="0.4 0 1.5 0 0 0 1 /base /lidar"/>
  <node pkg="tf" type="static_transform_publisher" name="b" args="0.5 0.1 $(arg height) 3.14 0.02 0.01 base left_link 100"/>
  <group if="$(arg old)"><node pkg="tf" type="static_transform_publisher" name="c" args="0 0 0 0 0 0 base left_link 1"/></group>
  <node pkg="tf2_ros" type="static_transform_publisher" name="d" args="0 0 0 {TURN} left_link left_optical"/>
</launch>
"""  # noqa: E501
FLAGS = "--x 0.5 --y 0.1 --z 1.3 --roll 0.01 --pitch 0.02 --yaw 3.14 --frame-id base --child-frame-id left_link"
ROS2_LAUNCH = LAUNCH.replace("0.5 0.1 $(arg height) 3.14 0.02 0.01 base left_link 100", FLAGS).replace("type=", "exec=")
AUTOWARE = """base:  # Maßstab
  lidar: {x: 0.4, y: 0.0, z: 1.5, roll: 0.0, pitch: 0.0, yaw: 0.0}
  left_link: {x: 0.5, y: 0.1, z: 1.3, roll: 0.01, pitch: 0.02, yaw: 3.14}  # by tape
left_link:
  left_optical:
    x: 0
    y: 0
    z: 0
    roll: -1.5707963267948966
    pitch: 0
    yaw: -1.5707963267948966
"""
XACRO = f"""<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts/camera.xacro"/>
{LIDAR_JOINT}  <xacro:camera side="left">
    <origin xyz="0.5 0.1 1.3" rpy="0.01 0.02 ${{2 * 1.57}}"/>
  </xacro:camera>
</robot>
"""
MACRO = f"""<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:macro name="camera" params="side *origin">
{joint("base", "${side}_link", '<xacro:insert_block name="origin"/>')}{OPTICAL_JOINT}</xacro:macro></robot>
"""
FILES = {"urdf": URDF, "launch": LAUNCH, "ros2": ROS2_LAUNCH, "autoware": AUTOWARE}
SAVINGS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "blank line first": lambda text: b"\n" + text.encode(),
}


def saved(folder, content, name="robot"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def mended(path, joints=()):
    file = read_frame_file(path)
    chain, mounts = Chain(file.tree(), "left_optical", "lidar"), Mounts(file, ["left_optical", "lidar"], joints)
    mounts.move(chain, mounts.of_camera(chain), CHANGE)
    return mounts.file_content()


def assert_one_line_gives_the_change(path, new):
    old_lines, new_lines = path.read_bytes().splitlines(True), new.splitlines(True)
    assert len(old_lines) == len(new_lines) and sum(a != b for a, b in zip(old_lines, new_lines)) == 1
    assert np.allclose(extrinsic_of(load_contents(saved(path.parent, new, "new"))), T_CAMERA_LIDAR @ CHANGE, atol=3e-6)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_read_and_one_line_of_it_mended(tmp_path, kind, saving):
    path = saved(tmp_path, SAVINGS[saving](FILES[kind]))
    assert np.allclose(extrinsic_of(load_contents(path)), T_CAMERA_LIDAR)
    new = mended(path)
    assert_one_line_gives_the_change(path, new)
    assert b"3.15" in new, "the yaw should not have jumped to -3.13"


@pytest.mark.parametrize("name", ["lidar_joint", "left_optical"])
def test_another_joint_can_be_named_whichever_way_it_points(tmp_path, name):
    path = saved(tmp_path, URDF)
    new = mended(path, [name])
    assert_one_line_gives_the_change(path, new)
    assert ORIGIN.encode() in new


def test_a_joint_without_an_origin_gets_one(tmp_path):
    path = saved(tmp_path, URDF.replace(ORIGIN, ""))
    before = extrinsic_of(load_contents(path))
    assert np.allclose(extrinsic_of(load_contents(saved(tmp_path, mended(path)))), before @ CHANGE, atol=3e-6)


def test_a_bracket_that_two_cameras_share_is_not_moved_for_one(tmp_path):
    twin = joint("left_link", "twin_optical", f'<origin xyz="0 -0.2 0" rpy="{TURN}"/>')
    file = read_frame_file(saved(tmp_path, URDF.replace("</robot>", twin + "</robot>")))
    mounts, chain = Mounts(file, ["left_optical", "twin_optical", "lidar"]), Chain(file.tree(), "left_optical", "lidar")
    assert mounts.of_camera(chain) == ("left_link", "left_optical") and mounts.of_lidar(chain) == ("base", "lidar")


def test_the_drivers_links_complete_a_file_but_do_not_replace_it(tmp_path):
    published = TfTree()
    for parent, child in (("base", "left_link"), ("left_link", "driver"), ("base", "lidar"), ("top", "other")):
        published.add_sample(LinkSample(parent, child, 0, (0, 0, 0, 0, 0, 0, 1)), static=True)
    links = load_contents(saved(tmp_path, URDF)).links
    assert np.allclose(links.completed("driver", "lidar", lambda: published).lookup("base", "driver"), T_BASE_CAMERA)
    with pytest.raises(InputError, match="has none of the links"):
        links.completed("other", "top", lambda: published)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (URDF.replace("</robot>", ""), "not valid XML"),
        (URDF.replace("0.5 0.1 1.3", "0,5 0,1 1,3"), "left_link_joint .line 7.: xyz holds 6 numbers"),
        (URDF.replace("</robot>", LIDAR_JOINT + "</robot>"), "lidar is placed twice"),
        (URDF.replace('left_link_joint" type="fixed', 'pan" type="revolute'), "base -> left_link moves"),
        (URDF.replace("left_optical", "left_link2").replace(TURN, "0 0 0"), "optical frame is not among"),
        ('<!DOCTYPE r [<!ENTITY a "b">]><robot/>', "entities"),
        ("<html/>", "its root is <html>"),
        (LAUNCH.replace("$(arg height)", "$(env H)"), r"line 4: \$\(env H\) has no value"),
        (LAUNCH.replace(" left_link 100", ""), "has 7 arguments"),
        (AUTOWARE.replace("    z: 0\n", ""), "left_optical: z is missing"),
    ],
)
def test_what_cannot_serve_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        extrinsic_of(load_contents(saved(tmp_path, text)))


def test_a_large_robot_is_read(tmp_path):
    path = saved(tmp_path, URDF.replace("</robot>", '<link name="screw"/>\n' * 20_000 + "</robot>"))
    assert_one_line_gives_the_change(path, mended(path))


def test_a_frames_name_cannot_run_a_command_in_the_launch_file():
    with pytest.raises(InputError, match="cannot be the name"):
        launch_text([Link("a", "base", "$(eval 1)", np.eye(4), None)])


def test_xacro_without_its_tool_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="xacro is not on the PATH"):
        load_contents(saved(tmp_path, XACRO))


@pytest.mark.newest
def test_xacro_is_expanded_and_mended_where_its_numbers_stand(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (tmp_path / "parts").mkdir()
    macro, path = saved(tmp_path, MACRO, "parts/camera.xacro"), saved(tmp_path, XACRO)
    contents = load_contents(path)
    assert np.allclose(extrinsic_of(contents), T_CAMERA_LIDAR) and macro in contents.files
    assert_one_line_gives_the_change(path, mended(path))
    with pytest.raises(InputError, match=r"left_optical_joint should have <origin .* ends in \.urdf"):
        mended(path, ["left_optical_joint"])


def test_velo2cams_launch_file_is_a_chain_of_two(shared_data):
    contents = load_contents(shared_data / "formats/more_calibrations/velo2cam/calibrated_tf.launch")
    truth = extrinsic_of(load_contents(shared_data / "kitti_scenes"))
    assert "velodyne > rotated_camera > camera" in contents.remark
    assert np.allclose(extrinsic_of(contents), truth, atol=0.025)
