"""A batch of 40 simulated bags, 3 of them corrupt, killed halfway and run again: on this machine, then on Dask.

Run: PYTHONPATH=src python bench/fleet.py [--keep FOLDER]
Each of 8 robots has 5 nights. One's camera is bumped on the fourth, and one's sags a little more each night.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from lcc_validator.cli.main import main as lcc
from lcc_validator.geometry.pose import perturbed
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.sim.rig import Rig
from support.batches import await_progress, cluster, start_check

ROBOTS, NIGHTS, FRAMES = 8, 5, 3
CORRUPT = {
    (0, 1): lambda content: content[: len(content) // 100],
    (3, 4): lambda content: b"",
    (6, 2): lambda content: content[::-1],
}


def write_fleet(folder: Path) -> Path:
    rows = ["robot,recording,calibration,recorded_at"]
    for robot in range(ROBOTS):
        shipped = Rig(seed=robot, size=(400, 225))
        write_calibration(folder / f"r{robot}.yaml", shipped.calibration)
        for night in range(NIGHTS):
            drift = [0, 0.12 * night * (robot == 5), 1.0 * (robot == 2 and night >= 3), 0, 0, 0]
            rig = replace(shipped, T_camera_lidar=perturbed(shipped.calibration.T_camera_lidar, drift))
            bag, start_s = folder / f"r{robot}-night{night}.bag", night * FRAMES
            write_bag(bag, rig.frames(FRAMES, 1.0, start_s), trajectory=rig.trajectory(start_s + FRAMES))
            if (robot, night) in CORRUPT:
                bag.write_bytes(CORRUPT[robot, night](bag.read_bytes()))
            rows.append(f"r{robot},{bag.name},r{robot}.yaml,2024-03-{11 + night} 22:00")
    (folder / "fleet.csv").write_text("\n".join(rows) + "\n")
    return folder / "fleet.csv"


def killed_and_rerun(manifest: Path, report: Path, *flags: str) -> list[dict]:
    def finished() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in report.glob("recordings/*/evidence.sha256")}

    began = time.monotonic()
    with start_check(manifest, "--report", report, *flags) as check:
        await_progress(check, ROBOTS * NIGHTS // 2)
        check.kill()
    kept = finished()
    with start_check(manifest, "--report", report, *flags) as check:
        check.communicate()
    records, redone = json.loads((report / "results.json").read_text()), len(kept.items() - finished().items())
    print(f"{report.name}: {len(kept)} results at the kill, {redone} of them redone; {time.monotonic() - began:.0f} s")
    print(f"  exit code {check.returncode}: {dict(Counter(record['verdict'] for record in records))}")
    print(*(f"  {record['error']}" for record in records if record["verdict"] == "error"), sep="\n")
    return records


def verify_after_flipping(path: Path, report: Path) -> None:
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    print(f"  exit code {lcc(['verify', str(report)])}")
    path.write_bytes(content)


def run(folder: Path) -> None:
    manifest = write_fleet(folder)
    local = killed_and_rerun(manifest, folder / "local")
    with cluster(folder) as (address, _):
        on_dask = killed_and_rerun(manifest, folder / "dask", "--scheduler", address)
    print(f"equal in every figure: {sum(a == b for a, b in zip(local, on_dask))} of {len(local)}")
    print(f"  exit code {lcc(['verify', str(folder / 'dask')])}")
    for path in (next(folder.glob("dask/recordings/*/index.html")), folder / "r1-night0.bag"):
        verify_after_flipping(path, folder / "dask")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it")
    keep = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as scratch:
        if keep:
            keep.mkdir(parents=True)
        run(keep.absolute() if keep else Path(scratch))


if __name__ == "__main__":
    main()
