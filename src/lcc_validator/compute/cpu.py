"""The NumPy back end."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Callable

import cv2
import numpy as np

from lcc_validator.compute.backend import Array, Backend, T

_STRIP_PIXELS = 1 << 16
# A dilation costs more with the square of its radius, and a distance transform does not.
_WIDEST_DILATION_PX = 8


class NumpyBackend(Backend):
    """NumPy for points and OpenCV for images."""

    name = "numpy"
    xp = np
    block_size = 32_768

    def __init__(self) -> None:
        self._second_thread = ThreadPoolExecutor(1, "lcc-compute")

    def upload(self, *arrays: np.ndarray) -> list[Array]:
        return list(arrays)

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
        return cv2.Canny(grey, low, high)

    def dilate(self, plane: Array, footprint: np.ndarray) -> Array:
        return cv2.dilate(plane, footprint)

    def near(self, edges: Array, radius_px: float) -> Array:
        if radius_px <= _WIDEST_DILATION_PX:
            return super().near(edges, radius_px)
        return (cv2.distanceTransform(~edges, cv2.DIST_L2, 3) < radius_px).view(np.uint8)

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
        painted = np.array(image, order="C")
        step = max(_STRIP_PIXELS // codes.shape[1], 1)
        for top in range(0, len(codes), step):
            strip = codes[top : top + step]
            if cv2.countNonZero(strip):
                colours = cv2.LUT(strip, packed).view(np.uint8).reshape(*strip.shape, 4)
                cv2.copyTo(cv2.cvtColor(colours, cv2.COLOR_BGRA2BGR), strip, painted[top : top + step])
        return painted
