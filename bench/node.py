"""Times the node over its topics, beside any other validator node. Run it in a sourced workspace.

One pair is sent at a time, so the round trip holds transport, decoding, work and publishing.
"""

from __future__ import annotations

import argparse
import json
import os
import queue
import shlex
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Iterator

import rospy
from std_msgs.msg import String

from lcc_validator.io.calibration_file import write_calibration

from workloads import WORKLOADS, source_frames, workload

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.live import cloud_message, image_message, until

OURS = "roslaunch lcc_validator validator.launch backend:=numpy"
WARM_UP = 5


@contextmanager
def running(*command: str) -> Iterator[None]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait()


def measure(pairs: list[tuple[Any, Any]], count: int) -> tuple[float, float]:
    """Median processing time and round trip in ms, of whatever node is running."""
    pictures, infos = queue.Queue(), queue.Queue()
    topics = [
        *(rospy.Publisher(name, type(kind), queue_size=2) for name, kind in zip(("/image", "/cloud"), pairs[0])),
        rospy.Subscriber("/validator/fused_image", rospy.AnyMsg, pictures.put, buff_size=1 << 26, tcp_nodelay=True),
        rospy.Subscriber("/validator/validation_info", String, infos.put, tcp_nodelay=True),
    ]
    until(lambda: all(topic.get_num_connections() for topic in topics), "the node")
    results = []
    for index, pair in enumerate(islice(cycle(pairs), WARM_UP + count)):
        time.sleep(0.06 + 0.007 * (index % 5))  # an uneven beat, in case the node polls
        start, stamp = time.perf_counter(), rospy.Time.now()
        for publisher, message in zip(topics, pair):
            message.header.stamp = stamp
            publisher.publish(message)
        pictures.get(timeout=10)
        processing_ms = json.loads(infos.get(timeout=10).data)["processing_time_ms"]
        results.append((processing_ms, 1e3 * (time.perf_counter() - start)))
    for topic in topics:
        topic.unregister()
    processing_ms, round_trip_ms = map(statistics.median, zip(*results[WARM_UP:]))
    return processing_ms, round_trip_ms


def compare(args: argparse.Namespace, calibration_file: Path) -> None:
    source = source_frames(args.data)
    given = [f"calibration_file:={calibration_file}", "image_topic:=/image", "cloud_topic:=/cloud", "gui:=false"]
    for name in WORKLOADS:
        frames, calibration = workload(name, *source)
        write_calibration(calibration_file, calibration)
        pairs = [(image_message(frame.image, 0), cloud_message(frame.cloud, 0)) for frame in frames]
        results = []
        for command in filter(None, (OURS, args.peer)):
            with running(*shlex.split(command), *given):
                results.append(measure(pairs, args.frames))
        for what, (ours, *peers) in zip(("processing", "round trip"), zip(*results)):
            against = "".join(f"   peer {peer:7.1f} ms   {peer / ours:4.1f} times" for peer in peers)
            print(f"{name:<7} {what:<11} {ours:6.1f} ms{against}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a roslaunch command that takes the same arguments as validator.launch")
    parser.add_argument("--data", type=Path, help="a recording to use instead of the simulator")
    parser.add_argument("--frames", type=int, default=60)
    args = parser.parse_args()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    os.environ.update(ROS_MASTER_URI=f"http://127.0.0.1:{port}", ROS_IP="127.0.0.1", ROS_HOSTNAME="127.0.0.1")
    with running("roscore", "-p", str(port)), tempfile.TemporaryDirectory() as folder:
        rospy.init_node("benchmark", disable_signals=True, disable_rosout=True)
        compare(args, Path(folder, "calibration.yaml"))
        rospy.signal_shutdown("done")


if __name__ == "__main__":
    main()
