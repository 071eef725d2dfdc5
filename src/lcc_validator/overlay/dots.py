"""Drawing projected points as dots, by colour codes. Code 0 is no dot; 1 to 255 index a palette."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from lcc_validator.compute.backend import Array, Backend, Moments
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


def depth_dots(backend: Backend, image: Array, projection: Projection, settings: Settings) -> Array:
    """The image with dots coloured by depth. Nearer is a higher code, so the greatest is also the one in front."""
    scale = _log_scale(settings.min_depth, settings.max_depth)
    codes = backend.fuse(_log_code)(projection.seen, projection.depth_m, *scale)
    return backend.dots(
        image, projection.pixel, codes, _footprint(settings, image.shape), backend.resident(DEPTH_PALETTE)
    )


def intensity_dots(
    backend: Backend, image: Array, projection: Projection, intensity: Array, settings: Settings
) -> tuple[Array, Array]:
    """The image with dots coloured by the intensity of each entry, and the sums that `intensity_top` needs."""
    seen, values = projection.seen, backend.fuse(_finite)(intensity)
    sums = backend.moments(seen, projection.depth_m, values)
    found, numbers = Moments(*sums), (np.float64(settings.max_intensity), *_log_scale(*_ORDERED_DEPTHS_M))
    keys = backend.fuse(_intensity_keys)(seen, projection.depth_m, values, found.n, found.b, found.bb, *numbers)
    footprint, palette = _footprint(settings, image.shape), backend.resident(INTENSITY_PALETTE)
    return backend.dots(image, projection.pixel, keys, footprint, palette), sums


def intensity_top(sums: Moments, settings: Settings) -> float:
    """The intensity at the top of the scale."""
    return float(_bright_end(np, sums.n, sums.b, sums.bb, settings.max_intensity))


def _log_scale(near_m: float, far_m: float) -> np.ndarray:
    """On a log scale both a room and a street use a good part of the palette."""
    return np.array([far_m, 254 / math.log(far_m / near_m)], np.float32)


def _log_code(xp: Any, seen: Array, depth_m: Array, far_m: Array, steps_per_log: Array) -> Array:
    return xp.clip(xp.log(far_m / depth_m) * steps_per_log + 1.0, 1.0, 255.0).astype(np.uint8) * seen


def _finite(xp: Any, intensity: Array) -> Array:
    values = intensity.astype(np.float32)
    return xp.where(xp.isfinite(values), values, np.float32(0))


def _intensity_keys(xp: Any, seen: Array, depth_m: Array, values: Array, *numbers: Array) -> Array:
    """Nearness in the high byte, which decides what is in front, and the colour's code in the low one."""
    *brightness, far_m, steps_per_log = numbers
    steps = values * (254.0 / _bright_end(xp, *brightness)).astype(np.float32)
    codes = xp.clip(steps + 1.0, 1.0, 255.0).astype(np.uint16) * seen
    return _log_code(xp, seen, depth_m, far_m, steps_per_log).astype(np.uint16) * np.uint16(256) + codes


def _bright_end(xp: Any, count: Array, total: Array, squares: Array, given: Array) -> Array:
    """Unless given, two standard deviations above the mean: drivers differ in scale, and reflectors dwarf all else."""
    count = xp.maximum(count, 1.0)
    mean = total / count
    spread = xp.sqrt(xp.maximum(squares / count - mean * mean, 0.0))
    return xp.where(given > 0.0, given, xp.maximum(mean + 2.0 * spread, 1e-6))


def dot_px(settings: Settings, shape: tuple[int, ...]) -> int:
    """The dots' diameter in an image of this shape."""
    scale = max(math.sqrt(shape[0] * shape[1]) / _PLAIN_SIDE_PX, 1.0) if settings.scale_points else 1.0
    return round(settings.point_size * scale)


def _footprint(settings: Settings, shape: tuple[int, ...]) -> np.ndarray:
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
