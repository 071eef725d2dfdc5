"""Turning projected points into a plane of colour codes. Code 0 is no dot; 1 to 255 index a palette."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from lcc_validator.compute.backend import Array, Backend
from lcc_validator.geometry.projection import Projection
from lcc_validator.settings import Settings

_RAMP = np.arange(256, dtype=np.uint8)[None]
# Turbo's darkest blues and reds vanish on a dark image, so its ends are left out.
DEPTH_PALETTE = cv2.applyColorMap(np.linspace(16, 240, 256).astype(np.uint8)[None], cv2.COLORMAP_TURBO)[0]
INTENSITY_PALETTE = cv2.applyColorMap(_RAMP, cv2.COLORMAP_PLASMA)[0]
EDGE_PALETTE = np.full((256, 3), (255, 120, 255), np.uint8)  # a light magenta, which neither scale holds

# Intensity dots are ordered over all the depths that a LiDAR measures, whatever the colour scale spans.
_ORDERED_DEPTHS_M = (0.3, 300.0)
_PLAIN_SIDE_PX = 1200  # A larger image than this squared is shown reduced, and its dots with it.


def depth_dots(backend: Backend, projection: Projection, shape: tuple[int, int], settings: Settings) -> Array:
    """Dots coded by depth. Nearer is a higher code, so the greatest code on a pixel is also the one in front."""
    codes = _nearness(backend, projection, settings.min_depth, settings.max_depth)
    return backend.dilate(backend.splat(shape, projection.pixel, codes), _footprint(settings, shape))


def intensity_dots(
    backend: Backend, projection: Projection, intensity: Array, shape: tuple[int, int], settings: Settings
) -> tuple[Array, Array]:
    """Dots coded by the intensity of each entry, and the intensity at the top of the scale."""
    xp = backend.xp
    values = intensity.astype(np.float32)
    values = xp.where(projection.seen & xp.isfinite(values), values, np.float32(0))
    top = settings.max_intensity or _bright_end(backend, values, projection.seen)
    codes = xp.clip(values * (254 / top) + 1.0, 1.0, 255.0).astype(np.uint16) * projection.seen
    keys = _nearness(backend, projection, *_ORDERED_DEPTHS_M).astype(np.uint16) * 256 + codes
    plane = backend.dilate(backend.splat(shape, projection.pixel, keys), _footprint(settings, shape))
    return plane.astype(np.uint8), top


def _nearness(backend: Backend, projection: Projection, near_m: float, far_m: float) -> Array:
    """A log scale, on which both a room and a street use a good part of the palette."""
    scale = np.array([far_m, 254 / math.log(far_m / near_m)], np.float32)
    return backend.fuse(_log_code)(projection.seen, projection.depth_m, *scale)


def _log_code(xp: Any, seen: Array, depth_m: Array, far_m: Array, steps_per_log: Array) -> Array:
    return xp.clip(xp.log(far_m / depth_m) * steps_per_log + 1.0, 1.0, 255.0).astype(np.uint8) * seen


def _bright_end(backend: Backend, values: Array, seen: Array) -> Array:
    """Two standard deviations above the mean: drivers differ in scale, and a few reflectors dwarf all else."""
    xp = backend.xp
    wide = values.astype(np.float64)
    count = xp.maximum(xp.count_nonzero(seen), 1)
    mean = wide.sum() / count
    spread = xp.sqrt(xp.maximum((wide * wide).sum() / count - mean * mean, 0.0))
    return xp.maximum(mean + 2.0 * spread, 1e-6).astype(np.float32)


def dot_px(settings: Settings, shape: tuple[int, ...]) -> int:
    """The dots' diameter in an image of this shape."""
    scale = max(math.sqrt(shape[0] * shape[1]) / _PLAIN_SIDE_PX, 1.0) if settings.scale_points else 1.0
    return round(settings.point_size * scale)


def _footprint(settings: Settings, shape: tuple[int, int]) -> np.ndarray:
    """A dot that has grown with the image is square: it is seen no larger, and a round one takes ten times as long."""
    size_px = dot_px(settings, shape)
    return _dot(size_px) if size_px == settings.point_size else _square(size_px | 1)


@lru_cache(maxsize=4)
def _square(side_px: int) -> np.ndarray:
    return np.ones((side_px, side_px), np.uint8)


@lru_cache(maxsize=4)
def _dot(diameter_px: int) -> np.ndarray:
    """A round footprint with odd sides; an even diameter sits half a pixel off centre."""
    offsets = np.arange(-(diameter_px // 2), diameter_px // 2 + 1) + (0.0 if diameter_px % 2 else 0.5)
    return (np.hypot(offsets[:, None], offsets) <= diameter_px / 2).astype(np.uint8)
