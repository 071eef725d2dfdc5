"""Record the results of one checkout, and compare another's with them.

    PYTHONPATH=OLD/src python bench/regression.py record old.json [DATA...]
    PYTHONPATH=src python bench/regression.py record new.json [DATA...]
    PYTHONPATH=src python bench/regression.py compare old.json new.json

Each DATA is checked with its own calibration and with three wrong ones, and refined. So is a dozen of simulated rigs,
some of them with a fault. It uses the documented API only, so that it runs on any release. `compare` exits 1 if a
verdict or a finding differs, or a reading by more than one standard deviation.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator

import cv2
import numpy as np

import lcc_validator as lcc
from lcc_validator.cli.main import main as run_lcc

SIMULATED = (
    "--scene street --lidar spin64 --motion turns --seed 1",
    "--scene street --lidar spin16 --motion turns --seed 2",
    "--scene street --lidar spin32 --motion straight --seed 3",
    "--scene street --lidar spin32 --motion standing --seed 4",
    "--scene room --lidar spin64 --motion standing --lens fisheye190 --seed 5",
    "--scene room --lidar spin32 --motion turns --lens fisheye190 --seed 6",
    "--scene room --lidar rosette --motion standing --seed 7",
    "--scene street --lidar rosette --motion turns --seed 8",
    "--scene street --lidar spin64 --motion turns --time-offset 0.04 --seed 9",
    "--scene street --lidar spin64 --motion straight --time-offset 0.03 --seed 10",
    "--scene room --lidar spin64 --motion turns --baseline 0.3 --seed 11",
    "--scene wall --lidar spin32 --motion standing --seed 12",
)


def candidates(right: lcc.Calibration) -> Iterator[tuple[str, lcc.Calibration]]:
    wrong = np.eye(4)
    wrong[:3, :3], wrong[0, 3] = cv2.Rodrigues(np.radians([0, 0, 5.0]))[0], 0.25
    camera = right.camera
    yield "as shipped", right
    yield "5 deg, 25 cm", replace(right, T_camera_lidar=right.T_camera_lidar @ wrong)
    yield "focal length +3 %", replace(right, camera=replace(camera, fx=1.03 * camera.fx, fy=1.03 * camera.fy))
    yield "inverted", replace(right, T_camera_lidar=np.linalg.inv(right.T_camera_lidar))


def results_of(name: str, folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for case, calibration in candidates(lcc.read_calibration(folder / "calibration.yaml")):
        started_s = time.process_time()
        result = lcc.check(folder, calibration).to_json()
        yield f"{name}: {case}", {**result, "cpu_s": time.process_time() - started_s}
        if case == "5 deg, 25 cm":
            refined = lcc.refine(folder, calibration).to_json()
            outcome = "refined" if refined["changed"] else "not refined"
            yield f"{name}: refine", {"verdict": outcome, "axes": refined["after"], "findings": [], "cpu_s": 0.0}


def record(output: Path, folders: list[Path], simulated: Path) -> None:
    named = {folder.name: folder for folder in folders}
    for number, flags in enumerate(SIMULATED):
        named[flags] = simulated / str(number)
        if not named[flags].exists():
            run_lcc(["simulate", str(named[flags]), "--frames", "16", *flags.split()])
    results = {case: result for name, folder in named.items() for case, result in results_of(name, folder)}
    output.write_text(json.dumps(results))


def differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    if old["verdict"] != new["verdict"]:
        yield f"{old['verdict']} is now {new['verdict']}"
    codes = [sorted(finding["code"] for finding in result["findings"]) for result in (old, new)]
    if codes[0] != codes[1]:
        yield f"findings {codes[0]} are now {codes[1]}"
    for name in sorted(old["axes"].keys() & new["axes"].keys()):
        was, now = old["axes"][name], new["axes"][name]
        if was["status"] != now["status"]:
            yield f"{name}: {was['status']} is now {now['status']}"
        elif was["status"] != "unjudged" and abs(now["error"] - was["error"]) > was["std"]:
            yield f"{name}: {was['error']:.3f} (std {was['std']:.3f}) is now {now['error']:.3f}"


def compare(old: dict[str, Any], new: dict[str, Any]) -> int:
    changed = {case: found for case in old if (found := list(differences(old[case], new[case])))}
    for case, found in changed.items():
        print(f"{case}: {'; '.join(found)}")
    old_s, new_s = (sum(result["cpu_s"] for result in results.values()) for results in (old, new))
    print(f"{len(old) - len(changed)} of {len(old)} results match; the checks took {new_s / old_s:.2f} times the CPU")
    return int(bool(changed))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("verb", choices=("record", "compare"))
    parser.add_argument("file", type=Path)
    parser.add_argument("more", type=Path, nargs="*", help="the DATA to record, or the second file to compare")
    parser.add_argument("--simulated", type=Path, help="a folder that keeps the simulated rigs from run to run")
    args = parser.parse_args()
    if args.verb == "compare":
        return compare(*(json.loads(path.read_text()) for path in (args.file, *args.more)))
    with tempfile.TemporaryDirectory() as scratch:
        record(args.file, args.more, args.simulated or Path(scratch))
    return 0


if __name__ == "__main__":
    sys.exit(main())
