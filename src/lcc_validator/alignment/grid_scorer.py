"""Where grids of poses are scored: on a GPU that was asked for, for as long as it works and agrees with NumPy."""

from __future__ import annotations

from typing import Callable

import numpy as np

from lcc_validator.compute.backend import Backend
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.errors import brief

_COMPARED_POSES = 8  # Of each grid. They take NumPy a third of a millisecond.
_ROUNDING_SHARE = 0.1  # Of the scores' spread. A GPU rounds differently, which moves the odd edge to the next pixel.
_LEAST_SPREAD = 1.0  # The score of one clear edge.

NUMPY = NumpyBackend()


class GridScorer:
    """After its first fault the GPU is given up, and the grid is scored again."""

    def __init__(self, backend: Backend = NUMPY, remark: str = "") -> None:
        self._backend = backend
        self.remark = remark
        """For a user who has asked for a GPU: which back end is in use, and why."""

    @property
    def on_gpu(self) -> bool:
        return not isinstance(self._backend, NumpyBackend)

    def scores(self, score: Callable[[np.ndarray, Backend], np.ndarray], poses: np.ndarray) -> np.ndarray:
        if not self.on_gpu:
            return score(poses, NUMPY)
        expected = score(poses[:_COMPARED_POSES], NUMPY)
        try:
            scores = score(poses, self._backend)
        except Exception as error:  # CuPy, cuBLAS and the driver each have their own kinds.
            self.remark = f"using NumPy: the GPU failed ({brief(error)})"
        else:
            allowed = _ROUNDING_SHARE * max(float(expected.std()), _LEAST_SPREAD)
            if np.allclose(scores[:_COMPARED_POSES], expected, rtol=0, atol=allowed):
                return scores
            self.remark = "using NumPy: the GPU scores poses differently"
        self._backend = NUMPY
        return score(poses, NUMPY)
