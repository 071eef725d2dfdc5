"""What array code may ask of the machine that runs it.

Array code is written once, against `Backend.xp`. To run on a GPU without waiting for it, that code never makes an
array whose size depends on data (`cull` stands in) and never reads a value before its one `download`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable

import numpy as np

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
    def download(self, *arrays: Array) -> list[np.ndarray]:
        """This back end's arrays on the host, in one transfer."""

    @abstractmethod
    def fuse(self, formula: Callable[..., Any]) -> Callable[..., Any]:
        """Turn `formula(xp, *arrays)`, which is purely element-wise, into a function of the arrays. Keep the result."""

    @abstractmethod
    def cull(self, wanted: Array, *arrays: Array) -> list[Array]:
        """The mask and the arrays, less unwanted elements where dropping them is cheap. Keep applying the mask."""
