"""The score along each axis, for plots."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lcc_validator.alignment.score import score_poses
from lcc_validator.alignment.search import Estimate
from lcc_validator.compute.backend import Backend
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.geometry.pose import AXES, disturbed


def score_curves(
    found: Estimate, reach_deg: float = 2.0, reach_m: float = 0.4, steps: int = 41, backend: Backend | None = None
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each axis: errors around the estimate, and the score at each with the other five held."""
    evidence = found.evidence.sample(20_000)
    evidence = replace(evidence, xyz=evidence.at_exposure(found.peaks.nuisance[0]))
    errors = np.outer(np.repeat([reach_deg, reach_m], 3), np.linspace(-1, 1, steps))
    poses = [disturbed(found.T_camera_lidar, size * axis) for axis, sizes in zip(np.eye(6), errors) for size in sizes]
    scores = score_poses(backend or NumpyBackend(), evidence, 0, np.array(poses)).reshape(errors.shape)
    return dict(zip(AXES, zip(errors, scores)))
