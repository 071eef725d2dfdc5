"""Spreading array work over a few cores."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterator, Sequence, TypeVar

import cv2

T = TypeVar("T")
R = TypeVar("R")

# More threads would only wait for Python's lock, each holding its arrays.
_MOST_THREADS = 4


def in_threads(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The results in order. It follows OpenCV's setting, so that one call keeps a whole process to one core."""
    count = min(cv2.getNumThreads(), _MOST_THREADS, len(items))
    if count < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(count, "lcc") as threads:
        yield from threads.map(work, items)


def leave_two_cores_to_the_overlay() -> None:
    """OpenCV's pool only gets in the way of the overlay's two threads, unless there are cores to spare."""
    cv2.setNumThreads(max(cv2.getNumberOfCPUs() - 1, 1))
