"""What a robot does to a running node, for the fault tests and the soak. Import this only in tests marked `ros`."""

import json
import os
import pickle
import random
import re
import resource
import select
import signal
import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import rospy
from dynamic_reconfigure.client import Client
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import String

from lcc_validator.settings import PARAMETERS, Settings
from support.live import PATIENCE_S, cloud_message, drain, header, image_message, until
from support.processes import alive, children, session

SENSORS = ("image", "cloud")


class Peer:
    """See peer.py."""

    def __init__(self, role, namespace, state):
        command = [sys.executable, Path(__file__).with_name("peer.py"), role, f"__ns:={namespace}"]
        self.popen = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.tell(state)

    def tell(self, state):
        self.popen.stdin.write(json.dumps(state).encode() + b"\n")

    def ready(self):
        assert select.select([self.popen.stdout], [], [], PATIENCE_S)[0] and self.popen.stdout.readline()
        return self

    def kill(self):
        with self.popen:
            self.popen.kill()


class Robot:
    """Two sensors that stream to a `Validator`, and what comes back. Each of `FAULTS` is over when it returns."""

    def __init__(self, node, frames, folder, rate_hz=10.0, **settings):
        self.node, self.pid, self.settings = node, node_pid(node), Settings(**settings)
        self.state = {"messages": str(folder / "messages"), "rate_hz": rate_hz, "clock_s": 0.0, "variant": "plain"}
        self.shown = deque(maxlen=10_000)
        """Each overlay's arrival, and the wall time of its exposure."""
        self.report, self.recoveries_s = {"verdict": None}, []
        self._saves, self._random = folder / "saves", random.Random(0)
        self._saves.mkdir()
        Path(self.state["messages"]).write_bytes(pickle.dumps(_messages(frames)))
        rospy.set_param(f"{node.namespace}/validator_node/save_directory", str(self._saves))
        node.configure(**settings)
        node.pictures.subscriber.unregister()
        self._topics = [
            rospy.Subscriber(f"{node.namespace}/validator/fused_image", Image, self._see, buff_size=1 << 24),
            rospy.Subscriber(f"{node.namespace}/validator/verdict", String, self._hear),
        ]
        self.peers = {role: Peer(role, node.namespace, self.state) for role in SENSORS}

    def _see(self, picture):
        self.shown.append((time.time(), picture.header.stamp.to_sec() - self.state["clock_s"]))

    def _hear(self, message):
        self.report = json.loads(message.data)

    def stop(self):
        for topic in self._topics:
            topic.unregister()
        while self.peers:
            self.peers.popitem()[1].kill()

    def change(self, **state):
        self.state.update(state)
        for role in SENSORS:
            self.peers[role].tell(self.state)

    def solver(self):
        return until(lambda: next(filter(alive, children(self.pid)), None), "the solver's process")

    def recovers(self):
        """Wait, and note how long, until an image exposed from now on comes back, with a solver running."""
        now = time.time()
        until(lambda: self.shown and now < self.shown[-1][1] < self.shown[-1][0], "an overlay")
        self.solver()
        drain(self.node.infos)
        self.recoveries_s.append(time.time() - now)

    def errors(self):
        """The lines of the node's log that tell of a fault of its own."""
        return [line for line in self.node.log.splitlines() if "a frame failed" in line or "Traceback" in line]

    def judges(self, verdict="pass"):
        """The seconds until this verdict is given with a cloud from now on."""
        now = time.time()

        def given(report):
            return report["verdict"] == verdict and now < report["timestamp"] - self.state["clock_s"] < time.time()

        until(lambda: given(self.report), f"the verdict {verdict}", seconds=3 * PATIENCE_S)
        return time.time() - now

    def publishers_killed(self):
        for role in SENSORS:
            self.peers[role].kill()
            self.peers[role] = Peer(role, self.node.namespace, self.state).ready()

    def clock_jumps(self):
        for clock_s in (-3600.0, 86400.0, -0.5, 5 - time.time(), 0.0):
            self.recovers()
            self.change(clock_s=clock_s)

    def image_size_changes(self):
        self.change(variant="half size")
        self.node.status("but the calibration is for")
        self.change(variant="plain")

    def cloud_layout_changes(self):
        for variant in ("organised", "empty", "no returns", "plain"):
            self.recovers()
            self.change(variant=variant)
            time.sleep(0.4)  # The monitor takes only some of the frames.

    def subscriber_stalls(self):
        self.freeze_a_viewer()
        self.peers.pop("viewer").kill()

    def freeze_a_viewer(self):
        viewer = self.peers["viewer"] = Peer("viewer", self.node.namespace, {})
        viewer.ready().popen.send_signal(signal.SIGSTOP)
        for _ in range(15):  # More pictures than the sockets hold.
            self.recovers()

    def reconfigure_storm(self):
        def rage(changes):
            client = Client(f"{self.node.namespace}/validator_node", timeout=PATIENCE_S)
            for change in changes:
                client.update_configuration(change)
            client.close()

        storms = [[_any_settings(self._random) for _ in range(8)] for _ in range(3)]
        with ThreadPoolExecutor(len(storms) + 2) as threads:
            calls = [threads.submit(rage, changes) for changes in storms]
            calls += [threads.submit(self.node.call, name) for name in ("reload_calibration", "check") * 3]
            for call in calls:
                call.result(3 * PATIENCE_S)
        settings = asdict(self.settings)
        assert settings.items() <= self.node.configure(**settings).items()

    def solver_killed(self):
        solver = self.solver()
        os.kill(solver, signal.SIGKILL)
        until(lambda: not alive(solver))

    def disk_full(self):
        with self.full_disk():
            refusal = self.node.call("save_calibration")
            assert not refusal.success and "cannot be written" in refusal.message
            assert not list(self._saves.iterdir())
        Path(self.node.call("save_calibration").message).unlink()
        assert not list(self._saves.iterdir())

    @contextmanager
    def full_disk(self):
        """No file of the node's can grow past a few bytes, and that includes its logs."""
        soft, hard = resource.prlimit(self.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (100, hard))
        try:
            yield
        finally:
            resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (soft, hard))


FAULTS = (
    Robot.publishers_killed,
    Robot.clock_jumps,
    Robot.image_size_changes,
    Robot.cloud_layout_changes,
    Robot.subscriber_stalls,
    Robot.reconfigure_storm,
    Robot.solver_killed,
    Robot.disk_full,
)


def node_pid(node):
    node.says("started with pid")
    return int(re.search(r"started with pid \[(\d+)", node.log)[1])


def interrupt(pid):
    """The seconds from SIGINT until a node and all that it started are gone."""
    now = time.time()
    os.kill(pid, signal.SIGINT)
    until(lambda: not alive(pid) and not session(pid), "the node's end")
    return time.time() - now


def _any_settings(generator):
    """A third of the parameters, each at any of its values or at one of its limits."""

    def any_value(item):
        if item.limits:
            return generator.choice([*item.limits, type(item.default)(generator.uniform(*item.limits))])
        return generator.choice(item.choices or ([True, False] if isinstance(item.default, bool) else ["", "none.png"]))

    return {name: any_value(item) for name, item in PARAMETERS.items() if generator.random() < 1 / 3}


def _messages(frames):
    image, cloud = frames[0].image, frames[0].cloud
    return {
        "image": {
            "plain": [image_message(frame.image, 0) for frame in frames],
            "half size": [image_message(image[::2, ::2], 0)],
        },
        "cloud": {
            "plain": [cloud_message(frame.cloud, 0) for frame in frames],
            "organised": [_organised(cloud.xyz)],
            "empty": [cloud_message(cloud.select(slice(0)), 0)],
            "no returns": [_organised(np.full_like(cloud.xyz, np.nan))],
        },
    }


def _organised(xyz, height=16):
    """Big-endian doubles in rows, with no intensity."""
    rows = xyz[: len(xyz) // height * height].astype(">f8")
    fields = [PointField(name, 8 * index, PointField.FLOAT64, 1) for index, name in enumerate("xyz")]
    width = len(rows) // height
    return PointCloud2(header(0, "lidar"), height, width, fields, True, 24, 24 * width, rows.tobytes(), False)
