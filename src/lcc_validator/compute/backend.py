"""What array code may ask of the machine that runs it.

Array code is written once, against `Backend.xp`. To run on a GPU without waiting for it, that code never makes an
array whose size depends on data (see `culls`) and never reads a value before its one `download`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, Callable, NamedTuple, TypeVar

import cv2
import numpy as np

T = TypeVar("T")

Array = Any
"""A NumPy or a CuPy array, whichever the back end in use makes."""


class Moments(NamedTuple):
    """Sums over two series of values, a and b, and the extremes of a. kernels.cu fills them in this order."""

    n: Array
    a: Array
    b: Array
    aa: Array
    bb: Array
    ab: Array
    least_a: Array
    greatest_a: Array


NO_MOMENTS = np.array(Moments(0, 0, 0, 0, 0, 0, math.inf, 0))


class EdgeFinder(ABC):
    """Canny's edges as OpenCV finds them, of one image after another. Each image's planes replace the last one's."""

    @abstractmethod
    def begin(self, image: Array, low: int, high: int) -> None:
        """Do what can be done with a BGR image before it is known where its edges are needed."""

    @abstractmethod
    def cover(self, pixel: Array | None, reach_px: int) -> None:
        """See to it that the search takes in all within reach of these flat pixel indices, or the whole image."""

    @abstractmethod
    def planes(self) -> tuple[Array, Array]:
        """The luma, and a plane with 255 on the edges. What was not covered holds anything."""


class Backend(ABC):
    """An array module and the operations that NumPy and CuPy do differently."""

    name: str
    xp: Any
    block_size: int
    """How many elements to work on at once: what fits the cache on a CPU, nearly everything on a GPU."""
    culls: bool
    """Whether dropping unwanted elements saves time. A GPU carries them along under a mask."""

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
    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """Let work run beside the caller's; call what is returned for its result."""

    @abstractmethod
    def count(self, wanted: Array) -> Array:
        """How many elements of a mask are true."""

    @abstractmethod
    def moments(self, wanted: Array, a: Array, b: Array) -> Array:
        """The `Moments` of the wanted elements as one float64 array. `a` is float32, and its extremes count from 0."""

    @abstractmethod
    def edge_finder(self) -> EdgeFinder:
        """One for each series of images."""

    @abstractmethod
    def near(self, edges: Array, radius_px: float, wanted: Array, pixel: Array) -> Array:
        """For each flat pixel index, whether it is wanted and has an edge within its `disc`."""

    @abstractmethod
    def closed_splat(self, shape: tuple[int, int], pixel: Array, keys: Array, side_px: int) -> Array:
        """The greatest uint8 key on each flat pixel index, morphologically closed with a square of an odd side."""

    @abstractmethod
    def dots(self, image: Array, pixel: Array, keys: Array, footprint: np.ndarray, palette: Array) -> Array:
        """As `paint`, with a dot around each flat pixel index. The footprint is convex and has odd sides.

        Keys are uint8 or uint16. The greatest is in front, and its low byte is its code.
        """

    @abstractmethod
    def paint(self, image: Array, codes: Array, palette: Array) -> Array:
        """A copy of a BGR image in which every pixel with a non-zero uint8 code has that row of a (256, 3) palette."""


def rows_of(pixel: np.ndarray, shape: tuple[int, ...], margin_px: int) -> range:
    """The rows of an image within a margin of these flat pixel indices."""
    if not len(pixel):
        return range(0)
    first, last = int(pixel.min()) // shape[1], int(pixel.max()) // shape[1]
    return range(max(first - margin_px, 0), min(last + margin_px + 1, shape[0]))


@lru_cache(maxsize=4)
def disc(radius_px: float) -> np.ndarray:
    """The pixels that OpenCV's 3x3 distance transform puts nearer than the radius to the middle one."""
    half = math.ceil(1.1 * radius_px)
    around = np.ones((2 * half + 1,) * 2, np.uint8)
    around[half, half] = 0
    near = cv2.distanceTransform(around, cv2.DIST_L2, 3) < radius_px
    return near[np.ix_(near.any(axis=1), near.any(axis=0))].astype(np.uint8)
