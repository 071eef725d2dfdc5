"""Sensors and calibrations as robots publish them."""

import json
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from sensor_msgs.msg import CameraInfo, CompressedImage, PointCloud2
from sensor_msgs.point_cloud2 import read_points
from tf2_msgs.msg import TFMessage

from lcc_validator.geometry.pose import inverted, to_quaternion
from lcc_validator.io.calibration_file import read_calibration
from lcc_validator.io.calibrations.frame_files.urdf import robot_text
from support.live import cloud_message, drain, header, livox_message, until

pytestmark = pytest.mark.ros


def camera_info(camera, focal_scale=1.0):
    P = np.column_stack([camera.K * [[focal_scale], [focal_scale], [1]], np.zeros(3)])
    matrices = {"D": camera.lens.coefficients, "K": camera.K.ravel(), "R": np.eye(3).ravel(), "P": P.ravel()}
    width, height = camera.size
    return CameraInfo(header=header(0, "camera"), width=width, height=height, distortion_model="plumb_bob", **matrices)


def tf_of(calibration):
    pose = inverted(calibration.T_camera_lidar)
    transform = Transform(Vector3(*pose[:3, 3]), Quaternion(*to_quaternion(pose)))
    return TFMessage([TransformStamped(header(0, "lidar"), "camera", transform)])


def first_info(node, scene, wanted=lambda info: True, also=lambda: None):
    def attempt():
        also()
        node.send(scene)
        time.sleep(0.1)
        return next((info for info in (json.loads(m.data) for m in drain(node.infos)) if wanted(info)), None)

    return until(attempt, "an overlay")


@pytest.mark.parametrize("topic", ["/tf_static", "/tf"])
def test_the_calibration_comes_from_camera_info_and_tf(launch, rig, scene, tmp_path, topic):
    node = launch(calibration="", PWD=str(tmp_path)).ready()
    node.send(scene)
    node.status(f"no CameraInfo topic belongs to {node.namespace}/image; name a calibration file with calibration_file")
    node.publish("camera_info", camera_info(rig.calibration.camera), latch=True)
    until(lambda: (node.send(scene), time.sleep(0.1), "tf has no link" in node.log)[-1])

    first_info(node, scene, also=lambda: node.publish(topic, tf_of(rig.calibration), latch=True))

    node.says("LiDAR to camera from tf: lidar > camera")
    assert node.call("reload_calibration").success
    saved = node.call("save_calibration").message
    assert saved.startswith(str(tmp_path))
    assert read_calibration(saved).T_camera_lidar == pytest.approx(rig.calibration.T_camera_lidar)


def test_another_tools_extrinsic_is_joined_with_camera_info(launch, rig, scene, tmp_path):
    np.savetxt(tmp_path / "extrinsic.txt", rig.calibration.T_camera_lidar, delimiter=",")
    node = launch(calibration=tmp_path / "extrinsic.txt").ready()
    node.publish("camera_info", camera_info(rig.calibration.camera), latch=True)
    assert first_info(node, scene)["valid_projections"] > 3000
    node.says("maps LiDAR to camera and is used as written")


def test_rectified_images_follow_camera_infos_projection(launch, rig, scene):
    node = launch().ready()
    node.configure(image_is_rectified="true")
    before = node.show(scene)[1]["valid_projections"]
    node.publish("camera_info", camera_info(rig.calibration.camera, focal_scale=0.8), latch=True)
    first_info(node, scene, lambda info: info["valid_projections"] != before)
    node.says("rectification from CameraInfo")


def test_livox_points_and_jpeg_images_need_no_converter(launch, scene):
    node, plain = launch().ready(), launch().ready()

    node.publish("cloud", livox_message(scene.cloud.returns(), 5))
    node.publish("image", CompressedImage(header(5, "camera"), "jpeg", cv2.imencode(".jpg", scene.image)[1].tobytes()))

    info, expected = node.answer(5)[1], plain.show(scene)[1]
    assert (info["valid_projections"], info["mean_depth"]) == (expected["valid_projections"], expected["mean_depth"])
    assert info["normalized_mutual_info"] == pytest.approx(expected["normalized_mutual_info"], abs=0.01)


def test_a_cloud_on_the_image_topic_is_named(launch, scene):
    node = launch().ready()
    node.publish("image", cloud_message(scene.cloud, 1))
    node.status("its type is sensor_msgs/PointCloud2, not sensor_msgs/Image")


def test_the_coloured_cloud_is_published_to_a_subscriber(launch, scene):
    node = launch().ready()
    inbox = node.listen("validator/colored_cloud", PointCloud2)
    until(inbox.subscriber.get_num_connections)
    info = node.show(replace(scene, image=np.full_like(scene.image, (10, 20, 30))))[1]
    cloud = inbox.get(timeout=10)
    assert cloud.header.frame_id == "lidar" and 0.8 < cloud.width / info["valid_projections"] <= 1
    rgb = np.float32([point[3] for point in read_points(cloud)])
    assert set(rgb.view(np.uint32).tolist()) == {30 << 16 | 20 << 8 | 10}


def test_a_urdf_gives_the_transform_once_the_frames_are_known(launch, rig, scene, tmp_path):
    (tmp_path / "robot.urdf").write_text(
        robot_text("r", {("lidar", "camera"): inverted(rig.calibration.T_camera_lidar)})
    )
    node = launch(calibration=tmp_path / "robot.urdf").ready()
    node.publish("camera_info", camera_info(rig.calibration.camera), latch=True)
    first_info(node, scene)
    saved = read_calibration(node.call("save_calibration").message)
    assert saved.T_camera_lidar == pytest.approx(rig.calibration.T_camera_lidar, abs=1e-5)
