"""Large buffers that are used again and again, outside the C library's heap."""

from __future__ import annotations

import mmap
import threading
import time
import weakref
from collections import deque
from typing import Callable

import numpy as np

# Long enough to span the rhythm of the slowest holder, the monitor, which lets go of a whole pair at once.
_SPARE_S = 10.0
# Clouds vary in size, so a buffer also serves messages that are larger or smaller than its first by up to this factor.
_LEEWAY = 1.2


class BufferPool:
    """For one stream of messages of similar size. It holds as many buffers as the stream has lately needed at once.

    Fresh memory costs a page fault for each 4 KiB. And in the heap, messages that outlive their frame leave holes
    among the frames' arrays, so that it stays larger after each burst.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._taking = clock, threading.Lock()
        self._spare: deque[tuple[float, mmap.mmap]] = deque()
        """Each with the time at which it came back, oldest first."""

    def take(self, size: int) -> np.ndarray:
        """Bytes of any value that start on a page. They come back to the pool once no view of them is left."""
        pages = self._spare_for(size) or mmap.mmap(-1, int(_LEEWAY * size) + 1, mmap.MAP_PRIVATE)
        buffer = np.frombuffer(pages, np.uint8, size)
        weakref.finalize(buffer, self._give_back, pages)
        return buffer

    def _give_back(self, pages: mmap.mmap) -> None:
        """It takes no lock, since the garbage collector may call it in the middle of `take`."""
        self._spare.append((self._clock(), pages))

    def _spare_for(self, size: int) -> mmap.mmap | None:
        """The one used last, which is the likeliest to be in the cache. Idle ones and misfits go back to the kernel."""
        with self._taking:
            while self._spare and self._spare[0][0] < self._clock() - _SPARE_S:
                self._spare.popleft()
            if not self._spare:
                return None
            _, pages = self._spare.pop()
        return pages if size <= len(pages) <= _LEEWAY**2 * size else None
