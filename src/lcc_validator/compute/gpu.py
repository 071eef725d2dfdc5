"""The CuPy back end."""

from __future__ import annotations

import weakref
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable

import numpy as np

from lcc_validator.compute.backend import Array, Backend, T
from lcc_validator.compute.transfer import Transfers

KERNEL_SOURCE = Path(__file__).with_name("kernels.cu")
_THREADS_PER_BLOCK = 256


class CupyBackend(Backend):
    """Everything on the GPU. Making one raises whatever CuPy raises where it, a driver or a card is missing."""

    name = "cupy"
    block_size = 1 << 22  # A dozen float32 arrays of this length stay under 200 MB, which a Jetson can spare.

    def __init__(self) -> None:
        import cupy
        import cupyx

        self.xp = cupy
        self.card: str = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
        self._transfers = Transfers(cupy, cupyx)
        self._module = cupy.RawModule(code=KERNEL_SOURCE.read_text(encoding="utf-8"))
        self._kernels: dict[str, Any] = {}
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

    def cull(self, wanted: Array, *arrays: Array) -> list[Array]:
        return [wanted, self.xp.arange(len(wanted)), *arrays]

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        result = work()  # Kernel launches return at once anyway.
        return lambda: result

    def grey(self, image: Array) -> Array:
        luma = self.xp.empty(image.shape[:2], np.uint8)
        self._launch("grey", luma.size, image, luma)
        return luma

    def edges(self, grey: Array, low: int, high: int) -> Array:
        xp, count, width = self.xp, grey.size, grey.shape[1]
        gradient, parent = xp.empty(count, np.uint16), xp.empty(count, np.int32)
        strong, edges = xp.zeros(count, np.uint8), xp.empty(grey.shape, np.uint8)
        self._launch("canny_gradient", count, width, grey, gradient)
        self._launch("canny_ridges", count, width, gradient, low, parent)
        self._launch("canny_link", count, width, parent)
        self._launch("canny_seed", count, gradient, high, parent, strong)
        self._launch("canny_collect", count, parent, strong, edges)
        return edges

    def dilate(self, plane: Array, footprint: np.ndarray) -> Array:
        grown, reach = self.xp.empty(plane.shape, plane.dtype), self._reach(footprint)
        self._launch(f"dilate_{plane.dtype.name}", plane.size, plane.shape[1], plane, len(footprint), reach, grown)
        return grown

    def splat(self, shape: tuple[int, int], pixel: Array, keys: Array) -> Array:
        plane = self.xp.zeros(shape, np.int32)  # The narrowest type with an atomic maximum.
        self._launch("splat", keys.size, pixel.astype(np.int32, copy=False), keys.astype(np.int32), plane)
        return plane.astype(keys.dtype)

    def paint(self, image: Array, codes: Array, palette: Array) -> Array:
        painted = self.xp.empty(image.shape, np.uint8)
        self._launch("paint", codes.size, image, codes, palette, painted)
        return painted

    def _reach(self, footprint: np.ndarray) -> Array:
        """Per row, how far the footprint extends left and right of its centre; an empty row ends before it starts."""
        key = len(footprint), footprint.tobytes()
        if key not in self._reaches:
            half = footprint.shape[1] // 2
            reach = half - np.column_stack([footprint.argmax(axis=1), footprint[:, ::-1].argmax(axis=1)])
            reach[~footprint.any(axis=1)] = -1
            self._reaches[key] = self.upload(reach.astype(np.int32))[0].copy()
        return self._reaches[key]

    def _launch(self, name: str, count: int, *arguments: int | Array) -> None:
        if name not in self._kernels:
            self._kernels[name] = self._module.get_function(name)
        if count:
            passed = [np.int32(a) if isinstance(a, int) else self.xp.ascontiguousarray(a) for a in (count, *arguments)]
            self._kernels[name]((-(-count // _THREADS_PER_BLOCK),), (_THREADS_PER_BLOCK,), tuple(passed))


@lru_cache(maxsize=32)  # A dozen formulas, and one more for each camera.
def _fused(cupy: Any, formula: Callable[..., Any]) -> Callable[..., Any]:
    def on_gpu(*arrays: Array) -> Any:
        return formula(cupy, *arrays)

    return cupy.fuse(on_gpu)
