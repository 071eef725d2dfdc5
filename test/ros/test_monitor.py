"""The verdict in the running node."""

import itertools
import json
import os
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rospy
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import String
from std_srvs.srv import Trigger

from lcc_validator.geometry.pose import inverted, perturbed, pose_error
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.calibration_file import read_calibration, write_calibration
from lcc_validator.sim.rig import Rig
from support.bumps import bumped
from support.live import cloud_message, drain, image_message, until
from support.processes import alive, children
from support.verdicts import assert_reads

pytestmark = pytest.mark.ros

RIG = Rig(motion="standing", seed=4, size=(640, 480))


@pytest.fixture(scope="module")
def frames():
    return list(RIG.frames(4))


@pytest.fixture(scope="module")
def calibration_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "calibration.yaml"
    write_calibration(path, RIG.calibration)
    return path


class Robot:
    """Streams frames to a node at 10 Hz; `bump` moves its LiDAR, `clock` is its time, `frozen` a Frame's field."""

    def __init__(self, node, frames):
        self.node, self.bump, self.clock, self.frozen = node, [0] * 6, 1000.0, ""
        self.verdicts, self._stopped = node.listen("validator/verdict", String), threading.Event()
        self._thread = threading.Thread(target=self._stream, args=(frames,))
        self._thread.start()

    def _stream(self, frames):
        for frame in itertools.takewhile(lambda _: not self._stopped.wait(0.1), itertools.cycle(frames)):
            self.clock += 0.1
            frame = replace(frame, **{self.frozen: getattr(frames[0], self.frozen)}) if self.frozen else frame
            self.node.send(bumped(frame, RIG.calibration, self.bump), stamp=self.clock)

    def verdict(self, wanted, holds=lambda report: True, seconds=90):
        def matching():
            reports = (json.loads(message.data) for message in drain(self.verdicts))
            return next((report for report in reports if report["verdict"] == wanted and holds(report)), None)

        return until(matching, f"the verdict {wanted}", seconds)

    def stop(self):
        self._stopped.set()
        self._thread.join()


@pytest.fixture
def robot(launch, frames, started):
    started.append(Robot(launch().ready(), frames))
    return started[-1]


def solver_of(node):
    """The monitor's process id, if it runs: the node is the child of roslaunch."""
    return next((grandchild for child in children(node.popen.pid) for grandchild in children(child)), None)


def test_a_bump_is_named_and_the_alarm_clears(robot):
    node = robot.node
    robot.verdict("pass")
    assert node.status("pass", index=1).level == 0

    robot.bump = [0, 0, 1, 0, 0, 0]
    axes = robot.verdict("fail")["axes"]
    assert [name for name, axis in axes.items() if axis["status"] == "fail"] == ["yaw"]
    assert axes["yaw"]["error"] == pytest.approx(1, abs=0.15)
    assert node.status("fail: yaw +", index=1).level == 2
    node.says("fail: yaw +")

    robot.bump = [0] * 6
    robot.verdict("pass")


def test_a_frozen_sensor_is_named_and_ends_the_pass_until_it_recovers(robot):
    node = robot.node
    for field, sensor in (("image", "camera"), ("cloud", "lidar")):
        robot.verdict("pass")
        robot.frozen = field
        (finding,) = robot.verdict("inconclusive", seconds=10)["findings"]
        assert (finding["code"], finding["sensor"]) == ("sensor_frozen", sensor)
        assert f"{node.namespace}/{field}" in finding["message"] and "give it noise" in finding["message"]
        assert node.status("repeats the same").level == 2 and node.status("repeats the same", index=1).level != 0
        assert node.call("check").message.startswith("inconclusive")
        robot.frozen = ""
    assert not robot.verdict("pass")["findings"]


def test_what_is_saved_is_what_the_overlay_shows(robot):
    node = robot.node
    node.configure(nudge_pitch=1.5, refine_preview_sec=600.0)
    robot.verdict("fail")
    refined = Path(node.call("refine").message.split(": ")[0])

    shown = Path(node.call("save_calibration").message)
    assert np.array_equal(read_calibration(shown).T_camera_lidar, read_calibration(refined).T_camera_lidar)

    node.configure(nudge_pitch=1.0)
    nudged = Path(node.call("save_calibration").message)
    assert [path.stem.rpartition("_")[2] for path in (refined, shown, nudged)] == ["refined", "refined", "nudged"]
    assert nudged.name.startswith(f"calibration_{node.namespace[1:]}-image_")
    comments = " ".join(line for line in nudged.read_text().splitlines() if line.startswith("#"))
    for words in (f"camera {node.namespace}/image", "pitch +1 deg", str(nudged.with_name("calibration.yaml"))):
        assert words in comments


def test_the_verdict_follows_a_slider_and_a_clock_jump_clears_the_window(robot):
    robot.verdict("pass")
    robot.node.configure(nudge_z=0.2)
    report = robot.verdict("fail")
    assert report["nudge"]["z"] == 0.2 and report["axes"]["z"]["error"] == pytest.approx(0.2, abs=0.03)

    robot.node.configure(translation_tolerance=0.3, rotation_tolerance=0.7, window_frames=5)
    report = robot.verdict("pass", lambda report: report["window"]["frames"] == 5)
    assert (report["axes"]["z"]["tolerance"], report["axes"]["yaw"]["tolerance"]) == (0.3, 0.7)
    for leap_s in (-500, 500):
        robot.clock += leap_s
        assert robot.verdict("inconclusive")["waiting_for"] == "the first frames"
        robot.verdict("pass")


def test_two_ticks_correct_a_paused_bag_and_save_it(robot):
    node = robot.node
    node.configure(nudge_yaw=1.5, nudge_y=0.12)
    robot.verdict("fail", lambda report: report["window"]["frames"] >= 8)
    robot.stop()
    node.configure(fine_yaw=0.5)
    assert robot.verdict("fail", lambda report: report["nudge"]["yaw"] == 2)["axes"]["yaw"]["error"] == pytest.approx(
        2, abs=0.1
    )

    assert node.configure(apply_estimate=True)["apply_estimate"] is False
    node.configure(save_nudged=True)
    robot.verdict("pass")
    node.says("Saved /")
    saved = read_calibration(node.log.partition("Saved ")[2].partition(".yaml")[0] + ".yaml")
    assert_reads(pose_error(saved.T_camera_lidar, RIG.calibration.T_camera_lidar), np.zeros(6), deg=0.15)


def test_modes_and_the_check_service(robot):
    node = robot.node
    robot.verdict("pass")
    node.configure(monitor_mode="off")
    assert "monitor_mode" in robot.verdict("inconclusive")["waiting_for"]
    until(lambda: solver_of(node) is None)
    assert (node.call("check").success, node.call("check").message) == (False, "monitor_mode is off")

    node.configure(monitor_mode="on_request")
    assert "check service" in robot.verdict("inconclusive")["waiting_for"]
    time.sleep(3)
    assert drain(robot.verdicts) == []
    until(lambda: node.call("check").message == "pass")
    assert robot.verdict("pass")["requested"]

    node.configure(monitor_mode="periodic", monitor_period_sec=1.0)
    assert not robot.verdict("pass", lambda report: not report["requested"])["requested"]


def test_the_refine_service_saves_and_previews_but_changes_nothing(robot):
    node = robot.node
    infos = node.listen("validator/validation_info", String)

    def previewing(wanted):
        drain(infos)
        return until(lambda: any(json.loads(info.data)["preview"] == wanted for info in drain(infos)), "the preview")

    node.configure(nudge_pitch=1.5, refine_preview_sec=2.0)
    robot.verdict("fail")
    answer = node.call("refine")
    assert answer.success and previewing(True) and previewing(False)

    saved = read_calibration(answer.message.split(": ")[0])
    assert_reads(pose_error(saved.T_camera_lidar, RIG.calibration.T_camera_lidar), np.zeros(6), deg=0.15)
    assert node.call("check").message.startswith("fail (nudged): pitch +1.")


def test_a_slip_of_convention_is_named_and_old_frames_leave_the_window(launch, frames, started, tmp_path):
    write_calibration(
        tmp_path / "slip.yaml", replace(RIG.calibration, T_camera_lidar=inverted(RIG.calibration.T_camera_lidar))
    )
    started.append(robot := Robot(launch(calibration=tmp_path / "slip.yaml").ready(), frames))
    assert "inverted_transform" in [finding["code"] for finding in robot.verdict("fail")["findings"]]

    robot.node.configure(window_sec=5.0)
    robot.stop()
    assert robot.verdict("inconclusive")["window"]["frames"] == 0
    assert "nothing is saved" in robot.node.call("refine").message


def test_the_overlay_shows_the_verdict(launch, frames):
    node = launch().ready()
    shown = node.show(frames[0])[0]
    node.configure(show_verdict=False)
    plain = node.show(frames[0])[0]
    assert shown[-100:, :100].mean() < 0.6 * plain[-100:, :100].mean()


def test_the_solver_is_nice_restarts_when_killed_and_ends_with_the_node(robot):
    robot.verdict("pass")
    first = solver_of(robot.node)
    assert os.getpriority(os.PRIO_PROCESS, first) > os.getpriority(os.PRIO_PROCESS, robot.node.popen.pid)
    os.kill(first, signal.SIGKILL)
    robot.verdict("inconclusive")
    robot.verdict("pass")
    second = solver_of(robot.node)
    robot.stop()
    robot.node.stop()
    assert second != first and not Path(f"/proc/{second}").exists()


def test_two_cameras_on_one_lidar(run, frames, tmp_path):
    wrong = replace(RIG.calibration, T_camera_lidar=perturbed(RIG.calibration.T_camera_lidar, [0, 2, 0, 0, 0, 0]))
    write_calibration(tmp_path / "front.yaml", RIG.calibration)
    write_calibration(tmp_path / "rear.yaml", wrong)
    arguments = ("cameras:=front rear", "cloud_topic:=/both", f"calibration_files:={tmp_path}/{{}}.yaml")
    run("roslaunch", "lcc_validator", "cameras.launch", *arguments)
    verdicts, stream = {}, itertools.cycle(frames)
    lidar = rospy.Publisher("/both", PointCloud2, queue_size=1)
    cameras = [rospy.Publisher(f"/{name}/image_raw", Image, queue_size=1) for name in ("front", "rear")]
    for name in ("front", "rear"):
        keep = lambda message, name=name: verdicts.update({name: json.loads(message.data)["verdict"]})  # noqa: E731
        rospy.Subscriber(f"/{name}/validator/verdict", String, keep)

    def judged():
        frame, stamp = next(stream), time.time()
        lidar.publish(cloud_message(frame.cloud, stamp))
        for camera in cameras:
            camera.publish(image_message(frame.image, stamp))
        time.sleep(0.1)
        return verdicts == {"front": "pass", "rear": "fail"}

    until(judged, "both verdicts", seconds=90)
    answer = rospy.ServiceProxy("/rig_node/check", Trigger)()
    assert answer.success and answer.message.startswith("fail: /rear/image_raw fail: pitch"), answer.message
    rig = json.loads(rospy.wait_for_message("/validator/rig_verdict", String, 30).data)
    assert rig["verdict"] == "fail" and list(rig["cameras"]) == ["/front/image_raw", "/rear/image_raw"]
    statuses = (rospy.wait_for_message("/diagnostics", DiagnosticArray, 30).status[0] for _ in range(200))
    assert next(status for status in statuses if status.name == "rig_node: calibration").level == 2


@pytest.mark.parametrize(("bump", "code"), [(np.zeros(6), 0), ([0, 0, 0, 0, 0.3, 0], 1)])
def test_validate_bag_exits_with_the_verdict(run, frames, tmp_path, bump, code):
    def stream():
        for index, frame in zip(range(30), itertools.cycle(frames)):
            moved = bumped(frame, RIG.calibration, bump)
            yield replace(moved, stamp=1000 + index / 10, cloud=replace(moved.cloud, stamp=1000 + index / 10))

    write_bag(tmp_path / "drive.bag", stream(), RIG.calibration)
    command = run("rosrun", "lcc_validator", "validate_bag", "drive.bag", "--json", "result.json")
    assert command.popen.wait(120) == code, command.log
    assert json.loads((tmp_path / "result.json").read_text())["axes"]["y"]["error"] == pytest.approx(bump[4], abs=0.04)


def test_validate_bag_and_the_launch_files_keep_a_foreign_file(run, frames, tmp_path):
    write_bag(tmp_path / "drive.bag", frames, RIG.calibration)
    mine = tmp_path / "mine.png"
    mine.write_text("mine")
    launch = ("roslaunch", "lcc_validator", f"bag:={tmp_path / 'drive.bag'}", "gui:=false")
    for command in (
        ("rosrun", "lcc_validator", "validate_bag", "drive.bag", "--json", mine),
        (*launch, "validate_bag.launch", f"result:={mine}"),
        (*launch, "demo.launch", f"save:={mine}"),
    ):
        process = run(*command)
        process.popen.wait(60)
        assert mine.read_text() == "mine" and f"{mine}: exists" in process.log, process.log


def test_validate_bag_takes_its_master_and_its_scratch_folder_along_on_sigterm(run, frames, tmp_path):
    write_bag(tmp_path / "drive.bag", frames, RIG.calibration)
    (tmp_path / "scratch").mkdir()
    command = run("rosrun", "lcc_validator", "validate_bag", "drive.bag", "rate:=0.1", TMPDIR=str(tmp_path / "scratch"))
    command.says("taken as raw")
    (roslaunch,) = children(command.popen.pid)
    started = children(roslaunch)
    command.popen.terminate()
    assert command.popen.wait(60) == 143 and not list((tmp_path / "scratch").iterdir())
    assert not any(map(alive, [roslaunch, *started]))


def test_validate_bag_refuses_what_is_no_bag(run, tmp_path):
    (tmp_path / "drive.bag").write_text("not a bag\n")
    command = run("rosrun", "lcc_validator", "validate_bag", "drive.bag")
    assert command.popen.wait(60) == 2 and command.log.count("\n") == 1, command.log
