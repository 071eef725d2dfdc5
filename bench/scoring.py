"""Times the scoring of a batch of poses on each back end, transfers included, and compares the scores."""

from __future__ import annotations

import argparse
import timeit
from functools import partial

import numpy as np

from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.pose import perturbed
from lcc_validator.overlay.backend_choice import choose_backend
from lcc_validator.pipeline import Options
from lcc_validator.sim.rig import Rig

# Poses and edges: the grid of one search, and a far denser one.
BATCHES = ((4_000, 4_000), (20_000, 20_000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", default=["numpy"], choices=["numpy", "cupy"])
    backends = [choose_backend(name)[0] for name in parser.parse_args().backends]
    rig, random = Rig(motion="turns", seed=33), np.random.default_rng(0)
    truth = rig.calibration.T_camera_lidar
    frames = Options().reader(FrameList(rig.frames(16, period_s=0.5))).near(rig.calibration)
    start = Hypotheses.at(frames.camera, truth)
    term = EdgeTerm.prepare(frames, start)
    for count, edges in BATCHES:
        poses = np.array([perturbed(truth, error) for error in random.normal(0, [3] * 3 + [0.1] * 3, (count, 6))])
        runs = [partial(term.thinned(edges).score_poses, start, poses, 2, backend) for backend in backends]
        scores, times = [run() for run in runs], [min(timeit.repeat(run, number=1, repeat=2)) for run in runs]
        for backend, score, time_s in zip(backends, scores, times):
            apart = np.abs(score - scores[0]).max() / np.abs(scores[0]).max()
            figures = f"{1e3 * time_s:8.1f} ms, {times[0] / time_s:5.1f} times the first, scores within {apart:.1e}"
            print(f"{count} poses of {len(term.thinned(edges))} edges on {backend.name}: {figures}")


if __name__ == "__main__":
    main()
