"""The largest inputs that are read. It imports nothing heavy, so a program can apply them before OpenCV is loaded."""

from __future__ import annotations

import os

MAX_POINTS = 50_000_000
MAX_PIXELS = 200_000_000


def limit_opencv() -> None:
    """Have OpenCV refuse a picture of any format by its header. It reads this setting once, when it is imported."""
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
