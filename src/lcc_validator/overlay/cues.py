"""The quick per-frame cues. They help the eye; they cannot judge a calibration."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.geometry.projection import Projection

_FARTHEST_M = np.float32(1e30)  # Infinity is no constant of CUDA's.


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


def depth_sums(backend: Backend, projection: Projection) -> list[Array]:
    """The back end's share of `depth_cues`."""
    xp, seen, depth_m = backend.xp, projection.seen, projection.depth_m
    if not len(seen):
        return [projection.total, *xp.zeros(4)]
    or_far, or_zero = backend.fuse(_depths_seen)(seen, depth_m)
    return [projection.total, xp.count_nonzero(seen), or_far.min(), or_zero.max(), or_zero.sum(dtype=np.float64)]


def _depths_seen(xp: Any, seen: Array, depth_m: Array) -> tuple[Array, Array]:
    return xp.where(seen, depth_m, _FARTHEST_M), depth_m * seen


def depth_cues(sums: list[float]) -> Cues:
    """The cues that need no image."""
    total, count, nearest, farthest, depth_sum = sums
    if not count:
        return Cues(int(total), 0, 0.0, 0.0, 0.0, 0.0)
    return Cues(int(total), int(count), count / total, nearest, farthest, depth_sum / count)


def score_sums(backend: Backend, projection: Projection, grey: Array, near_edge: Array) -> list[Array]:
    """The back end's share of `scores`, from each entry's grey value and whether it is near an edge."""
    on_edge, *products = backend.fuse(_score_terms)(projection.seen, projection.depth_m, grey, near_edge)
    return [backend.xp.count_nonzero(on_edge), *(terms.sum() for terms in products)]


def _score_terms(xp: Any, seen: Array, depth_m: Array, grey: Array, near_edge: Array) -> tuple[Array, ...]:
    value, depth = (grey * seen).astype(np.float64), (depth_m * seen).astype(np.float64)
    return near_edge * seen, value, depth, value * value, depth * depth, value * depth


def scores(sums: list[float], count: int, min_points: int) -> tuple[float, float]:
    """Edge overlap and grey-depth correlation of `count` points in view."""
    if not count:
        return 0.0, 0.0
    on_edge, value, depth, value2, depth2, product = (total / count for total in sums)
    value_variance, depth_variance = value2 - value**2, depth2 - depth**2
    if count < min_points or value_variance <= 1e-9 * value2 or depth_variance <= 1e-9 * depth2:
        return on_edge, 0.0
    return on_edge, min(abs(product - value * depth) / math.sqrt(value_variance * depth_variance), 1.0)
