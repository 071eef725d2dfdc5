"""What the cues need of the image: grey values and edges, over the rows that hold points."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.frames.records import Cloud
from lcc_validator.geometry.projection import Projection, Projector
from lcc_validator.settings import Settings

# A prime, so that the sample does not keep to some lasers of an interleaved scan.
_SAMPLE_STRIDE = 53
_MIN_SAMPLE = 30
# Rows are taken this far beyond the sample and the edges near it, for the points that it missed.
_MARGIN_SHARE, _MARGIN_PX = 0.02, 7


@dataclass(frozen=True, eq=False)
class ImageMaps:
    """Planes for a band of an image's rows."""

    rows: range
    height: int
    reach_px: float
    grey: Array
    edges: Array
    near_edge: Array

    def cover(self, projection: Projection) -> bool:
        """Whether every point has its surroundings in the band. It reads the pixels unless that is the whole image."""
        if len(self.rows) == self.height or not len(projection.pixel):
            return True
        top, bottom = (pixel // self.grey.shape[1] for pixel in (projection.pixel.min(), projection.pixel.max()))
        first, last = max(top - self.reach_px - 2, 0), min(bottom + self.reach_px + 2, self.height - 1)
        return bool(self.rows.start <= first and last < self.rows.stop)

    def at(self, projection: Projection) -> tuple[Array, Array]:
        """Each entry's grey value, and whether it is near an edge."""
        pixel = projection.pixel - self.rows.start * self.grey.shape[1]
        return self.grey.reshape(-1)[pixel], self.near_edge.reshape(-1)[pixel]


def image_maps(backend: Backend, image: Array, rows: range, settings: Settings) -> ImageMaps:
    grey, reach_px = backend.grey(image[rows.start : rows.stop]), settings.edge_distance_threshold
    edges = backend.edges(grey, settings.edge_threshold, 2 * settings.edge_threshold)
    # One dilation answers what a distance transform would.
    return ImageMaps(rows, len(image), reach_px, grey, edges, backend.dilate(edges, _disc(reach_px)))


def rows_with_points(projector: Projector, cloud: Cloud, T_camera_lidar: np.ndarray, reach_px: float) -> range:
    """A guess from a few of the points, on the host, so that work on the image need not wait for all of them."""
    assert projector.camera.size is not None
    width, height = projector.camera.size
    pixel = projector.project(cloud.xyz[::_SAMPLE_STRIDE], T_camera_lidar).pixel
    if len(pixel) < _MIN_SAMPLE:
        return range(height)
    margin = round(_MARGIN_SHARE * height + reach_px) + _MARGIN_PX
    return range(max(int(pixel.min()) // width - margin, 0), min(int(pixel.max()) // width + margin, height))


@lru_cache(maxsize=4)
def _disc(radius_px: float) -> np.ndarray:
    """The pixels that OpenCV's 3x3 distance transform puts nearer than the radius to the middle one."""
    half = math.ceil(1.1 * radius_px)
    around = np.ones((2 * half + 1,) * 2, np.uint8)
    around[half, half] = 0
    near = cv2.distanceTransform(around, cv2.DIST_L2, 3) < radius_px
    return near[np.ix_(near.any(axis=1), near.any(axis=0))].astype(np.uint8)
