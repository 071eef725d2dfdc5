"""How often a check of real data vouches for a calibration that it must not vouch for.

    PYTHONPATH=src python bench/null_trials.py SET... [--trials 1000] [--first-seed 0] [--jobs 2]

A SET is a recording whose own calibration is about right. Each trial takes a few frames of one, and spoils them:

  mismatched  the images are of another place, so every bound and every axis that passes is false
  mirrored    the images are mirrored, likewise
  shifted     the images are moved sideways or up by 2 to 10 degrees, which is an error of yaw or pitch
  far-off     the calibration is turned by 2 to 30 degrees and moved by up to 30 cm

In the last two, a bound is false if the error is larger, and a pass if the error is over four floors.
It exits 1 if more than one trial in 500 gives a false bound or pass.
"""

from __future__ import annotations

import argparse
import math
import os
import sys
from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial
from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `lcc` does; NumPy reads it when it is imported

import cv2
import numpy as np

import lcc_validator as lcc
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.pose import AXES, perturbed
from lcc_validator.io.recording import open_recording
from lcc_validator.verdict.rule import CAP_FLOORS, floors

KINDS = ("mismatched", "mirrored", "shifted", "far-off")
FRAME_COUNTS = (1, 1, 2, 3)  # Thin data are where chance has its best odds.
SHIFT_DEG, TURN_DEG, MOVE_M = (2.0, 10.0), (2.0, 30.0), 0.3
LONG_SET = 14  # Frames. Half of such a set further on, the rig is somewhere else.
MAX_FALSE_SHARE = 1 / 500


class Case(NamedTuple):
    frames: list[Frame]
    calibration: lcc.Calibration
    error: np.ndarray
    """The calibration's on each axis; infinite where no calibration is right."""


@lru_cache(maxsize=None)
def loaded(path: Path) -> tuple[list[Frame], lcc.Calibration]:
    with open_recording(path) as recording:
        return list(recording.frames()), recording.calibration()


def drawn(seed: int, sets: list[Path]) -> tuple[str, Path, Case]:
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    path = sets[random.integers(len(sets))]
    every, calibration = loaded(path)
    count = min(int(random.choice(FRAME_COUNTS)), len(every))
    first = int(random.integers(len(every) - count + 1))
    frames, images, error = every[first : first + count], [], np.full(6, np.inf)

    if kind == "mismatched":
        others = [other for other in sets if other != path]
        elsewhere = every if len(every) >= LONG_SET else loaded(others[random.integers(len(others))])[0]
        places = (first + np.arange(count) + len(elsewhere) // 2) % len(elsewhere)
        images = [cv2.resize(elsewhere[at].image, frames[0].size, interpolation=cv2.INTER_AREA) for at in places]
    elif kind == "mirrored":
        images = [cv2.flip(frame.image, 1) for frame in frames]
    elif kind == "shifted":
        down, angle_deg = int(random.integers(2)), random.choice((-1, 1)) * log_uniform(random, SHIFT_DEG)
        shift_px = round(calibration.camera.fitted_to(frames[0].size).fx * math.radians(angle_deg))
        images = [np.roll(frame.image, shift_px, axis=0 if down else 1) for frame in frames]
        error = abs(angle_deg) * np.eye(6)[AXES.index("pitch" if down else "yaw")]
    else:
        turn, move = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
        error = np.append(turn * log_uniform(random, TURN_DEG), move * random.uniform(0, MOVE_M))
        calibration = replace(calibration, T_camera_lidar=perturbed(calibration.T_camera_lidar, error))
    frames = [replace(frame, image=image) for frame, image in zip(frames, images)] or frames
    return kind, path, Case(frames, calibration, np.abs(error))


def log_uniform(random: np.random.Generator, limits: tuple[float, float]) -> float:
    return math.exp(random.uniform(*np.log(limits)))


def trial(seed: int, sets: list[Path]) -> tuple[str, str, str]:
    """Its kind, its verdict, and what was false in words."""
    kind, path, case = drawn(seed, sets)
    result, false = lcc.check_frames(case.frames, case.calibration), []
    for (name, axis), error, cap in zip(result.axes.items(), case.error, CAP_FLOORS * floors(lcc.Settings())):
        if axis.status == "pass" and error > cap:
            false.append(f"{name} passes at {error:.2f} {axis.unit}")
        elif axis.bound is not None and error > axis.bound:
            false.append(f"{name} is bounded by {axis.bound:.2f} at {error:.2f} {axis.unit}")
    return kind, result.verdict, f"seed {seed}, {kind}, {path.name}: {'; '.join(false)}" if false else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--trials", type=int, default=1000, help="one for each seed")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    if len(args.sets) < 2:
        parser.error("name at least two sets, so that one can lend its images to another")

    counts: Counter[tuple[str, str]] = Counter()
    with Pool(args.jobs, cv2.setNumThreads, (1,)) as pool:
        seeds = range(args.first_seed, args.first_seed + args.trials)
        for kind, verdict, false in pool.imap_unordered(partial(trial, sets=args.sets), seeds):
            counts.update([(kind, verdict), *[(kind, "false")] * bool(false)])
            if false:
                print(false, flush=True)
    columns = ("pass", "inconclusive", "warn", "fail", "false")
    print(f"\n{'':12}", *(f"{column:>12}" for column in columns))
    for kind in KINDS:
        print(f"{kind:12}", *(f"{counts[kind, column]:12}" for column in columns))
    return int(sum(counts[kind, "false"] for kind in KINDS) > MAX_FALSE_SHARE * args.trials)


if __name__ == "__main__":
    sys.exit(main())
