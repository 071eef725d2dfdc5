"""Seeded trials of the verdict on simulated rigs with faults of the clock, the driver, the shutter and the lens.

    PYTHONPATH=src python bench/fault_trials.py [faults|knocks] [--trials 300] [--first-seed 0] [--keep FOLDER]

faults: each trial is one recording, refined from the truth, from 1 degree off and from 20 cm off. It exits 1 if the
truth fails, a wrong mount passes, refining leaves an axis worse by more than a floor, a clock offset is missed by over
3 ms where the motion varies, or fewer than 99 % of the judged axes that have one cause hold the truth within 3 std.

knocks: each trial is one recording with a knock in its last fifth, and the same without. It exits 1 unless the first
raises `calibration_changed` within two frames of the knock and the second does not raise it.
"""

from __future__ import annotations

import argparse
import hashlib
import math
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any, Iterator

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `lcc` does; NumPy reads it when it is imported

import numpy as np

import lcc_validator as lcc
from lcc_validator.geometry.pose import AXES, UNITS, perturbed, pose_error
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.sim.faults import with_lens_error
from lcc_validator.sim.rig import Rig

SIZE = (640, 360)
PERIODS_S = (0.1, 0.2)  # every sweep, or every other
START_S = (0.5, 1.5)  # from here on the varying route is gaining speed and the turning one is in its first corner
FRAMES = (12, 16)
FAULT_SHARE = 1 / 3  # of the trials have each fault, so that most have one to three

# Each fault's least and greatest size. Either sign is drawn.
OFFSETS_S = ((0.01, 0.05), (0.05, 1.0))  # a driver's latency; a clock that nobody has set
READOUT_S = (0.01, 0.035)  # up to the whole period of a camera at 30 Hz
LENS_ERRORS = {  # each moves the image's border by about 3 to 12 px
    "focal": (0.01, 0.04),
    "fy": (0.02, 0.06),
    "principal_point_px": (3.0, 10.0),
    "distortion": (0.02, 0.06),
}
VEHICLES = (2, 8)

MOUNT_ERRORS = np.repeat([1.0, 0.2], 3)  # degrees and metres: four floors, which must never pass
FLOORS = np.repeat([lcc.Settings().rotation_tolerance, lcc.Settings().translation_tolerance], 3)
MIN_COVERAGE = 0.99  # honest normal errors would give 0.997
MAX_CLOCK_MISS_S = 0.003  # 3 cm at the top speed, which is within a floor

KNOCK_FRAMES = 25
FIRST_KNOCKED = (20, 22)  # in the last fifth, with at least three frames to show it
MAX_KNOCK_MISS_FRAMES = 2


@dataclass(frozen=True)
class Drive:
    """All that decides a recording, and the calibration that comes with it."""

    rig: Rig
    start_s: float
    period_s: float
    frames: int
    odometry: bool
    lens_error: dict[str, Any] = field(default_factory=dict)

    @property
    def calibration(self) -> lcc.Calibration:
        """With the true mount."""
        return with_lens_error(self.rig.calibration, **self.lens_error)

    def __str__(self) -> str:
        rig = self.rig
        unusual = {
            item.name: getattr(rig, item.name) for item in fields(rig) if getattr(rig, item.name) != item.default
        }
        shown = {name: value for name, value in unusual.items() if name not in ("seed", "size", "lidar", "motion")}
        faults = " ".join(f"{name}={value}" for name, value in {**shown, **self.lens_error}.items())
        timing = f"{self.frames} frames of {self.period_s} s from {self.start_s} s"
        odometry = "odometry" if self.odometry else "no odometry"
        return f"seed {rig.seed} [{rig.lidar}, {rig.motion}, {odometry}, {timing}; {faults or 'no fault'}]"


@dataclass
class Outcome:
    """What trials add to the totals, and a line for each run that went wrong."""

    counts: Counter[str] = field(default_factory=Counter)
    clock_misses_s: list[float] = field(default_factory=list)
    """Infinite where no offset was reported."""
    lines: list[str] = field(default_factory=list)


# Drawing and recording


def sound_drive(seed: int, random: np.random.Generator) -> Drive:
    lidar, motion = pick(random, ("spin32", "spin64")), pick(random, ("straight", "turns", "varying"))
    return Drive(
        Rig(lidar=lidar, motion=motion, seed=seed, size=SIZE),
        start_s=round(random.uniform(*START_S), 1),
        period_s=pick(random, PERIODS_S),
        frames=whole_number(random, FRAMES),
        odometry=pick(random, (True, False)),
    )


def with_faults(drive: Drive, random: np.random.Generator) -> Drive:
    faults: list[dict[str, Any]] = [
        {"time_offset_s": signed(random, pick(random, OFFSETS_S))},
        {"readout_s": signed(random, READOUT_S), "readout_by": pick(random, ("rows", "columns"))},
        {"deskewed": pick(random, ("start", "middle", "end"))},
        {"point_times": False},
        {"traffic": whole_number(random, VEHICLES)},
    ]
    rig = drive.rig
    for fault in faults:
        if random.random() < FAULT_SHARE:
            rig = replace(rig, **fault)
    lens_error = drawn_lens_error(random) if random.random() < FAULT_SHARE else {}
    lost_in_pairing = math.ceil(abs(rig.time_offset_s) / drive.period_s - 0.5)
    return replace(drive, rig=rig, frames=drive.frames + lost_in_pairing, lens_error=lens_error)


def drawn_lens_error(random: np.random.Generator) -> dict[str, Any]:
    name = pick(random, tuple(LENS_ERRORS))
    size = signed(random, LENS_ERRORS[name])
    return {name: pick(random, ((size, 0.0), (0.0, size))) if name == "principal_point_px" else size}


def mount_error(random: np.random.Generator, axes: range) -> np.ndarray:
    """An error on one of some axes."""
    error, axis = np.zeros(6), pick(random, axes)
    error[axis] = pick(random, (-1, 1)) * MOUNT_ERRORS[axis]
    return error


def pick(random: np.random.Generator, choices: Any) -> Any:
    return choices[random.integers(len(choices))]


def whole_number(random: np.random.Generator, limits: tuple[int, int]) -> int:
    return int(random.integers(*limits, endpoint=True))


def signed(random: np.random.Generator, limits: tuple[float, float]) -> float:
    return pick(random, (-1, 1)) * round(random.uniform(*limits), 4)


@contextmanager
def recorded(drive: Drive, keep: Path | None) -> Iterator[Path]:
    """A bag with odometry, or a folder without. One that is kept is used again for as long as the drive is the same."""
    digest = hashlib.sha256(repr(drive).encode()).hexdigest()[:8]
    name = f"{drive.rig.seed}-{digest}{'.bag' if drive.odometry else ''}"
    with tempfile.TemporaryDirectory(dir=keep) as scratch:
        path = Path(keep or scratch, name)
        if not path.exists():
            record(drive, Path(scratch, name))
            Path(scratch, name).rename(path)  # so that an interrupted run leaves no half recording
        yield path


def record(drive: Drive, path: Path) -> None:
    frames = drive.rig.frames(drive.frames, drive.period_s, drive.start_s)
    if drive.odometry:
        end_s = drive.start_s + (drive.frames - 1) * drive.period_s
        write_bag(path, frames, drive.calibration, drive.rig.trajectory(end_s, drive.start_s))
    else:
        write_folder(path, frames, drive.calibration)


# Faults


def fault_trial(seed: int, keep: Path | None) -> Outcome:
    random, outcome = np.random.default_rng(seed), Outcome()
    drive = with_faults(sound_drive(seed, random), random)
    true = drive.calibration
    with recorded(drive, keep) as path:
        for injected in (np.zeros(6), mount_error(random, range(3)), mount_error(random, range(3, 6))):
            refinement = lcc.refine(path, replace(true, T_camera_lidar=perturbed(true.T_camera_lidar, injected)))
            result = refinement.before.to_json()
            wrongs = [
                *score_verdict(result, injected, outcome),
                *score_refinement(refinement, true, injected, outcome),
                *score_axes(result, injected, outcome),
                *score_clock(result, drive.rig, outcome),
            ]
            if wrongs:
                codes = ", ".join(finding["code"] for finding in result["findings"]) or "no finding"
                outcome.lines.append(
                    f"{drive} {in_words(injected)}: {'; '.join(wrongs)} ({result['verdict']}; {codes})"
                )
    return outcome


def score_verdict(result: dict[str, Any], injected: np.ndarray, outcome: Outcome) -> Iterator[str]:
    mount, forbidden = ("wrong", "pass") if injected.any() else ("right", "fail")
    outcome.counts.update([mount, f"{mount} {result['verdict']}"])
    if result["verdict"] == forbidden:
        yield f"A {mount.upper()} MOUNT GETS {forbidden.upper()}"


def score_refinement(
    refinement: lcc.Refinement, true: lcc.Calibration, injected: np.ndarray, outcome: Outcome
) -> Iterator[str]:
    if refinement.calibration is None:
        return
    left = pose_error(refinement.calibration.T_camera_lidar, true.T_camera_lidar)
    worse = np.abs(left) > np.abs(injected) + FLOORS
    if worse.any():
        outcome.counts["harmed"] += 1
        yield f"REFINE LEAVES {in_words(left * worse)}"


def score_axes(result: dict[str, Any], injected: np.ndarray, outcome: Outcome) -> Iterator[str]:
    inseparable = [finding for finding in result["findings"] if finding.get("separable") is False]
    two_causes = {name for finding in inseparable for name in finding.get("axes", ())}
    for name, truth in zip(AXES, injected):
        axis = result["axes"][name]
        outcome.counts["axes"] += 1
        if axis["status"] == "unjudged":
            continue
        miss = axis["error"] - truth
        covered = bool(abs(miss) <= 3 * axis["std"])
        outcome.counts.update({"judged": 1, "judged covered": int(covered)})
        if name not in two_causes:
            outcome.counts.update({"one cause": 1, "one cause covered": int(covered)})
            if not covered:
                yield f"{name} misread by {miss:+.3f} {axis['unit']}, {abs(miss) / axis['std']:.1f} std"


def score_clock(result: dict[str, Any], rig: Rig, outcome: Outcome) -> Iterator[str]:
    if not rig.time_offset_s or rig.motion == "straight":  # at a steady speed the clock looks like a shift
        return
    read_s = next(iter(reported(result, "time_offset", "time_offset")), None)
    miss_s = math.inf if read_s is None else abs(read_s - rig.time_offset_s)
    outcome.clock_misses_s.append(miss_s)
    if miss_s > MAX_CLOCK_MISS_S:
        yield "CLOCK NOT READ" if read_s is None else f"CLOCK READ AS {read_s:.4f} s"


def fault_totals(total: Outcome) -> bool:
    """Print them, and say whether they meet the targets."""
    counts, misses_ms = total.counts, 1000 * np.array(total.clock_misses_s)
    read_ms, missed = misses_ms[np.isfinite(misses_ms)], int(np.sum(misses_ms > 1000 * MAX_CLOCK_MISS_S))
    print_share("right mounts that fail", counts["right fail"], counts["right"])
    print_share("right mounts that pass", counts["right pass"], counts["right"])
    print_share("wrong mounts that pass", counts["wrong pass"], counts["wrong"])
    print_share("refinements worse by over a floor", counts["harmed"], counts["right"] + counts["wrong"])
    print_share("axes judged", counts["judged"], counts["axes"])
    print_share("truth within 3 std, all judged axes", counts["judged covered"], counts["judged"])
    print_share("truth within 3 std, axes with one cause", counts["one cause covered"], counts["one cause"])
    print_share("clock offsets not read within 3 ms", missed, len(misses_ms))
    print_share("clock offsets not read at all", len(misses_ms) - len(read_ms), len(misses_ms))
    if len(read_ms):
        print(f"those read miss by {np.median(read_ms):.1f} ms in the median and {read_ms.max():.1f} ms at worst")
    honest = counts["one cause covered"] >= MIN_COVERAGE * counts["one cause"]
    return honest and not (counts["right fail"] or counts["wrong pass"] or counts["harmed"] or missed)


# Knocks


def knock_trial(seed: int, keep: Path | None) -> Outcome:
    random, outcome = np.random.default_rng(seed), Outcome(Counter(trials=1))
    quiet = replace(sound_drive(seed, random), frames=KNOCK_FRAMES)
    at_s, knock = whole_number(random, FIRST_KNOCKED) * quiet.period_s, tuple(mount_error(random, range(6)).tolist())
    knocked = replace(quiet, rig=replace(quiet.rig, knock_at_s=round(quiet.start_s + at_s, 6), knock=knock))

    changes_s = changes_found(knocked, keep)
    misses_frames = [round(abs(change_s - at_s) / quiet.period_s, 3) for change_s in changes_s]
    if min(misses_frames, default=math.inf) > MAX_KNOCK_MISS_FRAMES:
        outcome.counts["mistimed" if changes_s else "missed"] += 1
        found = f"REPORTED AT {changes_s} s" if changes_s else "NOT REPORTED"
        outcome.lines.append(f"{knocked}: THE KNOCK {at_s:.1f} s AFTER THE FIRST FRAME IS {found}")

    changes_s = changes_found(quiet, keep)
    if changes_s:
        outcome.counts["false alarm"] += 1
        outcome.lines.append(f"{quiet}: FALSE ALARM AT {changes_s} s")
    return outcome


def changes_found(drive: Drive, keep: Path | None) -> list[float]:
    with recorded(drive, keep) as path:
        return reported(lcc.check(path, drive.calibration).to_json(), "calibration_changed", "at_s")


def knock_totals(total: Outcome) -> bool:
    """Print them, and say whether they meet the targets."""
    counts = total.counts
    print_share("knocks not reported", counts["missed"], counts["trials"])
    print_share("knocks mistimed by over two frames", counts["mistimed"], counts["trials"])
    print_share("false alarms without a knock", counts["false alarm"], counts["trials"])
    return not total.lines


# Running


def reported(result: dict[str, Any], code: str, key: str) -> list[Any]:
    """One figure of each finding with a code."""
    return [finding.get(key) for finding in result["findings"] if finding["code"] == code]


def in_words(error: np.ndarray) -> str:
    parts = [f"{name} {value:+.2f} {unit}" for name, value, unit in zip(AXES, error, UNITS) if value]
    return ", ".join(parts) or "at the truth"


def print_share(label: str, part: int, whole: int) -> None:
    print(f"{label:42} {part:5} of {whole:<5}" + (f" {part / whole:6.1%}" if whole else ""))


MODES = {"faults": (fault_trial, fault_totals), "knocks": (knock_trial, knock_totals)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", nargs="?", choices=MODES, default="faults")
    parser.add_argument("--trials", type=int, default=300, help="one for each seed")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the recordings; empty it if sim/ changes")
    parser.add_argument("--jobs", type=int, default=1, help="trials that run at once")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    trial, totals = MODES[args.mode]
    total, started_s = Outcome(), time.monotonic()
    with Pool(args.jobs) as pool:
        for outcome in pool.imap(partial(trial, keep=args.keep), range(args.first_seed, args.first_seed + args.trials)):
            total.counts.update(outcome.counts)
            total.clock_misses_s += outcome.clock_misses_s
            total.lines += outcome.lines
            for line in outcome.lines:
                print(line, flush=True)
    print(f"\n{args.trials} trials in {time.monotonic() - started_s:.0f} s")
    return int(not totals(total))


if __name__ == "__main__":
    sys.exit(main())
