"""Canny's edges on a CPU. They are half of a frame's work, so two threads share the image's strips."""

from __future__ import annotations

from concurrent.futures import Executor, Future, wait
from typing import Iterable

import cv2

from lcc_validator.compute.backend import Array, EdgeFinder, rows_of
from lcc_validator.compute.scratch import Scratch

# Few enough that their overlap costs little, and enough that neither thread waits long for the other.
_STRIP_PIXELS, _MOST_STRIPS = 130_000, 12
# A strip sees this much of its neighbours, through which a faint edge may be joined to a strong one.
_OVERLAP_PX = 4


class StripCanny(EdgeFinder):
    """Searches only the rows that are asked for, since most LiDARs leave much of the image bare.

    The second thread begins with the whole strips that the last image needed. The results do not depend on that guess.
    """

    def __init__(self, second_thread: Executor) -> None:
        self._second_thread, self._scratch = second_thread, Scratch()
        self._begun: list[Future[None]] = []
        self._last_strips: list[range] = []

    def begin(self, image: Array, low: int, high: int) -> None:
        wait(self._begun)  # A frame that failed may have left its search running.
        self._image, self._levels = image, (low, high)
        self._grey, self._edges = self._scratch("planes", (2, *image.shape[:2]))
        whole = self._strips(range(len(image)))
        self._guessed = [strip for strip in self._last_strips if strip in whole]
        self._unclaimed = iter(self._guessed)
        self._begun = [self._second_thread.submit(self._search, self._unclaimed)]

    def cover(self, pixel: Array | None, reach_px: int) -> None:
        shape = self._grey.shape
        needed = self._strips(range(shape[0]) if pixel is None else rows_of(pixel, shape, reach_px))
        missing, self._last_strips = [strip for strip in needed if strip not in self._guessed], needed
        if any(part[0] in strip for part in missing for strip in self._guessed):
            self._search(strip for strip in self._unclaimed if strip in needed)
            wait(self._begun)  # Only part of a guessed strip is needed, and that part must be written last.
        self._search(missing)
        self._search(self._unclaimed)

    def planes(self) -> tuple[Array, Array]:
        self._begun[0].result()
        return self._grey, self._edges

    def _strips(self, rows: range) -> list[range]:
        """These rows, cut at places that depend on the image's size alone."""
        height = len(self._grey)
        step = -(-height // min(self._grey.size // _STRIP_PIXELS + 1, _MOST_STRIPS))
        parts = (range(max(top, rows.start), min(top + step, rows.stop)) for top in range(0, height, step))
        return list(filter(None, parts))

    def _search(self, strips: Iterable[range]) -> None:
        for strip in strips:
            seen = slice(max(strip.start - _OVERLAP_PX, 0), strip.stop + _OVERLAP_PX)
            # Where strips overlap, both threads write the same values.
            grey = cv2.cvtColor(self._image[seen], cv2.COLOR_BGR2GRAY, self._grey[seen])
            # The same gradients as Canny would find for itself, but sooner.
            dx, dy = cv2.spatialGradient(grey, borderType=cv2.BORDER_REPLICATE)
            edges = cv2.Canny(dx=dx, dy=dy, threshold1=self._levels[0], threshold2=self._levels[1])
            self._edges[strip.start : strip.stop] = edges[strip.start - seen.start : strip.stop - seen.start]
