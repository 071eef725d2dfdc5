"""A catkin workspace and a master on loopback, shared by all ROS tests."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.sim.rig import Rig

ROOT = Path(__file__).resolve().parents[2]


def pytest_ignore_collect(config):
    """These files import ROS, so they are not even opened where their tests are left out."""
    chosen = config.getoption("markexpr")
    return True if "not ros" in chosen or chosen == "gpu" else None


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """The package, built and installed, with a master running and this process a node."""
    import rospy

    from support.live import Process

    folder = tmp_path_factory.mktemp("workspace")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    loopback = {"ROS_MASTER_URI": f"http://127.0.0.1:{port}", "ROS_IP": "127.0.0.1", "ROS_HOSTNAME": "127.0.0.1"}
    os.environ.update(loopback, ROS_HOME=str(folder / "home"), PATH=f"/usr/bin:{os.environ['PATH']}")
    for name in ("DISPLAY", "ROS_NAMESPACE", "LCC_PYTHON", "MAKEFLAGS", "MFLAGS"):
        os.environ.pop(name, None)
    # Under `catkin_make run_tests` another build of the package is in the environment. It must not stand in for this.
    for name in ("PYTHONPATH", "CMAKE_PREFIX_PATH", "ROS_PACKAGE_PATH"):
        kept = [part for part in os.environ.pop(name, "").split(":") if part.startswith("/opt/ros")]
        os.environ.update({name: ":".join(kept)} if kept else {})

    (folder / "src").mkdir()
    (folder / "src" / "lcc_validator").symlink_to(ROOT)
    subprocess.run(["catkin_make", "-C", folder, "install", "-DPYTHON_EXECUTABLE=/usr/bin/python3"], check=True)
    master = Process(folder / "devel" / "setup.bash", ["roscore", "-p", port], folder)
    try:
        master.says("started core service")
        rospy.init_node("tests", disable_signals=True, disable_rosout=True)
        yield folder
        rospy.signal_shutdown("done")
    finally:
        master.stop()


@pytest.fixture(scope="session")
def rig():
    return Rig(size=(640, 480), lidar="spin32")


@pytest.fixture(scope="session")
def scene(rig):
    return rig.frame()


@pytest.fixture(scope="session")
def calibration_file(rig, tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "calibration.yaml"
    write_calibration(path, rig.calibration)
    return path


@pytest.fixture
def started():
    """Processes that end with the test."""
    processes = []
    yield processes
    for process in reversed(processes):
        process.stop()


@pytest.fixture
def launch(workspace, calibration_file, tmp_path, started):
    """Starts the node; the result is a `Validator`."""
    from support.live import Validator

    def start(*arguments, calibration=calibration_file, space="devel", **more):
        setup = workspace / space / "setup.bash"
        started.append(Validator(setup, tmp_path, f"calibration_file:={calibration}", *arguments, **more))
        return started[-1]

    return start


@pytest.fixture
def run(workspace, tmp_path, started):
    """Starts any command in the devel space; the result is a `Process`."""
    from support.live import Process

    def start(*command, **environment):
        started.append(Process(workspace / "devel" / "setup.bash", command, tmp_path, **environment))
        return started[-1]

    return start
