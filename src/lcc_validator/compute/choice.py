"""Choosing the back end."""

from __future__ import annotations

from lcc_validator.compute.backend import Backend
from lcc_validator.compute.cpu import NumpyBackend


def choose_backend(wanted: str) -> tuple[Backend, str]:
    """The back end for `auto`, `cupy` or `numpy`, and a sentence that says why."""
    return NumpyBackend(), "using NumPy"
