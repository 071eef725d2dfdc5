"""The node stays up and leaves nothing behind. How quickly it does so is for bench/soak.py to measure."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import rospy
from diagnostic_msgs.msg import DiagnosticStatus

from lcc_validator.io.calibration_file import read_calibration, write_calibration
from lcc_validator.sim.rig import Rig
from support.faults import FAULTS, Robot, interrupt
from support.live import PATIENCE_S, Validator, until
from support.processes import alive, holdings

pytestmark = pytest.mark.ros

RIG = Rig(motion="standing", seed=4, size=(640, 480))


@pytest.fixture(scope="module")
def start(workspace, tmp_path_factory):
    frames = list(RIG.frames(4))

    @contextmanager
    def start(**settings):
        folder = tmp_path_factory.mktemp("faults")
        write_calibration(folder / "rig.yaml", RIG.calibration)
        with ExitStack() as cleanup:
            node = Validator(workspace / "devel" / "setup.bash", folder, f"calibration_file:={folder / 'rig.yaml'}")
            cleanup.callback(node.stop)
            robot = Robot(node.ready(), frames, folder, **settings)
            cleanup.callback(robot.stop)
            robot.recovers()
            yield robot

    return start


@pytest.fixture(scope="module")
def robot(start):
    """One node takes all the faults in turn, as a robot's does."""
    with start(window_sec=5.0) as robot:
        yield robot


@pytest.mark.parametrize("fault", FAULTS)
def test_the_overlay_comes_back(robot, fault):
    solver = robot.solver()
    fault(robot)
    robot.recovers()
    assert alive(solver) or fault in (Robot.solver_killed, Robot.reconfigure_storm)
    assert not robot.errors()


def test_all_threads_share_one_heap(robot):
    """glibc reserves each further heap as 64 MiB on such a boundary, and closes the part that it has not used."""
    maps = [line.split() for line in Path(f"/proc/{robot.pid}/maps").read_text().splitlines()]
    closed_ends = [int(span.split("-")[1], 16) for span, access, *rest in maps if access == "---p" and len(rest) == 3]
    assert closed_ends  # Each thread's stack has such a guard.
    assert not [end for end in closed_ends if end % (64 << 20) == 0]


def test_processes_that_come_and_go_leave_no_thread_or_socket(robot):
    def restart_all():
        robot.publishers_killed()
        robot.solver_killed()
        robot.recovers()
        return holdings(robot.pid)

    before = restart_all()
    for _ in range(3):
        restart_all()
    # One of each comes and goes with a call to the solver or the master.
    until(lambda: all(holdings(robot.pid)[kind] <= before[kind] + 1 for kind in ("threads", "files")))


def test_a_pass_does_not_outlive_its_frames(robot):
    robot.judges("pass")
    robot.change(variant="half size")
    robot.node.status("but the calibration is for")
    until(lambda: robot.node.status(index=1).level == DiagnosticStatus.STALE)
    until(lambda: robot.report["verdict"] == "inconclusive")
    assert robot.node.call("check").message.startswith("inconclusive")
    robot.change(variant="plain")


def test_a_frozen_solver_leaves_no_pass_standing(robot):
    robot.judges("pass")
    os.kill(solver := robot.solver(), signal.SIGSTOP)
    try:
        until(lambda: robot.report["verdict"] == "inconclusive")
        assert robot.node.status("inconclusive", index=1).level == DiagnosticStatus.STALE
        robot.recovers()
    finally:
        os.kill(solver, signal.SIGCONT)


def test_alarms_are_raised_although_no_log_can_be_written(robot):
    with robot.full_disk():
        assert robot.node.configure(nudge_yaw=2.0)["nudge_yaw"] == 2.0
        robot.judges("fail")


def test_sigint_while_saving_with_solver_and_viewer_frozen(robot):
    def save():
        with suppress(rospy.ServiceException, rospy.ROSException, OSError):
            for _ in range(2000):
                saved.append(robot.node.call("save_calibration").message)

    saved = []
    robot.freeze_a_viewer()
    os.kill(robot.solver(), signal.SIGSTOP)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(save)
        until(lambda: len(saved) > 3)
        interrupt(robot.pid)
    robot.node.says("process has finished cleanly")
    for path in Path(saved[0]).parent.iterdir():
        assert read_calibration(path).camera.size == RIG.size


def test_the_solver_does_not_outlive_a_killed_node(start):
    with start() as robot:
        solver = robot.solver()
        os.kill(robot.pid, signal.SIGKILL)
        until(lambda: not alive(solver))


@pytest.mark.parametrize("delay_s", [0.0, 0.02, 0.1, 0.3])
def test_sigint_while_starting(run, calibration_file, delay_s):
    name = f"hasty_{round(1000 * delay_s)}"
    node = run("rosrun", "lcc_validator", "validator_node", f"__name:={name}", f"_calibration_file:={calibration_file}")
    until(lambda: rospy.has_param(f"/{name}/calibration_file"))
    time.sleep(delay_s)
    for _ in range(2):  # Ctrl-C reaches a node twice: from the terminal, and from roslaunch.
        node.popen.send_signal(signal.SIGINT)
    assert node.popen.wait(PATIENCE_S) == 0 and "Traceback" not in node.log, node.log
    with pytest.raises(ProcessLookupError):
        os.killpg(node.popen.pid, 0)
