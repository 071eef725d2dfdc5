"""The NumPy back end."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import numpy as np

from lcc_validator.compute.backend import Array, Backend


class NumpyBackend(Backend):
    """NumPy for points and OpenCV for images."""

    name = "numpy"
    xp = np
    block_size = 32_768

    def upload(self, *arrays: np.ndarray) -> list[Array]:
        return list(arrays)

    def download(self, *arrays: Array) -> list[np.ndarray]:
        return [np.asarray(array) for array in arrays]

    def fuse(self, formula: Callable[..., Any]) -> Callable[..., Any]:
        return partial(formula, np)

    def cull(self, wanted: Array, *arrays: Array) -> list[Array]:
        kept = np.flatnonzero(wanted)
        return [np.ones(len(kept), bool), *(array[kept] for array in arrays)]
