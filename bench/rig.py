"""Simulated robots of three cameras: the sensor that is named, how well it is mended, and the time.

Run: PYTHONPATH=src python bench/rig.py [--seeds N] [--lidar NAME]
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lcc_validator.geometry.pose import angle_and_distance, from_vector, pose_error
from lcc_validator.io.calibrations.frame_files import read_frame_file
from lcc_validator.sim.robot import LIDAR, optical_frame

CAMERAS = ("front", "left", "right")
MOTIONS = ("turns", "straight", "varying")


def lcc(*arguments: object) -> tuple[int, float]:
    """The exit code and the seconds."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "lcc_validator", *map(str, arguments)], capture_output=True)
    return done.returncode, time.perf_counter() - started


def mend(bag: Path, child: str, rng: np.random.Generator) -> str:
    """Turn one joint by a degree about a random axis, and have it refined."""
    true, axis = read_frame_file(bag.with_suffix(".urdf")), rng.normal(size=3)
    wrong, new, result = (bag.with_name(name) for name in ("wrong.urdf", "new.urdf", "result.json"))
    turned = true.tree().pose("base_link", child) @ from_vector([*axis / np.linalg.norm(axis), 0, 0, 0])
    wrong.write_bytes(true.with_poses({child: turned}))
    code, _ = lcc("refine", bag, "--calibration", wrong, "--output", new, "--json", result, "--force")
    named = [moved["sensor"] for moved in json.loads(result.read_text())["moved"]]
    lines = sum(a != b for a, b in zip(*(path.read_bytes().splitlines() for path in (wrong, new))))
    trees = read_frame_file(new).tree(), true.tree()
    errors = (pose_error(*(tree.lookup(optical_frame(name), LIDAR) for tree in trees)) for name in CAMERAS)
    deg, m = np.max(list(map(angle_and_distance, errors)), axis=0)
    then = lcc("check", bag, "--calibration", new)[0]
    left = f"{deg:.3f} deg and {100 * m:.1f} cm left"
    return f"{child}: named {named}, exit {code}, {lines} line, {left}, check exits {then}"


def times(bag: Path) -> str:
    rig, one = [], []
    for name in CAMERAS:
        rig.append(lcc("check", bag)[1])
        one.append(lcc("check", bag, "--image-topic", f"/{name}/image_raw")[1])
    rig_s, one_s = statistics.mean(rig), statistics.mean(one)
    return f"three cameras {rig_s:.1f} s, one {one_s:.1f} s: {rig_s / one_s:.2f} times"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--lidar", default="spin64")
    args = parser.parse_args()
    for seed in range(1, args.seeds + 1):
        with tempfile.TemporaryDirectory() as folder:
            bag, motion, rng = Path(folder, "rig.bag"), MOTIONS[seed % len(MOTIONS)], np.random.default_rng(seed)
            lcc("simulate", bag, "--cameras", len(CAMERAS), "--seed", seed, "--motion", motion, "--lidar", args.lidar)
            print(f"seed {seed}, {motion}: {times(bag)}", flush=True)
            for child in (f"{CAMERAS[seed % len(CAMERAS)]}_link", LIDAR):
                print(f"  {mend(bag, child, rng)}", flush=True)


if __name__ == "__main__":
    main()
