"""Which points the LiDAR sees but the camera, standing elsewhere, does not."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.projection import Projection

_CELL_DEG = 0.2
# Scan lines this far apart still make one surface; a 16-beam LiDAR has 2 degrees.
_GAP_DEG = 2.4
# Depths become 8-bit codes on a log scale, 2.7 % a step. A cover must be nearer by more than the depth that a road
# seen at a grazing angle spans within one cell.
_FARTHEST_M = 300.0
_STEPS_PER_LOG = 254 / math.log(1000)
_MARGIN_STEPS = 6


def hidden(backend: Backend, camera: Camera, projection: Projection) -> Array:
    """For each entry of a projection, whether a nearer surface covers it."""
    return projection.seen & ~uncovered(backend, camera, projection)


def uncovered(backend: Backend, camera: Camera, projection: Projection) -> Array:
    """For each entry of a projection, whether it is seen and no nearer surface covers it.

    The nearest depth per image cell is closed morphologically: that fills the gaps between a surface's scan lines
    without growing its outline, so points just beside an object stay visible.
    """
    assert camera.size is not None
    width, height = camera.size
    cell_px = max(round(camera.fx * math.radians(_CELL_DEG)), 1)
    reach = math.ceil(camera.fx * math.radians(_GAP_DEG) / cell_px / 2)
    # An empty border keeps the closing from joining objects to the frame of the image.
    shape = (height // cell_px + 1 + 2 * reach, width // cell_px + 1 + 2 * reach)
    grid = np.array([width, cell_px, reach, shape[1]], np.int32)
    cell, nearness = backend.fuse(_cell_and_nearness)(projection.seen, projection.pixel, projection.depth_m, *grid)
    surface = backend.closed_splat(shape, cell, nearness, 2 * reach + 1)
    return backend.fuse(_in_front)(projection.seen, nearness, surface.reshape(-1).take(cell))


def _cell_and_nearness(xp: Any, seen: Array, pixel: Array, depth_m: Array, *grid: Array) -> tuple[Array, Array]:
    width, cell_px, border, cells_across = grid
    pixel = pixel.astype(np.int32)
    row = pixel // width
    cell = (row // cell_px + border) * cells_across + (pixel - row * width) // cell_px + border
    steps = xp.log(_FARTHEST_M / depth_m) * _STEPS_PER_LOG
    return cell.astype(np.intp), xp.clip(steps, 1.0, 255.0).astype(np.uint8) * seen


def _in_front(xp: Any, seen: Array, nearness: Array, surface: Array) -> Array:
    return seen & (surface - nearness <= _MARGIN_STEPS)
