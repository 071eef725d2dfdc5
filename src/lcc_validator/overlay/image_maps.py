"""What the cues need of the image: grey values and edges, in the strips that hold points."""

from __future__ import annotations

import math
from typing import Iterable, Iterator

import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.geometry.projection import Projection
from lcc_validator.settings import Settings

_STRIP_PIXELS, _MOST_STRIPS = 130_000, 12
# A strip sees this much of its neighbours, through which a faint edge may be joined to a strong one.
_OVERLAP_PX = 4


class ImageMaps:
    """Work on one image that starts at once, beside the caller's, on the strips that are likely to be needed.

    Canny is half a frame's work on a CPU, so both threads share it, and most LiDARs leave much of the image bare.
    """

    def __init__(self, backend: Backend, image: Array, settings: Settings, likely: Iterable[int]) -> None:
        self._backend, self._image, self._settings = backend, image, settings
        height, width = image.shape[:2]
        strips = min(height * width // _STRIP_PIXELS + 1, _MOST_STRIPS) if isinstance(backend, NumpyBackend) else 1
        self._strip_px, self._count = -(-height // strips), strips
        self.grey, self.edges, self.near_edge = (backend.xp.empty((height, width), np.uint8) for _ in range(3))
        self._likely = [strip for strip in likely if strip < strips]
        self._unclaimed = iter(self._likely)
        self._started = backend.start(lambda: self._fill(self._unclaimed))

    def completed(self, projection: Projection | None) -> range:
        """Finish the strips that hold these points, or all, and say which they are."""
        needed = range(self._count)
        if projection is not None and self._count > 1:
            pixel, per_strip = projection.pixel, self._strip_px * self.grey.shape[1]
            needed = range(pixel.min() // per_strip, pixel.max() // per_strip + 1) if len(pixel) else range(0)
        self._fill(strip for strip in needed if strip not in self._likely)
        self._fill(self._unclaimed)
        self._started()
        return needed

    def at(self, projection: Projection) -> tuple[Array, Array]:
        """Each entry's grey value, and whether it is near an edge."""
        return self.grey.reshape(-1).take(projection.pixel), self.near_edge.reshape(-1).take(projection.pixel)

    def _fill(self, strips: Iterator[int]) -> None:
        backend, level, reach_px = self._backend, self._settings.edge_threshold, self._settings.edge_distance_threshold
        margin_px = math.ceil(reach_px) + _OVERLAP_PX
        for strip in strips:
            top = strip * self._strip_px
            first = max(top - margin_px, 0)
            grey = backend.grey(self._image[first : top + self._strip_px + margin_px])
            edges = backend.edges(grey, level, 2 * level)
            found = [(self.grey, grey), (self.near_edge, backend.near(edges, reach_px))]
            for plane, part in found + [(self.edges, edges)] * self._settings.show_edge_overlay:
                plane[top : top + self._strip_px] = part[top - first : top - first + self._strip_px]
