"""What array code may ask of the machine that runs it.

Array code is written once, against `Backend.xp`. To run on a GPU without waiting for it, that code never makes an
array whose size depends on data (`cull` stands in) and never reads a value before its one `download`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, Callable, TypeVar

import cv2
import numpy as np

T = TypeVar("T")

Array = Any
"""A NumPy or a CuPy array, whichever the back end in use makes."""


class Backend(ABC):
    """An array module and the operations that NumPy and CuPy do differently."""

    name: str
    xp: Any
    block_size: int
    """How many elements to work on at once: what fits the cache on a CPU, nearly everything on a GPU."""

    @abstractmethod
    def upload(self, *arrays: np.ndarray) -> list[Array]:
        """Host arrays as this back end's, in one transfer. Treat the results as read-only."""

    @abstractmethod
    def resident(self, array: np.ndarray) -> Array:
        """A host array that never changes, as this back end's. It is sent once, and kept for as long as it lives."""

    @abstractmethod
    def download(self, *arrays: Array) -> list[np.ndarray]:
        """This back end's arrays on the host, in one transfer."""

    @abstractmethod
    def fuse(self, formula: Callable[..., Any]) -> Callable[..., Any]:
        """Turn `formula(xp, *arrays)`, which is purely element-wise, into a function of the arrays.

        What changes from call to call is passed as a NumPy scalar, since a GPU compiles the formula's constants in.
        """

    @abstractmethod
    def cull(self, wanted: Array, *arrays: Array) -> list[Array]:
        """The mask, the indices and the arrays, less unwanted elements if dropping is cheap. Keep applying the mask."""

    @abstractmethod
    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """Let work run beside the caller's; call what is returned for its result."""

    @abstractmethod
    def grey(self, image: Array) -> Array:
        """The luma of a BGR image."""

    @abstractmethod
    def edges(self, grey: Array, low: int, high: int) -> Array:
        """Canny's edges as OpenCV finds them: 255 on an edge, else 0."""

    @abstractmethod
    def dilate(self, plane: Array, footprint: np.ndarray) -> Array:
        """The greatest value under a convex footprint of 0 and 1 with odd sides, for a uint8 or uint16 plane."""

    def near(self, edges: Array, radius_px: float) -> Array:
        """Non-zero where an edge is nearer than the radius. One dilation answers what a distance transform would."""
        return self.dilate(edges, disc(radius_px))

    @abstractmethod
    def splat(self, shape: tuple[int, int], pixel: Array, keys: Array) -> Array:
        """A plane with the greatest uint8 or uint16 key that falls on each flat pixel index, and 0 elsewhere."""

    @abstractmethod
    def paint(self, image: Array, codes: Array, palette: Array) -> Array:
        """A copy of a BGR image in which every pixel with a non-zero uint8 code has that row of a (256, 3) palette."""


@lru_cache(maxsize=4)
def disc(radius_px: float) -> np.ndarray:
    """The pixels that OpenCV's 3x3 distance transform puts nearer than the radius to the middle one."""
    half = math.ceil(1.1 * radius_px)
    around = np.ones((2 * half + 1,) * 2, np.uint8)
    around[half, half] = 0
    near = cv2.distanceTransform(around, cv2.DIST_L2, 3) < radius_px
    return near[np.ix_(near.any(axis=1), near.any(axis=0))].astype(np.uint8)
