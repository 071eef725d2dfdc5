"""The NumPy back end."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Callable

import cv2
import numpy as np

from lcc_validator.compute.backend import Array, Backend, T, disc

_STRIP_PIXELS = 1 << 17
# A dilation costs more with the square of its radius. Beyond this one, a disc is quicker to add row by row.
_WIDEST_DILATION_PX = 6


class NumpyBackend(Backend):
    """NumPy for points and OpenCV for images."""

    name = "numpy"
    xp = np
    block_size = 32_768

    def __init__(self) -> None:
        self._second_thread = ThreadPoolExecutor(1, "lcc-compute")

    def upload(self, *arrays: np.ndarray) -> list[Array]:
        return list(arrays)

    def resident(self, array: np.ndarray) -> Array:
        return array

    def download(self, *arrays: Array) -> list[np.ndarray]:
        return [np.asarray(array) for array in arrays]

    def fuse(self, formula: Callable[..., Any]) -> Callable[..., Any]:
        return partial(formula, np)

    def cull(self, wanted: Array, *arrays: Array) -> list[Array]:
        kept = np.flatnonzero(wanted)
        return [np.ones(len(kept), bool), kept, *(array.take(kept, mode="clip") for array in arrays)]

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        return self._second_thread.submit(work).result

    def grey(self, image: Array) -> Array:
        return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)

    def edges(self, grey: Array, low: int, high: int) -> Array:
        # The same gradients as Canny would find for itself, but sooner.
        dx, dy = cv2.spatialGradient(grey, borderType=cv2.BORDER_REPLICATE)
        return cv2.Canny(dx=dx, dy=dy, threshold1=low, threshold2=high)

    def dilate(self, plane: Array, footprint: np.ndarray) -> Array:
        return cv2.dilate(plane, footprint)

    def near(self, edges: Array, radius_px: float) -> Array:
        if radius_px <= _WIDEST_DILATION_PX:
            return super().near(edges, radius_px)
        widths = disc(radius_px).sum(axis=1).tolist()
        reach, height = len(widths) // 2, len(edges)
        near, wide, width = np.zeros((height + 2 * reach, edges.shape[1]), np.uint8), edges, 1
        for row in np.argsort(widths):
            if widths[row] > width:
                wide, width = cv2.dilate(wide, np.ones((1, widths[row] - width + 1), np.uint8)), widths[row]
            rows = near[row : row + height]
            cv2.max(rows, wide, rows)
        return near[reach : reach + height]

    def splat(self, shape: tuple[int, int], pixel: Array, keys: Array) -> Array:
        # np.maximum.at is many times slower before NumPy 1.25. Here the last write wins, so only the few keys that
        # lost to a smaller one need sorting and writing again.
        plane = np.zeros(shape[0] * shape[1], keys.dtype)
        plane[pixel] = keys
        lost = np.flatnonzero(plane[pixel] < keys)
        lost = lost[np.argsort(keys[lost], kind="stable")]
        plane[pixel[lost]] = keys[lost]
        return plane.reshape(shape)

    def paint(self, image: Array, codes: Array, palette: Array) -> Array:
        # One look-up of four packed bytes is several times quicker than three of one, and strips stay in the cache.
        packed = cv2.cvtColor(palette[None], cv2.COLOR_BGR2BGRA).view(np.int32).reshape(256)
        packed[0] = 0
        painted = np.empty(image.shape, np.uint8)
        step = max(_STRIP_PIXELS // codes.shape[1], 1)
        for rows in (slice(top, top + step) for top in range(0, len(codes), step)):
            strip, result = codes[rows], painted[rows]
            if not cv2.countNonZero(strip):
                result[...] = image[rows]
                continue
            # A masked copy of three channels branches on each pixel; these two steps do not.
            cv2.bitwise_and(image[rows], cv2.cvtColor((strip != 0).view(np.uint8) - 1, cv2.COLOR_GRAY2BGR), result)
            colours = cv2.LUT(strip, packed).view(np.uint8).reshape(*strip.shape, 4)
            cv2.bitwise_or(result, cv2.cvtColor(colours, cv2.COLOR_BGRA2BGR), result)
        return painted
