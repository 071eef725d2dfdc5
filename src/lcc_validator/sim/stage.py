"""The shapes around the rig under one sun: what a camera and a LiDAR get back from a ray."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from lcc_validator.sim import raycast, textures
from lcc_validator.sim.shapes import FOLIAGE, PANEL, POST, half_edges, to_unit

_HAZE_BGR = (244, 228, 212)
_HAZE_M = 900.0
_SKYLIGHT_BGR = (0.62, 0.56, 0.52)
_SUNLIGHT_BGR = (0.5, 0.6, 0.66)
_SHADOW_TEXELS = 1536
_BACKDROP_M = 200  # larger shapes are ground, ceiling or sky: they cast no shadow
_RIM = np.array([(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 14, endpoint=False)])
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


class Rays(NamedTuple):
    """Packets of rays, as `raycast.cast` takes them."""

    origins: np.ndarray
    directions: np.ndarray
    late_s: np.ndarray | None = None
    """(packets, rays): how long after the stage's own instant each is cast."""

    def part(self, packets: slice) -> Rays:
        late_s = None if self.late_s is None else self.late_s[packets]
        return Rays(self.origins[packets], self.directions[packets], late_s)


class _Surface(NamedTuple):
    texel: np.ndarray
    own: list[np.ndarray]
    """The point in its shape's coordinates."""
    world: np.ndarray
    incidence: np.ndarray
    """The cosine, on panels."""
    row: np.ndarray
    """The shape's row of `Stage._table`, columns first."""


class Stage:
    """Shapes and rays are given relative to `origin`, so that float32 stays exact however far the rig drives."""

    def __init__(self, shapes: np.ndarray, origin: np.ndarray, sun: np.ndarray, shadow_reach_m: float) -> None:
        self.shapes, self.origin, self._sun = shapes, origin, sun
        self._shadow_reach_m = shadow_reach_m
        self._texels_per_m = _SHADOW_TEXELS / (2 * shadow_reach_m)
        self._at_rest = not shapes["velocity"].any()

    def with_traffic(self, vehicles: np.ndarray) -> Stage:
        """This stage with more shapes, given in the world. They cast no shadows, which saves drawing all anew."""
        shapes = np.concatenate([self.shapes, vehicles])
        shapes["centre"][len(self.shapes) :] -= self.origin
        stage = Stage(shapes, self.origin, self._sun, self._shadow_reach_m)
        stage._shadows = self._shadows
        return stage

    def local(self, T_world_sensor: np.ndarray) -> np.ndarray:
        """Poses (N, 4, 4) as (N, 3, 4) float32, relative to `origin`."""
        poses = T_world_sensor[:, :3].copy()
        poses[:, :, 3] -= self.origin
        return poses.astype(np.float32)

    def colours(self, rays: Rays, width_rad: float) -> tuple[np.ndarray, np.ndarray]:
        """BGRA (uint8) along packets of rays, each `width_rad` wide, and the shape that each hits."""
        rays = self._timed_if_needed(rays)
        range_m, hit = raycast.cast(self.shapes, *rays)
        colours = np.empty((*hit.shape, 4), np.uint8)
        for batch in raycast.batches(len(hit), 2 * hit.shape[1]):
            surface = self._surface(rays.part(batch), range_m[batch], hit[batch], width_rad)
            sunlit, clear = self._sunlit(surface), _HAZE_M / (_HAZE_M + range_m[batch])
            for channel, (sky, sun, haze) in enumerate(zip(_SKYLIGHT_BGR, _SUNLIGHT_BGR, _HAZE_BGR)):
                lit = surface.texel[..., channel] * surface.row[_TINT + channel] * (sunlit * sun + sky)
                colours[batch, :, channel] = cv2.convertScaleAbs((lit - haze) * clear + haze)
        return colours, hit

    def echoes(self, rays: Rays, width_rad: float) -> tuple[np.ndarray, ...]:
        """Range, reflectivity (0 to 255, weaker at a grazing angle) and the shape hit, for packets of rays."""
        rays = self._timed_if_needed(rays)
        range_m, hit = raycast.cast(self.shapes, *rays)
        strength = np.empty_like(range_m)
        for batch in raycast.batches(len(hit), 2 * hit.shape[1]):
            surface = self._surface(rays.part(batch), range_m[batch], hit[batch], width_rad)
            strength[batch] = surface.texel[..., 3] * surface.row[_TINT + 3] * (0.7 + 0.3 * surface.incidence)
        return range_m, strength, hit

    def _timed_if_needed(self, rays: Rays) -> Rays:
        return rays._replace(late_s=None) if self._at_rest else rays

    def _surface(self, rays: Rays, range_m: np.ndarray, hit: np.ndarray, width_rad: float) -> _Surface:
        row = cv2.transpose(self._table.take(hit.ravel(), axis=0)).reshape(-1, *hit.shape)
        heading = np.ascontiguousarray(rays.directions.swapaxes(0, 1))
        world = rays.origins.swapaxes(0, 1) + heading * range_m
        centre = row[_CENTRE : _CENTRE + 3]
        if rays.late_s is not None:
            centre = centre + self.shapes["velocity"].T.take(hit, axis=1) * rays.late_s
        own, along = (
            [row[axis] * x + row[axis + 1] * y + row[axis + 2] * z for axis in (0, 3, 6)]
            for x, y, z in (world - centre, heading)
        )
        incidence = np.minimum(np.abs(along[2]) + row[_ROUND] + 1e-4, 1)
        width_m = range_m * width_rad
        stretch = (1 - row[_ROUND]) / incidence
        (u, du), (v, dv) = (
            (
                np.abs((position + 1) * row[_TILES + axis]),
                width_m * row[_TILES + axis] * np.sqrt(row[_FINENESS + axis] + np.square(along[axis] * stretch)),
            )
            for axis, position in enumerate((own[0] + 0.7 * own[2], own[1]))
        )
        return _Surface(textures.sample(row[_PATTERN], u, v, du, dv), own, world, incidence, row)

    def _sunlit(self, surface: _Surface) -> np.ndarray:
        (x, y, z), row = surface.own, surface.row
        facing = np.maximum(row[_SUN] * x + row[_SUN + 1] * y + row[_SUN + 2] * z + row[_SUN + 3], 0)
        shadow = cv2.remap(self._shadows, *self._shadow_texel(*surface.world), cv2.INTER_LINEAR)
        return facing * (1 - shadow[..., 0] * (shadow[..., 1] > row[_TOP]).astype(np.float32) * (1 / 255))

    def _shadow_texel(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the sun's ray through a point meets the ground."""
        run_x, run_y = (self._sun[:2] / self._sun[2]).tolist()
        middle = _SHADOW_TEXELS / 2
        return (x - z * run_x) * self._texels_per_m + middle, (y - z * run_y) * self._texels_per_m + middle

    @cached_property
    def _tops(self) -> np.ndarray:
        """How high each shape reaches, in the shadow map's steps of 10 cm."""
        return 10 * (self.shapes["centre"][:, 2] + np.abs(half_edges(self.shapes)[:, :, 2]).sum(axis=1))

    @cached_property
    def _shadows(self) -> np.ndarray:
        """Depth of shadow on the ground and the height of what casts it. A shape is shaded only by taller ones."""
        shapes, edges = self.shapes, half_edges(self.shapes)
        corners = shapes["centre"][:, None] + _CORNERS @ edges
        outlines = np.stack(self._shadow_texel(*np.moveaxis(corners, 2, 0)), axis=-1)
        casts = (self._tops > 4) & (shapes["half_size"].max(axis=1) < _BACKDROP_M)
        casts &= np.abs(outlines - _SHADOW_TEXELS / 2).max(axis=2).min(axis=1) < _SHADOW_TEXELS / 2
        cover, height = np.zeros((2, _SHADOW_TEXELS, _SHADOW_TEXELS), np.uint8)
        for index in sorted(np.flatnonzero(casts), key=self._tops.__getitem__):
            outline = outlines[index]
            if shapes["kind"][index] not in (PANEL, POST):
                outline = outline.mean(axis=0) + _RIM * outline.std(axis=0) * 0.9
            hull = cv2.convexHull((outline * 16).astype(np.int32))
            cv2.fillConvexPoly(cover, hull, 255, shift=4)
            cv2.fillConvexPoly(height, hull, min(self._tops[index], 255), shift=4)
        return cv2.merge([cv2.blur(cover, (3, 3)), cv2.dilate(height, np.ones((5, 5), np.uint8))])

    @cached_property
    def _table(self) -> np.ndarray:
        """All that shading needs, one row a shape. The last row, all zeros, serves the misses."""
        shapes = self.shapes
        curved = (shapes["kind"] != PANEL)[:, None]
        sun = shapes["axes"] @ self._sun
        sun[shapes["kind"] == POST, 1] = 0
        columns = [
            to_unit(shapes).reshape(-1, 9),
            shapes["centre"],
            shapes["tiles"] / 2,
            shapes["half_size"][:, :2] ** -2,
            shapes["tint"],
            sun * curved,
            np.where(curved, 0.2 * (shapes["kind"] == FOLIAGE)[:, None], sun[:, 2:]),
            curved,
            shapes["pattern"],
            self._tops + 15 * (self._tops > 30) + 3,
        ]
        return np.pad(np.column_stack(columns), ((0, 1), (0, 1)), "constant").astype(np.float32)


_CENTRE, _TILES, _FINENESS, _TINT, _SUN, _ROUND, _PATTERN, _TOP = 9, 12, 14, 16, 20, 24, 25, 26
