"""Seeded trials of the verdict on simulated rigs, whose calibration is known exactly.

    PYTHONPATH=src python bench/sim_trials.py [--seeds 5] [--first-seed 0]

Each recording is judged three times: at the truth, 1 degree off about one axis, and 20 cm off along one. It exits 1 if
a wrong calibration passes, the truth fails, or fewer than 95 % of judged axes hold the truth within 3 std.
"""

from __future__ import annotations

import argparse
import itertools
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

import numpy as np

from lcc_validator import check
from lcc_validator.geometry.pose import perturbed
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.sim.rig import Rig

LIDARS = ("spin16", "spin32", "spin64", "rosette")
LENSES = ("pinhole", "fisheye190")
MOTIONS = ("standing", "turns")
FRAMES, MIN_COVERAGE = 16, 0.95


@dataclass(frozen=True)
class Trial:
    """One verdict beside the truth. Unjudged axes are NaN in `miss` and `std`."""

    rig: Rig
    injected: np.ndarray
    verdict: str
    miss: np.ndarray
    std: np.ndarray

    @property
    def wrong(self) -> bool:
        return self.verdict == ("pass" if self.injected.any() else "fail")


def record(rig: Rig, folder: Path) -> None:
    """A few seconds with no odometry, so that the motion has to come from the scans."""
    write_folder(folder, rig.frames(FRAMES, 0.1 if rig.motion == "standing" else 0.3), rig.calibration)


def trials(rig: Rig, folder: Path) -> Iterator[Trial]:
    random = np.random.default_rng([rig.seed, LIDARS.index(rig.lidar), LENSES.index(rig.lens)])
    turn, shift = random.choice((-1, 1), (2, 1)) * np.eye(3)[random.integers(3, size=2)]
    for injected in (np.zeros(6), np.r_[turn, 0, 0, 0], np.r_[0, 0, 0, 0.2 * shift]):
        candidate = replace(rig.calibration, T_camera_lidar=perturbed(rig.calibration.T_camera_lidar, injected))
        result = check(folder, candidate)
        readings = [
            (np.nan,) * 2 if axis.status == "unjudged" else (axis.error, axis.std) for axis in result.axes.values()
        ]
        error, std = np.array(readings).T
        yield Trial(rig, injected, result.verdict, error - injected, std)


def rigs(seeds: range) -> Iterator[Rig]:
    for lidar, lens, motion, seed in itertools.product(LIDARS, LENSES, MOTIONS, seeds):
        yield Rig(("street", "room")[seed % 2], lidar, lens, motion, seed)


def coverage(done: list[Trial]) -> float:
    """The share of judged axes whose truth lies within three standard deviations."""
    ratio = np.array([np.abs(trial.miss) / trial.std for trial in done])
    return float(np.mean(ratio[np.isfinite(ratio)] <= 3)) if np.isfinite(ratio).any() else 1.0


def summary(name: str, done: list[Trial]) -> str:
    parts = np.split(np.abs([trial.miss for trial in done]), 2, axis=1)
    turn, shift = (np.isfinite(part) for part in parts)
    deg, m = (np.median(part[np.isfinite(part)]) if np.isfinite(part).any() else np.nan for part in parts)
    wrong = sum(trial.wrong for trial in done)
    judged, misses = f"{turn.mean():8.0%} {shift.mean():8.0%}", f"{deg:8.3f} {100 * m:7.2f}"
    return f"{name:28} {len(done):6} {judged} {misses} {coverage(done):9.1%} {wrong:6}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5, help="recordings of each rig")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    print(f"{'':35} {'judged':^17} {'median miss':^16}")
    print(f"{'rig':28} trials rotation    shift      deg      cm  in 3 std  wrong")
    done: list[Trial] = []
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for name, group in itertools.groupby(rigs(seeds), lambda rig: f"{rig.lidar} {rig.lens} {rig.motion}"):
        first = len(done)
        for rig in group:
            with tempfile.TemporaryDirectory() as scratch:
                record(rig, Path(scratch, "recording"))
                done += trials(rig, Path(scratch, "recording"))
        print(summary(name, done[first:]), flush=True)
    print(summary("all", done))
    return int(any(trial.wrong for trial in done) or coverage(done) < MIN_COVERAGE)


if __name__ == "__main__":
    sys.exit(main())
