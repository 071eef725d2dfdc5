"""The score along each axis, for plots."""

from __future__ import annotations

import numpy as np

from lcc_validator.alignment.estimate import Estimate
from lcc_validator.compute.backend import Backend
from lcc_validator.geometry.pose import AXES, perturbed

_SAMPLES = 20_000  # Enough for a smooth curve.


def score_curves(
    found: Estimate, reach_deg: float = 2.0, reach_m: float = 0.4, steps: int = 41, backend: Backend | None = None
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each axis: errors around the estimate, and the score at each with the other five held."""
    errors = np.outer(np.repeat([reach_deg, reach_m], 3), np.linspace(-1, 1, steps))
    poses = [perturbed(found.best.pose, size * axis) for axis, sizes in zip(np.eye(6), errors) for size in sizes]
    scores = found.objective.searchable.thinned(_SAMPLES).score_poses(found.best, np.array(poses), 0, backend)
    return dict(zip(AXES, zip(errors, scores.reshape(errors.shape))))
