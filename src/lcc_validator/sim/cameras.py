"""Camera models, and the exposure of one image."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.wide_lenses import EquirectangularLens
from lcc_validator.sim import raycast
from lcc_validator.sim.shapes import FOLIAGE
from lcc_validator.sim.stage import Rays, Stage

# Model, coefficients, and the angle of view across the image's width.
LENSES = {
    "pinhole": ("plumb_bob", (-0.16, 0.06, 0.0006, -0.0004, -0.008), 76.0),
    "rectified": ("plumb_bob", (0.0, 0.0, 0.0, 0.0, 0.0), 76.0),
    "fisheye172": ("equidistant", (-0.02, 0.004, -0.001, 0.0001), 172.0),
    "fisheye190": ("equidistant", (0.015, -0.006, 0.001, -0.0001), 190.0),
    "unified": ("unified", (1.7, -0.1, 0.3, 0.0005, -0.0003), 185.0),
    "double_sphere": ("double_sphere", (-0.2, 0.59), 190.0),
    "extended_unified": ("extended_unified", (0.62, 1.05), 185.0),
    "equirectangular": ("equirectangular", (), 360.0),
}

READOUTS = ("rows", "columns")

_PACKET = 128
_EDGE_PACKET = 16
# With the pixel's centre these fall one in each fifth of its width and of its height, and their mean is the centre.
_SUBPIXELS = np.array([(0.2, 0.4), (-0.2, -0.4), (0.4, -0.2), (-0.4, 0.2)], np.float32)


class Shutter(NamedTuple):
    """How long the image takes to read, which is zero for a global shutter, and by which of `READOUTS`."""

    readout_s: float
    by: str

    def line_times_s(self, size: tuple[int, int]) -> np.ndarray:
        """When each row or column is exposed, relative to the middle one. A global shutter has one time for all."""
        lines = size[1 if self.by == "rows" else 0] if self.readout_s else 1
        return ((np.arange(lines) + 0.5) / lines - 0.5) * self.readout_s


class _Film(NamedTuple):
    rays: np.ndarray
    """(H * W, 3); zero where no light falls."""
    pixels: np.ndarray
    packed_rays: np.ndarray
    refinable: np.ndarray
    """(H, W): pixels whose four neighbours have rays."""


def make_camera(lens_name: str, size: tuple[int, int]) -> Camera:
    """A camera with one of `LENSES`, its principal point a little off centre."""
    model, coefficients, view_deg = LENSES[lens_name]
    lens, half = make_lens(model, coefficients), np.radians(view_deg / 2)
    focal = size[0] / 2 / float(lens.distort(np, np.sin(half), np.float64(0), np.cos(half))[0])
    return Camera(focal, focal, size[0] * 0.503 - 0.5, size[1] * 0.496 - 0.5, 0.0, lens, size)


def expose(
    camera: Camera,
    stage: Stage,
    T_world_camera: np.ndarray,
    shutter: Shutter,
    blur_px: float,
    noise: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The BGR image. `T_world_camera` has a pose for each of the shutter's times; `noise` is in grey levels."""
    film = _film(camera)
    height, width = film.refinable.shape
    poses, times_s = stage.local(T_world_camera), shutter.line_times_s((width, height)).astype(np.float32)

    def look(rays: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        line = pixels // width if shutter.by == "rows" else pixels % width
        return stage.colours(_in_world(rays, poses, times_s, line), 1 / camera.fx)

    # A pixel's four bytes move as one number, which is several times faster.
    canvas, owner = np.zeros(film.refinable.size, np.uint32), np.zeros(film.refinable.size, np.int32)
    colours, owner[film.pixels] = look(film.packed_rays, film.pixels)
    canvas[film.pixels] = colours.view(np.uint32)[..., 0]
    image = canvas.view(np.uint8).reshape(-1, 4)
    edges = _outlines(stage, owner, film)
    if edges.size:
        extra, _ = look(_subpixel_rays(film, edges), np.tile(edges, len(_SUBPIXELS)))
        extra = extra.reshape(len(edges), len(_SUBPIXELS), -1, 4)
        image[edges] = (extra.sum(axis=1, dtype=np.uint16) + image[edges] + 2) // (len(_SUBPIXELS) + 1)
    return _developed(image.reshape(*film.refinable.shape, 4), blur_px, noise, rng)


def _in_world(rays: np.ndarray, poses: np.ndarray, times_s: np.ndarray, line: np.ndarray) -> Rays:
    """Packets of rays, each from the pose and at the time of its own line."""
    if len(poses) == 1:
        return Rays(np.broadcast_to(poses[0, :, 3:], (len(rays), 3, 1)), poses[0, :, :3].copy() @ rays)
    per_ray = poses.transpose(1, 2, 0).take(line, axis=2)
    directions = np.einsum("ijpn,pjn->pin", per_ray[:, :3], rays)
    return Rays(per_ray[:, 3].swapaxes(0, 1).copy(), directions, times_s[line])


@lru_cache(maxsize=3)
def _film(camera: Camera) -> _Film:
    assert camera.size is not None
    width, height = camera.size
    bands = np.array_split(np.arange(height), -(-height // 32))
    rays = np.concatenate([camera.rays(*np.meshgrid(np.arange(width), band)).astype(np.float32) for band in bands])
    with np.errstate(invalid="ignore"):
        in_circle = rays[..., 2] > np.cos(np.radians(100))  # the image circle of the widest lens
    lit = np.isfinite(rays[..., 2]) if isinstance(camera.lens, EquirectangularLens) else in_circle
    rays[~lit] = 0
    rays, (v, u) = rays.reshape(-1, 3), np.nonzero(lit)
    pixels = (v * width + u)[raycast.packets(u, v, _PACKET)]
    refinable = cv2.erode(lit.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,)).view(bool)
    return _Film(rays, pixels, np.ascontiguousarray(rays[pixels].swapaxes(1, 2)), refinable)


def _outlines(stage: Stage, owner: np.ndarray, film: _Film) -> np.ndarray:
    """Packets of the pixels on both sides of every outline but those of leaves, which are mere clutter."""
    solid = np.append(stage.shapes["kind"] != FOLIAGE, True)
    width = film.refinable.shape[1]
    edge = np.zeros(len(owner), bool)
    for step in (1, width):
        before = np.flatnonzero(owner[step:] != owner[:-step])
        outlined = solid.take(owner[before]) & solid.take(owner[before + step])
        before = before[outlined]
        edge[before] = edge[before + step] = True
    pixels = np.flatnonzero(edge & film.refinable.ravel())
    return pixels[raycast.packets(pixels % width, pixels // width, _EDGE_PACKET)] if len(pixels) else pixels


def _subpixel_rays(film: _Film, pixels: np.ndarray) -> np.ndarray:
    centre, right, left, below, above = (
        film.rays.take(pixels + step, axis=0).swapaxes(1, 2).copy()
        for step in (0, 1, -1, film.refinable.shape[1], -film.refinable.shape[1])
    )
    return np.concatenate([centre + (right - left) * (du / 2) + (below - above) * (dv / 2) for du, dv in _SUBPIXELS], 2)


def _developed(bgra: np.ndarray, blur_px: float, noise: float, rng: np.random.Generator) -> np.ndarray:
    image = cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR)
    if blur_px:
        image = cv2.GaussianBlur(image, (0, 0), blur_px)
    if not noise:
        return image
    # Fresh random numbers would cost a third of the frame, so each image takes another stretch of one supply.
    start = rng.integers(image.size)
    grain = _grain(image.size, noise)[start : start + image.size].reshape(image.shape)
    return cv2.add(image, grain, dtype=cv2.CV_8U)


@lru_cache(maxsize=2)
def _grain(count: int, noise: float) -> np.ndarray:
    values = np.random.default_rng(0).standard_normal(count, np.float32) * noise
    return np.tile(np.rint(values).astype(np.int16), 2)
