"""Painted, tileable surface patterns: colour for the camera, and beside it reflectivity for the LiDAR.

Every pattern is stored at all halvings of its width and height (a rip-map), so that a road seen at a grazing angle
is averaged along the view and stays sharp across it.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Sequence

import cv2
import numpy as np

FACADES = tuple(f"facade{index}" for index in range(8))
SIGNS = ("sign0", "sign1", "sign2")
NAMES = ("blank", "plaster", "asphalt", "paving", "leaves", "clouds", "planks", "poster", "shop", *FACADES, *SIGNS)

_LEVELS = 9
_SIZE = 2 ** (_LEVELS - 1)
_PAGE = 2 * _SIZE + 2 * _LEVELS  # all levels side by side, each with a border of one texel


def sample(pattern: np.ndarray, u: np.ndarray, v: np.ndarray, du: np.ndarray, dv: np.ndarray) -> np.ndarray:
    """Blue, green, red and reflectivity (uint8) around `u`, `v`, averaged over about `du` by `dv`.

    All are 2-D float32. Lengths are in tiles and positive; `pattern` counts along `NAMES`.
    """
    return cv2.remap(_atlas(), _on_page(u, du), _on_page(v, dv) + pattern * _PAGE, cv2.INTER_LINEAR)


def noise(rng: np.random.Generator, cells: int) -> np.ndarray:
    """A tile of smooth noise with unit variance and about `cells` bumps along a side."""
    frequency = np.fft.fftfreq(_SIZE, 1 / _SIZE) / cells
    falloff = np.exp(-2 * (frequency[:, None] ** 2 + frequency[: _SIZE // 2 + 1] ** 2))
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((_SIZE, _SIZE))) * falloff)
    return ((field - field.mean()) / field.std()).astype(np.float32)


def _on_page(position: np.ndarray, footprint: np.ndarray) -> np.ndarray:
    # A float's exponent bits are its base-2 logarithm, at a fraction of the cost of np.log2.
    exponent = np.minimum(np.maximum(footprint * _SIZE, 1), _SIZE).view(np.int32) >> 23
    texels = ((253 + _LEVELS - exponent) << 23).view(np.float32)
    within = position - position.astype(np.int32).astype(np.float32)
    return (within - 2) * texels + (2 * exponent - 254).astype(np.float32) + (2 * _SIZE + 0.5)


@lru_cache(maxsize=1)
def _atlas() -> np.ndarray:
    rng = np.random.default_rng(0)
    grain = [noise(rng, cells) for cells in (4, 16, 90)]
    tiles = [np.clip(_paint(name, rng, grain), 0, 1) * 255 for name in NAMES]
    return np.vstack([_page(np.rint(tile).astype(np.uint8)) for tile in tiles])


def _page(tile: np.ndarray) -> np.ndarray:
    page = np.zeros((_PAGE, _PAGE, 4), np.uint8)
    spans = [(_SIZE >> level, 2 * (_SIZE - (_SIZE >> level) + level)) for level in range(_LEVELS)]
    for height, top in spans:
        strip = cv2.resize(tile, (_SIZE, height), interpolation=cv2.INTER_AREA)
        for width, left in spans:
            level = cv2.resize(strip, (width, height), interpolation=cv2.INTER_AREA)
            page[top : top + height + 2, left : left + width + 2] = cv2.copyMakeBorder(
                level, 1, 1, 1, 1, cv2.BORDER_WRAP
            )
    return page


def _paint(name: str, rng: np.random.Generator, grain: list[np.ndarray]) -> np.ndarray:
    """One tile, with its first row at the bottom."""
    tile = np.full((_SIZE, _SIZE, 4), (0.85, 0.85, 0.85, 0.5), np.float32)
    coarse, medium, fine = (np.roll(field, rng.integers(_SIZE, size=2).tolist(), (0, 1))[..., None] for field in grain)
    if name == "blank":
        return tile
    if name == "clouds":
        cover = np.clip(0.4 * coarse + 0.1 * medium, 0, 1)
        return (1 - cover) * (0.95, 0.6, 0.3, 0) + cover * (1, 1, 1, 0)
    if name == "leaves":
        return tile * (0.7 + 0.1 * medium + 0.17 * fine)
    if name in FACADES:
        _facade(tile, rng)
    elif name in SIGNS:
        _sign(tile, SIGNS.index(name))
    elif name == "shop":
        _window(tile, rng, 0.08, 0.92, 0.14, 0.72)
        _fill(tile, (0.04, 0.96, 0.78, 0.93), (0.35, 0.3, 0.25, 0.7))
    elif name == "poster":
        for left, bottom in rng.uniform(0.05, 0.6, (7, 2)):
            _fill(tile, (left, left + rng.uniform(0.1, 0.35), bottom, bottom + rng.uniform(0.1, 0.35)), rng.random(4))
    elif name in ("paving", "planks"):
        _courses(tile, rng, 4, 4 if name == "paving" else 1, 0.7)
    # Stains show in the picture alone, as most do in real data.
    tile[..., :3] *= 1 + 0.02 * coarse + 0.015 * medium + (0.06 if name == "asphalt" else 0.02) * fine
    tile[..., 3:] *= 1 + 0.03 * medium[::-1]
    return tile


def _fill(tile: np.ndarray, area: Sequence[float], value: Sequence[float] | np.ndarray) -> None:
    _part(tile, *area)[:] = value


def _part(tile: np.ndarray, left: float, right: float, bottom: float, top: float) -> np.ndarray:
    return tile[int(bottom * _SIZE) : int(top * _SIZE), int(left * _SIZE) : int(right * _SIZE)]


def _courses(tile: np.ndarray, rng: np.random.Generator, rows: int, columns: int, joint: float) -> None:
    """Bricks, slabs or planks, each in a shade of its own."""
    v, u = np.mgrid[:_SIZE, :_SIZE]
    row, height = np.divmod(v, _SIZE // rows)
    column, width = np.divmod(u + row % 2 * (_SIZE // columns // 2), _SIZE // columns)
    shade = rng.uniform(0.9, 1.05, (rows, columns))[row, column % columns]
    tile[..., :3] *= np.where((height < 2) | (width < 2), joint, shade)[..., None]


def _facade(tile: np.ndarray, rng: np.random.Generator) -> None:
    """One bay of one storey."""
    if rng.random() < 0.4:
        _courses(tile, rng, 32, 8, 0.85)
    else:
        _part(tile, 0, 1, 0, 0.05)[..., :3] *= 0.8
    half = rng.uniform(0.16, 0.3)
    _window(tile, rng, 0.5 - half, 0.5 + half, rng.uniform(0.24, 0.34), rng.uniform(0.74, 0.85))


def _window(tile: np.ndarray, rng: np.random.Generator, left: float, right: float, bottom: float, top: float) -> None:
    frame = (1, 1, 1, rng.uniform(0.3, 0.7))
    _part(tile, left - 0.04, right + 0.04, bottom - 0.07, bottom)[..., :3] *= 0.6  # the sill's shadow
    _fill(tile, (left - 0.025, right + 0.025, bottom - 0.03, top + 0.025), frame)
    glass = _part(tile, left, right, bottom, top)
    glass[:] = np.linspace((0.2, 0.15, 0.12, 0.1), (0.5, 0.36, 0.24, 0.1), len(glass))[:, None]
    _part(tile, left, right, top - 0.05, top)[..., :3] *= 0.5  # the lintel's shadow
    _fill(tile, (0.49, 0.51, bottom, top), frame)


def _sign(tile: np.ndarray, design: int) -> None:
    """Retroreflective all over, so the LiDAR barely sees the print."""
    white, ground = (1, 1, 1, 1), ((0.7, 0.3, 0.05, 0.9), (0.12, 0.1, 0.8, 0.9), (0.1, 0.75, 0.95, 0.9))[design]
    tile[:] = white
    _fill(tile, (0.07, 0.93, 0.07, 0.93), ground)
    if design == 0:
        arrow = [[108, 45], [148, 45], [148, 135], [190, 135], [128, 215], [66, 135], [108, 135]]
        cv2.fillPoly(tile, [np.array(arrow, np.int32)], white)
    elif design == 1:
        _fill(tile, (0.2, 0.8, 0.42, 0.58), white)
