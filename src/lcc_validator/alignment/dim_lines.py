"""Edges from weak returns: a beam that an edge splits brings back only part of its light.

After Zhu, Shan, Zhang and Wei's low-intensity perception for fisheye and LiDAR calibration.
"""

from __future__ import annotations

import cv2
import numpy as np

from lcc_validator.alignment.cloud_edges import LINE, Edges
from lcc_validator.alignment.neighbours import Scan, Side

_LEVELS, _BINS_PER_LEVEL = 255, 4  # The usual scale of intensity, and bins well below the bandwidth.
_WEIGHT = 0.5  # As a crease's: many such returns are dust, or a wet patch.


def dim_lines(scan: Scan, bandwidth: float = 1.75) -> Edges:
    """Returns below the first valley of intensity that lie between brighter ones, unlike those of a dark surface."""
    if scan.intensity is None:
        return Edges.joined([])
    dim = scan.intensity < first_valley(scan.intensity, bandwidth)
    return Edges.joined([_between_brighter(scan, dim, *sides) for sides in (scan.along, scan.across)])


def first_valley(intensity: np.ndarray, bandwidth: float) -> float:
    """The first minimum of the Gaussian kernel density, or zero if it has none.

    The bandwidth is on a scale of 0 to 255, to which other scales are brought; 1.25 to 2.25 all serve.
    """
    values = intensity[np.isfinite(intensity)].astype(np.float32)
    top = float(np.quantile(values, 0.999)) if len(values) else 0.0
    if top <= 0:
        return 0.0
    bins_per_unit = _BINS_PER_LEVEL * (1 if 1 < top <= _LEVELS else _LEVELS / max(top, 1))
    counts = np.bincount(np.rint(values.clip(0, top) * bins_per_unit).astype(np.intp)).astype(float)
    density = cv2.GaussianBlur(counts[None], (0, 1), bandwidth * _BINS_PER_LEVEL, borderType=cv2.BORDER_CONSTANT)[0]
    slope = np.diff(density)
    valleys = np.flatnonzero((slope[:-1] < 0) & (slope[1:] >= 0))
    return float(valleys[0] + 1) / bins_per_unit if len(valleys) else 0.0


def _between_brighter(scan: Scan, dim: np.ndarray, behind: Side, ahead: Side) -> Edges:
    at = np.flatnonzero(dim & ~dim[behind.index] & ~dim[ahead.index])
    three = np.stack([behind.index[at], at, ahead.index[at]])
    before, ray, after = (scan.xyz[:, index] / scan.range_m[index] for index in three)
    # The echo may have come from behind the edge, or from in between.
    xyz = ray * scan.range_m[three].min(0)
    kind, weight = np.full(len(at), LINE, np.uint8), np.full(len(at), _WEIGHT, np.float32)
    return Edges(xyz, after - before, kind, np.minimum(behind.gap_rad[at], ahead.gap_rad[at]), weight, at)
