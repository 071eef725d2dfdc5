"""The node under `rosbag play`."""

import json

import cv2
import pytest
import rospy

from lcc_validator.cli.main import main
from lcc_validator.io.bag_writer import write_bag
from support.live import drain, until

pytestmark = pytest.mark.ros

TOPICS = ("image_topic:=/camera/image_raw", "cloud_topic:=/cloudpoints")


@pytest.fixture(scope="module")
def bag(rig, tmp_path_factory):
    path = tmp_path_factory.mktemp("bag") / "a short drive.bag"
    write_bag(path, rig.frames(10))
    return path


@pytest.fixture
def sim_time(workspace):
    yield lambda: rospy.set_param("/use_sim_time", True)
    rospy.set_param("/use_sim_time", False)


def test_a_real_drive_gives_overlays(launch, run, shared_data, tmp_path):
    assert main(["bag", str(shared_data / "kitti_drive"), str(tmp_path / "drive.bag")]) == 0
    node = launch(*TOPICS, calibration=shared_data / "kitti_drive" / "calibration.yaml").ready()
    run(
        "rosbag",
        "play",
        "--wait-for-subscribers",
        "-r",
        2,
        "drive.bag",
        "--topics",
        "/camera/image_raw",
        "/cloudpoints",
    )
    until(lambda: node.infos.qsize() >= 20 and node.pictures.qsize() >= 15)
    for info in (json.loads(message.data) for message in drain(node.infos)):
        assert info["timestamp"] - info["cloud_timestamp"] == pytest.approx(0.0105, abs=0.002)
        assert 15_000 < info["valid_projections"] < 21_000


@pytest.mark.parametrize("clock", [[], ["--clock"]])
def test_every_lap_of_a_loop_gives_output(launch, run, bag, sim_time, clock):
    if clock:
        sim_time()
    node = launch(*TOPICS).ready()
    node.status("no message on /cloudpoints")  # said although a simulated clock stands still
    node.configure(enable_accumulation=True)
    run("rosbag", "play", "--loop", *clock, bag, "--topics", "/camera/image_raw", "/cloudpoints")
    infos = []

    def laps():
        infos.extend(json.loads(message.data) for message in drain(node.infos))
        return [index for index in range(1, len(infos)) if infos[index]["timestamp"] < infos[index - 1]["timestamp"]]

    until(lambda: len(laps()) >= 3, "three laps")
    starts = laps()
    assert min(later - earlier for earlier, later in zip(starts, starts[1:])) >= 5
    assert all(info["timestamp"] == info["cloud_timestamp"] for info in infos)


def test_the_demo_saves_an_overlay_and_ends(launch, bag, tmp_path):
    demo = launch(*TOPICS, f"bag:={bag}", f"save:={tmp_path / 'overlay.png'}", launch="demo.launch")
    assert demo.popen.wait(60) == 0
    assert cv2.imread(str(tmp_path / "overlay.png")).shape == (480, 640, 3), demo.log


def test_lcc_runs_through_rosrun(run, shared_data, tmp_path):
    command = run("rosrun", "lcc_validator", "lcc", "overlay", shared_data / "nuscenes_front", "--output", "pictures")
    assert command.popen.wait(60) == 0, command.log
    assert len(list((tmp_path / "pictures").iterdir())) == 1
