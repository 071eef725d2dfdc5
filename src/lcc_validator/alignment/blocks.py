"""Dividing samples into pieces of distinct evidence.

Samples on one object err together, and a standing rig sees the same objects again and again. So no statistic here
counts samples: it counts stretches of the recording where the view changes, and regions of the image.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.objective import Objective

_MIN_BLOCKS = 24  # A jackknife over so many knows its own standard deviation to about 15 %.
_MAX_STRETCHES = 12  # So that the image is always divided too: a lens errs alike in every frame.
_COLUMNS_PER_ROW = 2.5  # About the shape of the part of an image that a LiDAR covers.
_CELL_RAD = math.radians(2)  # About the size of an object.
CELL_POWER = 0.6  # Compressing each cell's sum keeps one bold object from being all the evidence, or all the noise.
_FAR_OUTSIDE_PX = 1e4  # Pixels are clipped to this, as those beside the lens may be anything.


@dataclass(frozen=True, eq=False)
class Blocks:
    """Two numbers for each sample, both counting from zero."""

    block: np.ndarray
    """Two dozen or so large parts, to be left out in turn."""
    cell: np.ndarray
    """Small parts, about the size of an object, over which scores are compared."""

    @property
    def count(self) -> int:
        return int(self.block.max()) + 1

    def significance(self, gains: np.ndarray) -> float:
        """How many standard deviations the samples' summed gain is above what cells of random sign would give."""
        by_cell = np.bincount(self.cell, gains)
        by_cell = np.sign(by_cell) * np.abs(by_cell) ** CELL_POWER
        return float(by_cell.sum() / max(np.linalg.norm(by_cell), 1e-9))


def divide(objective: Objective, hypothesis: Hypotheses) -> Blocks:
    """Blocks and cells for the samples as they lie under a hypothesis."""
    u, v = (np.nan_to_num(at).clip(-_FAR_OUTSIDE_PX, _FAR_OUTSIDE_PX) for at in objective.pixels(hypothesis)[:2])
    view = _renumbered(objective.frames.views[objective.frame])
    stretches = min(int(view.max()) + 1, _MAX_STRETCHES)
    stretch = view * stretches // (view.max() + 1)
    regions = math.ceil(_MIN_BLOCKS / stretches)
    rows = max(round(math.sqrt(regions / _COLUMNS_PER_ROW)), 1)
    columns = math.ceil(regions / rows)
    column = equal_parts(u, np.zeros_like(view), columns)
    block = (stretch * columns + column) * rows + equal_parts(v, column, rows)
    cell_u, cell_v = (_renumbered((at // (_CELL_RAD * hypothesis.camera.fx)).astype(np.intp)) for at in (u, v))
    cell = (stretch * (cell_u.max() + 1) + cell_u) * (cell_v.max() + 1) + cell_v
    return Blocks(_renumbered(block), _renumbered(cell))


def equal_parts(values: np.ndarray, group: np.ndarray, parts: int) -> np.ndarray:
    """Within each group, which of so many equally full intervals each value falls in."""
    part = np.zeros(len(values), np.intp)
    for members in (group == number for number in np.flatnonzero(np.bincount(group))):
        part[members] = np.searchsorted(np.quantile(values[members], np.arange(parts) / parts)[1:], values[members])
    return part


def _renumbered(numbers: np.ndarray) -> np.ndarray:
    numbers = numbers - numbers.min()
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
