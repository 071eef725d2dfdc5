"""Keeps the node overloaded on loopback, with every fault mixed in, and exits 1 if it misses a requirement.

Run it in a sourced workspace. Rounds of faults and calm fill two thirds of the time, and the first is the warm-up. The
rest is calm, so that one solver lives long enough to show a leak.
"""

from __future__ import annotations

import argparse
import os
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.changes import RECENT_FRAMES
from support.faults import FAULTS, Robot, interrupt, node_pid
from support.live import Validator, drain, until
from support.processes import holdings

from master import private_master

RIG = Rig(motion="standing", seed=4, size=(1920, 1080))
# Enough work a frame that two publishers in Python can outrun the node.
SETTINGS = {
    "enable_accumulation": True,
    "accumulation_frames": 20,
    "accumulation_time_sec": 10.0,
    "accumulation_max_points": 3_000_000,
    "remove_hidden_points": True,
    "render_rate_hz": 240.0,
    "backend": "numpy",
}
OVERLOAD, DEADLINE_S = 2.0, 2.0
# From after warm-up to the end. A few threads and sockets come and go with the clients.
MOST_GROWTH = {"node_mb": 1.05, "solver_mb": 1.05, "age_ms": 1.25, "threads": 1.25, "files": 1.25}
HASTY_STARTS = 5


class Calm(NamedTuple):
    """A stretch without faults. All but the rates are medians."""

    pairs_hz: float
    overlays_hz: float
    age_ms: float
    node_mb: float
    solver_mb: float
    threads: float
    files: float


def calm(robot: Robot, seconds: float) -> Calm:
    def pairs() -> int:
        return next(int(item.value) for item in robot.node.status().values if item.key == "pairs")

    pairs_before, start, held = pairs(), time.time(), []
    while time.time() < start + seconds:
        node = holdings(robot.pid)
        held.append([node["MB"], holdings(robot.solver())["MB"], node["threads"], node["files"]])
        drain(robot.node.infos)
        time.sleep(0.25)
    count, seconds = pairs() - pairs_before, time.time() - start
    ages_s = [arrival - exposure for arrival, exposure in list(robot.shown) if arrival > start]
    assert ages_s, "no overlay came"
    return Calm(count / seconds, len(ages_s) / seconds, 1e3 * np.median(ages_s), *np.median(held, axis=0))


def overload(robot: Robot) -> None:
    """Raise the sensors' rate until the node is well short of drawing half the pairs."""
    for _ in range(4):
        overlays_hz = calm(robot, 3).overlays_hz
        if robot.state["rate_hz"] >= 1.2 * OVERLOAD * overlays_hz:
            return
        robot.change(rate_hz=1.4 * OVERLOAD * overlays_hz)


def warm_up(robot: Robot) -> None:
    """Each round leaves a new solver, which grows until its window is full and has been searched."""
    until(lambda: robot.report["window"]["frames"] >= 2 * RECENT_FRAMES, "a full window", seconds=120)
    assert robot.node.call("check").success


def round_of_faults(robot: Robot) -> dict[str, float]:
    """The slowest recovery from each fault, in seconds."""
    slowest = {}
    for fault in FAULTS:
        robot.recoveries_s.clear()
        fault(robot)
        robot.recovers()
        slowest[fault.__name__.replace("_", " ")] = max(robot.recoveries_s)
    return slowest


def soak(robot: Robot, seconds: float) -> tuple[list[Calm], list[dict[str, float]]]:
    start, calm_s, calms, rounds = time.time(), min(seconds / 6, 30), [], []

    def measure(remark: str) -> None:
        calms.append(calm(robot, calm_s))
        print(f"{time.time() - start:6.0f}", *(f"{value:12.1f}" for value in calms[-1]), remark, flush=True)

    print("time_s", *(f"{name:>12}" for name in Calm._fields))
    while not rounds or time.time() < start + 2 / 3 * seconds - calm_s:
        rounds.append(round_of_faults(robot))
        judged_s = robot.judges("pass")
        overload(robot)
        warm_up(robot)
        measure(f"  after faults; judged again in {judged_s:.1f} s")
    measure("")
    while time.time() + calm_s < start + seconds:
        measure("")
    robot.judges("pass")
    return calms, rounds


def hasty_exit_s(folder: Path, delay_s: float) -> float:
    node = launch(folder)
    try:
        pid = node_pid(node)
        time.sleep(delay_s)
        return interrupt(pid)
    finally:
        node.stop()


def launch(folder: Path) -> Validator:
    return Validator(os.devnull, folder, f"calibration_file:={folder / 'rig.yaml'}")


def requirements(folder: Path, seconds: float) -> list[tuple[str, bool]]:
    """Each figure in words, and whether it is met. A crash, a deadlock or a partial file raises `AssertionError`."""
    write_calibration(folder / "rig.yaml", RIG.calibration)
    frames = list(RIG.frames(4))
    with ExitStack() as cleanup:
        node = launch(folder)
        cleanup.callback(node.stop)
        robot = Robot(node.ready(), frames, folder, **SETTINGS)
        cleanup.callback(robot.stop)
        robot.recovers()
        overload(robot)
        calms, rounds = soak(robot, seconds)
        robot.freeze_a_viewer()
        exit_s = interrupt(robot.pid)
        node.says("process has finished cleanly")
    hasty_s = max(hasty_exit_s(folder, random.uniform(0, 2)) for _ in range(HASTY_STARTS))
    first, last = calms[0], calms[-1]
    load = np.median([stretch.pairs_hz / stretch.overlays_hz for stretch in calms])
    times_s = {f"recovery, {fault}": max(slowest[fault] for slowest in rounds) for fault in rounds[0]}
    times_s.update({"exit under load": exit_s, "exit while starting": hasty_s})
    return [
        (f"pairs for each overlay: {load:.1f}", load >= OVERLOAD),
        (f"unexpected errors in the log: {len(robot.errors())}", not robot.errors()),
        *(growth(name, getattr(first, name), getattr(last, name), most) for name, most in MOST_GROWTH.items()),
        *((f"{what}: {time_s:.2f} s", time_s <= DEADLINE_S) for what, time_s in times_s.items()),
    ]


def growth(name: str, first: float, last: float, most: float) -> tuple[str, bool]:
    return f"{name}: {first:.0f} after warm-up, {last:.0f} at the end ({last / first - 1:+.1%})", last <= most * first


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30.0)
    args = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="lcc-soak-"))
    os.environ["ROS_HOME"] = str(folder)
    print(f"logs are kept in {folder}")
    with private_master():
        results = requirements(folder, 60 * args.minutes)
    print("", *(f"{'ok' if met else 'MISS':<5}{text}" for text, met in results), sep="\n")
    return int(not all(met for _, met in results))


if __name__ == "__main__":
    sys.exit(main())
