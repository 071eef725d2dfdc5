"""Dividing edges into pieces of distinct evidence.

Edges on one object err together, and a standing rig sees the same objects again and again. So no statistic here counts
edges: it counts stretches of the recording where the view changes, and regions of the image.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lcc_validator.alignment.evidence import Evidence

_MAX_STRETCHES = 12
_MIN_BLOCKS = 24
_CELL_RAD = math.radians(2)
# Compressing each cell's sum keeps one bold object from being all the evidence, or all the noise.
_CELL_POWER = 0.6


@dataclass(frozen=True, eq=False)
class Blocks:
    """Two numbers for each edge, both counting from zero."""

    block: np.ndarray
    """Two dozen or so large parts, to be left out in turn."""
    cell: np.ndarray
    """Small parts, about the size of an object, over which scores are compared."""

    @property
    def count(self) -> int:
        return int(self.block.max()) + 1

    def significance(self, gains: np.ndarray) -> float:
        """How many standard deviations the edges' summed gain is above what cells of random sign would give."""
        by_cell = np.bincount(self.cell, gains)
        by_cell = np.sign(by_cell) * np.abs(by_cell) ** _CELL_POWER
        return float(by_cell.sum() / max(np.linalg.norm(by_cell), 1e-9))


def divide(evidence: Evidence, T_camera_lidar: np.ndarray) -> Blocks:
    """Blocks and cells for the edges as they lie under an extrinsic."""
    u, v = (np.nan_to_num(values).clip(-1e4, 1e4) for values in evidence.pixels(T_camera_lidar)[:2])
    view = _renumbered(evidence.view)
    stretches = min(int(view.max()) + 1, _MAX_STRETCHES)
    stretch = view * stretches // (view.max() + 1)
    regions = math.ceil(_MIN_BLOCKS / stretches)
    rows = max(round(math.sqrt(regions / 2.5)), 1)
    columns = math.ceil(regions / rows)
    column = _equal_parts(u, np.zeros_like(view), columns)
    block = (stretch * columns + column) * rows + _equal_parts(v, column, rows)
    cell_u, cell_v = (_renumbered((values // (_CELL_RAD * evidence.camera.fx)).astype(np.intp)) for values in (u, v))
    return Blocks(
        _renumbered(block), _renumbered((stretch * (cell_u.max() + 1) + cell_u) * (cell_v.max() + 1) + cell_v)
    )


def _equal_parts(values: np.ndarray, group: np.ndarray, parts: int) -> np.ndarray:
    """Within each group, which of so many equally full intervals each value falls in."""
    part = np.zeros(len(values), np.intp)
    for members in (group == number for number in np.flatnonzero(np.bincount(group))):
        part[members] = np.searchsorted(np.quantile(values[members], np.arange(parts) / parts)[1:], values[members])
    return part


def _renumbered(numbers: np.ndarray) -> np.ndarray:
    numbers = numbers - numbers.min()
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
