import pickle

import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_vector, inverted, rigid
from lcc_validator.io.calibrations.from_tf import calibration_from_tf
from lcc_validator.io.calibrations.intrinsics import from_camera_info
from lcc_validator.io.calibrations.records import Stated
from lcc_validator.io.calibrations.tf_tree import TfTree
from support.calibration_messages import D, K, P, camera_info, tf_message

T_base_lidar = from_vector([1, 2, 170, 0.5, 0, 1.8])
T_base_link = from_vector([-3, 5, 20, 1.2, 0.1, 1.4])
T_optical_lidar = inverted(T_base_link @ T_BODY_OPTICAL) @ T_base_lidar
LIDAR = ("base", "lidar", T_base_lidar)
CAMERA = (("/base", "link", T_base_link), ("link", "optical", T_BODY_OPTICAL))
BASELINE_M = 0.12
P_RIGHT = P + np.outer([-700 * BASELINE_M, 0, 0], [0, 0, 0, 1])
T_left_right = from_vector([0, 0, 0, BASELINE_M, 0, 0])


def tree_of(*links, history=True):
    tree = TfTree(history)
    for link in links:
        tree.add(tf_message(link), static=True)
    return tree


def driving(t):
    return from_vector([0, 0, 30 * t, 10 * t, 0, 0])


def test_static_links_add_up_over_messages():
    loaded = calibration_from_tf(from_camera_info(camera_info()), tree_of(LIDAR, *CAMERA), "/lidar")
    assert np.allclose(loaded.calibration.T_camera_lidar, T_optical_lidar)
    assert "lidar > base > link > optical" in loaded.origin


def test_a_missing_link_is_named():
    with pytest.raises(InputError, match="lidar reaches only base; optical reaches only link"):
        tree_of(LIDAR, CAMERA[1]).lookup("optical", "lidar")
    with pytest.raises(InputError, match="lidar is absent; optical is absent; nothing came on /tf_static"):
        TfTree().lookup("optical", "lidar")
    with pytest.raises(InputError, match="the camera has no frame_id"):
        calibration_from_tf(from_camera_info(camera_info(frame="")), TfTree(), "lidar")


def test_a_link_on_tf_is_fixed_until_it_moves():
    tree = tree_of(*CAMERA)
    for stamp_s in range(3):
        message = tf_message(LIDAR, stamp_s=stamp_s)
        q = message.transforms[0].transform.rotation
        q.x, q.y, q.z, q.w = (-1) ** stamp_s * np.array([q.x, q.y, q.z, q.w])
        tree.add(message, static=False)
    assert np.allclose(tree.lookup("optical", "lidar"), T_optical_lidar)
    tree.add(tf_message(("base", "lidar", driving(0.01) @ T_base_lidar), stamp_s=3), static=False)
    with pytest.raises(InputError, match="base -> lidar moves"):
        tree.lookup("optical", "lidar")


def test_contradictions_are_said():
    tree = tree_of(("base", "lidar", np.eye(4)), *CAMERA, LIDAR)
    assert np.allclose(tree.lookup("optical", "lidar"), T_optical_lidar)
    assert "several values and the last is used" in tree.describe("optical", "lidar")
    tree.add(tf_message(("lidar", "optical", np.eye(4))), static=True)
    assert tree.describe("optical", "lidar") == "lidar > optical (optical has more than one parent)"


def test_a_broken_link_matters_only_on_the_way():
    tree, message = tree_of(LIDAR, *CAMERA), tf_message(("base", "gps", np.eye(4)))
    message.transforms[0].transform.rotation.w = 0.0
    tree.add(message, static=True)
    assert calibration_from_tf(from_camera_info(camera_info(P=P_RIGHT)), tree, "lidar").calibration
    with pytest.raises(InputError, match="base -> gps: the quaternion has length 0"):
        tree.lookup("gps", "lidar")


def test_the_trajectory_is_in_the_odometry_frame():
    tree, stamps = tree_of(LIDAR), np.arange(10) / 10
    for t in stamps[::-1]:
        jumps = from_vector([0, 0, 0, t > 0.5, 0, 0])
        links = ("odom", "base", driving(t)), ("map", "odom", jumps), ("base", "wheel", driving(t))
        tree.add(tf_message(*links, stamp_s=100 + t), static=False)
    trajectory = tree.trajectory("lidar")
    assert trajectory.stamps == pytest.approx(100 + stamps)
    assert np.allclose(trajectory.T_world_lidar, [driving(t) @ T_base_lidar for t in stamps])


def test_moving_links_at_different_rates_are_interpolated():
    tree = TfTree()
    for t in np.arange(5) / 4:
        tree.add(tf_message(("base", "lidar", driving(-t)), stamp_s=t), static=False)
    for t in (0, 0.5):
        tree.add_pose("world", "base", t, tf_message(("", "", driving(t))).transforms[0].transform)
    expected = [driving(t) @ driving(-t) for t in (0, 0.25, 0.5)]
    assert np.allclose(tree.trajectory("lidar").T_world_lidar, expected)


def test_turning_wheels_are_no_trajectory():
    tree = tree_of(LIDAR)
    for t in range(3):
        tree.add(tf_message(("base", "wheel", driving(t)), stamp_s=t), static=False)
    assert tree.trajectory("lidar") is None


def test_memory_is_flat_without_history():
    tree, sizes = TfTree(history=False), set()
    for t in range(20):
        tree.add(tf_message(("odom", "base", driving(t)), stamp_s=t), static=False)
        sizes.add(len(pickle.dumps(tree)))
    assert len(sizes) == 1


@pytest.mark.parametrize("frame", ["optical", "right_optical"])
def test_a_right_camera_s_baseline_counts_once(frame):
    links = [("optical", "right_optical", T_left_right)]
    right = from_camera_info(camera_info(P=P_RIGHT, frame=frame))
    loaded = calibration_from_tf(right, tree_of(LIDAR, *CAMERA, *links), "lidar")
    assert np.allclose(loaded.calibration.T_camera_lidar, inverted(T_left_right) @ T_optical_lidar)
    assert ("is added" if frame == "optical" else "is not added") in loaded.origin


@pytest.mark.parametrize("frame_is", ["raw", "rectified"])
@pytest.mark.parametrize("baseline_in", ["P", "tf"])
def test_what_tf_leaves_open_is_ambiguous_until_it_is_stated(frame_is, baseline_in):
    turn, tree = from_vector([0.5, -1, 0.7, 0, 0, 0]), tree_of(LIDAR, *CAMERA)
    right = from_camera_info(camera_info(R=turn[:3, :3], P=P_RIGHT))
    unstated = calibration_from_tf(right, tree, "lidar")
    assert len(unstated.readings) == 4
    with pytest.raises(InputError, match="give --baseline-in P or --baseline-in tf"):
        unstated.refuse_if_ambiguous()

    stated = calibration_from_tf(right, tree, "lidar", stated=Stated(camera_frame_is=frame_is, baseline_in=baseline_in))

    stated.refuse_if_ambiguous()
    rectified = stated.calibration.for_images(rectified=True)
    expected = (P_RIGHT if baseline_in == "P" else P) @ (turn if frame_is == "raw" else np.eye(4)) @ T_optical_lidar
    assert np.allclose(rectified.camera.K @ rectified.T_camera_lidar[:3], expected)


def test_a_right_camera_agrees_with_opencv_s_rectification():
    T_right_left = from_vector([0.5, -1.5, 0.7, -BASELINE_M, 0.004, 0.002])
    turn, shift = T_right_left[:3, :3].copy(), T_right_left[:3, 3:].copy()
    R1, R2, P1, P2, *_ = cv2.stereoRectify(K, np.array(D), K, np.array(D), (1280, 720), turn, shift)
    left, right = from_camera_info(camera_info(R=R1, P=P1)), from_camera_info(camera_info(R=R2, P=P2))
    tree = tree_of(LIDAR, *CAMERA)
    calibration = calibration_from_tf(right, tree, "lidar", left=left).calibration
    assert np.allclose(calibration.T_camera_lidar, T_right_left @ T_optical_lidar)
    rectified = calibration.for_images(rectified=True)
    assert np.allclose(rectified.camera.K @ rectified.T_camera_lidar[:3], P2 @ rigid(R1, (0, 0, 0)) @ T_optical_lidar)
    assert "assuming that the two cameras are parallel" in calibration_from_tf(right, tree, "lidar").origin


@pytest.mark.ros
def test_rospy_messages():
    from genpy import Time
    from geometry_msgs.msg import Pose, TransformStamped

    tree = TfTree()
    for t in range(2):
        stamped = TransformStamped(child_frame_id="lidar")
        stamped.header.frame_id, stamped.header.stamp = "base", Time(t, 500_000_000)
        stamped.transform.rotation.w, stamped.transform.translation.z = 1.0, t
        tree.add(type("TFMessage", (), {"transforms": [stamped]}), static=False)
        pose = Pose()
        pose.orientation.w, pose.position.x = 1.0, 2.0 * t
        tree.add_pose("odom", "base", t + 0.5, pose)
    trajectory = tree.trajectory("lidar")
    assert trajectory.stamps.tolist() == [0.5, 1.5]
    assert trajectory.T_world_lidar[1, :3, 3].tolist() == [2, 0, 1]
