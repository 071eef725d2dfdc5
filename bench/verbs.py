"""Times each `lcc` verb as a whole process, and the Python API, on a small and a large simulated recording.

With --data, the frames of those folders, which must share a calibration, are also saved as PNG and checked together,
and that time is set against decoding the images on one thread.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

import cv2

import lcc_validator
from lcc_validator.geometry.pose import perturbed
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.sim.rig import Rig

# The rig, and how many frames.
INPUTS = {
    "small": (Rig(lidar="spin32", motion="turns", seed=31, size=(640, 480)), 10),
    "large": (Rig(lidar="spin128", motion="turns", seed=32, size=(1920, 1200)), 50),
}
ERROR = (1.0, -2.0, 3.0, 0.1, -0.1, 0.1)
COMMANDS = (
    "--help",
    "convert wrong.yaml --to urdf",
    "diff wrong.yaml drive/calibration.yaml",
    "overlay drive.bag --output pictures",
    "overlay drive.bag --output video.mp4 --force",
    "overlay drive.bag --output pictures --cloud-output clouds",
    "check drive",
    "check drive.bag",
    "check drive.bag --calibration wrong.yaml",
    "check drive.bag --calibration wrong.yaml --report report",
    "verify report",
    "falsify drive.bag",
    "refine drive.bag --calibration wrong.yaml --output new.yaml",
    "bag drive copy.bag --force",
)


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def lcc(arguments: str, folder: Path) -> None:
    environment = {**os.environ, "PYTHONPATH": str(Path(lcc_validator.__file__).parents[1])}
    command = [sys.executable, "-m", "lcc_validator", *arguments.split()]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1, 3, 4):
        sys.exit(f"lcc {arguments}: {done.stderr}")


def features(rig: Rig, count: int, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    frames, truth = list(rig.frames(count, period_s=0.3)), rig.calibration
    wrong = replace(truth, T_camera_lidar=perturbed(truth.T_camera_lidar, ERROR))
    write_folder(folder / "drive", frames, truth)
    write_bag(folder / "drive.bag", frames, truth, rig.trajectory(0.3 * count))
    lcc_validator.write_calibration(folder / "wrong.yaml", wrong)
    yield from ((f"lcc {arguments}", partial(lcc, arguments, folder)) for arguments in COMMANDS)
    yield "check(bag)", partial(lcc_validator.check, folder / "drive.bag")
    yield "check_frames(frames)", partial(lcc_validator.check_frames, frames, truth)
    yield "refine(bag, wrong)", partial(lcc_validator.refine, folder / "drive.bag", wrong)
    yield "refine(bag, camera alone)", partial(lcc_validator.refine, folder / "drive.bag", truth.camera)


def against_decoding(sets: list[Path], folder: Path, repeats: int) -> None:
    for name in ("images", "clouds"):
        (folder / name).mkdir()
    (folder / "calibration.yaml").symlink_to(sets[0].resolve() / "calibration.yaml")
    for number, source in enumerate(sets):
        for path in (source / "images").iterdir():
            cv2.imwrite(str(folder / "images" / f"{number}_{path.stem}.png"), cv2.imread(str(path)))
        for path in (source / "clouds").iterdir():
            (folder / "clouds" / f"{number}_{path.name}").symlink_to(path.resolve())
    images = [str(path) for path in (folder / "images").iterdir()]
    cv2.setNumThreads(1)
    decoding = seconds(lambda: [cv2.imread(path) is None for path in images], repeats)
    checking = seconds(partial(lcc, "check .", folder), repeats)
    print(f"{len(images)} pairs: check {checking:.2f} s, decoding {decoding:.2f} s, {checking / decoding:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--inputs", nargs="*", default=list(INPUTS), choices=INPUTS)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    for name in args.inputs:
        rig, count = INPUTS[name]
        print(f"\n{name}: {count} frames of {rig.size[0]}x{rig.size[1]} and {rig.lidar}")
        with tempfile.TemporaryDirectory() as scratch:
            for label, work in features(rig, count, Path(scratch)):
                print(f"{label:<66} {seconds(work, args.repeats):6.2f} s", flush=True)
    if args.data:
        with tempfile.TemporaryDirectory() as scratch:
            against_decoding(args.data, Path(scratch), max(args.repeats, 5))


if __name__ == "__main__":
    main()
