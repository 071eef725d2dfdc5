"""Small flat pieces of a cloud, and where a stereo pair sees them."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from lcc_validator.geometry.camera import Camera

# Patches. Each is two cells square.
_CELL_RAD, _SIZES = math.radians(0.6), 3  # Cells double, twice at most, where a patch holds only one scan line.
_MIN_POINTS = 6  # Twice what a plane needs.
_MIN_SPREAD = 0.15  # Of that of an evenly filled patch. One scan line has none.
_MAX_ROUGHNESS_M, _MAX_ROUGHNESS_PER_M = 0.04, 0.001  # Stereo sees 1 / range, so a far surface may be much rougher.
_UPPER = np.triu_indices(4)

# Matching.
_MAX_FOCAL_PX, _MAX_PIXELS = 900.0, 1e6  # Images are reduced to these, so that a block is about as large as a patch.
_HALF_WIDTH_PX, _HALF_HEIGHT_PX = 7, 4  # Of a block. Only its width carries disparity.
_SEARCH_PX = 8  # What 30 cm changes the disparity by at 4 m, on a car's baseline.
_MIN_CONTRAST = 1.0  # Grey levels a pixel along the baseline: the noise.
_MIN_CORRELATION, _MIN_PEAK_MARGIN = 0.8, 0.1  # The second is over any other peak, which fences and bricks have.
_STEP_M = 1e-3  # Of a finite difference.


class Patches(NamedTuple):
    """Planes by a point and a unit normal that faces the viewer, both (N, 3), and when each was measured."""

    centre: np.ndarray
    normal: np.ndarray
    time_s: np.ndarray

    @staticmethod
    def none() -> Patches:
        return Patches(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))

    def select(self, which: np.ndarray) -> Patches:
        return Patches(*(field[which] for field in self))

    def transformed(self, transform: np.ndarray) -> Patches:
        rotation = transform[:3, :3].T
        return Patches(self.centre @ rotation + transform[:3, 3], self.normal @ rotation, self.time_s)


class View(NamedTuple):
    """A grey image, its camera, and the transform to it from the left camera's frame."""

    grey: np.ndarray
    camera: Camera
    T_camera_left: np.ndarray

    @staticmethod
    def of(image: np.ndarray, camera: Camera, T_camera_left: np.ndarray) -> View:
        camera, grey = camera.fitted_to((image.shape[1], image.shape[0])), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        camera = camera.scaled(min(_MAX_FOCAL_PX / camera.fx, math.sqrt(_MAX_PIXELS / grey.size), 1))
        return View(cv2.resize(grey, camera.size, interpolation=cv2.INTER_AREA), camera, T_camera_left)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """(N, 2); NaN where the lens does not see the point."""
        u, v, seen = self.camera.project(np, *(points @ self.T_camera_left[:3, :3].T + self.T_camera_left[:3, 3]).T)
        return np.where(seen[:, None], np.column_stack([u, v]), np.nan)

    def slope(self, points: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """How far the points' pixels move for one unit along a direction."""
        return (self.pixels(points + _STEP_M * direction) - self.pixels(points)) / _STEP_M


def flat_patches(xyz: np.ndarray, time_s: np.ndarray) -> Patches:
    """Overlapping parts of the view in which points (3, N), ahead of a camera and in its frame, lie on one plane.

    A part that holds an outline, or points hidden behind others, is not flat and so drops out.
    """
    sums, found = _cell_sums(xyz, time_s), []
    wanted = np.ones(sums.shape[1:], bool)
    for size in range(_SIZES):
        pairs = sums + np.roll(sums, -1, axis=1)
        squares = pairs + np.roll(pairs, -1, axis=2)
        full = np.flatnonzero(wanted & (squares[0] >= _MIN_POINTS))
        patches, spread = _planes(squares.reshape(len(sums), -1)[:, full], 2 * _CELL_RAD * 2**size)
        found.append(patches)
        wanted.flat[full[spread]] = False
        sums = squares[:, ::2, ::2]
        wanted = wanted[::2, ::2] & wanted[1::2, 1::2] & wanted[::2, 1::2] & wanted[1::2, ::2]
    return Patches(*map(np.concatenate, zip(*found)))


def _cell_sums(xyz: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """(15, rows, columns): of ones, times, rays, and the products of rays and 1 / range. The far margins are empty."""
    nearness = 1 / np.sqrt((xyz * xyz).sum(axis=0))
    terms = [*(xyz * nearness), nearness]
    column, row = (((values - values.min(initial=1)) / _CELL_RAD).astype(np.intp) for values in terms[:2])
    shape = [(index.max(initial=0) // 2**_SIZES + 2) * 2**_SIZES for index in (row, column)]
    cell = row * shape[1] + column
    summands = [None, time_s, *terms[:3], *(terms[i] * terms[j] for i, j in zip(*_UPPER))]
    return np.array([np.bincount(cell, values, shape[0] * shape[1]) for values in summands], float).reshape(-1, *shape)


def _planes(sums: np.ndarray, width_rad: float) -> tuple[Patches, np.ndarray]:
    """Fit `plane . ray = 1 / range`. Gives the flat patches, and which of all had points spread widely enough."""
    means, moments = (sums[1:] / sums[0]).T, np.empty((sums.shape[1], 4, 4))
    moments[:, _UPPER[0], _UPPER[1]] = moments[:, _UPPER[1], _UPPER[0]] = means[:, 4:]
    spread = np.linalg.det(moments[:, :3, :3]) > _MIN_SPREAD * (width_rad**2 / 12) ** 2
    time_s, ray, moments = means[spread, 0], means[spread, 1:4], moments[spread]
    plane = np.linalg.solve(moments[:, :3, :3], moments[:, :3, 3:])[..., 0]
    nearness = _dot(plane, ray)
    roughness = moments[:, 3, 3] - _dot(plane, moments[:, :3, 3])
    flat = roughness < (_MAX_ROUGHNESS_M * nearness**2) ** 2 + _MAX_ROUGHNESS_PER_M**2
    return Patches(ray / nearness[:, None], -_unit(plane), time_s).select(flat), spread


def match(centre: np.ndarray, normal: np.ndarray, left: View, right: View) -> tuple[np.ndarray, np.ndarray]:
    """For patches in the left frame: the pixels of disparity beyond what each predicts, and that prediction.

    The first is NaN where no clear match exists. Both images are read along each patch's own plane, on a grid whose
    rows follow the epipolar lines, so neither slant nor lens nor the lack of rectification matters.
    """
    baseline = -right.T_camera_left[:3, :3].T @ right.T_camera_left[:3, 3]
    along = _unit(np.cross(np.cross(centre, baseline), normal))
    along *= -np.sign(along @ baseline)[:, None]  # the way that a nearer point moves in the right image
    across = np.cross(normal, along)
    along, across = (step / np.hypot(*left.slope(centre, step).T)[:, None] for step in (along, across))
    block = _read(left, centre, along, across, _HALF_WIDTH_PX)
    strip = _read(right, centre, along, across, _HALF_WIDTH_PX + _SEARCH_PX)
    step_px = np.hypot(*right.slope(centre, along).T)
    disparity_px = np.hypot(*right.slope(centre, centre).T)
    excess_px = np.full(len(centre), np.nan)
    with np.errstate(invalid="ignore"):
        textured = np.diff(block, axis=1).std(axis=(0, 1)) > _MIN_CONTRAST
    usable = np.flatnonzero(textured & np.isfinite(strip[0, 0]))
    excess_px[usable] = _best_shift(block.take(usable, axis=2), strip.take(usable, axis=2)) * step_px[usable]
    return excess_px, disparity_px


def _read(view: View, centre: np.ndarray, along: np.ndarray, across: np.ndarray, half_width: int) -> np.ndarray:
    """(rows, columns, N) grey values around each centre; NaN for a grid that leaves the image."""
    middle, right, down = (
        np.nan_to_num(pixels, nan=-1e4).T.astype(np.float32)
        for pixels in (view.pixels(centre), view.slope(centre, along), view.slope(centre, across))
    )
    rows, columns = (np.arange(-half, half + 1, dtype=np.float32) for half in (_HALF_HEIGHT_PX, half_width))
    u, v = (middle[i] + rows[:, None, None] * down[i] + columns[:, None] * right[i] for i in (0, 1))
    flat = (-1, len(centre))
    grey = cv2.remap(view.grey, u.reshape(flat), v.reshape(flat), cv2.INTER_LINEAR).reshape(u.shape).astype(np.float32)
    reach = np.abs(right) * half_width + np.abs(down) * _HALF_HEIGHT_PX
    outside = (middle < reach) | (middle + reach > np.array(view.grey.shape[::-1])[:, None] - 1)
    grey[..., outside.any(axis=0)] = np.nan
    return grey


def _best_shift(block: np.ndarray, strip: np.ndarray) -> np.ndarray:
    """Where along each strip its block fits, from the middle and to a fraction of a step; NaN if that is in doubt."""
    block, strip = block - block.mean(axis=(0, 1)), strip - strip.mean(axis=(0, 1))
    rows, width, count = block.shape
    shifts = range(2 * _SEARCH_PX + 1)
    products = np.array([np.einsum("ijn,ijn->n", block, strip[:, shift : shift + width]) for shift in shifts])
    running = np.cumsum(np.pad([strip.sum(axis=0), (strip * strip).sum(axis=0)], ((0, 0), (1, 0), (0, 0))), axis=1)
    sums, squares = running[:, width:] - running[:, :-width]
    energy = np.maximum(squares - sums**2 / (rows * width), 1) * (block * block).sum(axis=(0, 1))
    correlation = products / np.sqrt(energy)
    best, each = correlation.argmax(axis=0), np.arange(count)
    before, peak, after = (correlation[np.clip(best + step, 0, shifts[-1]), each] for step in (-1, 0, 1))
    padded = np.pad(correlation, ((1, 1), (0, 0)), constant_values=-1)
    rivals = np.where((correlation >= padded[:-2]) & (correlation >= padded[2:]), correlation, -1)
    rivals[best, each] = -1
    clear = (peak > _MIN_CORRELATION) & (peak - rivals.max(axis=0) > _MIN_PEAK_MARGIN)
    fraction = (after - before) / np.maximum(4 * peak - 2 * (before + after), 1e-6)
    return np.where(clear & (best > 0) & (best < shifts[-1]), best - _SEARCH_PX + fraction, np.nan)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", a, b)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
