"""The live monitor under `rosbag play` at real-time rate. Run it in a sourced workspace, on a quiet machine.

knocks: how soon a knock to the LiDAR is reported, and cleared.  calm: the verdicts of a long drive with a right
calibration.  Both give the CPU that the node and its solver took.  cost: what the monitor does to the overlay's time.
Bags are kept in the folder given, for the next run.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

import monitor_drives as drives
import rospy
from dynamic_reconfigure.client import Client
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import String
from std_srvs.srv import Trigger

from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.outputs import UNMARKED, Outputs
from lcc_validator.sim.rig import EPOCH_S
from support.live import until
from support.processes import children, running

from master import private_master

LAP_S = 100.0  # A calm drive is this long at most, and then looped.


def kept_bag(bag: Path, drive: drives.Drive, knocks: list[drives.Knock], seconds: float) -> Path:
    """Whole or not at all, since later runs use it again."""
    if not bag.exists():
        with Outputs() as outputs:
            outputs.claim(bag, UNMARKED)
            with outputs.scratch_for(bag) as scratch:
                write_bag(scratch, drives.played(drive, knocks, seconds), drive.calibration)
    return bag


class Node:
    """The verdicts and the overlays' JSON as they come, each with its `arrival`."""

    def __init__(self, pid: int) -> None:
        self.pid, self.verdicts, self.infos, self._lags_s = pid, [], [], []
        self.topics = [
            rospy.Subscriber("/validator/verdict", String, self._keep, self.verdicts),
            rospy.Subscriber("/validator/validation_info", String, self._keep, self.infos),
            rospy.Subscriber("/validator/fused_image", rospy.AnyMsg, buff_size=1 << 24),
            rospy.Subscriber("/camera/camera_info", CameraInfo, self._time, tcp_nodelay=True),
        ]

    @property
    def zero(self) -> float:
        """When the bag's first frame was published."""
        return statistics.median(until(lambda: list(self._lags_s), "the bag"))

    def _time(self, message: CameraInfo) -> None:
        self._lags_s.append(time.monotonic() - (message.header.stamp.to_sec() - EPOCH_S))

    @staticmethod
    def _keep(message: String, inbox: list[dict[str, Any]]) -> None:
        inbox.append({**json.loads(message.data), "arrival": time.monotonic()})


@contextmanager
def node() -> Iterator[Node]:
    with running("roslaunch", "lcc_validator", "validator.launch", "gui:=false") as launch:
        rospy.wait_for_service("/validator_node/check")
        started = Node(children(launch.pid)[0])
        yield started
        for topic in started.topics:
            topic.unregister()


def family_cpu_s(pid: int) -> float:
    """Of a process and all that it has started, whether or not those have ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(family_cpu_s, children(pid)))
    return 0.0


@contextmanager
def cpu_printed(pid: int) -> Iterator[None]:
    started, before_s = time.monotonic(), family_cpu_s(pid)
    yield
    seconds, solver_s = time.monotonic() - started, sum(map(family_cpu_s, children(pid)))
    both_s = family_cpu_s(pid) - before_s
    print(f"{seconds:.0f} s: node and solver took {both_s / seconds:.3f} cores, the solver {solver_s / seconds:.3f}")


def play(bag: Path, *options: str) -> None:
    subprocess.run(["rosbag", "play", "-q", *options, str(bag)], stdout=subprocess.DEVNULL, check=True)


def live_knocks(bag: Path, knocks: list[drives.Knock]) -> None:
    def call_checks() -> None:
        for check_s in (knock.check_s for knock in knocks if knock.check_s):
            time.sleep(max(started.zero + check_s - time.monotonic(), 0))
            rospy.ServiceProxy("/validator_node/check", Trigger)()

    with node() as started, cpu_printed(started.pid):
        threading.Thread(target=call_checks, daemon=True).start()
        play(bag)
    drives.print_knocks(knocks, [{**each, "time_s": each["arrival"] - started.zero} for each in started.verdicts])


def live_calm(bag: Path, seconds: float) -> None:
    with node() as started, cpu_printed(started.pid), running("rosbag", "play", "-q", "--loop", str(bag)):
        time.sleep(seconds)
    drives.print_calm(started.verdicts)


def cost(bag: Path, period_s: float, seconds: int = 15) -> None:
    times: dict[str, list[float]] = {"off": [], "continuous": []}
    with node() as started:
        for mode in [*times] * 2:
            Client("/validator_node").update_configuration({"monitor_mode": mode})
            started.infos.clear()
            play(bag, "-u", str(seconds))
            steady = [info for info in started.infos if info["timestamp"] - EPOCH_S >= 2]
            lost = round((steady[-1]["timestamp"] - steady[0]["timestamp"]) / period_s) + 1 - len(steady)
            times[mode] += [info["processing_time_ms"] for info in steady]
            print(f"{mode}: {len(steady)} overlays at {1 / period_s:.0f} Hz, {lost} dropped")
    off, on = map(statistics.median, times.values())
    print(f"median overlay time {off:.2f} ms without the monitor and {on:.2f} ms with it: {on / off:.2f} times")


def replay(drive: drives.Drive, knocks: list[drives.Knock], seconds: float) -> None:
    from monitor_replay import Replay

    clock, checks_s = Replay(), [knock.check_s for knock in knocks if knock.check_s]
    reports = clock.reports(drives.played(drive, knocks, seconds), drive.calibration, checks_s)
    print(f"{seconds:.0f} s: frames took {clock.frames_cpu_s / seconds:.3f} cores", end="")
    print(f", and solutions {clock.solving_cpu_s / seconds:.3f}")
    if knocks:
        drives.print_knocks(knocks, reports)
    drives.print_calm(reports)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("knocks", "calm", "cost"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--source", default="drive", help=f"{', '.join(drives.RIGS)}, or a recording to repeat")
    parser.add_argument("--back-and-forth", action="store_true", help="play every other lap of a recording backwards")
    parser.add_argument("--knocks", type=int, default=20, help="how many, each of 1 deg")
    parser.add_argument("--small", action="store_true", help="knocks of 0.5 deg or 20 cm")
    parser.add_argument("--seed", type=int, default=0, help="of the moments of the knocks")
    parser.add_argument("--minutes", type=float, default=10, help="of calm")
    parser.add_argument("--replay", action="store_true", help="without the node or a bag, on a clock of CPU time")
    parser.add_argument("--write-only", action="store_true", help="only make the bag")
    args = parser.parse_args()
    drive = drives.drive_of(args.source, back_and_forth=args.back_and_forth)
    name, knocks, seconds = Path(args.source).name + "_back" * args.back_and_forth, [], 60 * args.minutes
    if args.what == "knocks":
        knocks = drives.schedule(drives.SMALL if args.small else drives.DEGREE, args.knocks, args.seed)
        name += f"_{args.knocks}{'_small' * args.small}_knocks_{args.seed}"
        seconds = knocks[-1].start_s + drives.KNOCKED_S + drives.LEVEL_S
    if args.replay:
        return replay(drive, knocks, seconds)
    bag = kept_bag(args.folder / f"{name}.bag", drive, knocks, seconds if knocks else LAP_S)
    if args.write_only:
        return None
    with private_master():
        if args.what == "cost":
            return cost(bag, drive.period_s)
        return live_knocks(bag, knocks) if knocks else live_calm(bag, seconds)


if __name__ == "__main__":
    main()
