"""Telling other traffic from the standing world: a scan just before or after sees through the place where it was."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from lcc_validator.frames.accumulation import thinned
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import lengths, transformed

_CELL_RAD = math.radians(0.4)  # Wider than the step between a LiDAR's columns, and than the error of a twist.
_ROWS, _COLUMNS = round(math.pi / _CELL_RAD) + 1, round(2 * math.pi / _CELL_RAD) + 1
_REACH_ROWS = 6  # Above and below a point: beyond the widest gap between rings.
_MAX_POINTS = 150_000  # More fill no further cells.
_MARGIN_M, _MARGIN_SHARE = 0.3, 0.02  # Absolute, and of the range: what foliage and the error of a twist stay within.
_STEPS_PER_M, _NO_RETURN = 100, np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class FreeSpace:
    """How far another scan saw in each direction."""

    T_other_lidar: np.ndarray
    nearest: np.ndarray
    """Centimetres, by elevation and azimuth."""

    @staticmethod
    def of(other: Cloud, T_other_lidar: np.ndarray) -> FreeSpace:
        xyz = np.ascontiguousarray(thinned(Cloud(other.xyz), _MAX_POINTS).returns().xyz.T)
        nearest = np.full((_ROWS, _COLUMNS), _NO_RETURN, np.uint16)
        # Any point of a cell will do, since the cells beside it are looked at too.
        nearest[_cells(xyz)] = np.minimum(lengths(xyz) * _STEPS_PER_M, _NO_RETURN - 1)
        return FreeSpace(T_other_lidar, cv2.erode(nearest, np.ones((1, 3), np.uint8)))

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        """For points (3, N), whether the other scan's nearest beams above and below both passed beyond them."""
        xyz = transformed(self.T_other_lidar, xyz)
        (row, column), range_m = _cells(xyz), lengths(xyz)
        rows = (row + np.arange(-_REACH_ROWS, _REACH_ROWS + 1)[:, None]).clip(0, _ROWS - 1)
        around, each = self.nearest[rows, column], np.arange(len(row))
        below, above = around[_REACH_ROWS - 1 :: -1], around[_REACH_ROWS + 1 :]
        first_below, first_above = (side[(side < _NO_RETURN).argmax(0), each] for side in (below, above))
        seen_m = np.minimum(np.minimum(first_below, first_above), around[_REACH_ROWS]) / _STEPS_PER_M
        # Above a roof there may be sky. With no beam below, nothing is known.
        return (first_below < _NO_RETURN) & (seen_m > range_m * (1 + _MARGIN_SHARE) + _MARGIN_M)


def _cells(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = xyz
    elevation, azimuth = np.arctan2(z, np.sqrt(x * x + y * y)), np.arctan2(y, x)
    return ((elevation + math.pi / 2) / _CELL_RAD).astype(np.intp), ((azimuth + math.pi) / _CELL_RAD).astype(np.intp)
