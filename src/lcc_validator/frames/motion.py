"""How the rig moved."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Recorded poses of the LiDAR in a fixed frame."""

    stamps: np.ndarray
    """(N,) rising seconds on the clouds' clock."""
    T_world_lidar: np.ndarray
    """(N, 4, 4)."""
