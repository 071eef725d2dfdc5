"""Host arrays that are used again on every frame."""

from __future__ import annotations

import math
from typing import Any

import numpy as np


class Scratch:
    """Named buffers for one thread. They stay in the cache, and leave no holes in the heap as new arrays do."""

    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}

    def __call__(self, name: str, shape: tuple[int, ...], dtype: Any = np.uint8) -> np.ndarray:
        """An array that holds whatever was last written under this name."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers[name] = np.empty(size, np.uint8)
        return np.ndarray(shape, dtype, self._buffers[name].data)
