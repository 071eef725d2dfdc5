"""The part of cupyx that goes with the stand-in for CuPy."""

from numpy import empty as empty_pinned

__all__ = ["empty_pinned"]
