"""Outlines in a map, from a picture of its ranges as the camera would see them.

The points of a map lie in no order and came from many places, so neighbours by direction may be a wall and what another
scan saw behind it. In the picture, what is hidden is gone, and each cell has the range of the nearest point left.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from lcc_validator.alignment.cloud_edges import GRAZING_FACTOR, MIN_STEP_M, MIN_STEP_SHARE, OUTLINE, Edges
from lcc_validator.frames.directions import elevation_and_azimuth, nearness_picture
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.pose import lengths

# The picture.
_CELL_RAD = math.radians(0.15)  # About the step between a spinning LiDAR's firings.
_BORDER_CELLS = 16  # Empty, and wider than any look to the side below.
_SURFACE_GAP = np.ones((13, 5), np.uint8)  # In cells. Points with less between them make one surface: 2 by 0.75 deg.
_HIDDEN_BEHIND = 1.1  # Times the range of that surface. A road seen at a grazing angle stays within it.
_SPECKLE_CELLS = 5  # The side of the median that removes single stray points.
_REACH_CELLS = 6  # Further from any point than this, a cell says nothing.

# Outlines.
_RUN_CELLS = 8  # The furthest that is looked back to see how steeply the surface recedes.
_STRAIGHT_CELLS = 4  # The blur over which an outline's direction is taken.
_FLAT_SLOPE = 0.02  # In log range per cell. Gentler slopes count less for the direction.
_MIN_STRAIGHTNESS = 0.4  # It is 1 for a clean outline, and near 0 in foliage.
_MIN_COSINE = 0.6  # Between a step to the next cell and the way over the outline.
# The outermost of many scans' points lies about on the true outline. Where they are few, it is still some way inside.
_OUTSET_SPACINGS = 0.25


class _Picture(NamedTuple):
    """Rows rise with elevation, and columns with azimuth."""

    point: np.ndarray
    """The index of the visible point nearest to each cell."""
    distance: np.ndarray
    """How many cells away that is."""
    log_range: np.ndarray


def visible(cloud: Cloud, viewpoint: np.ndarray, heading_rad: float) -> Cloud:
    """The points that no nearer surface covers."""
    row, column, range_m = _cells(cloud.xyz.T - viewpoint[:, None], heading_rad)
    nearness = nearness_picture(_shape(row, column), row, column, range_m)
    surface = cv2.morphologyEx(nearness, cv2.MORPH_CLOSE, _SURFACE_GAP)
    return cloud.select(np.flatnonzero(surface[row, column] * range_m < _HIDDEN_BEHIND))


def map_outlines(cloud: Cloud, viewpoint: np.ndarray, heading_rad: float) -> Edges:
    """Of points that are all `visible`."""
    xyz = np.ascontiguousarray(cloud.xyz.T) - viewpoint[:, None]
    picture = _rendered(xyz, heading_rad)
    outward, straightness = _directions(picture.log_range)
    width, parts = picture.point.shape[1], []
    point, distance, log_range = (plane.ravel() for plane in picture)
    inner = np.flatnonzero((picture.distance < _REACH_CELLS) & (straightness > _MIN_STRAIGHTNESS))
    for axis, stride in enumerate((1, width)):
        for sign in (1, -1):
            step = sign * stride
            at = inner[log_range[inner + step] - log_range[inner] > MIN_STEP_SHARE]
            at = at[sign * outward[axis].take(at) > _MIN_COSINE]
            at = at[_is_outline(at, step, picture, lengths(xyz[:, point[at]]))]
            at = at[np.unique(point[at], return_index=True)[1]]

            gap, near = 2 * distance[at] + 1, xyz[:, point[at]]
            spacing = 2 * np.minimum(distance.take(at - step * np.rint(gap).astype(np.intp), mode="clip"), distance[at])
            crossing = sign * np.float32(_CELL_RAD) * _tangents(near)[axis]
            on_outline = near + crossing * (_OUTSET_SPACINGS * spacing * lengths(near)) + viewpoint[:, None]
            kind, weight = np.full(len(at), OUTLINE, np.uint8), straightness.take(at) ** 2
            parts.append(Edges(on_outline, crossing, kind, gap * np.float32(_CELL_RAD), weight, point[at]))
    return Edges.joined(parts)


def _is_outline(at: np.ndarray, step: int, picture: _Picture, range_m: np.ndarray) -> np.ndarray:
    """Whether the range leaps from these cells to the next by more than their own surface recedes."""
    log_range, gap = picture.log_range.ravel(), 2 * picture.distance.take(at) + 1
    run = np.minimum(gap + 2, _RUN_CELLS).astype(np.intp)
    receding = np.maximum(log_range[at] - log_range[at - step * run], 0) * np.minimum(gap / run, 1)
    least = np.maximum(MIN_STEP_SHARE, MIN_STEP_M / range_m) + GRAZING_FACTOR * receding
    stray = np.abs(np.log(range_m) - log_range[at]) > MIN_STEP_SHARE
    return (log_range[at + step] - log_range[at] > least) & ~stray


def _rendered(xyz: np.ndarray, heading_rad: float) -> _Picture:
    row, column, range_m = _cells(xyz, heading_rad)
    own = np.full(_shape(row, column), -1, np.int32)
    own[row, column] = np.arange(len(row))
    empty = (own < 0).view(np.uint8)
    distance, label = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    point = own[own >= 0].take(np.asarray(label, np.intp) - 1)  # Labels count the filled cells row by row, from 1.
    return _Picture(point, distance, cv2.medianBlur(np.log(range_m).take(point), _SPECKLE_CELLS))


def _directions(log_range: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Unit vectors, by column and row, that lead to greater range, and how well they agree around each cell."""
    smooth = cv2.GaussianBlur(log_range, (0, 0), 1)
    slopes = [cv2.Sobel(smooth, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))]
    steepness = _length(*slopes)
    *mean, size = (_blurred(values / (steepness + _FLAT_SLOPE)) for values in (*slopes, steepness))
    length = np.maximum(_length(*mean), 1e-9)
    return [part / length for part in mean], length / (size + _FLAT_SLOPE)


def _blurred(plane: np.ndarray) -> np.ndarray:
    """At half the size, which is several times quicker. Halving and doubling each blur by a cell themselves."""
    small = cv2.GaussianBlur(cv2.pyrDown(plane), (0, 0), math.sqrt(_STRAIGHT_CELLS**2 - 2) / 2)
    return cv2.pyrUp(small, dstsize=plane.shape[::-1])


def _length(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """OpenCV's rounds by where an array lies in memory, and one recording must give one result."""
    return np.sqrt(x * x + y * y)


def _tangents(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors towards greater azimuth and greater elevation."""
    leftward = np.stack([-xyz[1], xyz[0], 0 * xyz[2]]) / np.maximum(np.hypot(*xyz[:2]), np.float32(1e-6))
    return leftward, np.cross(xyz / lengths(xyz), leftward, axis=0)


def _cells(xyz: np.ndarray, heading_rad: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Cells are fixed to the LiDAR's axes, so that another calibration finds much the same outlines.
    row, column = (np.floor(angle / _CELL_RAD).astype(np.intp) for angle in elevation_and_azimuth(xyz, heading_rad))
    range_m = np.maximum(lengths(xyz), np.float32(1e-3))
    return row - row.min() + _BORDER_CELLS, column - column.min() + _BORDER_CELLS, range_m


def _shape(row: np.ndarray, column: np.ndarray) -> tuple[int, int]:
    return row.max() + _BORDER_CELLS + 1, column.max() + _BORDER_CELLS + 1
