"""Starting, stopping, the services, and what the node says when things go wrong."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
import rospkg
import rospy
from sensor_msgs.msg import Image

from lcc_validator.geometry.pose import pose_error
from lcc_validator.io.calibration_file import read_calibration, write_calibration
from support.live import PATIENCE_S, cloud_message, drain, image_message, until
from support.needs import lacking

pytestmark = pytest.mark.ros

ORIGINAL_KEYS = {
    *("timestamp", "projection_ratio", "edge_overlap_score", "normalized_mutual_info", "valid_projections"),
    *("total_points", "processing_time_ms", "min_depth", "max_depth", "mean_depth", "processing_fps"),
}


def python_with(folder, python, *paths):
    """A command for `python:=` that runs a Python with more folders at the end of its path."""
    script = folder / "python"
    extra = shlex.quote(":".join(map(str, paths)))
    script.write_text(f'#!/bin/sh\nPYTHONPATH=$PYTHONPATH:{extra} exec {shlex.quote(str(python))} "$@"\n')
    script.chmod(0o755)
    return f"python:={script}"


@pytest.mark.parametrize("space", ["devel", "install"])
def test_overlay_and_json_from_either_space(launch, scene, space):
    node = launch(space=space).ready()
    picture, info = node.show(scene)
    assert picture.shape == scene.image.shape and 0.05 < (picture != scene.image).any(axis=2).mean() < 0.6
    assert set(info) >= ORIGINAL_KEYS and info["backend"] == "numpy" and info["valid_projections"] > 3000
    node.says("taken as raw: plumb_bob")
    node.stop()
    assert "Traceback" not in node.log and "escalating" not in node.log


@pytest.mark.parametrize(("stack", "reason"), [("noetic", "No module named 'cupy'"), ("noetic-cupy", "import CuPy")])
def test_the_node_runs_on_python_38(launch, scene, tmp_path, stack, reason):
    python = Path(os.environ.get("LCC_STACKS", "-"), stack, "bin", "python")
    if not python.exists():
        lacking("scripts/test installs the Python 3.8 stacks")
    own_path = subprocess.check_output([python, "-Ic", "import sys; print(*sys.path)"], text=True).split()
    ros_path = [Path(module.__file__).parents[1] for module in (rospy, rospkg)]  # On Noetic these lie apart.
    node = launch(python_with(tmp_path, python, *own_path, *ros_path)).ready()
    node.configure(color_by="intensity", remove_hidden_points=True, show_edge_overlay=True)
    info = node.show(scene)[1]
    assert info["valid_projections"] > 3000
    assert node.call("save_calibration").success
    assert info["backend"] == "cupy" or reason in node.log


def test_a_gpu_error_falls_back_to_numpy_and_is_said_once(launch, scene, tmp_path):
    python = python_with(tmp_path, sys.executable, Path(__file__).parents[1] / "support" / "stand_in")
    node = launch(python, "backend:=cupy", space="install", STAND_IN_FAULT_FILE=str(tmp_path / "fault")).ready()
    until(lambda: node.show(scene)[1]["backend"] == "cupy", "the GPU to take over")
    node.says("using NumPy meanwhile")
    (tmp_path / "fault").touch()
    assert [node.show(scene)[1]["backend"] for _ in range(3)] == ["numpy"] * 3
    assert node.log.count("the GPU failed") == 1


def test_a_bad_calibration_file_stops_the_launch_with_one_line(launch, tmp_path):
    (tmp_path / "bad.yaml").write_text("K_0: [600, 0, 320, 0, 600, 240, 0, 0, 1]\nC_0: [0, 0, 0, 0]\nE_0: [1, 2]\n")
    node = launch(calibration="bad.yaml", PWD=str(tmp_path))
    node.popen.wait(30)
    (line,) = [line for line in node.log.splitlines() if "FATAL" in line]
    assert f"{tmp_path / 'bad.yaml'}: " in line and "E_0" in line and "Traceback" not in node.log


def test_save_and_reload(launch, scene, calibration_file, tmp_path):
    original = calibration_file.read_bytes()
    node = launch().ready()
    node.configure(nudge_yaw=1.5, nudge_z=-0.1)
    nudged = node.show(scene)[1]

    first, second = node.call("save_calibration"), node.call("save_calibration")

    assert first.success and second.success and first.message != second.message
    assert calibration_file.read_bytes() == original
    saved, given = (read_calibration(path).T_camera_lidar for path in (first.message, calibration_file))
    assert pose_error(saved, given) == pytest.approx([0, 0, 1.5, 0, 0, -0.1], abs=1e-9)

    rospy.set_param(f"{node.namespace}/validator_node/calibration_file", str(tmp_path / "absent.yaml"))
    assert not node.call("reload_calibration").success
    assert node.show(scene)[1]["nudge"] == nudged["nudge"]

    rospy.set_param(f"{node.namespace}/validator_node/calibration_file", first.message)
    assert node.call("reload_calibration").success
    reloaded = node.show(scene)[1]
    assert reloaded["nudge"] is None and reloaded["mean_depth"] == pytest.approx(nudged["mean_depth"])

    rospy.set_param(f"{node.namespace}/validator_node/save_directory", str(tmp_path / "absent"))
    assert "cannot be written" in node.call("save_calibration").message


def test_it_says_which_topic_is_missing_and_how_far_apart_the_clocks_are(launch, scene):
    elsewhere = rospy.Publisher("/elsewhere/image_raw", Image, queue_size=1)
    node = launch().ready()
    message = node.status(f"no message on {node.namespace}/cloud").message
    elsewhere.unregister()
    assert f"no message on {node.namespace}/image; set image_topic to one of" in message
    assert "/elsewhere/image_raw" in message

    def mismatched_clocks():
        node.send(scene, stamp=1.7e9 + time.monotonic(), cloud_lag_s=1.7e9 - 500)
        time.sleep(0.1)
        return "do not pair" in node.log

    until(mismatched_clocks)
    node.says("s ahead of cloud stamps; set sync_mode to latest_pair")
    status = node.status("do not pair")
    assert status.level == 2 and "image stamps are 1699999" in status.message and " Hz) and clouds (" in status.message


def test_malformed_messages_are_named_and_survived(launch, scene):
    node = launch().ready()
    short, fieldless = image_message(scene.image, 10), cloud_message(scene.cloud, 11)
    short.data, fieldless.fields = short.data[:100], []
    pairs = [
        (short, cloud_message(scene.cloud, 10), f"{node.namespace}/image: "),
        (image_message(scene.image, 11), fieldless, f"{node.namespace}/cloud: "),
        (image_message(scene.image[:240, :320], 12), cloud_message(scene.cloud, 12), "320x240 but the calibration"),
    ]
    for image, cloud, complaint in pairs:
        node.publish("image", image)
        node.publish("cloud", cloud)
        node.status(complaint)
    assert node.show(scene)[1]["valid_projections"] > 3000


def test_under_overload_old_frames_are_dropped(launch, rig, scene, tmp_path):
    camera, scene = rig.calibration.camera, replace(scene, image=cv2.resize(scene.image, (1920, 1080)))
    write_calibration(tmp_path / "1080p.yaml", replace(rig.calibration, camera=camera.resized(scene.size)))
    node = launch(calibration=tmp_path / "1080p.yaml").ready()
    heavy = {"enable_accumulation": True, "accumulation_frames": 100, "accumulation_max_points": 10_000_000}
    node.configure(**heavy, accumulation_time_sec=10.0, remove_hidden_points=True, render_rate_hz=240.0)
    for index in range(150):
        last = node.send(scene, stamp=100 + index / 30)
        time.sleep(0.005)
    stamps = [json.loads(info.data)["timestamp"] for info in drain(node.infos)]
    in_time = len(stamps)
    while not stamps or stamps[-1] < last - 1e-6:
        stamps.append(json.loads(node.infos.get(timeout=PATIENCE_S).data)["timestamp"])
    values = {item.key: int(item.value) for item in node.status().values if item.key.endswith("pairs")}
    assert len(stamps) - in_time <= 10  # the test's own queue, and what the sockets hold
    assert 0 < values["dropped_pairs"] <= values["pairs"] - len(stamps)
