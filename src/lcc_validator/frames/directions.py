"""Sorting points into cells by their direction."""

from __future__ import annotations

import math

import numpy as np

from lcc_validator.compute.cpu import splat

# Of t, t^3 ... t^9, fitted to the arctangent of t from -1 to 1. They are within 0.001 degrees of it.
_ARCTANGENT = (0.999866, -0.330305, 0.180159, -0.085156, 0.020845)


def angle_of(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`np.arctan2(y, x)` to a fiftieth of the finest cell, in a tenth of the time that it takes on most processors."""
    along, across = np.abs(x), np.abs(y)
    tangent = (across - along) / (across + along + np.float32(1e-30))  # Of the angle from the diagonal.
    squared, series = tangent * tangent, np.full_like(tangent, _ARCTANGENT[-1])
    for coefficient in _ARCTANGENT[-2::-1]:
        series *= squared
        series += coefficient
    from_y_axis = np.copysign(math.pi / 4 - series * tangent, x)
    return np.copysign(math.pi / 2 - from_y_axis, y)


def elevation_and_azimuth(xyz: np.ndarray, heading_rad: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Of points (3, N). The azimuth wraps opposite the heading, which changes it by whole turns only."""
    x, y, z = xyz
    azimuth = angle_of(x, y)
    return angle_of(np.sqrt(x * x + y * y), z), azimuth - math.tau * np.rint((azimuth - heading_rad) / math.tau)


def cells_all_around(xyz: np.ndarray, row_rad: float, column_rad: float) -> tuple[np.ndarray, np.ndarray]:
    """Each point's row, counted from straight down, and its column, counted from straight behind."""
    elevation, azimuth = elevation_and_azimuth(xyz)
    return ((elevation + math.pi / 2) / row_rad).astype(np.intp), ((azimuth + math.pi) / column_rad).astype(np.intp)


def nearness_picture(shape: tuple[int, int], row: np.ndarray, column: np.ndarray, range_m: np.ndarray) -> np.ndarray:
    """One over the least range in each cell, and zero where no point lies."""
    nearness = np.zeros(shape, np.float32)
    splat(nearness.reshape(-1), row * shape[1] + column, 1 / range_m)
    return nearness
