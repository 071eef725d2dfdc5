"""The maps of many frames, packed into one array so that one look-up serves them all."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple, Sequence

import numpy as np


class Layout(NamedTuple):
    """For each of some maps: where it starts in the array, its width and scale, and the greatest u and v to be read."""

    start: np.ndarray
    width: np.ndarray
    scale: np.ndarray
    last_u: np.ndarray
    last_v: np.ndarray


class Pyramids:
    """Room for so many frames' `image_edges.edge_maps`. What stays unused takes no memory.

    They lie level by level, so that a coarse level of all the frames fits the cache, or a small GPU.
    """

    def __init__(self, like: Sequence[np.ndarray], most: int) -> None:
        self._shapes = np.array([stack.shape for stack in like])
        self._starts = np.cumsum([0, *(most * stack.size for stack in like)])
        self.values = np.empty(self._starts[-1], np.int8)
        parts = np.split(self.values, self._starts[1:-1])
        self._levels = [part.reshape(most, *stack.shape) for part, stack in zip(parts, like)]

    def put(self, row: int, maps: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        """Copy a frame's maps in, and give the copies."""
        for level, stack in zip(self._levels, maps):
            level[row] = stack
        return tuple(level[row] for level in self._levels)

    def from_level(self, level: int) -> tuple[np.ndarray, int]:
        """The end of `values` that holds this level and the coarser ones, and where it starts."""
        return self._tails[level], int(self._starts[level])

    def layout(self, row: np.ndarray, plane: np.ndarray, level: np.ndarray) -> Layout:
        planes, height, width = self._shapes.T
        start = self._starts.take(level) + (row * planes[0] + plane) * (width * height).take(level)
        by_level = 0.5 ** np.arange(len(width)), width - 2, height - 2
        return Layout(start, width.take(level), *(values.astype(np.float32).take(level) for values in by_level))

    @cached_property
    def _tails(self) -> list[np.ndarray]:
        """Always the same arrays, so that a GPU gets each once."""
        return [self.values[start:] for start in self._starts[:-1]]
