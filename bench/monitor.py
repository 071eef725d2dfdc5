"""The live monitor under `rosbag play` at real-time rate. Run it in a sourced workspace, on a quiet machine.

bumps: how soon a knock to the LiDAR is reported, and cleared.  calm: the verdicts of a long drive with a right
calibration.  cost: what the monitor does to the overlay's time. Bags are kept in the folder given, for the next run.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any, Iterator

import numpy as np
import rospy
from dynamic_reconfigure.client import Client
from std_msgs.msg import String

from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.outputs import UNMARKED, Outputs
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import EPOCH_S, Rig
from support.bumps import bumped
from support.processes import children, cpu_s, running

from master import private_master

# Axis, size, and the seconds allowed for the alarm.
BUMPS = [
    *[("roll", 1, 3), ("pitch", -1, 3), ("yaw", 1, 3), ("x", 0.2, 3), ("y", -0.2, 3), ("z", 0.2, 3)],
    *[("roll", -0.5, 6), ("pitch", 0.5, 6), ("yaw", -0.5, 6)],
]
LEVEL_S, BUMPED_S = 7.0, 6.5
RIGS = {"drive": Rig(motion="turns", seed=21), "standing": Rig(motion="standing", seed=22)}


def schedule() -> Iterator[tuple[float, str, float, float]]:
    """Each bump's start, axis, size and allowance."""
    for index, bump in enumerate(BUMPS):
        yield (LEVEL_S + index * (LEVEL_S + BUMPED_S), *bump)


def with_bumps(frames: Iterator[Frame], calibration: Calibration, period_s: float) -> Iterator[Frame]:
    """The frames with rising stamps, bumped by the schedule."""
    for index in range(round((LEVEL_S + len(BUMPS) * (LEVEL_S + BUMPED_S)) / period_s)):
        frame, time_s, error = next(frames), index * period_s, np.zeros(6)
        for start_s, axis, size, _ in schedule():
            error[AXES.index(axis)] += size * (start_s <= time_s + 1e-6 < start_s + BUMPED_S)
        cloud = replace(frame.cloud, stamp=EPOCH_S + time_s)
        yield bumped(
            replace(frame, cloud=cloud, stamp=cloud.stamp + frame.stamp - frame.cloud.stamp), calibration, error
        )


def keep_bag(bag: Path, frames: Iterator[Frame], calibration: Calibration) -> None:
    """Whole or not at all, since later runs use it again."""
    with Outputs() as outputs:
        outputs.claim(bag, UNMARKED)
        with outputs.scratch_for(bag) as scratch:
            write_bag(scratch, frames, calibration)


def bump_bag(source: str, folder: Path) -> Path:
    bag = folder / f"bumps_{Path(source).name}.bag"
    if bag.exists():
        return bag
    if source in RIGS:
        rig = RIGS[source]
        frames = cycle(rig.frames(20)) if rig.motion == "standing" else rig.frames(10_000)
        keep_bag(bag, with_bumps(frames, rig.calibration, 0.1), rig.calibration)
    else:
        with open_recording(source) as recording:
            calibration, period_s = recording.calibration(), recording.duration_s / (len(recording) - 1)
            keep_bag(bag, with_bumps(cycle(recording.frames()), calibration, period_s), calibration)
    return bag


def calm_bag(folder: Path, minutes: float) -> Path:
    bag, rig = folder / f"calm_{minutes:g}.bag", Rig(motion="stop_and_go", seed=23, size=(640, 360))
    if not bag.exists():
        keep_bag(bag, rig.frames(round(minutes * 300), period_s=0.2), rig.calibration)
    return bag


@contextmanager
def node() -> Iterator[tuple[list[dict[str, Any]], list[dict[str, Any]], int]]:
    """The verdicts and the overlays' JSON as they come, each with its `arrival`, and the node's process id."""

    def keep(message: String, inbox: list[dict[str, Any]]) -> None:
        inbox.append({**json.loads(message.data), "arrival": time.monotonic()})

    verdicts, infos = [], []
    with running("roslaunch", "lcc_validator", "validator.launch", "gui:=false") as launch:
        topics = [
            rospy.Subscriber("/validator/verdict", String, keep, verdicts),
            rospy.Subscriber("/validator/validation_info", String, keep, infos),
            rospy.Subscriber("/validator/fused_image", rospy.AnyMsg, buff_size=1 << 24),
        ]
        rospy.wait_for_service("/validator_node/check")
        yield verdicts, infos, children(launch.pid)[0]
        for topic in topics:
            topic.unregister()


def play(bag: Path, *options: str) -> None:
    subprocess.run(["rosbag", "play", "-q", *options, str(bag)], stdout=subprocess.DEVNULL, check=True)


def bumps(bag: Path) -> None:
    with node() as (verdicts, infos, _):
        play(bag)
    zero = statistics.median(info["arrival"] - (info["timestamp"] - EPOCH_S) for info in infos)

    def delay(start_s: float, span_s: float, axis: str, statuses: tuple[str, ...]) -> str:
        times = (
            report["arrival"] - zero - start_s for report in verdicts if report["axes"][axis]["status"] in statuses
        )
        return next((f"{time_s:.1f} s" for time_s in times if 0 <= time_s < span_s), "never")

    for start_s, axis, size, allowed_s in schedule():
        alarm, cleared = (
            delay(start_s, BUMPED_S, axis, ("warn", "fail")),
            delay(start_s + BUMPED_S, LEVEL_S, axis, ("pass",)),
        )
        print(
            f"{bag.stem} {axis:>5} {size:+4g}: alarm after {alarm} ({allowed_s} allowed), passes again after {cleared}"
        )


def calm(bag: Path) -> None:
    with node() as (verdicts, infos, pid):
        play(bag)
        seconds = infos[-1]["arrival"] - infos[0]["arrival"]
        share = cpu_s(children(pid)[0]) / seconds
    print(
        f"{seconds:.0f} s: {dict(Counter(report['verdict'] for report in verdicts))}; the solver used {share:.2f} cores"
    )


def cost(bag: Path, seconds: int = 15) -> None:
    times: dict[str, list[float]] = {"off": [], "continuous": []}
    with node() as (_, infos, _):
        for mode in [*times] * 2:
            Client("/validator_node").update_configuration({"monitor_mode": mode})
            infos.clear()
            play(bag, "-u", str(seconds))
            steady = [info for info in infos if info["timestamp"] - EPOCH_S >= 2]
            lost = round((steady[-1]["timestamp"] - steady[0]["timestamp"]) * 10) + 1 - len(steady)
            times[mode] += [info["processing_time_ms"] for info in steady]
            print(f"{mode}: {len(steady)} overlays at 10 Hz, {lost} dropped")
    off, on = map(statistics.median, times.values())
    print(f"median overlay time {off:.2f} ms without the monitor and {on:.2f} ms with it: {on / off:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("bumps", "calm", "cost"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--source", default="drive", help="for bumps: drive, standing, or a recording to repeat")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--write-only", action="store_true", help="only make the bag")
    args = parser.parse_args()
    bag = calm_bag(args.folder, args.minutes) if args.what == "calm" else bump_bag(args.source, args.folder)
    if not args.write_only:
        with private_master():
            {"bumps": bumps, "calm": calm, "cost": cost}[args.what](bag)


if __name__ == "__main__":
    main()
