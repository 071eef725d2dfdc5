"""The quick per-frame cues. They help the eye; they cannot judge a calibration."""

from __future__ import annotations

import math
from dataclasses import dataclass

from lcc_validator.compute.backend import Moments


@dataclass(frozen=True)
class Cues:
    """One frame's figures, under their JSON names. A figure that cannot be had is 0."""

    total_points: int
    valid_projections: int
    projection_ratio: float
    min_depth: float
    max_depth: float
    mean_depth: float
    edge_overlap_score: float = 0.0
    normalized_mutual_info: float = 0.0
    """Despite its name, the absolute correlation of grey value and depth."""


def cues_of(total: int, sums: Moments, on_edge: int | None, min_points: int) -> Cues:
    """From the moments of depth and grey value in view, and how many points lie near an edge if that was counted."""
    if not sums.n:
        return Cues(total, 0, 0.0, 0.0, 0.0, 0.0)
    scores = () if on_edge is None else (on_edge / sums.n, _correlation(sums) if sums.n >= min_points else 0.0)
    return Cues(total, int(sums.n), sums.n / total, sums.least_a, sums.greatest_a, sums.a / sums.n, *scores)


def _correlation(sums: Moments) -> float:
    spread_a, spread_b = sums.aa - sums.a**2 / sums.n, sums.bb - sums.b**2 / sums.n
    if spread_a <= 1e-9 * sums.aa or spread_b <= 1e-9 * sums.bb:
        return 0.0
    return min(abs(sums.ab - sums.a * sums.b / sums.n) / math.sqrt(spread_a * spread_b), 1.0)
