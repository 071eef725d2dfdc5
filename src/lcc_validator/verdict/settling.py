"""Following an estimate that lies beyond the reach of the search that found it."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from lcc_validator.alignment.features import Features
from lcc_validator.alignment.search import Estimate, estimate
from lcc_validator.compute.backend import Backend
from lcc_validator.geometry.pose import angle_and_distance, pose_error
from lcc_validator.verdict.uncertainty import Scrutiny

# The 10 degrees and 30 cm that a search covers, and what a sound estimate may be off by.
_REACH = np.array([11.0, 0.35])
_MOST_SEARCHES = 4


def settled_estimate(
    features: Sequence[Features], start: np.ndarray, backend: Backend | None = None
) -> Estimate | None:
    """A wide search, repeated from its own result while that stands out but lies out of reach.

    From a metre away a search can stop where only the distant edges line up, and that peak beats all the rivals that it
    saw. None where there are hardly any edges in view.
    """
    for _ in range(_MOST_SEARCHES):
        found = estimate(features, start, backend=backend)
        if found is None:
            return None
        moved = angle_and_distance(pose_error(found.T_camera_lidar, start))
        if (moved <= _REACH).all() or not Scrutiny(found).stands_out:
            return found
        start = found.T_camera_lidar
    return found and replace(found, at_rest=False)
