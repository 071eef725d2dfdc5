"""Make each mistake on purpose, and see whether it is named and what that costs.

Run: PYTHONPATH=src python bench/findings.py [DATA...]

Each DATA, whose own calibration must be right, is checked as it is, with a plain error, with each convention error and
with a wrong focal length. Then clock offsets are read on a simulated drive. It exits 1 on any miss.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Iterator

from lcc_validator import Calibration, Settings, check
from lcc_validator.geometry.pose import from_vector
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.io.recording import Recording, open_recording
from lcc_validator.sim.rig import Rig
from support.conventions import CONVENTION_ERRORS
from support.verdicts import codes, zoomed

OFFSETS_S, MOST_MISS_S, FRAMES = (0.02, 0.1), 0.005, 40


def cases(right: Calibration) -> Iterator[tuple[str, Calibration, set[str]]]:
    yield "as it is", right, set()
    yield (
        "5 deg, 25 cm",
        replace(right, T_camera_lidar=right.T_camera_lidar @ from_vector([0, 0, 5, 0.25, 0, 0])),
        set(),
    )
    for name, (expected, make) in CONVENTION_ERRORS.items():
        yield name, replace(right, T_camera_lidar=make(right.T_camera_lidar)), expected
    yield "focal length +3 %", zoomed(right, 1.03), {"lens_mismatch"}


def mistakes_named(recording: Recording) -> Iterator[bool]:
    print(f"{recording.path.name:20} {'verdict':13} {'corrected':13} CPU s  findings")
    for name, calibration, expected in cases(recording.calibration()):
        start_s = time.process_time()
        result = check(recording.path, calibration)
        cpu_s = time.process_time() - start_s
        after = check(recording.path, result.corrected).verdict if expected else ""
        print(f"{name:20} {result.verdict:13} {after:13} {cpu_s:5.2f}  {', '.join(sorted(codes(result)))}", flush=True)
        yield codes(result) == expected and after in ("", "pass")


def offset_read(offset_s: float, seed: int) -> bool:
    rig = Rig(motion="turns", seed=seed, time_offset_s=offset_s)
    with tempfile.TemporaryDirectory() as folder:
        write_folder(Path(folder), rig.frames(FRAMES), rig.calibration)
        read_s = next(
            (found.details["time_offset"] for found in check(folder).findings if found.details.get("separable")), 0
        )
        after = check(folder, settings=Settings(time_offset=round(read_s, 3)))
    print(f"seed {seed}: {1000 * offset_s:.0f} ms reads {1000 * read_s:.1f}; once set: {after.verdict}", *codes(after))
    return abs(read_s - offset_s) <= MOST_MISS_S and not after.findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="simulated drives for each offset")
    args, held = parser.parse_args(), []
    for path in args.data:
        with open_recording(path) as recording:
            held += mistakes_named(recording)
    held += [offset_read(offset_s, seed) for seed in range(args.seeds) for offset_s in OFFSETS_S]
    print(f"{sum(held)} of {len(held)} cases hold")
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
