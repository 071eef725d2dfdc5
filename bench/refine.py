"""How near `refine` comes to the truth of simulated rigs, from 5 degrees and 20 cm off.

rigs: sixteen kinds of rig, with noise, beam divergence and blur.  sources: the same with each source of edges added
or taken away.  dense: one standing 6 MP fisheye frame with 20 s of a Mid-360 pattern, through `lcc refine`, timed.
"""

from __future__ import annotations

import argparse
import itertools
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from lcc_validator import Calibration, Extraction, read_calibration, refine, write_calibration
from lcc_validator.alignment.cloud_edges import CLOUD_EDGE_SOURCES
from lcc_validator.alignment.dim_lines import dim_lines
from lcc_validator.geometry.pose import perturbed, pose_error
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.sim.rig import Rig

from sim_trials import LENSES, LIDARS, MOTIONS, record
from verbs import lcc, seconds

VARIANTS = {
    "defaults": CLOUD_EDGE_SOURCES,
    **{
        f"without {left.__name__}": tuple(source for source in CLOUD_EDGE_SOURCES if source is not left)
        for left in CLOUD_EDGE_SOURCES
    },
    "with dim_lines": (*CLOUD_EDGE_SOURCES, dim_lines),
    "dim_lines alone": (dim_lines,),
}


def start_of(rig: Rig) -> Calibration:
    turn, shift = np.random.default_rng(rig.seed).normal(size=(2, 3))
    error = np.r_[5 * turn / np.linalg.norm(turn), 0.2 * shift / np.linalg.norm(shift)]
    return replace(rig.calibration, T_camera_lidar=perturbed(rig.calibration.T_camera_lidar, error))


def miss(rig: Rig, found: Calibration | None) -> np.ndarray:
    """In degrees and centimetres. No result counts as the start's own error."""
    error = pose_error((found or start_of(rig)).T_camera_lidar, rig.calibration.T_camera_lidar)
    return np.linalg.norm(error.reshape(2, 3), axis=1) * [1, 100]


def summary(name: str, misses: list[np.ndarray]) -> str:
    (deg, cm), (worst_deg, worst_cm) = np.median(misses, axis=0), np.max(misses, axis=0)
    return f"{name:<28} median {deg:.3f} deg {cm:.2f} cm, worst {worst_deg:.3f} deg {worst_cm:.1f} cm"


def sparse(first_seed: int, names: list[str]) -> None:
    misses: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for seed, (lidar, lens, motion) in enumerate(itertools.product(LIDARS, LENSES, MOTIONS), first_seed):
        rig = Rig(("street", "room")[bin(seed).count("1") % 2], lidar, lens, motion, seed)
        with tempfile.TemporaryDirectory() as scratch:
            record(rig, Path(scratch, "drive"))
            for name in names:
                how = Extraction(cloud_edges=VARIANTS[name])
                misses[name].append(
                    miss(rig, refine(Path(scratch, "drive"), start_of(rig), extraction=how).calibration)
                )
        print(
            f"{lidar} {lens} {motion} {rig.scene}:", *(np.round(found[-1], 3) for found in misses.values()), flush=True
        )
    print(*(summary(name, found) for name, found in misses.items()), sep="\n")


def dense(first_seed: int) -> None:
    misses = []
    for seed, scene in enumerate(("room", "street") * 2, first_seed):
        rig = Rig(scene, "mid360", "fisheye172", "standing", seed, (3072, 2048), blur_px=1.0)
        with tempfile.TemporaryDirectory() as scratch:
            folder, frame = Path(scratch), rig.frame(0, sweeps=200)
            write_folder(folder / "frame", [frame], start_of(rig))
            write_calibration(folder / "new.yaml", start_of(rig))
            time_s = seconds(partial(lcc, "refine frame --output new.yaml", folder), 1)
            misses.append(miss(rig, read_calibration(folder / "new.yaml")))
        print(f"{scene}, {len(frame.cloud):,} points: {np.round(misses[-1], 3)} in {time_s:.1f} s", flush=True)
    print(summary("dense", misses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("rigs", "sources", "dense"))
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    if args.what == "dense":
        dense(args.first_seed)
    else:
        sparse(args.first_seed, list(VARIANTS) if args.what == "sources" else ["defaults"])


if __name__ == "__main__":
    main()
