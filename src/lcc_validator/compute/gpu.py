"""The CuPy back end."""

from __future__ import annotations

import weakref
from functools import lru_cache
from typing import Any, Callable

import numpy as np

from lcc_validator.compute.backend import NO_MOMENTS, Array, Backend, EdgeFinder, T, disc
from lcc_validator.compute.kernels import Kernels
from lcc_validator.compute.transfer import Transfers

_SUMMING_THREADS = 8192  # Each sums its share and adds that to the totals; more would queue there.


class CupyBackend(Backend):
    """Everything on the GPU. Making one raises whatever CuPy raises where it, a driver or a card is missing."""

    name = "cupy"
    block_size = 1 << 22  # A dozen float32 arrays of this length stay under 200 MB, which a Jetson can spare.
    culls = False

    def __init__(self) -> None:
        import cupy
        import cupyx

        self.xp = cupy
        self.card: str = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
        self._launch = Kernels(cupy).launch
        self._transfers = Transfers(cupy, cupyx, self._launch)
        self._resident: dict[int, Array] = {}
        self._reaches: dict[tuple[int, bytes], Array] = {}

    def upload(self, *arrays: np.ndarray) -> list[Array]:
        return self._transfers.upload(arrays)

    def resident(self, array: np.ndarray) -> Array:
        if id(array) not in self._resident:
            (self._resident[id(array)],) = self.upload(array)
            weakref.finalize(array, self._resident.pop, id(array))
        return self._resident[id(array)]

    def download(self, *arrays: Array) -> list[np.ndarray]:
        return self._transfers.download(arrays)

    def fuse(self, formula: Callable[..., Any]) -> Callable[..., Any]:
        return _fused(self.xp, formula)

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        result = work()  # Kernel launches return at once anyway.
        return lambda: result

    def count(self, wanted: Array) -> Array:
        total = self.xp.zeros((), np.int32)
        self._launch("count_true", _SUMMING_THREADS, wanted.size, wanted, total)
        return total

    def moments(self, wanted: Array, a: Array, b: Array) -> Array:
        totals = self.xp.empty(NO_MOMENTS.shape, np.float64)
        totals[...] = self.resident(NO_MOMENTS)
        self._launch(f"moments_{b.dtype.name}", _SUMMING_THREADS, wanted.size, wanted, a, b, totals)
        return totals

    def edge_finder(self) -> EdgeFinder:
        return _KernelCanny(self.xp, self._launch)

    def near(self, edges: Array, radius_px: float, wanted: Array, pixel: Array) -> Array:
        found, reach = self.xp.empty(pixel.shape, bool), self._reach(disc(radius_px))
        self._launch("near", pixel.size, wanted, pixel, *edges.shape, edges, len(reach), reach, found)
        return found

    def closed_splat(self, shape: tuple[int, int], pixel: Array, keys: Array, side_px: int) -> Array:
        grown, closed = self.xp.empty(shape, np.uint8), self.xp.empty(shape, np.uint8)
        reach = self._reach(np.ones((side_px, side_px), np.uint8))
        self._launch("dilate_inverted", grown.size, shape[1], self._splat(shape, pixel, keys), side_px, reach, grown)
        self._launch("dilate_inverted_uint8", grown.size, shape[1], grown, side_px, reach, closed)
        return closed

    def dots(self, image: Array, pixel: Array, keys: Array, footprint: np.ndarray, palette: Array) -> Array:
        plane, reach = self._splat(image.shape[:2], pixel, keys), self._reach(footprint)
        painted = self.xp.empty(image.shape, np.uint8)
        self._launch("paint_dots", plane.size, plane.shape[1], image, plane, len(reach), reach, palette, painted)
        return painted

    def paint(self, image: Array, codes: Array, palette: Array) -> Array:
        painted = self.xp.empty(image.shape, np.uint8)
        self._launch("paint", codes.size, image, codes, palette, painted)
        return painted

    def _splat(self, shape: tuple[int, int], pixel: Array, keys: Array) -> Array:
        plane = self.xp.zeros(shape, np.int32)  # The narrowest type with an atomic maximum.
        self._launch(f"splat_{keys.dtype.name}", keys.size, pixel, keys, plane)
        return plane

    def _reach(self, footprint: np.ndarray) -> Array:
        """Per row, how far the footprint extends left and right of its centre; an empty row ends before it starts."""
        key = len(footprint), footprint.tobytes()
        if key not in self._reaches:
            half = footprint.shape[1] // 2
            reach = half - np.column_stack([footprint.argmax(axis=1), footprint[:, ::-1].argmax(axis=1)])
            reach[~footprint.any(axis=1)] = -1
            self._reaches[key] = self.upload(reach.astype(np.int32))[0]
        return self._reaches[key]


class _KernelCanny(EdgeFinder):
    """All of the image at once, since asking where the points are would mean waiting for the GPU."""

    def __init__(self, cupy: Any, launch: Callable[..., None]) -> None:
        self._xp, self._launch = cupy, launch

    def begin(self, image: Array, low: int, high: int) -> None:
        xp, launch, shape = self._xp, self._launch, image.shape[:2]
        grey, strong, edges = (xp.empty(shape, np.uint8) for _ in range(3))
        gradient, parent = xp.empty(shape, np.uint16), xp.empty(shape, np.int32)
        count, width = grey.size, shape[1]
        launch("grey", count, image, grey)
        launch("canny_gradient", count, width, grey, gradient)
        launch("canny_ridges", count, width, gradient, low, parent, strong)
        launch("canny_link", count, width, parent)
        launch("canny_seed", count, gradient, high, parent, strong)
        launch("canny_collect", count, parent, strong, edges)
        self._planes = grey, edges

    def cover(self, pixel: Array | None, reach_px: int) -> None:
        pass

    def planes(self) -> tuple[Array, Array]:
        return self._planes


@lru_cache(maxsize=32)  # A dozen formulas, and one more for each camera.
def _fused(cupy: Any, formula: Callable[..., Any]) -> Callable[..., Any]:
    def on_gpu(*arrays: Array) -> Any:
        return formula(cupy, *arrays)

    return cupy.fuse(on_gpu)
