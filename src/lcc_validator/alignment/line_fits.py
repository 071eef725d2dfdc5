"""Which way an edge of the cloud runs, from the line through the edges next to it."""

from __future__ import annotations

import numpy as np

from lcc_validator.alignment.cloud_edges import LINE, Edges
from lcc_validator.geometry.pose import lengths

_NEIGHBOURS, _FEWEST = 7, 3  # Few enough to stay on one straight piece; two always lie on a line.
# In typical gaps between points: how far a neighbour may be, and how far off one counts that faces the other way, as
# the far side of a pole does. A step in range counts this share of an equal step across the line of sight.
_REACH, _FACING, _DEPTH_SHARE = 25.0, 2.5, 0.15
_MOST_WIDTH_PER_LENGTH = 0.4  # A staircase of points along a slanted line is narrower.


def directions(edges: Edges, at: np.ndarray) -> np.ndarray:
    """Unit vectors (3, N) along some of one scan's edges, across the line of sight; zero where they form no line."""
    from scipy.spatial import cKDTree  # Its import takes a fifth as long as a whole check, which never needs it.

    if len(edges) < _NEIGHBOURS or not len(at):
        return np.zeros((3, len(at)), np.float32)
    range_m, gap_rad = lengths(edges.xyz), np.median(edges.gap_rad)
    rays = edges.xyz / range_m
    facing = edges.crossing * ((edges.kind != LINE) / np.maximum(lengths(edges.crossing), 1e-9))
    depth = np.log(range_m) * _DEPTH_SHARE
    places = np.vstack([rays / gap_rad, depth / gap_rad, _FACING * facing, _REACH * edges.kind])
    distance, neighbour = cKDTree(places.T).query(places.T[at], _NEIGHBOURS)
    close = (distance < _REACH)[..., None]
    points = rays.T[neighbour]
    offsets = (points - (points * close).sum(1, keepdims=True) / close.sum(1, keepdims=True)) * close
    spreads, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    straight = (close.sum((1, 2)) >= _FEWEST) & (spreads[:, 1] < _MOST_WIDTH_PER_LENGTH**2 * spreads[:, 2])
    return (axes[:, :, 2].T * straight).astype(np.float32)
