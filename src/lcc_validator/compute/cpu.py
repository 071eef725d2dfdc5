"""The NumPy back end."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Callable

import cv2
import numpy as np

from lcc_validator.compute.backend import NO_MOMENTS, Array, Backend, EdgeFinder, Moments, T, disc, rows_of
from lcc_validator.compute.canny import StripCanny
from lcc_validator.compute.scratch import Scratch

_STRIP_PIXELS = 1 << 17  # What is painted at once stays in the cache.
_WORD_BITS = 64


class NumpyBackend(Backend):
    """NumPy for points and OpenCV for images."""

    name = "numpy"
    xp = np
    block_size = 32_768
    culls = True

    def __init__(self) -> None:
        self._second_thread = ThreadPoolExecutor(1, "lcc-compute")
        self._scratch = Scratch()

    def upload(self, *arrays: np.ndarray) -> list[Array]:
        return list(arrays)

    def resident(self, array: np.ndarray) -> Array:
        return array

    def download(self, *arrays: Array) -> list[np.ndarray]:
        return [np.asarray(array) for array in arrays]

    def fuse(self, formula: Callable[..., Any]) -> Callable[..., Any]:
        return partial(formula, np)

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        started = self._second_thread.submit(work)
        return lambda: work() if started.cancel() else started.result()  # Another process may have the second core.

    def count(self, wanted: Array) -> Array:
        return np.int64(np.count_nonzero(wanted))

    def moments(self, wanted: Array, a: Array, b: Array) -> Array:
        if not wanted.all():
            a, b = a[wanted], b[wanted]
        if not len(a):
            return NO_MOMENTS
        x, y = a.astype(float), b.astype(float)
        # np.dot would wake the threads of BLAS, which then spin on the overlay's cores.
        xx, yy, xy = (np.einsum("i,i", *pair) for pair in ((x, x), (y, y), (x, y)))
        return np.array(Moments(len(a), x.sum(), y.sum(), xx, yy, xy, a.min(), a.max()))

    def edge_finder(self) -> EdgeFinder:
        return StripCanny(self._second_thread)

    def near(self, edges: Array, radius_px: float, wanted: Array, pixel: Array) -> Array:
        footprint, width = disc(radius_px), edges.shape[1]
        rows = rows_of(pixel, edges.shape, len(footprint) // 2)
        bits = _dilated_bits(edges[rows.start : rows.stop], footprint)
        at = pixel.astype(np.uint32)
        at += at // np.uint32(width) * np.uint32(8 * bits.shape[1] - width)
        at -= np.uint32(8 * bits.shape[1] * rows.start)
        return (bits.reshape(-1).take(at >> 3) >> (at.astype(np.uint8) & 7) & wanted).view(bool)

    def closed_splat(self, shape: tuple[int, int], pixel: Array, keys: Array, side_px: int) -> Array:
        plane = np.zeros(shape, np.uint8)
        splat(plane.reshape(-1), pixel, keys)
        return cv2.morphologyEx(plane, cv2.MORPH_CLOSE, np.ones((side_px, side_px), np.uint8))

    def dots(self, image: Array, pixel: Array, keys: Array, footprint: np.ndarray, palette: Array) -> Array:
        reach = len(footprint) // 2
        rows, plane = rows_of(pixel, image.shape, reach), self._scratch("keys", image.shape[:2], keys.dtype)
        plane[rows.start : rows.stop] = 0
        splat(plane.reshape(-1), pixel, keys)

        def codes(top: int, end: int) -> np.ndarray:
            first = max(top - reach, rows.start)
            grown = cv2.dilate(plane[first : min(end + reach, rows.stop)], footprint)
            return grown[top - first : end - first].astype(np.uint8, copy=False)

        return self._painted(image, rows, codes, palette)

    def paint(self, image: Array, codes: Array, palette: Array) -> Array:
        return self._painted(image, range(len(image)), lambda top, end: codes[top:end], palette)

    def _painted(self, image: Array, rows: range, codes: Callable[[int, int], Array], palette: Array) -> Array:
        """`codes` gives those between two of the rows. The second thread joins in once it has nothing else to do."""
        # One look-up of four packed bytes is several times quicker than three of one.
        packed = cv2.cvtColor(palette[None], cv2.COLOR_BGR2BGRA).view(np.int32).reshape(256)
        packed[0] = 0
        painted, step = np.empty(image.shape, np.uint8), max(_STRIP_PIXELS // image.shape[1], 1)
        unclaimed = iter(rows[::step])

        def paint_strips() -> None:
            for top in unclaimed:
                end = min(top + step, rows.stop)
                _paint(image[top:end], codes(top, end), packed, painted[top:end])

        helped = self.start(paint_strips)
        painted[: rows.start], painted[rows.stop :] = image[: rows.start], image[rows.stop :]
        paint_strips()
        helped()
        return painted


def splat(plane: np.ndarray, pixel: np.ndarray, keys: np.ndarray) -> None:
    """np.maximum.at on a blank plane, which is many times slower before NumPy 1.25.

    Here the last write wins, so only the few keys that lost to a smaller one need sorting and writing again.
    """
    plane[pixel] = keys
    lost = np.flatnonzero(plane.take(pixel) < keys)
    lost = lost[np.argsort(keys[lost], kind="stable")]
    plane[pixel[lost]] = keys[lost]


def _paint(image: np.ndarray, codes: np.ndarray, packed: np.ndarray, result: np.ndarray) -> None:
    """A masked copy of three channels branches on each pixel; these steps do not."""
    bare = cv2.threshold(codes, 0, 255, cv2.THRESH_BINARY_INV)[1]
    cv2.bitwise_and(image, cv2.cvtColor(bare, cv2.COLOR_GRAY2BGR, result), result)
    colours = cv2.LUT(codes, packed).view(np.uint8).reshape(*codes.shape, 4)
    cv2.bitwise_or(result, cv2.cvtColor(colours, cv2.COLOR_BGRA2BGR), result)


def _dilated_bits(plane: np.ndarray, footprint: np.ndarray) -> np.ndarray:
    """A binary dilation by a symmetric footprint, 64 pixels at a time. Each row is padded bytes, lowest bit first."""
    (height, width), reach = plane.shape, len(footprint) // 2
    per_row = (width + 2 * footprint.shape[1]) // _WORD_BITS + 1  # The padding takes what grows beyond a row's ends.
    packed = np.zeros((height, 8 * per_row), np.uint8)
    packed[:, : -(-width // 8)] = np.packbits(plane, axis=1, bitorder="little")
    words, grown = packed.view("<u8").reshape(-1), np.zeros((height + 2 * reach) * per_row, "<u8")
    halves, half = (footprint.sum(axis=1) // 2).tolist(), 0
    for row in sorted(range(len(halves)), key=halves.__getitem__):
        while half < halves[row]:
            step = min(halves[row] - half, half + 1)  # A longer one would leave gaps.
            wider = words | words << step | words >> step
            wider[1:] |= words[:-1] >> _WORD_BITS - step
            wider[:-1] |= words[1:] << _WORD_BITS - step
            words, half = wider, half + step
        grown[row * per_row : (row + height) * per_row] |= words
    return grown.view(np.uint8).reshape(-1, 8 * per_row)[reach : reach + height]
