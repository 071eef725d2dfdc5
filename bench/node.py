"""Times the node over its topics, beside any other validator node. Run it in a sourced workspace.

One pair is sent at a time, so the round trip holds transport, decoding, work and publishing.
"""

from __future__ import annotations

import argparse
import json
import queue
import shlex
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Sequence

import rospy
from std_msgs.msg import String

from lcc_validator.io.calibration_file import write_calibration
from support.live import cloud_message, image_message, until
from support.processes import running

from master import private_master
from workloads import WORKLOADS, source_frames, workload

OURS = "roslaunch lcc_validator validator.launch backend:=numpy"
# The original goes back to these after its first frame, whatever it was launched with.
IMAGE, CLOUD = "/image_raw", "/cloudpoints"


def launch_arguments(calibration_file: Path) -> list[str]:
    return [f"calibration_file:={calibration_file}", f"image_topic:={IMAGE}", f"cloud_topic:={CLOUD}", "gui:=false"]


def measure(
    pairs: list[tuple[Any, Any]], count: int, outputs: Sequence[str] = ("fused_image",), warm_up: int = 5
) -> tuple[float, float]:
    """Median processing time and round trip in ms, of whatever node is running, until all these outputs are back."""
    inboxes = {name: queue.Queue() for name in (*outputs, "validation_info")}
    publishers = [rospy.Publisher(name, type(kind), queue_size=2) for name, kind in zip((IMAGE, CLOUD), pairs[0])]
    topics = publishers + [
        rospy.Subscriber(f"/validator/{name}", rospy.AnyMsg, inbox.put, buff_size=1 << 26, tcp_nodelay=True)
        for name, inbox in inboxes.items()
    ]
    until(lambda: all(topic.get_num_connections() for topic in topics), "the node")
    results = []
    for index, pair in enumerate(islice(cycle(pairs), warm_up + count)):
        time.sleep(0.06 + 0.007 * (index % 5))  # an uneven beat, in case the node polls
        start, stamp = time.perf_counter(), rospy.Time.now()
        for publisher, message in zip(publishers, pair):
            message.header.stamp = stamp
            publisher.publish(message)
        *_, info = [inbox.get(timeout=10) for inbox in inboxes.values()]
        trip_ms = 1e3 * (time.perf_counter() - start)
        results.append((json.loads(String().deserialize(info._buff).data)["processing_time_ms"], trip_ms))
    for topic in topics:
        topic.unregister()
    processing_ms, round_trip_ms = map(statistics.median, zip(*results[warm_up:]))
    return processing_ms, round_trip_ms


def compare(args: argparse.Namespace, calibration_file: Path) -> None:
    source = source_frames(args.data)
    for name in WORKLOADS:
        frames, calibration = workload(name, *source)
        write_calibration(calibration_file, calibration)
        pairs = [(image_message(frame.image, 0), cloud_message(frame.cloud, 0)) for frame in frames]
        results = []
        for command in filter(None, (OURS, args.peer)):
            with running(*shlex.split(command), *launch_arguments(calibration_file)):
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
    with private_master(), tempfile.TemporaryDirectory() as folder:
        compare(args, Path(folder, "calibration.yaml"))


if __name__ == "__main__":
    main()
