"""Each point's neighbours as the LiDAR sees them, found from directions alone.

No point order or scan pattern is assumed, so rings, rosettes and merged clouds are all treated alike.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Iterator

import numpy as np

from lcc_validator.frames.directions import elevation_and_azimuth
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import lengths

# The grid of directions.
_FINEST_CELL_RAD = math.radians(0.05)  # Below a beam's width, and a pixel of the finest map.
_CELLS_PER_SPACING = 3  # Between neighbouring points, so that few share a cell.
_CELL_SIZE_STEP = 2 ** (1 / 3)  # Cells come in few sizes, so that another calibration finds the same edges.
_PATCH_RAD = math.radians(3)  # Points are counted in such squares to find their spacing.
_BORDER_CELLS = 6  # Two spacings: so near the end of the field of view, a missing neighbour means nothing.

# The search for a neighbour.
_REACH_RAD = math.radians(3.2)  # Beyond the widest gap between rings, which is 2 degrees on 16 beams.
_STRIPS = (0, -1, 1, -2, 2)  # Rows or columns of cells beside a point's own: just under one spacing.
_SIDESTEP_COST, _OTHER_RING_COST = 3, 6  # In cells: one spacing for each strip aside, two for another laser.
_EVEN_SHARE = 0.2  # Two gaps are even if they differ by less.
_LINED_SHARE = 0.4  # Of the points, evenly spaced. Real rings have 0.6 to 0.9, and other clouds about 0.2.
_SPECKLE_SHARE = 0.04  # Of the range: what `cloud_edges` takes for a step in depth.


@dataclass(frozen=True, eq=False)
class Side:
    """Every point's neighbour in one direction. A point without one is its own neighbour."""

    index: np.ndarray
    gap_rad: np.ndarray
    """Zero where there is no neighbour."""

    @cached_property
    def found(self) -> np.ndarray:
        return self.gap_rad > 0


@dataclass(frozen=True, eq=False)
class Scan:
    """Points as seen from the sensor, at most one to a direction, with their four neighbours."""

    xyz: np.ndarray
    """(3, N), from the viewpoint."""
    range_m: np.ndarray
    intensity: np.ndarray | None
    time_s: np.ndarray | None
    line: np.ndarray
    """A number that the points of one laser share: the ring where it is given, else a narrow band of elevation."""
    inner: np.ndarray
    """False in the first and last columns, where the field of view ends rather than an object."""
    along: tuple[Side, Side]
    """Back and forth in azimuth, which is along the rings of a spinning LiDAR."""
    across: tuple[Side, Side]
    """Down and up."""

    @cached_property
    def speckle(self) -> float:
        """The share of points that stand clearly before or behind both of their neighbours in azimuth."""
        back, forth = (self.range_m[side.index] / self.range_m - 1 for side in self.along)
        return float(np.mean((np.minimum(back, forth) > _SPECKLE_SHARE) | (np.maximum(back, forth) < -_SPECKLE_SHARE)))

    @cached_property
    def evenly_spaced(self) -> np.ndarray:
        """For each point, whether it lies midway between its neighbours in azimuth."""
        back, forth = (side.gap_rad for side in self.along)
        return np.abs(back - forth) < _EVEN_SHARE * np.minimum(back, forth)

    @property
    def in_lines(self) -> bool:
        """Whether it has scan lines, unlike a rosette or a cloud that was merged."""
        return bool(self.evenly_spaced.mean() >= _LINED_SHARE)

    def directions(self) -> Iterator[tuple[Side, Side, tuple[Side, Side]]]:
        """For each of the four directions: the side ahead, the side behind, and the two beside."""
        for pair, beside in ((self.along, self.across), (self.across, self.along)):
            yield pair[0], pair[1], beside
            yield pair[1], pair[0], beside


def make_scan(cloud: Cloud, viewpoint: np.ndarray, heading_rad: float) -> Scan:
    """Link the points of a cloud that is not empty. Azimuth wraps opposite `heading_rad`."""
    xyz = np.ascontiguousarray(cloud.xyz.T) - viewpoint.astype(np.float32)[:, None]
    range_m = np.maximum(lengths(xyz), np.float32(1e-3))
    elevation, azimuth = elevation_and_azimuth(xyz, heading_rad)
    finer = max(_spacing_rad(azimuth, elevation) / _CELLS_PER_SPACING / _FINEST_CELL_RAD, 1)
    cell_rad = _FINEST_CELL_RAD * _CELL_SIZE_STEP ** round(math.log(finer, _CELL_SIZE_STEP))
    column, row = (_numbered(angle, cell_rad) + max(_STRIPS) for angle in (azimuth, elevation))
    kept = _one_per_cell(row, column, range_m)
    row, column, xyz, range_m = row[kept], column[kept], xyz.take(kept, axis=1), range_m[kept]
    intensity, ring, time_s = (
        None if field is None else field[kept] for field in (cloud.intensity, cloud.ring, cloud.time_s)
    )
    rays, reach = xyz / range_m, int(_REACH_RAD / cell_rad) + 1
    back, forth = (_side(index, rays) for index in _nearest_in_strips(row, column, reach, ring))
    down, up = (_side(index, rays) for index in _nearest_in_strips(column, row, reach, None))
    line = row if ring is None else ring.astype(np.uint16)
    inner = (column > column.min() + _BORDER_CELLS) & (column < column.max() - _BORDER_CELLS)
    return Scan(xyz, range_m, intensity, time_s, line, inner, (back, forth), (down, up))


def _numbered(angle: np.ndarray, step_rad: float) -> np.ndarray:
    number = np.floor(angle / step_rad).astype(np.int32)
    return number - number.min()


def _spacing_rad(azimuth: np.ndarray, elevation: np.ndarray) -> float:
    """The side of the square that a typical point has to itself."""
    column, row = (_numbered(angle, _PATCH_RAD) for angle in (azimuth, elevation))
    patch = row * (column.max() + 1) + column
    return _PATCH_RAD / math.sqrt(np.bincount(patch)[patch].mean())


def _one_per_cell(row: np.ndarray, column: np.ndarray, range_m: np.ndarray) -> np.ndarray:
    """One point of each cell, row by row.

    Taking the nearest would fatten every foreground object, and taking the first would make point order matter, so
    the low bits of the range decide.
    """
    cell = row.astype(np.int64) * (column.max() + 1) + column
    order = np.argsort((cell << 16) | (range_m.view(np.int32) & 0xFFFF))
    cell = cell[order]
    return order[np.append(True, cell[1:] != cell[:-1])]


def _nearest_in_strips(strip: np.ndarray, place: np.ndarray, reach: int, ring: np.ndarray | None) -> list[np.ndarray]:
    """The nearest point before and after each, in its own strip of cells or in one close by."""
    count, length = len(strip), int(place.max()) + reach + 2
    cell = strip * length + place + 1
    occupied = np.zeros((strip.max() + max(_STRIPS) + 1) * length, np.int32)
    occupied[cell] = 1
    passed = np.cumsum(occupied, dtype=np.int32)
    # Ranks count from 1; the entries at both ends stand for "none" and lie out of reach.
    point_at, cell_at = np.zeros(count + 2, np.intp), np.full(count + 2, -length, np.int32)
    point_at[passed[cell]], cell_at[passed[cell]], cell_at[-1] = np.arange(count), cell, len(passed) + length
    found = []
    for forth in (False, True):
        best, lowest = np.arange(count), np.full(count, 1 << 20, np.int32)
        for shift in _STRIPS:
            todo = np.flatnonzero(lowest > (_SIDESTEP_COST + 1) * abs(shift))
            beside = cell[todo] + shift * length
            rank = passed.take(beside) + 1 if forth else passed.take(beside - 1)
            steps, other = np.abs(cell_at.take(rank) - beside), point_at.take(rank)
            cost = steps + _SIDESTEP_COST * abs(shift)
            if ring is not None:
                cost += _OTHER_RING_COST * (ring[other] != ring[todo])
            better = np.flatnonzero((cost < lowest[todo]) & (steps <= reach) & (steps > abs(shift) - (abs(shift) < 2)))
            best[todo[better]], lowest[todo[better]] = other[better], cost[better]
        found.append(best)
    return found


def _side(index: np.ndarray, rays: np.ndarray) -> Side:
    return Side(index, lengths(rays.take(index, axis=1) - rays))
