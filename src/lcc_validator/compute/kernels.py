"""Launching the kernels of kernels.cu."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from lcc_validator.compute.backend import Array

KERNEL_SOURCE = Path(__file__).with_name("kernels.cu")
_THREADS_PER_BLOCK = 256


class Kernels:
    """They are compiled together, when the first is launched."""

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self._module = cupy.RawModule(code=KERNEL_SOURCE.read_text(encoding="utf-8"))
        self._kernels: dict[str, Any] = {}

    def launch(self, name: str, threads: int, *arguments: int | Array) -> None:
        """The kernel is given the number of threads, and then the arguments."""
        if name not in self._kernels:
            self._kernels[name] = self._module.get_function(name)
        if threads:
            passed = (np.int32(a) if isinstance(a, int) else self._cupy.ascontiguousarray(a) for a in arguments)
            blocks = -(-threads // _THREADS_PER_BLOCK)
            self._kernels[name]((blocks,), (_THREADS_PER_BLOCK,), (np.int32(threads), *passed))
